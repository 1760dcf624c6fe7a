"""Choosing each column's parents: a sparse regression, within the components, on columns that come before it.

That is a sparse Cholesky factor of the pooled covariance (Pourahmadi 1999), and leaves nearly independent residuals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import column_blocks
from ssmbc._ext.em import _structure
from ssmbc._methods.mixture.model.transformation import Transformation
from ssmbc._numerics.sampling import GOLDEN
from ssmbc._typing import Bools, Floats, Ints

MOST_PARENTS = 6  # of a column: more follow finer correlations, and slow every row with a gap
CANDIDATE_PARENTS = 128  # only this many columns, those that best separate the components, can be parents
LEAST_RESIDUAL = 1e-4  # of a column's variance within the components: single precision resolves no less
FEWEST_PAIRS = 10  # rows that hold both of two columns: fewer show no correlation


class Within(NamedTuple):
    """What is left of some columns within the components. The first axis of each array is the columns."""

    residuals: Floats  # x rows: from the expected mean, weighted, 0 where missing, of length 1, in single precision
    observed: Bools  # x rows
    variance: Floats  # that the residuals had
    between: Floats  # the variance of the components' means
    shifts: Floats  # x components: those means, less their own mean
    spread_shifts: Floats  # x components: the shifts times the covariance of a row's membership, given its posteriors


def choose_parents(data: Encoded, transformation: Transformation, resp: Floats, precision: Floats) -> Transformation:
    """The transformation with parents, added while the BIC falls. Columns that part the components come first.

    The pooled covariance has two terms: that of the residuals from each row's expected mean, and that of the means
    themselves for rows that lie between components."""
    is_inflated = ~np.isnan(data.columns.point)
    usable, n_components = np.flatnonzero(~is_inflated), resp.shape[1]
    if len(usable) < 2:
        return transformation
    within = _find_within(data, transformation.transform, usable, resp, data.weight * precision)
    variance = np.maximum(within.variance + (within.shifts * within.spread_shifts).sum(axis=1), 0)
    variance += transformation.floor[usable]
    least = np.maximum(transformation.floor[usable], LEAST_RESIDUAL * variance)

    order = np.argsort(-within.between / variance, kind="stable") if n_components > 1 else _mix(within.residuals)
    within = Within._make(part[order] for part in within)  # so that not even rounding depends on the table's order
    covariances, n_rows = _covariances(within, data.weight)
    cost = 0.5 * np.log(data.weight.sum()) + np.log(len(is_inflated))  # of a slope, and of naming its parent
    parents, slopes = np.full((len(order), MOST_PARENTS), -1), np.zeros((len(order), MOST_PARENTS))
    _structure.choose_parents(covariances, variance[order], least[order], n_rows - n_components, cost, parents, slopes)

    parents, slopes = parents[np.argsort(order)], slopes[np.argsort(order)]
    counts, floor = np.zeros(len(is_inflated), dtype=np.int64), transformation.floor.copy()
    counts[usable] = (parents >= 0).sum(axis=1)
    floor[counts > 0] = least[counts[usable] > 0]
    return replace(
        transformation,
        floor=floor,
        order=np.append(usable[order], np.flatnonzero(is_inflated)),
        first_parent=np.append(0, counts.cumsum()),
        parent=usable[order[parents[parents >= 0]]],
        slope=slopes[parents >= 0],
    )


def _find_within(data: Encoded, transform: Ints, which: Ints, resp: Floats, weight: Floats) -> Within:
    """A block of columns at a time, so that a wide table is read once, in the cache."""
    weighted_resp, root = resp.T * weight, np.sqrt(weight)[:, None]
    sizes = weighted_resp.sum(axis=1, keepdims=True)
    residuals = np.empty((len(which), len(resp)), dtype=np.float32)
    observed, length = np.empty(residuals.shape, dtype=bool), np.empty(len(which))
    counts, means = np.empty((2, len(sizes), len(which)))
    for block in column_blocks(len(resp), len(which)):
        z = data.transformed(transform, which[block])
        is_seen = ~np.isnan(z)
        if has_gaps := not is_seen.all():
            z[~is_seen] = 0
        counts[:, block] = weighted_resp @ is_seen if has_gaps else sizes
        means[:, block] = weighted_resp @ z / np.maximum(counts[:, block], 1e-12)
        z -= resp @ means[:, block]
        z *= root * is_seen if has_gaps else root
        length[block] = np.sqrt(np.einsum("ij,ij->j", z, z))
        z *= 1 / np.maximum(length[block], 1e-150)
        residuals[block], observed[block] = z.T, is_seen.T

    total = np.maximum(counts.sum(axis=0), 1e-12)
    shifts = means - (counts * means).sum(axis=0) / total
    spread_shifts = (sizes * shifts - np.linalg.multi_dot([weighted_resp, resp, shifts])) / weight.sum()
    between = (counts * shifts**2).sum(axis=0) / total
    return Within(residuals, observed, length**2 / total, between, shifts.T, spread_shifts.T)


def _mix(residuals: Floats) -> Ints:
    """An order that takes columns of every sort in turn, and owes nothing to their own order or signs."""
    row_lengths = np.einsum("ji,ji->i", residuals, residuals, dtype=float)
    by_loading = np.argsort(np.abs(np.einsum("ji,i->j", residuals, row_lengths)), kind="stable")
    return by_loading[np.argsort(np.arange(len(residuals)) * GOLDEN % 1)]


def _covariances(within: Within, weight: Floats) -> tuple[Floats, Floats]:
    """The covariances of each column with those that can be parents; and for each column, the rows behind them."""
    z, first, total = within.residuals, slice(CANDIDATE_PARENTS), weight.sum()
    cross, n_rows = (z @ z[first].T).astype(float), np.full(len(z), total)
    if not within.observed.all():
        # Correlations over the rows that hold both columns. These need not agree with each other, so each is shrunk,
        # the more as more rows lack the pair: by sqrt(lacking / FEWEST_PAIRS) rows of no correlation.
        seen, squares = within.observed.astype(np.float32), z * z
        cross /= np.maximum(np.sqrt(squares @ seen[first].T) * np.sqrt(seen @ squares[first].T), 1e-30)
        n_pairs = seen @ (seen[first] * weight).T
        prior_rows = np.sqrt(np.maximum(total - n_pairs, 0) / FEWEST_PAIRS)
        cross *= n_pairs / (n_pairs + prior_rows + 1e-12) * (n_pairs > FEWEST_PAIRS)
        n_rows = n_pairs.mean(axis=1)
    sd = np.sqrt(within.variance)
    cross *= sd[:, None]
    cross *= sd[first]
    cross += within.shifts @ within.spread_shifts[first].T
    return cross, n_rows
