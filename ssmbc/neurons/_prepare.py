"""Turn features into the columns that a classifier sees, learning how from training cells alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import chi2
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import FeatureError
from ssmbc.selection import FeatureSelector
from ssmbc.selection._discretize import total_entropy

# A feature's gaps give the type away when one type's share of them is this far from the others', and surely so.
TELLING_GAP = 0.5
TELLING_P_VALUE = 0.001


@dataclass(frozen=True, eq=False)
class Cells:
    """Labeled rows as arrays. ``y`` holds positions in ``targets``, and ``n_levels`` is 0 for a numeric feature."""

    X: Floats
    y: Ints
    groups: Ints | None
    targets: np.ndarray
    n_levels: Ints

    def take(self, rows: Ints) -> "Cells":
        return replace(self, X=self.X[rows], y=self.y[rows], groups=None if self.groups is None else self.groups[rows])


def missingness_tells_class(X: Floats, y: Ints) -> Bools:
    """Whether each feature was measured mostly in some classes and mostly not in others, by a G-test."""
    is_missing = np.isnan(X)
    tells = np.zeros(X.shape[1], dtype=bool)
    if not np.ptp(y) or not is_missing.any():
        return tells
    for label in np.unique(y):
        sides = y == label, y != label
        missing = np.array([is_missing[side].sum(axis=0) for side in sides])
        sizes = np.array([[side.sum()] for side in sides])
        counts = np.stack([missing, sizes - missing], axis=-1)
        gain = total_entropy(counts.sum(axis=0)) - total_entropy(counts).sum(axis=0)
        tells |= (np.ptp(missing / sizes, axis=0) > TELLING_GAP) & (chi2.sf(2 * gain, 1) < TELLING_P_VALUE)
    return tells


class Preparation:
    """Leaves out useless and telling features, fills gaps, spreads categories into 0/1 columns, scales, and selects.

    ``sources`` is the feature that each column comes from. A gap gets the median, or the commonest category.
    """

    def __init__(self, cells: Cells, selector: BaseEstimator | None, standardize: bool) -> None:
        varies = np.fmax.reduce(cells.X) > np.fmin.reduce(cells.X)
        columns = []
        for source in np.flatnonzero(varies & ~missingness_tells_class(cells.X, cells.y)):
            seen = cells.X[~np.isnan(cells.X[:, source]), source]
            if cells.n_levels[source]:
                levels, counts = np.unique(seen, return_counts=True)
                columns += [(source, levels[counts.argmax()], level) for level in levels[len(levels) == 2 :]]
            else:
                columns.append((source, np.quantile(seen, 0.5, method="lower"), np.nan))
        if not columns:
            raise FeatureError(
                "No feature is left to classify with: among the training cells, each is constant, or is missing for "
                "some types and not for others, which gives the type away. Use features measured in every type."
            )
        self.sources, self.fills, self.levels = map(np.array, zip(*columns, strict=True))
        self.center, self.scale = np.zeros(len(columns)), np.ones(len(columns))
        self.selected = np.arange(len(columns))
        if standardize:
            filled = self.transform(cells.X)
            self.center, self.scale = filled.mean(axis=0), filled.std(axis=0)
        if selector is not None and np.ptp(cells.y) > 0:
            self.selected = _select_columns(selector, self.transform(cells.X), cells)
        self.features = np.unique(self.sources[self.selected])

    def transform(self, X: Floats) -> Floats:
        values = X[:, self.sources]
        values = np.where(np.isnan(values), self.fills, values)
        values = np.where(np.isnan(self.levels), values, values == self.levels)
        return ((values - self.center) / self.scale)[:, self.selected]


def _select_columns(selector: BaseEstimator, X: Floats, cells: Cells) -> Ints:
    has_groups = cells.groups is not None and np.ptp(cells.groups) > 0 and has_fit_parameter(selector, "groups")
    fitted = clone(selector)
    if isinstance(fitted, FeatureSelector):
        fitted.set_params(unlabeled=[])  # every cell here has a class, whatever it is called
    fitted.fit(X, cells.targets[cells.y], **({"groups": cells.groups} if has_groups else {}))
    return fitted.get_support(indices=True)
