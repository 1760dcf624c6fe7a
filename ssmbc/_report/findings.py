"""A fit's findings in plain words."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ssmbc._report.table import Table, count_of, join_remarks, list_names

NEAR = 0.25  # a lead with a p-value up to this came near: in a table with no new class, one in four has such a lead
UNTESTED = "untested"  # the ground of a new class whose fit kept no candidates
UNPROVEN = ("asked", "component")  # grounds of a class that the test did not pass
MOST_TOLD, MOST_FEATURES = 4, 3  # candidates that get a sentence, and features in it
SMALLEST_P = 0.001
ONE_KNOWN = "With one known class, nothing can tell a new class from a shift of that class in the unlabeled rows."

# By ground: why a group is a class, and why it is not.
_REASONS = {
    "gap": ("It has {labels}: too few for chance.", "It has {labels}, but {chance}."),
    "uneven": (
        "It has {labels}, and lies too far from {nearest} to be a part of it that was passed over.",
        "It has {labels}, but the labels may have been picked, and it may be a part of {nearest} that was passed over.",
    ),
    "claimed": (
        "It has {labels}, though the few labeled rows of a known class are like its own.",
        "It has {labels}, but the few labeled rows of a known class are like its own, so it may be that class.",
    ),
    "slice": (
        "It has {labels}, though it forms one cloud with {nearest}.",
        "It has {labels}, but it forms one cloud with {nearest}, and may be a part of it that nobody labeled.",
    ),
    "apart": (
        "A valley parts it from {nearest} and every other class.",
        "It lies apart from {nearest}, but no more than a piece of a ragged class can.",
    ),
    "shape": (
        "With the classes beside it, it is no single population, however skewed or coarsely measured.",
        "It touches {nearest}, and together they may be a single cloud.",
    ),
    "batch": (
        "It lies further from {nearest} than batches differ.",
        "It lies no further from {nearest} than a shift between batches can take a part of that class.",
    ),
    "group": (
        "It lies further from {nearest} than groups differ.",
        "It has {labels}, but labels come by group, and its few groups may be unlabeled ones of {nearest}.",
    ),
    "one_group": ("It is the rows of one group.", "It is the rows of one group, which may differ for its own reasons."),
    "bic": ("The BIC is lower with it. It was put to no other test.", "The BIC is no lower with it."),
    "component": (
        "The model has a component for it, but it did not pass the test for a class, and may be a part of {nearest}.",
        "It did not pass the test.",
    ),
    "parent": ("Its rows have the label of a parent under which there is no other class. It needed no test.",) * 2,
    "whole": ("No part of the table stands apart, so it is the only class.",) * 2,
    "asked": ("The number of classes was set, so it needed no evidence.", "The number of classes was set without it."),
    "capped": ("It passed the test.", "It passed the test, but the limit on the number of classes left no room."),
    UNTESTED: ("The method's own rule made it a class, with no p-value.", "It did not pass the test."),
}

# From a candidate's name to the rows of its contrast with its nearest class that show a difference, strongest first.
Differences = Callable[[str], pd.DataFrame]


class Search(NamedTuple):
    """The terms on which new classes were sought."""

    n_known: int
    n_unlabeled: int
    label_rate: float  # among the rows of the known classes
    alpha: float
    detectable_size: float
    limit: str  # the option that allowed no further class, as the user wrote it; empty for none
    is_tested: bool
    labeling: str  # the option
    labels_are_random: bool
    has_decisions: bool = False  # whether the user has named, merged or split a class
    n_pseudo_labels: int = 0  # among the labels that the search saw

    @property
    def has_error_rate(self) -> bool:
        """Whether ``alpha`` is a bound, which takes a null hypothesis that says where labels fall."""
        return self.labels_are_random or not self.n_known


def find_limit(options: Mapping[str, Any], n_known: int, n_new: int) -> str:
    """The estimator's option that fixed or capped the number of classes, if one did."""
    counts = {"n_classes": n_known + n_new, "n_clusters": n_known + n_new, "max_new_classes": n_new}
    for name, count in counts.items():
        given = options.get(name)
        if count == (max(given) if isinstance(given, range | list | tuple) else given if np.isscalar(given) else None):
            return f"{name}={given}"
    return "n_clusters=None" if options.get("n_clusters", 0) is None else ""


