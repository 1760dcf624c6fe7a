"""A sample of a long table's rows that loses no small group."""

import numpy as np

from ssmbc._typing import Ints


def thin_rows(groups: Ints, size: int, fewest: int, rng: np.random.Generator | None = None) -> Ints:
    """Every row, or an even sample of about ``size`` in which a small group still has about ``fewest``.

    Without ``rng``, the sample is always the same.
    """
    chance = np.maximum(size / len(groups), fewest / np.bincount(groups)[groups])
    return np.flatnonzero((rng or np.random.default_rng(0)).random(len(groups)) < chance)
