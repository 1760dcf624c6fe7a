"""Choosing what EM holds fixed, given its posteriors: the transformation, the tails and each component's class."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from ssmbc._data.encoded import Encoded
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._methods.mixture.model.parents import choose_parents
from ssmbc._methods.mixture.model.transformation import Transformation, plain_transformation
from ssmbc._typing import Floats, Ints

CLEAR_GAIN = 0.5  # per row, from which transforms need no rival: more tries one on more tables, in more time
TAILS = np.array([60.0, 30.0, 15.0, 8.0, 5.0, 3.0])  # the choices of degrees of freedom
SCALE_STEPS = 3  # of EM, for the common scale under each choice
LEAST_DISTANCE = 1e-3  # keeps a row at its component's mean from ruling the geometric mean that EM starts from


def choose_transformations(data: Encoded, resp: Floats, precision: Floats) -> list[Transformation]:
    """The transformations to try. A transform can bend a straight relation, so weak ones compete with none at all."""
    plain = plain_transformation(data.columns)
    transform, floor, gain = data.choose_transforms(resp.argmax(axis=1))
    transformed = choose_parents(data, replace(plain, transform=transform, floor=floor), resp, precision)
    if 0 < gain < CLEAR_GAIN * len(data):
        rival = choose_parents(data, plain, resp, precision)
        if transform[rival.is_related].any():
            return [transformed, rival]
    return [transformed]


def choose_tails(fit: Fit) -> float:
    """The degrees of freedom that the BIC prefers, each with its best common scale s; infinite for normal tails.

    A row with p values, at the squared distance d from its component, has under a t distribution the log density
    log Γ((nu + p) / 2) - log Γ(nu / 2) - p log(nu s) / 2 - (nu + p) log(1 + d / (nu s)) / 2, up to a constant."""
    residuals, distance, weight = fit.problem.residuals, fit.out.distance, fit.problem.weight
    p = residuals.count_observed() if residuals.gaps.any() else np.array([residuals.x.shape[1]])
    n_values, nu = (weight * p).sum(), TAILS[:, None]
    if n_values == 0 or not distance.any():
        return np.inf
    normal_loglik = -0.5 * n_values * (1 + np.log(2 * weight @ distance / n_values))

    typical = np.exp(weight @ np.log(distance + LEAST_DISTANCE) / weight.sum())
    scale = np.full_like(nu, typical * weight.sum() / n_values)
    for _ in range(SCALE_STEPS):
        precision = weight * (nu + p) / (nu + distance / scale)
        scale = (precision @ distance / (precision * p).sum(axis=1))[:, None]
    constant = gammaln((nu + p) / 2) - gammaln(nu / 2) - p / 2 * np.log(nu * scale)
    loglik = (constant - (nu + p) / 2 * np.log1p(distance / (scale * nu))) @ weight
    return float(TAILS[loglik.argmax()]) if loglik.max() - normal_loglik > 0.5 * np.log(weight.sum()) else np.inf


def choose_owners(fit: Fit) -> Ints:
    """Each component's class: the one with most of its labels, by more than one, unless its own has no other."""
    owner, labels = fit.mixture.owner.copy(), fit.problem.labels
    if (owner < 0).any() or len(owner) == labels.n_classes:
        return owner
    labeled = np.flatnonzero(labels.code >= 0)
    counts = fit.out.resp[labeled].T @ labels.take(labeled).shares()
    for k in np.flatnonzero(counts.max(axis=1) > counts[np.arange(len(owner)), owner] + 1):
        if np.count_nonzero(owner == owner[k]) > 1:
            owner[k] = counts[k].argmax()
    return owner
