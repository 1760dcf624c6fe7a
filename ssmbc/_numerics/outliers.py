"""The outlier score: how far a row lies from its class, measured against how far the class's own rows reach.

    score = d² / q

d² is the squared Mahalanobis distance on the row's p observed values, and q is the value that d² exceeds with a given
chance. In a normal class d² is chi-squared with p degrees of freedom. In a t class with nu degrees of freedom, d² / p
is F(p, nu) (Peel and McLachlan 2000). So the score is over 1 where the row's tail probability is under that chance."""

import numpy as np
from scipy.special import chdtri, fdtri

from ssmbc._typing import Floats, Ints


def outlier_score(squared_distance: Floats, n_observed: Ints | int, chance: float, nu: float = np.inf) -> Floats:
    """Return each row's score. ``nu`` is infinite for normal classes, and a row with no value scores 0."""
    n_observed = np.maximum(n_observed, 1)
    dims = np.arange(n_observed.min(), n_observed.max() + 1)  # quantiles are slow, so each is computed once
    quantiles = chdtri(dims, chance) if np.isinf(nu) else dims / fdtri(nu, dims, chance)
    return squared_distance / quantiles[n_observed - dims[0]]
