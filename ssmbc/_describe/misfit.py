"""How badly rows fit every class of a method that has no density of its own."""

import numpy as np
from scipy.special import chdtri

from ssmbc._describe.profile import ClassProfile
from ssmbc._typing import Floats

UNKNOWN_CHANCE = 2e-4  # of a misfit over 1, if the model is right: the fit's own error has room up to 1 in 1,000
LEAST_SPREAD = 0.25  # of the widest class's, on each feature: less lets a class's constant feature rule out its rows


def measure_misfit(X: Floats, profile: ClassProfile) -> Floats:
    """Each row's squared distance from its nearest class, feature by feature, over the most that chance would give."""
    sd = np.fmax(profile.sd, LEAST_SPREAD * np.fmax.reduce(profile.sd, axis=0))
    sd[~(sd > 0)] = np.inf
    squares = [np.nansum(np.square((X - mean) / own), axis=1) for mean, own in zip(profile.mean, sd, strict=True)]
    is_described = np.isfinite(profile.mean).any(axis=1)
    return np.compress(is_described, squares, axis=0).min(axis=0) / chdtri(X.shape[1], UNKNOWN_CHANCE)
