"""Fitting what EM holds fixed, given its posteriors: the transforms, the parents and the weight of the tails."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import column_blocks
from ssmbc._ext.em import _structure
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._methods.mixture.model.transformation import Transformation, plain_transformation
from ssmbc._numerics.sampling import GOLDEN
from ssmbc._typing import Bools, Floats, Ints

CLEAR_GAIN = 0.5
MOST_PARENTS = 6
CANDIDATE_PARENTS = 128  # only this many columns, those that best separate the components, can be parents
TAILS = np.array([60.0, 30.0, 15.0, 8.0, 5.0, 3.0])


class Within(NamedTuple):
    """What is left of some columns within the components. The first axis of each array is the columns."""

    residuals: Floats  # x rows: weighted, 0 where missing, at a length of 1 and in single precision
    observed: Bools  # x rows
    length: Floats  # that the residuals had
    total: Floats  # the weight of the rows that hold the column
    between: Floats  # the variance of the components' means
    shifts: Floats  # x components: those means, less their own mean
    doubt: Floats  # x components: times the shifts, it gives the covariance from rows that lie between components


def choose_transformations(sample: Encoded, resp: Floats, precision: Floats) -> list[Transformation]:
    """The transformations to try. A transform can bend a straight relation, so weak ones that might do so compete with none."""
    plain = plain_transformation(sample.columns)
    transform, floor, gain = sample.choose_transforms(resp.argmax(axis=1))
    transformations = [choose_parents(sample, replace(plain, transform=transform, floor=floor), resp, precision)]
    if 0 < gain < CLEAR_GAIN * len(sample):
        rival = choose_parents(sample, plain, resp, precision)
        if transform[rival.is_related].any():
            transformations.append(rival)
    return transformations


def choose_parents(sample: Encoded, transformation: Transformation, resp: Floats, precision: Floats) -> Transformation:
    """Regress each column on a few others, within components. Columns that separate the components come first."""
    usable, n_rows = np.flatnonzero(np.isnan(sample.columns.point)), sample.weight.sum()
    if len(usable) < 2:
        return transformation
    within = _find_within(sample, transformation.transform, usable, resp, sample.weight * precision)
    spread = np.maximum(within.length**2 / within.total + (within.shifts * within.doubt).sum(axis=1), 0)
    spread += transformation.floor[usable]
    order = np.argsort(-within.between / spread, kind="stable") if resp.shape[1] > 1 else _shuffle(within.residuals)
    within = Within._make(part[order] for part in within)  # so that not even rounding depends on the table's order
    cross, rows = _covariances(within, sample.weight)
    parents, slopes = np.full((len(order), MOST_PARENTS), -1), np.zeros((len(order), MOST_PARENTS))
    least, cost = (
        np.maximum(transformation.floor[usable], 1e-4 * spread),
        0.5 * np.log(n_rows) + np.log(len(transformation.transform)),
    )
    _structure.choose_parents(cross, spread[order], least[order], rows - resp.shape[1], cost, parents, slopes)
    parents, slopes = parents[np.argsort(order)], slopes[np.argsort(order)]
    counts, floor = np.zeros(len(transformation.transform), dtype=np.int64), transformation.floor.copy()
    counts[usable] = (parents >= 0).sum(axis=1)
    floor[counts > 0] = least[counts[usable] > 0]
    return replace(
        transformation,
        floor=floor,
        order=np.concatenate([usable[order], np.flatnonzero(~np.isnan(sample.columns.point))]),
        first_parent=np.append(0, counts.cumsum()),
        parent=usable[order[parents[parents >= 0]]],
        slope=slopes[parents >= 0],
    )


def _find_within(sample: Encoded, transform: Ints, which: Ints, resp: Floats, weight: Floats) -> Within:
    """A block of columns at a time, so that a wide table is read once, in the cache."""
    damped, root = resp.T * weight, np.sqrt(weight)[:, None]
    residuals, observed = (np.empty((len(which), len(resp)), dtype=kind) for kind in (np.float32, bool))
    n, means, length = np.empty((len(damped), len(which))), np.empty((len(damped), len(which))), np.empty(len(which))
    for block in column_blocks(len(resp), len(which)):
        z = sample.transformed(transform, which[block])
        observed[block] = (seen := ~np.isnan(z)).T
        if has_gaps := not seen.all():
            z[~seen] = 0
        n[:, block] = damped @ seen if has_gaps else damped.sum(axis=1, keepdims=True)
        means[:, block] = damped @ z / np.maximum(n[:, block], 1e-12)
        z -= resp @ means[:, block]
        z *= root * seen if has_gaps else root
        length[block] = np.sqrt(np.einsum("ij,ij->j", z, z))
        z *= 1 / np.maximum(length[block], 1e-150)
        residuals[block] = z.T
    total = np.maximum(n.sum(axis=0), 1e-12)
    shifts = means - (n * means).sum(axis=0) / total
    doubt = (damped.sum(axis=1, keepdims=True) * shifts - np.linalg.multi_dot([damped, resp, shifts])) / weight.sum()
    return Within(residuals, observed, length, total, (n * shifts**2).sum(axis=0) / total, shifts.T, doubt.T)


def _shuffle(residuals: Floats) -> Ints:
    """An order that takes columns of every sort in turn, and owes nothing to their own order or signs."""
    loadings = np.einsum("ji,i->j", residuals, np.einsum("ji,ji->i", residuals, residuals, dtype=float))
    return np.argsort(np.abs(loadings), kind="stable")[np.argsort(np.arange(len(loadings)) * GOLDEN % 1)]


def _covariances(within: Within, weight: Floats) -> tuple[Floats, Floats]:
    """Of each column with those that can be parents; and for each column, the rows that they rest on."""
    first = slice(CANDIDATE_PARENTS)
    z, sd, n_rows = within.residuals, within.length / np.sqrt(within.total), weight.sum()
    cross, rows = (z @ z[first].T).astype(float), np.full(len(z), n_rows)
    if not within.observed.all():
        # Correlations over the rows that hold both columns. They need not agree with each other, hence a ridge.
        seen, squares = within.observed.astype(np.float32), z * z
        cross /= np.maximum(np.sqrt(squares @ seen[first].T) * np.sqrt(seen @ squares[first].T), 1e-30)
        pairs = seen @ (seen[first] * weight).T
        cross *= pairs / (pairs + np.sqrt(np.maximum(n_rows - pairs, 0) / 10) + 1e-12) * (pairs > 10)
        rows = pairs.mean(axis=1)
    cross *= sd[:, None]
    cross *= sd[first]
    cross += within.shifts @ within.doubt[first].T
    return cross, rows


def choose_tails(fit: Fit) -> float:
    """The degrees of freedom that best explain the rows' distances, each with its best common scale; inf is normal."""
    residuals = fit.problem.residuals
    dims = residuals.count_observed() if residuals.gaps.any() else np.array([residuals.x.shape[1]])
    distance, weight, nu = fit.out.distance, fit.problem.weight, TAILS[:, None]
    cells = (weight * dims).sum()
    if cells == 0 or not distance.any():
        return np.inf
    normal = -0.5 * cells * (1 + np.log(2 * weight @ distance / cells))
    scale = np.full_like(nu, np.exp(weight @ np.log(distance + 1e-3) / weight.sum()) * weight.sum() / cells)
    for _ in range(3):
        u = weight * (nu + dims) / (nu + distance / scale)
        scale = (u @ distance / (u * dims).sum(axis=1))[:, None]
    constant = gammaln((nu + dims) / 2) - gammaln(nu / 2) - dims / 2 * np.log(nu * scale)
    heavy = (constant - (nu + dims) / 2 * np.log1p(distance / (scale * nu))) @ weight
    return float(TAILS[heavy.argmax()]) if heavy.max() - normal > 0.5 * np.log(weight.sum()) else np.inf


def choose_owners(fit: Fit) -> Ints:
    """Each component's class: the one with most of its labels, by more than one, unless its own has no other."""
    owner, labels = fit.mixture.owner.copy(), fit.problem.labels
    if (owner < 0).any() or len(owner) == labels.n_classes:
        return owner
    labeled = np.flatnonzero(labels.code >= 0)
    counts = fit.out.resp[labeled].T @ labels.take(labeled).shares()
    for k in np.flatnonzero(counts.max(axis=1) > counts[np.arange(len(owner)), owner] + 1):
        if np.count_nonzero(owner == owner[k]) > 1:
            owner[k] = counts[k].argmax()
    return owner
