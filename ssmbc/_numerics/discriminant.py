"""Linear discriminant analysis."""

import numpy as np
from scipy.special import softmax

from ssmbc._numerics.embedding import Embedding
from ssmbc._typing import Floats, Ints

SHRINK = 0.03  # of the mean variance, added in every direction: less trusts thin directions more, and their noise too


def whitening(covariance: Floats) -> Floats:
    """The axes along which a shrunken ``covariance`` is the identity."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(np.maximum(values, 0) + SHRINK * values.mean() + 1e-12)


def class_moments(embedding: Embedding, shares: Floats) -> tuple[Floats, Floats]:
    """The means of classes with these rows x classes weights, and their pooled covariance."""
    sizes, points = shares.sum(axis=0), embedding.points
    means = shares.T @ points / np.maximum(sizes, 1e-12)[:, None]
    scatter = (points.T * shares.sum(axis=1)) @ points - (means.T * sizes) @ means
    return means, scatter / max(sizes.sum() - np.count_nonzero(sizes), 1) + embedding.rounding


def class_axes(embedding: Embedding, classes: Ints) -> Floats:
    """Axes along which ``classes`` are round. Those that part them come first, and thin ones count less."""
    white = whitening(class_moments(embedding, np.eye(classes.max() + 1)[classes])[1])
    values, vectors = np.linalg.eigh(white.T @ (embedding.points.T @ embedding.points) @ white / len(classes))
    # Shrinkage leaves a variance under 1 to directions that are thin within the classes and between them too.
    damping = np.sqrt(np.clip(1.44 * np.maximum(values - 0.7, 0.02) / np.maximum(values, 1e-9), 0, 1))
    return (white @ vectors * damping)[:, ::-1]


def discriminant(embedding: Embedding, shares: Floats, shrink: float) -> tuple[Floats, Floats]:
    """The slopes and intercepts of a linear discriminant, whose covariance gets ``shrink`` of its mean variance."""
    means, covariance = class_moments(embedding, shares)
    covariance.flat[:: len(covariance) + 1] += shrink * covariance.diagonal().mean() + 1e-9
    slopes = np.linalg.solve(covariance, means.T)
    return slopes, -0.5 * np.einsum("cj,jc->c", means, slopes)


def guess_classes(embedding: Embedding, shares: Floats) -> Floats:
    """Each row's class probabilities, from a discriminant that is shrunk as far as its labeled rows are few."""
    labeled = np.flatnonzero(shares.any(axis=1))
    shrink = embedding.points.shape[1] / max(len(labeled) - shares.shape[1], 1) / 4
    slopes, intercepts = discriminant(Embedding(embedding.points[labeled], embedding.rounding), shares[labeled], shrink)
    return softmax(embedding.points @ slopes + intercepts, axis=1)
