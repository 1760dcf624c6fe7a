"""How far apart two sets of rows lie, and whether the rows thin out between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from ssmbc._numerics.discriminant import SHRINK, class_moments, whitening
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import GOLDEN
from ssmbc._typing import Floats, Ints

# Two halves of a uniform distribution lie sqrt(12) standard deviations apart, so less than that proves nothing.
SEPARATE = np.sqrt(12)
CELLS = 12  # between two centers; a valley is a run of them
RIVALS = 3  # the nearest groups that a group is compared with


class Separation(NamedTuple):
    """Two sets of rows, seen along the axis that best parts them."""

    distance: float  # between the means, in pooled standard deviations
    p_value: float  # of so few rows between them, if together they had one mode
    gain: float  # the log-likelihood of a normal for each, less that of one for both; below 0 for slices of a normal


def separate(embedding: Embedding, first: Ints, second: Ints) -> Separation:
    """Each row is placed on an axis that was fitted without it, so that many axes make no gap of their own."""
    if min(len(first), len(second)) < 2:
        return _from_one_row(embedding, *sorted((first, second), key=len))
    points, cut = embedding.points[np.concatenate([first, second])], len(first)
    n, width = points.shape
    points -= points.mean(axis=0)
    target = (np.arange(n) >= cut) - len(second) / n
    scatter, pull = points.T @ points, points.T @ target
    within = max(scatter.trace() - pull @ pull / (target @ target), 1e-12 * scatter.trace()) / width
    inverse = np.linalg.inv(
        scatter + n * embedding.rounding + (SHRINK * within * (0.3 + 10 * width / n) + 1e-30) * np.eye(width)
    )
    axis, leverage = inverse @ pull, np.einsum("ij,ij->i", points @ inverse, points) + 1 / n
    position = target - (target - points @ axis) / np.maximum(1 - leverage, 1e-9)
    position += np.sqrt(12 * max(axis @ embedding.rounding @ axis, 0)) * (np.arange(n) * GOLDEN % 1)
    low, high, size = np.sort(position[:cut]), np.sort(position[cut:]), np.array([cut, n - cut])
    mean = np.add.reduceat(position, [0, cut]) / size
    if (gap := mean[1] - mean[0]) <= 0:
        return Separation(0.0, 1.0, 0.0)
    squares = np.square(position - mean[:, None])
    var = np.array([squares[0, :cut].sum(), squares[1, cut:].sum()]) / size + 1e-9 * gap**2
    pooled = var @ size / n
    shrunk = ((size * var + 2 * pooled) / (size + 2))[:, None]
    two = np.logaddexp(*(np.log(size[:, None] / n / np.sqrt(shrunk)) - squares / (2 * shrunk))).sum()
    one = -n * (np.log(pooled + gap**2 * cut * (n - cut) / n**2) + 1) / 2
    return Separation(gap / np.sqrt(var.sum() / 2), _valley(low, high, np.sqrt(var)), two - one)


def _from_one_row(embedding: Embedding, one: Ints, many: Ints) -> Separation:
    """A single row shows no valley. Its distance is what exceeds that of the others from their own mean."""
    if not len(one) or len(many) < 2:
        return Separation(0.0 if len(one) else np.inf, 1.0, 0.0 if len(one) else np.inf)
    offsets = embedding.points[np.append(one, many)] - embedding.points[many].mean(axis=0)
    squares = np.einsum("ij,ij->i", offsets, offsets) / (
        offsets[1:].var(axis=0).mean() + embedding.rounding.trace() + 1e-30
    )
    excess = max(squares[0] - squares[1:].max(), 0)
    return Separation(np.sqrt(excess), 1.0, excess / 2)


def _valley(low: Floats, high: Floats, sd: Floats) -> float:
    """With one mode, no stretch between two others is sparser than both. This is the binomial test of that.

    The positions of each set are sorted."""
    centers = np.array([(side[len(side) // 2] + side[(len(side) - 1) // 2]) / 2 for side in (low, high)])
    if (gap := centers[1] - centers[0]) <= 0:
        return 1.0
    reach = np.minimum(np.maximum(1.5 * sd, 1e-9 * gap), gap / 4)
    step = (gap - reach[0] - reach[1]) / CELLS
    edges = np.concatenate([centers[0] + reach[0] + step * np.arange(CELLS + 1), centers - reach, centers + reach])
    below, (start, stop) = low.searchsorted(edges) + high.searchsorted(edges), _RUNS
    count, length, peak = (
        (below[stop] - below[start])[:, None],
        step * (stop - start)[:, None],
        below[-2:] - below[-4:-2],
    )
    return float(min(np.sqrt(CELLS) * bdtr(count, count + peak, length / (length + 2 * reach)).max(axis=1).min(), 1))


_RUNS = np.array([(start, stop) for stop in range(CELLS + 1) for start in range(stop - 1)]).T


class Groups:
    """Sets of rows that are joined step by step. Only neighbors are compared, and no pair twice."""

    def __init__(self, embedding: Embedding, members: list[Ints]) -> None:
        self.embedding, self.members = embedding, dict(enumerate(members))
        self._known: dict[tuple[int, int], Separation] = {}
        self._next, rows = len(members), np.concatenate(members)
        shares = np.repeat(np.eye(len(members)), [len(rows) for rows in members], axis=0)
        means, covariance = class_moments(Embedding(embedding.points[rows], embedding.rounding), shares)
        self._center = dict(enumerate(means @ whitening(covariance)))

    def neighbors(self) -> dict[tuple[int, int], Separation]:
        """The separation of each group from its nearest few."""
        names, centers = list(self.members), np.array([self._center[name] for name in self.members])
        pairs = {
            tuple(sorted((a, names[b])))
            for a, row in zip(names, nearest(centers, centers, RIVALS + 1), strict=True)
            for b in row
        }
        return {(a, b): self.between(a, b) for a, b in sorted(pairs) if a != b}

    def closest(self, name: int, others: list[int]) -> tuple[int, Separation]:
        """Which of the ``others`` is least apart from a group, and how far."""
        near = sorted(others, key=lambda other: np.square(self._center[other] - self._center[name]).sum())[:RIVALS]
        return min(((other, self.between(name, other)) for other in near), key=lambda found: found[1].distance)

    def between(self, a: int, b: int) -> Separation:
        """The separation of two groups."""
        if (pair := (min(a, b), max(a, b))) not in self._known:
            self._known[pair] = separate(self.embedding, self.members[pair[0]], self.members[pair[1]])
        return self._known[pair]

    def join(self, is_one: Callable[[Separation, int], bool], fewest: int = 1) -> "Groups":
        """Join the nearest two groups of which ``is_one`` holds, until there are none, or only ``fewest`` groups.

        It is asked with their separation and the smaller one's size."""
        while len(self.members) > fewest:
            pairs = [
                (apart.distance, a, b)
                for (a, b), apart in self.neighbors().items()
                if is_one(apart, min(len(self.members[a]), len(self.members[b])))
            ]
            if not pairs:
                break
            _, a, b = min(pairs)
            first, second = self.members.pop(a), self.members.pop(b)
            self.members[self._next] = np.concatenate([first, second])
            self._center[self._next] = np.average([self._center[a], self._center[b]], 0, [len(first), len(second)])
            self._next += 1
        return self
