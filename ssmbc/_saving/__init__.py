"""The file that keeps a fit, as plain data that knows none of our classes. docs/saving.md describes the format."""

from ssmbc._saving.archive import Contents, read_file, reading, write_file
from ssmbc._saving.format import entries_of
from ssmbc._saving.nested import pack_model, unpack_model
from ssmbc._saving.placeholders import NO_ROWS, Omitted, Part

__all__ = [
    "NO_ROWS",
    "Contents",
    "Omitted",
    "Part",
    "entries_of",
    "pack_model",
    "read_file",
    "reading",
    "unpack_model",
    "write_file",
]
