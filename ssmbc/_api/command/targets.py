"""Which files the command may write: new ones, and its own earlier ones if nobody's labels are lost with them."""

from argparse import Namespace
from collections.abc import Generator, Hashable, Iterable, Mapping, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._api.command.escaping import unescape
from ssmbc._api.command.h5ad import is_h5ad, read_h5ad
from ssmbc._api.command.reading import (
    BLANKS,
    EXCEL,
    PARQUET,
    UNREAD,
    Sheet,
    as_cells,
    name_columns,
    separator_of,
)
from ssmbc._data.cells import PREFIX, is_result
from ssmbc._report.page import check_report_target
from ssmbc._runtime.files import check_target
from ssmbc._saving.archive import check_save_target
from ssmbc._typing import Bools
from ssmbc.exceptions import FileError

REMEDY = "Give another name, or delete that file first."
ROUNDING = 1e-6  # by which two probabilities may differ and be a tie, in single precision
CHUNK_ROWS = 50_000  # of an earlier output, which need not fit in memory

Links = Sequence[tuple[Hashable, Hashable]]  # each name with one that its rows may have as their class


def check_targets(targets: Mapping[str, Path | None], inputs: list[Path | None]) -> None:
    """Refuse, before any work, the paths that could not or must not be written. ``targets`` are by flag."""
    taken = dict.fromkeys(filter(None, inputs), "the input")
    for flag, path in targets.items():
        if path is None:
            continue
        for other, owner in taken.items():
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise FileError(f"{flag} {path} would overwrite {owner}. Give another name.")
            if path.resolve().is_relative_to(other.resolve()):
                raise FileError(f"{flag} {path} is inside {owner}. Give a name outside that folder.")
        check_target(path)
        if flag == "--out" and path.suffix.lower() in EXCEL + PARQUET + UNREAD:
            raise FileError(f"--out writes CSV, so name the file {path.with_suffix('.csv')}.")
        if flag == "--report":
            check_report_target(path)
        if flag == "--save":
            check_save_target(path)
        taken[path] = f"the file of {flag}"


def refuse_lost_labels(
    args: Namespace, label: Hashable | None, columns: pd.Index, sheets: Iterable[Sheet], links: Links
) -> None:
    """Refuse a file at ``--out`` that is no earlier output, or that holds a label which the input's ``sheets`` lack.

    Rows are matched by their position, or else by their other cells: the input may be corrected, or be sorted anew.
    A label that a fit was given is not lost if the input now has another one in a row with the same cells. That fit
    wrote either this file, or the input.
    """
    if args.out is None or not args.out.exists() or not args.out.stat().st_size:
        return
    with closing(_read_output(args)) as parts:
        head = next(parts)
    if not {PREFIX + name for name in ("class", "labeled", "uncertainty", "outlier")} <= set(head):
        raise FileError(f"--out {args.out} would overwrite a file that is not an earlier output of --out. {REMEDY}")
    label = "" if label is None else str(label)  # no column is called ""
    labels = [label, *(name for name in head if name != label and _may_hold_labels(head, name, label, columns))]
    others = [name for name in head if name in columns and name not in labels]
    markers = ["?", "-1", *BLANKS] if getattr(args, "unlabeled", None) is None else ["", "#N/A", *args.unlabeled]
    corrected = (_with_corrections(part, label) for part in _read_output(args))
    if (old := _list_labels(corrected, labels, others, markers)).empty:
        return
    inputs = (_by_name(pd.concat([sheet.cells, sheet.results], axis=1), args) for sheet in sheets)
    new = _list_labels(inputs, labels, others, markers)
    n_before, n_now = (old["row_key"].map(each["row_key"].value_counts()) for each in (old, new))
    given, later = _respell(old["label"]), old["row_key"].map(new.groupby("row_key")["fitted_as"].first())
    is_class = given.isin(_list_classes(head))  # so it stands for no other in this file, whatever it once did
    was_fitted = (given == old["fitted_as"]) | (~is_class & _leads_to(given, old["fitted_as"], links))
    old = old[~((was_fitted | _leads_to(given, later, links)) & (n_now >= n_before) & bool(others))]
    by_position, by_cells = (old[~old[key].isin(new[key])] for key in ("position_key", "cells_key"))
    if len(lost := min(by_cells, by_position, key=len)):
        column, text, row = lost.iloc[0][["column", "label", "row"]]
        place = f"row {row}" if column == label else f"row {row} of column {column!r}"
        raise FileError(
            f"--out {args.out} holds labels that the input lacks, such as {text!r} in {place}. To use them, put "
            f"them in the label column of the table that you fit. {REMEDY}"
        )


def _read_output(args: Namespace) -> Generator[pd.DataFrame, None, None]:
    layout: dict[str, Any] = {"header": None, "dtype": str, "keep_default_na": False, "encoding_errors": "replace"}
    try:
        if is_h5ad(args.out):
            yield _by_name(as_cells(read_h5ad(args.out, only_obs=True)[0]), args)
            return
        with pd.read_csv(args.out.absolute(), sep=separator_of(args.out), chunksize=CHUNK_ROWS, **layout) as chunks:
            first = next(chunks)
            for chunk in chain([first.iloc[1:]], chunks):
                yield _by_name(chunk.fillna("").set_axis(first.iloc[0].tolist(), axis=1), args)
    except Exception as error:  # each compression has its own kinds
        raise FileError(f"--out {args.out} is not an earlier output, or is damaged ({error}). {REMEDY}") from error


