"""How each candidate for a new class differs from its nearest class, in the report's words."""

from typing import Any

import numpy as np
import pandas as pd

from ssmbc._report.findings import MOST_FEATURES, NEAR
from ssmbc._report.table import format_by_spread

MOST_CONTRASTS = 8  # each may take a pass over the table


def describe_contrasts(results: Any) -> dict[str, str]:
    """A sentence by name. A weak lead gets none, since any group that a search picks differs in something."""
    candidates = results.candidates
    is_strong = candidates["accepted"] | (candidates["p_value"] <= NEAR)
    compared = candidates[is_strong & candidates["nearest"].notna()].groupby("accepted").head(MOST_CONTRASTS)
    return {
        name: _describe_contrast(results._weighed.differences(name), nearest)
        for name, nearest in compared["nearest"].items()
    }


def _describe_contrast(differences: pd.DataFrame, nearest: object) -> str:
    strongest = differences.head(MOST_FEATURES)
    marks = [_describe_difference(*row) for row in strongest[["mean", "other_mean", "effect"]].itertuples()]
    return f"Beside {nearest}, it has {'; '.join(marks)}." if marks else ""


def _describe_difference(feature: object, mean: float, other_mean: float, effect: float) -> str:
    if np.isnan(mean):
        return f"other categories of {feature}"
    ours, theirs = (format_by_spread(value, abs(mean - other_mean)) for value in (mean, other_mean))
    return f"{'higher' if effect > 0 else 'lower'} {feature} ({ours} against {theirs})"
