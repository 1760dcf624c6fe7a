"""Which rows depend on each other: copies and replicates, the user's groups, and batches."""

from typing import NamedTuple

import numpy as np

from ssmbc._typing import Bools, Ints


class Blocks(NamedTuple):
    """Codes for each row: its set of copies or replicates, and its group and batch if there are any."""

    units: Ints
    groups: Ints | None = None
    batches: Ints | None = None
    unlike: float = 0.0  # how far apart the batches would lie without any quirk, as drawn rows and real ones do
    stands_for: Ints | None = None  # how many replicates each row represents

    def take(self, rows: Ints | slice) -> "Blocks":
        """Those of some rows."""
        parts = (self.groups, self.batches, self.stands_for)
        groups, batches, stands_for = (None if codes is None else codes[rows] for codes in parts)
        return Blocks(self.units[rows], groups, batches, self.unlike, stands_for)


def choose_representatives(units: Ints, kinds: Ints, labeled: Bools) -> tuple[Ints, Ints]:
    """One row for each unit and kind (codes from 0), a labeled one if it can be; and each row's place among those."""
    cells = units * (kinds.max() + 1) + kinds
    labeled_first = np.argsort(~labeled, kind="stable")
    codes, first = np.unique(cells[labeled_first], return_index=True)
    representative_of = labeled_first[first][np.searchsorted(codes, cells)]
    return np.unique(representative_of, return_inverse=True)
