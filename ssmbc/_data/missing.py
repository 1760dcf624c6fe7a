"""Values that stand for "not measured": read ``missing=``, and blank them out."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from ssmbc._data.columns import holds_numbers, parse_numbers
from ssmbc._data.labels import Markers, as_list
from ssmbc._data.levels import factorize, level_key
from ssmbc._data.wording import did_you_mean
from ssmbc._typing import Bools, Floats
from ssmbc.exceptions import OptionError

Missing: TypeAlias = Markers | Mapping[Hashable, Markers]
Codes: TypeAlias = tuple[float | str, ...]
MissingCodes: TypeAlias = dict[str | None, Codes]


def read_missing(missing: Missing, texts: Collection[str], label: Hashable | None) -> MissingCodes:
    """The codes by the text of the column's name. Those under None hold for every column."""
    if missing is None:
        return {}
    if not isinstance(missing, Mapping):
        return {None: _read_codes(missing)}
    for name in missing:
        if str(name) not in texts:
            raise OptionError(f"missing names {name!r}, which is not a column.{did_you_mean(name, texts)}")
        if label is not None and str(name) == str(label):
            raise OptionError(f"missing names the label column {label!r}. Its markers go in unlabeled=.")
    return {str(name): _read_codes(codes) for name, codes in missing.items()}


def blank_numbers(values: Floats, codes: Codes) -> Floats:
    """``values`` with NaN in place of the ``codes``."""
    return np.where(_is_code(values, codes), np.nan, values) if codes else values


def blank_column(column: pd.Series, codes: Codes) -> pd.Series:
    """``column`` with the ``codes`` missing. A number matches its text too."""
    if not codes:
        return column
    if holds_numbers(column):
        is_code = _is_code(column.to_numpy(dtype=np.float64, na_value=np.nan), codes)
    else:
        positions, values = factorize(column)
        is_word = np.array([level_key(value) in codes for value in values.tolist()], dtype=bool)
        is_code = np.append(is_word | _is_code(parse_numbers(values)[0], codes), False)[positions]
    return column.mask(is_code) if is_code.any() else column


def _is_code(values: Floats, codes: Codes) -> Bools:
    """Which values are a code, or what single precision makes of one."""
    numbers = pd.to_numeric(np.array(codes, dtype=object), errors="coerce").astype(np.float64)
    with np.errstate(over="ignore"):
        rounded = numbers.astype(np.float32)
    return np.isin(values, np.union1d(numbers, rounded[np.isfinite(rounded)]))


def _read_codes(given: Markers) -> Codes:
    codes: Sequence[object] = [code for code in as_list(given) if pd.isna(code) is not True]
    for code in codes:
        if not isinstance(code, Real | str):
            raise OptionError(f"missing takes numbers and text, as in missing=[-999, 'n.d.'], not {code!r}.")
    return tuple(float(code) if isinstance(code, Real) else level_key(code) for code in codes)
