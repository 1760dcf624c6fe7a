"""The ZIP archive: written whole or not at all, and checked as it is read."""

import json
import os
import secrets
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ssmbc._data import ModelData
from ssmbc._data.safety import require_safe_terms
from ssmbc._saving.decode import decode
from ssmbc._saving.encode import Encoder
from ssmbc.exceptions import FileError, InputError

FORMAT, FORMAT_VERSION = "ssmbc", 1
MANIFEST, ARRAY = "manifest.json", "arrays/{:d}.npy"


def write_fit(path: str | os.PathLike[str], data: ModelData, estimator: Any) -> None:
    """Save a fit, once it is certain to load."""
    encoder = Encoder()
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": version("ssmbc")}
    text = json.dumps(header | {"data": encoder.encode(data), "estimator": encoder.encode(estimator)}, allow_nan=False)
    with _explaining("The fit holds something that would not load. If that is its index, reset it and fit again."):
        _restore(json.loads(text), encoder.arrays.__getitem__)
    with _replacing(Path(path).expanduser().resolve()) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), text)
        for number, array in enumerate(encoder.arrays):
            with archive.open(ARRAY.format(number), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_fit(path: str | os.PathLike[str]) -> tuple[ModelData, Any]:
    """The data and the fitted estimator in a file."""
    complaint = f"{path} is cut off, damaged, or not a file written by res.save()."
    with Path(path).expanduser().open("rb") as file, _explaining(complaint), zipfile.ZipFile(file) as archive:
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] != FORMAT:
            raise FileError(complaint)
        if manifest["format_version"] > FORMAT_VERSION:
            raise FileError(
                f"{path} has format version {manifest['format_version']}, and ssmbc {version('ssmbc')} reads up to "
                f"version {FORMAT_VERSION}. Upgrade ssmbc to the {manifest.get('written_by')} that wrote it, or later."
            )
        # Reading a member to its end is what checks its CRC, and an array with a damaged header might stop short.
        return _restore(manifest, lambda at: np.load(BytesIO(archive.read(ARRAY.format(at))), allow_pickle=False))


def _restore(manifest: dict[str, Any], read_array: Callable[[int], np.ndarray]) -> tuple[ModelData, Any]:
    data = decode(manifest["data"], read_array)
    require_safe_terms(data.design)
    return data, decode(manifest["estimator"], read_array)


@contextmanager
def _explaining(complaint: str) -> Iterator[None]:
    """Turn whatever a parser raises into one error."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise FileError(f"{complaint} ({type(error).__name__}: {error})") from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path``, with its permissions, once all of it is on disk."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to save {path.name} in.")
    if path.exists() and not path.is_file():
        raise FileError(f"{path} is a folder or a device. Give the name of a file.")
    partial = path.with_name(f".ssmbc-{secrets.token_hex(8)}.tmp")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
