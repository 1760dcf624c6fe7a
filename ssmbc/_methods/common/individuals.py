"""What a model must not hold once it is saved without its rows: anything that speaks of one individual."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import pandas as pd

from ssmbc._data import Constant, Design, Feature, ModelData
from ssmbc._data.units import MOST_REPLICATES, NEAR_COPY, SEVERAL, find_units
from ssmbc._describe.profile import ClassProfile
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FileError


@dataclass(frozen=True)
class Individuals:
    """The fitted rows, each one's unit, and each column's usual variance within a class."""

    X: Floats
    units: Ints
    variance: Floats

    @classmethod
    def of(cls, data: ModelData, profile: ClassProfile) -> "Individuals":
        """From a fit's rows and its description of their classes."""
        variance = pd.DataFrame(profile.sd**2).median().to_numpy()
        units = find_units(data.unadjusted, data.groups, data.labels.codes)
        return cls(data.unadjusted, units, np.where(variance > 0, variance, np.nan))

    def count(self, codes: Ints, n_codes: int, rows: Ints | None = None) -> Ints:
        """How many individuals have each code. ``codes`` are for these ``rows``, or for all.

        A few rows that hardly differ count as one, even if the table as a whole shows no replicates."""
        rows, width = np.arange(len(codes)) if rows is None else rows, self.units.max() + 1
        counts = np.bincount(np.unique(codes.astype(np.int64) * width + self.units[rows]) // width, minlength=n_codes)
        is_few = np.bincount(codes, minlength=n_codes)[codes] <= MOST_REPLICATES
        spread = (pd.DataFrame(self.X[rows[is_few]]).groupby(codes[is_few]).var() / self.variance).mean(axis=1)
        counts[spread.index[spread <= NEAR_COPY].to_numpy(np.int64)] = 1
        return counts


def refuse(cause: str) -> NoReturn:
    """Raise for a model that would give an individual away. The ``cause`` ends with its remedy."""
    raise FileError(
        f"This fit cannot be saved with rows=False, since {cause}. Or save it with its rows, and share it only where "
        "you could share those."
    )


def refuse_too_few(counts: Ints, names: Sequence[str]) -> None:
    """Raise if any of these parts of a model is the mean of too few individuals. A part with none is no such mean."""
    for at in np.flatnonzero((counts > 0) & (counts < SEVERAL))[:1]:
        refuse(
            f"{names[at]} rests on fewer than {SEVERAL} independent rows or groups. Fit again with more, or without it"
        )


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

    most_rows = min(max(np.bincount(individuals.units).max(), MOST_REPLICATES), len(individuals.X) - 1)
    constants = tuple(one if one.n_rows > most_rows else empty(one) for one in design.constants)
    return replace(design, features=tuple(map(withhold, design.features, individuals.X.T)), constants=constants)
