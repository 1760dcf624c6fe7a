"""The rows as complete, standardized points, and the directions in which their classes lie apart."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ssmbc._data import Feature
from ssmbc._describe.profile import ClassProfile
from ssmbc._describe.sums import hard_moments
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._typing import Bools, Floats, Ints

MOST_FEATURES = 40
MOST_LEVELS = 10  # a categorical feature gets an indicator for each of its commonest levels
REACH = 6.0  # no value counts as farther than this many standard deviations beyond every class
ROWS_PER_FEATURE = 10  # with so many rows for each, features that are not relevant alone may take part in a direction
MOST_ROWS, FEWEST_ROWS_PER_CLASS = 10_000, 200  # a sample stands for a longer table
LEAST_SHRINKAGE = 1e-4  # of the correlations within classes, so that copies of a column share its weight
INDICATOR_BLUR = 0.05  # of its variance: with less, classes that a few levels define shrink to dots
LEAST_WITHIN = 0.01  # of a column's variance, so that one that is constant within classes does not hide the rest


def rank_features(profile: ClassProfile) -> Ints:
    """All features: each class's most telling one, then each class's second, and so on. Relevant ones come first."""
    strength = np.abs(profile.effect) * (profile.relevance + 1e-6)
    rank = np.argsort(np.argsort(-strength, axis=1, kind="stable"), axis=1)
    turn = np.where(profile.relevance > 0.5, rank, strength.shape[1]).min(axis=0)
    return np.lexsort((-strength.max(axis=0), turn))


def telling_features(profile: ClassProfile, fewest: int) -> Ints:
    """The start of ``rank_features``: the relevant ones up to a limit, and at least ``fewest``."""
    n_relevant = np.count_nonzero(profile.relevance.max(axis=0) > 0.5)
    return rank_features(profile)[: np.clip(n_relevant, fewest, MOST_FEATURES)]


def tame_range(profile: ClassProfile, j: int) -> tuple[float, float]:
    """The values of a feature that are within reach of some class."""
    mean, sd = profile.mean[:, j], profile.sd[:, j]
    if not (sd > 0).any():
        return -np.inf, np.inf
    reach = REACH * np.fmax(sd, np.nanmedian(sd))
    return float(np.nanmin(mean - reach)), float(np.nanmax(mean + reach))


def common_levels(codes: Floats) -> Ints:
    """The levels of a categorical feature that get an indicator, commonest first."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=1)
    return np.argsort(-counts, kind="stable")[:MOST_LEVELS]


class Points(NamedTuple):
    """Rows as complete columns with an sd of one, and what each column is."""

    values: Floats
    feature: Ints
    level: Ints  # that the column indicates; -1 for a number
    sd: Floats  # before scaling


def name_column(feature: Feature, level: int) -> Hashable:
    """The name of a column of the points."""
    name = feature.term.name
    return name if feature.levels is None or level < 0 else f"{name} = {feature.levels[level]}"


def as_points(
    X: Floats, assigned: Ints, profile: ClassProfile, features: Sequence[int] | Ints, is_categorical: Bools
) -> Points:
    """Some features as points. A gap takes its class's mean."""
    columns, sources = [], list[tuple[int, int]]()
    for j in features:
        values = X[:, j]
        if is_categorical[j]:
            levels = common_levels(values)
            columns += [np.where(np.isnan(values), np.nan, values == level) for level in levels]
            sources += [(j, level) for level in levels]
        else:
            columns.append(np.clip(values, *tame_range(profile, j)))
            sources.append((j, -1))
    points = np.array(columns).reshape(len(columns), len(X)).T
    is_seen = ~np.isnan(points)
    points -= np.nansum(points, axis=0) / np.maximum(is_seen.sum(axis=0), 1)
    points = np.where(is_seen, points, _class_means(points, assigned))
    spread, (feature, level) = points.std(axis=0), np.array(sources).T
    spread[spread == 0] = 1
    return Points(points / spread, feature, level, spread)


def _class_means(points: Floats, assigned: Ints) -> Floats:
    """For each row, the mean of its class's values; 0 where the class has none."""
    n, total, _ = hard_moments(points, assigned, np.ones(len(points)), assigned.max() + 1).swapaxes(0, 1)
    return (total / np.maximum(n, 1))[assigned]


def find_directions(points: Floats, assigned: Ints, is_indicator: Bools) -> tuple[Floats, Floats]:
    """Fisher's discriminant directions, as columns, and each one's ratio of between- to within-class variance.

    They are scaled to a within-class variance of about one. Past the last that separates any classes, the directions
    in which the rows spread most come first.
    """
    centers = _class_means(points, assigned)
    residuals, centers = points - centers, centers - points.mean(axis=0)
    between, within = centers.T @ centers / len(points), residuals.T @ residuals / len(points)
    shrinkage = np.clip((points.shape[1] / len(points)) ** 2, LEAST_SHRINKAGE, 1)
    metric = (1 - shrinkage) * within + shrinkage * np.diag(within.diagonal())
    np.fill_diagonal(metric, np.maximum(within.diagonal(), LEAST_WITHIN) + INDICATOR_BLUR * is_indicator)
    directions = scipy.linalg.eigh(between + 1e-4 * within, metric)[1][:, ::-1]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(len(directions))])
    return directions, np.einsum("ij,ij->j", directions, between @ directions)


class Discriminants(NamedTuple):
    """A table's discriminant directions, and the rows that they were found from."""

    rows: Ints
    assigned: Ints  # of those rows
    points: Points
    directions: Floats  # as columns
    separation: Floats

    @classmethod
    def of(cls, X: Floats, assigned: Ints, profile: ClassProfile, is_categorical: Bools) -> "Discriminants":
        """Features that are not relevant take part only where rows abound: in enough noise, any classes look apart."""
        rows = stratified_sample(assigned, MOST_ROWS, FEWEST_ROWS_PER_CLASS, seed=0)
        takes_all = len(profile.mean) == 1 or X.shape[1] <= len(X) / ROWS_PER_FEATURE
        used = telling_features(profile, MOST_FEATURES if takes_all else 2)
        points = as_points(X[rows], assigned[rows], profile, used, is_categorical)
        return cls(rows, assigned[rows], points, *find_directions(points.values, assigned[rows], points.level >= 0))
