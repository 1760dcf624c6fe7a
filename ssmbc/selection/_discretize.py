"""Fayyad and Irani's (1993) supervised discretization."""

import math

import numpy as np
from scipy.special import xlogy

from ssmbc._typing import Floats, Ints


def total_entropy(counts: Ints) -> Floats:
    """The entropy in nats of the counts along the last axis, times their sum."""
    totals = counts.sum(axis=-1)
    return xlogy(totals, totals) - xlogy(counts, counts).sum(axis=-1)


def discretize(values: Floats, y: Ints) -> Ints:
    """The bin of each value, numbered from 0 upward, or -1 where it is missing.

    An interval is cut where that says most about the class ``y``, for as long as a cut is worth its description.
    """
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    ordered = values[order]
    counts_before = np.zeros((len(order) + 1, y.max() + 1), dtype=np.int64)
    counts_before[np.arange(1, len(order) + 1), y[order]] = 1
    counts_before = counts_before.cumsum(axis=0)
    starts_bin = np.zeros(len(order), dtype=np.int64)
    intervals = [(0, len(order))]
    while intervals:
        start, stop = intervals.pop()
        cuts = start + 1 + np.flatnonzero(np.diff(ordered[start:stop]))
        if not len(cuts):
            continue
        below, above = counts_before[cuts] - counts_before[start], counts_before[stop] - counts_before[cuts]
        best = np.argmin(total_entropy(below) + total_entropy(above))
        if is_worth_cutting(below[best], above[best]):
            starts_bin[cuts[best]] = 1
            intervals += [(start, cuts[best]), (cuts[best], stop)]
    bins = np.full(len(values), -1, dtype=np.int64)
    bins[order] = starts_bin.cumsum()
    return bins


def is_worth_cutting(below: Ints, above: Ints) -> bool:
    """The minimum description length test, from the class counts on each side of a cut."""
    counts = np.array([below + above, below, above])
    sizes, n_classes, entropies = counts.sum(axis=1), np.count_nonzero(counts, axis=1), total_entropy(counts)
    whole_less_parts = np.array([1, -1, -1])
    cost = math.log(int(sizes[0] - 1) * (3 ** int(n_classes[0]) - 2))
    return bool(whole_less_parts @ entropies > cost - whole_less_parts @ (n_classes * entropies / sizes))
