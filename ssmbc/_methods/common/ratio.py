"""What a model hands to the bootstrap test of one class more."""

from collections.abc import Callable
from typing import NamedTuple

from ssmbc._typing import Floats


class Ratio(NamedTuple):
    """Twice the gain in log-likelihood from ``n_classes`` to one more. It is NaN if the larger fit is singular."""

    n_classes: int
    statistic: float
    comparable: float  # the same, from a search that is no harder than a replicate's
    replicates: Callable[[tuple[int, int]], Floats]  # from a seed and a count to the ratios of so many drawn tables
