"""Which rows of a long table are held together in memory: a Poisson sample, stratified by the label."""

from typing import NamedTuple

import numpy as np

from ssmbc._numerics.sampling import balancing_labels, poisson_sample
from ssmbc._typing import Floats, Ints

HELD_ROWS = 1 << 17  # more make the parameters more precise, in more time and memory
HELD_CELLS = 1 << 24  # the limit for a wide table, which still gets FEWEST_HELD rows
FEWEST_HELD = 1 << 13
ROWS_OF_A_CLASS = 50  # that are expected of each label, if it has so many: with few, a draw might lose the class


class SamplingPlan(NamedTuple):
    """The inclusion probability of an unlabeled row, and then of a row with each label."""

    chances: Floats
    seed: int

    @classmethod
    def of(cls, counts: Ints, width: int, rng: np.random.Generator) -> "SamplingPlan":
        """Return the plan for a table of this ``width``, with these ``counts`` of unlabeled rows and of each label."""
        size = min(HELD_ROWS, max(HELD_CELLS // width, FEWEST_HELD))
        expected = np.maximum(balancing_labels(counts, size), ROWS_OF_A_CLASS)
        return cls(np.minimum(expected / np.maximum(counts, 1), 1), int(rng.integers(2**63)))

    def draw(self, codes: Ints, start: int = 0) -> Ints:
        """Return the places that are drawn among rows with these label codes, which begin at position ``start``."""
        return poisson_sample(self.chances[codes + 1], self.seed, start)

    def weights(self, codes: Ints) -> Floats:
        """Return how many rows of the table each drawn row stands for (Horvitz and Thompson 1952)."""
        return 1 / self.chances[codes + 1]
