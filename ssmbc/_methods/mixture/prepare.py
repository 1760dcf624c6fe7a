"""What is worked out once for a table: which rows count, and each column's family and scale."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ssmbc._data.numeric.columns import Survey, encode, survey_columns
from ssmbc._data.numeric.relations import Relations, find_relations
from ssmbc._methods.mixture.model.sample import LabelCodes, Sample
from ssmbc._methods.mixture.rows import FittedRows, order_rows, weigh_rows
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints


class Prepared(NamedTuple):
    """The user's rows and labels, and the ``sample`` of those that are fitted to."""

    X: Floats
    labels: LabelCodes
    rows: FittedRows
    survey: Survey
    relations: Relations
    sample: Sample
    order: Ints  # of the sample's rows, whatever the table's


def prepare(
    X: Floats, labels: LabelCodes, weight: Floats, is_robust: bool, families: Mapping[int, str], threads: Threads
) -> Prepared:
    """A model that ``is_robust`` takes gaps and every family, and sees through copies of rows and columns."""
    rows = weigh_rows(X, labels, weight, is_robust)
    values = X[rows.rows]
    survey = survey_columns(values, families, is_robust, threads)
    relations = find_relations(values, survey, is_robust)
    sample = Sample(values, encode(survey, relations.target), rows.labels, rows.weight)
    order = order_rows(values, sample.columns, np.minimum(rows.labels.code, labels.n_classes), threads)
    return Prepared(X, labels, rows, survey, relations, sample, order)
