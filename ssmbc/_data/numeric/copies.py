"""Rows and columns that only repeat others, and so are no extra evidence."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ssmbc._data.numeric.columns import Survey, rescaled
from ssmbc._data.numeric.linear import centered
from ssmbc._data.numeric.replicates import first_replicates
from ssmbc._typing import Floats, Ints

MOST_ROWS = 2000  # linear relations are sought in this many rows
MOST_COLUMNS = 500  # and, beyond plain copies, among this many columns
FEWEST_REPEATED = 10  # so many distinct rows hardly have counts with a common factor by chance
EXACT = 1e-5  # a column within this share of its spread of a combination of others is that combination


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


@dataclass(frozen=True)
class Relations:
    """How to fill the columns that the mixture leaves out: a constant, plus slopes times other columns."""

    constant: Floats  # per column of the table
    target: Ints  # per slope; a column is filled before it serves as a source
    source: Ints
    slope: Floats


def find_relations(X: Floats, survey: Survey, wanted: bool) -> Relations:
    """The columns that are an earlier one in other units, or an exact linear combination of earlier ones."""
    columns = np.flatnonzero(~np.isin(survey.family, ("constant", "categorical")) & wanted)
    center, scale, lower, upper = survey.facts[[0, 1, 5, 6]][:, columns]
    rows = X[:: -(-len(X) // MOST_ROWS)].take(columns, axis=1)
    z = np.where((rows < lower) | (rows > upper), np.nan, rescaled(rows, center, scale))
    sources = _combinations(z) | _copies(z) if len(z) >= 10 and len(columns) > 1 else {}
    constant, edges = survey.facts[0].copy(), []
    for j, others in sorted(sources.items()):
        whole = z[~np.isnan(z[:, [j, *others]]).any(axis=1)]
        shift, *slopes = np.linalg.lstsq(np.column_stack([np.ones(len(whole)), whole[:, others]]), whole[:, j])[0]
        for other, slope in zip(others, slopes, strict=True):
            if abs(slope) > EXACT:
                edges.append((columns[j], columns[other], slope * scale[j] / scale[other]))
                shift -= slope * center[other] / scale[other]
        constant[columns[j]] += shift * scale[j]
    target, source, slope = np.array(edges).reshape(-1, 3).T
    return Relations(constant, target.astype(np.int64), source.astype(np.int64), slope.copy())


def _copies(z: Floats) -> dict[int, Ints]:
    """Each column that repeats an earlier one, with that one. Sorting by a random projection brings them together."""
    unit = centered(z)
    norms = np.linalg.norm(unit, axis=0)
    unit /= np.maximum(norms, 1e-300)
    keys = np.abs(np.random.default_rng(0).normal(size=len(z)) @ unit)
    order = np.flatnonzero(norms > 0)[np.argsort(keys[norms > 0])]
    keys = keys[order]
    found: dict[int, Ints] = {}
    bounds = np.flatnonzero(np.diff(keys, prepend=-np.inf, append=np.inf) > 5 * EXACT)
    for at in np.flatnonzero(np.diff(bounds) > 1):
        run = order[bounds[at] : bounds[at + 1]]
        while len(run) > 1:
            first = unit[:, [run.min()]]
            apart = np.minimum(np.abs(unit[:, run] - first).max(axis=0), np.abs(unit[:, run] + first).max(axis=0))
            same = apart < EXACT / np.sqrt(len(z))
            found |= {int(j): np.array([run.min()]) for j in run[same] if j != run.min()}
            run = run[~same]
    return found


def _combinations(z: Floats) -> dict[int, Ints]:
    """Each column that the earlier independent ones determine, with those."""
    whole = z[~np.isnan(z).any(axis=1)]
    if z.shape[1] > MOST_COLUMNS or len(whole) < max(2 * z.shape[1], 20):
        return {}
    whole -= whole.mean(axis=0)
    gram = whole.T @ whole
    spread = np.sqrt(gram.diagonal())
    varied = np.flatnonzero((spread > 1e-3 * np.sqrt(len(whole))) & ((whole != whole[0]).sum(axis=0) > 5))
    correlation = gram[np.ix_(varied, varied)] / np.outer(spread[varied], spread[varied])
    factor = scipy.linalg.cholesky(correlation + 0.01 * EXACT**2 * np.eye(len(varied)), check_finite=False)
    free = varied[factor.diagonal() >= EXACT]
    return {int(j): free[free < j] for j in np.setdiff1d(varied, free)}
