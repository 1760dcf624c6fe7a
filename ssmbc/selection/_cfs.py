"""The filter's merit of a subset: Hall's (1999) correlation-based feature selection."""

from collections.abc import Sequence

import numpy as np

from ssmbc._typing import Floats, Ints
from ssmbc.selection._discretize import discretize, total_entropy

# Less mutual information than this, in nats per row, is rounding error.
NO_INFORMATION = 1e-12


def symmetric_uncertainty(bins: Ints, others: Ints) -> Floats:
    """2 I(U; V) / (H(U) + H(V)) between ``bins`` and each line of ``others``.

    A pair is measured on the rows where neither is -1 (missing), and scaled by the share of such rows.
    """
    shape = len(others), int(bins.max()) + 2, int(others.max(initial=0)) + 2
    cells = (np.arange(shape[0])[:, None] * shape[1] + bins + 1) * shape[2] + others + 1
    joint = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)[:, 1:, 1:]
    separate = total_entropy(joint.sum(axis=1)) + total_entropy(joint.sum(axis=2))
    shared = separate - total_entropy(joint.reshape(shape[0], (shape[1] - 1) * (shape[2] - 1)))
    uncertainty = np.divide(2 * shared, separate, out=np.zeros(shape[0]), where=shared > NO_INFORMATION * len(bins))
    return uncertainty * joint.sum(axis=(1, 2)) / len(bins)


class CorrelationFilter:
    """Rewards features that say much about the class and little about each other."""

    prefer = "threads"

    def __init__(self, X: Floats, y: Ints) -> None:
        bins = np.array([discretize(values, y) for values in X.T])
        self.n_rows, self.relevance = len(y), symmetric_uncertainty(y, bins)
        # As in Weka, an uncertainty of 0 between features counts as 1. Features left in one bin have that with all
        # others, so they share the table's last line and column.
        is_cut = bins.max(axis=1) > 0
        bins = bins[is_cut]
        self.positions = np.where(is_cut, np.cumsum(is_cut) - 1, len(bins))
        self.redundancy = np.ones((len(bins) + 1, len(bins) + 1))
        for line in range(1, len(bins)):
            uncertainty = symmetric_uncertainty(bins[line], bins[:line])
            self.redundancy[line, :line] = self.redundancy[:line, line] = np.where(uncertainty > 0, uncertainty, 1)

    def merits(self, subsets: Sequence[Ints]) -> Floats:
        return np.array([self.merit(columns) for columns in subsets])

    def merit(self, columns: Ints) -> float:
        """The summed relevance over the square root of the summed redundancy."""
        counts = np.bincount(self.positions[columns])
        lines = np.flatnonzero(counts)
        redundancy = (self.redundancy[lines[:, None], lines] * counts[lines] * counts[lines, None]).sum()
        return float(self.relevance[columns].sum() / np.sqrt(redundancy))
