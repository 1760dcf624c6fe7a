"""Fitting the ensemble by stacking (Wolpert 1992): predictions for held-out labels set the weight of each vote."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ssmbc._classify.anchors import place_anchors
from ssmbc._classify.ensemble import Ensemble
from ssmbc._classify.kernels import locate, manhattan_kernel, smooth_kernel
from ssmbc._classify.unlabeled import Graph, choose_linked, lack_of_labels
from ssmbc._classify.voters import (
    TrainingLabels,
    fit_discriminant,
    fit_kernel_ridge,
    refit_discriminant,
    refit_kernel_ridge,
)
from ssmbc._data.dependence import Blocks
from ssmbc._numerics.discriminant import class_axes
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.moments import column_moments, standardize
from ssmbc._numerics.sampling import evenly
from ssmbc._numerics.walks import link_rows
from ssmbc._typing import Bools, Floats, Ints

FEWEST_LABELS = 10  # fewer cannot weigh a vote
IDLE = 0.005  # an ensemble that moves a smaller share of the rows is left out: more saves its time in prediction
FEWEST_STARTS = 150  # of anchors, at unlabeled rows if labels are fewer: more follow the pseudo-labels more closely
MANHATTAN_COLUMNS = 64  # those that part the classes best: more help if many are weak, and cost time in proportion
LEAST_WITHIN = 0.01  # of a column's variance, added to that within the classes: less lets one column be the distance
BY_COLUMN = 0.3  # of the smooth kernel's distance, for single columns: more suits wide tables, and less thin classes
FLOORS = np.array([0.1, 0.01])  # of the model at most, and of the discriminant: less lets one overrule the others
LOG_RANGE = 4.0  # about what a floored log probability spans. Divided by it, it votes on the scale of a regression
PSEUDO_WEIGHT = 0.1  # of a label's, in the smooth regression: more lets a wrong guess outweigh the labels near it
# Voters expect the classes in the mix of their labels. Their lack of labels, as an offset, gives them the table's
# (Saerens and others 2002). They need only this much of it, since some of them have seen the unlabeled rows.
LABELS_PART = 0.8

# The votes have a normal prior. It holds them near each other (more suits few labels), and their mean only loosely.
USUAL_VOTE = 2.0
SPREAD_PRECISION = 0.6
MEAN_PRECISION = 0.042
NEWTON_STEPS, NEWTON_TOL = 20, 1e-3


class Stacking(NamedTuple):
    """An ensemble if one is needed, each labeled row's class probabilities without its label, and every row's class."""

    ensemble: Ensemble | None
    held_out: Floats
    classes: Ints


def fit_ensemble(
    points: Floats,
    used: Ints,
    labels: TrainingLabels,
    of_model: Floats,
    blocks: Blocks,
    weight: Floats,
    allowed: Bools | None = None,
) -> Stacking:
    """The ensemble for ``points``, which are some rows on the coordinates ``used``.

    ``of_model`` holds a model's class probabilities for all the points, held out for the labeled ones. ``weight`` is
    each point's, on the scale of the labels'. ``allowed`` has the classes that each point may be guessed to have."""
    rows, shares, _ = labels
    unaided = Stacking(None, of_model[rows], of_model.argmax(axis=1))
    if len(rows) < FEWEST_LABELS or not len(used):
        return unaided
    center, scale = column_moments(points)
    with_gaps = standardize(points, center, scale)
    z = np.where(np.isnan(with_gaps), 0, with_gaps)
    embedding, principal_axes = embed(z)

    accuracy = _measure_accuracy(of_model[rows], labels)
    linear = fit_discriminant(embedding, labels)
    if accuracy == 1 and np.mean(linear.output.argmax(axis=1) != unaided.classes) < IDLE:
        return unaided  # the kernels would be outvoted

    # The model's floor is at most its error rate. Its folds start from a fit to every label, which flatters it most
    # where it is often wrong. So its trust falls fast with its accuracy.
    floors = np.minimum(FLOORS, [1 - accuracy + 0.5 / len(rows), 1])
    trust = np.array([accuracy**2, 1]) / LOG_RANGE
    log_scores = [trust[0] * np.log(of_model + floors[0]), trust[1] * np.log(linear.output + floors[1])]

    # Each kernel is scaled so that two rows usually lie about 1 apart.
    separation = _measure_separation(z[rows], shares)
    block_stretch = separation / max(_usual_manhattan_distance(z, separation), 1e-12)
    further = evenly(len(z), max(FEWEST_STARTS - len(rows), 0))
    anchors = place_anchors(z, block_stretch, np.append(rows, np.setdiff1d(further, rows)), unaided.classes, blocks)
    among_anchors = manhattan_kernel(anchors, anchors, block_stretch)
    manhattan = fit_kernel_ridge(manhattan_kernel(z, anchors, block_stretch), among_anchors, labels)

    # The smooth kernel needs every row's class for its axes. In a first guess, the other kernel votes for both.
    ruled_out = np.zeros_like(of_model) if allowed is None else np.where(allowed, 0, -np.inf)
    first_guess = (2 * manhattan.output + sum(log_scores) + ruled_out).argmax(axis=1)
    axes = class_axes(embedding, first_guess)
    axes *= np.sqrt((1 - BY_COLUMN) / max(2 * (embedding.points @ axes).var(axis=0).sum(), 1e-12))
    axes = principal_axes @ axes
    stretch = np.sqrt(separation * BY_COLUMN / max(2 * separation.sum(), 1e-12))
    linked = choose_linked(labels, len(z))
    seen = np.union1d(rows, linked)  # by the smooth kernel, which is the slower
    kernel, among_anchors = (smooth_kernel(some, anchors, stretch, axes) for some in (with_gaps[seen], anchors))
    smooth = fit_kernel_ridge(kernel, among_anchors, labels._replace(rows=np.searchsorted(seen, rows)))

    scores = np.stack([np.zeros_like(of_model), manhattan.output, *log_scores], axis=-1)
    scores[seen, :, 0] = smooth.output
    votes = weigh_votes(scores[rows], labels)
    held_out = softmax(scores[rows] @ votes, axis=1)

    # The unlabeled rows get pseudo-labels, from which two of the voters learn again.
    given = np.zeros_like(of_model)
    given[rows] = shares
    is_free = given.sum(axis=1) == 0
    free, factor = linked[is_free[linked]], 1.0
    offsets: Floats = np.zeros(shares.shape[1])
    if len(free):
        graph = Graph(link_rows(locate(z[linked], stretch, axes)[0]), given[linked])
        first_scores, taught = scores[linked] @ votes, given * weight[:, None]
        n_labeled = taught.sum(axis=0)
        guessed = graph.guess(first_scores + ruled_out[linked], n_labeled, n_unlabeled=(weight * is_free) @ of_model)
        taught[free] = guessed * weight[free, None] * weight[is_free].sum() / weight[free].sum()

        linear = refit_discriminant(embedding, taught)
        trusted = np.where(is_free[seen, None], PSEUDO_WEIGHT, 1) * taught[seen]
        smooth = refit_kernel_ridge(kernel, among_anchors, trusted)
        scores[free, :, 0] = smooth.output[np.searchsorted(seen, free)]
        scores[is_free, :, 3] = trust[1] * np.log(linear.output[is_free] + floors[1])
        offsets = LABELS_PART * lack_of_labels(n_labeled, taught[free].sum(axis=0))
        factor = graph.temper(scores[linked] @ votes + offsets, first_scores + offsets)

    classes = (scores @ votes + offsets).argmax(axis=1)
    if np.mean(classes[linked] != unaided.classes[linked]) < IDLE:
        return unaided
    votes, offsets = factor * votes, factor * offsets
    slopes = principal_axes @ linear.coefficients
    ensemble = Ensemble(
        used=used,
        center=center,
        scale=scale,
        anchors=anchors,
        stretch=stretch,
        axes=axes,
        coefficients=votes[0] * smooth.coefficients,
        block_stretch=block_stretch,
        block_coefficients=votes[1] * manhattan.coefficients,
        slopes=slopes,
        offsets=linear.intercept - z.mean(axis=0) @ slopes,
        intercept=votes[0] * smooth.intercept + votes[1] * manhattan.intercept + offsets,
        votes=votes[2:] * trust,
        floors=floors,
    )
    return Stacking(ensemble, held_out, classes)


def weigh_votes(scores: Floats, labels: TrainingLabels) -> Floats:
    """The votes v of 0 or more under which the labels are most probable, if P(class) = softmax(scores @ v).

    ``scores`` are rows x classes x voters. This is a multinomial regression, solved by projected Newton steps."""
    shares, n_voters = labels.shares, scores.shape[2]
    weight = labels.weight * (shares @ shares.sum(axis=0) > 1)  # a class's only row cannot be right when it is held out
    precision = SPREAD_PRECISION * np.eye(n_voters) + (MEAN_PRECISION - SPREAD_PRECISION) / n_voters
    votes, flat_scores = np.full(n_voters, USUAL_VOTE), scores.reshape(-1, n_voters)
    for _ in range(NEWTON_STEPS):
        predicted = softmax(scores @ votes, axis=1) + 1e-300
        given_label = shares * predicted / (shares * predicted).sum(axis=1, keepdims=True)
        gradient = ((predicted - given_label) * weight[:, None]).ravel() @ flat_scores
        gradient += precision @ (votes - USUAL_VOTE)
        mean_scores = np.einsum("ic,icv->iv", predicted, scores)
        hessian = (flat_scores.T * (predicted * weight[:, None]).ravel()) @ flat_scores
        hessian += precision - (mean_scores.T * weight) @ mean_scores

        is_free = (votes > 0) | (gradient < 0)
        step = np.zeros(n_voters)
        step[is_free] = np.linalg.solve(hessian[np.ix_(is_free, is_free)], gradient[is_free])
        longest = np.abs(step).max()
        votes = np.maximum(votes - step / max(longest / USUAL_VOTE, 1), 0)
        if longest < NEWTON_TOL:
            break
    return votes


def _measure_accuracy(probabilities: Floats, labels: TrainingLabels) -> float:
    """The share of the labeled rows whose likeliest class is their label. An uncertain label is partly right."""
    is_best = probabilities == probabilities.max(axis=1, keepdims=True)
    return np.average((labels.shares * is_best).sum(axis=1) / labels.shares.max(axis=1), weights=labels.weight)


def _measure_separation(z: Floats, shares: Floats) -> Floats:
    """For the columns that part the classes best, their sd between classes over that within; 0 for the others."""
    sizes, centered = shares.sum(axis=0), z - z.mean(axis=0)
    means = shares.T.astype(np.float32) @ centered / np.maximum(sizes, 1e-12)[:, None]
    between = sizes @ np.square(means)
    within = np.maximum(np.square(centered).sum(axis=0) - between, 0)
    ratio = np.sqrt(between / (within + LEAST_WITHIN * len(z)) + 1e-9)
    ratio[np.argsort(-ratio, kind="stable")[MANHATTAN_COLUMNS:]] = 0
    return ratio


def _usual_manhattan_distance(z: Floats, stretch: Floats) -> float:
    """Between two rows. For normal columns, it is √2 times that of a row from the mean."""
    placed = z[:, stretch > 0] * stretch[stretch > 0].astype(np.float32)
    return np.sqrt(2) * np.abs(placed - placed.mean(axis=0)).mean(axis=0).sum()
