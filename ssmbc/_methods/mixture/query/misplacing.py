"""The chance that a query has been laid on a class that is not its own.

Two classes that move together show a batch's shift. A single group that lies off a class may as well be another class,
known or new. With d its distance from that class as it was measured, and D the distance that sets two classes apart,

    chance = (1 - variety) * d^2 / (d^2 + D^2).

Variety is the Gini-Simpson index of the query's classes over the reference's, so 0 for a single class and at most 1.
It counts only as far as the rows fit those classes, since a stretched group covers several of them badly. A group
that differs in its spread has a small d, so the last factor is at least the share of rows that were outliers."""

import numpy as np

from ssmbc._adjust.shift import is_common_shift
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._methods.mixture.query.shifting import QueryShift
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.separation import SEPARATE, separate
from ssmbc._typing import Bools, Floats, Ints


def chance_misplaced(
    shift: QueryShift | None,
    embedding: Embedding,
    classes: Ints,
    in_query: Bools,
    sizes: Floats,
    outlier_share: float,
    misfit: float,
) -> float:
    """Return the chance for a query whose rows are embedded with some of the reference's, after any ``shift``.

    The reference's classes have these ``sizes``. If its rows were drawn from a model, they lie ``misfit`` from real
    ones, which does not count toward d."""
    n_known = len(sizes)
    counts = np.bincount(classes[in_query], minlength=n_known)[:n_known]
    if counts.max() < FEWEST_ROWS or (shift is not None and is_common_shift(shift.alignment)):
        return 0.0
    variety = (1 - outlier_share) * min(_gini_simpson(counts) / _gini_simpson(sizes), 1) if n_known > 1 else 0

    if shift is not None:  # d is that of the rows as they were measured
        measured = shift.alignment.measured
        embedding = Embedding(measured, rounding=np.zeros((measured.shape[1], measured.shape[1])))
        classes = shift.alignment.posterior[:, :n_known].argmax(axis=1)
        in_query = shift.alignment.shares.sum(axis=1) == 0
    is_main = classes == np.bincount(classes[in_query])[:n_known].argmax()
    distance = separate(embedding, np.flatnonzero(is_main & ~in_query), np.flatnonzero(is_main & in_query)).distance
    remoteness = 1 - SEPARATE**2 / (max(distance**2 - misfit**2, 0) + SEPARATE**2)
    if shift is not None:
        remoteness = max(remoteness, shift.outlier_share)
    return float((1 - variety) * remoteness)


def _gini_simpson(counts: Floats | Ints) -> float:
    """Return the chance that two rows are of different classes."""
    return float(1 - np.square(counts / counts.sum()).sum())
