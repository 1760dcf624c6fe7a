"""The mixture's predictions for labeled rows that it did not see, and the ensemble that they help to weigh."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._classify.ensemble import Ensemble
from ssmbc._classify.voting import FOLDS, fit_ensemble
from ssmbc._data.encoded import Encoded
from ssmbc._discovery.labeling import label_rates
from ssmbc._methods.mixture.classes import FoundClasses, as_known
from ssmbc._methods.mixture.model.em import Problem, classes_of, relevant_coordinates
from ssmbc._methods.mixture.model.factors import Factors
from ssmbc._methods.mixture.model.gaps import learn_gaps
from ssmbc._methods.mixture.model.transformation import residualize
from ssmbc._typing import Floats, Ints


class Validation(NamedTuple):
    """What the labels add to a mixture, once they have been held out."""

    ensemble: Ensemble | None
    rows: Ints  # those with a label or a pseudo-label
    held_out: Floats  # their class probabilities without it
    rate: Floats  # of labels, in each class
    factors: Factors  # fills gaps for the voters


def validate(found: FoundClasses, sample: Encoded) -> Validation | None:
    """Cross-validate a fit to ``sample``. There is nothing to tell for a single class, or a model without an ensemble."""
    fit, anchors, representatives, blocks = found.fit, found.training_labels, found.representatives, sample.blocks
    if anchors is None or classes_of(fit.mixture).max() == 0:
        return None
    mixture, threads, shares = as_known(fit.mixture), fit.problem.threads, anchors.shares()
    residuals = (
        fit.problem.residuals if len(fit.problem.x) == len(sample) else residualize(sample, fit.problem.transformation)
    )
    problem = Problem(
        residuals, anchors, sample.weight, replace(fit.problem.rules, model_labels=True, least_mass=0), threads
    )
    representatives, membership = np.arange(len(sample))[representatives], np.eye(anchors.n_classes)[mixture.owner]
    rows = representatives[anchors.code[representatives] >= 0]
    rows = rows[np.argsort(shares[rows].argmax(axis=1), kind="stable")]
    seen = problem.resume(mixture, 0)
    probabilities = seen.out.resp @ membership
    rate = label_rates(shares.sum(axis=0), (anchors.code < 0) @ probabilities)

    def predict(fold: Ints) -> Floats:
        weight, code = sample.weight.copy(), anchors.code.copy()
        weight[fold], code[fold] = 0, -1
        others = problem.but(labels=replace(anchors, code=code), weight=weight)
        refit = others.fit(mixture.copy(), seen.out.resp.copy(), 2, seen.out.precision)
        blind = refit.out.resp[fold] @ membership / (1 - refit.mixture.rate) + 1e-300
        return blind / blind.sum(axis=1, keepdims=True)

    folds = [rows[start::FOLDS] for start in range(min(FOLDS, len(rows)))]
    probabilities[np.concatenate([rows[:0], *folds])] = np.vstack([probabilities[:0], *threads.map(predict, folds)])
    used = relevant_coordinates(sample, fit)
    weight = sample.weight[rows] / np.maximum(shares[rows] @ rate, 1e-9)
    drawn = fit_ensemble(
        sample.points(fit.problem.transformation.transform, used),
        used,
        rows,
        shares[rows],
        weight,
        probabilities,
        blocks,
    )
    classes = np.where(anchors.code >= 0, shares.argmax(axis=1), drawn.classes)
    component = np.where(mixture.owner == classes[:, None], seen.out.resp, -1).argmax(axis=1)
    factors = learn_gaps(
        sample.take(representatives),
        fit.problem.transformation.transform,
        component[representatives],
        len(mixture.owner),
        used,
    )
    return Validation(drawn.ensemble, rows, drawn.held_out, rate, factors)
