"""How the format describes one named value, and the check of a file's values against such descriptions."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ssmbc._saving.placeholders import NO_ROWS

DTYPES: dict[type, str] = {float: "float64", int: "int64", bool: "bool", str: "str"}
DTYPES |= {np.uint8: "uint8", np.int32: "int32", np.float32: "float32"}
RULES: dict[str, Callable[[np.ndarray, float, float], Any]] = {
    "distinct": lambda values, low, high: len(np.unique(values)) == values.size,
    "ascending": lambda values, low, high: (np.diff(values) > 0).all(),
    "covering": lambda values, low, high: len(np.unique(values[values >= 0])) == high,
    "offsets": lambda values, low, high: (values[0], values[-1]) == (low, high - 1) and (np.diff(values) >= 0).all(),
}
Sizes = dict[str, int]


class Entry(NamedTuple):
    """One named value of a file.

    Attributes
    ----------
    kind : type
        One of ``DTYPES`` makes it an array, which for ``str`` holds text. A value of any other type is in the header.
    shape : str
        A size for each axis, such as ``"components numeric+discrete"``; none for a single value. A name means one
        number throughout a file. Shapes that differ in their number of axes may be given as ``"a b | a b b"``.
    within : str or tuple of str
        ``"low:high"`` for integers, as in a slice and with either end open; or the texts that may occur.
    rule : str
        One of ``RULES``.
    optional : bool
        Whether a file may lack it. It is then None.
    per_row : bool
        Whether it has a value for each row, or gives away some rows. ``rows=False`` leaves it out.
    since, default
        The version that added it, and the value that earlier ones implied, which fills an array.
    """

    kind: type
    shape: str = ""
    within: str | tuple[str, ...] = ()
    rule: str = ""
    optional: bool = False
    per_row: bool = False
    since: int = 2
    default: Any = None

    @property
    def is_array(self) -> bool:
        """Whether it is a member of the archive, and not a part of the header."""
        return self.kind in DTYPES

    def convert(self, value: Any) -> Any:
        """``value`` as a file holds it."""
        if not self.is_array or value is None or value is NO_ROWS:
            return value
        return np.asarray(value, dtype=DTYPES[self.kind], order="C")

    def axes(self, value: Any) -> list[tuple[str, int]]:
        """Each of the value's axes: its declared size, and its length."""
        lengths = np.shape(value) if self.is_array else (len(value),) if self.shape else ()
        for shape in self.shape.split("|"):
            if len(shape.split()) == len(lengths):
                return list(zip(shape.split(), lengths, strict=True))
        raise ValueError(f"it has {len(lengths)} axes, and should have the shape ({self.shape})")


def evaluate(size: str, sizes: Sizes) -> int:
    """A sum of products of names and numbers, such as ``"blocks*numeric-numeric"``."""
    return sum(
        int(f"{sign}1") * math.prod(int(name) if name.isdigit() else sizes[name] for name in product.split("*"))
        for sign, product in re.findall(r"([-+]?)([^-+]+)", size)
    )


def measure(entries: Mapping[str, Entry], values: Mapping[str, Any]) -> Sizes:
    """The number that each name in a shape stands for."""
    return {
        size: length
        for name, value in values.items()
        if value is not None and value is not NO_ROWS
        for size, length in entries[name].axes(value)
        if size.isidentifier()
    }


def fill_defaults(entries: Mapping[str, Entry], values: dict[str, Any], sizes: Sizes, version: int) -> None:
    """Give the records that a file of this ``version`` holds the fields that were added later."""
    records = {name.rpartition(".")[0] for name, value in values.items() if value is not None}
    for name, entry in entries.items():
        if version < entry.since and entry.default is not None and name.rpartition(".")[0] in records:
            shape = [evaluate(size, sizes) for size in entry.shape.split()]
            values[name] = entry.convert(np.full(shape, entry.default)) if entry.is_array else entry.default


def check_values(entries: Mapping[str, Entry], values: Mapping[str, Any], sizes: Sizes) -> None:
    """Raise a ValueError that names the first value which is not as declared."""
    for name, entry in entries.items():
        try:
            _check(entry, values.get(name), sizes)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None


def _check(entry: Entry, value: Any, sizes: Sizes) -> None:
    if (value is None and entry.optional) or (value is NO_ROWS and entry.per_row):
        return
    if value is None or value is NO_ROWS:
        raise ValueError("it is missing")
    if not issubclass(type(value), np.ndarray if entry.is_array else entry.kind):
        raise ValueError(f"it is a {type(value).__name__}")
    if entry.is_array and not (value.dtype.kind == "U" if entry.kind is str else value.dtype == DTYPES[entry.kind]):
        raise ValueError(f"its dtype is {value.dtype}, and should be {DTYPES[entry.kind]}")
    for size, length in entry.axes(value):
        if length != evaluate(size, sizes):
            raise ValueError(f"an axis has length {length}, and {size} is {evaluate(size, sizes)}")
    if isinstance(entry.within, str):
        ends = zip(entry.within.split(":"), (-math.inf, math.inf), strict=True)
        low, high = (evaluate(end, sizes) if end else unbounded for end, unbounded in ends)
        if value.size and not (low <= value.min() and value.max() < high):
            raise ValueError(f"its values must be from {low} and below {high}")
        if entry.rule and not RULES[entry.rule](value, low, high):
            raise ValueError(f"its values must be {entry.rule}")
    elif entry.within and not np.isin(value, entry.within).all():
        raise ValueError(f"its values must be among {entry.within}")
