"""The results of MPCKM and CLWC: what learned feature weights add to a classification."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd

from ssmbc._methods.common.results import Results
from ssmbc._methods.constrained.saved import SAVED_CLWC, SAVED_MPCKM
from ssmbc._report import Table, hard_tables, list_names
from ssmbc._typing import Floats


class ConstrainedResults(Results, ABC):
    """A fit of a K-means that is guided by the labels and learns a weight for each feature."""

    @property
    def objective(self) -> float:
        """What the method minimized, in the user's units. Lower is better."""
        return float(self.estimator.objective_)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """Classes × features: the weight of a squared difference of one overall sd, so free of units.

        With fewer clusters than known classes, a class that got no cluster has NaN.
        """
        weights = np.full((len(self._fitted_classes), self.estimator.n_features_in_), np.nan)
        weights[self.estimator.cluster_labels_] = self._cluster_weights()
        return self._by_fitted_class(weights)

    @abstractmethod
    def _cluster_weights(self) -> Floats:
        """A row for each cluster, or one for all."""

    def _method_params(self) -> dict[str, np.ndarray]:
        return {"weight": self.weights.to_numpy()}

    def _facts(self) -> dict[str, object]:
        return super()._facts() | {"Iterations": self.estimator.n_iter_, "Objective": f"{self.objective:.6g}"}

    def _tables(self, max_features: int | None) -> list[Table]:
        weights = hard_tables.tabulate_weights(self.weights.dropna(), max_features)
        return [*super()._tables(max_features), weights]

    def _notes(self) -> list[str]:
        notes = super()._notes()
        homeless = self.weights.index[self.weights.isna().any(axis=1)]
        if len(homeless):
            notes.append(f"Known classes that have no cluster of their own: {list_names(homeless)}.")
        return notes


class MPCKMResults(ConstrainedResults):
    """A fit of ``method="mpckm"``. A labeled row can leave its class: see ``doubtful_labels()``.

    The ``weights`` of a full metric are its diagonal.
    """

    _title = "Metric Pairwise Constrained K-Means Results"
    _saved = SAVED_MPCKM

    def _cluster_weights(self) -> Floats:
        metrics = self.estimator.metrics_
        return (metrics.diagonal(axis1=1, axis2=2) if metrics.ndim == 3 else metrics) * self.estimator.scale_**2

    def _facts(self) -> dict[str, object]:
        sharing = "per cluster" if self.estimator.per_cluster else "shared"
        return super()._facts() | {"Metric": f"{self.estimator.metric}, {sharing}"}

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.estimator.n_clusters == "thesis":
            notes.append(
                'n_clusters="thesis" adds clusters for as long as the objective falls, which finds too many: the new '
                'classes may be parts of other classes. The default, "auto", tests each.'
            )
        return notes


class CLWCResults(ConstrainedResults):
    """A fit of ``method="clwc"``. Each class's ``weights`` have a product of one."""

    _title = "Constrained Locally Weighted Clustering Results"
    _saved = SAVED_CLWC

    def _cluster_weights(self) -> Floats:
        log_weights = np.log(self.estimator.weights_) + 2 * np.log(self.estimator.scale_)
        return np.exp(log_weights - log_weights.mean(axis=1, keepdims=True))

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.estimator.n_clusters is None:
            notes.append("CLWC looks for new classes only if n_clusters exceeds the number of known ones.")
        return notes
