"""Rows that only repeat others, and so are no extra evidence."""

import numpy as np

from ssmbc._data.numeric.replicates import first_replicates
from ssmbc._typing import Floats, Ints

FEWEST_REPEATED = 10  # so many distinct rows hardly have counts with a common factor by chance


def distinct_rows(X: Floats, label: Ints, n_classes: int) -> tuple[Ints, Ints] | None:
    """The first of each set of copies or replicates, and each row's position among those; None if there is no set.

    ``n_classes`` is how many classes the table is known to hold."""
    kept, position = _exact_copies(X, label) or (slice(None), np.arange(len(X)))
    first = first_replicates(X[kept], n_classes)
    if isinstance(kept, slice) and (first == position).all():
        return None
    return np.unique(np.arange(len(X))[kept][first][position], return_inverse=True)


def _exact_copies(X: Floats, label: Ints) -> tuple[Ints, Ints] | None:
    """The same for exact copies alone.

    Equal rows are copies only if their many-valued columns would hardly ever agree by chance, or if the whole table is
    repeated. Equal rows are then sorted into sets by their ``label``."""
    probe = np.sort(X[:, 0])
    if not (probe[1:] == probe[:-1]).any() and not np.isnan(probe[-1]):
        return None
    mixers = np.random.default_rng(0).integers(1, 2**63, X.shape[1], dtype=np.uint64) | np.uint64(1)
    keys = np.empty(len(X), dtype=np.uint64)
    for start in range(0, len(X), 4096):
        bits = np.nan_to_num(X[start : start + 4096] + 0.0, nan=np.inf).view(np.uint64)
        keys[start : start + 4096] = ((bits ^ (bits >> np.uint64(31))) * mixers).sum(axis=1)
    _, first, group, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts > 1)
    if not len(repeated):
        return None
    log_chance = np.zeros(len(repeated))
    for j in range(X.shape[1]):
        values, frequency = np.unique(X[first, j], return_counts=True)
        if len(values) > 10:
            own = X[first[repeated], j]
            log_chance += np.where(np.isnan(own), 0, np.log(frequency[np.searchsorted(values, own)] / len(first)))
    is_copy = np.zeros(len(first), dtype=bool)
    is_copy[repeated] = log_chance <= np.log(1.5 / len(first))
    original = np.where(is_copy[group], first[group], np.arange(len(X)))
    if (times := np.gcd.reduce(counts)) > 1 and len(counts) >= FEWEST_REPEATED:
        sets = np.lexsort((label, group)).reshape(-1, times)
        original[sets] = original[sets.min(axis=1, keepdims=True)]
    kept, position = np.unique(original, return_inverse=True)
    return (kept, position) if len(kept) < len(X) else None
