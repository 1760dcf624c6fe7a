import numpy as np
from numpy.typing import NDArray

from ssmbc._typing import Floats, Ints

def smallest(values: NDArray[np.float32], offset: NDArray[np.float32], found: Ints) -> None: ...
def sweep_cuts(first: NDArray[np.int32], neighbor: NDArray[np.int32], rank: Ints, cut: Floats) -> None: ...
def block_distances(
    points: NDArray[np.float32], anchors: NDArray[np.float32], out: NDArray[np.float32], simd: bool
) -> None: ...
