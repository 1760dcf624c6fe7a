"""``ssmbc fit`` and ``ssmbc predict``: file -> the library -> files."""

import sys
from argparse import Namespace
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._api.command.arguments import FIT_FLAGS, number_or_text
from ssmbc._api.command.decisions import decide, list_links
from ssmbc._api.command.earlier import list_features, read_as_fitted, saved_options, with_saved_flags
from ssmbc._api.command.folder import as_sheets, as_values, connect, read_folder
from ssmbc._api.command.h5ad import check_h5ad_flags
from ssmbc._api.command.hierarchy import read_children
from ssmbc._api.command.messages import hierarchy_as_flag
from ssmbc._api.command.reading import EXCEL, Sheet, as_cells, read_sheet, refuse_errors
from ssmbc._api.command.targets import check_targets, refuse_lost_labels
from ssmbc._api.command.writing import write_table
from ssmbc._api.fit import fit
from ssmbc._api.fit_after import fit_after
from ssmbc._api.load import load
from ssmbc._data import did_you_mean
from ssmbc._data.cells import PREFIX
from ssmbc._data.covariates import read_adjust
from ssmbc._data.terms import Resolved, resolve_formula
from ssmbc._methods.common.results import Results
from ssmbc._runtime.files import drafting
from ssmbc.exceptions import FormulaError, OptionError


def fit_table(args: Namespace) -> None:
    """Fit, write the files that were asked for, and print the summary."""
    check_h5ad_flags(args)
    check_targets({"--out": args.out, "--report": args.report, "--save": args.save}, [args.table, args.hierarchy])
    check_targets({"--out": args.out}, [args.earlier])  # --save may replace it, and --report replaces only a report
    with connect(args), ExitStack() as drafts:
        sheet = None if args.table.is_dir() else read_sheet(args)
        adata = None if sheet is None else sheet.adata
        embedding = None if args.embedding is None else _find_embedding(adata, args.embedding)
        res, parts = _fit_folder(args) if sheet is None else _fit_file(sheet, args)
        if args.out:
            parts = _with_suggestions(parts, res, args.suggest)
            write_table(drafts.enter_context(drafting(args.out)), parts, args, adata)
        if args.report:
            res.report(drafts.enter_context(drafting(args.report)), embedding=embedding)
        summary = res.summary()
        text = str(replace(summary, findings=list(map(hierarchy_as_flag, summary.findings))))
        if args.save:
            res.save(args.save, rows=res.has_rows)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def predict_table(args: Namespace) -> None:
    """Classify the table's rows with a saved fit."""
    check_h5ad_flags(args)
    check_targets({"--out": args.out}, [args.table, args.file])
    res = load(args.file)
    label, links = res.model_data.design.label, list_links(args, res)
    sheets: Iterable[Sheet]
    adata = None
    if args.table.is_dir():
        table = read_folder(args)
        refuse_lost_labels(args, label, table.columns, as_sheets(table, args), links)
        sheets = as_sheets(table, args)
    else:
        sheet = read_sheet(args)
        sheets, adata = [sheet], sheet.adata
        refuse_lost_labels(args, label, sheet.values.columns, sheets, links)
    with drafting(args.out) as draft:
        parts = (_beside(sheet.cells, _predict(res, sheet, args)) for sheet in sheets)
        write_table(draft, parts, args, adata)


def _fit_file(sheet: Sheet, args: Namespace) -> tuple[Results, Iterable[pd.DataFrame]]:
    """The fit, and the parts of the table for ``--out``."""
    earlier = decide(load(args.earlier), args) if args.earlier else None
    args = with_saved_flags(args, earlier) if earlier else args
    whole = sheet.with_variables(sheet.values, args.layer)
    columns = sheet.values.columns.append(pd.Index([] if sheet.adata is None else whole.names, dtype=object))
    formula = _read_formula(args, columns)
    options = _read_options(args)
    if earlier:
        data, options = read_as_fitted(sheet, args, earlier, formula.label), saved_options(args, earlier) | options
    else:
        data = sheet.with_names(args, [args.groups], literal=[formula.label])
    if args.hierarchy:
        labels = data.loc[:, data.columns == formula.label].melt()["value"].dropna().unique().tolist()
        options["hierarchy"] = read_children(args, [*labels, *(earlier.classes if earlier else ())])
    links = list_links(args, earlier, options.get("hierarchy"))
    refuse_lost_labels(args, formula.label, data.columns, [sheet], links)
    refuse_errors(data, [formula.label], "--unlabeled", args.unlabeled)
    products = read_adjust(args.adjust, {name: name for name in data}, formula.label) if args.adjust else []
    read = [name for term in chain(formula.terms, *products) for name in term.columns]
    swept_in = set() if sheet.adata is None else formula.swept_in  # there, no column of obs is a part of .
    refuse_errors(data, [*(name for name in read if name not in swept_in), args.groups], "--missing", args.missing)
    options["missing"] = _missing(args, columns, formula.label, earlier)
    data = sheet.with_variables(data, args.layer)
    if earlier:
        res = fit_after(earlier, args.formula, data, **options)
    else:
        res = decide(fit(args.formula, data, **options), args)
    return res, [_beside(sheet.cells, res.to_frame())] if args.out else []


