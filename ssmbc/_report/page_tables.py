"""What the report tabulates beyond the summary: the rows to label next, the options and the versions."""

import platform
from importlib.metadata import version
from numbers import Number
from typing import Any

import pandas as pd

from ssmbc._report.table import Table, printable

LIBRARIES = ("ssmbc", "numpy", "scipy", "pandas", "scikit-learn")  # those that a result depends on
MAX_OPTION_WIDTH = 80


def tabulate_suggestions(suggested: pd.DataFrame) -> Table:
    """The rows of ``suggest_labels()``."""
    columns = {
        "Row": list(map(str, suggested.index)),
        "Class": list(map(str, suggested["class"])),
        "Uncertainty": suggested["uncertainty"].to_numpy(),
        "Why": suggested["reason"].to_numpy(),
    }
    note = "A label for these rows would tell the most. They complement each other, so start at the top."
    return Table("Rows to label next", pd.DataFrame(columns), {"Uncertainty": ".2f"}, note)


def list_options(estimator: Any) -> dict[str, str]:
    """Each option of the estimator as text, with the seed first."""
    options = {name: _describe(value) for name, value in estimator.get_params(deep=False).items()}
    return {"Seed (random_state)": options.pop("random_state", "None")} | options


def list_versions() -> dict[str, str]:
    """The versions that are running."""
    return {name: version(name) for name in LIBRARIES} | {"Python": platform.python_version()}


def _describe(option: Any) -> str:
    """A plain value as it is. Of an array or a generator only the kind, since it may hold rows or an address."""
    is_plain = option is None or isinstance(option, str | Number | range | list | tuple | dict)
    text = printable(option) if is_plain or hasattr(option, "get_params") else type(option).__name__
    return text if len(text) <= MAX_OPTION_WIDTH else f"{text[:MAX_OPTION_WIDTH]}..."
