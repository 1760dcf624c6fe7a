"""The shift that lays a batch without labels on the known classes.

The clusters of a batch owe nothing to its shift. So they are moved until they lie on the classes, by iterative closest
points (Besl and McKay 1992) from several starts. A cluster at a distance r from its nearest class has the match

    SEPARATE^2 / (SEPARATE^2 + r^2).

Each step raises the mean squared match by reweighted least squares, in which a new class has hardly any weight."""

import numpy as np
from scipy.spatial.distance import cdist

from ssmbc._adjust.round_groups import SPARE_GROUPS, cut
from ssmbc._numerics.moments import group_means
from ssmbc._numerics.separation import SEPARATE
from ssmbc._typing import Floats, Ints

STEPS = 6  # from each start: fewer stop short of the classes
# These two are in units of the mean match.
SHIFT_PENALTY = 0.12  # on log(1 + squared shift): less moves a large new class onto a known one
PAIR_BONUS = 1 / 3  # if two distant classes both match: less lets a new class that is most of the batch pass for known


def register(points: Floats, means: Floats) -> Floats:
    """Return the shift of the ``points`` from the classes with these ``means``, on axes that make those round."""
    clusters = cut(points, len(means) + SPARE_GROUPS)
    centers, share = group_means(points, clusters), clusters.mean(axis=0)

    # One start is no shift. Each of the others puts one of the largest clusters on one class.
    largest = centers[np.argsort(-share)[:SPARE_GROUPS]]
    shifts = np.vstack([np.zeros(points.shape[1]), *(center - means for center in largest)])
    for _ in range(STEPS):
        closest, match = _match(centers, shifts, means)
        weight = share * match**3  # the derivative of the squared match in r^2
        shifts = np.einsum("sc,sca->sa", weight, centers - means[closest]) / weight.sum(axis=1, keepdims=True)

    # One cluster fits on any class, however large it is. That two distant classes both fit is seldom chance.
    is_closest = closest[:, :, None] == np.arange(len(means))
    class_match = (is_closest * match[:, :, None]).max(axis=1)
    first, second = np.nonzero(cdist(means, means) > SEPARATE)
    pair_match = np.minimum(class_match[:, first], class_match[:, second]).max(axis=1, initial=0)

    score = match @ share + PAIR_BONUS * pair_match - SHIFT_PENALTY * np.log1p(np.square(shifts).sum(axis=1))
    return shifts[score.argmax()]


def _match(centers: Floats, shifts: Floats, means: Floats) -> tuple[Ints, Floats]:
    """Return, as shifts x clusters, the class that is closest to each center without each shift, and their match."""
    moved = (centers - shifts[:, None]).reshape(-1, centers.shape[1])
    squares = cdist(moved, means, "sqeuclidean").reshape(len(shifts), len(centers), len(means))
    return squares.argmin(axis=2), SEPARATE**2 / (SEPARATE**2 + squares.min(axis=2))
