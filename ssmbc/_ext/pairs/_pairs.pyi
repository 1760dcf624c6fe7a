from ssmbc._typing import Floats, Ints

PANEL_ROWS: int

def sweep_distances(
    X: Floats,
    bounds: Ints,
    start: int,
    stop: int,
    panel: Floats,
    own: Floats | None,
    nearest: Floats | None,
    keys: Ints | None,
    simd: bool,
) -> None: ...
def count_discordant(keys: Ints) -> tuple[int, int]: ...
def sum_gaps(keys: Ints, is_between: bool, cut: int) -> float: ...
