"""The file that keeps a fit: JSON and NumPy arrays in a ZIP archive. docs/saving.md describes the format."""

from ssmbc._saving.archive import read_fit, write_fit
from ssmbc._saving.classes import Omitted

__all__ = ["Omitted", "read_fit", "write_fit"]
