"""The tables that only a mixture has: the distributions and the search."""

from collections.abc import Hashable, Sequence
from itertools import accumulate

import numpy as np
import pandas as pd

from ssmbc._report.table import Table, join_remarks
from ssmbc._report.text import MAX_CELL_WIDTH

BIC_ROUNDING = 0.05  # the table shows one decimal
_SEARCH_HEADERS = {
    "n_classes": "Classes",
    "n_components": "Components",
    "loglik": "Log-likelihood",
    "df": "df",
    "bic": "BIC",
    "icl": "ICL",
}


def tabulate_families(features: pd.DataFrame) -> Table:
    """One row for each combination of family and transform in ``MixtureResults.features``."""
    rows = [
        [len(group), family, transform, int((group["step"] > 0).sum()), _first_names(group.index)]
        for (family, transform), group in features.groupby(["family", "transform"])
    ]
    frame = pd.DataFrame(rows, columns=["Features", "Family", "Transform", "Rounded", "Names (see .features)"])
    frame = frame.sort_values("Features", ascending=False, kind="stable", ignore_index=True)
    return Table("Distributions", frame[["Family", "Transform", "Features", "Rounded", "Names (see .features)"]])


def tabulate_search(bic_path: pd.DataFrame, model: str) -> Table:
    """The BIC path, with the chosen step marked."""
    frame = bic_path[list(_SEARCH_HEADERS)].rename(columns=_SEARCH_HEADERS)
    frame[""] = np.where(bic_path["selected"], "<- chosen", "")
    chosen = bic_path[bic_path["selected"]].iloc[0]
    is_comparable = bic_path["nobs"] == chosen["nobs"]
    if not is_comparable.all():
        frame.insert(0, "Rows", bic_path["nobs"])
    remarks = {
        "Lower BIC and ICL are better. mclust reports them with the opposite sign.": True,
        "Beyond df log(rows), they charge for the choice of features.": model != "thesis",
        "The search ran on a sample, and its best step was refitted to all rows: compare only steps with the same "
        "rows.": not is_comparable.all(),
        "The search shapes the components, and the test then decides on new classes.": model == "auto",
        "A step with a lower BIC was passed over: the test or the options set the number of classes.": (
            bic_path["bic"][is_comparable] < chosen["bic"] - BIC_ROUNDING
        ).any(),
    }
    formats = dict.fromkeys(["Log-likelihood", "BIC", "ICL"], ".1f") | {"df": ".0f"}
    return Table("Search", frame, formats, join_remarks(remarks))


def _first_names(names: Sequence[Hashable]) -> str:
    """As many names as fit in one cell, and at least one."""
    texts = [str(name) for name in names[:MAX_CELL_WIDTH]]
    if len(", ".join(texts)) <= MAX_CELL_WIDTH or len(texts) == 1:
        return ", ".join(texts)
    n_fitting = sum(end + len("...") <= MAX_CELL_WIDTH for end in accumulate(len(text) + len(", ") for text in texts))
    return ", ".join([*texts[: max(n_fitting, 1)], "..."])
