"""The results of a Gaussian mixture: the table of models, and the chosen one's parameters."""

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssmbc._data import ModelData
from ssmbc._describe.normals import Normals
from ssmbc._describe.profile import ClassProfile, describe_classes
from ssmbc._methods.common.likelihood import LikelihoodResults
from ssmbc._methods.common.model import LikelihoodModel
from ssmbc._methods.gaussian.models import describe, spell
from ssmbc._methods.gaussian.plot import plot_criteria
from ssmbc._methods.gaussian.saved import SAVED
from ssmbc._report import Table, list_names
from ssmbc._report.findings import count_of
from ssmbc._typing import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_SHOWN = 3  # fits in the summary
LABEL_ERROR = 0.01  # the prior chance that a label is wrong, by which doubtful_labels weighs it against the features


class GaussianModel(LikelihoodModel):
    """A fitted ``ParsimoniousMixture``."""

    follows_test = False  # a criterion chose the classes, and the test only comments on them

    @staticmethod
    def refit(estimator: Any, data: ModelData, counts: Ints) -> tuple[Floats, ClassProfile]:
        """The ``Refit`` with each row weighted by how often it was drawn."""
        weight = counts if data.weights is None else counts * data.weights
        drawn = np.flatnonzero(weight)
        estimator._fit_weighted(data.X[drawn], data.labels.codes[drawn], weight[drawn], is_resample=True)
        return estimator.posterior_, describe_classes(data.X[drawn], estimator.posterior_, weight[drawn])

    def label_posterior(self, data: ModelData) -> Floats:
        """By Bayes's rule, P(class | x, label) is proportional to P(class | x) P(label | class)."""
        posterior = self.posterior().copy()
        labeled = np.flatnonzero(data.labels.codes >= 0)
        n_classes = len(self.names.all)
        if len(labeled) and n_classes > 1:
            label_given_class = np.where(np.eye(n_classes), 1 - LABEL_ERROR, LABEL_ERROR / (n_classes - 1))
            joint = self.estimator.predict_proba(data.X[labeled]) * label_given_class[data.labels.codes[labeled]]
            posterior[labeled] = joint / joint.sum(axis=1, keepdims=True)
        return posterior


class GaussianResults(LikelihoodResults):
    """A fit of ``method="gaussian"``. Each class is one normal component, and labeled rows keep their labels."""

    _title = "Gaussian Mixture Results"
    _saved = SAVED
    _model_type = GaussianModel

    @property
    def model_name(self) -> str:
        """mclust's name for the chosen covariance model."""
        return str(self.estimator.model_name_)

    @cached_property
    def bic_table(self) -> pd.DataFrame:
        """Numbers of classes × models. Lower is better, unlike in mclust, and a singular fit is NaN."""
        return self.estimator.bic_table_

    @cached_property
    def icl_table(self) -> pd.DataFrame:
        """The ICL of the fits in ``bic_table``."""
        return self.estimator.icl_table_

    @cached_property
    def enumeration(self) -> pd.DataFrame:
        """By number of classes, the best ``model`` by the criterion, and what a paper reports of it.

        The columns are ``loglik``, ``df``, ``aic``, ``bic``, ``sabic``, ``icl``, ``entropy``, and the ``smallest``
        class's share. A number whose fits are all singular has no line.
        """
        return self.estimator.enumeration_.set_index("n_classes")

    @cached_property
    def proportions(self) -> pd.Series:
        """Each class's share of the rows. With ``noise=True``, what they lack of 1 is the noise's."""
        return pd.Series(self.estimator.proportions_, self._fitted_classes, name="proportion")

    @cached_property
    def means(self) -> pd.DataFrame:
        """Classes × features."""
        return self._by_fitted_class(self.estimator.means_)

    @cached_property
    def covariances(self) -> dict[Hashable, pd.DataFrame]:
        """Each class's covariance matrix, features × features."""
        features = self._model.design.names
        matrices = (pd.DataFrame(matrix, features, features) for matrix in self.estimator.covariances_)
        return dict(zip(self._fitted_classes, matrices, strict=True))

    @cached_property
    def _imputer(self) -> Normals:
        mixture = self.estimator.mixture_
        covariances = mixture.matrices if mixture.is_full else mixture.variances
        return Normals(self.estimator.proportions_, mixture.means, covariances)

    def _plot_search(self, ax: "Axes | None") -> "Axes":
        criterion, chosen = self.estimator.criterion, (len(self._fitted_classes), self.model_name)
        return plot_criteria(self.estimator.criterion_table(criterion), criterion.upper(), chosen, ax)

    def _model_facts(self) -> dict[str, object]:
        facts: dict[str, object] = {"Model": self.model_name}
        if self.estimator.criterion != "bic":
            facts["Chosen by"] = self.estimator.criterion.upper()
        if self.estimator.prior:
            facts["Prior"] = "conjugate"
        if self.estimator.noise:
            facts["Noise"] = f"{self.estimator.mixture_.proportions[-1]:.1%}"
        return facts

    def _tables(self, max_features: int | None) -> list[Table]:
        classes, *descriptions = super()._tables(max_features)
        return [classes, self._tabulate_best(), *descriptions]

    def _describe_search(self) -> list[str]:
        headline, *others = super()._describe_search()
        new = self._weighed.table.loc[self.new_classes]
        failed = new.index[new["ground"] == "component"]
        if len(failed):
            headline = (
                f"The model has {count_of(len(new), 'unlabeled component')}. Not shown to be a class: "
                f"{list_names(failed)}. Each of those may be a part of another class."
            )
        return [headline, *others]

    def _tabulate_best(self) -> Table:
        """The best few fits. Of the models that coincide with one component, only the first shows."""
        criterion = self.estimator.criterion
        tables = {name.upper(): self.estimator.criterion_table(name) for name in (criterion, "bic", "icl")}
        bic, scores = self.bic_table, tables[criterion.upper()]
        cells = [(count, model) for count in bic.index for model in bic if not np.isnan(bic.at[count, model])]
        distinct: dict[tuple[int, str], str] = {}
        for count, model in sorted(cells, key=lambda cell: scores.at[cell]):
            distinct.setdefault((count, spell(model, count)), model)
        best = [(count, model) for (count, _), model in distinct.items()][:N_SHOWN]
        rows = [
            (model, count, *(table.at[count, model] for table in tables.values()), *describe(model))
            for count, model in best
        ]
        frame = pd.DataFrame(rows, columns=["Model", "Classes", *tables, "Volume", "Shape", "Orientation"])
        note = "A lower BIC is better; mclust's has the other sign (see .bic_table)."
        if criterion != "bic":
            note = f"The lowest {criterion.upper()} wins (see .enumeration). mclust's criteria have the other sign."
        if len(cells) < bic.size:
            note += f" Of the {bic.size} fits, {bic.size - len(cells)} are singular."
        return Table("Best models", frame, dict.fromkeys(tables, ".1f"), note)

    def _notes(self) -> list[str]:
        notes = super()._notes() + self._describe_outliers()
        if self.new_classes:
            notes.append(
                "A component need not be a class: one skewed or heavy-tailed class can take several. Each is put to "
                f"the default method's test, at alpha={self.estimator.alpha:g} (see .candidates)."
            )
        if (self._weighed.table["ground"] == "capped").any():
            notes.append("A group that passes the test for a class has no component. Try more with n_classes.")
        counts = self.bic_table.index
        if len(counts) > 1 and len(self._fitted_classes) == counts[-1]:
            notes.append(f"The best fit has the most classes that were tried, {counts[-1]}. Try more with n_classes.")
        return notes
