"""The results of a fit to a Dask DataFrame."""

import os
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial, wraps
from operator import add, attrgetter, methodcaller
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from ssmbc._data import Design
from ssmbc._data.partitions.passes import Partitions
from ssmbc._data.partitions.reading import PartitionedData, Reader
from ssmbc._methods.common.lazy import for_workers, without_rows
from ssmbc._methods.common.saved import Tally
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.long.partitioned import as_rows, fit_partitioned
from ssmbc._methods.mixture.long.totals import Judge, Said
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.results import MixtureResults
from ssmbc._report import fit_tables
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._stream.table import Rows
from ssmbc._typing import Ints
from ssmbc.exceptions import OptionError


@dataclass(frozen=True)
class _Speaker:
    """Makes the results of one partition, as if the fit had been to it alone. It holds no row."""

    reader: Reader
    judge: Judge
    outcome: Outcome
    whole: MixtureResults

    def __call__(self, ask: Callable[[MixtureResults], Any], frame: pd.DataFrame) -> Any:
        data, estimator, width = self.reader.read(frame), copy(self.whole.estimator), self.judge.model.n_classes
        rows = as_rows(data, range(len(frame)))
        none = Said(np.empty((0, width)), np.empty((0, width)), np.empty(0, dtype=bool), np.empty(0, dtype=np.int64))
        with single_blas_thread():
            parts = [none, *(rows.fold(self._say, add, Threads()) if len(rows) else ())]
        said = Said(*map(np.concatenate, zip(*parts, strict=True)))
        estimator._keep(replace(self.outcome, **said._asdict()), np.arange(len(data.labels.classes)), rows.labels)
        results = MixtureResults(data, estimator)
        results._tally = self.whole._tally
        return ask(results)

    def _say(self, rows: Rows) -> list[Said]:
        return [self.judge.say(rows)]


def _lazy(name: str) -> Any:
    """An attribute with a value for each row, as a Dask object."""
    attribute = cached_property(lambda results: results._map(attrgetter(name)))
    attribute.__doc__ = getattr(MixtureResults, name).__doc__
    return attribute


def _from_held(name: str) -> Any:
    """A method that the held rows answer."""

    @wraps(getattr(MixtureResults, name))
    def method(results: "PartitionedResults", *arguments: Any, **options: Any) -> Any:
        return getattr(results._held, name)(*arguments, **options)

    return method


