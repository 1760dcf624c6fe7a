"""Which unlabeled rows would tell the most, if they had a label."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ssmbc._drivers.directions import as_points, find_directions, telling_features, thin_rows
from ssmbc._drivers.mixture import ClassProfile
from ssmbc._typing import Bools, Floats, Ints

MOST_ROWS = 2000  # of the unlabeled rows, and of the labeled ones: a sample stands for more
FEWEST_ROWS_PER_CLASS = 30
FEWEST_FEATURES = 2
TYPICAL_PER_CLASS = 2
DOUBT_WEIGHT = 4.0


class Choice(NamedTuple):
    """Rows, best first, and whether each was chosen as typical of a new class."""

    rows: Ints
    is_typical: Bools


def suggest_rows(
    X: Floats, is_categorical: Bools, posterior: Floats, profile: ClassProfile, is_labeled: Bools, n_known: int, n: int
) -> Choice:
    """Up to ``n`` unlabeled rows. Past the sample that stands for a long table, the most uncertain follow."""
    assigned = posterior.argmax(axis=1)
    parts = [rows for rows in map(np.flatnonzero, (~is_labeled, is_labeled)) if len(rows)]
    pool = np.concatenate([rows[thin_rows(assigned[rows], MOST_ROWS, FEWEST_ROWS_PER_CLASS)] for rows in parts])
    features = telling_features(profile, FEWEST_FEATURES)
    points = as_points(X[pool], assigned[pool], profile, features, is_categorical)[0]
    points = points @ find_directions(points, assigned[pool])[0]
    rows, is_typical = cover_rows(points, posterior[pool], is_labeled[pool], n_known, n)
    rest = np.setdiff1d(np.flatnonzero(~is_labeled), pool)
    rest = rest[np.argsort(posterior[rest].max(axis=1), kind="stable")][: n - len(rows)]
    return Choice(np.append(pool[rows], rest), np.append(is_typical, np.zeros(len(rest), dtype=bool)))


def cover_rows(points: Floats, posterior: Floats, is_labeled: Bools, n_known: int, n: int) -> Choice:
    """Up to ``n`` unlabeled rows. Each brings the rows nearest to a label, given those before it.

    This is the greedy solution to facility location, with more weight on uncertain rows. It starts with typical rows
    of each new class, so that the class gets a name.
    """
    assigned, doubt = posterior.argmax(axis=1), 1 - posterior.max(axis=1)
    free = np.flatnonzero(~is_labeled)
    assigned, doubt, distance = assigned[free], doubt[free], cdist(points[free], points[free])
    weight = 1 + DOUBT_WEIGHT * doubt
    to_label = cdist(points[free], points[is_labeled]).min(axis=1, initial=distance.max(initial=0))
    gain = weight @ np.maximum(to_label[:, None] - distance, 0)
    wanted = [code for _ in range(TYPICAL_PER_CLASS) for code in range(n_known, posterior.shape[1])]
    chosen, is_typical = list[int](), []
    while len(chosen) < min(n, len(free)):
        score = gain
        if wanted:
            members = np.flatnonzero(assigned == wanted.pop(0))
            centrality = distance[np.ix_(members, members)].sum(axis=1)
            core = members[centrality <= np.median(centrality)] if len(members) else members
            if not np.isfinite(gain[core]).any():
                continue
            score = np.where(np.isin(np.arange(len(free)), core), gain, -np.inf)
        chosen.append(row := int(score.argmax()))
        is_typical.append(score is not gain)
        closer = np.flatnonzero(distance[row] < to_label)
        before, after = to_label[closer, None], distance[row, closer, None]
        gain -= weight[closer] @ (before - np.clip(distance[closer], after, before))
        to_label[closer], gain[row] = distance[row, closer], -np.inf
    return Choice(free[chosen], np.array(is_typical, dtype=bool))
