"""The ZIP archive: written whole or not at all, and checked as it is read."""

import json
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ssmbc._runtime.files import check_target, drafting
from ssmbc._saving.entry import check_values, fill_defaults, measure
from ssmbc._saving.format import FORMAT, FORMAT_VERSION, METHODS, entries_of
from ssmbc._saving.header import JOINS, decode, encode, keep_options
from ssmbc._saving.placeholders import NO_ROWS
from ssmbc._saving.version1 import migrate
from ssmbc.exceptions import FileError, InputError

HEADER, ARRAY = "manifest.json", "arrays/{}.npy"
ZIP_NAME_OFFSET = 30  # where an archive has the name of its first member, which the content follows


class Contents(NamedTuple):
    """A method's name, its estimator's options, and the format's entries by name: None if absent, or ``NO_ROWS``."""

    method: str
    options: dict[str, Any]
    values: dict[str, Any]
    has_rows: bool


def write_file(path: str | os.PathLike[str], contents: Contents) -> None:
    """Save a fit, once it is certain to load."""
    entries = entries_of(contents.method)
    with _explaining("The fit holds something that would not load. If that is its index, reset it and fit again."):
        values = {name: entries[name].convert(value) for name, value in contents.values.items() if value is not None}
        sizes = measure(entries, values)
        sizes.setdefault("rows", int(np.sum(values.get("tally.sizes", 0))))
        kept = {name: value for name, value in values.items() if contents.has_rows or not entries[name].per_row}
        arrays = {name: value for name, value in kept.items() if entries[name].is_array}
        header = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "written_by": version("ssmbc"),
            "method": contents.method,
            "sizes": sizes,
            "arrays": list(arrays),
            "left_out": [name for name in values if name not in kept],
            "options": encode(keep_options(contents.options), arrays),
            "values": {name: encode(value, arrays) for name, value in kept.items() if not entries[name].is_array},
        }
        text = json.dumps(header, allow_nan=False)
        _unpack(json.loads(text), arrays.__getitem__)
    target = Path(path).expanduser().resolve()
    check_save_target(target)
    with drafting(target) as draft, draft.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), text)
        for name, array in arrays.items():
            with archive.open(ARRAY.format(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def check_save_target(path: Path) -> None:
    """Refuse a path that cannot be written, or that holds something other than a saved fit."""
    check_target(path)
    if path.exists() and not _is_replaceable(path):
        raise FileError(f"{path} exists, and is not a saved fit. Give another name, or delete that file first.")


def read_file(path: str | os.PathLike[str]) -> Contents:
    """What a file of any version holds, checked against the present format."""
    with Path(path).expanduser().open("rb") as file, reading(path), zipfile.ZipFile(file) as archive:
        header = json.loads(archive.read(HEADER))
        if header["format"] != FORMAT:
            raise ValueError("it has another format")
        if header["format_version"] == 1:
            method, options, values = migrate(header, partial(_read_array, archive))
            entries = entries_of(method)
            check_values(entries, values, measure(entries, values))
            return Contents(method, options, values, has_rows=True)
        if header["format_version"] > FORMAT_VERSION or header["method"] not in METHODS:
            raise FileError(
                f"{path} has format version {header['format_version']} and the method {header.get('method')!r}. ssmbc "
                f"{version('ssmbc')} reads up to version {FORMAT_VERSION}, and the methods {', '.join(METHODS)}. "
                f"Upgrade ssmbc to the {header.get('written_by')} that wrote it, or later."
            )
        return _unpack(header, partial(_read_array, archive))


def reading(path: str | os.PathLike[str]) -> AbstractContextManager[None]:
    """Inside it, whatever goes wrong is the fault of this file."""
    return _explaining(f"{path} is cut off, damaged, or not a file written by res.save().")


def _unpack(header: dict[str, Any], read_array: Callable[[str], np.ndarray]) -> Contents:
    def read_described(name: str, dtype: str, shape: list[int]) -> np.ndarray:
        array = read_array(name)
        if (array.dtype.str, list(array.shape)) != (dtype, shape):
            raise ValueError(f"{name}: it should have the dtype {dtype} and the shape {shape}")
        return array

    entries = entries_of(header["method"])
    joins = {**JOINS, "array": read_described}
    values: dict[str, Any] = dict.fromkeys(entries) | dict.fromkeys(header["left_out"], NO_ROWS)
    values |= {name: read_array(name) for name in header["arrays"]}
    values |= {name: decode(value, joins) for name, value in header["values"].items()}
    sizes = {"modeled": header["sizes"]["features"]} | header["sizes"]  # the same, in format 2
    fill_defaults(entries, values, sizes, header["format_version"])
    check_values(entries, values, sizes)
    return Contents(header["method"], decode(header["options"], joins), values, has_rows=not header["left_out"])


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(ARRAY.format(name)) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # reading to the end is also what checks the CRC
            raise ValueError(f"{name}: it is longer than its shape")
    return np.asarray(array, order="C")


@contextmanager
def _explaining(complaint: str) -> Iterator[None]:
    """Turn whatever a parser raises into one error."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise FileError(f"{complaint} ({type(error).__name__}: {error})") from error


def _is_replaceable(path: Path) -> bool:
    """Whether the file is empty, or starts as a saved fit does. One that was cut off still does."""
    start = (HEADER + json.dumps({"format": FORMAT}).removesuffix("}")).encode()
    with path.open("rb") as file:
        head = file.read(ZIP_NAME_OFFSET + len(start))
    return not head or head[ZIP_NAME_OFFSET:] == start
