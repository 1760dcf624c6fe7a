"""A fitted model and its rows, as the user's classes."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data import Labels, ModelData
from ssmbc._data.levels import recode
from ssmbc._describe.impute import Filler
from ssmbc._describe.profile import ClassProfile, describe_classes
from ssmbc._methods.common.model import FittedModel, Training
from ssmbc._methods.common.rows import RowsInMemory, RowSource
from ssmbc._methods.curation.state import Curation, Description, PartRows
from ssmbc._methods.curation.training import Earlier, allowed_parts, spread_shares, training_data, with_more_classes
from ssmbc._methods.mixture.model.fitted import LEAST_ERROR
from ssmbc._typing import Bools, Floats, Ints, Seed


class CuratedModel(FittedModel):
    """The ``fitted`` model, whose rows are in ``source``, seen through a curation. ``FittedModel`` has the docs."""

    def __init__(self, fitted: FittedModel, source: RowSource, curation: Curation) -> None:
        self._fitted, self.source, self.curation = fitted, source, curation
        self.estimator, self.design, self.names = fitted.estimator, fitted.design, curation.names
        self.refit, self.outliers = fitted.refit, fitted.outliers
        self.follows_test, self.has_probabilities = fitted.follows_test, fitted.has_probabilities
        self.drops_wild = fitted.drops_wild
        self.sampler = fitted.sampler and self._sample

        # Each part of a split is one component.
        n_fitted = len(fitted.names.all)
        part_of_component = np.append(fitted.class_of_component, np.arange(n_fitted, len(curation.parts)))
        self._is_kept = curation.class_of_part[part_of_component] >= 0
        self.class_of_component = curation.class_of_part[part_of_component[self._is_kept]]

        # The estimator lists its new classes and then its leads. A class that only a parent's label made has no line.
        n_known = len(fitted.names.known)
        self._new_lines = curation.membership[:, len(self.names.known) :].argmax(axis=0) - n_known
        self._first_lead = n_fitted - n_known

    @property
    def fitted(self) -> FittedModel:
        return self._fitted

    def read_features(self, table: pd.DataFrame) -> Floats:
        return self.fitted.read_features(table)

    def read_covariates(self, table: pd.DataFrame) -> dict[str, Floats | None]:
        return self.fitted.read_covariates(table)

    def judge(self, X: Floats, profile: ClassProfile, covariates: Floats | None = None) -> tuple[Floats, Floats]:
        return self.classify(X, profile, covariates)[1:]

    def classify(
        self, X: Floats, profile: ClassProfile, covariates: Floats | None = None
    ) -> tuple[Ints, Floats, Floats]:
        """A row has the class of its likeliest part, so that no decision moves it between other classes."""
        rows, misfit = self.find_parts(X, covariates)
        return self.curation.class_of_part[rows.part], rows.posterior @ self.curation.membership, misfit

    def find_parts(self, X: Floats, covariates: Floats | None = None) -> tuple[PartRows, Floats]:
        """The parts of new rows, and their misfit."""
        classes, probabilities, misfit = self.fitted.classify(X, self.source.profile, covariates)
        rows = PartRows(classes, probabilities)
        if self.curation.splits:
            rows = self.curation.divide(rows, self.fitted.remove_effects(X, covariates))
        return rows, misfit

    def fill(
        self, X: Floats, imputer: Filler, covariates: Floats | None = None, is_labeled: Bools | None = None
    ) -> Floats:
        return self.fitted.fill(X, imputer, covariates, is_labeled)

    def assigned(self) -> Ints:
        return self.curation.class_of_part[self._rows.part]

    def posterior(self) -> Floats:
        return self._posterior

    def label_posterior(self, data: ModelData) -> Floats:
        """The estimator has weighed the labels that it was given. A parent's that it was not is weighed here."""
        fitted = self.source.whole().data
        rows = PartRows(self._rows.part, self.fitted.label_posterior(fitted))
        posterior = self.curation.divide(rows, data.X).posterior @ self.curation.membership
        codes = self.label_codes(data)
        unseen = np.flatnonzero((codes >= 0) & (fitted.labels.codes < 0))
        posterior[unseen] *= np.where(self.allowed_classes()[codes[unseen]], 1, LEAST_ERROR)
        return posterior / posterior.sum(axis=1, keepdims=True)

    def label_codes(self, data: ModelData) -> Ints:
        given = self.curation.given_labels(self.source.whole())
        return recode(given.codes, given.classes, self.names.with_parents)

    def allowed_classes(self) -> Bools:
        names = self.names
        return (
            allowed_parts(names.with_parents, self.curation.parts, names.hierarchy, names.new)
            @ self.curation.membership
        )

    def component_of_row(self, data: ModelData, classes: Ints) -> Ints:
        part, n_fitted = self._rows.part, len(self.fitted.names.all)
        own = self.fitted.component_of_row(data, np.minimum(part, n_fitted - 1))
        component = np.where(part < n_fitted, own, len(self.fitted.class_of_component) + part - n_fitted)
        return (self._is_kept.cumsum() - 1)[component]

    def profile(self, data: ModelData) -> ClassProfile:
        return self.curation.description.profile

    def levels(self) -> dict[int, Floats]:
        return self.fitted.levels()

    def held_out(self) -> Ints | None:
        found = None if self.curation.splits else self.fitted.held_out()
        return None if found is None else np.append(self.curation.class_of_part, -1)[found]

    def evidence(self) -> pd.DataFrame | None:
        return self._restate(self.fitted.evidence())

    def candidates(self) -> pd.DataFrame | None:
        table = self._restate(self.fitted.candidates())
        if table is not None and self.curation.rows is not None:  # a label may have moved a row
            table["size"] = np.bincount(self.candidate_of_row() + 1, minlength=len(table) + 1)[1:]
        return table

    def candidate_of_row(self) -> Ints:
        lead = self.fitted.candidate_of_row() - self._first_lead
        new = self.assigned() - len(self.names.known)
        return np.where(new >= 0, new, np.where(lead >= 0, len(self.names.new) + lead, -1))

    def candidate_parents(self) -> list[Hashable | None]:
        return [*map(self.names.hierarchy.parent_of.get, self.names.new), *(self.curation.lead_parents or ())]

    def unfitted(self) -> Any:
        return self.fitted.unfitted()

    def training(self, data: ModelData) -> Training:
        estimator, earlier = self.unfitted(), Earlier.of(self.curation, self._rows, self.profile(data))
        untyped = [part for part in self.curation.parts[: len(self.fitted.names.known)] if part.name in self.names.new]
        given = replace(data, labels=self.curation.given_labels(self.source.whole()))
        data, parts = training_data(given, earlier, untyped, estimator)
        class_of = recode(np.arange(len(parts)), [part.name for part in parts], self.names.all)
        return Training(with_more_classes(estimator, self.curation.n_added, len(parts)), data, class_of)

    @cached_property
    def _rows(self) -> PartRows:
        return self.curation.part_rows(self.source.whole())

    @cached_property
    def _posterior(self) -> Floats:
        return self._rows.posterior @ self.curation.membership

    def _sample(self, n: int, random_state: Seed) -> tuple[Floats, Ints]:
        rng = np.random.default_rng(random_state)
        X, part = self.estimator.sample(n, rng)
        for split, added in self.curation.list_splits():
            rows = np.flatnonzero(np.isin(part, split.sources))
            below = split.shares(X[rows]).cumsum(axis=1)[:, :-1]
            part[rows] = added[(rng.random((len(rows), 1)) > below).sum(axis=1)]
        return X, self.curation.class_of_part[part]

    def _restate(self, table: pd.DataFrame | None) -> pd.DataFrame | None:
        """The estimator's lines for the classes that are still new, and for its leads.

        Where the nearest class has been split, or there is no line, the distance is NaN and the class is a guess."""
        if table is None:
            return None
        lines = table.reindex([*self._new_lines, *range(self._first_lead, len(table))]).reset_index(drop=True)
        n_known, n_new = len(self.names.known), len(self.names.new)
        lines.loc[: n_new - 1, "size"] = self.curation.description.tally.sizes[n_known:]
        part = lines["nearest"].fillna(0).to_numpy(np.int64)
        lines["distance"] = lines["distance"].where(self.curation.class_of_part[part] >= 0)
        for split, added in self.curation.list_splits():
            part = np.where(np.isin(part, split.sources), added[0], part)
        lines = lines.assign(nearest=self.curation.class_of_part[part]).fillna({"n_labeled": 0, "ground": "parent"})
        return lines.astype(table.dtypes)


def curate(curation: Curation, fitted: RowsInMemory) -> RowsInMemory:
    """The ``fitted`` rows with the user's classes, and with the labels that name one of those."""
    names, given = curation.names, curation.given_labels(fitted)
    shares = spread_shares(given, names.hierarchy.covers(given.classes, names.known))
    labels = Labels(recode(given.codes, given.classes, names.known), names.known, given.unlabeled_counts, shares)
    return RowsInMemory(
        CuratedModel(fitted.model, fitted, curation), replace(fitted.data, labels=labels, label_sets=None)
    )


def curate_source(curation: Curation, source: RowSource) -> RowSource:
    """As ``curate``, for rows that need not be in memory."""
    if isinstance(source, RowsInMemory):
        return curate(curation, source)
    return source.through(partial(curate, curation), **curation.description._asdict())


def describe(curation: Curation, fitted: RowsInMemory) -> Description:
    """The description of a curation's classes, from these rows."""
    rows = curate(curation, fitted)
    data = rows.data
    if len(curation.parts) == len(curation.names.all) and not rows.has_parent_label.any():
        profile = fitted.profile.take(curation.origins)
    else:
        profile = describe_classes(data.X, rows.model.posterior(), data.weights, data.families)
    return Description.of(rows, profile)
