"""The tables of a bootstrap."""

import numpy as np
import pandas as pd

from ssmbc._describe.marginals import Marginals
from ssmbc._report.table import Table, format_by_spread, join_remarks
from ssmbc._typing import Ints

STABLE_FROM = 0.75
SHOWN_FROM = 0.5
MOST_LEVELS = 5  # of one feature in one class: the likeliest


def tabulate_stability(stability: pd.Series, found: pd.Series, proportions: pd.DataFrame) -> Table:
    """One row for each class, with the interval of its proportion."""
    columns = {
        "Class": stability.index.astype(str),
        "Stability": stability.to_numpy(),
        "Found": found.to_numpy(),
        **{name: proportions[name.lower()].to_numpy() for name in ("Estimate", "Lower", "Upper")},
        "": np.where(stability < STABLE_FROM, "<- unstable", ""),
    }
    note = (
        f"Stability is the mean Jaccard index between a class and its match; from {STABLE_FROM} it counts as stable. "
        "A class's intervals and selection frequencies come from the resamples in which it was found."
    )
    formats = {"Stability": ".3f", "Found": ".0%"} | dict.fromkeys(["Proportion", "Lower", "Upper"], ".3f")
    return Table("Classes", pd.DataFrame(columns).rename(columns={"Estimate": "Proportion"}), formats, note)


def tabulate_class_counts(frequency: pd.Series, n_fitted: int) -> Table:
    """How many new classes the refits had."""
    columns = {
        "New classes": frequency.index,
        "Resamples": frequency.to_numpy(),
        "": np.where(frequency.index == n_fitted, "<- as fitted", ""),
    }
    return Table("Number of new classes", pd.DataFrame(columns), {"Resamples": ".1%"})


def tabulate_intervals(selected: pd.DataFrame, effect: pd.Series, intervals: pd.DataFrame, limit: int | None) -> Table:
    """Up to ``limit`` features of each class: the most often relevant, and among those the strongest."""
    chosen, n_cut = _choose_features(selected, effect, limit)
    means, sds = (
        intervals.loc[name, ["estimate", "lower", "upper"]].to_numpy().reshape(*selected.shape, 3)
        for name in ("mean", "sd")
    )
    rows = []
    for code, (name, frequency) in enumerate(zip(selected.index, selected.to_numpy(), strict=True)):
        for j in chosen[code]:
            cells = [format_by_spread(value, sds[code, j, 0]) for value in (*means[code, j], *sds[code, j])]
            spans = [f"[{lower}, {upper}]" if lower else "" for lower, upper in (cells[1:3], cells[4:])]
            rows.append([str(name), str(selected.columns[j]), frequency[j], cells[0], spans[0], cells[3], spans[1]])
    headers = ["Selected", "Mean", "Mean interval", "SD", "SD interval"]
    remarks = {
        f"Features that were relevant in at least {SHOWN_FROM:.0%} of the resamples.": True,
        f"Not shown: {n_cut} more (see .relevance and .conf_int()).": n_cut,
    }
    frame = pd.DataFrame(rows, columns=["Class", "Feature", *headers])
    formats = dict.fromkeys(headers, "s") | {"Selected": ".0%"}
    return Table("Relevant features, most often selected first", frame, formats, join_remarks(remarks), grouped=True)


def tabulate_probabilities(
    selected: pd.DataFrame, effect: pd.Series, marginals: Marginals, intervals: pd.DataFrame, limit: int | None
) -> Table:
    """The levels of the same features, in the same order. Of two levels the second shows, and of many the likeliest."""
    lines = intervals.iloc[len(intervals) - marginals.counts.size :]
    shown = []
    for code, features in enumerate(_choose_features(selected, effect, limit)[0]):
        for levels in map(marginals.levels_of, features):
            likeliest = np.sort(np.argsort(-marginals.counts[code, levels], kind="stable")[:MOST_LEVELS])
            shown += (code * len(marginals.value) + levels[[1] if len(levels) == 2 else likeliest]).tolist()
    frame = lines.iloc[shown].reset_index()[["class", "feature", "estimate", "lower", "upper"]].astype({"class": str})
    frame = frame.set_axis(["Class", "Level", "Probability", "Lower", "Upper"], axis=1)
    note = f"Up to {MOST_LEVELS} levels of each of those features (see .conf_int())."
    return Table("Probabilities", frame, dict.fromkeys(frame.columns[2:], ".3f"), note, grouped=True)


def _choose_features(selected: pd.DataFrame, effect: pd.Series, limit: int | None) -> tuple[list[Ints], int]:
    """The features to show of each class, and how many the ``limit`` has cut."""
    strengths = np.abs(effect.to_numpy()).reshape(selected.shape)
    chosen = []
    for frequency, strength in zip(selected.to_numpy(), strengths, strict=True):
        usual = np.flatnonzero(frequency >= SHOWN_FROM)
        chosen.append(usual[np.lexsort((-strength[usual], -frequency[usual]))][:limit])
    return chosen, int(np.count_nonzero(selected >= SHOWN_FROM)) - sum(map(len, chosen))
