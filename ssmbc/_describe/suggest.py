"""Which unlabeled rows would tell the most, if they had a label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ssmbc._describe.directions import as_points, find_directions, telling_features
from ssmbc._describe.profile import ClassProfile
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._typing import Bools, Floats, Ints

MOST_ROWS = 2000  # of the unlabeled rows, and of the labeled ones: a sample stands for more
FEWEST_ROWS_PER_CLASS = 30
FEWEST_FEATURES = 2
TYPICAL_SHARES = (0.1, 0.4, 0.7)  # a group's first, second and third row come from these central shares of its members
TEMPERATURE = 2.0
DOUBTFUL_FROM = 0.05


class Choice(NamedTuple):
    """Rows, best first, and why each was chosen."""

    rows: Ints
    is_typical: Bools  # of its group
    rival: Ints  # the other class that the row may well belong to, or -1


def suggest_rows(
    X: Floats,
    is_categorical: Bools,
    posterior: Floats,
    profile: ClassProfile,
    is_labeled: Bools,
    group: Ints,
    turns: Sequence[int],
    n: int,
) -> Choice:
    """Up to ``n`` unlabeled rows. Past the sample that stands for a long table, the most uncertain follow.

    First comes a typical row for each of the ``turns``, which are values of the rows' ``group`` (-1 for none)."""
    parts = [rows for rows in map(np.flatnonzero, (~is_labeled, is_labeled)) if len(rows)]
    assigned = posterior.argmax(axis=1)
    strata = np.where(group >= 0, posterior.shape[1] + group, assigned)
    pool = np.concatenate(
        [rows[stratified_sample(strata[rows], MOST_ROWS, FEWEST_ROWS_PER_CLASS, seed=0)] for rows in parts]
    )
    assigned, is_free = assigned[pool], ~is_labeled[pool]
    points, _, level, _ = as_points(
        X[pool], assigned, profile, telling_features(profile, FEWEST_FEATURES), is_categorical
    )
    cores = [
        _core(points, is_member, TYPICAL_SHARES[turns[:at].count(code)])
        for at, code in enumerate(turns)
        if (is_member := is_free & (group[pool] == code)).any()
    ]
    points = points @ find_directions(points, assigned, level >= 0)[0]

    others = _rival_chances(points, posterior[pool])[is_free]
    doubt = others.sum(axis=1)
    # The more doubt there is in all, the less the fit's sure rows can be trusted too.
    weight = doubt + doubt.sum() / max(2 * len(doubt), 1) + 1e-4
    chosen, is_typical = cover_rows(points[is_free], weight, points[~is_free], [core[is_free] for core in cores], n)
    rival = np.where(doubt[chosen] >= DOUBTFUL_FROM, others[chosen].argmax(axis=1), -1)

    rest = np.setdiff1d(np.flatnonzero(~is_labeled), pool)
    rest = rest[np.argsort(posterior[rest].max(axis=1), kind="stable")][: n - len(chosen)]
    padding = (0, len(rest))
    return Choice(
        np.append(pool[is_free][chosen], rest), np.pad(is_typical, padding), np.pad(rival, padding, constant_values=-1)
    )


def cover_rows(points: Floats, weight: Floats, labeled: Floats, cores: Sequence[Bools], n: int) -> tuple[Ints, Bools]:
    """Up to ``n`` points, and which of them come from the ``cores``, each of which gives one of the first.

    Each point is the one that most lowers the weighted distance of all points to their nearest label, given those
    before it: the greedy solution to facility location.
    """
    distance = cdist(points, points)
    to_label = cdist(points, labeled).min(axis=1, initial=distance.max(initial=0))
    gain = weight @ np.maximum(to_label[:, None] - distance, 0)
    chosen, is_from_core = np.empty(min(n, len(points)), dtype=np.int64), np.zeros(min(n, len(points)), dtype=bool)
    waiting = iter(cores)
    for turn in range(len(chosen)):
        core = next((core for core in waiting if (gain[core] > 1e-9).any()), None)
        row = (gain if core is None else np.where(core, gain, -np.inf)).argmax()
        chosen[turn], is_from_core[turn] = row, core is not None
        closer = np.flatnonzero(distance[row] < to_label)
        before, after = to_label[closer, None], distance[row, closer, None]
        gain -= weight[closer] @ (before - np.clip(distance[closer], after, before))
        to_label[closer], gain[row] = distance[row, closer], -np.inf
    return chosen, is_from_core


def _core(points: Floats, is_member: Bools, share: float) -> Bools:
    """This share of a class's members: the nearest to its center, in its own standard deviations."""
    members = points[is_member]
    offset = ((points - members.mean(axis=0)) ** 2 / (members.var(axis=0) + 1e-9)).sum(axis=1)
    return is_member & (offset <= np.quantile(offset[is_member], share))


def _rival_chances(points: Floats, posterior: Floats) -> Floats:
    """Each row's chance of each class but its own.

    A fit is too sure of itself, and a hard method wholly so. A tempered linear discriminant gives a second opinion.
    """
    assigned = posterior.argmax(axis=1)
    present, chances = np.unique(assigned), posterior / 2
    centers = np.array([points[assigned == code].mean(axis=0) for code in present])
    chances[:, present] += softmax(-cdist(points, centers, "sqeuclidean") / (2 * TEMPERATURE), axis=1) / 2
    chances[np.arange(len(points)), assigned] = 0
    return chances
