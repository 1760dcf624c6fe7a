"""Put computed values into the gaps of a user's table."""

import numpy as np
import pandas as pd

from ssmbc._data.columns import holds_numbers, read_numbers
from ssmbc._data.design import Design
from ssmbc._data.frame import Frame
from ssmbc._data.inverse import restore_table
from ssmbc._data.wording import quote_name
from ssmbc._typing import Bools, Floats
from ssmbc.exceptions import FeatureError


def fill_table(data: pd.DataFrame, design: Design, X: Floats) -> pd.DataFrame:
    """A copy of ``data`` in which each gap in a column of the features holds its value from ``X``."""
    frame = Frame(data, design.missing)
    restored = restore_table(design, X, None if design.reads is None else design.reads.measure(frame))
    features = [*design.features, *(constant.feature for constant in design.constants if not np.isnan(constant.value))]
    filled = data.copy()
    positions = {str(name): at for at, name in enumerate(data.columns)}
    for name in dict.fromkeys(name for feature in features for name in feature.term.columns):
        if name not in frame:
            continue
        column = frame.column(name)
        is_gap = _find_gaps(column)
        if not is_gap.any():
            continue
        if name not in restored:
            raise FeatureError(
                f"{name!r} has missing values, but the fit has it only in terms that cannot be undone. Add "
                f"+ {quote_name(name)} to the formula."
            )
        filled.isetitem(positions[str(name)], _fill_column(column, is_gap, restored[name]).set_axis(data.index))
    return filled.copy()  # in one piece again


def _find_gaps(column: pd.Series) -> Bools:
    if holds_numbers(column):
        return column.isna().to_numpy()
    return (column.isna() | (column.astype(str).str.strip() == "")).to_numpy()


def _fill_column(column: pd.Series, is_gap: Bools, values: pd.Series) -> pd.Series:
    """An expectation is a fraction, so numbers come back as floats. Categories keep their dtype."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        numbers = pd.Series(np.where(is_gap, values, read_numbers(column)))
        return numbers.astype(column.dtype) if column.dtype.kind == "f" else numbers
    is_gap = is_gap & values.notna().to_numpy()
    filled, levels = column.reset_index(drop=True), values[is_gap].astype(object).tolist()
    if isinstance(column.dtype, pd.CategoricalDtype):
        filled = filled.cat.add_categories(
            [level for level in dict.fromkeys(levels) if level not in filled.cat.categories]
        )
    elif is_gap.all():
        return pd.Series(levels)
    filled[is_gap] = levels
    return filled
