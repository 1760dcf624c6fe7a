"""What ``compare`` returns."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ssmbc._describe.wilcoxon import LEVEL, MIN_TESTABLE_PAIRS, p_values_against
from ssmbc._report import Summary, Table, list_names
from ssmbc._report.plots.scores import plot_scores
from ssmbc.neurons._study import CrossValidation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MODEL = ["classifier", "selection", "search"]


class Comparison:
    """The cross-validated accuracy of several models on the same folds.

    Attributes
    ----------
    scores : DataFrame, one row per model and fold
        ``classifier``, ``selection``, ``search`` (empty if there is none), ``fold``, its ``n_cells``, ``accuracy`` and
        ``n_features``.
    table : DataFrame, one row per model, most accurate first
        ``classifier``, ``selection``, ``search``; the ``accuracy`` over all held-out cells and its ``sd`` over folds;
        the mean ``n_features``; and the ``p_value`` of Wilcoxon's signed-rank test against the first row (NaN there).
    best : Series
        The first row of ``table``. Among equally accurate models it has the fewest features.
    """

    def __init__(self, study: CrossValidation, scores: pd.DataFrame, not_wrapped: list[str]) -> None:
        self._study, self._not_wrapped, self.scores = study, not_wrapped, scores
        models = scores.assign(n_right=(scores["accuracy"] * scores["n_cells"]).round()).groupby(MODEL, sort=False)
        columns = {
            "accuracy": models["n_right"].sum() / models["n_cells"].sum(),
            "sd": models["accuracy"].std(),
            "n_features": models["n_features"].mean(),
        }
        table = pd.DataFrame(columns).sort_values(["accuracy", "n_features"], ascending=[False, True])
        table["p_value"] = p_values_against(
            scores.pivot(index="fold", columns=MODEL, values="accuracy"), table.index[0]
        )
        self.table = table.reset_index()
        self.best = self.table.iloc[0]

    def summary(self) -> Summary:
        """The table of models, with those marked that the test cannot tell from the best."""
        frame = self.table.rename(columns={"n_features": "features", "p_value": "p"})
        frame[""] = np.where(frame["p"] <= LEVEL, "", "*")
        formats = {"accuracy": ".3f", "sd": ".3f", "features": ".1f", "p": ".3f"}
        note = f"* marks the best and the models that Wilcoxon's signed-rank test cannot tell from it (p > {LEVEL})."
        notes = self._study.notes()
        notes.append(
            "The best is the highest of many estimates, so its accuracy is optimistic. The p-values are not adjusted "
            "for that, or for the training cells that folds share."
        )
        if len(self._study.folds) < MIN_TESTABLE_PAIRS:
            notes.append(f"With fewer than {MIN_TESTABLE_PAIRS} folds, the test can tell no two models apart.")
        if self._not_wrapped:
            notes.append(
                f"Wrappers around {list_names(self._not_wrapped)} are slow and were not run. To run them, pass "
                "selections=[None, 'filter', 'wrapper']."
            )
        facts = {**self._study.facts(), "Types": len(self._study.model_data.labels.classes), "Models": len(frame)}
        return Summary("Comparison of classifiers", facts, [Table("Accuracy", frame, formats, note)], notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each model's accuracy on each fold and over all cells, with the best classifier on top."""
        scores, table = (
            frame.assign(row=frame["classifier"], series=_describe_selection(frame), score=frame["accuracy"])
            for frame in (self.scores, self.table)
        )
        return plot_scores(scores, table.set_index(["row", "series"])["score"], "Accuracy", ax)

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.table)} models for {self._study.model_data.design.formula!r}; see summary()>"


def _describe_selection(models: pd.DataFrame) -> pd.Series:
    return (models["selection"].replace("none", "all features") + ", " + models["search"]).str.removesuffix(", ")
