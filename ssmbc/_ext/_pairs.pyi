import numpy as np
from numpy.typing import NDArray

from ssmbc._typing import Floats, Ints

PANEL_ROWS: int

def fill_contingency(truth: Ints, found: Ints, table: Ints) -> None: ...
def sweep_distances(
    X: Floats,
    bounds: Ints,
    start: int,
    stop: int,
    panel: Floats,
    own: Floats | None,
    nearest: Floats | None,
    keys: NDArray[np.uint64] | None,
    simd: bool,
) -> None: ...
def count_discordant(keys: NDArray[np.uint64]) -> tuple[int, int]: ...
def sum_gaps(keys: NDArray[np.uint64], is_between: bool, cut: int) -> float: ...
