"""The adjustment of a table that is being fitted: for its covariates, and for a batch that nobody declared."""

from dataclasses import replace
from functools import partial

import numpy as np

from ssmbc._adjust.adjustment import Adjustment, find_batches
from ssmbc._adjust.effects import Rows, estimate, no_effects, pick_rows
from ssmbc._adjust.shift import find_shift
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey
from ssmbc._data.preparing import Prepared
from ssmbc._runtime.threads import Threads


def adjust(prepared: Prepared, threads: Threads) -> tuple[Prepared, Adjustment | None]:
    """The table without the effects of its covariates and of a batch that nobody declared; and those effects."""
    data, table, survey = prepared.data, prepared.table, prepared.survey
    screened = np.flatnonzero(data.columns.family == "screened")
    adjustment = find_adjustment(data, survey.without(screened), prepared.is_robust)
    if adjustment is not None and len(screened):  # the other columns move too
        adjustment = find_adjustment(data, survey, prepared.is_robust)
    if adjustment is None:
        return prepared, None
    covariates = adjustment.complete(table.covariates, prepared.shared_labels.code < 0)
    batches = find_batches(covariates[prepared.rows])[1]
    return prepared.with_values(adjustment.remove(table.X, covariates), batches, threads), adjustment


def find_adjustment(sample: Encoded, survey: Survey, seeks_batch: bool) -> Adjustment | None:
    """The covariates' effects; and if the model ``seeks_batch``, that of having no label, where it is a common one."""
    labeled, blank, adjustment = sample.labels.code >= 0, no_effects(survey), None
    seeks_batch &= (n_known := sample.labels.n_classes) > 1 and not labeled.all()
    if not (len(blank.columns) and (seeks_batch or sample.covariates is not None)):
        return None
    covariates = np.empty((len(sample), 0)) if sample.covariates is None else sample.covariates
    batch = find_batches(covariates)[1]
    picked = pick_rows(np.arange(len(sample)), batch * (n_known + 2) + np.minimum(sample.labels.code, n_known))
    sample, covariates = sample.take(picked), covariates[picked]
    units = sample.blocks.units if sample.groups is None else sample.groups
    rows = adjusted = Rows.read(sample, survey, blank, units)
    if sample.covariates is not None:
        adjustment = estimate(rows, covariates, blank)[0]
        moved = replace(sample, X=adjustment.remove(sample.X, covariates))
        adjusted = Rows.read(moved, survey, blank, units)
    if seeks_batch and np.bincount(batch, labeled).all():  # a batch without labels has its own shift already
        missing, is_labeled = np.isnan(adjusted.z), labeled[picked]
        is_one_sided = np.abs(missing[is_labeled].mean(axis=0) - missing[~is_labeled].mean(axis=0)) > 0.5
        adjusted.z[:, is_one_sided] = np.nan  # what only one side measured says nothing of a shift between them
        both = np.column_stack([covariates, ~labeled[picked]]).astype(float)
        if found := find_shift(adjusted, partial(estimate, rows, both, blank), is_query=False):
            return replace(found[0], found_batch="unlabeled")
    return adjustment
