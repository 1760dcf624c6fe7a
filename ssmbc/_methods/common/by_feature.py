"""The tables that say which features set the classes apart. ``Results`` describes each of them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ssmbc._describe.contrast import contrast_rows
from ssmbc._describe.directions import name_column
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.model import FittedModel
from ssmbc._methods.common.rows import RowsInMemory
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools

PROFILE_COLUMNS = ("mean", "sd", "background_mean", "background_sd", "effect", "relevance")


def params(model: FittedModel, profile: ClassProfile, own_columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The profile and the method's own arrays, each classes × features, as the columns of one table."""
    arrays = {name: getattr(profile, name) for name in PROFILE_COLUMNS} | dict(own_columns)
    codes = np.indices(profile.mean.shape).reshape(2, -1)
    index = pd.MultiIndex([model.names.index, model.design.names], codes, names=["class", "feature"])
    return pd.DataFrame({name: np.ravel(values) for name, values in arrays.items()}, index)


def directions(rows: RowsInMemory, n: int) -> pd.DataFrame:
    """The first ``n`` discriminants in the features' units, with a line of zeros for a feature that takes no part."""
    points = rows.discriminants.points
    features = rows.data.design.features
    unused = np.setdiff1d(np.arange(len(features)), points.feature)
    feature = np.append(points.feature, unused)
    level = np.append(points.level, np.full(len(unused), -1))
    weights = rows.discriminants.directions[:, :n] / points.sd[:, None]
    weights = np.pad(weights, [(0, len(unused)), (0, 0)])

    order = np.lexsort((level, feature))
    names = [name_column(features[feature[at]], level[at]) for at in order]
    columns = pd.Index([f"direction_{number + 1}" for number in range(weights.shape[1])], name="direction")
    return pd.DataFrame(weights[order], pd.Index(names, name="feature", tupleize_cols=False), columns)


def contrast(rows: RowsInMemory, is_first: Bools, is_second: Bools) -> pd.DataFrame:
    """The means of two sets of rows, and the effect size of their difference, strongest first."""
    data = rows.data
    weight = np.ones(len(data.X)) if data.weights is None else data.weights / data.weights.mean()
    found = contrast_rows(data.X, weight * is_first, weight * is_second, data.design.is_categorical, Threads())
    return strongest_first(pd.DataFrame(found._asdict(), data.design.names))


def strongest_first(table: pd.DataFrame) -> pd.DataFrame:
    """A contrast, sorted by the size of its effects."""
    return table.sort_values("effect", key=abs, ascending=False, kind="stable")
