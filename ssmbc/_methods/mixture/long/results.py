"""The results of a fit to a Dask DataFrame."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ssmbc._data.counts.axes import Axes
from ssmbc._describe.marginals import Marginals
from ssmbc._methods.common.rows import Digest, RowsInMemory, Tally
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.fitted_model import MixtureModel
from ssmbc._methods.mixture.long.fit import LongFit, fit_table
from ssmbc._methods.mixture.on_axes import describe_table, learn_axes
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.results import MixtureResults
from ssmbc._methods.mixture.saved import SAVED
from ssmbc._methods.mixture.variants import Settings
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._stream.partitions.passes import Partitions
from ssmbc._stream.partitions.reading import PartitionedData, Reader
from ssmbc._stream.partitions.table import DaskTable, as_model_data, as_rows
from ssmbc._stream.sample import StratifiedSample
from ssmbc._stream.table import TableRows
from ssmbc._typing import Ints
from ssmbc.exceptions import LabelError, OptionError

BY_ROW = ("posterior", "questioned", "outliers", "candidate_of")  # the fields of an Outcome that a pass gives


@dataclass(frozen=True)
class PartitionClassifier:
    """What a worker needs to classify one partition, as if the fit had been to it alone. It holds no row."""

    reader: Reader
    classify_chunk: Callable[[Any], Any]  # returns the fields BY_ROW
    outcome: Outcome  # of no rows
    estimator: SubspaceMixture  # not fitted
    view: Callable[[RowsInMemory], RowsInMemory] | None = None  # of the rows, as the user's classes

    def apply(self, function: Callable[[RowsInMemory], Any], frame: pd.DataFrame) -> Any:
        """The ``function``'s table for this partition."""
        data = self.reader.read(frame)
        chunks = [self.outcome]
        with single_blas_thread():
            rows = as_rows(data, range(len(frame)), self.outcome.model.axes)
            if len(rows):
                chunks += rows.fold(lambda chunk: [self.classify_chunk(chunk)], add, Threads())
        joined: dict[str, Any] = {name: np.concatenate([getattr(one, name) for one in chunks]) for name in BY_ROW}
        estimator = clone(self.estimator)
        estimator._keep(replace(self.outcome, **joined), np.arange(len(data.labels.classes)), rows.labels)
        fitted = RowsInMemory(MixtureModel(estimator, data), data)
        return function(fitted if self.view is None else self.view(fitted))


@dataclass(frozen=True, eq=False)
class RowsInParts(Digest):
    """The source whose rows are the partitions of a Dask DataFrame. Its sample is the rows that the fit held."""

    held: RowsInMemory
    position: Ints  # of each held row in the table
    n_outliers: int
    partitions: Partitions
    classifier: PartitionClassifier

    has_sample = True

    def whole(self) -> RowsInMemory:
        raise OptionError(
            "A fit to a Dask DataFrame holds none of its rows, so it cannot save them, split, update or bootstrap. Use "
            "save(path, rows=False) for the model, and to_frame().to_parquet(folder) for the rows. For the rest, fit "
            "table.sample(frac=...).compute()."
        )

    def through(self, view: Callable[[RowsInMemory], RowsInMemory], **fields: Any) -> "RowsInParts":
        return replace(self, held=view(self.held), classifier=replace(self.classifier, view=view), **fields)

    def sample(self) -> RowsInMemory:
        return self.held

    def map(self, function: Callable[[RowsInMemory], Any]) -> Any:
        return self.partitions.map(partial(self.classifier.apply, function))

    def collect(self, function: Callable[[RowsInMemory], Any]) -> Any:
        return self.map(function).compute()


class PartitionedResults(MixtureResults):
    """A fit to a Dask DataFrame. Whatever has a value for each row is a Dask object, which reads the table again.

    So ``to_frame().to_parquet(folder)`` writes from the workers. ``components`` and ``doubtful_labels`` take a pass
    over the table. Plots, contrasts, directions, suggested rows and the held-out accuracy rest on the rows that the
    fit held. ``bootstrap`` is refused, since each resample would be a fit of the whole table.
    """

    _rows: RowsInParts

    def suggest_labels(self, n: int = 10) -> pd.DataFrame:
        """As for any fit, among the held rows."""
        suggested = super().suggest_labels(n)
        return suggested.assign(position=self._rows.position[suggested["position"]])

    def _facts(self) -> dict[str, object]:
        return super()._facts() | {"Outliers": self._rows.n_outliers}


