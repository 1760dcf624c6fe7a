"""An interval for the accuracy that allows for groups."""

import numpy as np
from scipy.stats import norm

from ssmbc._typing import Bools, Ints


def accuracy_interval(is_right: Bools, groups: Ints) -> tuple[float, float]:
    """Wilson's 95% interval. Where errors cluster in groups, the cells count as fewer independent ones."""
    accuracy, n_cells = is_right.mean(), float(len(is_right))
    n_groups = len(np.unique(groups))
    scatter = np.square(np.bincount(groups, is_right - accuracy)).sum() * n_groups / max(n_groups - 1, 1)
    if accuracy in (0, 1):
        n_cells = n_groups
    elif n_groups < n_cells and scatter > 0:
        n_cells = min(n_cells, accuracy * (1 - accuracy) * n_cells**2 / scatter)
    pull = norm.ppf(0.975) ** 2 / n_cells
    half_width = np.sqrt(pull * (accuracy * (1 - accuracy) + pull / 4))
    low, high = (accuracy + pull / 2 + np.array([-half_width, half_width])) / (1 + pull)
    return float(np.clip(low, 0, accuracy)), float(np.clip(high, accuracy, 1))
