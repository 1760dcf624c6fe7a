"""Fitting the boundary. Predictions for rows that were held out set the weight of each vote, and so the temperature."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, solve_triangular
from scipy.special import softmax

from ssmbc._discovery.boundary import Boundary
from ssmbc._discovery.geometry import (
    Cloud,
    class_axes,
    class_moments,
    column_moments,
    embed,
    evenly,
    nearest,
    standardize,
)
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

FEWEST_LABELS = 10  # fewer cannot weigh a vote
MOST_ANCHORS = 300  # more follow a finer boundary, and cost time as their square
ANCHOR_ROWS = 3  # in each anchor's mean: more hide a row better, and blur small classes
BLOCK_COLUMNS = 64  # those that part the classes best: more help if many are weak, and cost time in proportion
RIDGES = (0.1, 0.03)  # of the smooth and the block kernel: more smooths over noisy labels, and over detail
FLOORS = np.array([0.1, 0.01])  # less lets one voter's certainty overrule the others
VOTE_PRIOR = 0.3  # the precision with which votes are drawn toward each other: more suits few labels, and less many
FOLDS = 4
DIAG = 0.3


class Drawn(NamedTuple):
    """A boundary, if one is needed, and the class probabilities of each labeled row without its label."""

    boundary: Boundary | None
    held_out: Floats


def fit_boundary(
    points: Floats, used: Ints, rows: Ints, shares: Floats, weight: Floats, model: Floats, threads: Threads
) -> Drawn:
    """The boundary among ``points``, from labeled ``rows`` in the order of their classes, their ``shares`` and weights.

    ``model`` holds a model's class probabilities for all the points, held out for those rows."""
    n_classes, accuracy = (
        shares.shape[1],
        np.average(_chance_right(shares, model[rows] == model[rows].max(axis=1, keepdims=True)), weights=weight),
    )
    if n_classes < 2 or len(rows) < FEWEST_LABELS or not len(used):
        return Drawn(None, model[rows])
    center, scale = column_moments(points)
    z = standardize(points, center, scale)
    filled, weight = np.where(np.isnan(z), 0, z), weight / weight.mean()
    cloud, axes = embed(filled)
    slopes, offsets, linear = _fit_discriminant(cloud, rows, shares, weight)
    boundary = _place_anchors(filled, rows, shares)
    boundary = replace(boundary, used=used, center=center, scale=scale, slopes=axes @ slopes)
    block, block_intercept, by_block = _regress(
        boundary.block_kernel(filled), boundary.block_kernel(boundary.anchors), rows, shares, weight, RIDGES[1]
    )
    # Each voter is scaled to run from about 0 to 1. The model's folds start from a fit that saw every label.
    trust = np.array([accuracy**2, 1]) / 4
    voters = [by_block, trust[0] * np.log(model + FLOORS[0]), trust[1] * np.log(linear + FLOORS[1])]
    rounded = class_axes(cloud, (2 * voters[0] + voters[1] + voters[2]).argmax(axis=1))
    rounded *= np.sqrt((1 - DIAG) / max(2 * (cloud.points @ rounded).var(axis=0).sum(), 1e-12))
    boundary = replace(boundary, axes=axes @ rounded, offsets=offsets - filled.mean(axis=0) @ boundary.slopes)
    smooth, intercept, by_smooth = _regress(
        boundary.smooth_kernel(z[rows]),
        boundary.smooth_kernel(boundary.anchors),
        slice(None),
        shares,
        weight,
        RIDGES[0],
    )
    scores = np.stack([by_smooth, *(voter[rows] for voter in voters)], axis=-1)
    is_judge = shares @ shares.sum(axis=0) > 1  # a class's only row cannot be right when it is held out
    votes = _weigh_votes(scores[is_judge], shares[is_judge], weight[is_judge])
    held_out = softmax(scores @ votes, axis=1)
    losses = [-weight[is_judge] @ np.log(_chance_right(shares, p)[is_judge] + 1e-3) for p in (model[rows], held_out)]
    moved = np.mean(
        sum(vote * voter for vote, voter in zip(votes[1:], voters, strict=True)).argmax(axis=1) != model.argmax(axis=1)
    )
    if moved < 0.005 or (losses[0] <= losses[1] + 1 and len(rows) >= MOST_ANCHORS):
        return Drawn(None, model[rows])
    intercept = votes[0] * intercept + votes[1] * block_intercept
    weighed = {"coefficients": votes[0] * smooth, "block_coefficients": votes[1] * block, "votes": votes[2:] * trust}
    return Drawn(replace(boundary, intercept=intercept, **weighed), held_out)


