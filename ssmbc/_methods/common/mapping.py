"""How an object becomes named values of the saved format, and back. Dots in a name lead into a record."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

Values = Mapping[str, Any]


class Mapper(Protocol):
    """The way between one attribute and its entries."""

    def write(self, value: Any) -> dict[str, Any]:
        """The entries of ``value``, by name."""

    def read(self, values: Values) -> Any:
        """The attribute, from all of a file's entries."""


@dataclasses.dataclass(frozen=True)
class SingleEntry:
    """An attribute that is one entry."""

    name: str

    def write(self, value: Any) -> dict[str, Any]:
        return {self.name: value}

    def read(self, values: Values) -> Any:
        value = values[self.name]
        return value.item() if isinstance(value, np.ndarray) and not value.ndim else value


class Record:
    """A dataclass or a named tuple, or None if the file has none of its entries.

    Each field is the entry ``prefix.field``. A keyword gives a field another entry's name, a mapper, or the class of
    a record that it holds.
    """

    def __init__(self, kind: Any, prefix: str, /, **fields: "str | type | Mapper") -> None:
        names = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else kind._fields
        self.kind = kind
        self.fields = {name: as_mapper(fields.get(name, f"{prefix}.{name}"), f"{prefix}.{name}") for name in names}

    def write(self, value: Any) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for name, field in self.fields.items():
            entries |= field.write(None if value is None else getattr(value, name))
        return entries

    def read(self, values: Values) -> Any:
        fields = {name: field.read(values) for name, field in self.fields.items()}
        return None if all(value is None for value in fields.values()) else self.kind(**fields)


class Each:
    """A tuple of records, whose entries have an item for each."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.names = list(record.write(None))

    def write(self, value: Any) -> dict[str, Any]:
        if value is None:
            return dict.fromkeys(self.names)
        items = list(map(self.record.write, value))
        return {name: [item[name] for item in items] for name in self.names}

    def read(self, values: Values) -> Any:
        lists = [values[name].tolist() if isinstance(values[name], np.ndarray) else values[name] for name in self.names]
        if lists[0] is None:
            return None
        return tuple(self.record.read(dict(zip(self.names, item, strict=True))) for item in zip(*lists, strict=True))


@dataclasses.dataclass(frozen=True)
class Tabulated:
    """A DataFrame on its row numbers, or None. Each column is the entry ``prefix.column``, in the format's order."""

    prefix: str
    index_name: str | None = None

    def write(self, value: pd.DataFrame | None) -> dict[str, Any]:
        return {} if value is None else {f"{self.prefix}.{name}": column.to_numpy() for name, column in value.items()}

    def read(self, values: Values) -> pd.DataFrame | None:
        start = f"{self.prefix}."
        names = [name for name, value in values.items() if name.startswith(start) and value is not None]
        columns = {name.removeprefix(start): values[name] for name in names}
        return pd.DataFrame(columns).rename_axis(self.index_name) if columns else None


def as_mapper(given: str | type | Mapper, prefix: str) -> Mapper:
    """The mapper that an entry's name, or a record's class, is short for."""
    if isinstance(given, str):
        return SingleEntry(given)
    return Record(given, prefix) if isinstance(given, type) else given
