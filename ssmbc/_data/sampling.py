"""Read how the rows were sampled: ``groups=`` and ``weights=``. Each is a column's name, or a value for each row."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data.columns import parse_numbers
from ssmbc._data.frame import Frame
from ssmbc._data.levels import factorize, read_levels
from ssmbc._data.wording import did_you_mean, name_row
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import OptionError


def find_row_values(option: str, given: Any, frame: Frame, label: Hashable | None) -> pd.Series:
    """The values that ``option=given`` stands for, on the data's index. Only a column of the data keeps its name."""
    data = frame.data
    if pd.api.types.is_scalar(given):
        if given in frame:
            if frame.names[str(given)] == label:
                raise OptionError(f"{option}={given!r} is the label column. Name another.")
            frame.require([given])
            return frame.raw_column(given) if option == "groups" else frame.column(given)
        if given in data.index.names:
            return pd.Series(data.index.get_level_values(given).to_numpy(), data.index)
        raise OptionError(f"{option}={given!r} is not a column of the data.{did_you_mean(given, data.columns)}")
    if isinstance(given, pd.Series) and not given.index.equals(data.index):
        if not given.index.is_unique:
            raise OptionError(f"The index of {option} has duplicates and is not the data's. Give both the same index.")
        given = given.reindex(data.index)
    if np.shape(given) != (len(data),):
        raise OptionError(
            f"{option} has shape {np.shape(given)}, but the data has {len(data)} rows. Give one per row, or the name "
            "of one column."
        )
    values = pd.Series(np.asarray(given, dtype=object), data.index)
    name: Hashable = getattr(given, "name", None)
    is_column = name in frame and np.array_equal(
        factorize(frame.raw_column(name).astype(object))[0], factorize(values)[0]
    )
    return values.rename(frame.raw_column(name).name) if is_column else values


def code_groups(values: pd.Series, is_needed: Bools | None = None) -> Ints:
    """Codes 0, 1, ... for groups. Each row that ``is_needed``, by default all, must have one; others stand alone."""
    codes, levels = read_levels(values)
    is_lacking = codes < 0 if is_needed is None else (codes < 0) & is_needed
    if is_lacking.any():
        row = int(is_lacking.argmax())
        raise OptionError(f"groups has no value for {name_row(values.index, row)}. Give each such row a group.")
    return np.where(codes < 0, len(levels) - 1 + np.cumsum(codes < 0), codes)


def read_weights(values: pd.Series) -> Floats:
    """The weights as given: finite, none negative, and at least two positive."""
    codes, distinct = factorize(values)
    weights = np.append(parse_numbers(distinct)[0], np.nan)[codes]
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise OptionError(
            f"weights has {values.iloc[[row]].tolist()[0]!r} in {name_row(values.index, row)}. Give each row a finite "
            "number, 0 or more."
        )
    if np.count_nonzero(weights) < 2:
        raise OptionError("weights must be positive in at least 2 rows.")
    return weights
