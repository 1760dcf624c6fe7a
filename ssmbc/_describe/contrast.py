"""How one set of rows differs from another."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from ssmbc._data.numeric.columns import encode, survey_columns
from ssmbc._describe.profile import ClassProfile
from ssmbc._describe.sums import Members, effects, in_user_units, sum_classes
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

CHANCE_LEVEL = 0.01  # that any feature is said to differ between two sets of rows that have the same means
LEAST_EFFECT = 0.5  # Cohen's medium one. Enough rows, or rows that depend on each other, make any less significant
ROUNDING = 1e-6  # of a column's range: two constants that differ by less are the same


class Contrast(NamedTuple):
    """Per column, in the user's units. A categorical column has no means, and its effect has no sign."""

    mean: Floats
    other_mean: Floats
    effect: Floats  # how far the mean lies above the other, in their pooled sd


def contrast_rows(X: Floats, weight: Floats, other_weight: Floats, is_categorical: Bools, threads: Threads) -> Contrast:
    """Compare two sets of rows, each given by a weight for every row of ``X``: 0 outside it.

    Means and effects are those of a profile, so they leave out the values that are wild in the whole table."""
    declared = dict.fromkeys(np.flatnonzero(is_categorical).tolist(), "categorical")
    survey = survey_columns(X, declared, True, threads)
    columns = encode(survey)
    both = np.column_stack([weight, other_weight]).astype(float)
    total = both.sum(axis=1)
    members = Members(both / np.where(total > 0, total, 1)[:, None], both.argmax(axis=1), total)
    sums = sum_classes(X, members, survey, columns, None, threads)
    mean, other_mean = in_user_units(sums.tame, survey)[0]
    return Contrast(mean, other_mean, effects(sums, columns)[0])


def contrast_classes(profile: ClassProfile, code: int, other: int) -> Contrast:
    """Compare two classes without their rows. A profile holds no shares of categories, so their effect is NaN."""
    mean, other_mean = profile.mean[[code, other]]
    extent = np.fmax.reduce(np.abs(profile.mean - mean) + np.fmax(profile.sd, 0))
    pooled_sd = np.sqrt(np.square(np.fmax(profile.sd[[code, other]], 0)).mean(axis=0))
    spread = np.maximum(pooled_sd, ROUNDING * extent)
    return Contrast(mean, other_mean, (mean - other_mean) / np.where(spread > 0, spread, np.nan))


def is_shifted(effect: Floats, n_rows: Floats | float, n_levels: Ints | int = 2) -> Bools:
    """Return which effects, with a column for each feature, show a difference in means or in shares of categories.

    ``n_rows`` is the size of the smaller side. Whatever the two spreads, Welch's statistic is at least
    effect √(n_rows / 2), on at least n_rows - 1 degrees of freedom."""
    df = np.maximum(n_levels - 1, 1)
    critical = df * fdtri(df, np.maximum(n_rows - 1, 1), 1 - CHANCE_LEVEL / effect.shape[-1])
    return (np.abs(effect) >= LEAST_EFFECT) & (np.square(effect) * n_rows / 2 >= critical)
