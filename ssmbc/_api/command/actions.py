"""``ssmbc fit`` and ``ssmbc predict``: file -> the library -> files."""

import sys
from argparse import Namespace
from collections.abc import Hashable, Iterable
from contextlib import ExitStack
from typing import Any

import pandas as pd

from ssmbc._api.command.arguments import FIT_FLAGS
from ssmbc._api.command.folder import as_sheets, connect, read_folder
from ssmbc._api.command.reading import EXCEL, PREFIX, Sheet, read_sheet
from ssmbc._api.command.writing import check_targets, write_table
from ssmbc._api.fit import fit
from ssmbc._api.load import load
from ssmbc._data.terms import resolve_formula
from ssmbc._methods.common.results import Results
from ssmbc._runtime.files import drafting
from ssmbc.exceptions import FormulaError


def fit_table(args: Namespace) -> None:
    """Fit, write the files that were asked for, and print the summary."""
    check_targets({"--out": args.out, "--report": args.report, "--save": args.save}, [args.table])
    options = {name: value for name in [*FIT_FLAGS, "missing"] if (value := getattr(args, name)) is not None}
    with connect(args), ExitStack() as drafts:
        res, parts = (_fit_folder if args.table.is_dir() else _fit_file)(args, options)
        if args.out:
            write_table(drafts.enter_context(drafting(args.out)), parts, args.decimal, args.thousands)
        if args.report:
            res.report(drafts.enter_context(drafting(args.report)))
        summary = str(res.summary())
        if args.save:
            res.save(args.save, rows=res.has_rows)
    encoding = sys.stdout.encoding or "utf-8"
    print(summary.encode(encoding, "replace").decode(encoding))


def predict_table(args: Namespace) -> None:
    """Classify the table's rows with a saved fit."""
    check_targets({"--out": args.out}, [args.table, args.file])
    res = load(args.file)
    sheets = as_sheets(read_folder(args)) if args.table.is_dir() else [read_sheet(args)]
    with drafting(args.out) as draft:
        parts = (_beside(sheet.cells, _predict(res, sheet, args)) for sheet in sheets)
        write_table(draft, parts, args.decimal, args.thousands)


def _fit_file(args: Namespace, options: dict[str, Any]) -> tuple[Results, Iterable[pd.DataFrame]]:
    """The fit, and the parts of the table for ``--out``."""
    sheet = read_sheet(args)
    res = fit(args.formula, sheet.with_names([_find_label(args, sheet), args.groups], args.categorical), **options)
    return res, [_beside(sheet.cells, res.to_frame())] if args.out else []


def _fit_folder(args: Namespace, options: dict[str, Any]) -> tuple[Results, Iterable[pd.DataFrame]]:
    table = read_folder(args)
    res = fit(args.formula, table, **options)
    results = res.to_frame()
    sheets = as_sheets(table.assign(**{PREFIX + name: results[name] for name in results.columns}))
    width = len(table.columns)
    return res, (pd.concat([sheet.cells.iloc[:, :width], sheet.values.iloc[:, width:]], axis=1) for sheet in sheets)


def _predict(res: Results, sheet: Sheet, args: Namespace) -> pd.DataFrame:
    # A category such as 01 must not become a number just because these rows hold no other kind.
    design = res.model_data.design
    features = [*design.features, *(design.covariates.factors if design.covariates else ())]
    named = [str(name) for each in features if str in map(type, each.levels or ()) for name in each.term.columns]
    data = sheet.with_names(named, args.categorical)
    data = data.mask(data.isin(args.missing)) if args.missing else data
    classes, posterior = res.predict(data, args.reject), res.predict_proba(data, args.reject)
    columns = {
        "class": classes.cat.rename_categories(str).astype("string"),
        "labeled": False,
        "uncertainty": (1 - posterior.max(axis=1)).clip(lower=0),
        "outlier": ~classes.isin(res.classes),
    }
    return pd.concat([pd.DataFrame(columns), posterior.add_prefix("p_")], axis=1)


def _find_label(args: Namespace, sheet: Sheet) -> Hashable:
    try:
        return resolve_formula(args.formula, sheet.values.columns).label
    except FormulaError as error:
        if args.table.suffix.lower() in EXCEL and not args.sheet:
            raise FormulaError(f"{error}\nThis is the first sheet; --sheet NAME reads another.") from error
        raise


def _beside(cells: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([cells, results.add_prefix(PREFIX)], axis=1)
