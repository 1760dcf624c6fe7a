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

from ssmbc._typing import Floats, Ints

SUMMED = 32  # terms. An integral stands for the rest, with an error below 1e-4 where r is at most 1.9
MOST_RATIO = 2.0
_RATES = np.geomspace(1e-6, 1e9, 600)  # between which the inverse of Ein is interpolated


def thin(counts: Floats, row: Ints, ratios: Floats) -> Floats:
    """The values of ``counts`` of 0 or more, each in a ``row`` with one of these ratios. Fractions are interpolated."""
    ratio, k = np.minimum(ratios, MOST_RATIO), np.arange(1, SUMMED + 1)
    terms = (1 - np.cumprod(np.repeat(1 - ratio[:, None], SUMMED, axis=1), axis=1)) / k
    sums = terms.cumsum(axis=1)
    # A still shallower row gets what makes its mean right for rare genes and for common ones.
    stretch = np.log(ratios / ratio)[:, None]
    sums += stretch + ((ratios - ratio)[:, None] - stretch) / k**2
    table = np.pad(sums, [(0, 0), (1, 0)])

    head = np.minimum(counts, SUMMED)
    whole = np.minimum(head.astype(np.int64), SUMMED - 1)
    cell = row * (SUMMED + 1) + whole
    below = table.take(cell)
    values = below + (head - whole) * (table.take(cell + 1) - below)

    large = np.flatnonzero(counts > SUMMED)
    decay = -np.log(np.maximum(1 - ratio, 1e-9))
    values[large] += _ein(decay[row[large]] * (counts[large] + 0.5)) - _ein(decay * (SUMMED + 0.5))[row[large]]
    return values


def expect_counts(means: Floats, ratios: Floats | float) -> Floats:
    """The means of the Poisson counts whose values have these ``means``."""
    return np.interp(means, np.append(0, _ein(_RATES)), np.append(0, _RATES)) / ratios


def draw_values(means: Floats, ratio: float, rng: np.random.Generator) -> Floats:
    """The values of Poisson counts in rows with this ratio, given their ``means``."""
    counts = rng.poisson(expect_counts(means, ratio)).astype(float)
    return thin(counts.ravel(), np.zeros(counts.size, dtype=np.int64), np.array([ratio])).reshape(counts.shape)


def _ein(mean: Floats) -> Floats:
    return exp1(mean) + np.log(mean) + np.euler_gamma
