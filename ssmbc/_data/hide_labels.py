"""Turn full labels into partial ones, to test a method where the truth is known."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssmbc._data.labels import Markers, as_list
from ssmbc._data.levels import read_levels
from ssmbc._runtime.options import check_share
from ssmbc._typing import Seed
from ssmbc.exceptions import LabelError


def hide_labels(
    labels: pd.Series | ArrayLike,
    fraction: float,
    hidden: Markers = (),
    random_state: Seed = None,
) -> pd.Series:
    """The labels with ``fraction`` of each class kept, and none of the ``hidden`` classes.

    Parameters
    ----------
    labels : Series or array of shape (n_samples,)
        Rows that are unlabeled already stay so.
    fraction : float in [0, 1]
        The share of each class that keeps its label, to the nearest row. Above 0, at least one row keeps it.
    hidden : a class or a list of classes
        Classes that lose every label.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    Series
        On the index of ``labels``, missing where hidden. Integers and booleans come back in their nullable dtype.
    """
    check_share("fraction", fraction)
    column = pd.Series(labels)
    codes, classes = read_levels(column)
    hidden_classes = as_list(hidden)
    for name in hidden_classes:
        if name not in classes:
            raise LabelError(f"hidden names {name!r}, which is not among the classes {classes}.")

    rng = np.random.default_rng(random_state)
    is_kept = np.zeros(len(column), dtype=bool)
    for code, name in enumerate(classes):
        if fraction > 0 and name not in hidden_classes:
            rows = np.flatnonzero(codes == code)
            is_kept[rng.choice(rows, max(round(fraction * len(rows)), 1), replace=False)] = True
    return (column.convert_dtypes() if column.dtype.kind in "iub" else column).where(is_kept)
