"""The distinct values of a column, as a person would count them. Labels and categorical features share this."""

import unicodedata
from collections.abc import Hashable, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from ssmbc._typing import Ints
from ssmbc.exceptions import InputError, OptionError


def level_key(value: object) -> str:
    """The text by which values are matched, so that ``"MC "`` is ``"MC"``, and 5, 5.0 and ``"5"`` are one value."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip())


def read_name(value: object, option: str) -> Hashable:
    """A name for a class that the user gave to an option, as it would be read from a label column."""
    if not isinstance(value, Hashable) or pd.isna(value) is True or not level_key(value):
        raise OptionError(f"{option} holds {value!r}, which is no name for a class.")
    return read_levels(pd.Series([value], dtype=object))[1][0]


def respell(names: Sequence[Hashable], in_use: Sequence[Hashable]) -> list[Hashable]:
    """Each name as the equal one that is ``in_use``, or else as the first of its equals."""
    by_key = {level_key(name): name for name in reversed([*in_use, *names])}
    return [by_key[level_key(name)] for name in names]


def factorize(column: pd.Series) -> tuple[Ints, pd.Index]:
    """A code for each row (-1 if missing) and the values that they stand for, exactly as they are held."""
    try:
        codes, values = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    except (TypeError, NotImplementedError):
        raise InputError(f"Column {column.name!r} holds lists or the like. Give one value in each cell.") from None
    return codes.astype(np.int64, copy=False), values


def read_levels(column: pd.Series) -> tuple[Ints, list[Hashable]]:
    """A code for each row (-1 if missing or blank), and the levels in use: sorted, or in a Categorical's order."""
    return merge_levels(*factorize(column))


def merge_levels(codes: Ints, values: pd.Index) -> tuple[Ints, list[Hashable]]:
    """The second half of ``read_levels``, for a caller that first checks how many values ``factorize`` found."""
    found = [value.item() if isinstance(value, np.number | np.bool_) else value for value in values.tolist()]
    by_key = {level_key(value): value.strip() if isinstance(value, str) else value for value in reversed(found)}
    keys = [key for key in dict.fromkeys(map(level_key, found)) if key]
    if not isinstance(values, pd.CategoricalIndex):
        keys.sort(key=lambda key: (0, by_key[key]) if isinstance(by_key[key], Real) else (1, key))
    levels = [by_key[key] for key in keys]
    return recode(codes, found, levels), levels


def recode(codes: Ints, values: Sequence[object], levels: Sequence[object]) -> Ints:
    """Turn codes for ``values`` into codes for ``levels``. A value that is not among them gets -1."""
    positions = {level_key(level): position for position, level in enumerate(levels) if level is not None}
    found = (-1 if value is None else positions.get(level_key(value), -1) for value in values)
    return np.array([*found, -1], dtype=np.int64)[codes]
