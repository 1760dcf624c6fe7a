"""The chance that a query has been laid on a class that is not its own.

Two classes that move together show a batch's shift. A single group that lies off a class may as well be another class,
known or new. With d its distance from that class as it was measured, and D the distance that sets two classes apart,

    chance = (1 - variety) * d^2 / (d^2 + D^2).

Variety is the Gini-Simpson index of the query's classes over the reference's, so 0 for a single class and at most 1.
It counts only as far as the rows fit those classes, since a stretched group covers several of them badly. A group
that differs in its spread has a small d, so the last factor is at least the share of rows that were outliers."""

from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import Adjustment
from ssmbc._adjust.align import Aligned
from ssmbc._adjust.shift import is_common
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.separation import SEPARATE, separate
from ssmbc._typing import Bools, Floats, Ints


class Shifted(NamedTuple):
    """A query's shift and scale, the groups that they were estimated with, and its share of outliers without them."""

    own: Adjustment
    groups: Aligned
    outliers: float


def chance_misplaced(
    shifted: Shifted | None,
    embedding: Embedding,
    classes: Ints,
    in_query: Bools,
    sizes: Floats,
    fitting: float,
    unlike: float,
) -> float:
    """From the groups that the query was ``shifted`` by, or else from the ``embedding`` of its rows and the reference's.

    The reference's classes have these ``sizes``, and a share of the query is ``fitting`` them. The reference's rows
    lie ``unlike`` from real ones, if they were drawn from a model."""
    counts = np.bincount(classes[in_query], minlength=len(sizes))[: len(sizes)]
    if counts.max() < FEWEST_ROWS or (shifted is not None and is_common(shifted.groups, 0)):
        return 0.0
    variety = fitting * min(_gini_simpson(counts) / _gini_simpson(sizes), 1) if len(sizes) > 1 else 0

    if shifted is not None:
        groups = shifted.groups
        embedding = Embedding(groups.before, np.zeros(groups.before.shape[1:] * 2))
        classes, in_query = groups.resp[:, : len(sizes)].argmax(axis=1), groups.shares.sum(axis=1) == 0
    is_main = classes == np.bincount(classes[in_query])[: len(sizes)].argmax()
    distance = separate(embedding, np.flatnonzero(is_main & ~in_query), np.flatnonzero(is_main & in_query)).distance
    remoteness = 1 - SEPARATE**2 / (max(distance**2 - unlike**2, 0) + SEPARATE**2)
    return float((1 - variety) * (remoteness if shifted is None else max(remoteness, shifted.outliers)))


def _gini_simpson(counts: Floats | Ints) -> float:
    """The chance that two rows are of different classes."""
    return float(1 - np.square(counts / counts.sum()).sum())