def _by_name(cells: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    """The cells as a fit reads them, each column under a name of its own."""
    cells = cells.set_axis(name_columns(cells.columns, args), axis=1)
    return cells.loc[:, ~cells.columns.duplicated()].apply(unescape, args=(args,))


def _may_hold_labels(output: pd.DataFrame, name: str, label: str, input_columns: pd.Index) -> bool:
    """Whether a column gave the earlier fit its labels, or is one that the input lacks and no measurement."""
    if is_result(name):
        return False
    if name not in input_columns:
        return bool(pd.to_numeric(output[name].str.replace(",", ""), errors="coerce").isna().any())
    labeled = output[output[PREFIX + "labeled"].str.lower() == "true"]
    if np.any(labeled.get(label, "") == "") and (labeled[name] != "").all() and (output[name] == "").any():
        return len(labeled) > 0  # the labels were not in ``label``, and parents or former names are not the classes
    return len(labeled) > 0 and _respell(labeled[name]).equals(_respell(labeled[PREFIX + "class"]))


def _list_classes(output: pd.DataFrame) -> pd.Series:
    return _respell(output.filter(regex=f"^{PREFIX}p_").columns.to_series().str.removeprefix(PREFIX + "p_"))


def _leads_to(labels: pd.Series, classes: pd.Series, links: Links) -> Bools:
    """Whether each label is that row's class, or leads to it by a chain of ``links``."""
    names = _respell(pd.Series([str(name) for link in links for name in link], dtype=str)).tolist()
    steps, found = list(zip(names[::2], names[1::2], strict=True)), {(name, name) for name in labels.unique()}
    while further := {(label, after) for label, name in found for before, after in steps if before == name} - found:
        found |= further
    return np.array([pair in found for pair in zip(labels, classes, strict=True)], dtype=bool)


def _with_corrections(output: pd.DataFrame, label: str) -> pd.DataFrame:
    """The output, with each class as a label if someone has typed it over the one whose uncertainty the row has."""
    posterior = output.filter(regex=f"^{PREFIX}p_").apply(pd.to_numeric, errors="coerce")
    names, classes = _list_classes(output), output[PREFIX + "class"]
    gaps = posterior.sub(1 - pd.to_numeric(output[PREFIX + "uncertainty"], errors="coerce"), axis=0).abs()
    is_named = _respell(classes).to_numpy()[:, None] == names.to_numpy()
    is_own = (is_named & gaps.le(gaps.min(axis=1) + ROUNDING, axis=0)).any(axis=1)
    is_typed = ~is_own & classes.str.fullmatch(r"(?!unknown(_\d+)?$).+") & (len(names) > 0)
    output = output.copy(deep=False)
    output[label] = classes.where(is_typed, output.get(label, ""))
    output[PREFIX + "labeled"] = output[PREFIX + "labeled"].mask(is_typed, "")
    return output


def _list_labels(
    parts: Iterable[pd.DataFrame], labels: list[str], others: list[str], markers: list[str]
) -> pd.DataFrame:
    """A row for each label in the columns ``labels``.

    Two keys tie it to its position, and to the ``others``. ``row_key`` is the same whatever the label is.
    ``fitted_as`` is the row's class, if it had a label in the fit that wrote the table.
    """
    found, n_rows = [], 0
    for part in parts:
        part = part.reindex(columns=[*labels, *others, PREFIX + "class", PREFIX + "labeled"], fill_value="").astype(str)
        part.index = pd.RangeIndex(len(part)) + n_rows + 1
        n_rows += len(part)
        for name in labels:
            rows = part[~_respell(part[name]).isin(_respell(pd.Series(markers, dtype=str)))]
            entries = {
                "column": name,
                "label": rows[name],
                "row": rows.index,
                "row_key": _hash(rows[others].apply(_respell).assign(**{name: name})),
                "fitted_as": _respell(rows[PREFIX + "class"]).where(rows[PREFIX + "labeled"].str.lower() == "true"),
            }
            found.append(pd.DataFrame(entries))
    listed = pd.concat(found, ignore_index=True)
    keys = listed.assign(label=_respell(listed["label"]))
    keys["copy"] = keys.groupby(["row_key", "label"]).cumcount()
    return listed.assign(
        position_key=_hash(keys[["column", "row", "label"]]), cells_key=_hash(keys[["row_key", "label", "copy"]])
    )


def _respell(cells: pd.Series) -> pd.Series:
    """One spelling for each number, whatever program has saved it since: 1 and 1.0, or 0.3 and 0.30000000000000004."""
    numbers = pd.to_numeric(cells, errors="coerce").dropna()
    respelled = cells.str.strip().astype(object)
    respelled[numbers.index] = [f"{number:.12g}" for number in numbers.tolist()]
    return respelled


def _hash(table: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(table, index=False)
