"""The HTML report: a fit's summary and plots, laid out for a reader who runs no Python."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ssmbc._report import page_tables
from ssmbc._report.page_figures import Image, draw_figures
from ssmbc._report.plots.style import color_of
from ssmbc._report.table import Grid, format_value, printable
from ssmbc._runtime.files import check_target, drafting
from ssmbc.exceptions import FileError

SUFFIXES = (".html", ".htm")
DOCTYPE = b"<!doctype html>"
# Each topic of a table or a figure, in the order of the page.
HEADINGS = {
    "classes": "The classes",
    "features": "What sets each class apart",
    "candidates": "Candidates for a new class",
    "accuracy": "Held-out accuracy",
    "labels": "Labels to check and to add",
    "method": "The search",
    "run": "How this was made",
}
_TOPICS = {
    "Classes": "classes",
    "Relevant features, strongest first": "features",
    "Evidence for the new classes": "candidates",
    "Labels that the fit contradicts": "labels",
}
_POINTER = re.compile(r" \(see \.[\w.() ]+?\)(?!\))")  # to an attribute of the results


@dataclass(frozen=True)
class Section:
    """The tables and figures on one topic."""

    topic: str
    heading: str
    grids: list[Grid]
    images: list[Image]


def write_report(results: Any, path: str | os.PathLike[str]) -> None:
    """Write the report on the ``Results`` of any method."""
    path = Path(path).expanduser()
    check_report_target(path)
    page = render_page(results)
    with drafting(path) as draft:
        draft.write_text(page, encoding="utf-8")


def check_report_target(path: Path) -> None:
    """Refuse a path that cannot be written, or that holds something other than a web page."""
    check_target(path)
    if path.exists() and path.resolve().suffix.lower() not in SUFFIXES:
        with path.open("rb") as file:
            if file.read(len(DOCTYPE)) not in (b"", DOCTYPE):
                raise FileError(f"{path} exists, and is not a report. Give a name that ends in .html.")


def render_page(results: Any) -> str:
    """The whole page. It has no script, and refers to no other file."""
    import jinja2

    summary = results.summary()
    grids = defaultdict(list)
    for table in summary.tables:
        if len(table.frame):
            grids[_TOPICS.get(table.title, "method")].append(_without_pointers(table.grid()))
    if results.has_rows and len((table := page_tables.tabulate_suggestions(results.suggest_labels())).frame):
        grids["labels"].append(table.grid())
    images = draw_figures(results)
    sections = [Section(topic, heading, grids[topic], images[topic]) for topic, heading in HEADINGS.items()]

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ssmbc._report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        method=summary.title,
        formula=printable(" ".join(results.formula.split())),
        findings=[],
        sections=[section for section in sections if section.grids or section.images or section.topic == "run"],
        colors={printable(name): color_of(code) for code, name in enumerate(results.classes)},
        notes=[_POINTER.sub("", printable(note)) for note in summary.notes],
        records={
            "The fit": {printable(name): format_value(value) for name, value in summary.facts.items()},
            "Options": page_tables.list_options(results.estimator),
            "Versions": page_tables.list_versions(),
        },
    )


def _without_pointers(grid: Grid) -> Grid:
    return replace(grid, header=[_POINTER.sub("", name) for name in grid.header], note=_POINTER.sub("", grid.note))