def _chance_right(shares: Floats, probabilities: Floats) -> Floats:
    return (shares * probabilities).sum(axis=1) / shares.max(axis=1)


def _place_anchors(z: Floats, rows: Ints, shares: Floats) -> Boundary:
    """Stretch the coordinates that part the labeled rows, and put an anchor among the rows around some of those."""
    labeled, counts = z[rows], shares.sum(axis=0)
    means = shares.T.astype(np.float32) @ labeled / np.maximum(counts, 1e-12)[:, None]
    between = counts @ (means - labeled.mean(axis=0)) ** 2
    within = (np.square(labeled - labeled.mean(axis=0)).sum(axis=0) - between).clip(0) + 0.01 * len(rows)
    stretch, read = np.zeros(z.shape[1]), np.argsort(-between / within, kind="stable")[:BLOCK_COLUMNS]
    stretch[read] = np.sqrt(between / within + 1e-9)[read]
    placed = z[:, read] * stretch[read].astype(np.float32)
    starts = rows[evenly(len(rows), min(MOST_ANCHORS, len(z) // ANCHOR_ROWS))]
    anchors = z[np.unique(np.sort(nearest(placed[starts], placed, ANCHOR_ROWS)), axis=0)].mean(axis=1, dtype=float)
    usual = 4 / np.pi**0.5 / 2**0.5 * np.abs(placed - placed.mean(axis=0)).mean(axis=0).sum() * (np.pi / 4) ** 0.5
    gentle = np.sqrt(stretch * DIAG / max(2 * stretch.sum(), 1e-12))
    empty = np.empty(0)
    return Boundary(
        rows, empty, empty, anchors, gentle, empty, empty, stretch / max(usual, 1e-12), *[empty] * 5, FLOORS
    )


def _regress(
    kernel: Floats, among: Floats, rows: Ints | slice, shares: Floats, weight: Floats, ridge: float
) -> tuple[Floats, Floats, Floats]:
    """A kernel ridge regression on the anchors: its coefficients and intercept, and all scores, held out for ``rows``."""
    root, intercept = np.sqrt(weight)[:, None], weight @ shares / weight.sum()
    design, target = kernel[rows] * root, (shares - intercept) * root
    gram = design.T @ design + ridge * among
    gram.flat[:: len(gram) + 1] += 1e-4
    factor = cho_factor(gram, lower=True, check_finite=False)[0]
    whitened = solve_triangular(factor, design.T, lower=True, check_finite=False)
    coefficients = solve_triangular(factor, whitened @ target, trans=1, lower=True, check_finite=False)
    scores, leverage = kernel @ coefficients.astype(np.float32) + intercept, np.einsum("ij,ij->j", whitened, whitened)
    scores[rows] = shares - (shares - scores[rows]) / (1 - leverage)[:, None]
    return coefficients, intercept, scores


def _fit_discriminant(cloud: Cloud, rows: Ints, shares: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Slopes and offsets with the shrinkage that does best in the folds, and all probabilities, held out for ``rows``."""
    labeled, shrinks = Cloud(cloud.points[rows], cloud.blur), np.array([0.003, 0.03, 0.3])[:, None, None]
    fold, held_out = np.arange(len(rows)) % FOLDS, np.empty((len(shrinks), *shares.shape))
    for left_out in range(FOLDS + 1):  # the last leaves out nothing
        counted = shares * (weight * (fold != left_out))[:, None]
        means, covariance = class_moments(labeled, counted)
        slopes = np.linalg.solve(
            covariance + shrinks * (covariance.diagonal().mean() + 1e-3) * np.eye(len(covariance)), means.T
        )
        offsets = np.log(counted.sum(axis=0) + 1e-9) - 0.5 * (means.T * slopes).sum(axis=1, keepdims=True)
        held_out[:, fold == left_out] = softmax(labeled.points[fold == left_out] @ slopes + offsets, axis=2)
    best = (np.square(held_out - shares).sum(axis=2) @ weight).argmin()
    probabilities = softmax(cloud.points @ slopes[best] + offsets[best], axis=1)
    probabilities[rows] = held_out[best]
    return slopes[best], offsets[best, 0], probabilities


def _weigh_votes(scores: Floats, shares: Floats, weight: Floats) -> Floats:
    """The votes of 0 or more under which the held-out labels are most probable, by Newton's method."""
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
