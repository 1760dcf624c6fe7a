"""Which components without a known class make a new class, and which belong to a class that is there already."""

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

from ssmbc._drivers.mixture.distances import measure_distances
from ssmbc._drivers.mixture.em import NEW, Fit
from ssmbc._typing import Ints

LEAST_ROWS = 5


def name_components(fit: Fit, most_new: int, fewest_new: int) -> Ints:
    """Each component's owner: a known class, or NEW, NEW - 1, ... for the new classes."""
    owner = fit.mixture.owner.copy()
    new = np.flatnonzero(owner == NEW)
    if not len(new):
        return owner
    apart = measure_distances(fit.mixture, fit.space.table.columns)
    size = fit.out.resp.sum(axis=0)
    group = np.zeros(len(new), dtype=np.int64)
    if len(new) > 1:
        tree = linkage(squareform(apart.overall[np.ix_(new, new)], checks=False), "single")
        group = cut_tree(tree, n_clusters=max(len(new) - int((tree[:, 2] < 3.5).sum()), min(fewest_new, len(new))))[
            :, 0
        ]
    sizes = np.bincount(group, size[new])
    kept = np.argsort(-sizes)[: min(max(int((sizes > 25).sum()), fewest_new, int(len(new) == fit.size)), most_new)]
    named = owner != NEW
    for number, g in enumerate(kept):
        owner[new[group == g]], named[new[group == g]] = NEW - number, True
    owner[~named] = owner[named][apart.overall[np.ix_(~named, named)].argmin(axis=1)]
    return owner
