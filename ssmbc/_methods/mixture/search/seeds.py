"""Sets of rows that may start a new component."""

from collections.abc import Iterator

import numpy as np

from ssmbc._data.numeric.linear import principal_scores, ridge_solve, standardized
from ssmbc._ext.em import _structure
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._typing import Bools, Floats, Ints

NEIGHBORS = 10
LEAST_ROWS_TO_CUT = 8
KEPT_SHARE = 0.8
RETRIED = 3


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


def propose_seeds(fit: Fit, n_candidates: int, components: Ints) -> list[tuple[int, Ints]]:
    """The worst-fitting rows, their neighborhoods, and promising cuts of ``components`` and of their known classes.

    Each seed comes with the component that it cuts, or -1."""
    table = fit.space.table
    points, labeled = table.points(fit.space.view, slice(None)), table.labels.code >= 0
    component, owner = fit.out.resp.argmax(axis=1), fit.mixture.owner
    seeds = [(-1, rows) for rows in _around_worst(fit, points, n_candidates)]
    # Many noise columns swamp a direction, but a new class may differ on columns that have looked like noise so far.
    structured = fit.structured()
    spans = [points, points[:, structured]] if 0 < structured.sum() < 0.5 * len(structured) else [points]
    for k in components.tolist():
        rows = np.flatnonzero(component == k)
        if len(rows) >= LEAST_ROWS_TO_CUT:
            sides = _cuts(fit.space.x[rows], [standardized(span[rows]) for span in spans], labeled[rows])
            seeds += [(k, rows[side]) for side in sides]
    for known in np.unique(owner[components]) if fit.space.rules.model_labels else ():
        rows = np.flatnonzero(owner[component] == known)
        if known >= 0 and len(rows) >= LEAST_ROWS_TO_CUT and 0 < labeled[rows].sum() < len(rows):
            seeds.append((-1, rows[_least_labeled_side(standardized(spans[-1][rows]), labeled[rows])]))
    return list({np.sort(rows).tobytes(): (k, rows) for k, rows in seeds if len(rows) > 1}.values())


class CutMemory:
    """What cutting each component last gained. A component that has kept its rows would gain about the same again."""

    def __init__(self) -> None:
        self.members: Ints | None = None
        self.gain = np.empty(0)

    def worth_cutting(self, fit: Fit) -> Ints:
        """The components that have changed, and the most promising of the others."""
        members, gain = fit.out.resp.argmax(axis=1), np.full(fit.size, np.inf)
        if self.members is not None:
            shared = np.zeros((fit.size, len(self.gain)))
            np.add.at(shared, (members, self.members), 1)
            before = shared.argmax(axis=1)
            kept = shared.max(axis=1) > KEPT_SHARE * np.maximum(shared.sum(axis=1), shared.sum(axis=0)[before])
            gain[kept] = self.gain[before[kept]]
        chosen = np.sort(np.argsort(-gain, kind="stable")[: np.isposinf(gain).sum() + RETRIED])
        gain[chosen] = -np.inf
        self.members, self.gain = members, gain
        return chosen

    def record(self, component: int, gain: float) -> None:
        """Note what one cut of a component gained."""
        if component >= 0:
            self.gain[component] = max(self.gain[component], gain)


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


def _cuts(residuals: Floats, spans: list[Floats], labeled: Bools) -> Iterator[Bools]:
    """Cuts along each span's principal axis, from the labeled rows to the others, and along the two best columns."""
    axes = [principal_scores(z) for z in spans]
    if 0 < labeled.sum() < len(labeled):
        axes.append(spans[-1] @ (labeled @ spans[-1]))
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
