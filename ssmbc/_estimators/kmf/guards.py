"""Two tests that keep phase 2 from inventing classes. The thesis has neither."""

import numpy as np
from scipy import stats

from ssmbc._typing import Bools, Floats

LEVEL = 0.05


def hides_a_class(is_stray: Bools, is_labeled: Bools) -> bool:
    """Whether unlabeled rows stray from every genuine cluster more often than labeled ones, by Fisher's exact test.

    If every class has labels, the two rates are the same, and the strays are only the rims of the known classes.
    """
    table = [[np.sum(is_stray & rows), np.sum(~is_stray & rows)] for rows in (~is_labeled, is_labeled)]
    return bool(stats.fisher_exact(table, alternative="greater").pvalue < LEVEL)


def is_divided(X: Floats) -> bool:
    """Whether the rows form more than one cluster, which no internal index can tell.

    This is Duda and Hart's test along the first principal axis. The best cut through one normal cluster explains 2/π of
    its variance there, however its features are correlated.
    """
    n_rows = len(X)
    vectors, lengths, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    if n_rows < 2 or lengths[0] == 0:
        return False
    sizes = np.arange(1, n_rows)
    explained = np.cumsum(np.sort(vectors[:, 0]))[:-1] ** 2 * n_rows / (sizes * (n_rows - sizes))
    return bool(explained.max() > 2 / np.pi + stats.norm.isf(LEVEL) * np.sqrt(2 * (1 - 8 / np.pi**2) / n_rows))
