from ssmbc._typing import Floats, Ints

def apply(
    z: Floats, choices: Ints, low: Floats, origin: Floats, bend: float, jacobian: Floats, simd: bool = True
) -> None: ...
def score(
    z: Floats,
    group: Ints,
    weight: Floats,
    low: Floats,
    origin: Floats,
    bend: float,
    floor: Floats,
    loglik: Floats,
    simd: bool = True,
) -> None: ...
