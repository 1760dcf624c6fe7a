"""The adjustment of a table that is being fitted: for its covariates, and for a batch that nobody declared."""

from dataclasses import replace

import numpy as np

from ssmbc._adjust.adjustment import Adjustment, find_batches
from ssmbc._adjust.displacement import measure_displacement
from ssmbc._adjust.effects import estimate_effects, no_effects, pick_rows
from ssmbc._adjust.shift import is_common_shift
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey
from ssmbc._data.preparing import Prepared
from ssmbc._runtime.threads import Threads

MOST_ROWS = 3000  # that effects are estimated from, and more for many batches: more cost time for little accuracy


def adjust(prepared: Prepared, threads: Threads) -> tuple[Prepared, Adjustment | None]:
    """Return the table without the effects of its covariates and of a batch that nobody declared, and those effects."""
    sample, table = _sample(prepared.data), prepared.table
    adjustment = None if sample.covariates is None else _estimate_declared(sample, prepared.survey)
    if prepared.is_robust and _may_hide_batch(sample):
        adjustment = _estimate_with_undeclared(sample, prepared.survey, adjustment) or adjustment
    if adjustment is None:
        return prepared, None
    covariates = adjustment.complete(table.covariates, prepared.shared_labels.code < 0)
    batches = find_batches(covariates[prepared.rows])[1]
    return prepared.with_values(adjustment.remove(table.X, covariates), batches, threads), adjustment


def _sample(data: Encoded) -> Encoded:
    """Return the data, or some rows of each class in each batch if there are many."""
    if len(data) <= MOST_ROWS:
        return data
    batch = 0 if data.covariates is None else find_batches(data.covariates)[1]
    strata = data.labels.strata
    return data.take(pick_rows(batch * (strata.max() + 1) + strata, MOST_ROWS))


def _estimate_declared(data: Encoded, survey: Survey) -> Adjustment | None:
    """Return the effects of the covariates, or None if the table has no column that they could move."""
    blank = no_effects(survey)
    return estimate_effects(data, survey, blank)[0] if len(blank.columns) else None


def _may_hide_batch(data: Encoded) -> bool:
    """Return whether a shift of the unlabeled rows could be told from a new class, and from the declared batches.

    It takes two classes to show a shift, and a declared batch without labels has a shift of its own."""
    if data.labels.n_classes < 2 or data.labeled.all():
        return False
    return data.covariates is None or bool(np.bincount(find_batches(data.covariates)[1], data.labeled).all())


def _estimate_with_undeclared(data: Encoded, survey: Survey, declared: Adjustment | None) -> Adjustment | None:
    """Return the effects of the covariates and of having no label, or None if the unlabeled rows are no batch."""
    covariates = np.empty((len(data), 0)) if data.covariates is None else data.covariates
    adjusted = data if declared is None else replace(data, X=declared.remove(data.X, covariates))
    if not measure_displacement(adjusted).suggests_shift:
        return None
    blank = no_effects(survey)
    if not len(blank.columns):
        return None
    with_batch = replace(data, covariates=np.column_stack([covariates, ~data.labeled]))
    adjustment, alignment = estimate_effects(with_batch, survey, blank)
    return replace(adjustment, found_batch="unlabeled") if is_common_shift(alignment) else None
