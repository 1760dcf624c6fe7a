"""The rows as complete, standardized points, and the directions in which their classes lie apart."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ssmbc._data import Feature
from ssmbc._describe.profile import ClassProfile
from ssmbc._describe.sums import hard_moments
from ssmbc._numerics.discriminant import class_moments
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import column_moments, indicators
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._typing import Bools, Floats, Ints

MOST_FEATURES = 40
MOST_LEVELS = 10  # a categorical feature gets an indicator for each of its commonest levels
REACH = 6.0  # no value counts as farther than this many standard deviations beyond every class
ROWS_PER_FEATURE = 10  # with so many rows for each, features that are not relevant alone may take part in a direction
MOST_ROWS = 10_000  # a sample stands for a longer table
FEWEST_ROWS_PER_CLASS = 200
LEAST_SHRINKAGE = 1e-4  # of the correlations within classes, so that copies of a column share its weight
INDICATOR_NOISE = 0.05  # of its variance: with less, classes that a few levels define shrink to dots
LEAST_WITHIN = 0.01  # of a column's variance, so that one that is constant within classes does not hide the rest


def rank_features(profile: ClassProfile) -> Ints:
    """Return all features: each class's most telling one, then each one's second, and so on, the relevant first."""
    strength = np.abs(profile.effect) * (profile.relevance + 1e-6)  # among irrelevant features, the effect decides
    rank = np.argsort(np.argsort(-strength, axis=1, kind="stable"), axis=1)
    turn = np.where(profile.relevance > 0.5, rank, strength.shape[1]).min(axis=0)
    return np.lexsort((-strength.max(axis=0), turn))


def telling_features(profile: ClassProfile, fewest: int) -> Ints:
    """Return the start of ``rank_features``: the relevant ones up to a limit, and at least ``fewest``."""
    n_relevant = np.count_nonzero(profile.relevance.max(axis=0) > 0.5)
    return rank_features(profile)[: np.clip(n_relevant, fewest, MOST_FEATURES)]


def tame_range(profile: ClassProfile, j: int) -> tuple[float, float]:
    """Return the least and the greatest value of a feature that are within reach of some class."""
    mean, sd = profile.mean[:, j], profile.sd[:, j]
    if not (sd > 0).any():
        return -np.inf, np.inf
    reach = REACH * np.fmax(sd, np.nanmedian(sd))
    return float(np.nanmin(mean - reach)), float(np.nanmax(mean + reach))


def common_levels(codes: Floats) -> Ints:
    """Return the levels of a categorical feature that get an indicator, commonest first."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=1)
    return np.argsort(-counts, kind="stable")[:MOST_LEVELS]


class Points(NamedTuple):
    """Rows as complete columns with an sd of one, and what each column is."""

    values: Floats
    feature: Ints
    level: Ints  # that the column indicates; -1 for a number
    sd: Floats  # before scaling


def name_column(feature: Feature, level: int) -> Hashable:
    """Return the name of a column of the points."""
    name = feature.term.name
    return name if feature.levels is None or level < 0 else f"{name} = {feature.levels[level]}"


def as_points(
    X: Floats, assigned: Ints, profile: ClassProfile, features: Sequence[int] | Ints, is_categorical: Bools
) -> Points:
    """Return some features as points. A gap takes its class's mean, or the column's if its class has no value."""
    columns = []
    sources: list[tuple[int, int]] = []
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
    points -= column_moments(points)[0]
    n, total, _ = hard_moments(points, assigned, np.ones(len(points)), assigned.max() + 1).swapaxes(0, 1)
    points = np.where(np.isnan(points), (total / np.maximum(n, 1))[assigned], points)
    _, sd = column_moments(points)
    feature, level = np.array(sources).T
    return Points(points / sd, feature, level, sd)


def find_directions(points: Floats, assigned: Ints, is_indicator: Bools) -> tuple[Floats, Floats]:
    """Return Fisher's discriminant directions, as columns, and each one's ratio of between- to within-class variance.

    They solve B v = λ W v, and are scaled to a within-class variance of about one. The correlations in W are shrunk by
    (features / rows)². Past the last direction that separates any classes, those in which the rows spread most follow.
    """
    shares = indicators(assigned)
    centered = points - points.mean(axis=0)
    means, within = class_moments(Embedding(centered, rounding=np.zeros((points.shape[1],) * 2)), shares)
    within *= (len(points) - len(means)) / len(points)  # over all rows, as B is
    between = means.T * shares.mean(axis=0) @ means

    shrinkage = np.clip((points.shape[1] / len(points)) ** 2, LEAST_SHRINKAGE, 1)
    metric = (1 - shrinkage) * within
    np.fill_diagonal(metric, np.maximum(within.diagonal(), LEAST_WITHIN) + INDICATOR_NOISE * is_indicator)
    tie_break = LEAST_SHRINKAGE * within  # it orders only the directions in which B is 0
    directions = scipy.linalg.eigh(between + tie_break, metric)[1][:, ::-1]
    largest_weights = directions[np.abs(directions).argmax(axis=0), np.arange(len(directions))]
    directions *= np.sign(largest_weights)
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
        rows = stratified_sample(assigned, MOST_ROWS, FEWEST_ROWS_PER_CLASS)
        takes_all = len(profile.mean) == 1 or X.shape[1] <= len(X) / ROWS_PER_FEATURE
        used = telling_features(profile, MOST_FEATURES if takes_all else 2)
        points = as_points(X[rows], assigned[rows], profile, used, is_categorical)
        directions, separation = find_directions(points.values, assigned[rows], points.level >= 0)
        return cls(rows, assigned[rows], points, directions, separation)
