"""From objects to JSON values and a list of arrays. Every JSON object is ``{tag: parts}``."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._saving.classes import ESTIMATORS, RECORDS, Omitted, field_names
from ssmbc._saving.scalars import SCALARS
from ssmbc.exceptions import FileError


class Encoder:
    """Encodes values, and collects their arrays in ``arrays``."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def encode(self, value: Any) -> Any:
        """``value`` as JSON, in which an array is its position in ``arrays``."""
        if isinstance(value, np.number | np.bool_ | np.str_):
            value = value.item()
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is np.ndarray and not value.dtype.hasobject:
            self.arrays.append(value)
            return {"array": [len(self.arrays) - 1]}
        tag, parts = self._split(value)
        return {tag: self.encode(parts)}

    def _split(self, value: Any) -> tuple[str, list[Any]]:
        name = type(value).__name__
        if RECORDS.get(name) is type(value):
            return "record", [name, {field: getattr(value, field) for field in field_names(value)}]
        if type(value) in ESTIMATORS.values():
            options = {option: _keep_or_omit(choice) for option, choice in value.get_params(deep=False).items()}
            return "estimator", [name, options, {key: kept for key, kept in vars(value).items() if key.endswith("_")}]
        if isinstance(value, Mapping):
            return "dict", [list(item) for item in value.items()]
        if isinstance(value, pd.DataFrame):
            return "frame", [value.index, value.columns, [column.to_numpy() for _, column in value.items()]]
        if isinstance(value, pd.Index):
            return _split_index(value)
        for tag, scalar in SCALARS.items():
            if isinstance(value, scalar.kind):
                return tag, scalar.split(value)
        raise FileError(
            f"A file cannot hold a value of type {name}. If it is a label, a category, a column name or in the index, "
            "convert it to text and fit again."
        )


def _split_index(index: pd.Index) -> tuple[str, list[Any]]:
    if isinstance(index, pd.MultiIndex):
        return "multi_index", [list(index.levels), [np.asarray(codes) for codes in index.codes], list(index.names)]
    if isinstance(index, pd.RangeIndex):
        return "range_index", [index.start, index.stop, index.step, index.name]
    if isinstance(index, pd.CategoricalIndex):
        return "categorical_index", [np.asarray(index.codes), index.categories, index.ordered, index.name]
    if isinstance(index, pd.DatetimeIndex):
        naive, zone = (index, None) if index.tz is None else (index.tz_convert(None), str(index.tz))
        return "datetime_index", [naive.to_numpy(), zone, index.freq is not None, index.name]
    is_plain = isinstance(index.dtype, np.dtype) and not index.dtype.hasobject
    return "index", [index.to_numpy() if is_plain else index.tolist(), str(index.dtype), index.name]


def _keep_or_omit(option: Any) -> Any:
    try:
        Encoder().encode(option)
    except FileError:
        return Omitted(type(option).__name__)
    return option
