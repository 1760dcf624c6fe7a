"""Whether one shift of the unlabeled rows explains them better than new classes do.

A single group can be laid on any class. So the shift must bring two groups, which the batch keeps apart, each nearer
to a class. Any two groups can be laid on two classes by a stretch, too. But a stretch widens the groups with the gap
between them, so they must lie about as many of their own standard deviations apart as those classes do."""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from ssmbc._adjust.align import Alignment
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import group_means
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import SEPARATE, price_of_normal, separate
from ssmbc._typing import Floats, Ints

LEVEL = 0.01  # of the tests that a class has moved, and that a valley parts two: more takes a new class for known ones
NOISE_RATIO = 2.0  # by which a batch may blur or sharpen two classes: more takes two new classes for known ones


class MovedClass(NamedTuple):
    """The unlabeled rows of a class, which lie off its labeled ones, and which the shift brings nearer."""

    rows: Ints
    labeled: Ints  # the other rows of that class
    center: Floats  # of the labeled rows
    move: Floats  # from there to the unlabeled ones, as they were measured
    is_explained: bool  # the shift takes out most of that

    @property
    def is_near(self) -> bool:
        """Whether the rows lay too near to be another class."""
        return bool(np.linalg.norm(self.move) < SEPARATE)


def is_common_shift(alignment: Alignment) -> bool:
    """Return whether the shift brings two classes nearer.

    One class will do if its rows lay near it all along, and the batch also has a group far from every class."""
    shares, posterior = alignment.shares, alignment.posterior
    labeled, n_known = shares.any(axis=1), shares.shape[1]
    group = posterior.argmax(axis=1)
    parts = [rows for rows in split_by(group, np.flatnonzero(~labeled)) if len(rows) >= FEWEST_ROWS]

    moves = [_measure_move(alignment, rows, group[rows[0]]) for rows in parts if group[rows[0]] < n_known]
    moved = [one for one in moves if one is not None]
    measured = _as_embedding(alignment.measured)
    pairs = [
        (a.rows, b.rows)
        for a, b in combinations(moved, 2)
        if not _are_unclear_cases(a, b) and _keep_their_distance(measured, a, b)
    ]

    centers = group_means(alignment.measured, shares)
    gaps = [np.linalg.norm(alignment.measured[rows].mean(axis=0) - centers, axis=1).min() for rows in parts]
    far = [rows for rows, gap in zip(parts, gaps, strict=True) if gap > 2 * SEPARATE]
    pairs += product([one.rows for one in moved if one.is_near and one.is_explained], far)

    # A single class can be laid across two that touch. So a valley must part them, unless the batch has every class.
    has_every_class = (posterior[~labeled, :n_known].mean(axis=0) > shares[labeled].mean(axis=0) / 2).all()
    return any(_are_two(alignment.adjusted, first, second, needs_valley=not has_every_class) for first, second in pairs)


def _measure_move(alignment: Alignment, rows: Ints, code: int) -> MovedClass | None:
    """Return how a class's unlabeled ``rows`` have moved, or None if chance explains it or the shift does not help."""
    share = alignment.shares[:, code]
    center = np.average(alignment.measured, axis=0, weights=share)
    move = alignment.measured[rows].mean(axis=0) - center
    remainder = alignment.adjusted[rows].mean(axis=0) - np.average(alignment.adjusted, axis=0, weights=share)
    before, after = np.linalg.norm(move), np.linalg.norm(remainder)
    chi_square = before**2 / (1 / len(rows) + 1 / share.sum())
    if after >= before or chi_square <= chdtri(len(move), LEVEL):
        return None
    return MovedClass(rows, np.flatnonzero(share > 1 / 2), center, move, is_explained=bool(after < before / 2))


def _are_unclear_cases(a: MovedClass, b: MovedClass) -> bool:
    """Return whether each lies a little toward the other, as the rows do that an expert leaves unlabeled."""
    a_to_b = b.center - a.center
    return a.is_near and b.is_near and bool(a.move @ a_to_b > 0 > b.move @ a_to_b)


def _keep_their_distance(measured: Embedding, a: MovedClass, b: MovedClass) -> bool:
    """Return whether the two lie about as far apart in the batch as among the labeled rows, each in its own spread."""
    distances = separate(measured, a.rows, b.rows).distance, separate(measured, a.labeled, b.labeled).distance
    return bool(
        max(distances) <= NOISE_RATIO * max(min(distances), SEPARATE)
    )  # any cut leaves halves about so far apart


def _as_embedding(points: Floats) -> Embedding:
    return Embedding(points, rounding=np.zeros((points.shape[1], points.shape[1])))


def _are_two(points: Floats, first: Ints, second: Ints, needs_valley: bool) -> bool:
    """Return whether BIC prefers a normal for each set of rows to one for both, along the axis that parts them."""
    apart = separate(_as_embedding(points), first, second)
    penalty = price_of_normal(len(first) + len(second))
    return apart.gain > penalty and (apart.p_value <= LEVEL or not needs_valley)
