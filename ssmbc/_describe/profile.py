"""What sets each class apart. Every method's relevance comes from here, so it has one meaning."""

from dataclasses import dataclass

import numpy as np

from ssmbc._data.numeric.columns import FARTHEST, Survey, encode, rescaled, survey_columns
from ssmbc._methods.mixture.model.adapt import choose_transforms
from ssmbc._methods.mixture.model.em import Outputs, Rules, Space
from ssmbc._methods.mixture.model.table import Labels, Table
from ssmbc._methods.mixture.search.large import spread_rows
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats

RELEVANT_FROM = 0.8  # the relevance from which a feature is called relevant
CLIP = 3.0  # values count as no more than this many standard deviations from their class, so tails pass for no effect


@dataclass(frozen=True)
class ClassProfile:
    """Arrays of classes x columns, in the user's units. A categorical column has no mean or sd."""

    mean: Floats
    sd: Floats
    background_mean: Floats  # of the classes that share a distribution; NaN where none do
    background_sd: Floats
    effect: Floats  # the distance from the background, or else from the other classes, in their pooled sd
    relevance: Floats  # the probability that the class has a distribution of its own


def describe_classes(X: Floats, posterior: Floats) -> ClassProfile:
    """The profile of any partition of numeric rows."""
    threads = Threads()
    return profile_classes(X, posterior, np.ones(len(X)), survey_columns(X, {}, True, threads), threads)


def profile_classes(X: Floats, posterior: Floats, weight: Floats, survey: Survey, threads: Threads) -> ClassProfile:
    """The profile of classes with these N x K posteriors."""
    table = Table(X, encode(survey), Labels.none(len(X), 0), weight)
    relevance, own = _weigh_switches(table, posterior, threads)
    sums = _sum_moments(table, posterior, survey, threads)
    pool = (sums * ~own).sum(axis=1, keepdims=True)
    rest = np.where(own & (pool[0] > 0), pool, np.where(own, sums.sum(axis=1, keepdims=True), pool) - sums)
    (mean, sd), (pool_mean, pool_sd), (rest_mean, rest_sd) = (_mean_and_sd(part) for part in (sums, pool, rest))
    spread = np.maximum(
        np.sqrt((np.nan_to_num(sd) ** 2 + np.nan_to_num(rest_sd) ** 2) / 2),
        0.01 * _mean_and_sd(sums.sum(axis=1))[1].clip(max=1),
    )
    effect = np.nan_to_num((mean - rest_mean) / np.where(spread > 0, spread, np.nan))
    for d, j in enumerate(table.columns.discrete):
        if survey.family[j] == "categorical":
            effect[:, j] = _level_effect(table, d, posterior)
    center, scale = np.where(survey.family == "categorical", np.nan, survey.facts[:2])
    pool_mean, pool_sd = np.repeat([center + scale * pool_mean, scale * pool_sd], len(mean), axis=1)
    return ClassProfile(center + scale * mean, scale * sd, pool_mean, pool_sd, effect, relevance)


def _weigh_switches(table: Table, posterior: Floats, threads: Threads) -> tuple[Floats, Bools]:
    """Per class and column of the table: the probability that the switch is on, and the best switches."""
    n, K = posterior.shape
    assigned = posterior.argmax(axis=1)
    rows = spread_rows(assigned)
    sample = table.sample(rows)
    view = choose_transforms(sample, posterior[rows], np.ones(len(rows)))[0]
    low, high = _clip_bounds(sample.transformed(view, slice(None))[0], assigned[rows], K, view.floor)
    space = Space(table, table.project(view, threads), Rules(), threads)
    for block in table.blocks():
        np.clip(space.x[block], low[assigned[block]], high[assigned[block]], out=space.x[block])
    mixture = space.blank(np.full(K, -1))
    engine = space.engine(mixture, Outputs(np.array(posterior, order="C"), np.empty(n), np.empty(n), np.ones(n)))
    engine.maximize()
    chances = np.empty(mixture.own.shape)
    engine.weigh(chances)
    relevance, own = np.zeros((K, table.X.shape[1])), np.zeros((K, table.X.shape[1]), dtype=bool)
    source = np.concatenate([table.columns.numeric, table.columns.discrete])
    np.maximum.at(relevance.T, source, chances.T)
    np.logical_or.at(own.T, source, mixture.own.T > 0)
    return relevance, own


def _clip_bounds(z: Floats, assigned: np.ndarray, n_classes: int, floor: Floats) -> Floats:
    """Each class's lower and upper bounds. A class too small to tell its tails is left as it is."""
    bounds = np.multiply.outer([-np.inf, np.inf], np.ones((n_classes, z.shape[1])))
    for c in range(n_classes):
        values = z[assigned == c]
        n = np.count_nonzero(~np.isnan(values), axis=0)
        for _ in range(3 if len(values) >= 10 else 0):
            mean = np.nansum(values, axis=0) / np.maximum(n, 1)
            var = np.nansum((values - mean) ** 2, axis=0) / np.maximum(n - 1, 1)
            reach = np.where(n >= 10, CLIP * np.sqrt(np.maximum(var, floor)), np.inf)
            bounds[:, c] = mean - reach, mean + reach
            values = np.clip(values, *bounds[:, c])
    return bounds


def _sum_moments(table: Table, posterior: Floats, survey: Survey, threads: Threads) -> Floats:
    """3 x classes x columns: the weight, sum and sum of squares of the scaled values, less the wild ones."""
    center, scale, lower, upper, point = survey.facts[[0, 1, 5, 6, 7]]
    far = np.flatnonzero((point < lower) | (point > upper))

    def add(rows: slice) -> Floats:
        values, shares = table.X[rows], posterior[rows].T * table.weight[rows]
        z = rescaled(values, center, scale)
        tame = ((values >= lower) & (values <= upper) | (values == point)) & (np.abs(z) < FARTHEST)
        z = np.where(tame, z, 0)
        terms = tame, z, z * z
        sums = np.array([shares @ term for term in terms])
        if len(far):  # the faintest share of the other classes' rows would drag a mean away from a far point
            members = np.eye(len(shares))[:, posterior[rows].argmax(axis=1)] * table.weight[rows]
            sums[:, :, far] = [members @ term[:, far] for term in terms]
        return sums

    return np.sum(threads.map(add, table.blocks()), axis=0)


def _mean_and_sd(sums: Floats) -> tuple[Floats, Floats]:
    n = np.where(sums[0] > 1e-6, sums[0], np.nan)
    mean = sums[1] / n
    return mean, np.sqrt(np.maximum(sums[2] - n * mean**2, 0) / np.where(n > 1.5, n - 1, np.nan))


def _level_effect(table: Table, d: int, posterior: Floats) -> Floats:
    """How far each class's level shares lie from the other classes', on the scale of a difference in means."""
    level, seen = table.levels[:, d] - table.columns.first_level[d], table.levels[:, d] >= 0
    width = table.columns.first_level[d + 1] - table.columns.first_level[d]
    counts = np.array([np.bincount(level[seen], (shares * table.weight)[seen], width) for shares in posterior.T])
    own, rest = ((part + 0.5) / (part + 0.5).sum(axis=1, keepdims=True) for part in (counts, counts.sum(0) - counts))
    return np.sqrt(np.maximum(-8 * np.log(np.sqrt(own * rest).sum(axis=1)), 0))
