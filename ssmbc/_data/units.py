"""Units: the sets of rows that depend on each other, and so count once and stay on one side of a fold.

Rows are one unit if the user groups them, or if they lie nearer to each other than chance explains. Where rows are
drawn independently from a smooth density of dimension d, the distances to a row's neighbors obey
P(r_k / r_(k+1) < t) = t^(k d), whatever the density (Levina and Bickel 2004). Copies break that law.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ssmbc._typing import Bools, Floats, Ints

LEVEL = 0.05  # the share of the rows taken for copies that chance may account for
GAP = 0.5  # copies differ by at most this share of the variance by which neighbors do; a larger one joins mere kin
NEIGHBORS = 32  # the nearer half may be near copies of a row, and the farther half measures the dimension
PROBES = 48  # rows that decide whether to search all; they notice near copies in a tenth of the rows 19 times in 20
SEVERAL = 3  # units behind each stored mean: more hide an individual better, and blur small classes
MOST_REPLICATES = 100  # more rows than this that hardly differ are a tight class, and not one individual's
# Rows this near, beside the squared distance between two rows of a class, may be one individual's, though the search
# joins only rows that surely are. More hides looser replicates in a shared model, and blurs its boundary.
NEAR_COPY = 0.02
BLOCK = 2**21  # the most numbers in a temporary array


def find_units(X: Floats, groups: Ints | None = None, labels: Ints | None = None) -> Ints:
    """Each row's unit, numbered in order of first appearance. ``X`` may hold NaN.

    ``groups`` and ``labels`` are codes, negative for none. Labels keep many small known classes from passing for
    replicates, and say which of many equal rows belong together in a table that is repeated as a whole.
    """
    rows = np.arange(len(X))
    links = list(_copies(X, np.full(len(X), -1) if labels is None else labels)) if len(X) > 2 else []
    return join_groups(_number(np.hstack(links), len(X)) if links else rows, groups)


def join_groups(units: Ints, groups: Ints | None) -> Ints:
    """The units that remain once the rows of each group are one. ``groups`` are codes, negative for none."""
    if groups is None:
        return units
    rows = np.arange(len(units))
    links = np.stack([rows, _first_alike(units)]), np.stack([rows, _first_alike(groups)])[:, groups >= 0]
    return _number(np.hstack(links), len(units))


def deal_folds(units: Ints, labels: Ints, n_folds: int, rng: np.random.Generator | None = None) -> Ints:
    """Each row's fold. A unit stays whole, and each class (a code; -1 counts as one) is spread evenly over the folds.

    Units are dealt like cards: by their stratum, then by size, then at random, or in order if there is no ``rng``.
    """
    units = np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(units)
    turns = np.arange(len(sizes)) if rng is None else rng.permutation(len(sizes))
    return np.lexsort((turns, -sizes, unit_strata(units, labels))).argsort()[units] % n_folds


def unit_strata(units: Ints, labels: Ints) -> Ints:
    """For each unit, in order of their codes, the rarest of its rows' ``labels``: the one that can least spare it."""
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    order = np.lexsort((codes, counts[codes]))
    return labels[order][np.unique(units[order], return_index=True)[1]]


def _copies(X: Floats, labels: Ints) -> Iterator[Ints]:
    """Pairs of rows that are exact or near copies, as arrays of two rows."""
    z, blur = _standardize(X)
    rows = np.arange(len(z))
    first = _first_alike(_hashes(z)) if blur else rows
    distinct = np.flatnonzero(first == rows)
    if len(distinct) < 4 or not z.size:
        return
    counts = np.bincount(first)[distinct]
    space = _Space.measure(z if len(distinct) == len(z) else z[distinct], blur)
    if len(distinct) < len(z):
        chance = np.ones(len(distinct))
        chance[counts > 1] = space.chance_of_equal(np.flatnonzero(counts > 1))
        yield np.stack([rows, first])[:, np.isin(first, distinct[_beyond_chance(chance)])]
        times = np.gcd.reduce(counts)
        if times > 1 and len(counts) > np.log2(len(z) / LEVEL):  # a count is even by chance half of the time
            sets = np.lexsort((labels, first)).reshape(-1, times)
            yield np.stack([sets.ravel(), sets[:, 0].repeat(times)])
    if _beyond_chance(space.close_sets(space.probed)[1]).sum() > 1:
        yield distinct[space.near_copies(n_classes=len(np.unique(labels[labels >= 0])))]


