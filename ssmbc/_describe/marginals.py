"""Each class's distribution on each feature by itself: the probability of each level, or a mean and an sd.

With row weights w and posteriors z, class k has the share Σ w z [x = v] / Σ w z of a level v, the mean Σ w z x / Σ w z,
and the variance with the same divisor. The sums run over the rows that have a value. These are the estimates of
maximum likelihood in latent class and profile analysis.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.matrix import scan_columns
from ssmbc._data.numeric.columns import CENTER, READS, SCALE, Survey, encode, row_blocks, survey_columns
from ssmbc._describe.sums import LEAST_WEIGHT, Members, Sums, sum_classes
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

NUMERIC_FAMILIES = ("continuous", "count", "inflated", READS)
FEWEST_ROWS = 0.5  # expected in a class: with fewer, it would be described by the faint shares of others' rows


class Marginals(NamedTuple):
    """The classes' weights on the levels of the features that have some, and their moments on the others."""

    has_levels: Bools  # per feature
    feature: Ints  # per level, ascending
    value: Floats  # per level: the number, or the code of the category
    counts: Floats  # classes x levels
    weight: Floats  # classes x features, like the next two: that of the rows with a value
    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, sums: Sums, survey: Survey) -> "Marginals":
        """Return those that follow from the sums under this survey."""
        weight, total, squares = sums.tame.swapaxes(0, 1)
        mean, mean_square = np.array([total, squares]) / _nan_if_none(weight)
        center, scale = survey.facts[[CENTER, SCALE]]
        has_levels = (survey.n_levels > 0) & (survey.family != "inflated")
        feature = np.arange(len(has_levels)).repeat(survey.n_levels)
        kept = has_levels[feature]
        levels = feature[kept], survey.level_value[kept], sums.counts[:, kept]
        numbers = np.where(has_levels, np.nan, [center + scale * mean, scale * _root(mean_square - mean**2)])
        return cls(has_levels, *levels, weight * ~has_levels, *numbers)

    @property
    def probability(self) -> Floats:
        """Classes x levels. It is NaN where a class has no value of the feature."""
        totals: Floats = np.array([np.bincount(self.feature, counts, len(self.has_levels)) for counts in self.counts])
        return self.counts / _nan_if_none(totals)[:, self.feature]

    def levels_of(self, feature: int) -> Ints:
        """Return the positions of a feature's levels."""
        return np.arange(*np.searchsorted(self.feature, [feature, feature + 1]))

    def only_levels(self, is_kept: Bools) -> "Marginals":
        """Return the same as if the values at the other levels were missing."""
        return self._replace(feature=self.feature[is_kept], value=self.value[is_kept], counts=self.counts[:, is_kept])

    def pool(self, members: Bools) -> "Marginals":
        """Return those of some unions of the classes, given as unions x classes. An empty union is NaN throughout."""
        weight = members @ self.weight
        mean, variance = np.empty((2, *weight.shape))
        for union, is_member in enumerate(members):
            shares = self.weight[is_member] / _nan_if_none(weight[union])
            mean[union] = np.nansum(shares * self.mean[is_member], axis=0)
            spread = self.sd[is_member] ** 2 + (self.mean[is_member] - mean[union]) ** 2
            variance[union] = np.nansum(shares * spread, axis=0)
        mean, sd = np.where(weight > LEAST_WEIGHT, [mean, np.sqrt(variance)], np.nan)
        return self._replace(counts=members @ self.counts, weight=weight, mean=mean, sd=sd)


def survey_levels(X: Floats, levels: Mapping[int, Floats], families: Mapping[int, str], drops_wild: bool) -> Survey:
    """Return a survey in which these columns have these ``levels``, and so has any other with two values.

    The rest are numbers, as is a column whose declared family says so."""
    low, high, _ = scan_columns(X)
    is_flag = low < high
    for rows in row_blocks(*X.shape):
        is_flag &= ~((X[rows] > low) & (X[rows] < high)).any(axis=0)
    is_flag[[j for j, family in families.items() if family in NUMERIC_FAMILIES]] = False
    values = [levels.get(j, [low[j], high[j]] if is_flag[j] else []) for j in range(X.shape[1])]
    n_levels = np.array(list(map(len, values)))
    survey = survey_columns(X, families, drops_wild, Threads())
    family = np.where(n_levels > 0, "ordinal", "continuous")
    return replace(survey, family=family, n_levels=n_levels, level_value=np.concatenate(values))


def measure_marginals(X: Floats, posterior: Floats, weight: Floats | None, survey: Survey) -> Marginals:
    """Return those of classes with these N x K posteriors. Only the proportions of the weights count."""
    weight = np.ones(len(X)) if weight is None else weight / weight.max()
    is_present = (weight > 0) @ posterior >= FEWEST_ROWS
    members = Members((posterior * is_present).astype(float, copy=False), posterior.argmax(axis=1), weight)
    return Marginals.of(sum_classes(X, members, survey, encode(survey), None, Threads()), survey)


def _nan_if_none(weight: Floats) -> Floats:
    return np.where(weight > LEAST_WEIGHT, weight, np.nan)


def _root(variance: Floats) -> Floats:
    return np.sqrt(np.maximum(variance, 0))
