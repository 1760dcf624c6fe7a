"""Fits that owe their likelihood to an accident of the sample.

The likelihood grows without bound as a component flattens, and among many rows some always lie near a plane. A
component is thin if its variance in some direction is far below the pooled variance within components. That is spurious
if it rests on a handful of rows, or if it is flat outright, as on tied values. Thinness that all components share is a
fact about the features, and is kept, unless they are flat and have only a handful of rows each.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf

from ssmbc._methods.gaussian.mixture import Mixture
from ssmbc._methods.gaussian.rows import Rows

THIN = 1e-3  # of the pooled variance: a standard deviation 30 times smaller
FLAT = 1e-6  # of the table's variance: a standard deviation 1,000 times smaller
HANDFUL = 2  # times the fewest rows that give a component a covariance


def is_spurious(model: str, mixture: Mixture, rows: Rows) -> bool:
    """Whether some component is thin, and also flat or made of a handful of rows; or flat among such handfuls."""
    proportions, d = mixture.proportions[:-1], rows.d
    handful = HANDFUL * (d + 1 if mixture.is_full else 2)
    are_all_few = rows.n < handful * len(proportions)
    if "V" not in model and not are_all_few:
        return False
    beyond = mixture.covariances - THIN * (proportions @ mixture.covariances)
    if not mixture.is_full:
        if beyond.min() > 0 and not are_all_few:
            return False
        is_thin, is_flat = beyond <= 0, mixture.covariances < FLAT * rows.variance
        return bool((is_flat & (is_thin | are_all_few)).any() or is_thin[proportions * rows.n < handful].any())
    for k, excess in enumerate(beyond.reshape(-1, d, d)):
        is_thin = not _is_positive(excess)
        if (is_thin or are_all_few) and not _is_positive(mixture.matrices[k] - np.diag(FLAT * rows.variance)):
            return True
        if is_thin and proportions[k] * rows.n < handful:
            # A component that shares its shape with the others cannot flatten onto its rows. It can only shrink.
            traces = mixture.variances.sum(axis=1)
            if model[1] == "V" or traces[k] < THIN * (proportions @ traces):
                return True
    return False


def _is_positive(matrix: np.ndarray) -> bool:
    return dpotrf(matrix.T, clean=False)[1] == 0
