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

from ssmbc._data.numeric.columns import FEW_VALUES
from ssmbc._numerics.embedding import principal_axes
from ssmbc._numerics.moments import column_moments
from ssmbc._numerics.neighbors import nearest_others
from ssmbc._typing import Bools, Floats, Ints

LEVEL = 0.05  # the share of the rows taken for copies that chance may account for
GAP = 0.5  # copies differ by at most this share of the variance by which neighbors do; a larger one joins mere kin
NEIGHBORS = 32  # the nearer half may be near copies of a row, and the farther half measures the dimension
PROBES = 48  # rows that decide whether to search all; they notice near copies in a tenth of the rows 19 times in 20
BLOCK_ROWS = 2900  # that are compared in all pairs: more miss fewer copies in a long table, and take longer
OVERLAP = 0.1  # of the rows, that both halves of a longer table hold: more miss fewer copies, and take longer

# What a shared model may store without showing an individual.
SEVERAL = 3  # units behind each stored mean: more hide an individual better, and smear small classes
MOST_REPLICATES = 100  # more rows than this that hardly differ are a tight class, and not one individual's
# Rows this near, beside the squared distance between two rows of a class, may be one individual's, though the search
# joins only rows that surely are. More hides looser replicates in a shared model, and coarsens its ensemble.
NEAR_COPY = 0.02


def find_units(X: Floats, groups: Ints | None = None, labels: Ints | None = None) -> Ints:
    """Return each row's unit, numbered in order of first appearance. ``X`` may hold NaN.

    ``groups`` and ``labels`` are codes, negative for none. Labels keep many small known classes from passing for
    replicates, and say which of many equal rows belong together in a table that is repeated as a whole.
    """
    labels = np.full(len(X), -1) if labels is None else labels
    pairs = list(_find_copies(X, labels)) if X.size else []
    units = _connect(np.hstack(pairs), len(X)) if pairs else np.arange(len(X))
    return join_groups(units, groups)


def join_groups(units: Ints, groups: Ints | None) -> Ints:
    """Return the units that remain once the rows of each group are one. ``groups`` are codes, negative for none."""
    if groups is None:
        return units
    rows = np.arange(len(units))
    by_unit = np.stack([rows, _first_alike(units)])
    by_group = np.stack([rows, _first_alike(groups)])[:, groups >= 0]
    return _connect(np.hstack([by_unit, by_group]), len(units))


def deal_folds(units: Ints, labels: Ints, n_folds: int, rng: np.random.Generator | None = None) -> Ints:
    """Return each row's fold. A unit stays whole, and each class (a code; -1 counts as one) is spread evenly.

    Units are dealt like cards: by their stratum, then by size, then at random, or in order if there is no ``rng``.
    """
    units = np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(units)
    turns = np.arange(len(sizes)) if rng is None else rng.permutation(len(sizes))
    return np.lexsort((turns, -sizes, unit_strata(units, labels))).argsort()[units] % n_folds


def unit_strata(units: Ints, labels: Ints) -> Ints:
    """Return for each unit, in order of their codes, the rarest of its rows' ``labels``, which can least spare it."""
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    order = np.lexsort((codes, counts[codes]))
    return labels[order][np.unique(units[order], return_index=True)[1]]


def _find_copies(X: Floats, labels: Ints) -> Iterator[Ints]:
    """Yield pairs of rows that are exact or near copies, as arrays of two rows."""
    z, tie_distance = _standardize(X)
    rows = np.arange(len(z))
    first = _first_alike(_hashes(z)) if tie_distance else rows
    distinct = np.flatnonzero(first == rows)
    if len(distinct) < 4:  # too few to show a dimension
        return
    has_equal_rows = len(distinct) < len(z)
    spacing = _Spacing.measure(z[distinct] if has_equal_rows else z, tie_distance)

    if has_equal_rows:
        counts = np.bincount(first)[distinct]
        p_values: Floats = np.ones(len(distinct))
        p_values[counts > 1] = spacing.chance_of_equal(np.flatnonzero(counts > 1), counts)
        is_copy = np.isin(first, distinct[_discoveries(p_values)])
        yield np.stack([rows, first])[:, is_copy]

        # In a table that is repeated as a whole, the counts share a factor. By chance, half of them would not.
        times = np.gcd.reduce(counts)
        if times > 1 and len(z) * 0.5 ** len(counts) < LEVEL:
            sets = np.lexsort((labels, first)).reshape(-1, times)
            yield np.stack([sets.ravel(), sets[:, 0].repeat(times)])

    _, p_values = spacing.close_sets(spacing.probed)
    if _discoveries(p_values).sum() > 1:
        yield distinct[spacing.near_copies(n_classes=len(np.unique(labels[labels >= 0])))]


