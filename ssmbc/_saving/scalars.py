"""The single values that a label, a column name or an index can hold beyond JSON's own, each as a list of parts."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import pandas as pd


class Scalar(NamedTuple):
    """A type, how to take a value apart, and how to make it again from the parts."""

    kind: type
    split: Callable[[Any], list[Any]]
    join: Callable[..., Any]


def _as_text(value: Any) -> list[Any]:
    return [str(value)]


# A subclass comes before its base: NaT is a datetime, and a datetime is a date.
SCALARS: dict[str, Scalar] = {
    "float": Scalar(float, _as_text, float),
    "na": Scalar(type(pd.NA), lambda _: [], lambda: pd.NA),
    "nat": Scalar(type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "timestamp": Scalar(datetime.datetime, _as_text, pd.Timestamp),
    "date": Scalar(datetime.date, _as_text, datetime.date.fromisoformat),
    "time": Scalar(datetime.time, _as_text, datetime.time.fromisoformat),
    "timedelta": Scalar(datetime.timedelta, _as_text, pd.Timedelta),
    "period": Scalar(pd.Period, lambda value: [str(value.start_time), value.freqstr], pd.Period),
    "interval": Scalar(pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    "decimal": Scalar(Decimal, _as_text, Decimal),
    "uuid": Scalar(UUID, _as_text, UUID),
    "bytes": Scalar(bytes, lambda value: [value.hex()], bytes.fromhex),
    "range": Scalar(range, lambda value: [value.start, value.stop, value.step], range),
    "tuple": Scalar(tuple, list, lambda *items: items),
}
