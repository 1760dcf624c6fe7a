"""A dataset with the encoding of its columns. What several stages need of it is computed here, once.

The test for a batch and the start of the search share one embedding. Later stages need another view: the rows on the
transforms and the relevant columns that a fit has chosen."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ssmbc._data.dataset import Dataset
from ssmbc._data.dependence import Blocks
from ssmbc._data.numeric.columns import SPREAD, Columns, Scaled
from ssmbc._data.numeric.transforms import apply_transforms, choose_transforms
from ssmbc._numerics.discriminant import guess_classes
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.moments import complete
from ssmbc._typing import Bools, Floats, Ints

MOST_LEVELS = 200  # indicators, besides one for each column; the rarest are left out


@dataclass(frozen=True, kw_only=True)
class Encoded(Dataset):
    """Rows that are few enough to keep their scaled values, so that trying another transform is cheap."""

    columns: Columns
    keep_wild: bool = False  # whether values beyond a column's fences count as they are, and not as missing
    is_shifted: bool = True  # whether the batches have had a shift taken out, or else lay in place
    _transforms: dict[bytes, tuple[Ints, Floats, float]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, data: Dataset, columns: Columns, keep_wild: bool = False) -> "Encoded":
        """The same rows under this encoding."""
        by_row = {name: getattr(data, name) for name in Dataset.by_row}
        return cls(labels=data.labels, columns=columns, keep_wild=keep_wild, **by_row)

    @property
    def blocks(self) -> Blocks:
        """Which rows depend on each other."""
        return super().blocks._replace(is_shifted=self.is_shifted)

    @cached_property
    def scaled(self) -> Scaled:
        """The numeric columns, centered and scaled."""
        return self.columns.scaled(self.X, self.keep_wild)

    @cached_property
    def levels(self) -> np.ndarray:
        """The discrete columns' levels."""
        return self.columns.levels(self.X)

    @cached_property
    def spread(self) -> Floats | None:
        """The factor on each row's variances, if the table has a column for it."""
        column = np.flatnonzero(self.columns.family == SPREAD)
        return self.X[:, column[0]].copy() if len(column) else None

    @property
    def surplus(self) -> Floats:
        """The outlier score of what the columns leave out of each row. It stands after the spread, or else is 0."""
        return np.zeros(len(self)) if self.spread is None else np.square(self.X[:, -1])

    @cached_property
    def standardized(self) -> Floats:
        """Every coordinate, untransformed, in standard deviations and with the mean for a missing value."""
        no_transform = np.zeros(len(self.columns.numeric), dtype=np.int64)
        return complete(self.points(no_transform, self.coordinates()), np.zeros(len(self), dtype=np.int64))

    @cached_property
    def embedding(self) -> Embedding:
        """The standardized rows on their principal axes."""
        return embed(self.standardized)[0]

    @cached_property
    def guess(self) -> Floats:
        """Each row's probabilities of the known classes, by a linear discriminant of the labeled rows."""
        return guess_classes(self.embedding, self.labels.shares())

    def choose_transforms(self, groups: Ints) -> tuple[Ints, Floats, float]:
        """The transforms that suit these groups, their floors, and their gain. A search meets the same groups often."""
        groups = pd.factorize(groups)[0]
        key = groups.tobytes()
        if key not in self._transforms:
            self._transforms[key] = choose_transforms(self.scaled.z, self.columns, groups, self.weight)
        return self._transforms[key]

    def transformed(self, transform: Ints, which: Ints) -> Floats:
        """A new array of the numeric columns ``which``, scaled and transformed."""
        z = self.scaled.z.take(which, axis=1)
        apply_transforms(z, transform, self.columns, which)
        return z

    def coordinates(self, is_wanted: Bools | None = None) -> Ints:
        """The coordinates that stand for the table's columns, or for the wanted ones. They are numbered in three runs:

        a value for each numeric column, an indicator for each level, and again a value for each numeric column. An
        inflated column has its value in the last run, where its point mass counts as a value too."""
        columns = self.columns
        is_wanted = np.ones(len(columns.family), dtype=bool) if is_wanted is None else is_wanted
        is_inflated = columns.family == "inflated"
        n_numeric, n_levels = len(columns.numeric), np.diff(columns.first_level)

        levels = self.levels[:, (is_wanted & ~is_inflated)[columns.discrete]]
        counts = np.bincount(levels[levels >= 0], minlength=n_levels.sum())
        counts[columns.first_level[:-1][n_levels == 2]] = 0  # the other level says it all
        n_indicators = min(np.count_nonzero(counts), MOST_LEVELS + len(n_levels))
        commonest = np.sort(np.argsort(-counts, kind="stable")[:n_indicators])

        plain = np.flatnonzero((is_wanted & ~is_inflated)[columns.numeric])
        inflated = np.flatnonzero((is_wanted & is_inflated)[columns.numeric])
        return np.concatenate([plain, n_numeric + commonest, n_numeric + n_levels.sum() + inflated])

    def column_of(self, coordinates: Ints) -> Ints:
        """The table's column behind each of these coordinates."""
        columns = self.columns
        of_levels = columns.discrete.repeat(np.diff(columns.first_level))
        return np.concatenate([columns.numeric, of_levels, columns.numeric])[coordinates]

    def points(self, transform: Ints, coordinates: Ints) -> Floats:
        """The rows on these ``coordinates``, which are in rising order; NaN where a value is missing."""
        first_indicator = len(self.columns.numeric)
        first_inflated = first_indicator + self.columns.first_level[-1]
        plain, levels, inflated = np.split(coordinates, coordinates.searchsorted([first_indicator, first_inflated]))
        values = self.transformed(transform, plain)
        if len(plain) == len(coordinates):
            return values
        indicators = self._indicators(levels - first_indicator)
        return np.hstack([values, indicators, self._with_point_mass(transform, inflated - first_inflated)])

    def _indicators(self, levels: Ints) -> Floats:
        column = np.searchsorted(self.columns.first_level, levels, side="right") - 1
        own_level = self.levels.take(column, axis=1)
        return np.where(own_level < 0, np.nan, own_level == levels)

    def _with_point_mass(self, transform: Ints, inflated: Ints) -> Floats:
        columns = self.columns
        point = columns.point[None, inflated]
        apply_transforms(point, transform, columns, inflated)
        as_discrete = np.searchsorted(columns.discrete, columns.numeric[inflated])
        is_at_point = self.levels.take(as_discrete, axis=1) == columns.first_level[as_discrete]
        return np.where(is_at_point, point, self.transformed(transform, inflated))
