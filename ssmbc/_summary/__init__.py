"""Printed summaries: titled tables and notes, as text, HTML or LaTeX."""

from ssmbc._summary.summary import Summary
from ssmbc._summary.table import Table, list_names

__all__ = ["Summary", "Table", "list_names"]