def _standardize(X: Floats) -> tuple[Floats, float]:
    """Return the columns in standard deviations from their medians, and the squared distance that their ties may hide.

    Runs of t ties take sum(t^3 - t) / n^3 of the variance of a column's ranks, so rows that agree in rounded or mostly
    zero columns are not known to be nearer than twice that. A missing value lies at the median, and ties there.
    """
    n = len(X)
    ordered = np.array(X.T, dtype=float, order="C")
    ordered.sort()
    n_seen = n - np.isnan(ordered).sum(axis=1)
    ranks = np.column_stack([0 * n_seen, (n_seen - 1) // 2, n_seen // 2, n_seen - 1])
    least, low_median, high_median, most = np.take_along_axis(ordered, ranks, axis=1).T
    varies = least < most
    z = X - (low_median / 2 + high_median / 2)
    z /= np.where(varies, np.maximum(most, -least), 1)  # which keeps the squares of values such as 1e300 finite
    if (n_seen < n).any():
        z[np.isnan(z)] = 0
        ordered = np.sort(z.T)
    z /= column_moments(z)[1]

    starts_run = np.ones(ordered.shape, dtype=bool)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts_run = starts_run[varies & ~starts_run.all(axis=1)]
    runs = np.diff(np.flatnonzero(starts_run), append=starts_run.size).astype(float)
    return z, 2 * (runs @ (runs**2 - 1)) / n**3


def _hashes(z: Floats) -> Ints:
    """Return a number for each row, equal for rows that are equal to single precision."""
    return np.einsum("ij,j->i", _bits(z), _mixers(z.shape[1]))


def _bits(z: Floats) -> Ints:
    return np.add(z, 0.0, dtype=np.float32).view(np.int32)  # adding 0 turns -0 into 0


def _mixers(width: int) -> Ints:
    return np.random.default_rng(0).integers(2**63, size=width)


@dataclass(frozen=True)
class _Spacing:
    """Distinct rows, and how their neighbors usually lie. All distances are squared."""

    z: Floats
    tie_distance: float  # which is added to every distance
    probed: Floats  # the distances from some rows to their neighbors
    dimension: float

    @classmethod
    def measure(cls, z: Floats, tie_distance: float) -> "_Spacing":
        """In dimension d, the squared distance to the kth neighbor grows as k^(2 / d)."""
        by_norm = np.argsort(np.einsum("ij,ij->i", z, z))
        probes = by_norm[np.linspace(0, len(z) - 1, min(PROBES, len(z))).astype(int)]
        _, probed = nearest_others(z, probes, NEIGHBORS)
        count, width = probed.shape[1], z.shape[1]
        half = count // 2
        log_growth = np.median(np.log(probed[:, -1] / probed[:, half - 1]))
        dimension = 2 * np.log(count / half) / max(log_growth, 1 / width)
        return cls(z, tie_distance, probed, min(dimension, width))

    def chance_of_equal(self, rows: Ints, counts: Ints) -> Floats:
        """Return how many rows would equal each of ``rows``, were the columns worth ``dimension`` independent ones.

        Where answers go together, some patterns are far commoner than that. So as many are expected as the patterns
        have, on average, that differ in one answer. ``counts`` says how often each distinct row occurs."""
        log_share, n_adjacent = np.zeros((2, len(rows)))
        n_varied, whole = 0, _hashes(self.z)
        for column, mixer in zip(self.z.T, _mixers(self.z.shape[1]), strict=True):
            codes, values = pd.factorize(column)
            log_share += np.log(np.bincount(codes)[codes[rows]] / len(codes))
            if len(values) == len(codes):  # no ties to count, so see how many values would fit between two neighbors
                steps = np.diff(np.sort(values))
                log_share += np.log(steps.min() / np.median(steps))
            elif 1 < len(values) <= FEW_VALUES:
                others = pd.factorize(whole - mixer * _bits(column))[0]
                n_adjacent += np.bincount(others, counts)[others[rows]] - counts[rows]
            n_varied += len(values) > 1
        return np.maximum(len(self.z) * np.exp(log_share * min(self.dimension / n_varied, 1)), n_adjacent / n_varied)

    def close_sets(self, distances: Floats) -> tuple[Ints, Floats]:
        """Return how many of each row's neighbors come before the least likely gap, and the p-value of that gap."""
        k = np.arange(1, distances.shape[1] // 2 + 1)
        usual = np.median(self.probed[:, self.probed.shape[1] // 2])  # to the first that cannot be a near copy
        beyond = np.minimum(distances[:, k], usual)  # a remote class is not a tight one
        ratio = (distances[:, k - 1] + self.tie_distance) / (beyond + self.tie_distance)
        allowance = np.log(k * (k + 1))  # for trying every k: the shares 1 / (k (k + 1)) sum to 1
        log_p = np.where(ratio <= GAP, np.log(ratio) * k * self.dimension / 2 + allowance, 0)
        return log_p.argmin(axis=1) + 1, np.exp(log_p.min(axis=1))

    def near_copies(self, n_classes: int) -> Ints:
        """Return the pairs of rows that each lie in the other's close set, unless the sets are as few as classes."""
        n = len(self.z)
        found = []
        for rows in _halve(self.z, np.arange(n)):
            neighbors, distances = nearest_others(self.z[rows], np.arange(len(rows)), NEIGHBORS)
            size, p_values = self.close_sets(distances)
            row, rank = np.nonzero(_discoveries(p_values)[:, None] & (np.arange(neighbors.shape[1]) < size[:, None]))
            own, other = rows[row], rows[neighbors[row, rank]]
            is_mutual = np.isin(own * n + other, other * n + own)
            found.append(np.stack([own, other])[:, is_mutual])
        pairs = np.hstack(found)
        unit = _connect(pairs, n)
        sizes = np.bincount(unit)
        # Classes are few and large, and sets of replicates many and small: 4 sets of 3 rows will do, or 81 of 10.
        is_small = (sizes - 1) ** 2 <= (sizes > 1).sum() - n_classes
        return pairs[:, is_small[unit[pairs[0]]]]


def _discoveries(p_values: Floats) -> Bools:
    """Return which p-values pass at a false discovery rate of LEVEL (Benjamini and Hochberg 1995)."""
    ordered = np.sort(p_values)
    passes = ordered <= LEVEL * np.arange(1, len(ordered) + 1) / len(ordered)
    return p_values <= ordered[passes].max(initial=-1)


def _halve(z: Floats, rows: Ints) -> list[Ints]:
    """Return sets of nearby rows, each small enough to compare all pairs: overlapping halves on the principal axis."""
    if len(rows) <= BLOCK_ROWS:
        return [rows]
    centered = z[rows] - z[rows].mean(axis=0)
    ordered = rows[np.argsort(centered @ principal_axes(centered)[:, 0])]
    half = int(len(rows) * (1 + OVERLAP) / 2)
    return _halve(z, ordered[:half]) + _halve(z, ordered[-half:])


def _first_alike(keys: Ints) -> Ints:
    """Return for each row the first with the same key."""
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    return first[position]


def _connect(pairs: Ints, n: int) -> Ints:
    """Return a code for each of ``n`` rows, in order of first appearance, shared by those that ``pairs`` chain."""
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (n, n))
    return pd.factorize(connected_components(graph, directed=False)[1])[0]


def two_digits(value: float) -> float:
    """A quantile of the rows, rounded so that a saved model holds no one row's value."""
    return float(f"{value:.2g}")
