import numpy as np
from numpy.typing import NDArray

from ssmbc._typing import Floats, Ints

def scale(
    X: Floats,
    source: Ints,
    facts: Floats,
    farthest: float,
    keep_wild: bool,
    z: Floats,
    jacobian: Floats,
    wild: NDArray[np.uint8],
) -> None: ...
def tame(X: Floats, facts: Floats, farthest: float, z: Floats) -> None: ...
def levels(
    X: Floats,
    source: Ints,
    facts: Floats,
    farthest: float,
    rule: Ints,
    first_level: Ints,
    level_value: Floats,
    out: NDArray[np.int32],
) -> None: ...
