"""One step of the bootstrap: draw row weights, refit, and match the classes to those of the fit."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone

from ssmbc._data import Labels, ModelData
from ssmbc._data.numeric.columns import survey_columns
from ssmbc._data.units import find_units
from ssmbc._describe.profile import RELEVANT_FROM, ClassProfile, profile_classes
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._runtime.convergence import inner_fits
from ssmbc._runtime.threads import Threads
from ssmbc._saving import Omitted
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import OptionError

DISSOLVED = 0.5
"""Hennig (2007) calls a cluster dissolved in a resample where its Jaccard index is no higher."""


class Draw(NamedTuple):
    """A refit. Each array runs over the classes of the original fit, and is NaN or false for one that was not found."""

    jaccard: Floats
    is_found: Bools
    proportion: Floats
    mean: Floats
    sd: Floats
    is_relevant: Bools
    n_new_classes: int
    converged: bool


@dataclass(frozen=True, eq=False)
class Resampler:
    """What a worker needs for any refit. Call it with a seed."""

    estimator: Any  # not fitted
    X: Floats
    labels: Labels
    assigned: Ints  # each row's class in the original fit
    n_classes: int
    units: Ints  # rows with the same number are drawn together
    study: dict[str, np.ndarray]  # the other arguments of the estimator's fit

    @classmethod
    def of(cls, fitted: Any, data: ModelData) -> "Resampler":
        """The resampler of a fitted estimator. Rows that depend on each other are drawn as one."""
        quiet = {"n_jobs": 1, "random_state": None} | ({"progress": False} if hasattr(fitted, "progress") else {})
        estimator = clone(fitted).set_params(**quiet)
        for name, value in estimator.get_params().items():
            if isinstance(value, Omitted):
                raise OptionError(
                    f"The option {name} (a {value.description}) was left out when this fit was saved, and a refit "
                    f"needs it. Put it back with res.estimator.set_params({name}=...)."
                )
        X, labels = data.unadjusted, data.labels
        units = find_units(X, data.groups, labels.codes)
        return cls(estimator, X, labels, fitted.labels_, len(fitted.classes_), units, data.study)

    def __call__(self, seed: int) -> Draw:
        weight = self.draw_weights(np.random.default_rng(seed)) * self.study.get("sample_weight", 1)
        estimator = clone(self.estimator).set_params(random_state=seed)
        refit = self._refit_weighted if isinstance(estimator, SubspaceMixture) else self._refit_drawn
        with inner_fits():
            posterior, profile = refit(estimator, weight)
        is_drawn, n_known = weight > 0, len(self.labels.classes)
        overlap = jaccard_indices(self.assigned[is_drawn], posterior.argmax(axis=1), self.n_classes, posterior.shape[1])
        match, jaccard = match_classes(overlap, n_known)
        is_found = (np.arange(self.n_classes) < n_known) | (jaccard > DISSOLVED)
        proportion = np.average(posterior, axis=0, weights=weight[is_drawn])[match]
        mean, sd = (np.where(is_found[:, None], moment[match], np.nan) for moment in (profile.mean, profile.sd))
        is_relevant = is_found[:, None] & (profile.relevance[match] >= RELEVANT_FROM)
        n_new = posterior.shape[1] - n_known
        proportion[~is_found] = np.nan
        return Draw(jaccard, is_found, proportion, mean, sd, is_relevant, n_new, bool(estimator.converged_))

    def draw_weights(self, rng: np.random.Generator) -> Ints:
        """How often each row is drawn. A known class whose labeled rows were all missed gets one of them back."""
        n_units, labels = self.units.max() + 1, self.labels
        counts, counted = (
            np.bincount(rng.integers(n_units, size=n_units), minlength=n_units),
            self.study.get("sample_weight", 1) > 0,
        )
        for code in range(len(labels.classes)):
            is_labeled = (labels.codes == code) & counted
            if labels.probabilities is not None and not is_labeled.any():
                is_labeled = (labels.probabilities[:, code] > 0) & counted
            if not counts[self.units[is_labeled]].any():
                counts[rng.choice(self.units[is_labeled])] = 1
        if np.count_nonzero(counts) < min(n_units, 2):
            counts[rng.choice(np.flatnonzero(counts == 0))] = 1
        return counts[self.units]

    def _refit_weighted(self, estimator: SubspaceMixture, weight: Ints) -> tuple[Floats, ClassProfile]:
        """The posteriors of the rows that were drawn, and the classes' profile."""
        estimator.fit(self.X, self.labels.codes, **self.study | {"sample_weight": weight})
        return estimator.posterior_[weight > 0], estimator.profile_

    def _refit_drawn(self, estimator: Any, weight: Ints) -> tuple[Floats, ClassProfile]:
        """The same for a method with no profile. One that takes no weights gets each row as often as it was drawn."""
        counts, X, codes = weight[weight > 0], self.X[weight > 0], self.labels.codes[weight > 0]
        groups = self.study["groups"][weight > 0] if "groups" in self.study else None
        if hasattr(estimator, "_fit_weighted"):
            estimator._fit_weighted(X, codes, as_evidence(counts))
            posterior = estimator.posterior_
        else:
            estimator.fit(
                np.repeat(X, counts, axis=0),
                np.repeat(codes, counts),
                **({} if groups is None else {"groups": np.repeat(groups, counts)}),
            )
            posterior = np.zeros((len(X), len(estimator.classes_)))
            np.add.at(posterior, (np.repeat(np.arange(len(X)), counts), estimator.labels_), 1)
            posterior /= counts[:, None]
        survey = survey_columns(X, {}, True, Threads())  # of distinct rows, since repeats would pass for rounding
        return posterior, profile_classes(X, posterior, as_evidence(counts), survey, Threads())


def as_evidence(counts: Ints) -> Floats:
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
    ours, theirs = (
        np.append(np.arange(n_known), n_known + new)
        for new in linear_sum_assignment(overlap[n_known:, n_known:], maximize=True)
    )
    match, jaccard = np.zeros(len(overlap), dtype=np.int64), np.zeros(len(overlap))
    match[ours], jaccard[ours] = theirs, overlap[ours, theirs]
    return match, jaccard
