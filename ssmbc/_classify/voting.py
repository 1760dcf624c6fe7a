"""Fitting the ensemble. Predictions for rows that were held out set the weight of each vote, and so the temperature."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, solve_triangular
from scipy.special import softmax

from ssmbc._classify.anchors import place_anchors
from ssmbc._classify.ensemble import Ensemble, block_kernel, smooth_kernel
from ssmbc._data.dependence import Blocks
from ssmbc._numerics.discriminant import class_axes, class_moments
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.moments import column_moments, standardize
from ssmbc._typing import Floats, Ints

FEWEST_LABELS = 10  # fewer cannot weigh a vote
BLOCK_COLUMNS = 64  # those that part the classes best: more help if many are weak, and cost time in proportion
RIDGES = (0.1, 0.02)  # the choices for a kernel: more smooths over noisy labels, and over detail
SHRINKS = np.array([0.003, 0.03, 0.3])  # the choices for the discriminant
FLOORS = np.array([0.1, 0.01])  # of the model at most, and of the discriminant: less lets one overrule the others
VOTE_PRIOR = 0.6  # the precision with which votes are drawn toward each other: more suits few labels, and less many
BY_COLUMN = 0.3  # of the smooth kernel's distance, for single columns: more suits wide tables, and less thin classes
IDLE = 0.005  # an ensemble that moves a smaller share of the rows is left out: more saves its time in prediction
FOLDS = 4


class Labeled(NamedTuple):
    """The rows with a label, their shares of each class, and weights that average 1."""

    rows: Ints
    shares: Floats
    weight: Floats


class Regression(NamedTuple):
    """A voter on the anchors, and its scores, which are held out for the labeled rows."""

    coefficients: Floats
    intercept: Floats
    scores: Floats


class Drawn(NamedTuple):
    """An ensemble if one is needed, each labeled row's class probabilities without its label, and every row's class."""

    ensemble: Ensemble | None
    held_out: Floats
    classes: Ints


def fit_ensemble(
    points: Floats, used: Ints, rows: Ints, shares: Floats, weight: Floats, model: Floats, blocks: Blocks
) -> Drawn:
    """The ensemble among ``points``, from labeled ``rows`` in the order of their classes, their ``shares`` and weights.

    ``model`` holds a model's class probabilities for all the points, held out for those rows."""
    unaided = Drawn(None, model[rows], model.argmax(axis=1))
    if shares.shape[1] < 2 or len(rows) < FEWEST_LABELS or not len(used):
        return unaided
    center, scale = column_moments(points)
    z, labels = standardize(points, center, scale), Labeled(rows, shares, weight / weight.mean())
    filled, is_best = np.where(np.isnan(z), 0, z), model[rows] == model[rows].max(axis=1, keepdims=True)
    accuracy = np.average(_chance_right(shares, is_best), weights=weight)
    floors = np.minimum(FLOORS, np.array([1 - accuracy + 0.5 / len(rows), 1]))

    embedding, axes = embed(filled)
    slopes, offsets, linear = _fit_discriminant(embedding, labels)
    if accuracy == 1 and np.mean(linear.argmax(axis=1) != unaided.classes) < IDLE:  # the kernels would be outvoted
        return unaided
    slopes, ratio = axes @ slopes, _telling_columns(filled[rows], shares)
    block_stretch = _stretch_blocks(filled, ratio)
    anchors = place_anchors(filled, block_stretch, rows, unaided.classes, blocks)
    kernel, among = (block_kernel(some, anchors, block_stretch) for some in (filled, anchors))
    block = _regress(kernel, among, rows, labels)
    # Each voter is scaled to run from about 0 to 1. The model's folds start from a fit that saw every label.
    trust = np.array([accuracy**2, 1]) / 4
    voters = [block.scores, trust[0] * np.log(model + floors[0]), trust[1] * np.log(linear + floors[1])]

    rounded = class_axes(embedding, (2 * voters[0] + voters[1] + voters[2]).argmax(axis=1))
    rounded *= np.sqrt((1 - BY_COLUMN) / max(2 * (embedding.points @ rounded).var(axis=0).sum(), 1e-12))
    metric = np.sqrt(ratio * BY_COLUMN / max(2 * ratio.sum(), 1e-12)), axes @ rounded
    kernel, among = (smooth_kernel(some, anchors, *metric) for some in (z[rows], anchors))
    smooth = _regress(kernel, among, slice(None), labels)

    scores = np.stack([smooth.scores, *(voter[rows] for voter in voters)], axis=-1)
    votes = _weigh_votes(scores, labels)
    held_out = softmax(scores @ votes, axis=1)
    classes = np.tensordot(votes[1:], voters, 1).argmax(axis=1)
    if np.mean(classes != unaided.classes) < IDLE:
        return unaided
    ensemble = Ensemble(
        *(used, center, scale, anchors, *metric, votes[0] * smooth.coefficients),
        *(block_stretch, votes[1] * block.coefficients, slopes, offsets - filled.mean(axis=0) @ slopes),
        *(votes[0] * smooth.intercept + votes[1] * block.intercept, votes[2:] * trust, floors),
    )
    return Drawn(ensemble, held_out, classes)


