"""Starting values. Chance picks only rows, and by their density, so the order of rows and columns plays no part."""

import numpy as np

from ssmbc._data.dataset import LabelCodes
from ssmbc._data.preparing import KEY_DECIMALS
from ssmbc._methods.mixture.model.em import NEW, Fit, Mixture
from ssmbc._typing import Floats, Ints

PULL = (0.1, 0.7)  # how far a class starts toward its row: less takes longer to part the classes, and more traps them
BLUR = 0.1  # a class that is kept mixes in so much of the table's answers, or a probability of 0 would stay 0


class Starts:
    """Draws starts for the rows of ``whole``, which is the fit of one class without their labels."""

    def __init__(self, whole: Fit, labels: LabelCodes) -> None:
        self.whole, self.residuals, self.n_known = whole.mixture, whole.problem.residuals, labels.n_classes
        self.order = np.lexsort((np.nansum(self.residuals.x, axis=1), whole.out.density.round(KEY_DECIMALS)))
        allowed = np.vstack([labels.shares().T, labels.code < 0])  # the rows of each known class, then of a new one
        self.cumulative = (allowed * whole.problem.weight)[:, self.order].cumsum(axis=1)
        n_levels = np.diff(self.residuals.first_level)
        self.column_of_level = np.repeat(np.arange(len(n_levels)), n_levels)

    def afresh(self, count: int, n_classes: int, rng: np.random.Generator) -> list[Mixture]:
        """Starts in which each class is the whole table, pulled toward a row."""
        rows = np.column_stack([self._draw_rows(min(k, self.n_known), count, rng) for k in range(n_classes)])
        weight = np.full(rows.shape, 1 / n_classes)
        return self._pull(self.whole, np.zeros_like(rows), weight, rows, rng.uniform(*PULL, rows.shape))

    def by_splitting(self, count: int, fit: Fit, rng: np.random.Generator) -> list[Mixture]:
        """Starts with the classes of a fit and one more: a copy of the class of some row, pulled toward that row."""
        row = self._draw_rows(self.n_known, count, rng)
        source = np.tile(np.arange(fit.size + 1), (count, 1))
        source[:, -1] = fit.out.resp[row].argmax(axis=1)
        weight = fit.mixture.weight[source] / (1 + (source == source[:, -1:]))
        pull = np.zeros(source.shape)
        pull[:, -1] = rng.uniform(*PULL, count)
        return self._pull(fit.mixture, source, weight, row[:, None], pull)

    def _draw_rows(self, kind: int, count: int, rng: np.random.Generator) -> Ints:
        cumulative = self.cumulative[kind]
        return self.order[cumulative.searchsorted(cumulative[-1] * rng.random(count))]

    def _pull(self, given: Mixture, source: Ints, weight: Floats, rows: Ints, pull: Floats) -> list[Mixture]:
        """The ``source`` classes of a mixture, each moved part of the way to a row. Arrays are starts x classes."""
        values, answers = self.residuals.x[rows], self.residuals.levels[rows][..., self.column_of_level]
        mean, var, pull = given.mean[0, source], given.var[0, source], pull[..., None]
        mean += pull * np.where(np.isnan(values), 0, values - mean)
        chance = ((1 - BLUR) * np.exp(given.log_level) + BLUR * np.exp(self.whole.log_level))[source]
        chance += pull * (answers >= 0) * ((answers == np.arange(len(self.column_of_level))) - chance)

        n_classes = source.shape[1]
        owner = np.append(np.arange(self.n_known), NEW - np.arange(n_classes - self.n_known))
        rho, rate = np.empty((n_classes, 0)), np.zeros(self.n_known)
        return [
            Mixture(owner, shares, means[None], variances[None], rho, log_level, own, rate, error=0, nu=np.inf)
            for shares, means, variances, log_level, own in zip(
                weight, mean, var, np.log(chance, order="C"), given.own[source], strict=True
            )
        ]
