"""Refuse the cells and rows of a table that are no measurements: codes for missing values, and rows of totals."""

import re
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from ssmbc._data.codes import find_codes
from ssmbc._data.frame import Frame
from ssmbc._data.missing import blank_column
from ssmbc._data.totals import find_summary_row
from ssmbc._data.wording import name_row
from ssmbc._typing import Bools, Floats
from ssmbc.exceptions import FeatureError, InputError

_MAX_NAMED = 5
_SUMMARY_NAME = re.compile(r"\W*((grand|sub|overall|column)\W?)?(totals?|sums?|means?|average|avg|all)\W*", re.I)


def refuse_codes(
    frame: Frame, names: Sequence[Hashable], X: Floats, low: Floats, high: Floats, is_measured: Bools
) -> None:
    """Raise for values that look like codes, in the columns on which ``missing=`` has not had the last word."""
    if frame.missing.get(None) == ():
        return
    is_checked = is_measured & [str(name) not in frame.missing for name in names] if frame.missing else is_measured
    found = find_codes(X, low, high, is_checked)
    if not found:
        return
    codes = {names[at]: [_as_written(value) for value in values] for at, values in found.items()}

    # The two values of missing= that settle it. Both keep what it said so far.
    declared = _list_declared(frame, names)
    if_real = {name: [] for name in codes} | declared if frame.missing else []
    is_real_elsewhere = np.isin(np.delete(X, list(found), axis=1), np.concatenate(list(found.values()))).any()
    if is_real_elsewhere or frame.missing.keys() - {None}:
        if_codes: object = declared | {name: declared.get(name, []) + values for name, values in codes.items()}
    else:
        distinct = dict.fromkeys(code for values in codes.values() for code in values)
        if_codes = [*map(_as_written, frame.missing.get(None, ())), *distinct]

    where = ", ".join(f"{name!r} holds {' and '.join(map(str, codes[name]))}" for name in list(codes)[:_MAX_NAMED])
    more = f", and {len(codes) - _MAX_NAMED} more columns do too" if len(codes) > _MAX_NAMED else ""
    raise FeatureError(
        f"Column {where}{more}, far from the other values. That may be a code for 'not measured'. Pass "
        f"missing={if_codes!r} if it is, or missing={if_real!r} if it is a measurement."
    )


def refuse_summary_rows(frame: Frame, X: Floats, is_measured: Bools) -> None:
    """Raise for a row of totals or means."""
    found = find_summary_row(X, is_measured, partial(_is_called_a_summary, frame))
    if found is None:
        return
    row, kind = found
    index = frame.data.index
    remedy = f"data.drop(index=[{index[[row]].tolist()[0]!r}])"
    if not index.is_unique:
        remedy = f"data[numpy.arange(len(data)) != {row}]"
    raise InputError(
        f"The values in {name_row(index, row)} are the {kind} of other rows, so it is no case of its own. Leave out "
        f"every such row, as with {remedy}."
    )


def _is_called_a_summary(frame: Frame, row: int) -> bool:
    """Whether the row, and no other, has a word such as "Total" in the index or in a cell."""
    data = frame.data
    places = [data.index, *(data.iloc[:, at].array for at, dtype in enumerate(data.dtypes) if dtype.kind in "OU")]
    return any(
        isinstance(place[row], str) and _SUMMARY_NAME.fullmatch(place[row]) and (place == place[row]).sum() == 1
        for place in places
    )


def _list_declared(frame: Frame, names: Sequence[Hashable]) -> dict[Hashable, list[object]]:
    """What ``missing=`` said so far, column by column."""
    if None not in frame.missing:
        return {frame.names[str(name)]: [*map(_as_written, codes)] for name, codes in frame.missing.items()}
    codes = frame.missing[None]
    columns = (frame.raw_column(name) for name in names if name in frame)
    return {c.name: [*map(_as_written, codes)] for c in columns if blank_column(c, codes).count() < c.count()}


def _as_written(code: float | str) -> object:
    """A code as a person would type it: -999, or -99.9 whatever the column's precision."""
    if isinstance(code, str):
        return code
    if code.is_integer():
        return int(code) if abs(code) < 1e15 else code
    return float(str(np.float32(code))) if float(np.float32(code)) == code else code
