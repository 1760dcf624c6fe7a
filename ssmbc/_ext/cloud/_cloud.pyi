from ssmbc._typing import Floats

TILE_ROWS: int

def run_gaussians(
    terms: Floats,
    total: Floats,
    floor: Floats,
    resp: Floats,
    size: Floats,
    mean: Floats,
    cov: Floats,
    sweeps: int,
    simd: bool,
) -> float: ...
def label_odds(chance: Floats, null: Floats, slope: Floats, base: Floats, simd: bool) -> None: ...
def rounding_variance(ordered: Floats, variance: Floats) -> None: ...
