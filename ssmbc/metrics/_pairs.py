"""Sums over pairs of rows: how many lie together, and how far apart they are."""

import numpy as np

from ssmbc._ext.pairs import _pairs
from ssmbc._runtime.threads import Threads, use_simd
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import InputError
from ssmbc.metrics._silhouette import mean_width

MAX_RANKED_ROWS = 20_000
"""The most rows that Gamma and the C-index take. They hold every distance: 1.6 GB at this limit."""
# Tasks of a fraction of a second let Ctrl-C through.
DIFFERENCES_PER_TASK = 2**26
KEYS_PER_TASK = 2**24
KEYS_WORTH_SHARING = 2**18


def count_pairs_within(sizes: Ints) -> int:
    """The number of pairs of rows that share a group, given the groups' sizes."""
    return int((sizes * (sizes - 1) // 2).sum())


class Partition:
    """Rows sorted by cluster: cluster k is ``X[bounds[k] : bounds[k + 1]]``, and none is empty.

    They are scaled by a power of two, which is exact, so that no square overflows.
    """

    def __init__(self, X: Floats, codes: Ints) -> None:
        self.X = np.ascontiguousarray(X[np.argsort(codes, kind="stable")])
        _, exponent = np.frexp(max(X.max(), -X.min()))
        self.X *= 2.0 ** -max(int(exponent), -1023)
        sizes = np.bincount(codes)
        self.sizes = sizes[sizes > 0]
        self.bounds = np.cumsum([0, *self.sizes], dtype=np.int64)


class PairDistances:
    """One pass over all pairs of rows, keeping the mean distances, the ranking of the pairs, or both.

    The means take O(N) memory. The ranking takes 8 bytes for each pair.
    """

    def __init__(self, partition: Partition, *, means: bool, ranking: bool, n_jobs: int | None) -> None:
        X = partition.X
        n_rows, n_features = X.shape
        if ranking and n_rows > MAX_RANKED_ROWS:
            raise InputError(
                f"Gamma and the C-index hold every distance, which for {n_rows:,} rows would take "
                f"{4e-9 * n_rows**2:,.1f} GB. Pass sample_size={MAX_RANKED_ROWS} or less, to score a random sample."
            )
        self._sizes = partition.sizes
        self._own, self._nearest = np.empty((2, n_rows if means else 0))
        self._keys = np.empty(n_rows * (n_rows - 1) // 2 if ranking else 0, dtype=np.int64)
        outputs = self._own if means else None, self._nearest if means else None, self._keys if ranking else None
        step = _pairs.PANEL_ROWS * max(DIFFERENCES_PER_TASK // (_pairs.PANEL_ROWS * X.size), 1)
        simd = use_simd()

        def sweep(start: int) -> None:
            panel = np.empty((n_features, _pairs.PANEL_ROWS))
            _pairs.sweep_distances(X, partition.bounds, start, min(start + step, n_rows), panel, *outputs, simd)

        with Threads(n_jobs) as threads:
            threads.map(sweep, range(0, n_rows, step))
            _sort_in_pieces(self._keys, threads)

    def silhouette(self) -> float:
        """The mean silhouette width."""
        return mean_width(self._own, self._nearest, self._sizes)

    def c_index(self) -> float:
        """(S − S_min) / (S_max − S_min), or NaN if all distances are equal."""
        n_within = count_pairs_within(self._sizes)
        above_least = self._cost_of_swaps(n_within, between_below=True)
        below_most = self._cost_of_swaps(len(self._keys) - n_within, between_below=False)
        return above_least / (above_least + below_most) if above_least + below_most else np.nan

    def gamma(self) -> float:
        """(s₊ − s₋) / (s₊ + s₋) with ties left out, or NaN if all distances are equal."""
        n_within = count_pairs_within(self._sizes)
        discordant, tied = _pairs.count_discordant(self._keys)
        compared = n_within * (len(self._keys) - n_within) - tied
        return (compared - 2 * discordant) / compared if compared else np.nan

    def _cost_of_swaps(self, rank: int, between_below: bool) -> float:
        """How much S changes when the pairs of one kind below ``rank`` trade places with the other kind above it.

        The two groups are equally large, so each distance can be measured from the cut, and no sum cancels.
        """
        below, above = self._keys[:rank], self._keys[rank:]
        cut = int(above[0])
        return _pairs.sum_gaps(below, between_below, cut) + _pairs.sum_gaps(above, not between_below, cut)


def _sort_in_pieces(keys: Ints, threads: Threads) -> None:
    """Sort in place, by a quicksort whose top levels are tasks."""
    largest = min(KEYS_PER_TASK, max(len(keys) // threads.count, KEYS_WORTH_SHARING))

    def sort_or_split(piece: Ints) -> list[Ints]:
        """Return the parts of ``piece`` that are still unsorted."""
        if len(piece) <= largest:
            piece.sort()
            return []
        half = len(piece) // 2
        piece.partition(half)
        return [piece[:half], piece[half:]]

    pieces = [keys]
    while pieces:
        pieces = [part for parts in threads.map(sort_or_split, pieces) for part in parts]
