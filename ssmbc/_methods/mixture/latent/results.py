"""The results of a latent class model."""

from dataclasses import replace
from functools import cached_property

import pandas as pd

from ssmbc._describe.impute import Filler
from ssmbc._methods.mixture import tables as mixture_tables
from ssmbc._methods.mixture.latent import statements
from ssmbc._methods.mixture.latent.impute import LatentImputer
from ssmbc._methods.mixture.latent.search import N_STARTS
from ssmbc._methods.mixture.results import MixtureResults
from ssmbc._report import Table, fit_tables


class LatentResults(MixtureResults):
    """A fit of ``model="latent"``."""

    _title = "Latent Class Analysis Results"

    @cached_property
    def enumeration(self) -> pd.DataFrame:
        """The best fit with each number of classes that was tried.

        The columns are ``loglik``, ``df``, the criteria ``aic``, ``bic``, ``sabic`` and ``icl``, the ``entropy``, the
        ``smallest`` share of a class, and ``n_at_best``: how many starts reached that likelihood.
        """
        return self.estimator.enumeration_.set_index("n_classes")

    @cached_property
    def _imputer(self) -> Filler:
        return LatentImputer(self.estimator.model_)

    def _describe_search(self) -> list[str]:
        return [statements.describe_choice(self.estimator)]

    def _model_facts(self) -> dict[str, object]:
        return {"Model": "latent", "Starts": self.estimator.n_starts or N_STARTS}

    def _tabulate_classes(self) -> list[Table]:
        """A paper gives the model's shares, which differ from those of the assigned rows."""
        assigned, *decisions = super()._tabulate_classes()
        assigned = replace(assigned, frame=assigned.frame.drop(columns=["Share", "Subspace size"]))
        return [assigned, statements.tabulate_shares(self.estimator.model_, self._fitted_classes), *decisions]

    def _tabulate_candidates(self) -> Table:
        return statements.tabulate_enumeration(self.estimator)

    def _tabulate_features(self, max_features: int | None) -> Table:
        limit = None if max_features is None else max_features * len(self.classes)
        return fit_tables.tabulate_profiles(self.profiles, self._rows.profile, limit)

    def _tabulate_model(self) -> list[Table]:
        return [mixture_tables.tabulate_families(self.features)]

    def _describe_model(self) -> list[str]:
        notes = statements.list_cautions(self.estimator, self._model.design, self._fitted_classes)
        if self._rows.has_rows and self.model_data.weights is not None:
            notes.append("The weights are scaled to sum to the number of rows. For frequencies, repeat the rows.")
        if (n_rows := self.estimator.model_.n_rows) < self.nobs:
            notes.append(
                f"The criteria have n = {n_rows}: rows with no value and no label, or no weight, do not count."
            )
        return notes + self._describe_outliers()
