"""From all the columns that a formula takes in to those that are modeled, before any is made dense."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from ssmbc._data.cells import Cells
from ssmbc._data.counts.choosing import choose_columns
from ssmbc._data.counts.detection import may_be_reads
from ssmbc._data.counts.reads import Reads, read_totals
from ssmbc._data.counts.variables import Variables, gather, locate, read_block
from ssmbc._data.frame import Frame
from ssmbc._data.terms import Resolved
from ssmbc._data.wording import did_you_mean
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import OptionError


class Narrowed(NamedTuple):
    """A formula's terms without the columns that were not chosen, and what is kept of all."""

    resolved: Resolved
    reads: Reads | None = None
    variables: Variables | None = None


def read_depth(depth: Any, frame: Frame, label: Hashable | None) -> tuple[bool | None, Hashable | None]:
    """Whether ``depth=`` declares reads, or None if it leaves that open; and the column of totals that it names."""
    if isinstance(depth, bool | np.bool_):
        return bool(depth), None
    if isinstance(depth, str) and depth == "auto":
        return None, None
    if not isinstance(depth, str | int) or depth not in frame or frame.names[str(depth)] == label:
        shown = repr(depth) if np.ndim(depth) == 0 else f"<{type(depth).__name__}>"
        hint = did_you_mean(depth, frame.names) if isinstance(depth, str) else ""
        raise OptionError(
            f'depth={shown} is not possible.{hint} Use "auto", True, False, or the name of the column that holds '
            "each row's total."
        )
    return True, frame.names[str(depth)]


def narrow(
    resolved: Resolved,
    frame: Frame,
    cells: Cells | None,
    declared: Collection[Hashable],
    wanted: bool | None,
    total: Hashable | None,
) -> Narrowed:
    """Find any reads among the plain columns, and choose among very many. One that the formula names always stays."""
    names = [term.name for term in resolved.terms if not term.factors and term.name not in declared]
    if cells is not None:
        names = [name for name, at in zip(names, cells.find(names), strict=True) if at >= 0]
    is_sparse = cells is not None and issparse(cells.matrix)

    def read(rows: Ints, columns: Ints) -> Floats:
        probed = [names[at] for at in columns]
        table = locate(frame, cells, probed)
        return read_block(
            table if len(rows) == len(table.data) else Frame(table.data.iloc[rows], table.missing), probed
        )

    if not (wanted or is_sparse or (wanted is None and may_be_reads((len(frame.data), len(names)), read))):
        return Narrowed(resolved)

    totals = None if total is None else read_totals(frame, total)
    choice, matrix, libraries = choose_columns(gather(frame, cells, names), np.ones(len(names), bool), wanted, totals)
    if choice.depth is None and not (is_sparse and len(choice.kept) < len(names)):
        return Narrowed(resolved)
    left_out = resolved.swept_in.intersection(names).difference(names[at] for at in choice.kept)
    resolved = resolved._replace(terms=[term for term in resolved.terms if term.name not in left_out])
    if choice.depth is None:
        return Narrowed(resolved, None, Variables.of(names, matrix, None))
    counted = tuple(names[at] for at in choice.counted)
    return Narrowed(resolved, Reads(counted, total, choice.depth), Variables.of(counted, matrix, libraries))
