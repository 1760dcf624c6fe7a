"""``ssmbc fit`` and ``ssmbc predict``: file -> the library -> files."""

import re
import sys
from argparse import Namespace
from collections.abc import Hashable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from ssmbc._api.command.arguments import FIT_FLAGS
from ssmbc._api.command.reading import EXCEL, Sheet, read_sheet
from ssmbc._api.command.writing import check_targets, write_table
from ssmbc._api.fit import fit
from ssmbc._api.load import load
from ssmbc._data.terms import resolve_formula
from ssmbc._runtime.files import drafting
from ssmbc.exceptions import FormulaError

PREFIX = "ssmbc_"
_RESULT_COLUMN = re.compile(f"{PREFIX}(class|labeled|uncertainty|outlier|p_.*)")


def fit_table(args: Namespace) -> None:
    """Fit, write the files that were asked for, and print the summary."""
    check_targets({"--out": args.out, "--report": args.report, "--save": args.save}, [args.table])
    sheet = _without_results(read_sheet(args))
    label = _find_label(args, sheet)
    options = {name: value for name in [*FIT_FLAGS, "missing"] if (value := getattr(args, name)) is not None}
    res = fit(args.formula, sheet.with_names([label, args.groups], args.categorical), **options)
    summary = str(res.summary())
    with ExitStack() as drafts:
        if args.out:
            _write(drafts.enter_context(drafting(args.out)), sheet, res.to_frame(), args)
        if args.report:
            res.report(drafts.enter_context(drafting(args.report)))
        if args.save:
            res.save(args.save)
    encoding = sys.stdout.encoding or "utf-8"
    print(summary.encode(encoding, "replace").decode(encoding))


def predict_table(args: Namespace) -> None:
    """Classify the table's rows with a saved fit."""
    check_targets({"--out": args.out}, [args.table, args.file])
    res = load(args.file)
    sheet = _without_results(read_sheet(args))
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
    with drafting(args.out) as draft:
        _write(draft, sheet, pd.concat([pd.DataFrame(columns), posterior.add_prefix("p_")], axis=1), args)


def _find_label(args: Namespace, sheet: Sheet) -> Hashable:
    try:
        return resolve_formula(args.formula, sheet.values.columns).label
    except FormulaError as error:
        if args.table.suffix.lower() in EXCEL and not args.sheet:
            raise FormulaError(f"{error}\nThis is the first sheet; --sheet NAME reads another.") from error
        raise


def _without_results(sheet: Sheet) -> Sheet:
    """Without the columns of an earlier run, which would give the classes away and be written twice."""
    kept = [not _RESULT_COLUMN.fullmatch(name) for name in sheet.values.columns]
    return Sheet(sheet.cells.loc[:, kept], sheet.values.loc[:, kept])


def _write(path: Path, sheet: Sheet, results: pd.DataFrame, args: Namespace) -> None:
    write_table(path, pd.concat([sheet.cells, results.add_prefix(PREFIX)], axis=1), args.decimal, args.thousands)
