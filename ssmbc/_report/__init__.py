"""Printed summaries: titled tables and notes, as text, HTML or LaTeX."""

from ssmbc._report.summary import Summary
from ssmbc._report.table import Table, list_names

__all__ = ["Summary", "Table", "list_names"]
