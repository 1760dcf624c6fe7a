"""The case for each new class, as the summary reports it."""

from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from ssmbc._methods.mixture.model.distances import measure_distances
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._typing import Floats, Ints

REFIT_SWEEPS = 5


class Evidence(NamedTuple):
    """One entry for each new class."""

    size: Ints
    bic_gain: Floats  # how much the BIC rises when the class is deleted; NaN if it is the only one
    p_unlabeled: Floats  # the chance that so many rows of the nearest known class would hold no label
    nearest: Ints
    distance: Floats


def gather_evidence(fit: Fit, class_of: Ints, size: Ints) -> Evidence:
    """The evidence for the classes after the known ones, given each component's class and each class's rows."""
    table, n_known = fit.space.table, fit.space.table.labels.n_classes
    apart = measure_distances(fit.mixture, table.columns).centers
    new = np.arange(n_known, class_of.max() + 1)
    gain, chance, distance = np.full((3, len(new)), np.nan)
    nearest = new.copy()
    component_size = fit.mixture.weight * len(table)
    rows = np.bincount(class_of, component_size).round()
    labeled = table.labels.totals().round()
    for at, c in enumerate(new):
        rest = np.flatnonzero(class_of != c)
        if not len(rest):
            continue
        reach = apart[class_of == c].min(axis=0)
        nearest[at], distance[at] = class_of[rest[reach[rest].argmin()]], reach[rest].min()
        gain[at] = 2 * (fit.score - fit.space.resume(fit.mixture.take(rest), REFIT_SWEEPS).score)
        if n_known:
            known = class_of[class_of < n_known][reach[class_of < n_known].argmin()]
            chance[at] = hypergeom.pmf(0, max(rows[known], labeled[known]) + rows[c], labeled[known], rows[c])
    return Evidence(size[new], gain, chance, nearest, distance)
