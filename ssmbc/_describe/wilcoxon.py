"""Paired comparison of methods that were scored on the same splits."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import wilcoxon

LEVEL = 0.05
# With fewer pairs, the two-sided signed-rank test cannot reach that level.
MIN_TESTABLE_PAIRS = 6


def paired_p_value(first: ArrayLike, second: ArrayLike) -> float:
    """The two-sided p-value of Wilcoxon's signed-rank test.

    Pairs with a missing score are left out. Scores that never differ give 1, and no pairs give NaN.
    """
    # Rounded, so that differences which are equal on paper share a rank.
    differences = np.round(np.subtract(np.asarray(first, dtype=float), np.asarray(second, dtype=float)), 12)
    differences = differences[~np.isnan(differences)]
    if np.count_nonzero(differences) < 2:
        return 1.0 if len(differences) else np.nan
    return float(wilcoxon(differences[differences != 0]).pvalue)


def p_values_against(scores: pd.DataFrame, reference: Hashable) -> pd.Series:
    """``paired_p_value`` of each column of ``scores`` (splits × methods) against ``reference``, which gets NaN."""
    p_values = [np.nan if name == reference else paired_p_value(scores[name], scores[reference]) for name in scores]
    return pd.Series(p_values, scores.columns, name="p_value")
