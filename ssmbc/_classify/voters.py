"""Fitting each voter. It scores a labeled row without that row's label, so that its vote can be weighed fairly."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import softmax

from ssmbc._numerics.discriminant import class_moments, discriminant
from ssmbc._numerics.embedding import Embedding
from ssmbc._typing import Floats, Ints

RIDGES = (0.1, 0.02)  # the choices for a kernel: more smooths over noisy labels, and over detail
SHRINKS = (0.003, 0.03, 0.3)  # the choices for the discriminant
JITTER = 1e-4  # keeps a Gram matrix positive definite in single precision
FOLDS = 4


class TrainingLabels(NamedTuple):
    """The rows with a label, class by class; their shares of each class; and weights that average 1."""

    rows: Ints
    shares: Floats
    weight: Floats


class Voter(NamedTuple):
    """A linear map from a row's kernel values or coordinates to the classes, and what it gives for some rows."""

    coefficients: Floats
    intercept: Floats
    output: Floats  # held out for the labeled rows


def fit_kernel_ridge(kernel: Floats, among_anchors: Floats, labels: TrainingLabels) -> Voter:
    """The regression of the labels on a rows x anchors ``kernel`` K, and its scores for all those rows.

    The coefficients b minimize |y - K b|² + ridge b' A b, with A the kernel ``among_anchors`` (the subset of
    regressors: Rasmussen and Williams 2006, section 8.3.1). A row of leverage h has the leave-one-out residual
    r / (1 - h), and the least sum of their squares chooses the ridge."""
    rows, shares, weight = labels
    root = np.sqrt(weight)[:, None]
    intercept = weight @ shares / weight.sum()
    design, target = kernel[rows] * root, (shares - intercept) * root
    gram = design.T @ design + JITTER * np.eye(len(among_anchors))

    def solve(ridge: float) -> tuple[Floats, Floats]:
        factor = cho_factor(gram + ridge * among_anchors, lower=True, check_finite=False)[0]
        whitened = solve_triangular(factor, design.T, lower=True, check_finite=False)
        projected, leverage = whitened @ target, np.einsum("ij,ij->j", whitened, whitened)
        coefficients = solve_triangular(factor, projected, trans=1, lower=True, check_finite=False)
        return coefficients, (target - whitened.T @ projected) / (1 - leverage)[:, None]

    coefficients, residuals = min(map(solve, RIDGES), key=lambda solved: np.square(solved[1]).sum())
    scores = kernel @ coefficients.astype(np.float32) + intercept
    scores[rows] = shares - residuals / root
    return Voter(coefficients, intercept, scores)


def fit_discriminant(embedding: Embedding, labels: TrainingLabels) -> Voter:
    """The linear discriminant whose shrinkage has the least Brier score in the folds, and every row's probabilities."""
    rows, shares, weight = labels
    labeled = Embedding(embedding.points[rows], embedding.rounding)
    fold = np.arange(len(rows)) % FOLDS

    def fit(weight: Floats) -> list[tuple[Floats, Floats]]:
        """The slopes and intercepts under each shrinkage."""
        counted = shares * weight[:, None]
        moments, log_sizes = class_moments(labeled, counted), np.log(counted.sum(axis=0) + 1e-9)
        fits = (discriminant(*moments, shrink) for shrink in SHRINKS)
        return [(slopes, intercepts + log_sizes) for slopes, intercepts in fits]

    scores = np.empty((len(SHRINKS), *shares.shape))
    for left_out in (fold == number for number in range(FOLDS)):
        points = labeled.points[left_out]
        scores[:, left_out] = [points @ slopes + intercepts for slopes, intercepts in fit(weight * ~left_out)]
    held_out = softmax(scores, axis=2)
    best = (np.square(held_out - shares).sum(axis=2) @ weight).argmin()

    slopes, intercepts = fit(weight)[best]
    probabilities = softmax(embedding.points @ slopes + intercepts, axis=1)
    probabilities[rows] = held_out[best]
    return Voter(slopes, intercepts, probabilities)


def refit_discriminant(embedding: Embedding, counted: Floats) -> Voter:
    """The linear discriminant of rows that are ``counted`` so much toward each class, and every row's probabilities."""
    slopes, intercepts = discriminant(*class_moments(embedding, counted), min(SHRINKS))
    intercepts += np.log(counted.sum(axis=0) + 1e-9)
    return Voter(slopes, intercepts, softmax(embedding.points @ slopes + intercepts, axis=1))


def refit_kernel_ridge(kernel: Floats, among_anchors: Floats, counted: Floats) -> Voter:
    """The regression for rows that are ``counted`` so much toward each class, and its scores. None is held out."""
    weight = counted.sum(axis=1, keepdims=True)
    intercept = counted.sum(axis=0) / weight.sum()
    design = kernel * np.sqrt(weight)
    gram = design.T @ design + JITTER * np.eye(len(among_anchors)) + np.mean(RIDGES) * among_anchors
    coefficients = cho_solve(cho_factor(gram, check_finite=False), kernel.T @ (counted - weight * intercept))
    return Voter(coefficients, intercept, kernel @ coefficients + intercept)
