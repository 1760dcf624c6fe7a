from ssmbc._typing import Floats, Ints

ROW_MULTIPLE: int

def predict_logistic(
    X: Floats,
    columns: Ints,
    targets: Floats,
    weights: Floats,
    penalties: Floats,
    test_rows: Ints,
    bounds: Ints,
    predicted: Ints,
    simd: bool,
) -> bool: ...
