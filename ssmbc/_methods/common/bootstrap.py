"""What ``res.bootstrap`` returns."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from ssmbc._methods.common.resample import Draw
from ssmbc._report import Summary, bootstrap_tables
from ssmbc._report.fit_tables import check_feature_limit
from ssmbc._typing import Floats
from ssmbc.exceptions import OptionError

PARAMETERS = ("proportion", "mean", "sd")


class Bootstrap:
    """How a fit varies over resamples of its rows, each with a search of its own.

    A known class is found in every resample. A new class is found if a new class of the refit has a Jaccard index over
    0.5 with it. Intervals and selection frequencies come from the resamples in which the class was found.

    Attributes
    ----------
    n : int
        The number of resamples.
    stability : Series, by class
        The mean Jaccard index between the class and its match, with 0 for no match. From 0.75, call it stable.
    found : Series, by class
        The share of resamples in which it was found.
    relevance : DataFrame, classes × features
        How often the feature's relevance was 0.8 or more. NaN for a class that was never found.
    n_new_classes : Series, by number of new classes
        The share of resamples that had so many.
    """

    def __init__(self, draws: Sequence[Draw], proportions: pd.Series, params: pd.DataFrame, n_known: int) -> None:
        self._proportions, self._params, self._n_known = proportions, params, n_known
        self._draws = {name: np.array([getattr(draw, name) for draw in draws]) for name in PARAMETERS}
        self._n_stopped = sum(not draw.converged for draw in draws)
        classes, features = params.index.levels
        n_found = np.sum([draw.is_found for draw in draws], axis=0)
        n_relevant = np.sum([draw.is_relevant for draw in draws], axis=0)
        self.n = len(draws)
        self.stability = pd.Series(np.mean([draw.jaccard for draw in draws], axis=0), classes, name="stability")
        self.found = pd.Series(n_found / self.n, classes, name="found")
        self.relevance = pd.DataFrame(n_relevant / np.where(n_found, n_found, np.nan)[:, None], classes, features)
        counts = pd.Series([draw.n_new_classes for draw in draws], name="n_new_classes")
        self.n_new_classes = counts.value_counts(normalize=True).sort_index().rename("frequency")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Percentile intervals at the level 1 − ``alpha``: each ``estimate``, with its ``se``, ``lower`` and ``upper``.

        The index is (parameter, class, feature). ``.loc["mean"]`` and ``.loc["sd"]`` line up with ``res.params``, and
        ``.loc["proportion"]`` has a blank feature.
        """
        if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
            raise OptionError(f"alpha={alpha!r} must be between 0 and 1. For 95% intervals, give 0.05.")
        draws = np.hstack([self._draws[name].reshape(self.n, -1) for name in PARAMETERS])
        estimates = np.concatenate([self._proportions, self._params["mean"], self._params["sd"]])
        lower, upper = _quantiles(draws, [alpha / 2, 1 - alpha / 2])
        columns = {"estimate": estimates, "se": pd.DataFrame(draws).std().to_numpy(), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, self._index())

    def summary(self, max_features: int | None = 5, alpha: float = 0.05) -> Summary:
        """A report, with up to ``max_features`` of each class's most often relevant features (None for all)."""
        check_feature_limit(max_features)
        intervals, n_new = self.conf_int(alpha), len(self.stability) - self._n_known
        facts = {
            "Resamples": self.n,
            "Intervals": f"{100 * (1 - alpha):g}% percentile",
            "New classes in the fit": n_new,
            "Resamples with as many": f"{self.n_new_classes.get(n_new, 0):.1%}",
        }
        tables = [
            bootstrap_tables.tabulate_stability(self.stability, self.found, intervals.loc["proportion"]),
            bootstrap_tables.tabulate_class_counts(self.n_new_classes, n_new),
            bootstrap_tables.tabulate_intervals(self.relevance, self._params["effect"], intervals, max_features),
        ]
        notes = [
            "A stable class need not be a real one: a bias of the model, or of the sample, recurs in each resample."
        ]
        if (fewest := round(self.n * self.found[self.found > 0].min())) * alpha < 5:
            notes.append(f"Intervals from as few as {fewest} resamples are rough, and tend to be too narrow. Raise n.")
        if self._n_stopped:
            notes.append(f"Refits that stopped at their iteration limit, and are counted: {self._n_stopped}.")
        return Summary("Bootstrap Results", facts, tables, notes)

    def __repr__(self) -> str:
        return f"<Bootstrap of {len(self.stability)} classes over {self.n} resamples; see summary()>"

    def _index(self) -> pd.MultiIndex:
        classes, features = self.relevance.axes
        is_named = features != ""
        names = features[is_named].astype(object).insert(0, "")
        cells = np.array([self._params.index.codes[0], (is_named.cumsum() * is_named)[self._params.index.codes[1]]])
        codes = np.hstack([[np.arange(len(classes)), np.zeros(len(classes), dtype=np.int64)], cells, cells])
        parameters = np.repeat([0, 1, 2], [len(classes), cells.shape[1], cells.shape[1]])
        return pd.MultiIndex(
            [PARAMETERS, classes, names], [parameters, *codes], names=["parameter", "class", "feature"]
        )


def _quantiles(draws: Floats, shares: Sequence[float]) -> Floats:
    """Each column's quantiles without its NaN, at the ranks (n + 1) p. ``nanquantile`` loops over columns in Python."""
    ordered, n = np.sort(draws, axis=0), np.count_nonzero(~np.isnan(draws), axis=0)
    ranks = np.clip(np.outer(shares, n + 1) - 1, 0, np.maximum(n - 1, 0))
    below, above = (np.take_along_axis(ordered, edge(ranks).astype(np.int64), axis=0) for edge in (np.floor, np.ceil))
    return np.where(n > 1, below + ranks % 1 * (above - below), np.nan)