def _chance_right(shares: Floats, probabilities: Floats) -> Floats:
    return (shares * probabilities).sum(axis=1) / shares.max(axis=1)


def _telling_columns(labeled: Floats, shares: Floats) -> Floats:
    """For the columns that part the classes best, their spread between classes over that within; 0 for the others."""
    counts, centered = shares.sum(axis=0), labeled - labeled.mean(axis=0)
    between = counts @ np.square(shares.T.astype(np.float32) @ centered / np.maximum(counts, 1e-12)[:, None])
    ratio = np.sqrt(between / ((np.square(centered).sum(axis=0) - between).clip(0) + 0.01 * len(labeled)) + 1e-9)
    ratio[np.argsort(-ratio, kind="stable")[BLOCK_COLUMNS:]] = 0
    return ratio


def _stretch_blocks(z: Floats, ratio: Floats) -> Floats:
    """``ratio``, scaled so that rows usually lie about 1 apart by city-block distance."""
    placed = z[:, ratio > 0] * ratio[ratio > 0].astype(np.float32)
    usual = np.sqrt(2) * np.abs(placed - placed.mean(axis=0)).mean(axis=0).sum()
    return ratio / max(usual, 1e-12)


def _regress(kernel: Floats, among: Floats, at: Ints | slice, labels: Labeled) -> Regression:
    """A kernel ridge regression on the anchors, with the ridge that does best. The labeled rows are ``at`` these."""
    _, shares, weight = labels
    root, intercept = np.sqrt(weight)[:, None], weight @ shares / weight.sum()
    design, target, trials = kernel[at] * root, (shares - intercept) * root, []
    gram = design.T @ design + 1e-4 * np.eye(len(among))
    for ridge in RIDGES:
        factor = cho_factor(gram + ridge * among, lower=True, check_finite=False)[0]
        whitened = solve_triangular(factor, design.T, lower=True, check_finite=False)
        pull, leverage = whitened @ target, np.einsum("ij,ij->j", whitened, whitened)
        trials.append(((target - whitened.T @ pull) / (1 - leverage)[:, None], factor, pull))
    residuals, factor, pull = min(trials, key=lambda trial: np.square(trial[0]).sum())
    coefficients = solve_triangular(factor, pull, trans=1, lower=True, check_finite=False)
    scores = kernel @ coefficients.astype(np.float32) + intercept
    scores[at] = shares - residuals / root
    return Regression(coefficients, intercept, scores)


def _fit_discriminant(embedding: Embedding, labels: Labeled) -> tuple[Floats, Floats, Floats]:
    """Slopes and offsets with the shrinkage that does best in the folds, and all rows' held-out probabilities."""
    rows, shares, weight = labels
    labeled, fold = Embedding(embedding.points[rows], embedding.rounding), np.arange(len(rows)) % FOLDS
    held_out, ridges = np.empty((len(SHRINKS), *shares.shape)), SHRINKS[:, None, None] * np.eye(len(embedding.rounding))
    for left_out in range(FOLDS + 1):  # the last leaves out nothing
        counted = shares * (weight * (fold != left_out))[:, None]
        means, covariance = class_moments(labeled, counted)
        slopes = np.linalg.solve(covariance + ridges * (covariance.diagonal().mean() + 1e-3), means.T)
        offsets = np.log(counted.sum(axis=0) + 1e-9) - 0.5 * (means.T * slopes).sum(axis=1, keepdims=True)
        held_out[:, fold == left_out] = softmax(labeled.points[fold == left_out] @ slopes + offsets, axis=2)
    best = (np.square(held_out - shares).sum(axis=2) @ weight).argmin()
    probabilities = softmax(embedding.points @ slopes[best] + offsets[best], axis=1)
    probabilities[rows] = held_out[best]
    return slopes[best], offsets[best, 0], probabilities


def _weigh_votes(scores: Floats, labels: Labeled) -> Floats:
    """The votes of 0 or more under which the held-out labels are most probable, by Newton's method."""
    _, shares, weight = labels
    weight = weight * (shares @ shares.sum(axis=0) > 1)  # a class's only row cannot be right when it is held out
    n_voters = scores.shape[2]
    prior, precision = np.full(n_voters, 2.0), VOTE_PRIOR * (np.eye(n_voters) - 0.93 / n_voters)
    votes, flat = prior.copy(), scores.reshape(-1, n_voters)
    for _ in range(20):
        blend = softmax(scores @ votes, axis=1) + 1e-300
        given = shares * blend / (shares * blend).sum(axis=1, keepdims=True)
        slope = ((blend - given) * weight[:, None]).ravel() @ flat + precision @ (votes - prior)
        mean = np.einsum("ic,icv->iv", blend, scores)
        curvature = (flat.T * (blend * weight[:, None]).ravel()) @ flat - (mean.T * weight) @ mean + precision
        step, moving = np.zeros(n_voters), (votes > 0) | (slope < 0)
        step[moving] = np.linalg.solve(curvature[np.ix_(moving, moving)], slope[moving])
        votes = np.maximum(votes - step / max(np.abs(step).max() / 2, 1), 0)
        if np.abs(step).max() < 1e-3:
            break
    return votes
