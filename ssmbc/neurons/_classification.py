"""What ``classify`` returns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.metrics import confusion_matrix, recall_score

from ssmbc._data import as_pandas
from ssmbc._report import Summary, Table
from ssmbc._report.plots.heat import plot_confusion
from ssmbc._typing import Bools, Ints
from ssmbc.exceptions import OptionError
from ssmbc.neurons._procedure import Procedure
from ssmbc.neurons._study import CrossValidation

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Classification:
    """A classifier's cross-validated performance, and the same procedure fitted to all labeled cells.

    Attributes
    ----------
    accuracy, balanced_accuracy : float
        The share of held-out cells that are right, over all cells and averaged over types.
    accuracy_interval : (float, float)
        Wilson's 95% interval, wider when errors cluster in groups.
    fold_accuracy : Series, by fold
    confusion : DataFrame, labels × predicted types
        Counts of held-out cells.
    held_out : DataFrame on the labeled cells' index
        Each cell's ``label``, the type ``predicted`` while it was held out, and that ``fold``.
    misclassified : DataFrame
        The rows of ``held_out`` that are wrong.
    selected : Series, by feature
        The share of folds that used each feature, most used first.
    features : list
        The features of the final model, which ``classification`` and ``predict`` use.
    by_part : DataFrame, by part of the neuron
        Its number of ``features``, the mean number selected ``per_fold``, and the number in the ``final`` model.
    classification : categorical Series on the data's index
        A labeled cell's label, and an unlabeled cell's predicted type.
    """

    def __init__(
        self,
        study: CrossValidation,
        model: Procedure,
        fold_models: Sequence[Procedure],
        classifier: str,
        selection: str,
    ) -> None:
        self._study, self._model, self._classifier, self._selection = study, model, classifier, selection
        self._classes = pd.Index(study.model_data.labels.classes, tupleize_cols=False)
        self._score_folds(fold_models)
        self._count_selections(fold_models)
        codes = study.model_data.labels.codes.copy()
        codes[codes < 0] = model.predict(study.model_data.X[codes < 0])
        self.classification = self._name_types(codes, study.model_data.index)

    def predict(self, newdata: pd.DataFrame) -> pd.Series:
        """The type of each new cell. Columns are matched by name, and any labels in ``newdata`` are ignored."""
        newdata = as_pandas(newdata)
        return self._name_types(self._model.predict(self._study.model_data.design.transform(newdata)), newdata.index)

    def predict_proba(self, newdata: pd.DataFrame) -> pd.DataFrame:
        """Each new cell's probability of each type, if the classifier gives probabilities."""
        if not hasattr(self._model.classifier, "predict_proba"):
            raise OptionError(f"{self._classifier} gives no probabilities. Use predict, or another classifier.")
        newdata = as_pandas(newdata)
        probabilities = self._model.predict_proba(self._study.model_data.design.transform(newdata))
        return pd.DataFrame(probabilities, newdata.index, self._classes.rename("class"))

    def summary(self, max_rows: int | None = 20) -> Summary:
        """A report, with up to ``max_rows`` misclassified cells and selected features (None for all)."""
        facts = {
            **self._study.facts(),
            "Classifier": self._classifier,
            "Selection": self._selection,
            "Accuracy": f"{self.accuracy:.3f}",
            "95% interval": "{:.3f} to {:.3f}".format(*self.accuracy_interval),
            "Balanced accuracy": f"{self.balanced_accuracy:.3f}",
            "Largest type's share": f"{self.confusion.sum(axis=1).max() / len(self.held_out):.3f}",
        }
        tables = [self._confusion_table(), self._misclassified_table(max_rows)]
        if self._selection != "none":
            tables += self._selection_tables(max_rows)
        return Summary("Cross-validated classification", facts, tables, self._study.notes())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The confusion matrix of the held-out cells, shaded by each count's share of its label."""
        return plot_confusion(self.confusion, ax)

    def __repr__(self) -> str:
        formula = self._study.model_data.design.formula
        return f"<Classification of {formula!r}: accuracy {self.accuracy:.3f}; see summary()>"

    def _name_types(self, codes: Ints, index: pd.Index) -> pd.Series:
        types = pd.Categorical.from_codes(codes, self._classes)
        return pd.Series(types, index, name=self._study.model_data.design.label)

    def _score_folds(self, fold_models: Sequence[Procedure]) -> None:
        cells, tests = self._study.cells, [test for _, test in self._study.folds]
        predictions = [model.predict(cells.X[test]) for model, test in zip(fold_models, tests, strict=True)]
        folds = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
        order = np.argsort(np.concatenate(tests), kind="stable")
        rows, predicted, folds = np.concatenate(tests)[order], np.concatenate(predictions)[order], folds[order]
        truth = cells.y[rows]
        is_right = truth == predicted
        self.accuracy = float(is_right.mean())
        self.balanced_accuracy = float(recall_score(truth, predicted, labels=np.unique(truth), average="macro"))
        self.accuracy_interval = accuracy_interval(is_right, self._study.units[rows])
        self.fold_accuracy = pd.Series(is_right, name="accuracy").groupby(folds).mean().rename_axis("fold")
        counts = confusion_matrix(truth, predicted, labels=range(len(self._classes)))
        self.confusion = pd.DataFrame(counts, self._classes.rename("label"), self._classes.rename("predicted"))
        label, found = (pd.Categorical.from_codes(codes, self._classes) for codes in (truth, predicted))
        index = self._study.model_data.index[self._study.labeled_rows[rows]]
        self.held_out = pd.DataFrame({"label": label, "predicted": found, "fold": folds}, index)
        self.misclassified = self.held_out[~is_right]

    def _count_selections(self, fold_models: Sequence[Procedure]) -> None:
        names = self._study.model_data.design.names
        uses = np.bincount(np.concatenate([model.preparation.features for model in fold_models]), minlength=len(names))
        shares = pd.Series(uses / len(fold_models), names, name="selected")
        self.selected = shares.sort_values(ascending=False, kind="stable")
        self.features = names[self._model.preparation.features].tolist()
        by_feature = pd.DataFrame({"features": 1, "per_fold": shares, "final": names.isin(self.features)})
        self.by_part = by_feature.groupby(self._study.parts, sort=False).sum()

    def _confusion_table(self) -> Table:
        frame = self.confusion.set_axis([str(name) for name in self._classes], axis=1)
        recall = (np.diag(frame) / frame.sum(axis=1)).map("{:.3f}".format).rename("recall")
        frame = pd.concat([frame, recall], axis=1).reset_index(allow_duplicates=True)
        return Table("Confusion matrix", frame, note="Rows are labels, and columns are the types predicted.")

    def _misclassified_table(self, max_rows: int | None) -> Table:
        shown = self.misclassified.iloc[:max_rows]
        frame = shown[["label", "predicted"]].reset_index(drop=True)
        frame.insert(0, "cell", list(map(str, shown.index)))
        return Table("Misclassified cells", frame, note=_rest(len(self.misclassified) - len(shown), "misclassified"))

    def _selection_tables(self, max_rows: int | None) -> list[Table]:
        used = self.selected[(self.selected > 0) | self.selected.index.isin(self.features)]
        shown = used.iloc[:max_rows]
        columns = {"part": self._study.parts[shown.index], "folds": shown, "final": shown.index.isin(self.features)}
        frame, parts = pd.DataFrame(columns).reset_index(), self.by_part.reset_index()
        note = f"'final' marks the model fitted to all labeled cells. {_rest(len(used) - len(shown), 'selected')}"
        return [
            Table("Selected features", frame if len(parts) > 1 else frame.drop(columns="part"), {"folds": ".0%"}, note),
            *([Table("Selected features by part", parts, {"per_fold": ".1f"})] if len(parts) > 1 else []),
        ]


def accuracy_interval(is_right: Bools, groups: Ints) -> tuple[float, float]:
    """Wilson's 95% interval. Where errors cluster in groups, the cells count as fewer independent ones."""
    accuracy, n_cells = is_right.mean(), float(len(is_right))
    n_groups = len(np.unique(groups))
    scatter = np.square(np.bincount(groups, is_right - accuracy)).sum() * n_groups / max(n_groups - 1, 1)
    if accuracy in (0, 1):
        n_cells = n_groups
    elif n_groups < n_cells and scatter > 0:
        n_cells = min(n_cells, accuracy * (1 - accuracy) * n_cells**2 / scatter)
    pull = norm.ppf(0.975) ** 2 / n_cells
    half_width = np.sqrt(pull * (accuracy * (1 - accuracy) + pull / 4))
    low, high = (accuracy + pull / 2 + np.array([-half_width, half_width])) / (1 + pull)
    return float(np.clip(low, 0, accuracy)), float(np.clip(high, accuracy, 1))


def _rest(n_hidden: int, attribute: str) -> str:
    return f"{n_hidden} more are in .{attribute}." if n_hidden else ""
