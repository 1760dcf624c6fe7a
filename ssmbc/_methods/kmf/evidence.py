"""What counts as evidence for a class of its own. The thesis asks for none, and so always finds new classes."""

import numpy as np
from scipy import stats

from ssmbc._data.units import find_units
from ssmbc._typing import Bools, Floats, Ints

LEVEL = 0.05
STRICT_LEVEL = 0.001
"""For a lack of labels as the only evidence: a search among clusterings finds label-free parts of any class."""


def merge_copies(X: Floats, codes: Ints) -> tuple[Floats, Ints, Ints]:
    """The rows without their copies, which are no extra evidence; their labels; and the one that each row of X became.

    Copies share a label. Those with different labels stay apart.
    """
    originals = find_units(X, labels=codes)
    if originals.max() + 1 == len(X):
        return X, codes, np.arange(len(X))
    shared = np.full(len(X), -1)
    np.maximum.at(shared, originals, codes)
    codes = np.where(codes < 0, shared[originals], codes)
    _, kept, sources = np.unique(np.column_stack([originals, codes]), axis=0, return_index=True, return_inverse=True)
    return X[kept], codes[kept], sources.ravel()


def p_fewer_labels(is_suspect: Bools, is_labeled: Bools) -> float:
    """The p-value that the suspects hold a smaller share of labels than the other rows (Fisher's exact test)."""
    return float(
        stats.hypergeom.cdf(np.sum(is_suspect & is_labeled), len(is_labeled), is_labeled.sum(), is_suspect.sum())
    )


def is_divided(X: Floats) -> bool:
    """Whether the rows form more than one cluster, which no internal index can tell.

    This is Duda and Hart's test along the first principal axis. The best cut through one normal cluster explains 2/π of
    its variance there, however its features are correlated.
    """
    n_rows = len(X)
    if n_rows < 2 or not np.ptp(X, axis=0).any():
        return False
    scores = np.linalg.svd(X - X.mean(axis=0), full_matrices=False).U[:, 0]
    sizes = np.arange(1, n_rows)
    explained = np.cumsum(np.sort(scores))[:-1] ** 2 * n_rows / (sizes * (n_rows - sizes))
    return bool(explained.max() > 2 / np.pi + stats.norm.isf(LEVEL) * np.sqrt(2 * (1 - 8 / np.pi**2) / n_rows))
