"""Estimators and indices match their arguments by position, which is wrong where pandas would match them otherwise."""

import pandas as pd

from ssmbc.exceptions import LabelError


def refuse_shuffled_index(X: object, values: object, name: str, X_name: str = "X") -> None:
    """Raise if ``values``, the argument ``name``, is on the index of ``X`` in another order."""
    if not isinstance(X, pd.Series | pd.DataFrame) or not isinstance(values, pd.Series | pd.DataFrame):
        return
    if not X.index.equals(values.index) and len(X) == len(values) and set(X.index) == set(values.index):
        raise LabelError(
            f"The index of {name} is that of {X_name} in another order. Pass {name}.loc[{X_name}.index] to match rows "
            f"by index, or {name}.to_numpy() to match them by position."
        )
