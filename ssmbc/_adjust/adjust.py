"""The adjustment of a table that is being fitted: for its covariates, and for a batch that nobody declared."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import Adjustment, find_batches
from ssmbc._adjust.effects import Rows, estimate, no_effects, pick_rows
from ssmbc._adjust.shift import find_shift
from ssmbc._data.numeric.columns import Survey
from ssmbc._methods.mixture.model.sample import Sample
from ssmbc._typing import Floats, Ints


class Study(NamedTuple):
    """What is known of each row beside its features and label."""

    groups: Ints | None = None
    covariates: Floats | None = None

    def take(self, rows: Ints | slice) -> "Study":
        """The same for some of the rows."""
        groups, covariates = self
        return Study(None if groups is None else groups[rows], None if covariates is None else covariates[rows])


def find_adjustment(
    sample: Sample, survey: Survey, order: Ints, study: Study, units: Ints, seeks_batch: bool
) -> Adjustment | None:
    """The covariates' effects; and if the model ``seeks_batch``, that of having no label, where it is a common one."""
    labeled, blank, adjustment = sample.labels.code >= 0, no_effects(survey), None
    seeks_batch &= (n_known := sample.labels.n_classes) > 1 and not labeled.all()
    if not (len(blank.columns) and (seeks_batch or study.covariates is not None)):
        return None
    covariates = np.empty((len(sample), 0)) if study.covariates is None else study.covariates
    batch = find_batches(covariates)[1]
    picked = pick_rows(order, batch * (n_known + 2) + np.minimum(sample.labels.code, n_known))
    sample, covariates = sample.take(picked), covariates[picked]
    units = (units if study.groups is None else study.groups)[picked]
    rows = adjusted = Rows.read(sample, survey, blank, units)
    if study.covariates is not None:
        adjustment = estimate(rows, covariates, blank)[0]
        moved = Sample(adjustment.remove(sample.X, covariates), sample.columns, sample.labels, sample.weight)
        adjusted = Rows.read(moved, survey, blank, units)
    if seeks_batch and np.bincount(batch, labeled).all():  # a batch without labels has its own shift already
        missing, is_labeled = np.isnan(adjusted.z), labeled[picked]
        is_one_sided = np.abs(missing[is_labeled].mean(axis=0) - missing[~is_labeled].mean(axis=0)) > 0.5
        adjusted.z[:, is_one_sided] = np.nan  # what only one side measured says nothing of a shift between them
        both = np.column_stack([covariates, ~labeled[picked]]).astype(float)
        if found := find_shift(adjusted, partial(estimate, rows, both, blank), is_query=False):
            return found[0]
    return adjustment
