"""What a model must not hold once it is saved without its rows: anything that speaks of one unit alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from ssmbc._data import Constant, Design, Feature
from ssmbc._data.units import SEVERAL, count_units
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FileError


def refuse(cause: str) -> NoReturn:
    """Raise for a model that would give an individual away."""
    raise FileError(
        f"This fit cannot be saved with rows=False, since {cause}. Or save it with its rows, and share it only where "
        "you could share those."
    )


def refuse_few_units(n_units: Ints, names: Sequence[str]) -> None:
    """Raise if any of these parts of a model is the mean of too few units. One of no unit is no mean."""
    for at in np.flatnonzero((n_units > 0) & (n_units < SEVERAL))[:1]:
        refuse(f"{names[at]} rests on fewer than {SEVERAL} independent rows or groups. Fit again without those")


def without_rare_categories(design: Design, X: Floats, units: Ints) -> Design:
    """The design with None for each category that one unit alone has, and with no constant that may be one unit's."""

    def withhold(feature: Feature, codes: Floats) -> Feature:
        if feature.levels is None:
            return feature
        is_seen = ~np.isnan(codes)
        n_units = count_units(codes[is_seen].astype(np.int64), units[is_seen], len(feature.levels))
        return feature._replace(
            levels=tuple(one if n > 1 else None for one, n in zip(feature.levels, n_units, strict=True))
        )

    def empty(constant: Constant) -> Constant:
        levels = None if constant.feature.levels is None else ()
        return constant._replace(feature=Feature(constant.feature.term, levels), value=np.nan)

    largest = np.bincount(units).max()
    constants = tuple(one if one.n_rows > largest else empty(one) for one in design.constants)
    return replace(design, features=tuple(map(withhold, design.features, X.T)), constants=constants)
