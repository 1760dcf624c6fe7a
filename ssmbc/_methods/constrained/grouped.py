"""The rows as the sweeps want them: standardized, with the constrained ones first and in groups."""

import numpy as np

from ssmbc._methods.constrained.clusters import sum_moments
from ssmbc._methods.constrained.inputs import standardize_in_place
from ssmbc._methods.constrained.links import Links
from ssmbc._typing import Floats

FLOOR_SAMPLE_ROWS = 4096  # that show a column's step
LEAST_VARIANCE = 1e-6  # of a column's squared quartile range: more blurs a tight cluster


class GroupedRows:
    """Standardized and reordered rows, with their constraints. Nothing computed from it depends on a column's units.

    Attributes
    ----------
    X : the rows, of which ``linked`` (in groups, shuffled within each) and ``free`` are views.
    order : the position that each row of ``X`` had in the input.
    starts, sizes : where each group begins in ``X`` (with one more entry for the end), and its number of rows.
    group_means, group_scatter : groups × features.
    origin, scale : the input is ``origin + scale * X``.
    ranges, floors : per standardized feature, its largest difference and the least variance a cluster may have.
    """

    def __init__(self, X: Floats, links: Links, rng: np.random.Generator) -> None:
        self.links = links
        linked = rng.permutation(np.flatnonzero(links.groups >= 0))
        linked = linked[np.argsort(links.groups[linked], kind="stable")]
        self.order = np.concatenate([linked, np.flatnonzero(links.groups < 0)])
        self.X = X.take(self.order, axis=0)
        self.linked, self.free = self.X[: len(linked)], self.X[len(linked) :]
        self.origin, self.scale, self.ranges = standardize_in_place(self.X)
        self.floors = _variance_floors(self.X[:: 1 + len(X) // FLOOR_SAMPLE_ROWS])

        groups = links.groups[linked]
        self.sizes = np.bincount(groups)
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        first_rows = self.linked[self.starts[:-1]]
        self.group_means, self.group_scatter = sum_moments(self.linked, groups, first_rows).about_means(first_rows)


def _variance_floors(X: Floats) -> Floats:
    """Return each column's least variance: that of rounding to its smallest step, or LEAST_VARIANCE if that is more.

    Without a floor, a cluster of tied values would give their feature an infinite weight.
    """
    ordered = np.sort(X, axis=0)
    gaps = np.diff(ordered, axis=0)
    steps = np.min(gaps, axis=0, where=gaps > 0, initial=np.inf)
    spreads = ordered[3 * len(X) // 4] - ordered[len(X) // 4]
    return np.clip(np.maximum(steps**2 / 12, LEAST_VARIANCE * np.where(spreads > 0, spreads, 1) ** 2), 1e-14, 1)
