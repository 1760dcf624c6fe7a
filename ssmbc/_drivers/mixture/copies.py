"""Rows and columns that only repeat others, and so are no extra evidence."""

import numpy as np
import scipy.linalg

from ssmbc._typing import Bools, Floats, Ints

MOST_ROWS = 2000  # linear relations are sought in this many rows
MOST_COLUMNS = 500  # and, beyond plain copies, among this many columns
EXACT = 1e-5  # a column within this share of its spread of a combination of others is that combination


def distinct_rows(X: Floats) -> tuple[Ints, Ints] | None:
    """The first of each set of copies, and each row's position among those; None if no row is a copy.

    Equal rows are copies only if their many-valued columns would hardly ever agree by chance."""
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
    kept, position = np.unique(original, return_inverse=True)
    return (kept, position) if len(kept) < len(X) else None


def redundant_columns(X: Floats, columns: Ints, facts: Floats) -> Bools:
    """Which of ``columns`` are an earlier one in other units, or an exact linear combination of earlier ones.

    ``facts`` holds their centers, scales, and lower and upper fences."""
    center, scale, lower, upper = facts
    rows = X[:: -(-len(X) // MOST_ROWS)].take(columns, axis=1)
    z = np.where((rows < lower) | (rows > upper), np.nan, (rows - center) / scale)
    redundant = np.zeros(len(columns), dtype=bool)
    if len(z) < 10 or len(columns) < 2:
        return redundant
    missing = np.isnan(z)
    unit = np.where(missing, 0, z)
    unit = np.where(missing, 0, unit - unit.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1))
    norms = np.linalg.norm(unit, axis=0)
    unit /= np.maximum(norms, 1e-300)
    keys = np.abs(np.random.default_rng(0).normal(size=len(z)) @ unit)
    order = np.argsort(keys)
    for at in np.flatnonzero(np.diff(keys[order]) < 5 * EXACT):
        for other in order[at + 1 : np.searchsorted(keys[order], keys[order[at]] + 5 * EXACT)]:
            a, b = unit[:, order[at]], unit[:, other]
            if min(np.abs(a - b).max(), np.abs(a + b).max()) < EXACT / np.sqrt(len(z)) and norms[other] > 0:
                redundant[max(order[at], other)] = True
    whole = z[~missing.any(axis=1)]
    if len(columns) <= MOST_COLUMNS and len(whole) >= max(2 * len(columns), 20):
        whole -= whole.mean(axis=0)
        gram = whole.T @ whole
        spread = np.sqrt(gram.diagonal())
        varied = np.flatnonzero((spread > 1e-3 * np.sqrt(len(whole))) & ((whole != whole[0]).sum(axis=0) > 5))
        correlation = gram[np.ix_(varied, varied)] / np.outer(spread[varied], spread[varied])
        factor = scipy.linalg.cholesky(correlation + 0.01 * EXACT**2 * np.eye(len(varied)), check_finite=False)
        redundant[varied[factor.diagonal() < EXACT]] = True
    return redundant
