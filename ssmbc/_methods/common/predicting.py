"""What a fit says of new rows, and when it declines to. ``Results`` describes each of these tables."""

import numpy as np
import pandas as pd

from ssmbc._data.ranges import MOST_VALUES, refuse_other_units
from ssmbc._methods.common.model import FittedModel
from ssmbc._methods.common.rows import RowSource
from ssmbc._runtime.options import check_choice
from ssmbc._typing import Bools, Floats, Ints


def predict(model: FittedModel, rows: RowSource, table: pd.DataFrame, reject: bool, is_partition: bool) -> pd.Series:
    """Each row's class. "unknown" is a category if a row needs it, and in any partition, since those must agree."""
    codes, _, misfit = _judge(model, rows, table, reject)
    classes = pd.Series(model.names.decode(codes), table.index, name=model.design.label)
    is_unknown = reject & (misfit > 1)
    if is_unknown.any():  # the limit is never below 1, and takes time to measure
        is_unknown = misfit > rows.most_misfit
    if is_unknown.any() or is_partition:
        return classes.cat.add_categories([model.names.unknown]).mask(is_unknown, model.names.unknown)
    return classes


def predict_proba(model: FittedModel, rows: RowSource, table: pd.DataFrame, reject: bool) -> pd.DataFrame:
    _, probabilities, _ = _judge(model, rows, table, reject)
    return pd.DataFrame(probabilities, table.index, model.names.index, copy=False)


def predict_outliers(model: FittedModel, _: RowSource, table: pd.DataFrame) -> pd.Series:
    X = model.read_features(table)
    outliers = model.estimator.predict_outliers(X, **model.read_covariates(table)) if len(X) else []
    return pd.Series(outliers, table.index, bool, name="outlier")


def score_samples(model: FittedModel, _: RowSource, table: pd.DataFrame) -> pd.Series:
    X = model.read_features(table)
    scores = model.estimator.score_samples(X, **model.read_covariates(table)) if len(X) else []
    return pd.Series(scores, table.index, np.float64, name="log_density")


def _judge(model: FittedModel, rows: RowSource, table: pd.DataFrame, reject: bool) -> tuple[Ints, Floats, Floats]:
    """Each row's class, probabilities and misfit. With ``reject``, a column in other units is an error."""
    check_choice("reject", reject, (True, False))
    X = model.read_features(table)
    if not len(X):
        return np.empty(0, dtype=np.int64), np.empty((0, len(model.names.all))), np.empty(0)
    some = slice(None, None, len(X) // MOST_VALUES + 1)

    def is_unknown(converted: Floats) -> Bools:
        _, misfit = model.judge(converted, rows.profile, **model.read_covariates(table.iloc[some]))
        return misfit > rows.most_misfit

    if reject:
        refuse_other_units(X[some], rows.ranges, model.design, is_unknown)
    return model.classify(X, rows.profile, **model.read_covariates(table))
