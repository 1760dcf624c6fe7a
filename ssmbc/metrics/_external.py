"""The 21 pair-counting indices of the thesis (section 4.4.2)."""

from math import sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssmbc.exceptions import LabelError
from ssmbc.metrics._inputs import check_same_rows, read_labels
from ssmbc.metrics._pairs import count_pairs_within


class PairCounts(NamedTuple):
    """Unordered pairs of rows, usually written a, b, c and d. They are Python integers, so no product overflows."""

    together_in_both: int
    together_in_truth_only: int
    together_in_found_only: int
    apart_in_both: int


def pair_counts(truth: ArrayLike, found: ArrayLike) -> PairCounts:
    """Count the pairs of rows on which two partitions agree and disagree.

    Parameters
    ----------
    truth, found : array-like of shape (n_rows,)
        Labels of any type, for at least two rows, matched by position. The two need not use the same names. A missing
        label is an error; -1 is a label like any other.

    Returns
    -------
    PairCounts
        Four exact counts that sum to ``n_rows * (n_rows - 1) / 2``.
    """
    classes, clusters = read_labels(truth, "truth"), read_labels(found, "found")
    n_rows = len(classes)
    check_same_rows(truth, found, ("truth", "found"), (n_rows, len(clusters)))
    if n_rows < 2:
        raise LabelError(f"Comparing partitions takes at least 2 rows, but there are {n_rows}.")
    shape = int(classes.max()) + 1, int(clusters.max()) + 1
    cells = classes * shape[1] + clusters
    if shape[0] * shape[1] <= n_rows:
        table = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        sizes = table, table.sum(axis=1), table.sum(axis=0)
    else:  # The table would outgrow the labels, so count only its occupied cells.
        sizes = np.unique(cells, return_counts=True)[1], np.bincount(classes), np.bincount(clusters)
    both, in_truth, in_found = map(count_pairs_within, sizes)
    return PairCounts(both, in_truth - both, in_found - both, n_rows * (n_rows - 1) // 2 - in_truth - in_found + both)


def external_indices(truth: ArrayLike, found: ArrayLike) -> pd.Series:
    """Score the agreement of two partitions with 21 indices, from one count of their pairs.

    Parameters
    ----------
    truth, found : array-like of shape (n_rows,)
        As in `pair_counts`. Their order matters to ``peirce``, ``wallace1``, ``wallace2`` and ``fager``.

    Returns
    -------
    Series of 21 floats
        In the thesis's order, ``adjusted_rand`` first. Higher is better for all. A ratio with a zero denominator
        counts as 1 if the partitions are identical and as 0 otherwise; ``pearson`` is then always 0.
    """
    a, b, c, d = pair_counts(truth, found)

    def ratio(numerator: int, denominator: int) -> float:
        return numerator / denominator if denominator else float(b == c == 0)

    n_pairs = a + b + c + d
    margins = (a + b) * (a + c) * (b + d) * (c + d)
    excess = a * d - b * c
    recall, precision = ratio(a, a + b), ratio(a, a + c)
    folkes = sqrt(ratio(a**2, (a + b) * (a + c)))
    return pd.Series(
        {
            "adjusted_rand": ratio(2 * excess, (a + b) * (b + d) + (a + c) * (c + d)),
            "hamann": (a + d - b - c) / n_pairs,
            "czekanowski": ratio(2 * a, 2 * a + b + c),
            "kulczynski": (recall + precision) / 2,
            "mcconnaughey": recall + precision - 1,
            "peirce": ratio(excess, (a + c) * (b + d)),
            "wallace1": recall,
            "wallace2": precision,
            "gamma": sqrt(ratio(excess**2, margins)) * (-1 if excess < 0 else 1),
            "sokal1": (recall + precision + ratio(d, b + d) + ratio(d, c + d)) / 4,
            "fager": folkes - (0.5 / sqrt(a + b) if a + b else 0.0),
            "sokal2": ratio(a, a + 2 * (b + c)),
            "sokal3": sqrt(ratio((a * d) ** 2, margins)),
            "gower": 2 * (a + d) / (2 * (a + d) + b + c),
            "roger": (a + d) / (a + d + 2 * (b + c)),
            "kruskal": ratio(excess, a * d + b * c),
            "pearson": excess / margins if margins else 0.0,
            "rand": (a + d) / n_pairs,
            "jaccard": ratio(a, a + b + c),
            "folkes": folkes,
            "russel": a / n_pairs,
        }
    )
