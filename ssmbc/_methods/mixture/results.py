"""The results of the subspace mixture."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ssmbc._data import Design
from ssmbc._data.numeric.columns import Columns
from ssmbc._data.ranges import refuse_counts_for_logs
from ssmbc._describe.impute import Filler, fit_imputer
from ssmbc._methods.common.individuals import (
    Individuals,
    refuse,
    refuse_small_classes,
    refuse_too_few,
    without_rare_categories,
)
from ssmbc._methods.common.likelihood import LikelihoodResults
from ssmbc._methods.curation.carrying import carry_to_query
from ssmbc._methods.curation.state import Curation
from ssmbc._methods.mixture import tables as mixture_tables
from ssmbc._methods.mixture.fitted_model import MixtureModel
from ssmbc._methods.mixture.individuals import (
    refuse_rare_conditions,
    refuse_unsafe_anchors,
    without_rare_values,
    without_small_components,
)
from ssmbc._methods.mixture.query import results as queries
from ssmbc._methods.mixture.saved import SAVED
from ssmbc._report import Table, findings, list_names
from ssmbc._report.plots.search import plot_search
from ssmbc._typing import Ints
from ssmbc.exceptions import OptionError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MixtureResults(LikelihoodResults):
    """A fit of ``method="3smbc"``. Labeled rows keep their labels in ``classification``.

    ``model_data.X`` holds the adjusted values, so that tables and plots show what the classes were fitted to.
    """

    _title = "Semi-Supervised Subspace Mixture Results"
    _saved = SAVED
    _model_type = MixtureModel
    _fitted_model: MixtureModel
    _reference: "MixtureResults | None" = None  # of an annotation; no file or pickle keeps it, as it holds other rows

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reference"}

    @cached_property
    def bic_path(self) -> pd.DataFrame:
        """One row for each step of the search, with ``selected`` true for the model that was kept."""
        return self.estimator.bic_path_.copy()

    @cached_property
    def enumeration(self) -> pd.DataFrame:
        """Only ``model="latent"`` fits each number of classes. The other models raise an ``OptionError``."""
        raise OptionError(
            f'model="{self.estimator.model}" does not fit each number of classes, so it has no enumeration. See '
            '.bic_path, or use model="latent" or method="gaussian".'
        )

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """The case for each new class.

        The columns are its ``size``, the ``bic_gain`` that it brings, the chance ``p_unlabeled`` that so many rows of
        a known class would hold no label (NaN with no labels), its ``nearest`` class, and the ``distance`` to it.
        """
        found = self._model.evidence()
        assert found is not None
        if self._curation is not None:
            found = found.assign(
                **{name: self._weighed.table[name].to_numpy()[: len(found)] for name in ("nearest", "distance")}
            )
        nearest = self._model.names.decode(found["nearest"].to_numpy(dtype=np.int64))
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

    @property
    def adjustment(self) -> pd.DataFrame:
        """Terms × features: how far one unit of each covariate moves each feature, in the feature's units.

        A category is compared with the first one, at the feature's median. A batch that the fit found is the term
        ``"unlabeled"``, and that of ``annotate`` is ``"query"``. Features that are not numeric do not move.
        """
        shift, _ = queries.tabulate_effects(self._fitted_model)
        return shift

    @property
    def adjustment_scale(self) -> pd.DataFrame:
        """Terms × features: the factor by which each category or batch stretches each feature."""
        _, scale = queries.tabulate_effects(self._fitted_model)
        return scale

    def annotate(self, query: Any, groups: Any = None) -> "MixtureResults":
        """Classify unlabeled rows from another batch, and look in them for new classes. This fit is not changed.

        Parameters
        ----------
        query : DataFrame or AnnData
            Its shift and scale are estimated. A column that it lacks counts as missing, and any labels are ignored.
        groups : column name, or one value per row, optional
            The query's rows that belong together. A new class must span several groups.

        Returns
        -------
        Results
            On ``query.index``. Every class of this fit is a known one there, under the same name.
        """
        if self.estimator.model != "auto":
            raise OptionError(f'annotate needs the default model, and this fit has model="{self.estimator.model}".')
        data = queries.read_query(self._fitted_model, query, groups, self.model_data.families)
        refuse_counts_for_logs(data.X, self._fitted_rows.ranges, data.design)
        annotation = MixtureResults(data, queries.fit_query(self._fitted_model, self._fitted_rows, data))
        annotation._reference = self
        if self._curation is None:
            return annotation
        return annotation._curated(carry_to_query(self._curation, annotation._fitted_rows.whole()))

    def _curated(self, curation: Curation) -> Self:
        results = super()._curated(curation)
        results._reference = self._reference
        return results

    @cached_property
    def _imputer(self) -> Filler:
        """The fit keeps only the correlations that classifying needs, so each component gets all of them here."""
        rows = self._rows.sample()
        return fit_imputer(rows.data.X, rows.component_ranks[rows.component], rows.data.design.is_categorical)

    def _method_params(self) -> dict[str, np.ndarray]:
        return {"rho": self.estimator.rho_} if self.estimator.model == "thesis" else {}

    @property
    def _describes_own_classes(self) -> bool:
        """An annotation has its reference's description, until a decision on the query."""
        is_inherited = (
            self._reference is not None and self._reference._model.names.decisions == self._model.names.decisions
        )
        return self._curation is not None and not is_inherited

    def _without_individuals(self, individuals: Individuals) -> tuple[Design, Any]:
        """A component of too few individuals is left out, if its class has another."""
        design, counts, columns = self._check_individuals(individuals)
        refuse_small_classes(self._fitted_model, counts)
        estimator = copy(self.estimator)
        estimator.model_ = replace(without_small_components(estimator.model_, counts), columns=columns)
        return design, estimator

    def _check_individuals(self, individuals: Individuals) -> tuple[Design, Ints, Columns]:
        """The design and the columns less their rare levels, and each component's individuals: 0 if nobody knows."""
        counts, columns = individuals.per_component.copy(), self.estimator.model_.columns
        if not self._fitted_model.is_annotation:
            refuse_unsafe_anchors(self.estimator.model_.ensemble, individuals)
            refuse_rare_conditions(self._rows.sample().data, individuals)
            design = without_rare_categories(self._model.design, individuals)
            return design, counts, without_rare_values(self.estimator.model_, individuals)

        reference = self._reference
        if reference is None:
            refuse("it holds the model of a reference whose rows it cannot check. Call annotate again")
        refuse_too_few(individuals.count(np.zeros(self.nobs, dtype=np.int64), 1)[0], "the query")
        design = reference._model.design
        inherited = np.zeros_like(reference._fitted_model.class_of_component)
        if reference._rows.has_sample:
            design, inherited, checked = reference._check_individuals(Individuals(reference._fitted_rows.sample()))
            columns = replace(columns, level_value=checked.level_value)
        counts[: len(inherited)] = inherited
        return design, counts, columns

    def _plot_search(self, ax: "Axes | None") -> "Axes":
        return plot_search(self.bic_path, ax)

    def _describe_search(self) -> list[str]:
        headline, *others = super()._describe_search()
        return [
            headline,
            *queries.describe_batch(self._fitted_model),
            *queries.describe_misplacing(self._fitted_model),
            *others,
        ]

    def _model_facts(self) -> dict[str, object]:
        tail_df = self.estimator.tail_df_
        return {"Model": self.estimator.model, "Tails": "normal" if np.isinf(tail_df) else f"t, {tail_df:.3g} df"}

    def _facts(self) -> dict[str, object]:
        return super()._facts() | ({"Outliers": int(self.outliers.sum())} if self._rows.has_rows else {})

    def _tabulate_candidates(self) -> Table:
        return findings.tabulate_candidates(self._weighed.explained, self._weighed.search, self.evidence["bic_gain"])

    def _tables(self, max_features: int | None) -> list[Table]:
        return super()._tables(max_features) + self._tabulate_model()

    def _tabulate_model(self) -> list[Table]:
        search = mixture_tables.tabulate_search(self.bic_path, self.estimator.model)
        return [mixture_tables.tabulate_families(self.features), search]

    def _explain_stop(self) -> str:
        if self.estimator.n_iter_ >= self.estimator.max_iter:
            return super()._explain_stop()
        return "The search stopped at its limit on components while the BIC was still falling."

    def _notes(self) -> list[str]:
        return super()._notes() + self._describe_model()

    def _describe_model(self) -> list[str]:
        notes = []
        covariates = self._model.design.covariates
        if covariates is not None:
            notes.append(
                f"Adjusted for {covariates.formula} (see .adjustment). The classes are described at the covariates' "
                "means and first categories. Features that are not numeric are not adjusted."
            )
        lacking = [feature.term.name for feature in self._fitted_model.lacking]
        if lacking:
            notes.append(f"The query lacks these features, which count as missing: {list_names(lacking)}.")
        n_distinct = self.estimator.model_.n_rows
        if n_distinct < self.nobs:
            notes.append(
                "Copies and close replicates of a row are no extra evidence, so the fit and its BIC rest on "
                f"{n_distinct} distinct rows. All {self.nobs} are classified and counted."
            )
        families = self.features["family"]
        redundant = families.index[families == "redundant"]
        if len(redundant):
            notes.append(
                "Left out of the likelihood as copies of other features, on any scale, or as exact linear combinations "
                f"of them, but still given a relevance: {list_names(redundant)}."
            )
        n_screened = (families == "screened").sum()
        if n_screened:
            notes.append(
                f"The table is very wide, so the {n_screened} features that show the least structure are left out of "
                "the likelihood. They are still given a relevance."
            )
        if (axes := self.estimator.model_.axes) is not None:
            notes.append(
                f"The likelihood is that of the counts' first {axes.n_leading} principal axes. A shallow row "
                "has more variance there, and may have another chance of a label."
            )
        if self.estimator.model_.ensemble is not None:
            notes.append(
                "Regressions on the labeled rows vote beside the mixture, with weights that held-out labels chose. "
                "They change the posteriors, but not the likelihood or the BIC."
            )
        notes += self._describe_outliers()
        counts = zip(self.classes, np.bincount(self._model.class_of_component), strict=True)
        mixed = [f"{name} ({n_components})" for name, n_components in counts if n_components > 1]
        if mixed:
            notes.append(f"Classes made of several components (see .components): {list_names(mixed)}.")
        return notes
