"""Linear discriminant analysis, with a pooled covariance that is shrunk toward a sphere (Friedman 1989)."""

import numpy as np
from scipy.special import softmax

from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import group_means
from ssmbc._typing import Floats, Ints

SHRINK = 0.03  # of the mean variance, added in every direction: less trusts thin directions more, and their noise too
SHRINK_PER_AXIS = 0.25  # the same for each axis per row, where rows are few: more ignores correlations that are real


def whitening(covariance: Floats, shrink: float = SHRINK) -> Floats:
    """Return the symmetric inverse square root of a shrunken ``covariance``: the axes on which it is the identity."""
    variances, vectors = np.linalg.eigh(covariance)
    shrunk = np.maximum(variances, 0) + shrink * variances.mean() + 1e-12
    return vectors / np.sqrt(shrunk) @ vectors.T


def class_moments(embedding: Embedding, shares: Floats) -> tuple[Floats, Floats]:
    """Return the means of the classes with these rows x classes weights, and their pooled covariance."""
    points = embedding.points
    sizes = shares.sum(axis=0)
    means = group_means(points, shares)
    scatter = (points.T * shares.sum(axis=1)) @ points - (means.T * sizes) @ means
    degrees_of_freedom = max(sizes.sum() - np.count_nonzero(sizes), 1)
    return means, scatter / degrees_of_freedom + embedding.rounding


def class_axes(embedding: Embedding, classes: Ints) -> Floats:
    """Return Fisher's canonical axes, the most telling first, with the thin ones muted."""
    points = embedding.points
    white = whitening(class_moments(embedding, np.eye(classes.max() + 1)[classes])[1])
    variances, vectors = np.linalg.eigh(white.T @ (points.T @ points) @ white / len(points))
    return (white @ vectors * np.sqrt(_kept_share(variances)))[:, ::-1]


def _kept_share(variances: Floats) -> Floats:
    """Return the share of each whitened axis's variance v that is kept: a smooth step, v^2 / (v^2 + 1).

    An axis has v = 1 if it holds only the noise within classes, and more if it parts them. The shrinkage leaves v near
    0 to a thin one. So an axis of noise keeps half, since an unknown class may lie there, and a thin one nothing."""
    return variances**2 / (variances**2 + 1)


def discriminant(means: Floats, covariance: Floats, shrink: float) -> tuple[Floats, Floats]:
    """Return the slopes S^-1 m and the intercepts -m' S^-1 m / 2 of the classes with these ``means`` m.

    S is their pooled ``covariance``, with ``shrink`` of its mean variance added in every direction."""
    ridge = shrink * covariance.trace() / len(covariance) + 1e-9
    slopes = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), means.T)
    return slopes, -0.5 * np.einsum("cj,jc->c", means, slopes)


def guess_classes(embedding: Embedding, shares: Floats) -> Floats:
    """Return each row's class probabilities, from a discriminant that is shrunk as far as its labeled rows are few."""
    labeled = np.flatnonzero(shares.any(axis=1))
    degrees_of_freedom = max(len(labeled) - shares.shape[1], 1)
    shrink = SHRINK_PER_AXIS * embedding.points.shape[1] / degrees_of_freedom
    moments = class_moments(Embedding(embedding.points[labeled], embedding.rounding), shares[labeled])
    slopes, intercepts = discriminant(*moments, shrink)
    return softmax(embedding.points @ slopes + intercepts, axis=1)
