from ssmbc._typing import Floats, Ints

def predict_naive_bayes(
    X: Floats,
    columns: Ints,
    subsets: Ints,
    means: Floats,
    variances: Floats,
    log_priors: Floats,
    smoothing: Floats,
    bounds: Ints,
    predicted: Ints,
) -> None: ...
