import numpy as np
from numpy.typing import NDArray

from ssmbc._typing import Floats, Ints

def choose_parents(
    cross: Floats, spread: Floats, floor: Floats, rows: Floats, cost: float, parent: Ints, slope: Floats
) -> None: ...
def subtract_parents(
    x: Floats, order: Ints, first_parent: Ints, parent: Ints, slope: Floats, gaps: NDArray[np.uint8]
) -> None: ...
def best_cuts(ordered: Floats, gain: Floats, threshold: Floats) -> None: ...
