"""Fits that owe their likelihood to an accident of the sample.

The likelihood grows without bound as a component flattens, and among many rows some always lie near a plane. A
component is thin if its variance in some direction is far below the pooled variance within components. That is spurious
if it rests on a handful of rows, or if it is flat outright, as on tied values. Thinness that all components share is a
fact about the features, and is kept, unless they are flat and have only a handful of rows each.
"""

from ssmbc._methods.gaussian.mixture import GaussianParameters
from ssmbc._methods.gaussian.rows import CenteredRows
from ssmbc._numerics.gaussian_em.kernel import GaussianEngine

THIN = 1e-3  # of the pooled variance: a standard deviation 30 times smaller
FLAT = 1e-6  # of the table's variance: a standard deviation 1,000 times smaller
HANDFUL = 2  # times the fewest rows that give a component a covariance


def is_spurious(model: str, engine: GaussianEngine, mixture: GaussianParameters, rows: CenteredRows) -> bool:
    """Whether some component is thin, and also flat or made of a handful of rows; or flat among such handfuls."""
    handful = HANDFUL * (rows.d + 1 if mixture.is_full else 2)
    thin = engine.narrow(of_pooled=THIN, of_table=0)
    are_all_few = rows.n < handful * len(mixture.means)
    if not thin and not are_all_few:
        return False
    flat = engine.narrow(of_pooled=0, of_table=FLAT)
    if any(are_all_few or k in thin for k in flat):
        return True
    # A component that shares its shape with the others cannot flatten onto its rows. It can only shrink.
    proportions = mixture.proportions[:-1]
    traces = mixture.variances.sum(axis=1)
    has_own_shape = model[1:2] == "V"
    is_collapsed = has_own_shape | (traces < THIN * (proportions @ traces))
    return bool((is_collapsed & (proportions * rows.n < handful))[thin].any())
