"""Fits that owe their likelihood to an accident of the sample.

The likelihood grows without bound as a component flattens, and among many rows some always lie near a plane. A
component is thin if its variance in some direction is far below the pooled variance within components. That is spurious
if it rests on a handful of rows, or if it is flat outright, as on tied values. Thinness that all components share is a
fact about the features, and is kept, unless they are flat and have only a handful of rows each.
"""

from ssmbc._ext.gaussian._gaussian import Engine
from ssmbc._methods.gaussian.mixture import Mixture
from ssmbc._methods.gaussian.rows import Rows

THIN = 1e-3  # of the pooled variance: a standard deviation 30 times smaller
FLAT = 1e-6  # of the table's variance: a standard deviation 1,000 times smaller
HANDFUL = 2  # times the fewest rows that give a component a covariance


def is_spurious(model: str, engine: Engine, mixture: Mixture, rows: Rows) -> bool:
    """Whether some component is thin, and also flat or made of a handful of rows; or flat among such handfuls."""
    handful = HANDFUL * (rows.d + 1 if mixture.is_full else 2)
    thin, are_all_few = engine.narrow(THIN, 0), rows.n < handful * len(mixture.means)
    if not thin and not are_all_few:
        return False
    if any(are_all_few or k in thin for k in engine.narrow(0, FLAT)):
        return True
    # A component that shares its shape with the others cannot flatten onto its rows. It can only shrink.
    proportions, traces = mixture.proportions[:-1], mixture.variances.sum(axis=1)
    is_collapsed = (traces < THIN * (proportions @ traces)) | (model[1:2] == "V")
    return bool((is_collapsed & (proportions * rows.n < handful))[thin].any())
