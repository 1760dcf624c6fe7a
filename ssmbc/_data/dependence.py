"""Which rows depend on each other, and how much less evidence they are for it.

Rows depend on each other as copies or replicates, which ``units.py`` finds, in the user's groups, and in batches.
The design effect (Kish 1965) is the number of such rows that are worth one independent row. For scores s with mean 0,
and with j running over the other rows that row i depends on, it is

    1 + sum_i sum_j s_i s_j / sum_i s_i^2.
"""

from typing import NamedTuple

import numpy as np

from ssmbc._typing import Bools, Floats, Ints


class Blocks(NamedTuple):
    """Codes for each row: its set of copies or replicates, and its group and batch if there are any."""

    units: Ints
    groups: Ints | None = None
    batches: Ints | None = None
    baseline_distance: float = 0.0  # between batches that have no effect, as simulated rows lie from real ones
    n_replicates: Ints | None = None  # how many replicates each row represents
    is_shifted: bool = True  # whether the batches have had a shift taken out, or else lay in place
    depths: Floats | None = None  # each row's reads, over those of a usual row
    markers: Floats | None = None  # as in a Dataset

    def take(self, rows: Ints | slice) -> "Blocks":
        """Return the blocks of some rows."""
        return self._replace(**{name: values[rows] for name, values in self._asdict().items() if np.ndim(values)})

    def label_strata(self, classes: Ints) -> Ints:
        """Return codes for the rows that are alike in what earns a label: each doubling of replicates or of reads.

        People label the deep cells, or the sample that was sequenced best. Some types have more reads than others in
        any sample, so a row's reads count beside those of its class."""
        strata = np.zeros_like(classes) if self.n_replicates is None else np.log2(self.n_replicates).round()
        if self.depths is not None:
            depth = np.log2(self.depths)
            depth = np.floor(depth - np.bincount(classes, depth)[classes] / np.bincount(classes)[classes])
            strata = strata * (np.ptp(depth) + 1) + depth - depth.min()
        return strata.astype(np.int64)


def choose_representatives(units: Ints, kinds: Ints, labeled: Bools) -> tuple[Ints, Ints]:
    """Return a row of each unit and kind (codes from 0), labeled if it can be, and each row's place among those."""
    cells = units * (kinds.max() + 1) + kinds
    labeled_first = np.argsort(~labeled, kind="stable")
    codes, first = np.unique(cells[labeled_first], return_index=True)
    representative_of = labeled_first[first][np.searchsorted(codes, cells)]
    return np.unique(representative_of, return_inverse=True)


def design_effect(scores: Floats, units: Ints) -> float:
    """Return the design effect, at least 1, for the sum of ``scores`` if the rows of a unit depend on each other.

    It is the cluster-robust variance of that sum (Liang and Zeger 1986), over its variance for independent rows."""
    unit_totals = np.bincount(units, scores)
    clustered = unit_totals @ unit_totals
    independent = scores @ scores
    return float(clustered / independent) if clustered > independent > 0 else 1.0
