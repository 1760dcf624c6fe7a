"""The probability that a class has a distribution of its own in a column, by the mixture's own switches.

In each column, a class's switch is on if it has a distribution of its own, and off if it shares the background. Each
setting of the switches is scored by the BIC. A switch's relevance compares the best setting in which it is on with
the best in which it is off.
"""

from typing import NamedTuple

import numpy as np

from ssmbc._data.numeric.columns import FEW_VALUES, Columns
from ssmbc._data.numeric.transforms import apply_transforms, choose_transforms
from ssmbc._describe.sums import Members, Shaping, Sums, hard_moments
from ssmbc._ext.columns import _classes
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

# Values count as no more than this many sd from their class. With more, a heavy tail passes for an effect; with less,
# a difference in spread is lost.
CLIP = 3.0
CLIP_ROUNDS = 3  # the sd is itself of clipped values


def shape_columns(X: Floats, members: Members, columns: Columns) -> Shaping:
    """Return the transforms, and each class's bounds under them. A class too small to tell its tails has none."""
    z = columns.scaled(X).z
    transform, floor, _ = choose_transforms(z, columns, members.assigned, members.weight)
    apply_transforms(z, transform, columns)
    counted = (members.weight > 0).astype(float)
    bounds = np.tile([[-np.inf], [np.inf]], (members.posterior.shape[1], 1, z.shape[1]))
    for _ in range(CLIP_ROUNDS):
        n, total, squares = hard_moments(z, members.assigned, counted, len(bounds), bounds).swapaxes(0, 1)
        mean = total / np.maximum(n, 1)
        var = np.maximum((squares - total * mean) / np.maximum(n - 1, 1), floor)
        reach = np.where(n >= FEW_VALUES, CLIP * np.sqrt(var), np.inf)
        bounds = np.stack([mean - reach, mean + reach], axis=1)
    return Shaping(transform, floor, bounds)


class ColumnRange(NamedTuple):
    """A range of columns, and what its switches are weighed by."""

    columns: Columns
    floor: Floats
    sums: Sums

    @property
    def width(self) -> int:
        """The number of switches that each class has."""
        return len(self.columns.numeric) + len(self.columns.discrete)

    def choose(self, total_weight: float, entry: Floats, chances: Floats | None = None) -> Bools:
        """Return the best switches, if a column pays ``entry`` for having any on. Fills ``chances``, if given."""
        _, shaped, counts = self.sums
        own = np.empty((len(shaped), self.width), dtype=np.uint8)
        _classes.weigh(shaped, self.floor, counts, self.columns.first_level, total_weight, entry, own, chances)
        return own.view(bool)

    def by_column(self, values: Floats | Bools) -> Floats:
        """Return classes x switches as classes x columns. Of an inflated column's two, the likelier counts."""
        numeric, discrete = self.columns.numeric, self.columns.discrete
        out = np.zeros((len(values), len(self.columns.family)))
        out[:, numeric] = values[:, : len(numeric)]
        out[:, discrete] = np.maximum(out[:, discrete], values[:, len(numeric) :])
        return out


def weigh_switches(parts: list[ColumnRange], total_weight: float, threads: Threads) -> tuple[Floats, Bools]:
    """Return, as classes x columns, the probability that each switch is on, and the best switches.

    The share of the columns that have a switch on has a uniform prior (Scott and Berger 2010). So if m others of the p
    have one, the log odds against a column are log((p - m) / (m + 1)). A quick first round finds m."""
    width = sum(part.width for part in parts)

    def entry(others_on: Ints) -> Floats:
        return np.log((width - others_on) / (others_on + 1))

    def screen(part: ColumnRange) -> Bools:
        return part.choose(total_weight, entry(np.zeros(part.width, dtype=np.int64))).max(axis=0)

    switched = threads.map(screen, parts)
    n_on = sum(np.count_nonzero(on) for on in switched)

    def weigh(at: int) -> list[Floats]:
        part = parts[at]
        chances = np.empty((len(part.sums.tame), part.width))
        own = part.choose(total_weight, entry(n_on - switched[at].astype(np.int64)), chances)
        return [part.by_column(chances), part.by_column(own)]

    relevance, own = np.concatenate(threads.map(weigh, range(len(parts))), axis=2)
    return relevance, own > 0
