"""Fitting what EM holds fixed, given its posteriors: the transforms, the parents and the weight of the tails."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from ssmbc._data.numeric.transforms import choose_transforms
from ssmbc._ext.em import _structure
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._methods.mixture.model.sample import Sample
from ssmbc._methods.mixture.model.view import View, plain_view
from ssmbc._typing import Floats

CLEAR_GAIN = 0.5
MOST_PARENTS = 6
CANDIDATE_PARENTS = 128  # only this many columns, those that best separate the components, can be parents
TAILS = np.array([60.0, 30.0, 15.0, 8.0, 5.0, 3.0])


def choose_views(sample: Sample, resp: Floats, precision: Floats) -> list[View]:
    """The views to try. A transform can bend a straight relation, so weak ones compete with none."""
    plain = plain_view(sample.columns)
    transform, floor, gain = choose_transforms(sample.scaled.z, sample.columns, resp.argmax(axis=1), sample.weight)
    views = [replace(plain, transform=transform, floor=floor)] + [plain] * (0 < gain < CLEAR_GAIN * len(sample))
    return [choose_parents(sample, view, resp, precision) for view in views]


def choose_parents(sample: Sample, view: View, resp: Floats, precision: Floats) -> View:
    """Regress each column on a few others, within components. Columns that separate the components come first."""
    usable = np.flatnonzero(np.isnan(sample.columns.point))
    if len(usable) < 2:
        return view
    z, weight, n_rows = sample.transformed(view.transform)[0], sample.weight * precision, sample.weight.sum()
    observed = None if (present := ~np.isnan(z)).all() else present
    damped = resp.T * weight
    if observed is not None:
        z[~observed] = 0
    n = damped.sum(axis=1, keepdims=True) if observed is None else damped @ observed
    means = damped @ z / np.maximum(n, 1e-12)
    z -= resp @ means
    z *= np.sqrt(weight)[:, None] if observed is None else np.sqrt(weight)[:, None] * observed
    total = np.maximum(n.sum(axis=0), 1e-12)
    shifts = means - (n * means).sum(axis=0) / total
    doubt = (np.diag(damped.sum(axis=1)) - damped @ resp) @ shifts / weight.sum()  # from rows between components
    squares = np.einsum("ij,ij->j", z, z)
    spread = np.maximum(squares / total + (shifts * doubt).sum(axis=0), 0) + view.floor
    between = (n * shifts**2).sum(axis=0) / total
    order = usable[np.argsort(-(between / spread)[usable], kind="stable")]
    first = order[:CANDIDATE_PARENTS]
    if len(first) == z.shape[1]:
        cross = (z.T @ z).take(order, axis=0).take(first, axis=1)
    else:
        cross = (z.T @ z.take(first, axis=1))[order]
    rows = np.full(len(order), n_rows)
    if observed is None:
        cross /= weight.sum()
    else:
        # Correlations over the rows that hold both columns. They need not agree with each other, hence a ridge.
        both = ((z * z).T @ observed[:, first])[order] * (observed.T @ (z * z)[:, first])[order]
        variance = squares / total
        cross *= np.sqrt(np.outer(variance[order], variance[first])) / np.sqrt(np.maximum(both, 1e-300))
        pairs = (observed.T * sample.weight)[order] @ observed[:, first]
        cross *= pairs / (pairs + np.sqrt(np.maximum(n_rows - pairs, 0) / 10) + 1e-12) * (pairs > 10)
        rows = pairs.mean(axis=1)
    cross += shifts.T[order] @ doubt[:, first]
    parents, slopes = np.full((len(order), MOST_PARENTS), -1), np.zeros((len(order), MOST_PARENTS))
    floor = np.maximum(view.floor, 1e-4 * spread)
    cost = 0.5 * np.log(n_rows) + np.log(len(view.transform))
    _structure.choose_parents(cross, spread[order], floor[order], rows - resp.shape[1], cost, parents, slopes)
    by_column = np.argsort(order)
    parents, slopes = parents[by_column], slopes[by_column]
    counts = np.zeros(len(view.transform), dtype=np.int64)
    counts[usable] = (parents >= 0).sum(axis=1)
    return replace(
        view,
        floor=np.where(counts > 0, floor, view.floor),
        order=np.concatenate([order, np.flatnonzero(~np.isnan(sample.columns.point))]),
        first_parent=np.append(0, counts.cumsum()),
        parent=order[parents[parents >= 0]],
        slope=slopes[parents >= 0],
    )


def choose_tails(fit: Fit) -> float:
    """The degrees of freedom that best explain the rows' distances, each with its best common scale; inf is normal."""
    projection = fit.space.projection
    dims = projection.count_observed() if projection.gaps.any() else np.array([projection.x.shape[1]])
    distance, weight, nu = fit.out.distance, fit.space.weight, TAILS[:, None]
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
