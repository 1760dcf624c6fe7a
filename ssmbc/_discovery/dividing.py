"""Dividing rows without labels, for as long as one population cannot explain them.

One population is a correlated normal, seen through each column's own scale. A number's scale is smooth and leaves one
mode, and an item's has free thresholds. Numbers contradict that by a valley, a shoulder or their shape, and items by a
dip. These tests share ``alpha``, and a part of the table has the share of its rows (Meinshausen 2008)."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.islands import find_islands
from ssmbc._discovery.measurement import Measurements, draw_unseen
from ssmbc._discovery.population import Population
from ssmbc._discovery.touching import chance_of_blob, cut_in_two, partition, sharpen
from ssmbc._numerics.embedding import MOST_AXES, Embedding, embed, rounding_variances
from ssmbc._numerics.moments import column_moments, standardize
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import (
    Agglomeration,
    Separations,
    chance_of_shoulder,
    chance_of_valley,
    separate,
    unround,
)
from ssmbc._typing import Bools, Floats, Ints

BRANCHES = 4  # of the tree of a group's cells, where its cuts are proposed: more are each tested at a higher price


class Division:
    """The rows as each test sees them, and the cells from which groups are proposed."""

    def __init__(self, z: Floats, measured: Measurements, embedding: Embedding, pieces: Ints, alpha: float) -> None:
        self.measured, self.embedding, self.alpha = measured, embedding, alpha
        is_number = measured.are_numbers()
        self.has_numbers, self.has_items = is_number.any(), not is_number.all()
        self.n_tests = 3 * self.has_numbers + self.has_items
        self.n_axes = min(measured.n_columns, MOST_AXES)  # among which a search has chosen the one that it tests
        self.cells = pieces
        self.separations: Separations = {}  # a group's parts join most of the same cells again
        if self.has_numbers:
            values, censoring = measured.values[:, is_number], measured.censoring()[:, is_number]
            self.uncensored = np.where(censoring, np.nan, values)
            self.numbers = draw_unseen(z[:, is_number], np.isnan(values), censoring)
            self.on_numbers = embed(self.numbers)[0]
            self.sharp = sharpen(self.on_numbers)
            self.components = partition(self.sharp, pieces)
            self.cells = pieces * (self.components.max() + 1) + self.components

    def classes(self) -> list[Candidate]:
        """Return groups that hold every row, each of which may be one population."""
        return [part for island in self._islands() for part in self._divide(island)]

    def _islands(self) -> Iterator[Candidate]:
        """Yield the sets of rows that a valley in the numbers parts from all others."""
        rows, price = np.arange(len(self.cells)), self.n_tests * self.n_axes
        islands = find_islands(self.on_numbers, self.cells, rows, self.alpha / price) if self.has_numbers else None
        if islands is None or len(islands.members) == 1:
            yield Candidate(rows, np.nan, "whole", accepted=True)
            return
        for name, island in islands.members.items():
            _, apart = islands.closest(name, [other for other in islands.members if other != name])
            yield Candidate(island, min(price * apart.p_value, self.alpha), "apart", accepted=True)

    def _divide(self, group: Candidate) -> list[Candidate]:
        """Return the group's parts. A test sees all of its rows, since two slices of a population need not be one."""
        if len(group.rows) >= 2 * FEWEST_ROWS:
            price = self.n_tests * len(self.cells) / len(group.rows)
            for parts, p_value in self._test(group.rows):
                if price * p_value <= self.alpha:
                    groups = (Candidate(part, price * p_value, "shape", accepted=True) for part in parts)
                    return [part for one in groups for part in self._divide(one)]
        return [group]

    def _test(self, rows: Ints) -> Iterator[tuple[list[Ints], float]]:
        """Yield partitions of the rows, each with a p-value that allows for the others of its test.

        The shape comes before the cuts of the numbers, since a cut goes through two classes that cross."""
        propose = cache(lambda: self._propose_cuts(rows))
        if self.has_items and (cuts := propose()):
            cells = 2 * self.cells[rows] + cuts[0]
            population = Population.fit(self.measured.values[rows], self.measured.column, cells)
            for cut in cuts:
                yield [rows[~cut], rows[cut]], len(cuts) * population.chance_of_dip(cut)
        if self.has_numbers:
            yield self._test_shape(rows)
            for cut in (cuts := propose()):
                yield [rows[~cut], rows[cut]], len(cuts) * self.n_axes * self._test_numbers(rows, cut)

    def _propose_cuts(self, rows: Ints) -> list[Bools]:
        """Return one side of each cut, the widest first: the top branches of the cells' tree, and a mixture of two."""
        groups = Agglomeration(self.embedding, split_by(self.cells, rows), self.separations)
        groups.join(lambda apart, size: size < FEWEST_ROWS)
        branches: dict[int, Ints] = {}
        for count in range(BRANCHES, 1, -1):
            branches |= groups.join(lambda apart, size: True, count).members
        *distinct, _ = branches.values()  # the last is the complement of another
        cuts = [*(np.isin(rows, branch) for branch in distinct), cut_in_two(self.embedding.take(rows))]
        cuts = [cut for cut in cuts if FEWEST_ROWS <= cut.sum() <= len(cut) - FEWEST_ROWS]
        return sorted(cuts, key=lambda cut: -separate(self.embedding, rows[~cut], rows[cut]).distance)

    def _test_numbers(self, rows: Ints, is_second: Bools) -> float:
        """Return the p-value of a shoulder between two groups, or of a valley in the column that parts them best.

        That column is taken as it was measured, since a transform that suits one population can fill a valley."""
        shoulder = chance_of_shoulder(self.on_numbers, rows[~is_second], rows[is_second])
        center, scale = column_moments(self.numbers[rows])
        best = np.abs((self.numbers[rows[is_second]].mean(axis=0) - center) / scale).argmax()
        return 2 * min(shoulder, _test_column(self.uncensored[rows, best], is_second))

    def _test_shape(self, rows: Ints) -> tuple[list[Ints], float]:
        """Return the rows of each component, and the p-value that together they are one blob.

        Components are joined where one is too small for a class, or where two are slices of one normal."""
        groups = Agglomeration(self.on_numbers, split_by(self.components, rows))
        parts = list(groups.join(lambda apart, size: size < FEWEST_ROWS or apart.gain < 0).members.values())
        if len(parts) == 1:
            return parts, 1.0
        rows, part_of = np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return parts, chance_of_blob(self.numbers[rows], self.sharp.take(rows), part_of)


def _test_column(values: Floats, is_second: Bools) -> float:
    """Return the p-value of one mode in a column with gaps. A small group's peak is all of it."""
    is_seen = ~np.isnan(values)
    values, is_second = values[is_seen, None], is_second[is_seen]
    if not FEWEST_ROWS <= is_second.sum() <= len(values) - FEWEST_ROWS:
        return 1.0
    z = standardize(values, *column_moments(values), np.inf)
    position = unround(z[:, 0], rounding_variances(z)[0])
    low, high = sorted((np.sort(position[~is_second]), np.sort(position[is_second])), key=np.median)
    reach = [(1 + 1e-6) * np.abs(side - np.median(side)).max() for side in (low, high)]
    return chance_of_valley(low, high, np.array(reach))
