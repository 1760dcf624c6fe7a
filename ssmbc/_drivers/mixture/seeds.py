"""Sets of rows that may start a new component."""

from collections.abc import Iterator

import numpy as np

from ssmbc._drivers.mixture.em import Fit
from ssmbc._drivers.mixture.linear import principal_scores, ridge_solve, standardized
from ssmbc._ext import _structure
from ssmbc._typing import Bools, Floats, Ints

NEIGHBORS = 10
LEAST_ROWS_TO_CUT = 8


def worst_rows(fit: Fit, count: int) -> Ints:
    """The unlabeled rows of lowest density, worst first."""
    space = fit.space
    free = np.flatnonzero(space.table.labels.code < 0)
    density = fit.out.density[free]
    if space.projection.gaps.any():  # rows with different columns have no common scale of density
        dims = np.maximum(space.projection.n_observed[free], 1)
        density = -(fit.out.distance[free] - dims) / np.sqrt(dims)
    worst = np.argpartition(density, count)[:count] if count < len(free) else np.arange(len(free))
    return free[worst[np.argsort(density[worst], kind="stable")]]


def propose_seeds(fit: Fit, n_candidates: int) -> list[Ints]:
    """The worst-fitting rows, their neighborhoods, and promising cuts of each component and each known class."""
    table = fit.space.table
    points, labeled = table.points(fit.space.view, slice(None)), table.labels.code >= 0
    component, owner = fit.out.resp.argmax(axis=1), fit.mixture.owner
    seeds = list(_around_worst(fit, points, n_candidates))
    for k in range(fit.size):
        rows = np.flatnonzero(component == k)
        if len(rows) >= LEAST_ROWS_TO_CUT:
            seeds += [rows[side] for side in _cuts(fit.space.x[rows], points[rows], labeled[rows])]
    if fit.space.rules.model_labels:
        for known in range(table.labels.n_classes):
            rows = np.flatnonzero(owner[component] == known)
            if len(rows) >= LEAST_ROWS_TO_CUT and 0 < labeled[rows].sum() < len(rows):
                seeds.append(rows[_least_labeled_side(standardized(points[rows]), labeled[rows])])
    return list({rows.tobytes(): rows for rows in map(np.sort, seeds) if len(rows) > 1}.values())


def _around_worst(fit: Fit, points: Floats, n_candidates: int) -> Iterator[Ints]:
    worst = worst_rows(fit, n_candidates)
    if not len(worst):
        return
    yield worst
    free = np.flatnonzero(fit.space.table.labels.code < 0)
    z = standardized(points)[free]
    norms = np.einsum("ij,ij->i", z, z)
    for at in np.searchsorted(free, worst[:2]):
        yield free[np.argsort(norms - 2 * z @ z[at], kind="stable")[:NEIGHBORS]]


def _cuts(residuals: Floats, points: Floats, labeled: Bools) -> Iterator[Bools]:
    """Cuts along the first principal axis, from the labeled rows to the others, and along the two best columns."""
    z = standardized(points)
    axes = [principal_scores(z)]
    if 0 < labeled.sum() < len(z):
        axes.append(z @ (labeled @ z))
    values = np.vstack([axes, residuals.T])
    gain, threshold = np.empty(len(values)), np.empty(len(values))
    _structure.best_cuts(np.sort(np.ascontiguousarray(values), axis=1), gain, threshold)
    for j in [*range(len(axes)), *(len(axes) + np.argsort(-gain[len(axes) :], kind="stable")[:2])]:
        if not np.isnan(threshold[j]):
            sides = values[j] <= threshold[j], values[j] > threshold[j]
            yield min(sides, key=lambda side: ((labeled[side].sum() + 0.5) / (side.sum() + 1), side.sum()))


def _least_labeled_side(z: Floats, labeled: Bools) -> Ints:
    """The rows at the end of the direction away from the labeled ones where labels are most surprisingly scarce."""
    order = np.argsort(z @ ridge_solve(z, 1.0, labeled @ z), kind="stable")
    size = np.arange(1, len(z))
    shortfall = (size * labeled.mean() - labeled[order].cumsum()[:-1]) / np.sqrt(size * size[::-1])
    return order[: shortfall.argmax() + 1]
