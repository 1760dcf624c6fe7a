"""The table of ``--hierarchy``: a parent and one of its children in each row."""

import warnings
from argparse import Namespace
from collections.abc import Hashable, Iterable

from ssmbc._api.command.escaping import unescape
from ssmbc._api.command.reading import read_sheet
from ssmbc._api.command.workbook import ERRORS
from ssmbc.exceptions import FileError

# These flags describe the main table alone. The others say how its program saves any text.
_NO_FLAGS = {"skip_rows": 0, "sheet": 0, "id": None, "missing": None, "decimal": ".", "thousands": None}
_LAYOUT = (
    "The first row of --hierarchy must name the columns parent and child. --sep and --encoding hold for both files, "
    "and --skip-rows and --sheet for the table alone."
)


def read_children(args: Namespace, labels: Iterable[Hashable]) -> dict[Hashable, list[Hashable]]:
    """The option ``hierarchy`` of a fit. A name that is written as one of the ``labels`` is that label."""
    path, layout = args.hierarchy, Namespace(**vars(args) | _NO_FLAGS | {"table": args.hierarchy})
    try:
        sheet = read_sheet(layout)
    except FileError as error:
        raise FileError(f"{str(error).rstrip('.')}. {_LAYOUT}" if path.is_file() else error) from error
    cells = sheet.cells.set_axis(sheet.values.columns, axis=1)
    header = [name.casefold() for name in cells]
    if header.count("parent") == header.count("child") == 1:
        order = [header.index("parent"), header.index("child")]
    elif len(header) == 2:
        order = [1, 0] if header[0] == "child" or header[1] == "parent" else [0, 1]
    else:
        raise FileError(f"{path} has the columns {list(cells)}. {_LAYOUT}")
    parents, children = (unescape(cells.iloc[:, at], layout).str.strip() for at in order)
    pairs = list(zip(parents, children, strict=True))
    if not pairs or any({*map(str.casefold, pair)} == {"parent", "child"} for pair in pairs):
        raise FileError(f"{path} has no pair, or lines above its header. {_LAYOUT}")

    label_of = {str(label).strip(): label for label in labels}
    if not {"parent", "child"} & {*header}:
        if {*cells} & {*parents, *children, *label_of}:
            raise FileError(f"{path} starts with the pair {list(cells)}. Put a row with parent and child above it.")
        message = f"{path} is read with {list(cells)} as the names of its columns. If they are a pair, add a header."
        warnings.warn(message, stacklevel=1)
    children_of: dict[Hashable, list[Hashable]] = {}
    for row, (parent, child) in enumerate(pairs, start=1):
        if {parent, child} & {"", "#N/A", *ERRORS}:
            raise FileError(f"Row {row} of {path} has {parent!r} and {child!r}. Give a parent and a child in each row.")
        children_of.setdefault(label_of.get(parent, parent), []).append(label_of.get(child, child))
    return children_of
