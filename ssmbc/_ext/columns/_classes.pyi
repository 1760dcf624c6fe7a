import numpy as np
from numpy.typing import NDArray

from ssmbc._typing import Floats, Ints

def add_moments(
    z: Floats,
    assigned: Ints,
    posterior: Floats | None,
    weight: Floats,
    bounds: Floats | None,
    sums: Floats,
    simd: bool = True,
) -> None: ...
def add_levels(levels: NDArray[np.int32], posterior: Floats, weight: Floats, counts: Floats) -> None: ...
def weigh(
    sums: Floats,
    floor: Floats,
    counts: Floats,
    first_level: Ints,
    total_weight: float,
    entry: Floats,
    own: NDArray[np.uint8],
    relevance: Floats | None,
    simd: bool = True,
) -> None: ...
