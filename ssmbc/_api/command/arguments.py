"""The command's flags."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import ssmbc

_SEVERAL: dict[str, Any] = {"nargs": "*", "action": "extend"}


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _counts(text: str) -> int | range:
    first, dash, last = text.partition("-")
    if not (first.isdecimal() and (not dash or (last.isdecimal() and int(first) <= int(last)))):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of classes, nor a range such as 2-6")
    return range(int(first), int(last) + 1) if dash else int(first)


def _depth(text: str) -> bool | str:
    return {"true": True, "false": False}.get(text.lower(), text)


# By the name that ``ssmbc.fit`` gives each.
FIT_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "method": ("--method", {"help": "3smbc (the default), gaussian, kmf, mpckm or clwc"}),
    "model": ("--model", {"help": "the default method's model: auto, diagonal, thesis or latent"}),
    "models": ("--models", _SEVERAL | {"metavar": "NAME", "help": "the gaussian method's models, as in EEE VVV"}),
    "n_classes": (
        "--n-classes",
        {"type": _counts, "metavar": "N", "help": "classes, known and new; or a range, as 2-6"},
    ),
    "criterion": ("--criterion", {"help": "chooses that number for latent and gaussian: bic, icl, aic or sabic"}),
    "n_starts": ("--n-starts", {"type": int, "metavar": "N", "help": "the latent model's starts (default: 50)"}),
    "n_clusters": ("--n-clusters", {"type": int, "metavar": "N", "help": "the number of classes for mpckm and clwc"}),
    "max_new_classes": ("--max-new-classes", {"type": int, "metavar": "N", "help": "0 only classifies"}),
    "alpha": ("--alpha", {"type": float, "help": "the most chance that a table with no new class is given one"}),
    "labeling": ("--labeling", {"help": "how the labeled rows were chosen: auto (the default), random or picked"}),
    "unlabeled": ("--unlabeled", _SEVERAL | {"help": "labels that mean unlabeled, as a blank does (default: ? -1)"}),
    "groups": ("--groups", {"metavar": "COLUMN", "help": "says which rows belong together, as one animal's do"}),
    "weights": ("--weights", {"metavar": "COLUMN", "help": "holds sampling weights"}),
    "adjust": ("--adjust", {"metavar": "TERMS", "help": "covariates, as in 'age + C(lab)'"}),
    "depth": (
        "--depth",
        {
            "type": _depth,
            "help": "whether counts are relative to their total: auto (the default), true, false or COLUMN",
        },
    ),
    "random_state": ("--seed", {"type": int, "metavar": "N", "help": "makes the fit repeatable"}),
    "n_jobs": ("--jobs", {"type": int, "metavar": "N", "help": "threads (default: one for each core)"}),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"ssmbc: error: {message}. See {self.prog} --help.\n")


def read_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """The arguments of ``ssmbc fit`` or ``ssmbc predict``."""
    parser = _Parser(prog="ssmbc", description=ssmbc.__doc__)
    parser.add_argument("--version", action="version", version=f"ssmbc {ssmbc.__version__}")
    actions = parser.add_subparsers(dest="action", required=True, metavar="{fit,predict}")

    about = "classify a table's rows, find new classes, and print a summary"
    example = "example: ssmbc fit cells.csv --formula 'type ~ . - id' --out classes.csv --report cells.html"
    fit = actions.add_parser("fit", help=about, description=about, epilog=example)
    _add_table(fit, must_write=False)
    fit.add_argument("--formula", help="the label column, ~, and the features; . is every other column")
    fit.add_argument("--report", type=Path, metavar="HTML", help="write a report, to read in a browser or to send")
    fit.add_argument("--embedding", metavar="KEY", help="of an h5ad file's obsm, on which the report shows the rows")
    fit.add_argument("--save", type=Path, metavar="FILE", help="save the fit, with its rows, for predict or --from")
    fit.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster, for a folder (default: this machine)")
    about = "as --missing, for one column; with no value, says that the column has no such values"
    fit.add_argument("--missing-in", nargs="+", action="append", default=[], metavar=("COLUMN", "VALUE"), help=about)
    add = fit.add_argument_group("labeling and curating").add_argument
    add("--suggest", type=_count, default=10, metavar="N", help="rows that --out marks to label next (default: 10)")
    add("--from", dest="earlier", type=Path, metavar="FILE", help="keep a saved fit's names, decisions and options")
    pairs: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--rename", **pairs, type=_renaming, metavar="OLD=NEW", help="name classes; two with one name are merged")
    add("--split", **pairs, type=_splitting, metavar="NAME=N", help="cut a class into N, after any --rename")
    add("--hierarchy", type=Path, metavar="FILE", help="a table of labels, with the columns parent and child")
    options = fit.add_argument_group("options of the fit")
    for name, (flag, settings) in FIT_FLAGS.items():
        options.add_argument(flag, dest=name, **settings)

    about = "classify new rows with a saved fit"
    predict = actions.add_parser("predict", help=about, description=about)
    predict.set_defaults(rename=[], split=[], groups=None, embedding=None)
    predict.add_argument("file", type=Path, metavar="FILE", help="written by ssmbc fit --save, or by res.save()")
    _add_table(predict, must_write=True)
    about = "give every row its best class, even if it fits none or a column seems to be in other units"
    predict.add_argument("--no-reject", dest="reject", action="store_false", help=about)
    args = parser.parse_args(argv)
    if args.action == "fit" and args.formula is None and args.earlier is None:
        fit.error("--formula is required, unless --from names a saved fit")
    return args


def _add_table(parser: argparse.ArgumentParser, must_write: bool) -> None:
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="CSV, TSV, Excel, Parquet or h5ad, or a folder of Parquet"
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=must_write,
        metavar="FILE",
        help="write the table with each row's class: CSV, or h5ad",
    )
    add = parser.add_argument_group("how the table is written").add_argument
    add("--sep", type=_separator, metavar="MARK", help="between cells, as in ';' or tab (default: , or a tab in .tsv)")
    add("--decimal", choices=".,", default=".", metavar="MARK", help="the decimal mark: . (the default) or ,")
    add("--thousands", type=_separator, metavar="MARK", help="between thousands (default: none)")
    add("--encoding", default="utf-8", help="utf-8 (the default), cp1252, utf-16, ...")
    add("--no-quotes", dest="quotes", action="store_false", help='read " as an ordinary character')
    add("--skip-rows", type=int, default=0, metavar="N", help="lines above the column names")
    add("--sheet", default=0, metavar="NAME", help="of an Excel file (default: the first)")
    add("--layer", metavar="KEY", help="of an h5ad file's layers or obsm, which holds the variables (default: X)")
    add("--id", metavar="COLUMN", help="names the rows in the report and in messages (default: their numbers)")
    add("--missing", **_SEVERAL, type=number_or_text, help="values that mean not measured, as a blank and NA do")
    add("--categorical", **_SEVERAL, metavar="COLUMN", default=[], help="columns that hold categories")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not 0, 1, 2 or the like")
    return int(text)


def _renaming(text: str) -> str:
    if "=" not in text[1:-1]:
        raise argparse.ArgumentTypeError(f"{text!r} is not OLD=NEW, which needs quotes if a name has a space")
    return text


def _splitting(text: str) -> tuple[str, int]:
    name, _, n = text.rpartition("=")
    if not (name and n.strip().isdecimal() and int(n) > 1):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=N, with an N of 2 or more")
    return name, int(n)


def _separator(text: str) -> str:
    mark = "\t" if text in ("tab", r"\t") else text
    if len(mark) != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, nor the word tab")
    return mark
