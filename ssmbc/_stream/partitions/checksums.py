"""Checksums of a table's partitions, by which a lazy result knows that it reads the rows that were fitted."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssmbc._data.columns import holds_numbers, read_numbers
from ssmbc._data.levels import factorize, level_key
from ssmbc._typing import Ints

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, as in Knuth's multiplicative hashing


def hash_levels(column: pd.Series) -> np.ndarray:
    """Return a hash of each value, which is the same in every partition."""
    codes, levels = factorize(column)
    keys = np.array([*map(level_key, levels), ""], dtype=object)  # the last is for a missing value
    return pd.util.hash_array(keys)[codes]


def checksum(frame: pd.DataFrame, in_order: bool) -> int:
    """The CRC of a hash of each row. Dtypes play no part, since they change when Dask joins partitions."""
    hashes = np.zeros(len(frame), dtype=np.uint64)
    for _, column in frame.items():
        if holds_numbers(column):
            hashes ^= read_numbers(column).view(np.uint64)
        else:
            hashes ^= hash_levels(column)
        hashes.byteswap(inplace=True)  # a product mixes only upward, and round numbers differ only in their top bits
        hashes *= MULTIPLIER
    return zlib.crc32((hashes if in_order else np.sort(hashes)).data)


@dataclass(frozen=True, eq=False)
class Checksums:
    """Partition ``i`` had the rows from ``bounds[i]`` to ``bounds[i + 1]``, and the checksum ``crcs[i]``."""

    bounds: Ints
    crcs: tuple[int, ...]
    in_order: bool  # whether the order of a partition's rows counts

    def recognize(self, frame: pd.DataFrame, number: int) -> bool:
        """Whether ``frame`` is one of the partitions from ``number`` on, or several in a row.

        Dask joins neighbors and skips partitions as it sees fit, and numbers only those that are left.
        """
        stops = np.searchsorted(self.bounds, self.bounds + len(frame), side="right") - 1
        is_possible = (self.bounds[stops] == self.bounds + len(frame)) & (stops > np.arange(len(stops)))
        found: dict[tuple[int, int], int] = {}

        def matches(first: int, at: int) -> bool:
            start, stop = self.bounds[at : at + 2] - self.bounds[first]
            if (start, stop) not in found:
                found[start, stop] = checksum(frame.iloc[start:stop], self.in_order)
            return found[start, stop] == self.crcs[at]

        firsts = (number + np.flatnonzero(is_possible[number:])).tolist()
        return any(all(matches(first, at) for at in range(first, stops[first])) for first in firsts)
