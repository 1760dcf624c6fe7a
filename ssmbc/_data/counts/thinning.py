"""A count's value at a common depth, whose mean does not depend on the depth of its own row.

To thin a row is to keep each read with the chance r = common depth / total. A count x then leaves y ~ Binomial(x, r),
and its harmonic number H(y) = 1 + 1/2 + ... + 1/y grows like a logarithm. No read need be thrown away, since the mean
over all thinnings is known:

    value(x, r) = sum over k = 1, ..., x of (1 - (1 - r)^k) / k.

If x is Poisson with the mean p * total, the value's mean is Ein(p * common depth) whatever the total, where
Ein(m) = E1(m) + log(m) + Euler's constant. That holds for r > 1 too (Good and Toulmin 1956), but past r = 2 the terms
grow. The logarithm of a scaled count has no such property: a shallow row gives a lower mean."""

import numpy as np
from scipy.special import exp1

from ssmbc._ext.counts import _counts
from ssmbc._typing import Floats, Ints

MOST_RATIO = 2.0
_RATES = np.geomspace(1e-6, 1e9, 600)  # between which the inverse of Ein is interpolated


def thin(X: Floats, columns: Ints, ratios: Floats) -> None:
    """Turn these columns of counts into their values, in place, given each row's ratio."""
    _counts.thin(X, columns, ratios, MOST_RATIO)


def expect_counts(means: Floats, ratios: Floats | float) -> Floats:
    """The means of the Poisson counts whose values have these ``means``."""
    return np.interp(means, np.append(0, _ein(_RATES)), np.append(0, _RATES)) / ratios


def draw_values(means: Floats, ratio: float, rng: np.random.Generator) -> Floats:
    """The values of Poisson counts in rows with this ratio, given their ``means``."""
    counts = rng.poisson(expect_counts(means, ratio)).astype(float, order="C")
    thin(counts, np.arange(counts.shape[1]), np.full(len(counts), ratio))
    return counts


def _ein(mean: Floats) -> Floats:
    return exp1(mean) + np.log(mean) + np.euler_gamma
