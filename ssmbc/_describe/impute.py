"""The expected value of each gap in a matrix, under whole covariances fitted to the rows of each component."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ssmbc._data.numeric.columns import Survey, survey_columns
from ssmbc._describe.directions import common_levels
from ssmbc._describe.normals import Normals
from ssmbc._numerics.gaussian_em.gaps import fit_through_gaps
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

MOST_COLUMNS = 100  # a wider table is filled a range of columns at a time: the cost grows as their cube
MOST_ROWS = 10_000  # of a long table: more hardly change a covariance
FEWEST_ROWS_PER_COMPONENT = 500  # in that sample: fewer leave a small component the pooled covariance


class Filler(Protocol):
    """A model under which gaps have expectations."""

    def fill(self, X: Floats, /) -> Floats:
        """Return ``X`` with its gaps filled."""


class Coding(NamedTuple):
    """A matrix as points: its numbers scaled and without the wild ones, then indicators of the commonest levels."""

    survey: Survey
    numeric: Ints
    levels: dict[int, Ints]  # by categorical column

    def encode(self, X: Floats) -> Floats:
        """Return the points, with NaN for a gap."""
        flags = [np.where(np.isnan(X[:, [j]]), np.nan, X[:, [j]] == levels) for j, levels in self.levels.items()]
        return np.hstack([self.survey.tame(X)[:, self.numeric], *flags])

    def decode(self, points: Floats) -> Floats:
        """Return the matrix, with each category at its most probable level."""
        X = np.empty((len(points), len(self.survey.family)))
        start = len(self.numeric)
        center, scale = self.survey.facts[:2, self.numeric]
        X[:, self.numeric] = center + scale * points[:, :start]
        for j, levels in self.levels.items():
            X[:, j] = levels[points[:, start : start + len(levels)].argmax(axis=1)]
            start += len(levels)
        return X


class Imputer(NamedTuple):
    """Normals for each range of the points' columns, and the least and greatest value of each column."""

    coding: Coding
    ranges: list[tuple[slice, Normals]]
    low: Floats
    high: Floats
    is_empty: Bools  # by column of the matrix: nothing is known of it

    def fill(self, X: Floats) -> Floats:
        """Return ``X`` with its gaps filled, except in an empty column."""
        filled = X.copy()
        gappy = np.flatnonzero(np.isnan(X).any(axis=1))
        points = self.coding.encode(X[gappy])
        for columns, normals in self.ranges:
            points[:, columns] = normals.fill(points[:, columns])
        expected = self.coding.decode(points.clip(self.low, self.high))
        filled[gappy] = np.where(np.isnan(X[gappy]) & ~self.is_empty, expected, X[gappy])
        return filled


def fit_imputer(X: Floats, component: Ints, is_categorical: Bools) -> Imputer:
    """Return the imputer of a table's rows, which may have gaps, given the component of each."""
    _, component, sizes = np.unique(component, return_inverse=True, return_counts=True)
    categorical = np.flatnonzero(is_categorical).tolist()
    survey = survey_columns(X, dict.fromkeys(categorical, "categorical"), True, Threads())
    coding = Coding(survey, np.flatnonzero(~is_categorical), {j: common_levels(X[:, j]) for j in categorical})
    rows = stratified_sample(component, MOST_ROWS, FEWEST_ROWS_PER_COMPONENT)
    points = coding.encode(X[rows])

    width = points.shape[1]
    n_ranges = math.ceil(width / MOST_COLUMNS)
    step = math.ceil(width / n_ranges)
    ranges = []
    for start in range(0, width, step):
        columns = slice(start, start + step)
        means, covariances = fit_through_gaps(points[:, columns], component[rows])
        ranges.append((columns, Normals(sizes / len(X), means, covariances)))
    low = np.nan_to_num(np.fmin.reduce(points))
    high = np.nan_to_num(np.fmax.reduce(points))
    return Imputer(coding, ranges, low, high, is_empty=np.isnan(np.fmax.reduce(X[rows])))
