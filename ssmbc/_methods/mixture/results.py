"""The results of the subspace mixture: what a likelihood adds to a classification."""

from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ssmbc._data import Design
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.individuals import Individuals, refuse, refuse_too_few, without_rare_categories
from ssmbc._methods.mixture import tables as mixture_tables
from ssmbc._methods.mixture.individuals import refuse_rare_conditions, refuse_unsafe_anchors, without_small_components
from ssmbc._methods.mixture.long.held import size_seen_in_sample
from ssmbc._methods.mixture.query.results import Adjusted
from ssmbc._methods.mixture.saved import SAVED
from ssmbc._report import Table, findings, list_names
from ssmbc._report.plots.search import plot_search
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MixtureResults(Adjusted):
    """A fit of ``method="3smbc"``. Labeled rows keep their labels in ``classification``."""

    _title = "Semi-Supervised Subspace Mixture Results"
    _saved = SAVED

    @cached_property
    def bic_path(self) -> pd.DataFrame:
        """One row for each step of the search, with ``selected`` true for the model that was kept."""
        return self.estimator.bic_path_.copy()

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """The case for each new class.

        The columns are its ``size``, the ``bic_gain`` that it brings, the chance ``p_unlabeled`` that so many rows of
        a known class would hold no label (NaN with no labels), its ``nearest`` class, and the ``distance`` to it.
        """
        found = self.estimator.evidence_
        nearest = self._class_values(found["nearest"].to_numpy(dtype=np.int64))
        return found.assign(nearest=nearest).set_axis(pd.Index(self.new_classes, name="class"))

    @cached_property
    def features(self) -> pd.DataFrame:
        """How each feature is modeled.

        The columns are its ``family``, its ``transform``, the ``step`` that its values are rounded to (0 for none),
        and ``n_missing``.
        """
        columns = {
            "family": list(self.estimator.families_),
            "transform": self.estimator.transforms_,
            "step": self.estimator.steps_,
            "n_missing": self.model_data.n_missing,
        }
        return pd.DataFrame(columns, self.model_data.design.names)

    def _plot_search(self, ax: "Axes | None") -> "Axes":
        return plot_search(self.bic_path, ax)

    def _judge_rows(self, X: Floats, covariates: Floats | None = None) -> tuple[Floats, Floats]:
        verdict = self.estimator._judge(X, covariates)
        return verdict.probabilities, verdict.misfit

    def _label_posterior(self) -> Floats:
        return self.estimator.label_posterior_

    @cached_property
    def _profile(self) -> ClassProfile:
        return self.estimator.profile_

    def _method_params(self) -> dict[str, np.ndarray]:
        return {"rho": self.estimator.rho_} if self.estimator.model == "thesis" else {}

    def _components(self) -> tuple[Ints, Ints]:
        model = self.estimator.model_
        with single_blas_thread(), Threads(self.estimator.n_jobs) as threads:
            return model.class_of, model.components(self.model_data.X, self.estimator.labels_, threads)

    def _without_individuals(self) -> tuple[Design, Any]:
        (design, counts), estimator = self._count_individuals(), copy(self.estimator)
        estimator.model_ = without_small_components(estimator.model_, counts, self.classes)
        return design, estimator

    def _count_individuals(self) -> tuple[Design, Ints]:
        """The design without its rare categories, and the individuals behind each component: 0 if nobody knows."""
        data, model = self.model_data, self.estimator.model_
        if not self.has_rows:
            return data.design, np.zeros_like(model.class_of)
        individuals = Individuals.of(data, self._profile)
        fitted = np.arange(self.nobs) if data.weights is None else np.flatnonzero(data.weights)
        counts = individuals.count(self._components()[1][fitted], len(model.class_of), fitted)
        if not self._is_annotation:
            refuse_unsafe_anchors(model.ensemble, individuals)
            refuse_rare_conditions(data, individuals)
            return without_rare_categories(data.design, individuals), counts
        if self._reference is None:
            refuse("it holds the model of a reference whose rows it cannot check. Call annotate again")
        refuse_too_few(individuals.count(np.zeros(self.nobs, dtype=np.int64), 1), ["the query"])
        design, of_reference = self._reference._count_individuals()
        counts[: len(of_reference)] = of_reference
        return design, counts

    @cached_property
    def _search(self) -> findings.Search:
        search, nobs = super()._search, self.bic_path["nobs"]
        if nobs.min() == nobs.max():
            return search
        size = size_seen_in_sample(nobs.min(), self.nobs - search.n_unlabeled, self.nobs, search.alpha)
        return search._replace(detectable_size=max(size, search.detectable_size))

    def _is_tested(self) -> bool:
        return super()._is_tested() and self.estimator.model == "auto"

    def _new_neighbors(self) -> tuple[Ints, Floats]:
        evidence = self.estimator.evidence_
        return evidence["nearest"].to_numpy(), evidence["distance"].to_numpy()

    def _model_facts(self) -> dict[str, object]:
        tail_df = self.estimator.tail_df_
        return {"Model": self.estimator.model, "Tails": "normal" if np.isinf(tail_df) else f"t, {tail_df:.3g} df"}

    def _facts(self) -> dict[str, object]:
        return super()._facts() | ({"Outliers": int(self.outliers.sum())} if self.has_rows else {})

    def _tabulate_candidates(self) -> Table:
        return findings.tabulate_candidates(self._explained, self.evidence["bic_gain"])

    def _tables(self, max_features: int | None) -> list[Table]:
        return [
            *super()._tables(max_features),
            mixture_tables.tabulate_families(self.features),
            mixture_tables.tabulate_search(self.bic_path, self.estimator.model),
        ]

    def _explain_stop(self) -> str:
        if self.estimator.n_iter_ >= self.estimator.max_iter:
            return super()._explain_stop()
        return "The search stopped at its limit on components while the BIC was still falling."

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if (n_distinct := self.estimator.model_.n_rows) < self.nobs:
            notes.append(
                "Copies and close replicates of a row are no extra evidence, so the fit and its BIC rest on "
                f"{n_distinct} distinct rows. All {self.nobs} are classified and counted."
            )
        if len(redundant := self.features.index[self.features["family"] == "redundant"]):
            notes.append(
                "Left out of the likelihood as copies of other features, on any scale, or as exact linear combinations "
                f"of them, but still given a relevance: {list_names(redundant)}."
            )
        if n_screened := (self.features["family"] == "screened").sum():
            notes.append(
                f"The table is very wide, so the {n_screened} features that show the least structure are left out of "
                "the likelihood. They are still given a relevance."
            )
        if self.estimator.model_.ensemble is not None:
            notes.append(
                "Regressions on the labeled rows vote beside the mixture, with weights that held-out labels chose. "
                "They change the posteriors, but not the likelihood or the BIC."
            )
        notes += self._describe_outliers()
        counts = zip(self.classes, self.estimator.components_per_class_, strict=True)
        if mixed := [f"{name} ({n_components})" for name, n_components in counts if n_components > 1]:
            notes.append(f"Classes made of several components (see .components): {list_names(mixed)}.")
        return notes
