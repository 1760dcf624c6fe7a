"""Who gets a label if there is no new class: every row alike, unless the labels themselves say otherwise.

A class may have a rate of its own, and labels may favor typical rows, or lean away from one side. Each of these is
judged on the rows outside the region that is being tested, so that a real class cannot explain itself away."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logit, xlogy

from ssmbc._numerics.discriminant import class_moments, whitening
from ssmbc._numerics.embedding import Embedding
from ssmbc._typing import Bools, Floats, Ints

OWN_RATE = 0.1  # the prior chance that a class is labeled at a rate of its own: more misses more small classes
NEWTON_STEPS = 8  # of the logistic regression: fewer stop short of a steep trend


class Labeling(NamedTuple):
    """A model of which rows have a label. The number of labels in each stratum is taken as given."""

    tilt: Floats  # per row: its chance, up to a factor for each stratum; 0 for a row that is left out
    stratum: Ints  # per row: 0 for the classes that share a rate, and another number for each of the others
    log_ratio: float = 0.0  # the log likelihood ratio of the strongest trend, even one too weak for the model

    @property
    def is_even(self) -> bool:
        """Whether every row has the same chance."""
        return not self.stratum.any() and bool(np.isin(self.tilt, (0, 1)).all())


def model_labeling(embedding: Embedding, classes: Ints, shares: Floats, counted: Bools, region: Floats) -> Labeling:
    """Return the model for the ``counted`` rows in these guessed ``classes``, as it shows outside a soft region."""
    labeled = shares.sum(axis=1) > 0
    members = np.eye(shares.shape[1])[classes]
    outside = np.maximum(1 - region, 0) * counted
    n_labeled, n_unlabeled = (outside * labeled) @ members, (outside * ~labeled) @ members
    has_own_rate = _has_own_rate(n_labeled, n_unlabeled) | _is_quota(shares.sum(axis=0), n_unlabeled)
    stratum = np.where(has_own_rate, has_own_rate.cumsum(), 0)[classes]

    trends, weight = _propose_trends(embedding, classes, outside, region * counted)
    tilt, log_ratio = _fit_tilt(trends, classes, labeled, weight)
    return Labeling(tilt * counted, stratum, log_ratio)


def label_rates(n_labeled: Floats, n_unlabeled: Floats) -> Floats:
    """Return each class's rate of labels: the common one, unless its counts show one of its own."""
    sizes = n_labeled + n_unlabeled
    own = _has_own_rate(n_labeled, n_unlabeled)
    common_rate = n_labeled[~own].sum() / max(sizes[~own].sum(), 1e-9)
    return np.where(own, n_labeled / np.maximum(sizes, 1e-9), common_rate)


def _has_own_rate(n_labeled: Floats, n_unlabeled: Floats) -> Bools:
    """Return which classes more probably have a rate of their own, with a uniform prior, than the common rate.

    The common rate is the likeliest among the classes' rates and the table's."""
    sizes = n_labeled + n_unlabeled
    if np.count_nonzero(sizes) < 2:
        return np.zeros(len(sizes), dtype=bool)
    rates = np.append(n_labeled / np.maximum(sizes, 1e-9), n_labeled.sum() / sizes.sum())[:, None]
    if_common = xlogy(n_labeled, rates) + xlogy(n_unlabeled, 1 - rates)  # rates x classes
    if_own = betaln(n_labeled + 1, n_unlabeled + 1) + logit(OWN_RATE)
    likeliest = np.logaddexp(if_common, if_own).sum(axis=1).argmax()
    return if_own > if_common[likeliest]


def _is_quota(n_labeled: Floats, n_unlabeled: Floats) -> bool:
    """Return whether the labels were more probably dealt to the classes in equal shares than by their sizes."""
    sizes = n_labeled + n_unlabeled
    log_ratio = -xlogy(n_labeled, sizes / sizes.mean()).sum()
    return bool(log_ratio + logit(OWN_RATE) > 0)


def _propose_trends(embedding: Embedding, classes: Ints, outside: Floats, region: Floats) -> tuple[Floats, Floats]:
    """Return two scores of each row that labels may shun, and the weight of each row in judging that.

    One is the row's distance from its class's mean. The other is its offset in the direction from the class that gives
    the region most rows to the region. The classes that give it more than their share count only on their far side."""
    members = np.eye(classes.max() + 1)[classes]
    means, covariance = class_moments(embedding, members * outside[:, None])
    white = whitening(covariance)
    residuals = (embedding.points - means[classes]) @ white
    center = region @ embedding.points / max(region.sum(), 1e-9)
    toward = (center - means) @ white
    toward /= np.maximum(np.linalg.norm(toward, axis=1, keepdims=True), 1e-12)

    given = region @ members
    trends = np.array([np.linalg.norm(residuals, axis=1), residuals @ toward[given.argmax()]])
    faces_region = (given >= given.mean())[classes] & (np.einsum("ij,ij->i", residuals, toward[classes]) > 0)
    return trends, outside * ~faces_region


def _fit_tilt(trends: Floats, classes: Ints, labeled: Bools, weight: Floats) -> tuple[Floats, float]:
    """Return each row's chance of a label under the trend that labels shun most, and the strongest trend's z^2 / 2.

    The model is logit P(label) = intercept of the class + slope * trend, and z is the score test of the slope.
    Every chance is 1 unless z is below -sqrt(2 log n), which the least of n normal values seldom is."""
    members = np.eye(classes.max() + 1)[classes]
    sizes = weight @ members
    trends = trends - ((trends * weight) @ members / np.maximum(sizes, 1e-9))[:, classes]
    rate = ((weight * labeled) @ members + 0.5) / (sizes + 1)  # with Jeffreys's prior
    information = np.square(trends) @ (weight * (rate * (1 - rate))[classes])
    z = trends @ (weight * labeled) / np.sqrt(information + 1e-9)
    log_ratio = float(np.square(z).max() / 2)
    if z.min() > -np.sqrt(2 * np.log(len(classes))):
        return np.ones(len(classes)), log_ratio

    # Newton's steps take the slope and the intercepts in turn. The 1 keeps a step finite if the trend parts the rows.
    trend = trends[z.argmin()]
    intercepts, slope = logit(rate), 0.0
    for _ in range(NEWTON_STEPS):
        chance = expit(intercepts[classes] + slope * trend)
        slope += weight * (labeled - chance) @ trend / (weight * chance * (1 - chance) @ trend**2 + 1)
        chance = expit(intercepts[classes] + slope * trend)
        intercepts += weight * (labeled - chance) @ members / (weight * chance * (1 - chance) @ members + 1)
    return np.maximum(expit(np.median(intercepts) + slope * trend), 1e-9), log_ratio
