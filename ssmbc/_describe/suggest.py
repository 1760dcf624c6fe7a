"""Which unlabeled rows would tell the most, if they had a label."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ssmbc._describe.directions import as_points, telling_features
from ssmbc._describe.profile import ClassProfile
from ssmbc._numerics.discriminant import class_axes
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.moments import CLIP, column_moments
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._numerics.walks import count_visits, link_rows, weigh_links
from ssmbc._typing import Bools, Floats, Ints

MOST_ROWS = 1000  # of the unlabeled rows, and of the labeled ones: a sample stands for more
FEWEST_ROWS_PER_CLASS = 30
TYPICAL_SHARES = (0.1, 0.4, 0.7)  # a group's first, second and third row come from these central shares of its members
TEMPERATURE = 2.0  # the second opinion takes the classes for this many times their variance: more widens the borders
ONE_WAY = 0.3  # of a mutual link's weight: less reaches small classes sooner, but stray rows ask for labels too
WALK_STEPS = 10  # more let a label stand for rows further off, and cost time in proportion
LEAST_VISITS = 0.2  # of an even spread's: a label that is visited less often does not stand for a row
DOUBT_POWER = 0.5  # more asks for rows at the borders, which stand for their neighbors less well
LEAST_DOUBT = 0.2  # of the mean doubt, added to every row's: with less, a class that hides in a sure one is never asked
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

    First comes a typical row for each of the ``turns``, which are values of the rows' ``group`` (-1 for none). Copies,
    and rows past the sample that stands for a long table, come last, the most uncertain first."""
    assigned = posterior.argmax(axis=1)
    strata = np.where(group >= 0, posterior.shape[1] + group, assigned)
    parts = [rows for rows in (np.flatnonzero(is_labeled), np.flatnonzero(~is_labeled)) if len(rows)]
    pool = np.concatenate([rows[stratified_sample(strata[rows], MOST_ROWS, FEWEST_ROWS_PER_CLASS)] for rows in parts])
    points = as_points(X[pool], assigned[pool], profile, telling_features(profile, fewest=2), is_categorical).values
    _, first, copies = np.unique(points, axis=0, return_index=True, return_counts=True)
    copies, first = copies[first.argsort()], np.sort(first)
    pool, points = pool[first], points[first]  # a label stands for its copies, so the labeled rows come first
    is_free = ~is_labeled[pool]

    embedding = embed(points.clip(-CLIP, CLIP))[0]
    apart = np.unique(strata[pool], return_inverse=True)[1]  # a lead's distance is no spread within its class
    places = embedding.points @ class_axes(embedding, apart)
    # The classes may be wrong or too few, so the plain axes count as much as theirs.
    both = np.hstack([view / np.sqrt(view.var(axis=0).sum() + 1e-12) for view in (places, embedding.points)])
    distance = _walk_distances(both, is_free)

    cores = []
    for turn, code in enumerate(turns):
        is_member = group[pool[is_free]] == code
        if is_member.any():
            cores.append(_core(points[is_free], is_member, TYPICAL_SHARES[turns[:turn].count(code)]))

    rival_chances = _rival_chances(places, posterior[pool])[is_free]
    uncertainty = rival_chances.sum(axis=1)
    appeal = (uncertainty + LEAST_DOUBT * uncertainty.sum() / max(len(uncertainty), 1) + 1e-4) ** DOUBT_POWER
    to_label = distance[:, ~is_free].min(axis=1, initial=-np.log(LEAST_VISITS))
    chosen, is_typical = cover_rows(distance[:, is_free], to_label, copies[is_free] * appeal, appeal, cores, n)
    rival = np.where(uncertainty[chosen] >= RIVAL_FROM, rival_chances[chosen].argmax(axis=1), -1)

    rest = np.setdiff1d(np.flatnonzero(~is_labeled), pool)
    rest = rest[np.argsort(posterior[rest].max(axis=1), kind="stable")][: n - len(chosen)]
    rows = np.append(pool[is_free][chosen], rest)
    return rows, np.pad(is_typical, (0, len(rest))), np.pad(rival, (0, len(rest)), constant_values=-1)


def cover_rows(
    distance: Floats, to_label: Floats, weight: Floats, appeal: Floats, cores: Sequence[Bools], n: int
) -> tuple[Ints, Bools]:
    """Return up to ``n`` points, and which of them come from the ``cores``, each of which gives one of the first.

    A point's gain is how far it lowers the weighted distance of all points to their nearest label, given those before
    it. Each has the most gain times ``appeal``: the greedy solution to facility location.
    """
    to_label = to_label.copy()
    gain = weight @ np.maximum(to_label[:, None] - distance, 0)
    chosen = np.empty(min(n, len(distance)), dtype=np.int64)
    is_from_core = np.zeros(len(chosen), dtype=bool)
    waiting = iter(cores)
    for turn in range(len(chosen)):
        core = next((core for core in waiting if (gain[core] > 1e-9).any()), None)
        row = (appeal * (gain if core is None else np.where(core, gain, -np.inf))).argmax()
        chosen[turn] = row
        is_from_core[turn] = core is not None
        closer = np.flatnonzero(distance[:, row] < to_label)
        before, after = to_label[closer, None], distance[closer, row, None]
        gain -= weight[closer] @ (before - np.clip(distance[closer], after, before))
        gain[row] = -np.inf
        to_label[closer] = distance[closer, row]
    return chosen, is_from_core


def _walk_distances(points: Floats, is_start: Bools) -> Floats:
    """Return starts x points: how seldom a walk from the first comes to the second, as a log.

    Unlike a straight line, it is long across a gap however narrow, and a thin class is no larger than a dense one."""
    links = weigh_links(link_rows(points), ONE_WAY)
    visits = count_visits(links, np.eye(len(points), dtype=np.float32).compress(is_start, axis=1), WALK_STEPS)
    return -np.log(len(points) * visits.T + LEAST_VISITS, dtype=float, order="C")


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
