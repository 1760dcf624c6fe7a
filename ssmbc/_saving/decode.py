"""From JSON values and arrays back to objects. Only the constructors named here can run."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._saving.classes import ESTIMATORS, RECORDS
from ssmbc._saving.scalars import SCALARS


def decode(value: Any, read_array: Callable[[int], np.ndarray]) -> Any:
    """The object that ``Encoder.encode`` turned into ``value``."""
    if isinstance(value, list):
        return [decode(item, read_array) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, parts),) = value.items()
    return (read_array if tag == "array" else _JOINS[tag])(*decode(parts, read_array))


def _join_estimator(name: str, options: dict[str, Any], fitted: dict[str, Any]) -> Any:
    estimator = ESTIMATORS[name](**options)
    vars(estimator).update({key: value for key, value in fitted.items() if key.endswith("_") and key[0] != "_"})
    return estimator


def _join_frame(index: pd.Index, columns: pd.Index, values: list[np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)


def _join_datetimes(values: np.ndarray, zone: str | None, is_regular: bool, name: Any) -> pd.Index:
    index = pd.DatetimeIndex(values, name=name)
    index = index if zone is None else index.tz_localize("UTC").tz_convert(zone)
    return pd.DatetimeIndex(index, freq="infer") if is_regular else index


_JOINS: dict[str, Callable[..., Any]] = {
    **{tag: scalar.join for tag, scalar in SCALARS.items()},
    "record": lambda name, fields: RECORDS[name](**fields),
    "estimator": _join_estimator,
    "dict": lambda *items: dict(items),
    "frame": _join_frame,
    "index": lambda values, dtype, name: pd.Index(values, dtype=dtype, name=name, tupleize_cols=False),
    "range_index": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "multi_index": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "categorical_index": lambda codes, categories, ordered, name: pd.CategoricalIndex(
        pd.Categorical.from_codes(codes, categories, ordered), name=name
    ),
    "datetime_index": _join_datetimes,
}
