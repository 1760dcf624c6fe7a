"""What the report tabulates beyond the summary: accuracy by class, rows to label, options and versions."""

import platform
from importlib.metadata import version
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._report.table import Table, printable

LIBRARIES = ("ssmbc", "numpy", "scipy", "pandas", "scikit-learn")  # those that a result depends on
MAX_OPTION_WIDTH = 80


def tabulate_accuracy(confusion: pd.DataFrame) -> Table:
    """One row for each known class that was tried, from ``held_out_confusion``."""
    rows = []
    for code, (label, counts) in enumerate(zip(confusion.index, confusion.to_numpy(), strict=True)):
        if counts.any():
            errors = np.where(np.arange(len(counts)) == code, 0, counts)
            rival = f"{confusion.columns[errors.argmax()]} ({errors.max():,})" if errors.any() else ""
            rows.append([str(label), counts.sum(), counts[code], counts[code] / counts.sum(), rival])
    frame = pd.DataFrame(rows, columns=["Class", "Tried", "Right", "Accuracy", "Most often taken for"])
    return Table("By known class", frame, {"Accuracy": ".0%"}, topic="accuracy")


def tabulate_markers(markers: pd.DataFrame) -> Table:
    """The rows of ``markers()``."""
    formats = {"Log2 fold change": "+.1f", "Not 0 in the class": ".0%", "Not 0 elsewhere": ".0%", "AUC": ".2f"}
    frame = markers.reset_index().astype({"class": str, "feature": str}).set_axis(["Class", "Marker", *formats], axis=1)
    note = "The AUC is the chance that a row of the class has more of the marker than a row outside it."
    return Table("Markers, best first", frame, formats, note, grouped=True, topic="features")


def tabulate_suggestions(suggested: pd.DataFrame) -> Table:
    """The rows of ``suggest_labels()``."""
    columns = {
        "Row": list(map(str, suggested.index)),
        "Class": list(map(str, suggested["class"])),
        "Uncertainty": suggested["uncertainty"].to_numpy(),
        "Why": suggested["reason"].to_numpy(),
    }
    note = "A label for these rows would tell the most. They complement each other, so start at the top."
    return Table("Rows to label next", pd.DataFrame(columns), {"Uncertainty": ".2f"}, note, topic="labels")


def list_options(results: Any) -> dict[str, str]:
    """Each option of the fit as text, with the seed first."""
    options, design = results.estimator.get_params(deep=False), results.model_data.design
    if design.missing:
        options["missing"] = design.missing.get(None, design.missing)
    if design.covariates:
        options["adjust"] = design.covariates.formula
    if design.reads:
        options["depth"] = design.depth
    if design.layer:
        options["layer"] = design.layer
    options = {"Seed (random_state)": options.pop("random_state", None)} | options
    return {name: _describe(value) for name, value in options.items()}


def list_versions() -> dict[str, str]:
    """The versions that are running."""
    return {name: version(name) for name in LIBRARIES} | {"Python": platform.python_version()}


def _describe(option: Any) -> str:
    """A plain value as it is. Of an array or a generator only the kind, since it may hold rows or an address."""
    is_plain = option is None or isinstance(option, str | Number | range | list | tuple | dict)
    text = printable(option) if is_plain or hasattr(option, "get_params") else type(option).__name__
    return text if len(text) <= MAX_OPTION_WIDTH else f"{text[:MAX_OPTION_WIDTH]}..."
