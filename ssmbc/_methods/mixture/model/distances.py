"""How far apart components lie, in standard deviations."""

from typing import NamedTuple

import numpy as np

from ssmbc._data.numeric.columns import Columns
from ssmbc._methods.mixture.model.em import Fit, Mixture
from ssmbc._typing import Floats

VALLEY = 0.5  # two like normals have a valley this deep from a distance of 3.5


class Distances(NamedTuple):
    """K x K roots of 8 times the Bhattacharyya distance: for normals of one spread, the Mahalanobis distance."""

    centers: Floats  # from the means and the level shares alone
    overall: Floats  # with the differences in spread


def measure_distances(mixture: Mixture, columns: Columns) -> Distances:
    """The distances between every two components."""
    mean, var, K = mixture.mean[0], mixture.var[0], len(mixture.owner)
    root_share = np.exp(mixture.log_level / 2)
    present = np.ones_like(mean)  # an inflated column's numeric part counts as far as both components use it
    inflated = np.flatnonzero(~np.isnan(columns.point))
    off_point = columns.first_level[np.searchsorted(columns.discrete, columns.numeric[inflated])] + 1
    present[:, inflated] = root_share[:, off_point]
    centers, spreads = np.zeros((K, K)), np.zeros((K, K))
    for k in range(K):
        pooled, both = (var + var[k]) / 2, present * present[k]
        centers[k] = (both * (mean - mean[k]) ** 2 / pooled).sum(axis=1)
        spreads[k] = (both * 4 * np.log(pooled / np.sqrt(var) / np.sqrt(var[k]))).sum(axis=1)
        if len(columns.discrete):
            overlap = np.add.reduceat(root_share * root_share[k], columns.first_level[:-1], axis=1)
            centers[k] -= 8 * np.log(overlap).sum(axis=1)
    return Distances(np.sqrt(np.maximum(centers, 0)), np.sqrt(np.maximum(centers + spreads, 0)))


def has_valley(fit: Fit, a: int, b: int) -> bool:
    """Whether the rows of two components thin out between them, along the line that best parts their means."""
    mean, var, resp = fit.mixture.mean[0], fit.mixture.var[0], fit.out.resp
    rows = np.flatnonzero(resp[:, a] + resp[:, b] > 0.5)
    offsets = np.nan_to_num(fit.space.x[rows] - (mean[a] + mean[b]) / 2)
    direction = (mean[b] - mean[a]) / (var[a] + var[b])
    length = (mean[b] - mean[a]) @ direction
    if length < 1:  # they differ in their discrete columns or their spreads, so no line can tell
        return True
    position = offsets @ direction / length  # the means lie at -1/2 and 1/2
    at_a, *between, at_b = (np.count_nonzero(np.abs(position - at) < 1 / 6) for at in np.linspace(-0.5, 0.5, 7))
    return bool(min(between) < VALLEY * min(at_a, at_b))
