"""Which rows of a long table are held together in memory. A row's luck depends on its position and its label alone,
so the same rows are drawn however the table is cut into parts."""

from typing import NamedTuple

import numpy as np

from ssmbc._numerics.sampling import poisson_sample
from ssmbc._typing import Floats, Ints

HELD_ROWS = 1 << 17  # more make the parameters more precise, in more time and memory
HELD_CELLS = 1 << 24  # the limit for a wide table, which still gets FEWEST_HELD rows
FEWEST_HELD = 1 << 13
# A search needs about a thousand labeled rows, as many unlabeled ones, and some of each class.
ROWS_OF_A_KIND, ROWS_OF_A_CLASS = 4000, 50


class Lottery(NamedTuple):
    """The chance of an unlabeled row, and then of a row with each label."""

    chances: Floats
    seed: int

    @classmethod
    def plan(cls, counts: Ints, width: int, rng: np.random.Generator) -> "Lottery":
        """For a table of this ``width`` with so many rows of each of these kinds. Scarce ones get better chances."""
        size, n_labeled = min(HELD_ROWS, max(HELD_CELLS // width, FEWEST_HELD)), counts[1:].sum()
        peers = np.append(counts[0], np.full(len(counts) - 1, n_labeled))
        scarce = np.maximum(ROWS_OF_A_KIND / np.maximum(peers, 1), ROWS_OF_A_CLASS / np.maximum(counts, 1))
        return cls(np.clip(scarce, min(size / max(counts.sum(), 1), 1), 1), int(rng.integers(2**63)))

    def draw(self, codes: Ints, start: int = 0) -> Ints:
        """The places that are drawn among rows with these label codes, which begin at position ``start``."""
        return poisson_sample(self.chances[codes + 1], self.seed, start)
