"""Files that are written whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ssmbc.exceptions import FileError


def check_target(path: Path) -> None:
    """Refuse a path at which no file can be written."""
    if path.exists() and not path.is_file():
        raise FileError(f"{path} is a folder or a device. Give the name of a file.")
    if not path.resolve().parent.is_dir():
        raise FileError(f"{path} is in a folder that does not exist.")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A path to write to, whose file takes the place and permissions of ``path`` if the block ends without error."""
    target = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".ssmbc-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
