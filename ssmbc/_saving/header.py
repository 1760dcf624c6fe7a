"""The user's own values (names, labels, options, the index) as JSON, in which every object is ``{tag: parts}``."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._saving.indexes import INDEX_JOINS, split_index
from ssmbc._saving.placeholders import Omitted, Part
from ssmbc._saving.scalars import SCALARS
from ssmbc.exceptions import FileError

Joins = Mapping[str, Callable[..., Any]]

JOINS: Joins = {
    **{tag: scalar.join for tag, scalar in SCALARS.items()},
    **INDEX_JOINS,
    "dict": lambda *items: dict(items),
    "omitted": Omitted,
    "part": Part,
}


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """``value`` as JSON. An array in it is added to ``arrays``, and stands as its name, dtype and shape."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [encode(item, arrays) for item in value]
    if kind is np.ndarray and not value.dtype.hasobject:
        arrays[name := f"header.{len(arrays)}"] = value
        return {"array": [name, value.dtype.str, list(value.shape)]}
    tag, parts = _split(value)
    return {tag: encode(parts, arrays)}


def decode(value: Any, joins: Joins) -> Any:
    """What ``encode`` turned into ``value``. Only the ``joins`` can run, and they must include one for "array"."""
    if isinstance(value, list):
        return [decode(item, joins) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, parts),) = value.items()
    return joins[tag](*decode(parts, joins))


def _split(value: Any) -> tuple[str, list[Any]]:
    if isinstance(value, Omitted):
        return "omitted", [value.description]
    if isinstance(value, Part):
        return "part", [value.name, keep_options(value.options)]
    if isinstance(value, Mapping):
        return "dict", [list(item) for item in value.items()]
    if isinstance(value, pd.Index):
        return split_index(value)
    for tag, scalar in SCALARS.items():
        if isinstance(value, scalar.kind):
            return tag, scalar.split(value)
    raise FileError(
        f"A file cannot hold a value of type {type(value).__name__}. If it is a label, a category, a column name or "
        "in the index, convert it to text and fit again."
    )


def keep_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with a stand-in for each that a file cannot hold."""

    def keep(option: Any) -> Any:
        try:
            encode(option, {})
        except FileError:
            return Omitted(type(option).__name__)
        return option

    return {name: keep(option) for name, option in options.items()}