def explain(candidate: Any, search: Search) -> str:
    """Why a row of the table of candidates was accepted, or was not."""
    kind = "" if pd.isna(getattr(candidate, "parent", None)) else " of a type"
    labels = f"{count_of(candidate.n_labeled, 'label')}{kind} in {count_of(candidate.size, 'row')}"
    if (expected := round(candidate.size * search.label_rate)) > candidate.n_labeled:
        labels += f", where the known classes would have about {expected:,}"
    chance = "chance can leave such a gap somewhere in a table"
    if candidate.size < search.detectable_size < np.inf:
        chance = f"a lack of labels proves nothing under {search.detectable_size:,.0f} rows"
    # A file of format 2 has this ground with labels that it took for random.
    ground = "gap" if candidate.ground == "uneven" and search.labels_are_random else candidate.ground
    template = _REASONS.get(ground, _REASONS[UNTESTED])[not candidate.accepted]
    reason = template.format(labels=labels, chance=chance, nearest=candidate.nearest)
    return f"{reason} {ONE_KNOWN}" if search.n_known == 1 else reason


def describe_search(candidates: pd.DataFrame, search: Search, differences: Differences) -> list[str]:
    """A paragraph each on what was found, what came near, and what was assumed and could have been missed."""
    new, leads = candidates[candidates["accepted"]], candidates[~candidates["accepted"]]
    if not len(new) and not search.n_unlabeled:
        return ["Every row has a label, so no new class was sought."]
    paragraphs = [
        _describe_found(new, search, differences),
        _describe_near(leads, differences),
        _describe_unseen(search),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def describe_accuracy(confusion: pd.DataFrame) -> list[str]:
    """A paragraph on the held-out labels, if any were tried."""
    counts = confusion.to_numpy()
    if not (total := counts.sum()):
        return []
    text = (
        f"Held-out accuracy is {counts.trace() / total:.1%}: with their labels hidden, {counts.trace():,} of "
        f"{count_of(total, 'row')} tried get their class."
    )
    errors = counts * (1 - np.eye(*counts.shape, dtype=np.int64))
    label, found = np.unravel_index(errors.argmax(), errors.shape)
    if errors.max() > 1:
        text += (
            f" Most often, {confusion.index[label]} is taken for {confusion.columns[found]}: {errors.max():,} of its "
            f"{counts[label].sum():,} rows (see .held_out_confusion)."
        )
    return [text]


def describe_expected_accuracy(expected: float) -> str:
    """A sentence on the unlabeled rows, for labels that are no random sample. A hard method's ``expected`` is NaN."""
    if np.isnan(expected):
        return "The labeled rows may be the easy ones, so the unlabeled rows can expect less than a held-out accuracy."
    return (
        f"The labeled rows may be the easy ones: by their own probabilities, the unlabeled rows can expect an accuracy "
        f"of {expected:.1%} (see .expected_accuracy)."
    )


def tabulate_candidates(candidates: pd.DataFrame, search: Search, bic_gain: pd.Series | None = None) -> Table:
    """The new classes, and the leads that came near."""
    shown = candidates[candidates["accepted"] | (candidates["p_value"] <= NEAR)]
    is_unproven = shown["accepted"] & shown["ground"].isin(UNPROVEN)
    columns = {
        "Candidate": shown.index,
        "Verdict": np.where(is_unproven, "not shown to be a class", np.where(shown["accepted"], "new class", "lead")),
        "Rows": shown["size"],
        "Labeled": shown["n_labeled"],
        "p": [None if np.isnan(p) else _format_p(p).removeprefix("p ").removeprefix("= ") for p in shown["p_value"]],
        "Parent": shown["parent"].map(str, na_action="ignore") if "parent" in shown else None,
        "Nearest": shown["nearest"].map(str, na_action="ignore").astype(object),
        "Distance": shown["distance"],
        "BIC gain": np.nan if bic_gain is None else bic_gain.reindex(shown.index),
    }
    frame = pd.DataFrame(columns, shown.index).dropna(axis=1, how="all").reset_index(drop=True)
    meaning_of_p = (
        "p is the chance of such a group in a table with no new class, allowing for the search."
        if search.has_error_rate
        else "p ranks the evidence. Without random labels, it is no exact chance."
    )
    remarks = {
        meaning_of_p: "p" in frame,
        "Distance is in standard deviations.": "Distance" in frame,
        "BIC gain is how much worse the fit is without the class.": "BIC gain" in frame,
        f"Not shown: {count_of(len(candidates) - len(shown), 'weak lead')} (see .candidates).": len(shown)
        < len(candidates),
    }
    formats = {"p": "s", "Distance": ".1f", "BIC gain": ".1f"}
    return Table("Evidence for new classes", frame, formats, join_remarks(remarks), topic="candidates")


def _describe_found(new: pd.DataFrame, search: Search, differences: Differences) -> str:
    if not len(new) and search.has_decisions:
        return "No class is left without a name."
    if not len(new):
        return f"{search.limit} allows no new class." if search.limit else "No new class was found."
    has_known = search.n_known or search.has_decisions
    if not has_known and len(new) == 1:
        return f"{search.limit} allows one class." if search.limit else "No part of the table stands apart as a class."
    found = count_of(len(new), "new class" if has_known else "class")
    sentences = [f"Found {found}{f', as many as {search.limit} allows' if search.limit else ''}."]
    sentences += [_introduce(candidate, differences) for candidate in new.head(MOST_TOLD).itertuples()]
    if len(new) > MOST_TOLD:
        sentences.append(f"The others are {list_names(new.index[MOST_TOLD:])}.")
    if len(unproven := new.index[new["ground"].isin(UNPROVEN)]):
        sentences.append(f"Not shown by the test to be more than a part of another: {list_names(unproven)}.")
    return " ".join(sentences + [ONE_KNOWN] * (search.n_known == 1))


def _describe_near(leads: pd.DataFrame, differences: Differences) -> str:
    near = leads[leads["p_value"] <= NEAR].head(MOST_TOLD)
    if not len(near):
        best = leads["p_value"].min()
        return "" if np.isnan(best) else f"No other group came near: the best lead has {_format_p(best)}."
    sentences = [
        f"{_introduce(lead, differences)} {lead.reason.removesuffix(ONE_KNOWN).strip()}" for lead in near.itertuples()
    ]
    return (
        f"{count_of(len(near), 'group')} came near. {' '.join(sentences)} To settle a lead, label a few of its rows "
        "(see .suggest_labels()) and fit again."
    )


def _describe_unseen(search: Search) -> str:
    assumed = _describe_labels(search)
    if search.n_pseudo_labels:
        assumed = f"To hold the named classes, {search.n_pseudo_labels:,} of their rows stood in for labels. {assumed}"
        assumed = assumed.strip()
    if search.limit or not search.is_tested:
        return "" if search.labels_are_random and search.labeling == "auto" else assumed
    promise = f"The test allows a {100 * search.alpha:.3g}% chance of inventing a class."
    if not search.n_known:
        return f"With no labels, classes that together look like one cloud cannot be told apart. {promise}"
    if not search.label_rate:
        return "No row here has a label, so a class could not have been seen unless it stood well apart."
    if not search.labels_are_random:
        advice = ' If the labels are a random sample of each class, labeling="random" finds more.'
        return (
            f"{assumed} So a lack of labels does not suffice, and a class that touches a known one could have been "
            f"missed. No error rate is guaranteed.{advice if search.labeling == 'auto' else ''}"
        )
    return (
        f"{assumed} With labels on {100 * search.label_rate:.3g}% of the known classes' rows, a class of fewer than "
        f"{search.detectable_size:,.0f} rows could have been missed, above all near another class. {promise}"
    )


def _describe_labels(search: Search) -> str:
    """What was assumed of the labeled rows, and on whose word."""
    if not search.label_rate:
        return ""
    if search.labeling != "auto":
        kind = "a random sample of each class" if search.labels_are_random else "picked"
        return f'The labeled rows were taken to be {kind} (labeling="{search.labeling}").'
    if search.labels_are_random:
        return "The labeled rows show no sign of having been picked, and were treated as a random sample."
    return "The labeled rows look picked, and were not treated as a random sample."


def _introduce(candidate: Any, differences: Differences) -> str:
    chance = "" if np.isnan(candidate.p_value) else f" ({_format_p(candidate.p_value)})"
    text = f"{candidate.Index} has {count_of(candidate.size, 'row')}{chance}"
    if not pd.isna(parent := getattr(candidate, "parent", None)):
        text += f" under {parent}"
    if not np.isfinite(candidate.distance):
        return f"{text}."
    text += f", {candidate.distance:.1f} sd from {candidate.nearest}"
    marks = _name_marks(differences(candidate.Index))
    return f"{text}, beside which it stands out by {marks}." if marks else f"{text}."


def _name_marks(differences: pd.DataFrame) -> str:
    """The strongest features, with their directions. A categorical one has none."""
    return ", ".join(
        f"{'its' if np.isnan(mean) else 'high' if effect > 0 else 'low'} {name}"
        for name, mean, effect in differences[["mean", "effect"]].head(MOST_FEATURES).itertuples()
    )


def _format_p(p_value: float) -> str:
    return f"p < {SMALLEST_P}" if p_value < SMALLEST_P else f"p = {p_value:.2g}"
