"""The chance that a query has been laid on a class that is not its own.

Two classes that move together show a batch's shift. A single group that lies off a class may as well be another class,
known or new. With d its distance from that class as it was measured, and D the distance that sets two classes apart,

    chance = (1 - variety) * d^2 / (d^2 + D^2).

Variety is the Gini-Simpson index of the query's classes over the reference's, so 0 for a single class and at most 1.
It counts only as far as the rows fit those classes, since a stretched group covers several of them badly."""

import numpy as np

from ssmbc._discovery.geometry import Cloud
from ssmbc._discovery.islands import SEPARATE
from ssmbc._discovery.regions import FEWEST_ROWS
from ssmbc._discovery.separation import separate
from ssmbc._methods.mixture.study.align import Aligned
from ssmbc._methods.mixture.study.shift import is_common
from ssmbc._typing import Bools, Floats, Ints


def chance_misplaced(
    shifted: Aligned | None, cloud: Cloud, classes: Ints, in_query: Bools, sizes: Floats, fitting: float, unlike: float
) -> float:
    """From the groups that the query was ``shifted`` by, or else from the ``cloud`` of its rows and the reference's.

    The reference's classes have these ``sizes``, and a share of the query is ``fitting`` them. The reference's rows
    lie ``unlike`` from real ones, if they were drawn from a model."""
    if shifted is not None:
        if is_common(shifted, 0):
            return 0.0
        cloud = Cloud(shifted.before, np.zeros(shifted.before.shape[1:] * 2))
        classes, in_query = shifted.resp[:, : len(sizes)].argmax(axis=1), shifted.shares.sum(axis=1) == 0
    counts = np.bincount(classes[in_query], minlength=len(sizes))[: len(sizes)]
    if counts.max() < FEWEST_ROWS:
        return 0.0
    variety = fitting * min(_gini_simpson(counts) / _gini_simpson(sizes), 1) if len(sizes) > 1 else 0

    is_main = classes == counts.argmax()
    distance = separate(cloud, np.flatnonzero(is_main & ~in_query), np.flatnonzero(is_main & in_query)).distance
    squared = max(distance**2 - unlike**2, 0)
    return float((1 - variety) * (1 - SEPARATE**2 / (squared + SEPARATE**2)))


def _gini_simpson(counts: Floats | Ints) -> float:
    """The chance that two rows are of different classes."""
    return float(1 - np.square(counts / counts.sum()).sum())
