"""The mixture's predictions for labeled rows that it did not see, and the ensemble that they help to weigh."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._classify.ensemble import Ensemble
from ssmbc._classify.voting import FOLDS, fit_ensemble
from ssmbc._discovery.blocks import Blocks
from ssmbc._discovery.labeling import label_rates
from ssmbc._methods.mixture.classes import as_known
from ssmbc._methods.mixture.model.em import Fit, Problem
from ssmbc._methods.mixture.model.factors import Factors
from ssmbc._methods.mixture.model.gaps import learn_gaps
from ssmbc._methods.mixture.model.points import choose_coordinates
from ssmbc._methods.mixture.model.sample import LabelCodes, Sample
from ssmbc._methods.mixture.model.transformation import residualize
from ssmbc._typing import Floats, Ints


class Validated(NamedTuple):
    """An ensemble, the labeled rows and pseudo-labels with their held-out probabilities, each class's rate of labels, and
    the factor model that fills gaps for the voters."""

    ensemble: Ensemble | None
    rows: Ints
    held_out: Floats
    rate: Floats
    factors: Factors


def validate(fit: Fit, sample: Sample, anchors: LabelCodes, representatives: Ints | slice, blocks: Blocks) -> Validated:
    """Cross-validate ``fit`` on the labels and pseudo-labels of the ``representatives`` among ``sample``."""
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
    used = choose_coordinates(sample, fit)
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
    return Validated(drawn.ensemble, rows, drawn.held_out, rate, factors)
