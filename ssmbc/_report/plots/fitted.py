"""A fit as the plots of its rows and features see it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data import ModelData, did_you_mean
from ssmbc._data.labels import Markers, as_list
from ssmbc._describe.marginals import Marginals
from ssmbc._describe.markers import Contrasts
from ssmbc._describe.profile import ClassProfile
from ssmbc._report.plots.style import names_of
from ssmbc._typing import Floats, Ints, Seed
from ssmbc.exceptions import OptionError

Sampler = Callable[[int, Seed], tuple[Floats, Ints]]  # from a number of rows and a seed, to rows and their classes
SIMULATED_CELLS = 3_000_000  # drawn at once


@dataclass(frozen=True, eq=False)
class Fitted:
    """The data, the classes, each row's class and posterior, and what sets each class apart."""

    data: ModelData
    classes: list[Hashable]
    assigned: Ints
    posterior: Floats
    profile: ClassProfile
    sample: Sampler | None  # for a method that has a density
    marginals: Callable[[], Marginals]  # it may take a pass over the rows
    markers: Callable[[], tuple[list[Hashable], Contrasts]]  # so may this
    embedding: Floats | None = None  # the user's own two coordinates of each row

    def is_new(self, code: int) -> bool:
        """Whether nobody labeled this class."""
        return code >= len(self.data.labels.classes)

    def simulate(self, features: Ints, most: int, fewest: int = 0) -> tuple[Floats, Ints]:
        """Some features of rows drawn from the model, and their classes. The wider the table, the fewer the rows.

        The fitted density of a few features has no formula under transforms and parents, so these stand for it."""
        assert self.sample is not None
        n_rows = min(most, SIMULATED_CELLS // self.data.X.shape[1])
        batches = (self.sample(n_rows, seed) for seed in range(max(-(-fewest // n_rows), 1)))
        values, classes = zip(*((X[:, features], classes) for X, classes in batches), strict=True)
        return np.concatenate(values), np.concatenate(classes)

    def feature_names(self, features: Ints) -> list[str]:
        """Their names, shortened."""
        return names_of(self.data.design.names[features])

    def scope(self, n_shown: int) -> str:
        """What an axis's title adds if it shows only some of the features."""
        n_features = len(self.data.design.features)
        return f" ({n_shown:,} of {n_features:,})" if n_shown < n_features else ""

    def find_features(self, names: Markers, most: int | None = None) -> Ints:
        """The positions of the features that the user named."""
        found = find_names(names, self.data.design.names, "the fit does not use")
        if not 1 <= len(found) <= (most or len(found)):
            raise OptionError(f"features names {len(found)} features. Give {f'1 to {most}' if most else 'some'}.")
        return found


def find_names(wanted: Markers, names: Iterable[Hashable], otherwise: str) -> Ints:
    """The positions of what ``features=`` names. ``otherwise`` says what is wrong with any other name."""
    positions = {str(name): position for position, name in enumerate(names)}
    for name in as_list(wanted):
        if str(name) not in positions:
            raise OptionError(f"features names {name!r}, which {otherwise}.{did_you_mean(name, positions)}")
    return np.array([positions[str(name)] for name in as_list(wanted)], dtype=np.int64)


def read_embedding(given: Any, index: pd.Index) -> Floats:
    """The first two of the user's coordinates, for each fitted row. A DataFrame is matched by its index."""
    if isinstance(given, pd.DataFrame) and not given.index.equals(index):
        if not (given.index.is_unique and index.isin(given.index).all()):
            raise OptionError("The index of embedding is not the data's. Give it that index, or pass its to_numpy().")
        given = given.reindex(index)
    values = np.asarray(given)
    if values.ndim != 2 or len(values) != len(index) or values.shape[1] < 2:
        raise OptionError(
            f"embedding has the shape {values.shape}, and needs two coordinates for each of the {len(index):,} rows, "
            'as adata.obsm["X_umap"] has.'
        )
    try:
        return pd.DataFrame(values[:, :2]).astype("Float64").to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        raise OptionError("The first two columns of embedding must hold numbers.") from None
