"""The tables that say which features set the classes apart. ``Results`` describes each of them."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ssmbc._data import Design
from ssmbc._describe.contrast import contrast_rows
from ssmbc._describe.directions import name_column
from ssmbc._describe.marginals import Marginals, measure_marginals
from ssmbc._describe.markers import Contrasts, contrast_classes
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.model import FittedModel
from ssmbc._methods.common.rows import RowsInMemory, RowSource
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats

PROFILE_COLUMNS = ("mean", "sd", "background_mean", "background_sd", "effect", "relevance")


def params(model: FittedModel, profile: ClassProfile, own_columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The profile and the method's own arrays, each classes × features, as the columns of one table."""
    arrays = {name: getattr(profile, name) for name in PROFILE_COLUMNS} | dict(own_columns)
    codes = np.indices(profile.mean.shape).reshape(2, -1)
    index = pd.MultiIndex([model.names.index, model.design.names], codes, names=["class", "feature"])
    return pd.DataFrame({name: np.ravel(values) for name, values in arrays.items()}, index)


def profiles(design: Design, marginals: Marginals, classes: pd.Index) -> pd.DataFrame:
    """A line for each level of a feature that has some, and the lines "mean" and "sd" for any other."""
    numbers = np.flatnonzero(~marginals.has_levels)
    feature = np.concatenate([marginals.feature, numbers, numbers])
    levels = [*design.read_levels(marginals.feature, marginals.value), *["mean"] * len(numbers), *["sd"] * len(numbers)]
    values = np.hstack([marginals.probability, marginals.mean[:, numbers], marginals.sd[:, numbers]])
    # To an index, 1 and True are one value. It is shown as the number, if any feature has that.
    distinct: dict[Hashable, None] = dict.fromkeys(sorted(levels, key=lambda level: isinstance(level, bool)))
    code_of = {level: code for code, level in enumerate(distinct)}
    axes = [design.names, pd.Index(list(distinct), dtype=object, tupleize_cols=False)]
    index = pd.MultiIndex(axes, [feature, [code_of[level] for level in levels]], names=["feature", "level"])
    return pd.DataFrame(values.T, index, classes).iloc[np.argsort(feature, kind="stable")]


def recall_marginals(design: Design, rows: RowSource) -> Marginals:
    """The source's own. A file of format 2 without rows has only its profile's moments, and none of a category."""
    if rows.marginals is not None:
        return rows.marginals
    codes: list[Floats] = [np.arange(len(feature.levels or ()), dtype=float) for feature in design.features]
    feature = np.arange(len(codes)).repeat(list(map(len, codes)))
    profile, sizes = rows.profile, rows.tally.sizes[:, None]
    counts, weight = np.zeros((len(sizes), len(feature))), np.where(np.isnan(profile.mean), 0.0, sizes)
    return Marginals(design.is_categorical, feature, np.concatenate(codes), counts, weight, profile.mean, profile.sd)


def contrast_markers(rows: RowsInMemory) -> tuple[list[Hashable], Contrasts]:
    """The names of all columns that could be a marker, and how each class compares on them."""
    data = rows.data
    if data.variables is None:
        numeric = np.flatnonzero(~data.design.is_categorical)
        names, matrix, totals = data.design.names[numeric].tolist(), csr_array(data.X[:, numeric]), None
    else:
        names, matrix, libraries = data.variables.names, data.variables.matrix, data.variables.libraries
        totals = None if libraries is None else libraries.totals
    return names, contrast_classes(matrix, totals, rows.assigned, len(rows.model.names.all), data.weights)


def markers(names: list[Hashable], contrasts: Contrasts, classes: pd.Index, n: int) -> pd.DataFrame:
    best = [contrasts.best(code, n) for code in range(len(classes))]
    codes, features = np.repeat(np.arange(len(classes)), list(map(len, best))), np.concatenate(best)
    shown, place = np.unique(features, return_inverse=True)
    levels = [classes, pd.Index([names[at] for at in shown], tupleize_cols=False)]
    index = pd.MultiIndex(levels, [codes, place], names=["class", "feature"])
    return pd.DataFrame({name: getattr(contrasts, name)[codes, features] for name in Contrasts._fields[1:]}, index)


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
    table = pd.DataFrame(found._asdict(), data.design.names)
    if data.design.is_categorical.any():
        table = _add_typical_levels(table, contrast_levels(rows, is_first, is_second), data.design.is_categorical)
    return strongest_first(table)


def contrast_levels(rows: RowsInMemory, is_first: Bools, is_second: Bools) -> pd.DataFrame:
    """The probability of each level in two sets of rows, by feature and level."""
    data = rows.data
    marginals = measure_marginals(data.X, np.column_stack([is_first, is_second]), data.weights, rows.survey)
    table = profiles(data.design, marginals, pd.Index(["probability", "other_probability"]))
    return table[marginals.has_levels[table.index.codes[0]]]


def _add_typical_levels(table: pd.DataFrame, levels: pd.DataFrame, is_categorical: Bools) -> pd.DataFrame:
    """A contrast with, for each category, the line of ``levels`` that the first set of rows has most in excess."""
    excess = (levels["probability"] - levels["other_probability"]).to_numpy()
    feature = levels.index.codes[0]
    order = np.lexsort((-excess, feature))
    first = order[np.unique(feature[order], return_index=True)[1]]
    first = first[is_categorical[feature[first]] & ~np.isnan(excess[first])]
    typical = levels.iloc[first].reset_index("level")
    return pd.concat([table, typical.astype({"level": object}).reindex(table.index)], axis=1)


def strongest_first(table: pd.DataFrame) -> pd.DataFrame:
    """A contrast, sorted by the size of its effects."""
    return table.sort_values("effect", key=abs, ascending=False, kind="stable")
