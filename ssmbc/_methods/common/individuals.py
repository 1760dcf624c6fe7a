"""What a model must not hold once it is saved without its rows: anything that speaks of one individual."""

from dataclasses import replace
from typing import NoReturn

import numpy as np
import pandas as pd

from ssmbc._data import Constant, Design, Feature
from ssmbc._data.numeric.columns import row_blocks
from ssmbc._data.units import MOST_REPLICATES, NEAR_COPY, SEVERAL, find_units
from ssmbc._describe.marginals import Marginals
from ssmbc._methods.common.model import FittedModel
from ssmbc._methods.common.rows import RowsInMemory
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FileError


class Individuals:
    """Counts the individuals among a fit's rows: the units, each of which is a row with its replicates, or a group."""

    def __init__(self, rows: RowsInMemory) -> None:
        data = rows.data
        self.X = data.unadjusted
        self.units = find_units(self.X, data.groups, data.labels.codes)
        variance = pd.DataFrame(rows.profile.sd**2).median().to_numpy()  # of each feature, within a usual class
        self._variance = np.where(variance > 0, variance, np.nan)
        fitted = np.arange(len(self.X)) if data.weights is None else np.flatnonzero(data.weights)
        self.per_component = self.count(rows.component[fitted], len(rows.model.class_of_component), fitted)

    def count(self, codes: Ints, n_codes: int, rows: Ints | None = None) -> Ints:
        """How many individuals have each code. ``codes`` are for these ``rows``, or for all.

        A few rows that hardly differ count as one, even if the table as a whole shows no replicates."""
        rows = np.arange(len(codes)) if rows is None else rows
        distinct = pd.DataFrame({"code": codes, "unit": self.units[rows]}).drop_duplicates()
        counts = np.bincount(distinct["code"], minlength=n_codes)
        is_few = np.bincount(codes, minlength=n_codes)[codes] <= MOST_REPLICATES
        variances = pd.DataFrame(self.X[rows[is_few]]).groupby(codes[is_few]).var()
        spread = (variances / self._variance).mean(axis=1)
        counts[spread.index[spread <= NEAR_COPY].to_numpy(np.int64)] = 1
        return counts

    def count_at(self, features: Ints, values: Floats) -> Ints:
        """For each feature and its value, how many individuals have it: 0, 1, or 2 for more."""
        first, last = np.full(len(values), len(self.units)), np.full(len(values), -1)  # of the units that do
        for rows in row_blocks(len(self.X), len(values)):
            is_at, units = self.X[rows, features] == values, self.units[rows, None]
            first = np.minimum(first, np.where(is_at, units, first).min(axis=0))
            last = np.maximum(last, np.where(is_at, units, last).max(axis=0))
        return 1 + np.sign(last - first)


def refuse(cause: str) -> NoReturn:
    """Raise for a model that would give an individual away. The ``cause`` ends with its remedy."""
    raise FileError(
        f"This fit cannot be saved with rows=False, since {cause}. Or save it with its rows, and share it only where "
        "you could share those."
    )


def refuse_too_few(count: int, part: str) -> None:
    """Raise if this part of a model is the mean of too few individuals. A part with none is no such mean."""
    if 0 < count < SEVERAL:
        refuse(f"{part} rests on fewer than {SEVERAL} independent rows or groups. Fit again with more, or without it")


def refuse_small_classes(model: FittedModel, per_component: Ints) -> None:
    """Raise if even the largest component of some class has too few individuals."""
    for code, name in enumerate(model.names.all):
        refuse_too_few(per_component[model.class_of_component == code].max(), f"the class {name!r}")


def without_rare_levels(
    marginals: Marginals, model: FittedModel, individuals: Individuals, per_class: Ints
) -> Marginals:
    """The marginals less each level of one individual, and with NaN for each class that has too few of them.

    The ``model`` is without its rare levels. It says which to keep of those that no row here has."""
    design, levels = model.design, model.levels()
    is_kept = np.array([level is not None for level in design.read_levels(marginals.feature, marginals.value)], bool)
    numbers = np.flatnonzero(~design.is_categorical[marginals.feature])
    features, values = marginals.feature[numbers], marginals.value[numbers]
    is_in_model = [value in levels.get(j, ()) for j, value in zip(features.tolist(), values, strict=True)]
    counts = individuals.count_at(features, values)
    is_kept[numbers] = np.where(counts, counts > 1, is_in_model)
    return marginals.only_levels(is_kept).pool(np.diag(per_class >= SEVERAL))


def without_rare_categories(design: Design, individuals: Individuals) -> Design:
    """The design with None for each category of one individual, and with no constant that may be one's alone."""

    def withhold(feature: Feature, codes: Floats) -> Feature:
        if feature.levels is None:
            return feature
        rows = np.flatnonzero(~np.isnan(codes))
        counts = individuals.count(codes[rows].astype(np.int64), len(feature.levels), rows)
        levels = (level if count > 1 else None for level, count in zip(feature.levels, counts, strict=True))
        return feature._replace(levels=tuple(levels))

    def empty(constant: Constant) -> Constant:
        levels = None if constant.feature.levels is None else ()
        return constant._replace(feature=Feature(constant.feature.term, levels), value=np.nan)

    largest_unit = np.bincount(individuals.units).max()
    most_of_one = min(max(largest_unit, MOST_REPLICATES), len(individuals.X) - 1)
    constants = tuple(one if one.n_rows > most_of_one else empty(one) for one in design.constants)
    return replace(design, features=tuple(map(withhold, design.features, individuals.X.T)), constants=constants)
