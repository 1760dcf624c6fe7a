"""What is worked out once for a table: which rows count, how covariates move them, and each column's family."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjust import Study, find_adjustment
from ssmbc._adjust.adjustment import Adjustment, find_batches
from ssmbc._adjust.effects import declared_families
from ssmbc._data.numeric.columns import Survey, encode, survey_columns
from ssmbc._data.numeric.relations import Relations, find_relations
from ssmbc._discovery.blocks import Blocks
from ssmbc._methods.mixture.model.sample import LabelCodes, Sample
from ssmbc._methods.mixture.model.screen import screen_columns
from ssmbc._methods.mixture.rows import FittedRows, order_rows, weigh_rows
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

STEP = 4  # the place of the rounding step among a survey's facts


class Prepared(NamedTuple):
    """The user's rows, adjusted, with their labels; and the ``sample`` of those that are fitted to."""

    X: Floats
    labels: LabelCodes
    rows: FittedRows
    survey: Survey
    relations: Relations
    sample: Sample
    order: Ints  # of the sample's rows, whatever the table's
    blocks: Blocks  # of the sample's rows
    adjustment: Adjustment | None


def prepare(
    X: Floats,
    labels: LabelCodes,
    weight: Floats,
    study: Study,
    is_robust: bool,
    families: Mapping[int, str],
    threads: Threads,
) -> Prepared:
    """A model that ``is_robust`` takes gaps and every family, and sees through copies and an unlabeled batch."""
    rows = weigh_rows(X, labels, weight, is_robust)
    values, fitted = X[rows.rows], study.take(rows.rows)
    survey = survey_columns(values, families, is_robust, threads)
    relations = find_relations(values, survey, is_robust)
    sample = Sample(values, encode(survey, relations.target), rows.labels, rows.weight)
    order = order_rows(values, sample.columns, np.minimum(rows.labels.code, labels.n_classes), threads)
    screened, batches = screen_columns(sample, survey, order) if is_robust else order[:0], None
    adjustment = find_adjustment(sample, survey.without(screened), order, fitted, rows.units, is_robust)
    if adjustment is not None and len(screened):  # the other columns move too
        adjustment = find_adjustment(sample, survey, order, fitted, rows.units, is_robust)
    if adjustment is not None:
        covariates = adjustment.complete(study.covariates, rows.all_labels.code < 0)
        X, batches = adjustment.remove(X, covariates), find_batches(covariates[rows.rows])[1]
        survey = _survey_again(X[rows.rows], survey, is_robust, threads)
        sample = replace(sample, X=X[rows.rows], columns=encode(survey, relations.target))
        screened = screen_columns(sample, survey, order) if len(screened) else screened
    if len(screened):
        sample = replace(sample, columns=encode(survey.without(screened), relations.target))
        relations = replace(relations, noise=np.where(sample.columns.family == "screened", survey.facts[1], 0))
    blocks = Blocks(rows.units, fitted.groups, batches if batches is not None and batches.any() else None)
    return Prepared(X, labels, rows, survey, relations, sample, order, blocks, adjustment)


def _survey_again(adjusted: Floats, measured: Survey, is_robust: bool, threads: Threads) -> Survey:
    """An adjustment moves values off their grid, so the families and the steps stay those that were measured."""
    survey = survey_columns(adjusted, declared_families(measured.family), is_robust, threads)
    survey.facts[STEP] = measured.facts[STEP]
    return survey
