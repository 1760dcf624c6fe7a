"""What the report tabulates beyond the summary: profiles, accuracy by class, rows to label, options and versions."""

import platform
from importlib.metadata import version
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._describe.directions import MOST_LEVELS, rank_features
from ssmbc._describe.profile import ClassProfile
from ssmbc._report.table import Table, format_by_spread, format_value, join_remarks, printable

LIBRARIES = ("ssmbc", "numpy", "scipy", "pandas", "scikit-learn")  # those that a result depends on
MAX_OPTION_WIDTH = 80
MOST_PROFILED = 20  # features


def tabulate_profiles(profiles: pd.DataFrame, profile: ClassProfile) -> Table:
    """The ``profiles`` of the most telling features, in the table's order, each with its commonest levels."""
    rows, n_shown = [], 0
    for j in np.sort(rank_features(profile)[:MOST_PROFILED]):
        lines = profiles[profiles.index.codes[0] == j]
        lines = lines.iloc[np.sort(np.argsort(-lines.sum(axis=1).to_numpy(), kind="stable")[:MOST_LEVELS])]
        n_shown += len(lines)
        if lines.index.get_level_values("level").tolist() == ["mean", "sd"]:
            cells = [
                f"{format_by_spread(mean, sd)} ({format_by_spread(sd, sd)})" if sd >= 0 else ""
                for mean, sd in lines.to_numpy().T
            ]
            rows.append([str(lines.index[0][0]), "mean (SD)", *cells])
        else:
            for (feature, level), chances in lines.iterrows():
                rows.append([str(feature), str(level), *(format_value(chance, ".2f") for chance in chances)])
    classes = list(map(str, profiles.columns))
    remarks = {
        "Each row counts for a class by its probability of that class.": True,
        f"Not shown: {len(profiles) - n_shown} more lines (see .profiles).": n_shown < len(profiles),
    }
    frame = pd.DataFrame(rows, columns=["Feature", "Level", *classes])
    return Table("Profiles", frame, dict.fromkeys(classes, "s"), join_remarks(remarks), grouped=True, topic="features")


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
