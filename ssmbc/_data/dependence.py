"""Which rows depend on each other: copies and replicates, the user's groups, and batches."""

from typing import NamedTuple

import numpy as np

from ssmbc._typing import Bools, Floats, Ints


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


def design_effect(scores: Floats, units: Ints) -> float:
    """Return the factor, at least 1, by which dependence within ``units`` raises the variance of the sum of ``scores``.

    The scores have mean 0 under the null hypothesis. The factor is the cluster-robust variance (Liang and Zeger 1986)
    over that for independent rows: sum_u (sum_(i in u) s_i)^2 / sum_i s_i^2.
    """
    unit_totals = np.bincount(units, scores)
    clustered = unit_totals @ unit_totals
    independent = scores @ scores
    return float(clustered / independent) if clustered > independent > 0 else 1.0
