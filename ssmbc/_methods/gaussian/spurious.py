"""Fits that owe their likelihood to an accident of the sample.

The likelihood grows without bound as a component flattens, and among many rows some always lie near a plane. A
component is thin if its variance in some direction is far below the pooled variance within components. That is spurious
if it rests on a handful of rows, or if it is flat outright, as on tied values. Thinness that all components share is a
fact about the features, and is kept.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf

from ssmbc._methods.gaussian.mixture import Mixture
from ssmbc._methods.gaussian.rows import Rows

THIN = 1e-3  # of the pooled variance: a standard deviation 30 times smaller
FLAT = 1e-6  # of the table's variance: a standard deviation 1,000 times smaller
HANDFUL = 2  # times the fewest rows that give a component a covariance


def is_spurious(model: str, mixture: Mixture, rows: Rows) -> bool:
    """Whether some component is thin, and also flat or made of a handful of rows."""
    proportions, d = mixture.proportions[:-1], rows.d
    beyond = mixture.covariances - THIN * (proportions @ mixture.covariances)
    if not mixture.is_full:
        if beyond.min() > 0:
            return False
        is_few = proportions * rows.n < HANDFUL * 2
        return bool(((beyond <= 0) & (is_few[:, None] | (mixture.covariances < FLAT * rows.variance))).any())
    for k, excess in enumerate(beyond.reshape(-1, d, d)):
        if _is_positive(excess):
            continue
        if not _is_positive(mixture.matrices[k] - np.diag(FLAT * rows.variance)):
            return True
        # A component that shares its shape with the others cannot flatten onto its rows. It can only shrink.
        traces = mixture.variances.sum(axis=1)
        has_shrunk = model[1] == "V" or traces[k] < THIN * (proportions @ traces)
        if has_shrunk and proportions[k] * rows.n < HANDFUL * (d + 1):
            return True
    return False


def _is_positive(matrix: np.ndarray) -> bool:
    return dpotrf(matrix.T, clean=False)[1] == 0
