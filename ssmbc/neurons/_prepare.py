"""Turn features into complete numbers on one scale, learning how from training cells alone."""

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import FeatureError
from ssmbc.neurons._study import Cells

# A feature's gaps give the type away when one type's share of them is this far from the others', and surely so.
TELLING_GAP = 0.5
TELLING_P_VALUE = 0.001


def missingness_tells_class(X: Floats, y: Ints) -> Bools:
    """Whether each feature was measured mostly in some classes and mostly not in others."""
    is_missing = np.isnan(X)
    tells = np.zeros(X.shape[1], dtype=bool)
    if not np.ptp(y) or not is_missing.any():
        return tells
    for label in np.unique(y):
        sides = y == label, y != label
        missing = np.array([is_missing[side].sum(axis=0) for side in sides])
        sizes = np.array([[side.sum()] for side in sides])
        gain = log_likelihood(missing, sizes).sum(axis=0) - log_likelihood(missing.sum(axis=0), sizes.sum())
        tells |= (np.ptp(missing / sizes, axis=0) > TELLING_GAP) & (chi2.sf(2 * gain, 1) < TELLING_P_VALUE)
    return tells


def log_likelihood(hits: Ints, tries: Ints) -> Floats:
    """The binomial log-likelihood at its maximum."""
    return xlogy(hits, hits / tries) + xlogy(tries - hits, 1 - hits / tries)


class Preparation:
    """Leaves out useless and telling features, fills gaps, spreads categories into 0/1 columns, and standardizes.

    ``sources`` is the feature that each output column comes from. A gap gets the median, or the commonest category.
    """

    def __init__(self, cells: Cells, standardize: bool) -> None:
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
        if standardize:
            filled = self.transform(cells.X)
            self.center, self.scale = filled.mean(axis=0), filled.std(axis=0)

    def transform(self, X: Floats) -> Floats:
        values = X[:, self.sources]
        values = np.where(np.isnan(values), self.fills, values)
        return (np.where(np.isnan(self.levels), values, values == self.levels) - self.center) / self.scale
