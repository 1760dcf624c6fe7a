"""``ssmbc fit`` and ``ssmbc predict``: file -> the library -> files."""

import sys
from argparse import Namespace
from collections.abc import Hashable, Iterable
from contextlib import ExitStack
from itertools import chain
from typing import Any

import pandas as pd

from ssmbc._api.command.arguments import FIT_FLAGS, number_or_text
from ssmbc._api.command.folder import as_sheets, as_values, connect, read_folder
from ssmbc._api.command.reading import BLANKS, EXCEL, PREFIX, Sheet, as_cells, read_sheet, refuse_errors
from ssmbc._api.command.targets import check_targets, refuse_lost_labels
from ssmbc._api.command.writing import write_table
from ssmbc._api.fit import fit
from ssmbc._api.load import load
from ssmbc._data.covariates import read_adjust
from ssmbc._data.terms import Resolved, resolve_formula
from ssmbc._methods.common.results import Results
from ssmbc._runtime.files import drafting
from ssmbc.exceptions import FormulaError


def fit_table(args: Namespace) -> None:
    """Fit, write the files that were asked for, and print the summary."""
    check_targets({"--out": args.out, "--report": args.report, "--save": args.save}, [args.table])
    options = {name: value for name in FIT_FLAGS if (value := getattr(args, name)) is not None}
    with connect(args), ExitStack() as drafts:
        res, parts = (_fit_folder if args.table.is_dir() else _fit_file)(args, options)
        if args.out:
            write_table(drafts.enter_context(drafting(args.out)), parts, args)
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
    label = res.model_data.design.label
    sheets: Iterable[Sheet]
    if args.table.is_dir():
        table = read_folder(args)
        refuse_lost_labels(args, label, table.columns, as_sheets(table, args))
        sheets = as_sheets(table, args)
    else:
        sheet = read_sheet(args)
        sheets = [sheet]
        refuse_lost_labels(args, label, sheet.values.columns, sheets)
    with drafting(args.out) as draft:
        parts = (_beside(sheet.cells, _predict(res, sheet, args)) for sheet in sheets)
        write_table(draft, parts, args)


def _fit_file(args: Namespace, options: dict[str, Any]) -> tuple[Results, Iterable[pd.DataFrame]]:
    """The fit, and the parts of the table for ``--out``."""
    sheet = read_sheet(args)
    formula = _read_formula(args, sheet.values.columns)
    refuse_lost_labels(args, formula.label, sheet.values.columns, [sheet])
    data = sheet.with_names(args, [args.groups], literal=[formula.label])
    refuse_errors(data, [formula.label], "--unlabeled", args.unlabeled)
    products = read_adjust(args.adjust, {name: name for name in data}, formula.label) if args.adjust else []
    read = [name for term in chain(formula.terms, *products) for name in term.columns]
    refuse_errors(data, [*read, args.groups], "--missing", args.missing)
    res = fit(args.formula, data, missing=_missing(args, data.columns, formula.label), **options)
    return res, [_beside(sheet.cells, res.to_frame())] if args.out else []


def _fit_folder(args: Namespace, options: dict[str, Any]) -> tuple[Results, Iterable[pd.DataFrame]]:
    table = read_folder(args)
    label = _read_formula(args, table.columns).label
    refuse_lost_labels(args, label, table.columns, as_sheets(table, args))
    res = fit(args.formula, as_values(table, args, label), missing=_missing(args, table.columns, label), **options)
    results = res.to_frame()
    both = table.assign(**{PREFIX + name: results[name] for name in results.columns})
    width = len(table.columns)
    parts = (part.compute() for part in both.to_delayed())
    return res, (pd.concat([as_cells(part.iloc[:, :width]), part.iloc[:, width:]], axis=1) for part in parts)


def _predict(res: Results, sheet: Sheet, args: Namespace) -> pd.DataFrame:
    # A category such as 01 must not become a number just because these rows hold no other kind.
    design = res.model_data.design
    features = [*design.features, *(design.covariates.factors if design.covariates else ())]
    named = [str(name) for each in features if str in map(type, each.levels or ()) for name in each.term.columns]
    literal = [str(name) for each in features if {*BLANKS} & {*(each.levels or ())} for name in each.term.columns]
    data = sheet.with_names(args, named, literal)
    read = [str(name) for each in features for name in each.term.columns]
    refuse_errors(data, read, "--missing", [*(args.missing or ()), *chain(*design.missing.values())])
    data = data.mask(data.isin(args.missing)) if args.missing else data
    classes, posterior = res.predict(data, args.reject), res.predict_proba(data, args.reject)
    columns = {
        "class": classes.cat.rename_categories(str).astype("string"),
        "labeled": False,
        "uncertainty": (1 - posterior.max(axis=1)).clip(lower=0),
        "outlier": ~classes.isin(res.classes),
    }
    return pd.concat([pd.DataFrame(columns), posterior.add_prefix("p_")], axis=1)


def _read_formula(args: Namespace, columns: pd.Index) -> Resolved:
    try:
        return resolve_formula(args.formula, columns)
    except FormulaError as error:
        if args.table.suffix.lower() in EXCEL and not args.sheet:
            raise FormulaError(f"{error}\nThis is the first sheet; --sheet NAME reads another.") from error
        raise


def _missing(args: Namespace, columns: pd.Index, label: Hashable | None) -> Any:
    """``--missing`` and ``--missing-in``, as the option of ``fit``."""
    if not args.missing_in:
        return args.missing
    codes = {} if args.missing is None else {name: list(args.missing) for name in columns if name != label}
    for name, *values in args.missing_in:
        codes.setdefault(name, []).extend(map(number_or_text, values))
    return codes


def _beside(cells: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([cells, results.add_prefix(PREFIX)], axis=1)
