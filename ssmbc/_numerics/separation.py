"""How far apart two sets of rows lie, and whether the rows thin out between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtr

from ssmbc._numerics.discriminant import SHRINK_PER_AXIS, class_moments, whitening
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import GOLDEN
from ssmbc._typing import Floats, Ints

# Two halves of a uniform distribution lie sqrt(12) standard deviations apart, so less than that proves nothing.
SEPARATE = np.sqrt(12)
PEAK_REACH = 1.5  # standard deviations to each side of a median: more dilutes a peak, and less leaves it few rows
CELLS = 12  # between two peaks: more fit a valley closer, and raise the price of the search
SHOULDER_REACH = 0.75  # as PEAK_REACH, for the test of a shoulder, whose second peak is narrow
SHOULDER_PLACES = np.array([0.35, 0.5, 0.65])  # shares of the way between two peaks, at which it looks
RIVALS = 3  # the nearest groups that a group is compared with: more take longer

# A valley is a run of two or more cells. These are the edges at which each run starts and stops.
_STARTS, _STOPS = np.triu_indices(CELLS + 1, k=2)


class Separation(NamedTuple):
    """Two sets of rows, seen along the axis that best parts them."""

    distance: float  # between the means, in pooled standard deviations
    p_value: float  # of so few rows between them, if together they had one mode
    gain: float  # the log-likelihood of a normal for each, less that of one for both; below 0 for slices of a normal


def separate(embedding: Embedding, first: Ints, second: Ints) -> Separation:
    """Return the separation of two sets of rows."""
    fewer, more = sorted((first, second), key=len)
    if not len(fewer):
        return Separation(np.inf, 1.0, np.inf)
    if len(fewer) == 1:
        distance = _distance_beyond(embedding, fewer, more)
        return Separation(distance, 1.0, distance**2 / 2)

    position = held_out_positions(embedding, first, second)
    low, high = np.sort(position[: len(first)]), np.sort(position[len(first) :])
    sizes = np.array([len(low), len(high)])
    means: Floats = np.array([low.sum(), high.sum()]) / sizes
    gap = float(means[1] - means[0])
    if gap <= 0:
        return Separation(0.0, 1.0, 0.0)
    offsets = low - means[0], high - means[1]
    variances = np.array([side @ side for side in offsets]) / sizes + 1e-9 * gap**2
    distance = gap / np.sqrt(variances.sum() / 2)
    p_value = chance_of_valley(low, high, PEAK_REACH * np.sqrt(variances))
    return Separation(distance, p_value, _gain_of_two_normals(position, sizes, means, variances))


def price_of_normal(n_rows: int) -> float:
    """Return the gain that the BIC asks of a second normal on one axis, for its proportion, mean and variance."""
    return 3 / 2 * np.log(n_rows)


def held_out_positions(embedding: Embedding, first: Ints, second: Ints) -> Floats:
    """Return each row's place on Fisher's axis, fitted without that row, so that many axes make no gap of their own.

    The axis is a ridge regression of the set on the points. A row's leave-one-out residual is its residual over
    1 - leverage (Allen 1974)."""
    points = embedding.points[np.concatenate([first, second])]
    points -= points.mean(axis=0)
    n, width = points.shape
    target = (np.arange(n) >= len(first)) - len(second) / n
    scatter = points.T @ points
    cross = points.T @ target
    total_ss = scatter.trace()
    within_ss = max(total_ss - cross @ cross / (target @ target), 1e-12 * total_ss)
    ridge = SHRINK_PER_AXIS * within_ss / n + 1e-30  # the same shrinkage as in guess_classes
    inverse = np.linalg.inv(scatter + n * embedding.rounding + ridge * np.eye(width))
    axis = inverse @ cross
    leverage = np.einsum("ij,ij->i", points @ inverse, points) + 1 / n
    position = target - (target - points @ axis) / np.maximum(1 - leverage, 1e-9)
    return unround(position, axis @ embedding.rounding @ axis)


def unround(position: Floats, variance: float) -> Floats:
    """Return the positions spread evenly over a rounding step of this variance. Its gaps are no valleys."""
    return position + np.sqrt(12 * max(variance, 0)) * (np.arange(len(position)) * GOLDEN % 1)


def _distance_beyond(embedding: Embedding, one: Ints, others: Ints) -> float:
    """Return how far one row lies beyond the farthest of the others, in their standard deviations."""
    if len(others) == 1:
        return 0.0
    offsets = embedding.points[np.append(one, others)] - embedding.points[others].mean(axis=0)
    variance = offsets[1:].var(axis=0).mean() + embedding.rounding.trace() + 1e-30
    squares = np.einsum("ij,ij->i", offsets, offsets) / variance
    return np.sqrt(max(squares[0] - squares[1:].max(), 0))


def _gain_of_two_normals(position: Floats, sizes: Ints, means: Floats, variances: Floats) -> float:
    """Return the log-likelihood of the mixture of these two normals, less that of the best single normal."""
    n = len(position)
    log_peaks = np.log(sizes / n / np.sqrt(variances))
    low, high = log_peaks[:, None] - np.square(position - means[:, None]) / (2 * variances[:, None])
    return np.logaddexp(low, high).sum() + n * (np.log(position.var()) + 1) / 2


def chance_of_valley(low: Floats, high: Floats, reach: Floats) -> float:
    """Return the p-value of one mode, against a valley between two sets of sorted positions, whose peaks ``reach`` so
    far from their medians.

    With one mode, no stretch between two peaks is sparser than both. So of the rows in the stretch and in one of the
    peaks, the stretch holds at least a binomial share, that of its length. The sparsest stretch counts, and its p-value
    is multiplied by sqrt(CELLS) for the search among stretches that overlap."""
    medians = np.array([(side[len(side) // 2] + side[(len(side) - 1) // 2]) / 2 for side in (low, high)])
    gap = medians[1] - medians[0]
    if gap <= 0:
        return 1.0

    def count_below(edges: Floats) -> Ints:
        return low.searchsorted(edges) + high.searchsorted(edges)

    reach = np.minimum(reach, gap / 4)  # the middle half of the gap is left for the valley
    in_peak = count_below(medians + reach) - count_below(medians - reach)
    cell = (gap - reach.sum()) / CELLS
    below = count_below(medians[0] + reach[0] + cell * np.arange(CELLS + 1))
    in_run = (below[_STOPS] - below[_STARTS])[:, None]
    length = cell * (_STOPS - _STARTS)[:, None]
    p_values = bdtr(in_run, in_run + in_peak, length / (length + 2 * reach))  # runs x peaks
    return float(min(np.sqrt(CELLS) * p_values.max(axis=1).min(), 1))


def chance_of_shoulder(embedding: Embedding, first: Ints, second: Ints) -> float:
    """Return the p-value of one smooth mode, against a shoulder between two sets of rows, which need be no valley.

    Take a window on each set's median, with a and b rows, and one that lies a share s of the way between them. If the
    density to the power -1/2 is convex, as that of a flat, a log-normal or a t distribution is, that one expects at
    least their harmonic mean (Borell 1975): the least over t of  a t^2 / (1 - s) + b (1 - t)^2 / s.
    The counts are compared by their roots, which have a steady variance."""
    position = held_out_positions(embedding, first, second)
    sides = np.split(position, [len(first)])
    medians = np.array([np.median(side) for side in sides])
    gap = medians[1] - medians[0]
    if gap <= 0:
        return 1.0
    reaches = np.minimum([SHOULDER_REACH * side.std() for side in sides], gap / 6) + 1e-9 * gap
    way = np.append([0, 1], SHOULDER_PLACES)
    centers, reach = medians[0] + way * gap, np.interp(way, [0, 1], reaches)
    a, b, *between = (np.abs(position - centers[:, None]) < reach[:, None]).sum(axis=1)

    t, s = np.linspace(0, 1, 21)[:, None], SHOULDER_PLACES
    for_a, for_b = t**2 / (1 - s), (1 - t) ** 2 / s
    expected = for_a * a + for_b * b + 1e-9
    variance = (1 + (for_a**2 * a + for_b**2 * b) / expected) / 4
    deficit = (np.sqrt(expected) - np.sqrt(np.add(between, 1 / 2))) / np.sqrt(variance)
    return float(min(np.sqrt(len(s)) * ndtr(-deficit.min(axis=0).max()), 1))  # the windows overlap


Separations = dict[tuple[bytes, bytes], Separation]  # by the rows of the two sets


class Agglomeration:
    """Agglomerative clustering of sets of rows by their separation. Only neighbors are compared, and no pair twice.

    ``members`` has the rows of each set under its name: its place in the list, or a further number once joined.
    Several clusterings of one embedding can share their ``known`` separations."""

    def __init__(self, embedding: Embedding, members: list[Ints], known: Separations | None = None) -> None:
        self.embedding = embedding
        self.members = dict(enumerate(members))
        self._keys = [rows.tobytes() for rows in members]
        self._separations = {} if known is None else known
        points = embedding.points[np.concatenate(members)]
        shares = np.repeat(np.eye(len(members)), [len(rows) for rows in members], axis=0)
        means, covariance = class_moments(Embedding(points, embedding.rounding), shares)
        self._centers = list(means @ whitening(covariance))

    def closest(self, name: int, others: list[int]) -> tuple[int, Separation]:
        """Return the one of the ``others`` that is least apart from a group, and their separation."""
        by_center = sorted(others, key=lambda other: np.square(self._centers[other] - self._centers[name]).sum())
        closest = min(by_center[:RIVALS], key=lambda other: self._between(name, other).distance)
        return closest, self._between(name, closest)

    def join(self, is_one: Callable[[Separation, int], bool], fewest: int = 1) -> "Agglomeration":
        """Join the nearest two groups of which ``is_one`` holds, until there are none, or only ``fewest`` groups.

        It is asked with their separation and the smaller one's size."""
        while len(self.members) > fewest:
            joinable = [
                (a, b)
                for a, b in self._neighboring_pairs()
                if is_one(self._between(a, b), min(len(self.members[a]), len(self.members[b])))
            ]
            if not joinable:
                break
            a, b = min(joinable, key=lambda pair: self._between(*pair).distance)
            first, second = self.members.pop(a), self.members.pop(b)
            center = np.average([self._centers[a], self._centers[b]], axis=0, weights=[len(first), len(second)])
            self.members[len(self._centers)] = np.concatenate([first, second])
            self._centers.append(center)
            self._keys.append(first.tobytes() + second.tobytes())
        return self

    def _neighboring_pairs(self) -> list[tuple[int, int]]:
        names = np.array(list(self.members))
        centers = np.array([self._centers[name] for name in names])
        rivals = names[nearest(centers, centers, RIVALS + 1)].tolist()
        pairs = {(min(a, b), max(a, b)) for a, own in zip(self.members, rivals, strict=True) for b in own if a != b}
        return sorted(pairs)

    def _between(self, a: int, b: int) -> Separation:
        a, b = sorted((a, b))
        pair = self._keys[a], self._keys[b]
        if pair not in self._separations:
            self._separations[pair] = separate(self.embedding, self.members[a], self.members[b])
        return self._separations[pair]
