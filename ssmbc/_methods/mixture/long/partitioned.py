"""The fit of a Dask DataFrame: the passes of a long table, with partitions to cut into chunks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data import ModelData
from ssmbc._data.dataset import LabelCodes
from ssmbc._data.partitions.passes import Partitions, read_in_place
from ssmbc._data.partitions.reading import PartitionedData, Reader
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.long.fit import LongFit, fit_table
from ssmbc._methods.mixture.long.held import Held, fit_held
from ssmbc._methods.mixture.long.totals import Totals
from ssmbc._methods.mixture.outcome import Outcome, order_by_size
from ssmbc._methods.mixture.variants import Settings
from ssmbc._runtime.convergence import warn_unconverged
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._stream.table import Result, Rows
from ssmbc.exceptions import LabelError


@dataclass(frozen=True)
class PartitionedTable:
    """A ``Table`` whose chunks are read on Dask's workers."""

    partitions: Partitions
    reader: Reader

    def __len__(self) -> int:
        return len(self.partitions)

    def fold(
        self, task: Callable[[Rows], Result], combine: Callable[[Result, Result], Result], threads: Threads
    ) -> Result:
        """As ``Table.fold``. The ``threads`` are the client's, and stay idle."""
        return self.partitions.fold(partial(_fold_partition, self.reader, task, combine), combine)


class PartitionedFit(NamedTuple):
    """A fit with its classes in their final order, and the held rows as the results take them."""

    fit: LongFit
    totals: Totals
    held: ModelData


def fit_partitioned(estimator: SubspaceMixture, data: PartitionedData) -> PartitionedFit:
    """Fit the ``estimator``. Where it has a value for each row, it speaks of the held ones."""
    table, held = (
        PartitionedTable(data.partitions, data.reader),
        Held(as_rows(data.held, data.position), 1 / data.chance),
    )
    for code in np.flatnonzero(held.rows.labels.take(np.flatnonzero(held.rows.weight)).totals() == 0)[:1]:
        raise LabelError(
            f"Every row labeled {data.reader.classes[code]!r} that was drawn has a weight of 0. Leave such rows out."
        )
    fits = []

    def recipe(settings: Settings) -> Outcome:
        search = partial(fit_held, settings=settings, seed=data.seed)
        fit = fit_table(None if len(held.rows) == len(table) else table, held, search, settings)
        totals = fit.totals or fit.held.fold(fit.judge.add_up, Totals.add, settings.threads)
        outcome = order_by_size(fit.outcome if fit.totals else fit.judge.restate(fit.outcome, totals))
        fits.append((fit._replace(outcome=outcome, judge=replace(fit.judge, model=outcome.model)), totals))
        return outcome

    outcome = estimator._search(recipe, held.rows)
    fit, totals = fits[-1]
    estimator.n_features_in_ = fit.held.X.shape[1]
    estimator._keep(outcome, np.arange(len(data.n_labeled)), fit.held.labels)
    if not outcome.converged:
        warn_unconverged(f"The fit stopped at max_iter={estimator.max_iter} before it converged.")
    return PartitionedFit(fit, totals, replace(_as_data(fit.held, data.held), n_missing=totals.n_missing))


def as_rows(data: ModelData, position: object) -> Rows:
    """The rows at these positions in their table."""
    labels = LabelCodes(data.labels.codes, np.empty((0, len(data.labels.classes))))
    weight = np.ones(len(data.X)) if data.weights is None else data.weights.copy()
    return Rows(data.X, labels, weight, data.groups, data.covariates, position=pd.Index(position), index=data.index)


def _as_data(rows: Rows, like: ModelData) -> ModelData:
    groups, covariates = rows.groups, rows.covariates
    return replace(
        like,
        X=rows.X,
        labels=replace(like.labels, codes=rows.labels.code),
        index=rows.index,
        groups=None if groups is None else pd.factorize(groups)[0],
        weights=None if like.weights is None else rows.weight,
        covariates=covariates,
    )


def _fold_partition(
    reader: Reader,
    task: Callable[[Rows], Result],
    combine: Callable[[Result, Result], Result],
    frame: pd.DataFrame,
    positions: range,
) -> Result:
    with single_blas_thread():
        return as_rows(read_in_place(reader.read, frame, positions), positions).fold(task, combine, Threads())
