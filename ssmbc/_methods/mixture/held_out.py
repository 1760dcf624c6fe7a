"""The mixture's predictions for labeled rows that it did not see, and the ensemble that they help to weigh."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._classify.ensemble import Ensemble
from ssmbc._classify.voters import FOLDS, TrainingLabels
from ssmbc._classify.voting import fit_ensemble
from ssmbc._data.dataset import LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._methods.mixture.classes import FoundClasses, as_known
from ssmbc._methods.mixture.model.em import START_SWEEPS, Fit, Problem
from ssmbc._methods.mixture.model.factors import Factors
from ssmbc._methods.mixture.model.gaps import learn_gaps
from ssmbc._methods.mixture.model.transformation import residualize
from ssmbc._typing import Bools, Floats, Ints


class Validation(NamedTuple):
    """What the labels add to a mixture, once they have been held out."""

    ensemble: Ensemble | None
    rows: Ints  # those with a label or a pseudo-label
    held_out: Floats  # their class probabilities without it
    factors: Factors  # fills gaps for the voters


def validate(found: FoundClasses, labels: LabelCodes, sample: Encoded, points: Floats, used: Ints) -> Validation:
    """Cross-validate a fit on the ``labels`` of ``sample``, which is these ``points`` on the coordinates ``used``."""
    fit, shares = _refer_to(found.fit, labels, sample), labels.shares()
    owner, is_labeled = fit.mixture.owner, labels.code >= 0
    probabilities = fit.out.resp @ np.eye(labels.n_classes)[owner]

    rows = found.representatives[is_labeled[found.representatives]]
    rows = rows[np.argsort(shares[rows].argmax(axis=1), kind="stable")]  # so that each fold has its share of a class
    folds = [rows[start::FOLDS] for start in range(min(FOLDS, len(rows)))]
    for fold, predicted in zip(folds, fit.problem.threads.map(lambda fold: _predict(fit, fold), folds), strict=True):
        probabilities[fold] = predicted

    weight = sample.weight / sample.weight[rows].mean()
    training = TrainingLabels(rows, shares[rows], weight[rows])
    allowed = _allowed_classes(sample, probabilities)
    stacking = fit_ensemble(points, used, training, probabilities, sample.blocks, weight, allowed)

    classes = np.where(is_labeled, shares.argmax(axis=1), stacking.classes)
    component = np.where(owner == classes[:, None], fit.out.resp, -1).argmax(axis=1)
    if len(found.representatives) < len(sample):
        sample, component = sample.take(found.representatives), component[found.representatives]
    factors = learn_gaps(sample, fit.problem.transformation.transform, component, len(owner), used)
    return Validation(stacking.ensemble, rows, stacking.held_out, factors)


def _allowed_classes(sample: Encoded, probabilities: Floats) -> Bools | None:
    """The classes that each row may have. Its label set counts only if the mixture puts it in a known class."""
    if sample.label_sets is None:
        return None
    n_known = sample.labels.n_classes
    is_bound = sample.label_sets.any(axis=1) & (probabilities.argmax(axis=1) < n_known)
    return np.pad(sample.label_sets, [(0, 0), (0, probabilities.shape[1] - n_known)]) | ~is_bound[:, None]


def _refer_to(fit: Fit, labels: LabelCodes, sample: Encoded) -> Fit:
    """The same parameters on the rows of ``sample``, where every class has labels or pseudo-labels."""
    residuals = fit.problem.residuals
    if len(residuals.x) != len(sample):
        residuals = residualize(sample, residuals.transformation)
    rules = replace(fit.problem.rules, model_labels=True, least_mass=0)
    return Problem(residuals, labels, sample.weight, rules, fit.problem.threads).resume(as_known(fit.mixture), 0)


def _predict(fit: Fit, fold: Ints) -> Floats:
    """The class probabilities of the ``fold``'s rows, from their features alone, after a short refit without them."""
    labels, weight, code = fit.problem.labels, fit.problem.weight.copy(), fit.problem.labels.code.copy()
    weight[fold], code[fold] = 0, -1
    others = fit.problem.but(labels=replace(labels, code=code), weight=weight)
    refit = others.fit(fit.mixture.copy(), fit.out.resp.copy(), START_SWEEPS, fit.out.precision)
    as_unlabeled = refit.out.resp[fold] @ np.eye(labels.n_classes)[fit.mixture.owner]
    from_features = as_unlabeled / (1 - refit.mixture.rate) + 1e-300
    return from_features / from_features.sum(axis=1, keepdims=True)
