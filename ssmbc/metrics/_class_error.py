"""The error of a classification whose classes have other names than the truth's."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from ssmbc.exceptions import LabelError
from ssmbc.metrics._inputs import check_same_rows, read_labels


def class_error(truth: ArrayLike, found: ArrayLike) -> float:
    """The share of rows in the wrong class, under the one-to-one matching of classes that makes it least.

    Parameters
    ----------
    truth, found : array-like of shape (n_rows,)
        As in `pair_counts`. If one has more classes, the rows of those left without a partner are errors.

    Returns
    -------
    float
        From 0, for the same partition, to below 1.
    """
    classes, clusters = read_labels(truth, "truth"), read_labels(found, "found")
    n_rows = len(classes)
    check_same_rows(truth, found, ("truth", "found"), (n_rows, len(clusters)))
    if not n_rows:
        raise LabelError("An error rate takes at least 1 row, but there are none.")
    fewer, more = sorted((classes, clusters), key=np.max)
    n_fewer, n_more = int(fewer.max()) + 1, int(more.max()) + 1
    cells, counts = np.unique(fewer * n_more + more, return_counts=True)
    # Each class also has a stand-in partner of its own, so that a full matching exists. Every match is worth 1 more
    # than its rows, since a sparse graph has no edge of weight 0.
    own = np.arange(n_fewer)
    edges = np.append(cells // n_more, own).astype(np.int32), np.append(cells % n_more, n_more + own).astype(np.int32)
    worth = coo_array((np.append(counts + 1.0, np.ones(n_fewer)), edges)).tocsr()
    n_right = worth[min_weight_full_bipartite_matching(worth, maximize=True)].sum() - n_fewer
    return float((n_rows - n_right) / n_rows)
