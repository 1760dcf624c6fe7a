"""Starting values. Chance picks only rows, and by their density, so the order of rows and columns plays no part."""

import numpy as np

from ssmbc._data.preparing import KEY_DECIMALS
from ssmbc._methods.mixture.model.em import NEW, Fit, Mixture
from ssmbc._typing import Floats, Ints

PULL = (0.1, 0.7)  # how far a class starts toward its row: less takes longer to part the classes, and more traps them
SPLIT_SHARE = 0.25  # of the starts, which split a class of the fit with one fewer
BLUR = 0.1  # such a start mixes in so much of the table's shares of the answers, or a probability of 0 would stay 0


class Starts:
    """Draws starts for the problem of ``whole``, which is the fit of one class to the rows without their labels."""

    def __init__(self, whole: Fit, allowed: Floats) -> None:
        """``allowed`` is rows x (C + 1): how much each row counts for each known class, and for a new one."""
        self.whole, self.residuals = whole.mixture, whole.problem.residuals
        keys = np.nansum(self.residuals.x, axis=1), whole.out.density.round(KEY_DECIMALS)
        self.order = np.lexsort(keys)
        self.cumulative = allowed[self.order].T.cumsum(axis=1)
        n_levels = np.diff(self.residuals.first_level)
        self.column_of_level = np.repeat(np.arange(len(n_levels)), n_levels)

    def draw(self, n_starts: int, n_classes: int, smaller: Fit | None, rng: np.random.Generator) -> list[Mixture]:
        """Each class starts as the whole table, pulled toward one row. Some starts keep the classes of a ``smaller``
        fit instead, and add a copy of the one that holds a row, pulled toward that row."""
        whole, n_known = self.whole, len(self.cumulative) - 1
        rows = np.column_stack([self._draw_rows(min(k, n_known), n_starts, rng) for k in range(n_classes)])
        pull = rng.uniform(*PULL, (n_starts, n_classes, 1))
        weight = np.full((n_starts, n_classes), 1 / n_classes)
        mean, var, chance = (
            np.tile(values, (n_starts, n_classes, 1)) for values in (whole.mean, whole.var, np.exp(whole.log_level))
        )
        if smaller is not None:
            n_splits, kept = int(SPLIT_SHARE * n_starts), smaller.mixture
            source = np.tile(np.arange(n_classes), (n_splits, 1))
            source[:, -1] = smaller.out.resp[rows[:n_splits, -1]].argmax(axis=1)
            weight[:n_splits] = kept.weight[source] / (1 + (source == source[:, -1:]))
            mean[:n_splits], var[:n_splits] = kept.mean[0, source], kept.var[0, source]
            chance[:n_splits] += (1 - BLUR) * (np.exp(kept.log_level)[source] - chance[:n_splits])
            pull[:n_splits, :-1] = 0

        values, answers = self.residuals.x[rows], self.residuals.levels[rows][..., self.column_of_level]
        mean += pull * np.where(np.isnan(values), 0, values - mean)
        chance += pull * (answers >= 0) * ((answers == np.arange(len(self.column_of_level))) - chance)
        log_level = np.log(chance)

        owner = np.append(np.arange(n_known), NEW - np.arange(n_classes - n_known))
        rho, rate = np.empty((n_classes, 0)), np.zeros(n_known)
        own = np.ones((n_starts, n_classes, whole.own.shape[1]), dtype=np.uint8)
        return [
            Mixture(
                owner, weight[at], mean[at : at + 1], var[at : at + 1], rho, log_level[at], own[at], rate, 0, np.inf
            )
            for at in range(n_starts)
        ]

    def _draw_rows(self, kind: int, count: int, rng: np.random.Generator) -> Ints:
        cumulative = self.cumulative[kind]
        return self.order[cumulative.searchsorted(cumulative[-1] * rng.random(count))]
