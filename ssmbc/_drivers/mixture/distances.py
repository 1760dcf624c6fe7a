"""How far apart components lie, in standard deviations."""

from typing import NamedTuple

import numpy as np

from ssmbc._drivers.mixture.columns import Columns
from ssmbc._drivers.mixture.em import Mixture
from ssmbc._typing import Floats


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
