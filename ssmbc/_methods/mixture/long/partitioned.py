"""The fit of a Dask DataFrame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._data import ModelData
from ssmbc._data.partitions.reading import PartitionedData
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.long.fit import LongFit, fit_table
from ssmbc._methods.mixture.long.totals import Totals
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.variants import Settings
from ssmbc._runtime.convergence import warn_unconverged
from ssmbc._stream.dask_table import DaskTable, as_model_data, as_rows
from ssmbc._stream.sample import StratifiedSample
from ssmbc.exceptions import LabelError


class PartitionedFit(NamedTuple):
    """A fit, what the table adds up to, and the held rows as the results take them."""

    fit: LongFit
    totals: Totals
    held: ModelData


def fit_partitioned(estimator: SubspaceMixture, data: PartitionedData) -> PartitionedFit:
    """Fit the ``estimator``. Where it has a value for each row, it speaks of the held ones."""
    table = DaskTable(data.partitions, data.reader)
    rows = as_rows(data.held, data.position)
    held = StratifiedSample(rows, data.plan.weights(rows.labels.code), data.plan.seed)
    is_unweighted = rows.labels.take(rows.weight > 0).totals() == 0
    if is_unweighted.any():
        name = data.reader.classes[is_unweighted.argmax()]
        raise LabelError(f"Every row labeled {name!r} that was drawn has a weight of 0. Leave such rows out.")
    fits = []

    def recipe(settings: Settings) -> Outcome:
        fits.append(fit_table(table, held, settings))
        return fits[-1].outcome

    outcome = estimator._search(recipe, rows)
    fit = fits[-1]
    assert fit.totals is not None
    estimator.n_features_in_ = rows.X.shape[1]
    estimator._keep(outcome, np.arange(rows.labels.n_classes), fit.held.labels)
    if not outcome.converged:
        warn_unconverged(f"The fit stopped at max_iter={estimator.max_iter} before it converged.")
    held_data = replace(as_model_data(fit.held, data.held), n_missing=fit.totals.n_missing)
    return PartitionedFit(fit, fit.totals, held_data)
