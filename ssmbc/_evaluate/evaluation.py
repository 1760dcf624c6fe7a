"""What ``evaluate`` returns."""

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ssmbc._data import ModelData, did_you_mean
from ssmbc._describe.wilcoxon import LEVEL, MIN_TESTABLE_PAIRS, p_values_against, paired_p_value
from ssmbc._report import Summary, Table, list_names
from ssmbc._report.plots.scores import plot_scores
from ssmbc._typing import Ints
from ssmbc.exceptions import OptionError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SETTING = ["fraction", "n_hidden"]
RECOVERY_COLUMNS = ["method", *SETTING, "repeat", "class", "recovered"]
UNLABELED = "_unlabeled"
ARI = "adjusted_rand"
MAIN_SCORE = ARI + UNLABELED


class Evaluation:
    """How methods did on the same draws of labels.

    Attributes
    ----------
    scores : DataFrame, one row per fit
        The ``method``, ``fraction``, ``n_hidden``, ``repeat`` and the ``hidden`` classes. The ``n_classes`` found, and
        the ``n_new_classes`` among them. The share of the hidden classes' rows that were ``recovered`` in a new class,
        and the share of the other unlabeled rows that went into one (``false_new``). Whether it ``converged``. Then the
        21 external indices on all rows (``adjusted_rand``, ...), and on the rows whose label was hidden
        (``adjusted_rand_unlabeled``, ...).
    table : DataFrame, one row per setting and method
        The means of the main scores; the ``sd`` of ``adjusted_rand_unlabeled``, and the ``p_value`` of Wilcoxon's
        signed-rank test on it against the setting's best method (NaN there); and the share of fits with the
        ``right_count`` of new classes.
    recovery : DataFrame, one row per fit and hidden class
        The share of that ``class`` that was ``recovered``.
    """

    def __init__(
        self, truth: ModelData, units: Ints, scores: pd.DataFrame, recovery: pd.DataFrame, told_count: list[str]
    ) -> None:
        self._labels, self._design, self._told_count = truth.labels, truth.design, told_count
        self._n_units = len(np.unique(units[truth.labels.codes >= 0]))
        self.scores, self.recovery = scores, recovery
        tables = {setting: _average(runs) for setting, runs in scores.groupby(SETTING, sort=False)}
        self.table = pd.concat(tables, names=SETTING).reset_index()

    def tests(self, score: str = MAIN_SCORE) -> pd.DataFrame:
        """Wilcoxon's signed-rank test on one column of ``scores``, for each setting and pair of methods.

        The columns are the setting, the ``first`` and ``second`` method, their mean ``difference`` (first minus
        second), and the two-sided ``p_value``, which is not adjusted for the number of tests.
        """
        self._check_score(score)
        rows = []
        for setting, runs in self.scores.groupby(SETTING, sort=False):
            paired = runs.pivot(index="repeat", columns="method", values=score)
            for names in combinations(runs["method"].unique(), 2):
                first, second = (paired[name] for name in names)
                rows.append([*setting, *names, (first - second).mean(), paired_p_value(first, second)])
        return pd.DataFrame(rows, columns=[*SETTING, "first", "second", "difference", "p_value"])

    def summary(self) -> Summary:
        """Each method's agreement with the truth, the new classes that it found, and which hidden classes."""
        facts = {
            "Labeled rows": int((self._labels.codes >= 0).sum()),
            "Features": len(self._design.features),
            "Classes": len(self._labels.classes),
            "Repeats": self.scores["repeat"].nunique(),
        }
        return Summary("Evaluation with hidden labels", facts, self._tables(), self._notes())

    def plot(self, score: str = MAIN_SCORE, ax: "Axes | None" = None) -> "Axes":
        """One column of ``scores`` for each setting and method: every repeat, and their mean."""
        self._check_score(score)
        settings = self.scores[SETTING].itertuples(index=False)
        rows = [f"{100 * fraction:g}% labels, {n_hidden} hidden" for fraction, n_hidden in settings]
        runs = pd.DataFrame({"row": rows, "series": self.scores["method"], "score": self.scores[score]})
        titles = {ARI: "Adjusted Rand index on all rows", MAIN_SCORE: "Adjusted Rand index on the unlabeled rows"}
        means = runs.groupby(["row", "series"], sort=False)["score"].mean()
        return plot_scores(runs, means, titles.get(score, score), ax)

    def __repr__(self) -> str:
        return f"<Evaluation of {list_names(self.scores['method'].unique())}: {len(self.scores)} fits; see summary()>"

    def _check_score(self, score: str) -> None:
        numbers = self.scores.select_dtypes("number").columns.drop([*SETTING, "repeat"])
        if score not in numbers:
            raise OptionError(f"score={score!r} is not a score.{did_you_mean(score, numbers)} See scores.columns.")

    def _tables(self) -> list[Table]:
        setting = {"fraction": "labels", "n_hidden": "hidden", "method": "method"}
        agreement = {ARI: "all rows", MAIN_SCORE: "unlabeled", "sd": "sd"}
        note = "The adjusted Rand index: 1 is the truth, and 0 is chance. All rows include the labeled ones."
        if self.table["method"].nunique() > 1:
            agreement["p_value"] = "p"
            note += " p is Wilcoxon's signed-rank test on the unlabeled rows against the best method, which has none."
        counts = {"n_new_classes": "new", "right_count": "right", "recovered": "recovered", "false_new": "false new"}
        by_class = self.recovery.pivot_table("recovered", [*SETTING, "class"], "method", sort=False)
        return [
            Table(
                "Agreement with the labels",
                self.table[[*setting, *agreement]].rename(columns=setting | agreement),
                {"labels": ".0%", **dict.fromkeys(agreement.values(), ".3f")},
                note,
            ),
            Table(
                "New classes",
                self.table[[*setting, *counts]].rename(columns=setting | counts),
                {**dict.fromkeys(["labels", *counts.values()], ".0%"), "new": ".1f"},
                "new: their mean number. right: fits with as many as were hidden. recovered: rows of hidden classes "
                "that are in a new class. false new: unlabeled rows of visible classes that are.",
            ),
            Table(
                "Rows recovered, by hidden class",
                by_class.rename_axis(["labels", "hidden", "class"]).reset_index(allow_duplicates=True),
                dict.fromkeys(["labels", *by_class.columns.difference(["class"])], ".0%"),
            ),
        ]

    def _notes(self) -> list[str]:
        notes = [f"Formula: {self._design.formula}"]
        if self._told_count:
            notes.append(f"Given the true number of classes, which CLWC cannot choose: {list_names(self._told_count)}.")
        if self._n_units < (self._labels.codes >= 0).sum():
            notes.append(f"The labels were hidden in {self._n_units} sets: groups, or copies and near copies of a row.")
        if n_unscored := int((self._labels.codes < 0).sum()):
            notes.append(
                f"Rows that had no label ({n_unscored}) were fitted but not scored. A class of theirs counts as new."
            )
        if self.table["method"].nunique() > 1 and self.scores["repeat"].nunique() < MIN_TESTABLE_PAIRS:
            notes.append(f"With fewer than {MIN_TESTABLE_PAIRS} repeats, no p can fall below {LEVEL}.")
        if len(stopped := self.scores.loc[~self.scores["converged"], "method"].value_counts()):
            counts = list_names(f"{name} ({count})" for name, count in stopped.items())
            notes.append(f"Fits that stopped at their iteration limit: {counts}.")
        return notes


def _average(runs: pd.DataFrame) -> pd.DataFrame:
    """One setting's rows of ``table``."""
    methods = runs.assign(right_count=runs["n_new_classes"] == runs["n_hidden"]).groupby("method", sort=False)
    table = methods[[ARI, MAIN_SCORE, "n_new_classes", "right_count", "recovered", "false_new"]].mean()
    best = table[MAIN_SCORE].fillna(-np.inf).idxmax()
    table.insert(2, "sd", methods[MAIN_SCORE].std())
    table.insert(3, "p_value", p_values_against(runs.pivot(index="repeat", columns="method", values=MAIN_SCORE), best))
    return table
