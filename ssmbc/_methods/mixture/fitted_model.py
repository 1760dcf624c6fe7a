"""A fitted ``SubspaceMixture``, as the results read it. It may adjust for covariates, or be a query's annotation."""

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data import Feature, ModelData
from ssmbc._data.frame import Frame
from ssmbc._data.model_data import require_complete
from ssmbc._data.preparing import declared_families
from ssmbc._describe.impute import Filler
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.model import LikelihoodModel
from ssmbc._methods.mixture.estimator import MIXED_MODELS
from ssmbc._methods.mixture.query.annotate import Reference, measure_baseline_distance
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import OptionError


class MixtureModel(LikelihoodModel):
    """``FittedModel`` describes the methods that have no docstring here."""

    def __init__(self, estimator: Any, data: ModelData) -> None:
        super().__init__(estimator, data)
        model = estimator.model_
        self.follows_test = estimator.model == "auto"
        self.drops_wild = estimator.model == "auto"
        self.class_of_component = model.class_of
        self.found_batch = "" if model.adjustment is None else model.adjustment.found_batch
        self.is_annotation = self.found_batch == "query"
        is_lacking = self.is_annotation & (data.n_missing == model.n_rows)
        self.lacking = list(compress(data.design.features, is_lacking))  # the features that a query has no value of

    def with_columns(self, table: pd.DataFrame, features: list[Feature]) -> pd.DataFrame:
        """The table, with an empty column for each absent one that these features or the covariates read."""
        factors = () if self.design.covariates is None else self.design.covariates.factors
        columns = dict.fromkeys(name for feature in (*features, *factors) for name in feature.term.columns)
        frame = Frame(table)
        absent = [name for name in columns if name not in frame]
        return pd.concat([table, pd.DataFrame(np.nan, table.index, absent)], axis=1) if absent else table

    def read_features(self, table: pd.DataFrame) -> Floats:
        X = self.design.transform(self.with_columns(table, self.lacking) if self.is_annotation else table)
        if self.estimator.model not in MIXED_MODELS:
            require_complete(self.design, X, table.index, f'model="{self.estimator.model}"')
        return X

    def read_covariates(self, table: pd.DataFrame) -> dict[str, Floats | None]:
        table = self.with_columns(table, []) if self.is_annotation else table
        return {"covariates": self.design.transform_covariates(table)}

    def judge(self, X: Floats, profile: ClassProfile, covariates: Floats | None = None) -> tuple[Floats, Floats]:
        judged = self.estimator._judge(X, covariates)
        return judged.probabilities, judged.misfit

    def remove_effects(self, X: Floats, covariates: Floats | None) -> Floats:
        return self.estimator.model_.remove_effects(X, covariates)

    def fill(
        self, X: Floats, imputer: Filler, covariates: Floats | None = None, is_labeled: Bools | None = None
    ) -> Floats:
        """The ``imputer`` knows adjusted values, so the effects are taken out first and put back afterward."""
        model = self.estimator.model_
        if model.adjustment is None:
            return super().fill(X, imputer)
        given = model.conditions(model.place(X), covariates, is_labeled)
        filled = super().fill(model.through(X, partial(model.adjustment.remove, covariates=given)), imputer)
        return np.where(np.isnan(X), model.through(filled, partial(model.adjustment.restore, covariates=given)), X)

    def adjust(self, data: ModelData, is_labeled: Bools) -> ModelData:
        """The rows less their covariates' and batches' effects. Those of a saved fit are adjusted already."""
        model = self.estimator.model_
        if model.adjustment is None or data.measured is not None:
            return data
        return replace(data, X=model.remove_effects(data.X, data.covariates, is_labeled), measured=data.X)

    def label_posterior(self, data: ModelData) -> Floats:
        return self.estimator.label_posterior_

    def held_out(self) -> Ints | None:
        return self.estimator.held_out_

    def evidence(self) -> pd.DataFrame | None:
        return self.estimator.evidence_

    def component_of_row(self, data: ModelData, classes: Ints) -> Ints:
        if not len(data.X):
            return classes
        with single_blas_thread(), Threads(self.estimator.n_jobs) as threads:
            model = self.estimator.model_
            return model.components(model.place(data.X, are_fitted=True), classes, threads)

    def profile(self, data: ModelData) -> ClassProfile:
        return self.estimator.profile_

    def levels(self) -> dict[int, Floats]:
        columns = self.estimator.model_.columns
        levels = zip(columns.discrete.tolist(), np.split(columns.level_value, columns.first_level[1:]), strict=False)
        in_table = self.estimator.model_.table_columns.tolist()
        return {in_table[j]: values for j, values in levels if columns.family[j] != "inflated"}

    def measure_baseline_distance(self, data: ModelData) -> float | None:
        if self.estimator.model != "auto":
            return None
        with single_blas_thread(), Threads(self.estimator.n_jobs) as threads:
            reference = Reference.of(self.estimator.model_, self.estimator.profile_)
            return measure_baseline_distance(reference, reference.model.place(data.X, are_fitted=True), threads)

    def warm_start(self, data: ModelData, classes: Ints) -> dict[str, Ints]:
        return {"components": self.component_of_row(data, classes)} if self.estimator.model == "auto" else {}

    def unfitted(self) -> Any:
        if self.is_annotation:
            raise OptionError(
                "An annotation keeps no reference to refit. Fit the reference and the query as one table instead."
            )
        if self.estimator.model == "latent":  # its intervals are those of one model, so a refit chooses nothing anew
            families = declared_families(self.estimator.model_.columns.family)
            return super().unfitted().set_params(n_classes=len(self.estimator.classes_), families=families)
        return super().unfitted()

    @staticmethod
    def refit(estimator: Any, data: ModelData, counts: Ints) -> tuple[Floats, ClassProfile]:
        """The ``Refit`` with each row weighted by how often it was drawn."""
        weight = counts if data.weights is None else counts * data.weights
        estimator.fit(data.X, data.labels.codes, **data.study | {"sample_weight": weight})
        return estimator.posterior_[weight > 0], estimator.profile_