def _standardize(X: Floats) -> tuple[Floats, float]:
    """The columns in standard deviations from their medians, and the squared distance that their ties may hide.

    Ties take sum(t^3 - t) / n^3 of the variance of a column's ranks, so rows that agree in rounded or mostly zero
    columns are not known to be nearer than that. A missing value lies at the median, and ties with the others.
    """
    n, z, blur = len(X), np.empty(X.shape), 0.0
    width = max(BLOCK // n, 1)
    for start in range(0, X.shape[1], width):
        ordered = np.array(X[:, start : start + width].T, dtype=float, order="C")
        ordered.sort()
        gaps = np.isnan(ordered[:, -1]).any()
        seen = n - np.isnan(ordered).sum(axis=1) if gaps else n
        each = np.arange(len(ordered))
        # Powers of two change no digit, and keep the squares of values such as 1e300 finite.
        power = np.frexp(np.fmax(np.abs(ordered[:, 0]), np.abs(ordered[each, seen - 1])))[1].clip(-1000, 1000)
        values = X[:, start : start + width]
        if np.abs(power).max() > 300:
            ordered, values = np.ldexp(ordered, -power[:, None]), np.ldexp(values, -power)
        median = (ordered[each, (seen - 1) // 2] + ordered[each, seen // 2]) / 2
        ordered -= median[:, None]
        if gaps:
            ordered = np.sort(np.nan_to_num(ordered, copy=False))
        sd = np.sqrt(np.maximum(np.einsum("ij,ij->i", ordered, ordered) / n - ordered.mean(axis=1) ** 2, 0))
        block = np.subtract(values, median, out=z[:, start : start + width])
        block /= np.where(sd > 0, sd, 1)
        if gaps:
            np.nan_to_num(block, copy=False)
        differs = np.ones(ordered.shape, dtype=bool)
        np.not_equal(ordered[:, 1:], ordered[:, :-1], out=differs[:, 1:])
        tied = differs[(sd > 0) & ~differs.all(axis=1)]
        runs = np.diff(np.flatnonzero(tied), append=tied.size).astype(float)
        blur += 2 * (runs @ (runs * runs - 1)) / n**3
    return z, blur


def _hashes(z: Floats) -> Ints:
    """A number for each row, equal for rows that are equal to single precision."""
    mixers = np.random.default_rng(0).integers(2**63, size=z.shape[1])
    return np.einsum("ij,j->i", np.add(z, 0.0, dtype=np.float32).view(np.int32), mixers)  # adding 0 turns -0 into 0


@dataclass(frozen=True)
class _Space:
    """Distinct rows, and how their neighbors usually lie. All distances are squared, and include ``blur``."""

    z: Floats
    blur: float
    norms: Floats
    probed: Floats  # the distances from some rows to their neighbors
    usual: float  # the distance to the first neighbor that cannot be a near copy
    dimension: float

    @classmethod
    def measure(cls, z: Floats, blur: float) -> "_Space":
        norms = np.einsum("ij,ij->i", z, z)
        probes = np.argsort(norms)[np.linspace(0, len(z) - 1, min(PROBES, len(z))).astype(int)]
        probed = _neighbors(z, norms, probes)[0] + blur
        half = probed.shape[1] // 2
        growth = np.median(np.log((probed[:, -1] - blur) / (probed[:, half - 1] - blur)))
        dimension = 2 * np.log(probed.shape[1] / half) / max(growth, 1 / z.shape[1])
        return cls(z, blur, norms, probed, float(np.median(probed[:, half])), min(dimension, z.shape[1]))

    def chance_of_equal(self, rows: Ints) -> Floats:
        """How many rows would equal each of ``rows``, if the columns were worth ``dimension`` independent ones."""
        log_share, n_varied = np.zeros(len(rows)), 0
        for column in self.z.T:
            codes, values = pd.factorize(column)
            log_share += np.log(np.bincount(codes)[codes[rows]] / len(codes))
            if len(values) == len(codes):  # no ties to count, so see how many values would fit between two neighbors
                steps = np.diff(np.sort(values))
                log_share += np.log(steps.min() / np.median(steps))
            n_varied += len(values) > 1
        return len(self.z) * np.exp(log_share * min(self.dimension / n_varied, 1))

    def close_sets(self, distances: Floats) -> tuple[Ints, Floats]:
        """How many of each row's neighbors come before the least likely gap, and the chance of such a gap."""
        k = np.arange(1, distances.shape[1] // 2 + 1)
        ratio = distances[:, k - 1] / np.minimum(distances[:, k], self.usual)  # a remote class is not a tight one
        allowance = np.log(k * (k + 1))  # for trying every k: the shares 1 / (k (k + 1)) sum to 1
        log_chance = np.where(ratio <= GAP, np.log(ratio) * k * self.dimension / 2 + allowance, 0)
        return log_chance.argmin(axis=1) + 1, np.exp(log_chance.min(axis=1))

    def near_copies(self, n_classes: int) -> Ints:
        """Pairs of rows that each lie in the other's close set, unless such sets are few enough to be classes."""
        n, found = len(self.z), []
        for rows in _blocks(self.z, np.arange(n)):
            distances, nearest = _neighbors(self.z[rows], self.norms[rows], np.arange(len(rows)))
            size, chance = self.close_sets(distances + self.blur)
            row, place = np.nonzero(np.arange(nearest.shape[1]) < (size * _beyond_chance(chance))[:, None])
            pairs = np.stack([rows[row], rows[nearest[row, place]]])
            found.append(pairs[:, np.isin(pairs[0] * n + pairs[1], pairs[1] * n + pairs[0])])
        pairs = np.hstack(found)
        member = _join(pairs, n)
        sizes = np.bincount(member)
        # Classes are few and large, and sets of replicates many and small: 4 sets of 3 rows will do, or 81 of 10.
        return pairs[:, (sizes[member[pairs[0]]] - 1) ** 2 <= (sizes > 1).sum() - n_classes]


def _beyond_chance(chance: Floats) -> Bools:
    """Benjamini and Hochberg's (1995) discoveries."""
    ordered = np.sort(chance)
    return chance <= ordered[ordered <= LEVEL * np.arange(1, len(chance) + 1) / len(chance)].max(initial=-1)


def _neighbors(z: Floats, norms: Floats, rows: Ints) -> tuple[Floats, Ints]:
    """The squared distances from ``rows`` to the nearest other rows, in order, and which rows those are."""
    count, distances, nearest = min(NEIGHBORS, len(z) - 1), [], []
    for some in np.array_split(rows, -(-len(rows) // max(BLOCK // len(z), 8))):
        squared = -2 * z[some] @ z.T  # scikit-learn's search uses OpenMP, which can hang after a fork
        squared += norms
        squared[np.arange(len(some)), some] = np.inf
        found = np.argpartition(squared, count - 1)[:, :count]
        nearest.append(np.take_along_axis(found, np.take_along_axis(squared, found, axis=1).argsort(), axis=1))
        own = norms[some, None]
        distances.append(np.maximum(np.take_along_axis(squared, nearest[-1], axis=1) + own, 1e-13 * own + 1e-100))
    return np.vstack(distances), np.vstack(nearest)


def _blocks(z: Floats, rows: Ints) -> Iterator[Ints]:
    """Sets of nearby rows, each small enough to compare all pairs: overlapping halves along the principal axis."""
    if len(rows) <= max(2 * BLOCK**0.5, z.shape[1]):
        yield rows
        return
    centered = z[rows]
    centered -= centered.mean(axis=0)
    order = rows[np.argsort(centered @ np.linalg.eigh(centered.T @ centered)[1][:, -1])]
    del centered
    half = len(rows) * 11 // 20
    yield from _blocks(z, order[:half])
    yield from _blocks(z, order[-half:])


def _first_alike(keys: Ints) -> Ints:
    """For each row, the first with the same key."""
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    return first[position]


def _number(pairs: Ints, n: int) -> Ints:
    """As ``_join``, in order of first appearance."""
    return np.unique(_first_alike(_join(pairs, n)), return_inverse=True)[1]


def _join(pairs: Ints, n: int) -> Ints:
    """A code for each of ``n`` rows, shared by those that a chain of ``pairs`` connects."""
    return connected_components(coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (n, n)), directed=False)[1]
