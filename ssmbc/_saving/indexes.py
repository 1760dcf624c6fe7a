"""A pandas index as a tag and a list of parts, and back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def split_index(index: pd.Index) -> tuple[str, list[Any]]:
    """The tag and the parts. Unused levels and categories are dropped, since they name rows that were not fitted."""
    if isinstance(index, pd.MultiIndex):
        index = index.remove_unused_levels()
        return "multi_index", [list(index.levels), [np.asarray(codes) for codes in index.codes], list(index.names)]
    if isinstance(index, pd.CategoricalIndex):
        used = pd.Categorical(index).remove_unused_categories()
        return "categorical_index", [np.asarray(used.codes), used.categories, used.ordered, index.name]
    if isinstance(index, pd.RangeIndex):
        return "range_index", [index.start, index.stop, index.step, index.name]
    if isinstance(index, pd.DatetimeIndex):
        naive, zone = (index, None) if index.tz is None else (index.tz_convert(None), str(index.tz))
        return "datetime_index", [naive.to_numpy(), zone, index.freq is not None, index.name]
    is_plain = isinstance(index.dtype, np.dtype) and not index.dtype.hasobject
    return "index", [index.to_numpy() if is_plain else index.tolist(), str(index.dtype), index.name]


def _join_plain(values: Any, dtype: str, name: Any) -> pd.Index:
    if isinstance(values, np.ndarray):
        _require_same(values, values.astype(dtype))
    return pd.Index(values, dtype=dtype, name=name, tupleize_cols=False)


def _join_levels(levels: list[Any], codes: list[Any], names: list[Any]) -> pd.Index:
    index = pd.MultiIndex(levels, codes, names=names)
    for read, made in zip(codes, index.codes, strict=True):
        _require_same(read, made)
    return index


def _join_categories(codes: Any, categories: pd.Index, ordered: bool, name: Any) -> pd.Index:
    values = pd.Categorical.from_codes(codes, categories, ordered)
    _require_same(codes, values.codes)
    return pd.CategoricalIndex(values, name=name)


def _join_datetimes(values: np.ndarray, zone: str | None, is_regular: bool, name: Any) -> pd.Index:
    index = pd.DatetimeIndex(values, name=name)
    _require_same(values, index.to_numpy())
    index = index if zone is None else index.tz_localize("UTC").tz_convert(zone)
    return pd.DatetimeIndex(index, freq="infer") if is_regular else index


def _require_same(read: np.ndarray, made: Any) -> None:
    """pandas converts whatever it is given, so it would hide an array of another dtype."""
    if read.dtype != made.dtype or read.ndim != 1:
        raise ValueError(f"an array of the index should have one axis and the dtype {made.dtype}")


INDEX_JOINS: dict[str, Callable[..., pd.Index]] = {
    "index": _join_plain,
    "range_index": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "multi_index": _join_levels,
    "categorical_index": _join_categories,
    "datetime_index": _join_datetimes,
}
