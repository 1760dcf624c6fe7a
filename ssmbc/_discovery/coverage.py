"""How much of a table the label-gap test saw, and so how large a class must be for that test to find it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ssmbc._discovery.rule import detectable_size
from ssmbc._typing import Bools, Ints


class Trials(NamedTuple):
    """The rows of a class as independent chances of a label."""

    label_rate: float
    rows_per_trial: float


class Coverage(NamedTuple):
    """A class must lack labels among the rows that were tested, and among the groups. By default no row has one."""

    tested: Trials = Trials(0.0, 1.0)
    grouped: Trials = Trials(0.0, 1.0)

    @classmethod
    def of(cls, codes: Ints, is_new: Bools, searched: Ints, tested: Ints, groups: Ints | None) -> "Coverage":
        """From each row's label or -1, and whether it is in a new class.

        The ``searched`` rows are a sample, and the ``tested`` ones are one for each set of replicates among those."""
        labeled = codes >= 0
        if not labeled[tested].any():
            return cls()
        thinning = 1.0 if labeled[searched].all() else (~labeled).sum() / (~labeled[searched]).sum()
        counts = labeled | ~is_new
        return cls(
            Trials(labeled[tested][counts[tested]].mean(), thinning * len(searched) / len(tested)),
            Trials(labeled[counts].mean(), 1.0 if groups is None else _design_effect(codes[counts], groups[counts])),
        )

    def times(self, factor: float) -> "Coverage":
        """For a table that has so many rows for each of these."""
        return Coverage(*(Trials(rate, factor * rows) for rate, rows in self))

    def detectable_size(self, alpha: float) -> float:
        """About the fewest rows of the table that a class needs for its lack of labels to pass the test."""
        return float(max(np.round(detectable_size(rate, alpha) * rows) for rate, rows in self))


def _design_effect(codes: Ints, groups: Ints) -> float:
    """How many rows of a class are worth one chance of a label: Kish's design effect.

    It is the size of a group if each group holds one class and is labeled whole, and 1 if either is left to chance."""
    labeled, sizes = codes >= 0, np.bincount(groups)
    companions = float(sizes @ (sizes - 1) / len(groups))
    by_class = _intraclass_correlation(codes[labeled], groups[labeled])
    return 1 + companions * by_class * _intraclass_correlation(labeled.astype(np.int64), groups)


def _intraclass_correlation(categories: Ints, groups: Ints) -> float:
    """How much more often than by chance two rows of a group are in the same category, from 0 to 1."""
    cells, sizes = csr_array((np.ones(len(groups)), (groups, categories))).data, np.bincount(groups)
    n_pairs, by_chance = sizes @ (sizes - 1), np.square(np.bincount(categories) / len(categories)).sum()
    if not n_pairs or by_chance == 1:
        return 0.0
    return max((cells @ (cells - 1) / n_pairs - by_chance) / (1 - by_chance), 0.0)
