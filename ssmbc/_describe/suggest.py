"""Which unlabeled rows would tell the most, if they had a label."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ssmbc._describe.directions import as_points, find_directions, telling_features
from ssmbc._describe.profile import ClassProfile
from ssmbc._numerics.moments import column_moments
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._typing import Bools, Floats, Ints

MOST_ROWS = 2000  # of the unlabeled rows, and of the labeled ones: a sample stands for more
FEWEST_ROWS_PER_CLASS = 30
TYPICAL_SHARES = (0.1, 0.4, 0.7)  # a group's first, second and third row come from these central shares of its members
TEMPERATURE = 2.0  # the second opinion takes the classes for this many times their variance: more widens the borders
RIVAL_FROM = 0.05  # the chance of the other classes from which the likeliest of them is named


def suggest_rows(
    X: Floats,
    is_categorical: Bools,
    posterior: Floats,
    profile: ClassProfile,
    is_labeled: Bools,
    group: Ints,
    turns: Sequence[int],
    n: int,
) -> tuple[Ints, Bools, Ints]:
    """Return up to ``n`` unlabeled rows, best first; which are typical; and each one's rival class, or -1.

    First comes a typical row for each of the ``turns``, which are values of the rows' ``group`` (-1 for none). Past
    the sample that stands for a long table, the most uncertain follow."""
    assigned = posterior.argmax(axis=1)
    strata = np.where(group >= 0, posterior.shape[1] + group, assigned)
    parts = [rows for rows in (np.flatnonzero(~is_labeled), np.flatnonzero(is_labeled)) if len(rows)]
    pool = np.concatenate([rows[stratified_sample(strata[rows], MOST_ROWS, FEWEST_ROWS_PER_CLASS)] for rows in parts])
    is_free = ~is_labeled[pool]
    points = as_points(X[pool], assigned[pool], profile, telling_features(profile, fewest=2), is_categorical)
    apart = np.unique(strata[pool], return_inverse=True)[1]  # a lead's distance is no spread within its class
    directions, _ = find_directions(points.values, apart, points.level >= 0)
    places = points.values @ directions

    cores = []
    for turn, code in enumerate(turns):
        is_member = group[pool[is_free]] == code
        if is_member.any():
            cores.append(_core(points.values[is_free], is_member, TYPICAL_SHARES[turns[:turn].count(code)]))

    rival_chances = _rival_chances(places, posterior[pool])[is_free]
    uncertainty = rival_chances.sum(axis=1)
    # The more uncertain the rows are in all, the less the sure ones can be trusted: a third of the weight goes evenly.
    weight = uncertainty + uncertainty.sum() / max(2 * len(uncertainty), 1) + 1e-4
    chosen, is_typical = cover_rows(places[is_free], weight, places[~is_free], cores, n)
    rival = np.where(uncertainty[chosen] >= RIVAL_FROM, rival_chances[chosen].argmax(axis=1), -1)

    rest = np.setdiff1d(np.flatnonzero(~is_labeled), pool)
    rest = rest[np.argsort(posterior[rest].max(axis=1), kind="stable")][: n - len(chosen)]
    rows = np.append(pool[is_free][chosen], rest)
    return rows, np.pad(is_typical, (0, len(rest))), np.pad(rival, (0, len(rest)), constant_values=-1)


def cover_rows(points: Floats, weight: Floats, labeled: Floats, cores: Sequence[Bools], n: int) -> tuple[Ints, Bools]:
    """Return up to ``n`` points, and which of them come from the ``cores``, each of which gives one of the first.

    Each point is the one that most lowers the weighted distance of all points to their nearest label, given those
    before it: the greedy solution to facility location.
    """
    distance = cdist(points, points)
    to_label = cdist(points, labeled).min(axis=1, initial=distance.max(initial=0))
    gain = weight @ np.maximum(to_label[:, None] - distance, 0)
    chosen = np.empty(min(n, len(points)), dtype=np.int64)
    is_from_core = np.zeros(len(chosen), dtype=bool)
    waiting = iter(cores)
    for turn in range(len(chosen)):
        core = next((core for core in waiting if (gain[core] > 1e-9).any()), None)
        row = (gain if core is None else np.where(core, gain, -np.inf)).argmax()
        chosen[turn] = row
        is_from_core[turn] = core is not None
        closer = np.flatnonzero(distance[row] < to_label)
        before, after = to_label[closer, None], distance[row, closer, None]
        gain -= weight[closer] @ (before - np.clip(distance[closer], after, before))
        gain[row] = -np.inf
        to_label[closer] = distance[row, closer]
    return chosen, is_from_core


def _core(points: Floats, is_member: Bools, share: float) -> Bools:
    """Return this share of a class's members: the nearest to its center, in its own standard deviations."""
    mean, sd = column_moments(points[is_member])
    offset = np.square((points - mean) / sd).sum(axis=1)
    return is_member & (offset <= np.quantile(offset[is_member], share))


def _rival_chances(points: Floats, posterior: Floats) -> Floats:
    """Return each row's chance of each class but its own.

    A fit is too sure of itself, and a hard method wholly so. A tempered linear discriminant gives a second opinion.
    """
    assigned = posterior.argmax(axis=1)
    present = np.unique(assigned)
    centers = np.array([points[assigned == code].mean(axis=0) for code in present])
    second_opinion = np.zeros_like(posterior)
    second_opinion[:, present] = softmax(-cdist(points, centers, "sqeuclidean") / (2 * TEMPERATURE), axis=1)
    chances = (posterior + second_opinion) / 2
    chances[np.arange(len(points)), assigned] = 0
    return chances
