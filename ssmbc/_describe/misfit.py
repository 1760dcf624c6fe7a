"""The outlier score for a method that has no density of its own."""

import numpy as np

from ssmbc._describe.profile import ClassProfile
from ssmbc._numerics.outliers import outlier_score
from ssmbc._typing import Floats

UNKNOWN_CHANCE = 2e-4  # of a misfit over 1, if the model is right: the fit's own error has room up to 1 in 1,000
LEAST_SPREAD = 0.25  # of the widest class's, on each feature: less lets a class's constant feature rule out its rows


def measure_misfit(X: Floats, profile: ClassProfile) -> Floats:
    """Return each row's outlier score in its nearest class, which is taken for normal with independent features."""
    return outlier_score(measure_distances(X, profile).min(axis=1), X.shape[1], UNKNOWN_CHANCE)


def measure_distances(X: Floats, profile: ClassProfile) -> Floats:
    """Return each row's squared distance from each class, in its standard deviations; infinite if it has no mean."""
    widest = np.fmax.reduce(profile.sd, axis=0)
    sd = np.fmax(profile.sd, LEAST_SPREAD * widest)
    sd[~(sd > 0)] = np.inf  # a feature that varies in no class does not count
    distances = [
        np.nansum(np.square((X - mean) / own_sd), axis=1) for mean, own_sd in zip(profile.mean, sd, strict=True)
    ]
    return np.where(np.isfinite(profile.mean).any(axis=1), np.column_stack(distances), np.inf)