class PartitionedResults(MixtureResults):
    """A fit to a Dask DataFrame. Whatever has a value for each row is a Dask object, which reads the table again.

    Plots, contrasts, directions, suggested rows and the held-out accuracy rest on the rows that the fit held.
    """

    _partitions: Partitions
    _speaker: _Speaker
    _held: MixtureResults
    _position: Ints  # of each held row
    _n_outliers: int

    @classmethod
    def _fit(cls, estimator: SubspaceMixture, data: PartitionedData) -> Self:
        fit, totals, held_data = fit_partitioned(estimator, data)
        held = MixtureResults(held_data, estimator)
        results = without_rows(held, cls)
        sizes = np.append(totals.sizes[: len(data.n_labeled)], fit.outcome.evidence.size)
        results._tally = Tally(sizes, np.pad(data.n_labeled, (0, len(fit.outcome.evidence.size))))
        no_rows: dict[str, Any] = dict.fromkeys([*Said._fields, "held_out"])
        bare = replace(fit.outcome, **no_rows)
        results._partitions = data.partitions
        results._speaker = _Speaker(data.reader, fit.judge, bare, for_workers(results))
        results._held, results._position, results._n_outliers = held, fit.held.position.to_numpy(), totals.n_outliers
        return results

    classification, posterior, uncertainty = _lazy("classification"), _lazy("posterior"), _lazy("uncertainty")
    outliers, candidate_membership = _lazy("outliers"), _lazy("candidate_membership")
    plot, contrast, annotate = _from_held("plot"), _from_held("contrast"), _from_held("annotate")
    directions, _describe_accuracy = _from_held("directions"), _from_held("_describe_accuracy")

    def to_frame(self) -> Any:
        """As for any fit, but a Dask DataFrame: ``to_frame().to_parquet(folder)`` writes from the workers."""
        return self._map(methodcaller("to_frame"))

    def impute(self, data: pd.DataFrame | None = None) -> Any:
        """As for any fit. By default it gives the features of the fitted rows, as a Dask DataFrame."""
        return self._map(partial(_impute, self._held._imputer)) if data is None else self._held.impute(data)

    def doubtful_labels(self) -> pd.DataFrame:
        """As for any fit. It takes a pass over the table."""
        doubtful = self._map(methodcaller("doubtful_labels")).compute()
        return doubtful.sort_values("probability", ascending=False, kind="stable")

    @cached_property
    def component_membership(self) -> Any:
        """Each row's most probable component among those of its class, as a Dask Series."""
        return self._map(partial(_number_components, np.argsort(self._component_order) + 1))["component"]

    @cached_property
    def components(self) -> pd.DataFrame:
        """As for any fit. It takes a pass over the table."""
        numbered = self._map(partial(_number_components, np.argsort(self._component_order) + 1))
        counts = numbered.groupby("component")["labeled"].agg(["size", "sum"]).compute()
        counts = counts.reindex(self._held.components.index, fill_value=0)
        return self._held.components.assign(size=counts["size"], n_labeled=counts["sum"])

    @property
    def held_out_confusion(self) -> pd.DataFrame:
        """Labels × classes: how many labeled rows of the sample get each class with their label hidden."""
        return self._held.held_out_confusion

    def suggest_labels(self, n: int = 10) -> pd.DataFrame:
        """As for any fit, among the held rows."""
        suggested = self._held.suggest_labels(n)
        return suggested.assign(position=self._position[suggested["position"]])

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the findings, tables and plots to one HTML file that needs no network."""
        shown = copy(self._held)
        for name in ("_tally", "summary", "contrast", "doubtful_labels", "suggest_labels"):
            setattr(shown, name, getattr(self, name))
        shown.report(path)

    def bootstrap(self, *arguments: Any, **options: Any) -> NoReturn:
        """Refused, since each resample would be a fit of the whole table."""
        raise OptionError(
            "bootstrap does not work on a fit to a Dask DataFrame. Fit table.sample(frac=...).compute() for it."
        )

    def _require_rows(self) -> None:
        raise OptionError(
            "A fit to a Dask DataFrame holds none of its rows, so it cannot do this. Use save(path, rows=False) for "
            "the model, and to_frame().to_parquet(folder) for the rows."
        )

    def _count_individuals(self) -> tuple[Design, Ints]:
        return self._held._count_individuals()

    def _map(self, ask: Callable[[MixtureResults], Any]) -> Any:
        return self._partitions.map(partial(self._speaker, ask))

    @cached_property
    def _component_order(self) -> Ints:
        class_of, member_of = self._held._components()
        return np.lexsort((-np.bincount(member_of, minlength=len(class_of)), class_of))

    def _facts(self) -> dict[str, object]:
        return super()._facts() | {"Outliers": self._n_outliers}

    def _describe_rows(self) -> list[str]:
        whole = replace(self.model_data, X=np.broadcast_to(0.0, (self.nobs, len(self.model_data.n_missing))))
        return fit_tables.describe_data(whole)


def _impute(imputer: Any, results: MixtureResults) -> pd.DataFrame:
    results._imputer = imputer
    return results.impute()


def _number_components(numbers: Ints, results: MixtureResults) -> pd.DataFrame:
    index = results.model_data.index
    member_of = results._components()[1] if len(index) else np.empty(0, dtype=np.int64)
    return pd.DataFrame({"component": numbers[member_of], "labeled": results._is_labeled()}, index)
