"""The bootstrap of a fit, and what ``res.bootstrap`` returns."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from ssmbc._data.units import find_units
from ssmbc._describe.marginals import Marginals
from ssmbc._methods.common.resample import Draw, Resampler
from ssmbc._methods.common.rows import RowsInMemory
from ssmbc._report import Summary, bootstrap_tables
from ssmbc._report.fit_tables import check_feature_limit
from ssmbc._runtime.tasks import run_fits
from ssmbc._typing import Floats, Seed
from ssmbc.exceptions import OptionError

PARAMETERS = ("proportion", "mean", "sd", "probability")
FEWEST_OUTSIDE = 5  # resamples outside an interval: with fewer, its ends rest on one or two, and the summary warns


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

    def __init__(
        self,
        draws: Sequence[Draw],
        proportions: pd.Series,
        params: pd.DataFrame,
        n_known: int,
        marginals: Marginals,
        level_names: list[str],
    ) -> None:
        self._marginals, self._level_names = marginals, level_names
        self._proportions = proportions
        self._params = params
        self._n_known = n_known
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
        ``.loc["proportion"]`` has a blank feature. ``.loc["probability"]`` has each level of ``res.profiles``, under a
        feature such as ``"island = Dream"``.
        """
        if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
            raise OptionError(f"alpha={alpha!r} must be between 0 and 1. For 95% intervals, give 0.05.")
        draws = np.hstack([self._draws[name].reshape(self.n, -1) for name in PARAMETERS])
        moments = self._params["mean"], self._params["sd"]
        estimates = np.concatenate([self._proportions, *moments, self._marginals.probability.ravel()])
        lower, upper = _quantiles(draws, [alpha / 2, 1 - alpha / 2])
        columns = {"estimate": estimates, "se": pd.DataFrame(draws).std().to_numpy(), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, self._index())

    def summary(self, max_features: int | None = 5, alpha: float = 0.05) -> Summary:
        """A report, with up to ``max_features`` of each class's most often relevant features (None for all)."""
        check_feature_limit(max_features)
        intervals = self.conf_int(alpha)
        n_new = len(self.stability) - self._n_known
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
        if self._level_names:
            shown = self.relevance, self._params["effect"], self._marginals, intervals
            tables.append(bootstrap_tables.tabulate_probabilities(*shown, max_features))
        notes = [
            "A stable class need not be a real one: a bias of the model, or of the sample, recurs in each resample."
        ]
        fewest = round(self.n * self.found[self.found > 0].min())
        if fewest * alpha < FEWEST_OUTSIDE:
            notes.append(f"Intervals from as few as {fewest} resamples are rough, and tend to be too narrow. Raise n.")
        if self._n_stopped:
            notes.append(f"Refits that stopped at their iteration limit, and are counted: {self._n_stopped}.")
        return Summary("Bootstrap Results", facts, tables, notes)

    def __repr__(self) -> str:
        return f"<Bootstrap of {len(self.stability)} classes over {self.n} resamples; see summary()>"

    def _index(self) -> pd.MultiIndex:
        """A line for each class's proportion, under a blank feature; those of ``params`` twice; and the levels'."""
        classes, features = self.relevance.axes
        class_codes, feature_codes = self._params.index.codes
        levels = pd.Index(self._level_names, dtype=object)
        names = features.astype(object).insert(0, "").append(levels).unique()
        feature_codes = names.get_indexer(features)[feature_codes]
        level_codes = np.tile(names.get_indexer(levels), len(classes))
        codes = [
            np.repeat([0, 1, 2, 3], [len(classes), len(class_codes), len(class_codes), len(level_codes)]),
            np.concatenate(
                [np.arange(len(classes)), class_codes, class_codes, np.arange(len(classes)).repeat(len(levels))]
            ),
            np.concatenate([np.zeros(len(classes), dtype=np.int64), feature_codes, feature_codes, level_codes]),
        ]
        return pd.MultiIndex([PARAMETERS, classes, names], codes, names=["parameter", "class", "feature"])


def run_bootstrap(rows: RowsInMemory, params: pd.DataFrame, n: int, n_jobs: int | None, seed: Seed) -> Bootstrap:
    """The bootstrap of a fit with these ``params``, from ``n`` resamples."""
    names = rows.model.names
    seeds = np.random.default_rng(seed).integers(2**32, size=n).tolist()
    marginals = rows.marginals
    resampler = replace(make_resampler(rows), survey=rows.survey if marginals.has_levels.any() else None)
    draws = run_fits(resampler, seeds, n_jobs, rows.model.shows_progress, "Bootstrap")
    proportions = np.average(rows.model.posterior(), axis=0, weights=rows.data.weights)
    level_names = rows.data.design.name_levels(marginals.feature, marginals.value)
    return Bootstrap(draws, pd.Series(proportions, names.index), params, len(names.known), marginals, level_names)


def make_resampler(rows: RowsInMemory) -> Resampler:
    """What a refit needs of a fit. Rows that depend on each other are drawn as one."""
    model, names = rows.model, rows.model.names
    estimator, data, class_of = model.training(rows.data)
    data = replace(data, X=data.unadjusted, measured=None, variables=None, index=pd.RangeIndex(len(rows.assigned)))
    units = find_units(data.X, data.groups, rows.data.labels.codes)
    return Resampler(
        estimator, model.refit, data, units, rows.assigned, len(names.known), len(names.all), class_of, rows.data.X
    )


def _quantiles(draws: Floats, shares: Sequence[float]) -> Floats:
    """Each column's quantiles without its NaN, at the ranks (n + 1) p. ``nanquantile`` loops over columns in Python."""
    ordered = np.sort(draws, axis=0)
    n = np.count_nonzero(~np.isnan(draws), axis=0)
    ranks = np.clip(np.outer(shares, n + 1) - 1, 0, np.maximum(n - 1, 0))
    below = np.take_along_axis(ordered, np.floor(ranks).astype(np.int64), axis=0)
    above = np.take_along_axis(ordered, np.ceil(ranks).astype(np.int64), axis=0)
    return np.where(n > 1, below + ranks % 1 * (above - below), np.nan)
