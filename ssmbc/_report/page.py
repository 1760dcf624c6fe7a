"""The HTML report: a fit's findings, tables and plots, laid out for a reader who runs no Python."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ssmbc._describe.profile import RELEVANT_FROM
from ssmbc._report import page_tables
from ssmbc._report.fit_tables import PROFILES, tabulate_doubtful_labels, tabulate_profiles
from ssmbc._report.page_candidates import describe_contrasts
from ssmbc._report.page_figures import draw_figures, shows_markers, shows_profiles
from ssmbc._report.plots.markers import MOST_PER_CLASS
from ssmbc._report.plots.style import color_of
from ssmbc._report.table import Table, count_of, format_value, list_names, printable
from ssmbc._runtime.files import check_target, drafting
from ssmbc.exceptions import FileError, OptionError

TITLE, HEAD = b"<title>Classification report: ", 1024  # a report has its title within so many bytes
LARGE_TABLE = 1_000_000  # values; past that, the held-out accuracy is not worth several more fits unasked
MANY_CLASSES = 12  # with more, each shows three features instead of five
MOST_DOUBTFUL_ROWS = 30
MOST_PROFILED = 20  # features
RETOLD = ("candidates", "labels")  # the topics on which the page says more than the summary's tables
_POINTER = re.compile(r" \(see \.[\w.() ]+?\)(?!\))")  # to an attribute of the results


def write_report(results: Any, path: str | os.PathLike[str], embedding: Any = None) -> None:
    """Write the report on the ``Results`` of any method."""
    path = Path(path).expanduser()
    check_report_target(path)
    page = render_page(results, embedding)
    with drafting(path) as draft:
        draft.write_text(page, encoding="utf-8")


def check_report_target(path: Path) -> None:
    """Refuse a path that cannot be written, or that holds something other than an earlier report."""
    check_target(path)
    if path.exists():
        with path.open("rb") as file:
            head = file.read(HEAD)
        if head and TITLE not in head:
            raise FileError(f"{path} exists, and is not a report. Give another name, or delete that file first.")


def render_page(results: Any, embedding: Any = None) -> str:
    """The whole page. It has no script, and refers to no other file."""
    import jinja2

    # These come first, so that the summary's findings know the accuracy.
    row_tables = _tabulate_rows(results) if results._rows.has_sample else []
    summary = results.summary(3 if len(results.classes) > MANY_CLASSES else 5)
    tables = [table for table in summary.tables if table.topic not in RETOLD] + row_tables
    has_profiles = any(table.title == PROFILES for table in tables)
    if shows_profiles(results) and len(results.classes) <= MANY_CLASSES and not has_profiles:
        tables.append(tabulate_profiles(results.profiles, results._rows.profile, MOST_PROFILED))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ssmbc._report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "prose": _as_prose, "value": format_value, "count_of": count_of}
    return environment.get_template("page.html").render(
        results=results,
        summary=summary,
        n_labeled=results._rows.tally.n_labeled,
        has_error_rate=results._weighed.search.has_error_rate,
        plain_classes=list_names(results.relevance.index[results.relevance.max(axis=1) < RELEVANT_FROM]),
        tables=[table for table in tables if len(table.frame)],
        images=draw_figures(results, embedding),
        contrasts=describe_contrasts(results),
        colors={printable(name): color_of(code) for code, name in enumerate(results.classes)},
        records={
            "The fit": summary.facts,
            "Options": page_tables.list_options(results),
            "Versions at this report": page_tables.list_versions(),
        },
    )


def _tabulate_rows(results: Any) -> list[Table]:
    """What a reader of the summary would ask the results for."""
    tables = [
        tabulate_doubtful_labels(results.doubtful_labels(), MOST_DOUBTFUL_ROWS),
        page_tables.tabulate_suggestions(results.suggest_labels()),
    ]
    if shows_markers(results):
        tables.append(page_tables.tabulate_markers(results.markers(MOST_PER_CLASS)))
    if len(results.classes) > 1 and (results._is_cross_validated or results._rows.sample().data.X.size <= LARGE_TABLE):
        with suppress(OptionError):  # a loaded fit that had code for an option cannot be refitted
            tables.append(page_tables.tabulate_accuracy(results.held_out_confusion))
    return tables


def _as_prose(text: str) -> str:
    return _POINTER.sub("", printable(text))