def _fit_folder(args: Namespace) -> tuple[Results, Iterable[pd.DataFrame]]:
    for flag, value in {"--from": args.earlier, "--hierarchy": args.hierarchy, "--split": args.split}.items():
        if value:
            raise OptionError(f"{flag} does not work with a folder. Join the files of {args.table} into one first.")
    table = read_folder(args)
    label = _read_formula(args, table.columns).label
    refuse_lost_labels(args, label, table.columns, as_sheets(table, args), list_links(args))
    options = _read_options(args) | {"missing": _missing(args, table.columns, label)}
    res = decide(fit(args.formula, as_values(table, args, label), **options), args)
    results = res.to_frame()
    both = table.assign(**{PREFIX + name: results[name] for name in results.columns})
    width = len(table.columns)
    parts = (part.compute() for part in both.to_delayed())
    return res, (pd.concat([as_cells(part.iloc[:, :width]), part.iloc[:, width:]], axis=1) for part in parts)


def _with_suggestions(parts: Iterable[pd.DataFrame], res: Results, n: int) -> Iterator[pd.DataFrame]:
    """The parts, in which the ``n`` rows to label next are numbered from 1."""
    positions = res.suggest_labels(n)["position"].to_numpy()
    ranks, start = pd.Series(np.arange(len(positions)) + 1, positions).astype("string"), 0
    for part in parts:
        column = ranks.reindex(range(start, start + len(part)), fill_value="")
        part.insert(list(part).index(PREFIX + "outlier") + 1, PREFIX + "label_next", column.array)
        start += len(part)
        yield part


def _predict(res: Results, sheet: Sheet, args: Namespace) -> pd.DataFrame:
    design = res.model_data.design
    data = read_as_fitted(sheet, args, res)
    read = [str(name) for each in list_features(design) for name in each.term.columns]
    refuse_errors(data, read, "--missing", [*(args.missing or ()), *chain(*design.missing.values())])
    data = data.mask(data.isin(args.missing)) if args.missing else data
    data = sheet.with_variables(data, args.layer or design.layer)
    classes, posterior = res.predict(data, args.reject), res.predict_proba(data, args.reject)
    codes, chances = posterior.columns.get_indexer(pd.Index(classes)), posterior.to_numpy()
    own = np.where(codes >= 0, chances[np.arange(len(codes)), codes], chances.max(axis=1))
    columns = {
        "class": classes.cat.rename_categories(str).astype("string"),
        "labeled": False,
        "uncertainty": np.maximum(1 - own, 0),
        "outlier": codes < 0,
    }
    return pd.concat([pd.DataFrame(columns), posterior.add_prefix("p_")], axis=1)


def _find_embedding(adata: Any, key: str) -> Any:
    if key not in adata.obsm:
        keys = list(adata.obsm)
        raise OptionError(f"--embedding {key} is no key of obsm, which has {keys}.{did_you_mean(key, keys)}")
    return np.asarray(adata.obsm[key])


def _read_options(args: Namespace) -> dict[str, Any]:
    return {name: value for name in FIT_FLAGS if (value := getattr(args, name)) is not None}


def _read_formula(args: Namespace, columns: pd.Index) -> Resolved:
    try:
        return resolve_formula(args.formula, columns)
    except FormulaError as error:
        if args.table.suffix.lower() in EXCEL and not args.sheet:
            raise FormulaError(f"{error}\nThis is the first sheet; --sheet NAME reads another.") from error
        raise


def _missing(args: Namespace, columns: pd.Index, label: Hashable | None, earlier: Results | None = None) -> Any:
    """``--missing`` and ``--missing-in``, as the option of ``fit``. Where neither speaks, the ``earlier`` fit does."""
    codes = {} if args.missing is None else {name: list(args.missing) for name in columns if name != label}
    for name, *values in args.missing_in:
        codes.setdefault(name, []).extend(map(number_or_text, values))
    if args.missing is not None:
        return codes if args.missing_in else args.missing
    saved = earlier.model_data.design.missing if earlier else {}
    return {name: values for name, values in saved.items() if name in columns and name != label} | codes or None


def _beside(cells: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([cells, results.add_prefix(PREFIX)], axis=1)
