"""Samples of rows: evenly spaced, or stratified so that no small group is lost (Cochran 1977, chapters 5 and 8)."""

from collections.abc import Callable

import numpy as np

from ssmbc._typing import Floats, Ints

GOLDEN = (np.sqrt(5) - 1) / 2  # its multiples, modulo 1, are spread more evenly than random numbers
# Of a sample, for the labeled rows and for the others, if they can fill it. The test of a new class needs both.
LEAST_SHARE = 1 / 3

Allocation = Callable[[Ints, int], Floats]
"""From the number of rows in each stratum and the size of a sample, the rows that each is to give."""


def proportional(sizes: Ints, size: int) -> Floats:
    """Every stratum gives the same share of its rows."""
    return size * sizes / sizes.sum()


def balancing_labels(sizes: Ints, size: int) -> Floats:
    """The first stratum is the unlabeled rows. They, and the labeled ones together, get at least LEAST_SHARE."""
    n_labeled = sizes[1:].sum()
    for_labeled = min(n_labeled, size * max(LEAST_SHARE, n_labeled / sizes.sum()))
    for_unlabeled = max(size - for_labeled, size * LEAST_SHARE)
    return np.append(for_unlabeled, for_labeled * sizes[1:] / max(n_labeled, 1))


def stratified_sample(
    strata: Ints,
    size: int,
    fewest: int,
    allocation: Allocation = proportional,
    place: Callable[[], float] | None = None,
) -> Ints:
    """The positions, in order, of about ``size`` rows, with at least ``fewest`` of each stratum (codes from 0).

    A stratum's rows are cut into equal runs, and each run gives one. Its place in the run moves on by the golden ratio,
    so that no period in the rows biases the sample. Rows that are sorted by value have none, and are sampled most
    evenly at the same place in every run. ``place`` gives that for each stratum, from 0 to 1."""
    if len(strata) <= size:
        return np.arange(len(strata))
    sizes = np.bincount(strata)
    counts = np.minimum(np.maximum(allocation(sizes, size).round().astype(np.int64), fewest), sizes)
    by_stratum = np.argsort(strata.astype(np.min_scalar_type(len(sizes))), kind="stable")  # a radix sort
    drawn = []
    for rows, count in zip(np.split(by_stratum, sizes[sizes > 0].cumsum()[:-1]), counts[sizes > 0], strict=True):
        runs = np.arange(count)
        if place is None:
            start, stop = runs * len(rows) // count, (runs + 1) * len(rows) // count
            places = start + (stop - start) * (runs * GOLDEN % 1)
        else:
            places = (runs + place()) * len(rows) / count
        drawn.append(rows[places.astype(np.int64)])
    return np.sort(np.concatenate(drawn))


def poisson_sample(chances: Floats, seed: int, start: int = 0) -> Ints:
    """The positions that are drawn among rows with these ``chances``, which begin at row ``start`` of a table.

    A row's luck depends on its place in the table alone, so the same rows are drawn however it is cut into parts."""
    luck = np.random.Generator(np.random.PCG64(seed).advance(start)).random(len(chances))
    return np.flatnonzero(luck < chances)


def evenly(n: int, most: int) -> Ints:
    """At most ``most`` of ``n`` positions, evenly spaced."""
    return ((np.arange(min(n, most)) + 0.5) * n / min(n, most)).astype(np.int64)


def split_by(codes: Ints, rows: Ints) -> list[Ints]:
    """The ``rows`` that share each of their ``codes``."""
    ordered = rows[np.argsort(codes[rows], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(codes[ordered])) + 1) if len(rows) else []
