import numpy as np
from numpy.typing import NDArray

from ssmbc._typing import Floats, Ints

class Rows:
    def __init__(
        self,
        x: Floats,
        gaps: NDArray[np.uint8],
        floor: Floats,
        order: Ints,
        first_parent: Ints,
        parent: Ints,
        slope: Floats,
        levels: NDArray[np.int32],
        first_level: Ints,
        label: Ints,
        soft: Floats,
        weight: Floats,
        plain: bool = False,
        spread: Floats | None = None,
    ) -> None: ...

class Engine:
    n_chunks: int
    n_iter: int
    df: int
    dying: int
    loglik: float
    score: float
    converged: bool
    def __init__(self, rows: Rows, mixture: object, outputs: object, rules: object, simd: bool) -> None: ...
    @property
    def error(self) -> float: ...
    @property
    def done(self) -> bool: ...
    def run(self, sweeps: int) -> None: ...
    def tighten(self, tol: float) -> None: ...
    def maximize(self) -> None: ...
    def prepare(self) -> None: ...
    def sweep(self, first_chunk: int, last_chunk: int) -> None: ...
    def collect(self) -> None: ...
