"""One step of the bootstrap: draw row weights, refit, and match the classes to those of the fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone

from ssmbc._data import Labels, ModelData
from ssmbc._data.numeric.columns import Survey
from ssmbc._describe.marginals import measure_marginals
from ssmbc._describe.profile import RELEVANT_FROM, ClassProfile, describe_classes
from ssmbc._runtime.convergence import inner_fits
from ssmbc._typing import Bools, Floats, Ints

# Fits an estimator to rows that were drawn so often. Returns the posterior of those drawn, and the classes' profile.
Refit = Callable[[Any, ModelData, Ints], tuple[Floats, ClassProfile]]

DISSOLVED = 0.5
"""Hennig (2007) calls a cluster dissolved in a resample where its Jaccard index is no higher."""


class Draw(NamedTuple):
    """A refit. Each array runs over the classes of the original fit, and is NaN or false for one that was not found."""

    jaccard: Floats
    is_found: Bools
    proportion: Floats
    mean: Floats
    sd: Floats
    probability: Floats  # classes x the levels of the original fit
    is_relevant: Bools
    n_new_classes: int
    converged: bool


@dataclass(frozen=True, eq=False)
class Resampler:
    """What a worker needs for any refit. Call it with a seed."""

    estimator: Any  # not fitted
    refit: Refit
    data: ModelData  # not adjusted
    units: Ints  # rows with the same number are drawn together
    assigned: Ints  # each row's class in the original fit
    n_known: int
    n_classes: int
    class_of: Ints  # the original fit's class for each one of the labels, which may be a part of it
    adjusted: Floats  # the rows as the original fit describes them
    survey: Survey | None = None  # of those rows, if some feature has levels whose probabilities are wanted

    def as_classes(self, n_fitted: int) -> Ints:
        """For each class of a refit, its code among the original fit's known classes and then the refit's new ones."""
        is_new = np.append(self.class_of >= self.n_known, np.ones(n_fitted - len(self.class_of), dtype=bool))
        return np.where(is_new, self.n_known + is_new.cumsum() - 1, np.resize(self.class_of, n_fitted))

    def __call__(self, seed: int) -> Draw:
        row_weight = np.ones(len(self.units)) if self.data.weights is None else self.data.weights
        counts = draw_counts(self.units, self.data.labels, row_weight > 0, np.random.default_rng(seed))
        estimator = clone(self.estimator).set_params(random_state=seed)
        with inner_fits():
            posterior, profile = self.refit(estimator, self.data, counts)

        weight = counts * row_weight
        is_drawn = weight > 0
        n_known, classes = self.n_known, self.as_classes(posterior.shape[1])
        if not np.array_equal(classes, np.arange(len(classes))):
            posterior = posterior @ np.eye(max(classes.max() + 1, n_known))[classes]
            profile = describe_classes(self.adjusted[is_drawn], posterior, weight[is_drawn], self.data.families)
        overlap = jaccard_indices(self.assigned[is_drawn], posterior.argmax(axis=1), self.n_classes, posterior.shape[1])
        match, jaccard = match_classes(overlap, n_known)
        is_found = (np.arange(self.n_classes) < n_known) | (jaccard > DISSOLVED)
        proportions = np.average(posterior, axis=0, weights=weight[is_drawn])
        probability: Floats = np.empty((posterior.shape[1], 0))
        if self.survey is not None:
            probability = measure_marginals(
                self.adjusted[is_drawn], posterior, weight[is_drawn], self.survey
            ).probability
        return Draw(
            jaccard=jaccard,
            is_found=is_found,
            proportion=np.where(is_found, proportions[match], np.nan),
            mean=np.where(is_found[:, None], profile.mean[match], np.nan),
            sd=np.where(is_found[:, None], profile.sd[match], np.nan),
            probability=np.where(is_found[:, None], probability[match], np.nan),
            is_relevant=is_found[:, None] & (profile.relevance[match] >= RELEVANT_FROM),
            n_new_classes=posterior.shape[1] - n_known,
            converged=bool(estimator.converged_),
        )


def draw_counts(units: Ints, labels: Labels, has_weight: Bools, rng: np.random.Generator) -> Ints:
    """How often each row is drawn. A known class whose labeled rows were all missed gets one of them back."""
    n_units = units.max() + 1
    counts = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
    for code in range(len(labels.classes)):
        is_labeled = (labels.codes == code) & has_weight
        if labels.probabilities is not None and not is_labeled.any():
            is_labeled = (labels.probabilities[:, code] > 0) & has_weight
        if not counts[units[is_labeled]].any():
            counts[rng.choice(units[is_labeled])] = 1
    if np.count_nonzero(counts) < min(n_units, 2):
        counts[rng.choice(np.flatnonzero(counts == 0))] = 1
    return counts[units]


def refit_repeated(estimator: Any, data: ModelData, counts: Ints) -> tuple[Floats, ClassProfile]:
    """The ``Refit`` of a method that takes no weights: it gets each row as often as that was drawn."""
    rows = np.repeat(np.arange(len(counts)), counts)
    estimator.fit(data.X[rows], data.labels.codes[rows], **{name: part[rows] for name, part in data.study.items()})
    votes = np.zeros((len(counts), len(estimator.classes_)))
    np.add.at(votes, (rows, estimator.labels_), 1)
    drawn = np.flatnonzero(counts)
    posterior = votes[drawn] / counts[drawn, None]
    # It takes the distinct rows, since repeats would pass for rounding.
    return posterior, describe_classes(data.X[drawn], posterior, counts[drawn])


def as_evidence(counts: Floats | Ints) -> Floats:
    """Weights in proportion to ``counts`` that sum to the number of distinct rows drawn.

    The estimates follow the proportions. The BIC follows the sum too: were each copy a row of evidence, every clump of
    copies would pay for a component of its own.
    """
    return counts * (np.count_nonzero(counts) / counts.sum())


def jaccard_indices(first: Ints, second: Ints, n_first: int, n_second: int) -> Floats:
    """Each class of one partition against each of another: the rows in both, over the rows in either."""
    both = np.bincount(first * n_second + second, minlength=n_first * n_second).reshape(n_first, n_second)
    return both / np.maximum(both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both, 1)


def match_classes(overlap: Floats, n_known: int) -> tuple[Ints, Floats]:
    """Each class's partner in a refit, and their Jaccard index, which is 0 for a class left without one.

    A known class is its own partner. New classes pair off with new ones, for the largest total index.
    """
    new, partners = linear_sum_assignment(overlap[n_known:, n_known:], maximize=True)
    ours = np.append(np.arange(n_known), n_known + new)
    theirs = np.append(np.arange(n_known), n_known + partners)
    match = np.zeros(len(overlap), dtype=np.int64)
    match[ours] = theirs
    jaccard = np.zeros(len(overlap))
    jaccard[ours] = overlap[ours, theirs]
    return match, jaccard
