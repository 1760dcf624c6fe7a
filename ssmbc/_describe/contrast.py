"""How one set of rows differs from another."""

from typing import NamedTuple

import numpy as np

from ssmbc._data.numeric.columns import encode, survey_columns
from ssmbc._describe.sums import Members, effects, in_user_units, sum_classes
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats


class Contrast(NamedTuple):
    """Per column, in the user's units. A categorical column has no means, and its effect has no sign."""

    mean: Floats
    other_mean: Floats
    effect: Floats  # how far the mean lies above the other, in their pooled sd


def contrast_rows(X: Floats, weight: Floats, other_weight: Floats, is_categorical: Bools, threads: Threads) -> Contrast:
    """Compare two sets of rows, each given by a weight for every row of ``X``: 0 outside it.

    Means and effects are those of a profile, so they leave out the values that are wild in the whole table."""
    survey = survey_columns(X, dict.fromkeys(np.flatnonzero(is_categorical).tolist(), "categorical"), True, threads)
    both, columns = np.column_stack([weight, other_weight]).astype(float), encode(survey)
    total = both.sum(axis=1)
    members = Members(both / np.where(total > 0, total, 1)[:, None], both.argmax(axis=1), total)
    sums = sum_classes(X, members, survey, columns, None, threads)
    mean, other_mean = in_user_units(sums.tame, survey)[0]
    return Contrast(mean, other_mean, effects(sums, columns)[0])
