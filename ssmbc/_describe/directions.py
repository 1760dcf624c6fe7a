"""The rows as complete, standardized points, and the directions in which their classes lie apart."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist

from ssmbc._describe.profile import ClassProfile
from ssmbc._describe.sums import hard_moments
from ssmbc._typing import Bools, Floats, Ints

MOST_FEATURES = 40
MOST_LEVELS = 10  # a categorical feature gets an indicator for each of its commonest levels
REACH = 6.0  # no value counts as farther than this many standard deviations beyond every class
RIDGE = 0.05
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


def as_points(
    X: Floats, assigned: Ints, profile: ClassProfile, features: Sequence[int] | Ints, is_categorical: Bools
) -> tuple[Floats, Ints]:
    """Some features as columns with an sd of one, and the feature behind each. A gap takes its class's mean."""
    columns, sources = [], list[int]()
    for j in features:
        values = X[:, j]
        if is_categorical[j]:
            levels = np.argsort(-np.bincount(values[~np.isnan(values)].astype(np.int64)), kind="stable")[:MOST_LEVELS]
            columns += [np.where(np.isnan(values), np.nan, values == level) for level in levels]
        else:
            columns.append(np.clip(values, *tame_range(profile, j)))
        sources += [j] * (len(columns) - len(sources))
    points = np.array(columns).reshape(len(columns), len(X)).T
    is_seen = ~np.isnan(points)
    points -= np.nansum(points, axis=0) / np.maximum(is_seen.sum(axis=0), 1)
    points = np.where(is_seen, points, _class_means(points, assigned))
    spread = points.std(axis=0)
    return points / np.where(spread > 0, spread, 1), np.array(sources)


def _class_means(points: Floats, assigned: Ints) -> Floats:
    """For each row, the mean of its class's values; 0 where the class has none."""
    n, total, _ = hard_moments(points, assigned, np.ones(len(points)), assigned.max() + 1).swapaxes(0, 1)
    return (total / np.maximum(n, 1))[assigned]


def find_directions(points: Floats, assigned: Ints) -> tuple[Floats, Floats]:
    """Fisher's discriminant directions, as columns, and each one's ratio of between- to within-class variance.

    They are scaled to a within-class variance of about one. Past the last that separates any classes, the directions
    in which the rows spread most come first.
    """
    centers = _class_means(points, assigned)
    residuals, centers = points - centers, centers - points.mean(axis=0)
    between, within = centers.T @ centers / len(points), residuals.T @ residuals / len(points)
    shrinkage = min(RIDGE + points.shape[1] / len(points), 1)
    metric = (1 - shrinkage) * within + shrinkage * np.diag(within.diagonal())
    np.fill_diagonal(metric, np.maximum(within.diagonal(), LEAST_WITHIN))
    directions = scipy.linalg.eigh(between + 1e-4 * within, metric)[1][:, ::-1]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(len(directions))])
    return directions, np.einsum("ij,ij->j", directions, between @ directions)


def nearest_classes(points: Floats, assigned: Ints, n_classes: int) -> tuple[Ints, Floats]:
    """Each class's nearest other, and the within-class sd between their centers; itself and NaN if there is none."""
    n, total, _ = hard_moments(points, assigned, np.ones(len(points)), n_classes).swapaxes(0, 1)
    centers = total / np.where(n > 0, n, np.nan) @ find_directions(points, assigned)[0]
    distance = np.ma.masked_invalid(cdist(centers, centers) + np.diag(np.full(n_classes, np.nan)))
    least = distance.min(axis=1).filled(np.nan)
    return np.where(np.isnan(least), np.arange(n_classes), distance.argmin(axis=1)), least
