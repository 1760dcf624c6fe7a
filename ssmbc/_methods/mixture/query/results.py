"""The part of a mixture's results that speaks of covariates and batches, and that annotates a query."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from ssmbc._adjust.adjustment import Adjustment
from ssmbc._data import Labels, ModelData, as_pandas
from ssmbc._data.dataset import LabelCodes
from ssmbc._data.frame import Frame
from ssmbc._data.sampling import code_groups, find_row_values
from ssmbc._discovery.rule import Wanted
from ssmbc._methods.common.likelihood import LikelihoodResults
from ssmbc._methods.common.mapping import Named
from ssmbc._methods.common.resample import Resampler
from ssmbc._methods.mixture.query.annotate import Reference, annotate, measure_unlike
from ssmbc._report import list_names
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError, InputError, OptionError

NOTABLE_CHANCE = 0.1  # that a query is misplaced: the findings speak of a larger one


class Adjusted(LikelihoodResults):
    """``model_data.X`` holds the adjusted values, so that tables and plots show what the classes were fitted to."""

    _digest = LikelihoodResults._digest | {"_unlike": Named("digest.unlike")}
    _reference: Self | None = None  # of an annotation; no file or pickle keeps it, since it holds other rows

    def __init__(self, model_data: ModelData, estimator: Any) -> None:
        super().__init__(model_data, estimator)
        if estimator.model_.adjustment is not None and self.has_rows and model_data.measured is None:
            X = estimator.model_.adjusted(model_data.X, model_data.covariates, self._is_labeled())
            self.model_data = replace(model_data, X=X, measured=model_data.X)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reference"}

    @property
    def adjustment(self) -> pd.DataFrame:
        """Terms × features: how far one unit of each covariate moves each feature, in the feature's units.

        A category is compared with the first one, at the feature's median. A batch that the fit found is the term
        ``"unlabeled"``, and that of ``annotate`` is ``"query"``. Features that are not numeric do not move.
        """
        return self._by_term(lambda found: found.shift[1:] * np.exp(found.log_scale[1:]), 0.0)

    @property
    def adjustment_scale(self) -> pd.DataFrame:
        """Terms × features: the factor by which each category or batch stretches each feature."""
        return self._by_term(lambda found: np.exp(found.log_scale[1:]), 1.0)

    def annotate(self, query: pd.DataFrame, groups: Any = None) -> Self:
        """Classify unlabeled rows from another batch, and look in them for new classes. This fit is not changed.

        Parameters
        ----------
        query : DataFrame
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
        data, estimator = self._read_query(as_pandas(query), groups), clone(self.estimator)
        reference, most = Reference(self.estimator.model_, self._profile, None), estimator.max_new_classes
        if self.has_rows and self._tally.sizes.all():
            reference = reference._replace(rows=(self.model_data.X, self.estimator.labels_))
        else:
            reference = reference._replace(unlike=self._unlike)
        wanted = Wanted(estimator.alpha, 0, len(data.X) if most is None else most)
        with single_blas_thread(), Threads(estimator.n_jobs) as threads:
            outcome = annotate(reference, data.X, data.covariates, data.groups, wanted, threads)
        estimator.set_params(n_classes=None).n_features_in_ = data.X.shape[1]
        estimator._keep(outcome, np.arange(len(self.classes)), LabelCodes.none(len(data.X)))
        annotation = type(self)(data, estimator)
        annotation._reference = self
        return annotation

    @cached_property
    def _unlike(self) -> float:
        """What ``annotate`` needs of the rows, once it has to do without them."""
        if self.estimator.model != "auto":
            return 0.0
        with single_blas_thread(), Threads(self.estimator.n_jobs) as threads:
            reference = Reference(self.estimator.model_, self._profile, None)
            return measure_unlike(reference, self.model_data.X, threads)

    @property
    def _is_annotation(self) -> bool:
        found = self.estimator.model_.adjustment
        return found is not None and found.found_batch == "query"

    @property
    def _covariate_names(self) -> tuple[str, ...]:
        return () if self.model_data.design.covariates is None else self.model_data.design.covariates.names

    @property
    def _lacking(self) -> pd.Index:
        """The features that a query has no value of."""
        return self.model_data.design.names[self.model_data.n_missing == self.nobs]

    def _by_term(self, read: Callable[[Adjustment], Floats], default: float) -> pd.DataFrame:
        found, features = self.estimator.model_.adjustment, self.model_data.design.names
        terms = [*self._covariate_names, "query" if self._is_annotation else "unlabeled"]
        values = np.full((len(terms) - 1 if found is None else found.usual.shape[1], len(features)), default)
        if found is not None:
            values[:, found.columns] = read(found)
        return pd.DataFrame(values, pd.Index(terms[: len(values)], dtype="str", name="term"), features)

    def _read_query(self, query: pd.DataFrame, groups: Any) -> ModelData:
        design, n_rows = self.model_data.design, len(query)
        if not n_rows:
            raise InputError("The query has no rows.")
        filled = self._fill_columns(query, design.names)
        n_missing = np.isnan(X := design.transform(filled)).sum(axis=0)
        if (n_missing == n_rows).all():
            raise FeatureError(f"The query has no value of any feature of the reference: {list_names(design.names)}.")
        labels = Labels(np.full(n_rows, -1), self.classes, {"missing": n_rows})
        codes = None if groups is None else code_groups(find_row_values("groups", groups, Frame(query), design.label))
        covariates, families = design.transform_covariates(filled), self.model_data.families
        return ModelData(X, labels, query.index, design, families, n_missing, codes, None, covariates)

    def _fill_columns(self, table: pd.DataFrame, features: pd.Index) -> pd.DataFrame:
        """The table, with an empty column for each absent one that these features or the covariates read."""
        design, frame, wanted = self.model_data.design, Frame(table), set(features)
        read = [feature for feature in design.features if feature.term.name in wanted]
        read += () if design.covariates is None else design.covariates.factors
        absent: list[Hashable] = list({name: None for one in read for name in one.term.columns if name not in frame})
        return pd.concat([table, pd.DataFrame(np.nan, table.index, absent)], axis=1) if absent else table

    def _read_rows(self, newdata: pd.DataFrame) -> Floats:
        newdata = self._fill_columns(newdata, self._lacking) if self._is_annotation else newdata
        X = self.model_data.design.transform(newdata)
        if self.estimator.model != "auto":
            self.model_data.require_complete(X, newdata.index, f'model="{self.estimator.model}"')
        return X

    def _read_covariates(self, newdata: pd.DataFrame) -> dict[str, Floats | None]:
        newdata = self._fill_columns(newdata, pd.Index([])) if self._is_annotation else newdata
        return {"covariates": self.model_data.design.transform_covariates(newdata)}

    def _fill(self, X: Floats, table: pd.DataFrame | None) -> Floats:
        if (model := self.estimator.model_).adjustment is None:
            return super()._fill(X, table)
        if table is None:
            given = model.conditions(X, self.model_data.covariates, self._is_labeled())
        else:
            given = model.conditions(X, **self._read_covariates(table))
        filled = model.adjustment.restore(super()._fill(model.adjustment.remove(X, given), table), given)
        return np.where(np.isnan(X), filled, X)

    def _resampler(self) -> Resampler:
        if self._is_annotation:
            raise OptionError(
                "An annotation keeps no reference to refit. Fit the reference and the query as one table instead."
            )
        return super()._resampler()

    def _describe_search(self) -> list[str]:
        headline, *rest = super()._describe_search()
        return [headline, *self._describe_batch(), *self._describe_misplacing(), *rest]

    def _describe_batch(self) -> list[str]:
        """A paragraph on a batch that ``adjust`` did not name, if there is one."""
        if len(shifts := self.adjustment) == len(self._covariate_names):
            return []
        shift, scale = shifts.iloc[-1], self.adjustment_scale.iloc[-1]
        if not (shift.any() or (scale != 1).any()):
            return ["The query shows no shift from the reference."]
        spread = np.fmax.reduce(self._profile.sd, axis=0)
        largest = (shift.abs() / np.where(spread > 0, spread, np.inf) + np.log(scale).abs()).nlargest(3)
        text = (
            "The query's shift and scale were estimated and taken out."
            if self._is_annotation
            else "The unlabeled rows look like the known classes under one common shift and scale, as another batch "
            "would. That explanation was taken, rather than new classes."
        )
        text += f" The shift is largest in {list_names(largest.index[largest > 0])} (see .adjustment)."
        return [text]

    def _describe_misplacing(self) -> list[str]:
        if (chance := self.estimator.model_.chance_misplaced) < NOTABLE_CHANCE:
            return []
        return [
            "The query shows little more than a single class, and lies off it. So it could as well be another class, "
            f"known or new. Its probabilities allow a chance of {chance:.0%} for that."
        ]

    def _notes(self) -> list[str]:
        notes, covariates = super()._notes(), self.model_data.design.covariates
        if covariates is not None:
            notes.append(
                f"Adjusted for {covariates.formula} (see .adjustment). The classes are described at the covariates' "
                "means and first categories. Features that are not numeric are not adjusted."
            )
        if len(self._lacking):
            notes.append(f"The query lacks these features, which count as missing: {list_names(self._lacking)}.")
        return notes
