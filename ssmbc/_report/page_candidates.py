"""Each candidate for a new class, as the report tells of it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssmbc._report.findings import MOST_FEATURES, NEAR
from ssmbc._report.table import format_by_spread, printable

MOST_CONTRASTS = 8  # each may take a pass over the table


class Case(NamedTuple):
    """A candidate's name and verdict, its figures by name, the reason, and how it differs from its nearest class."""

    name: str
    accepted: bool
    figures: dict[str, str]
    reason: str
    contrast: str


def describe_candidates(results: Any) -> list[Case]:
    """The accepted first. A weak lead gets no contrast, since any group that a search picks differs in something."""
    candidates = results.candidates
    is_strong = candidates["accepted"] | (candidates["p_value"] <= NEAR)
    compared = candidates[is_strong & candidates["nearest"].notna()].groupby("accepted").head(MOST_CONTRASTS).index
    return [
        Case(
            printable(one.Index),
            one.accepted,
            _list_figures(one),
            printable(one.reason),
            _describe_contrast(results._weighed.differences(one.Index), one.nearest) if one.Index in compared else "",
        )
        for one in candidates.itertuples()
    ]


def _list_figures(candidate: Any) -> dict[str, str]:
    figures = {"Rows": f"{candidate.size:,}", "Labeled": f"{candidate.n_labeled:,}"}
    if not np.isnan(candidate.p_value):
        figures["p-value"] = f"{candidate.p_value:.2g}"
    if not np.isnan(candidate.distance):
        figures["Nearest class"] = f"{printable(candidate.nearest)}, at {candidate.distance:.1f} sd"
    return figures


def _describe_contrast(differences: pd.DataFrame, nearest: object) -> str:
    strongest = differences.head(MOST_FEATURES)
    marks = [_describe_difference(*row) for row in strongest[["mean", "other_mean", "effect"]].itertuples()]
    return printable(f"Beside {nearest}, it has {'; '.join(marks)}.") if marks else ""


def _describe_difference(feature: object, mean: float, other_mean: float, effect: float) -> str:
    if np.isnan(mean):
        return f"other categories of {feature}"
    ours, theirs = (format_by_spread(value, abs(mean - other_mean)) for value in (mean, other_mean))
    return f"{'higher' if effect > 0 else 'lower'} {feature} ({ours} against {theirs})"
