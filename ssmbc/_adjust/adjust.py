"""The adjustment of a table that is being fitted: for its covariates, and for a batch that nobody declared."""

from dataclasses import replace

import numpy as np

from ssmbc._adjust.adjustment import Adjustment, find_batches
from ssmbc._adjust.align import Alignment
from ssmbc._adjust.displacement import measure_displacement
from ssmbc._adjust.effects import estimate_effects, in_other_units, no_effects, pick_rows
from ssmbc._adjust.shift import is_common_shift
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey
from ssmbc._data.preparing import Prepared
from ssmbc._numerics.separation import SEPARATE
from ssmbc._runtime.threads import Threads

MOST_ROWS = 3000  # that effects are estimated from, and more for many batches: more cost time for little accuracy
MOST_PULL = SEPARATE / 2  # on a batch's shift, by a new class that touches a known one and is half of its rows


def adjust(prepared: Prepared, threads: Threads) -> tuple[Prepared, Adjustment | None]:
    """Return the table without the effects of its covariates and of a batch that nobody declared, and those effects."""
    data, table = prepared.data, prepared.table
    if data.covariates is not None:
        data = replace(data, batches=find_batches(data.covariates)[1])
    sample = _sample(data)
    adjustment = None if sample.covariates is None else _estimate_declared(sample, prepared.survey)
    if prepared.is_robust and _may_hide_batch(sample):
        adjustment = _estimate_with_undeclared(sample, prepared.survey, adjustment) or adjustment
    if adjustment is None:
        return prepared, None
    covariates = adjustment.complete(table.covariates, prepared.shared_labels.code < 0)
    batches = data.batches
    if batches is None or adjustment.found_batch:
        batches = find_batches(covariates[prepared.rows])[1]
    is_category = adjustment.usual.min(axis=0) != adjustment.usual.max(axis=0)
    is_shifted = bool(adjustment.shift[1:][is_category].any())
    prepared = replace(prepared, data=replace(prepared.data, is_shifted=is_shifted))
    return prepared.with_values(adjustment.remove(table.X, covariates), batches, threads), adjustment


def _sample(data: Encoded) -> Encoded:
    """Return the data, or some rows of each class in each batch if there are many."""
    if len(data) <= MOST_ROWS:
        return data
    batch = 0 if data.batches is None else data.batches
    strata = data.labels.strata
    return data.take(pick_rows(batch * (strata.max() + 1) + strata, MOST_ROWS))


def _estimate_declared(data: Encoded, survey: Survey) -> Adjustment | None:
    """Return the effects of the covariates, or None if the table has no column that they could move."""
    assert data.covariates is not None
    blank = no_effects(survey)
    if not len(blank.columns):
        return None
    adjustment, alignment = estimate_effects(data, survey, blank)
    terms = range(data.covariates.shape[1])
    has_effect = [not _is_batch_in_place(data, term, adjustment, alignment) for term in terms]
    if all(has_effect):
        return adjustment
    if not any(has_effect):
        return no_effects(survey, len(terms))
    return estimate_effects(replace(data, covariates=data.covariates * has_effect), survey, blank)[0]


def _is_batch_in_place(data: Encoded, term: int, adjustment: Adjustment, alignment: Alignment) -> bool:
    """Return whether a term marks a batch without labels, whose known classes lie on themselves as it was measured.

    Its estimated effect is then the pull of any new class that touches a known one, and would hide that class."""
    assert data.covariates is not None
    covariate = data.covariates[:, term]
    with_labels = np.unique(covariate[data.labeled])
    if len(with_labels) != 1 or not np.isin(covariate, (0, 1)).all() or np.ptp(covariate) == 0:
        return False
    in_reference = covariate == with_labels[0]
    moves = alignment.measured - alignment.adjusted
    move = np.linalg.norm(moves[~in_reference].mean(axis=0) - moves[in_reference].mean(axis=0))
    if move > MOST_PULL or in_other_units(adjustment.log_scale[[1 + term]]).any():
        return False
    other_terms = data.covariates * (np.arange(data.covariates.shape[1]) != term)
    measured = replace(data, X=adjustment.remove(data.X, other_terms))
    return not measure_displacement(measured, in_reference).suggests_shift


def _may_hide_batch(data: Encoded) -> bool:
    """Return whether a shift of the unlabeled rows could be told from a new class, and from the declared batches.

    It takes two classes to show a shift, and a declared batch without labels has a shift of its own."""
    if data.labels.n_classes < 2 or data.labeled.all():
        return False
    return data.batches is None or bool(np.bincount(data.batches, data.labeled).all())


def _estimate_with_undeclared(data: Encoded, survey: Survey, declared: Adjustment | None) -> Adjustment | None:
    """Return the effects of the covariates and of having no label, or None if the unlabeled rows are no batch."""
    covariates = np.empty((len(data), 0)) if data.covariates is None else data.covariates
    adjusted = data if declared is None else replace(data, X=declared.remove(data.X, covariates))
    if not measure_displacement(adjusted, data.labeled).shows_shift:
        return None
    blank = no_effects(survey)
    if not len(blank.columns):
        return None
    with_batch = replace(data, covariates=np.column_stack([covariates, ~data.labeled]))
    adjustment, alignment = estimate_effects(with_batch, survey, blank)
    return replace(adjustment, found_batch="unlabeled") if is_common_shift(alignment) else None