def fit_in_parts(estimator: SubspaceMixture, data: PartitionedData) -> PartitionedResults:
    """Fit the estimator to a Dask DataFrame, and return its results."""
    if estimator.model == "latent":
        raise OptionError(
            'model="latent" does not work with a Dask DataFrame: each step of each start reads all the rows. Call '
            "the table's compute() first."
        )
    fit = _fit(estimator, data)
    assert fit.totals is not None
    has_axes = fit.outcome.model.axes is not None  # the totals then speak of those, and the held rows of the features
    n_missing = np.isnan(fit.held.X).sum(axis=0) if has_axes else fit.totals.n_missing
    held_data = replace(as_model_data(fit.held, data.held), n_missing=n_missing)
    held = RowsInMemory(MixtureModel(estimator, held_data), held_data)
    new_sizes = fit.outcome.evidence.size
    n_known = len(data.n_labeled)
    sizes = np.append(fit.totals.sizes[:n_known], new_sizes)
    order = np.arange(len(sizes))  # the totals were added up before the new classes were put in order of size
    order[n_known:] = n_known + np.argsort(-fit.totals.sizes[n_known:], kind="stable")
    mean_entropy = fit.totals.posterior_entropy / fit.totals.informed_weight
    no_rows = {name: getattr(fit.outcome, name)[:0].copy() for name in BY_ROW}
    outcome = replace(fit.outcome, held_out=None, **no_rows)
    marginals = Marginals.of(fit.totals.sums, fit.scorer.survey).pool(np.eye(len(sizes), dtype=bool)[order])
    rows = RowsInParts(
        tally=Tally(sizes, np.pad(data.n_labeled, (0, len(new_sizes)))),
        profile=held.profile,
        ranges=held.ranges,
        most_misfit=held.most_misfit,
        baseline_distance=held.baseline_distance,
        expected_accuracy=fit.totals.expected_right / fit.totals.n_unlabeled if fit.totals.n_unlabeled else None,
        entropy=1 - mean_entropy / np.log(len(sizes)) if len(sizes) > 1 else np.nan,
        marginals=held.marginals if has_axes else marginals,
        held=held,
        position=fit.held.position.to_numpy(),
        n_outliers=fit.totals.n_outliers,
        partitions=data.partitions,
        classifier=PartitionClassifier(
            data.reader, fit.scorer.classify, outcome, clone(estimator).set_params(n_jobs=1)
        ),
    )
    model_data, estimator = SAVED.without_rows(held.data, estimator)
    return PartitionedResults(model_data, estimator, rows)


def _fit(estimator: SubspaceMixture, data: PartitionedData) -> LongFit:
    """Fit the estimator. Where it has a value for each row, it speaks of the held ones."""
    rows = as_rows(data.held, data.position)
    is_unweighted = rows.labels.take(rows.weight > 0).totals() == 0
    if is_unweighted.any():
        name = data.reader.classes[is_unweighted.argmax()]
        raise LabelError(f"Every row labeled {name!r} that was drawn has a weight of 0. Leave such rows out.")
    fits = []

    def recipe(settings: Settings) -> Outcome:
        axes, placed = learn_axes(rows, settings)
        sample = as_rows(data.held, data.position, axes), data.plan.weights(rows.labels.code), data.plan.seed
        fit = fit_table(DaskTable(data.partitions, data.reader, axes), StratifiedSample(*sample), placed)
        fits.append(fit if axes is None else _with_reads(fit, axes, rows, settings))
        return fits[-1].outcome

    estimator._check_parameters(rows.X.shape[1])
    outcome = estimator._search(recipe, rows)
    estimator.n_features_in_ = rows.X.shape[1]
    estimator._keep(outcome, np.arange(rows.labels.n_classes), fits[-1].held.labels)
    return fits[-1]


def _with_reads(fit: LongFit, axes: Axes, drawn: TableRows, settings: Settings) -> LongFit:
    """A fit on axes, in the table's columns. A row that joined the ``drawn`` ones later has its expected reads."""
    X, place = axes.expect(fit.held.X), drawn.position.get_indexer(fit.held.position)
    X[place >= 0] = drawn.X[place[place >= 0]]
    held = replace(fit.held, X=X)
    return fit._replace(held=held, outcome=describe_table(fit.outcome, axes, held, settings))
