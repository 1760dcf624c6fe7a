"""The results of KMF: a classification, and what each of the framework's steps decided."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from ssmbc._data import Design
from ssmbc._data.numeric.columns import ARITHMETIC_ERROR
from ssmbc._methods.common.individuals import Individuals, refuse_too_few
from ssmbc._methods.common.results import Results
from ssmbc._methods.kmf.saved import SAVED
from ssmbc._report import Table, hard_tables


class KMFResults(Results):
    """A fit of ``method="kmf"``. A labeled row can leave its class: see ``doubtful_labels()``."""

    _title = "Knowledge Mapping Framework Results"
    _saved = SAVED

    @cached_property
    def subspaces(self) -> pd.DataFrame:
        """Classes × features: whether the class was clustered on the feature."""
        return self._by_fitted_class(self.estimator.subspaces_)

    @cached_property
    def memberships(self) -> pd.DataFrame:
        """Rows × classes: whether the row is in the class. With ``overlap=True`` it can be in several."""
        return pd.DataFrame(self.estimator.memberships_, self._rows.whole().data.index, self._fitted_classes, copy=True)

    @cached_property
    def genuine_clusters(self) -> pd.DataFrame:
        """Phase 1, with a row for each known class.

        Of the ``n_clusters`` in the class's subspace, the genuine one ``claimed`` so many rows, among them
        ``own_labels`` and ``other_labels``. Another class claimed the ``repeated`` ones too; they were
        ``kept_by_label``, ``kept_by_distance`` or ``ceded``. The ``adopted`` rows are those that no class claimed and
        no new class took.
        """
        fitted = self._fitted_rows.whole()
        known = np.arange(self.estimator.n_known_classes_)
        claims = self.estimator.claims_
        codes = fitted.data.labels.codes[:, None]
        is_own = codes == known
        is_assigned = fitted.assigned[:, None] == known
        is_repeated = claims & (claims.sum(axis=1, keepdims=True) > 1)
        rows = {
            "claimed": claims,
            "own_labels": claims & is_own,
            "other_labels": claims & ~is_own & (codes >= 0),
            "repeated": is_repeated,
            "kept_by_label": is_repeated & is_assigned & is_own,
            "kept_by_distance": is_repeated & is_assigned & ~is_own,
            "ceded": is_repeated & ~is_assigned,
            "adopted": is_assigned & ~claims,
        }
        counts = {name: is_counted.sum(axis=0) for name, is_counted in rows.items()}
        return pd.DataFrame({"n_clusters": self.estimator.stage_sizes_[known], **counts}, self._fitted_classes[known])

    @cached_property
    def votes(self) -> pd.DataFrame:
        """Rounds of phase 2 × indices: the number of clusters that the index voted for, if it had a vote."""
        votes = self.estimator.votes_
        rounds = pd.RangeIndex(1, len(votes) + 1, name="round")
        return pd.DataFrame(votes, rounds, self.estimator.index_names_, dtype="Int64").mask(votes == 0)

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """Each round of phase 2: the unclaimed ``rows``, the ``n_clusters`` made of them, and its ``n_new_classes``."""
        fitted = self.estimator
        n_known = fitted.n_known_classes_
        stages = np.split(fitted.center_classes_, np.cumsum(fitted.stage_sizes_)[:-1])[n_known:]
        columns = {
            "rows": fitted.round_sizes_,
            "n_clusters": fitted.stage_sizes_[n_known:],
            "n_new_classes": np.array([len(set(classes) - {-1}) for classes in stages], dtype=np.int64),
        }
        return pd.DataFrame(columns, self.votes.index)

    def _without_individuals(self, individuals: Individuals) -> tuple[Design, Any]:
        """A stage's cluster is no class, so it can have a single row where every class has many."""
        design, estimator = super()._without_individuals(individuals)
        rows = (self.model_data.X - estimator.origin_) / estimator.scale_
        for stage, _ in estimator._stages():
            n_near = individuals.count(stage.nearest(rows), len(stage.centers))
            center, row = np.nonzero(cdist(stage.centers, rows, "chebyshev") < ARITHMETIC_ERROR)
            n_equal = individuals.count(center, len(stage.centers), row)
            for count in np.where(n_equal == 1, 1, n_near):
                refuse_too_few(count, "one of its clusters")
        return design, estimator

    def _method_params(self) -> dict[str, np.ndarray]:
        return {"selected": self.estimator.subspaces_}

    def _facts(self) -> dict[str, object]:
        facts = super()._facts() | {"Rules": self.estimator.rules}
        if self.has_rows:
            n_claims = self.estimator.claims_.sum(axis=1)
            facts |= {"Repeated rows": int((n_claims > 1).sum()), "Unclaimed rows": int((n_claims == 0).sum())}
        return facts

    def _tables(self, max_features: int | None) -> list[Table]:
        classes, *descriptions = super()._tables(max_features)
        claims = (hard_tables.tabulate_genuine_clusters, hard_tables.tabulate_repeated_rows) if self.has_rows else ()
        return [
            classes,
            hard_tables.tabulate_subspaces(
                self.subspaces, self._by_fitted_class(self._fitted_rows.profile.relevance), max_features
            ),
            *(tabulate(self.genuine_clusters) for tabulate in claims),
            hard_tables.tabulate_votes(self.votes, self.rounds),
            *descriptions,
        ]

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.rounds.empty:
            notes.append("Phase 2 did not run, since there was no new class to give rows to.")
        if self.estimator.overlap:
            notes.append("Repeated rows stay in every class that claims them (see .memberships). Here they have one.")
        return notes
