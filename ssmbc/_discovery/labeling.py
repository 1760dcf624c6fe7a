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
NEWTON_STEPS = 8


class Labeling(NamedTuple):
    """A model of which rows have a label."""

    tilt: Floats  # per row: its chance, up to a factor for each stratum; 0 for a row that is left out
    stratum: Ints  # per row: 0 for the classes that share a rate, and another number for each of the others
    lean: float = 0.0  # the log likelihood ratio of the strongest trend in the labels, even one too weak for the model

    @property
    def is_even(self) -> bool:
        """Whether every row has the same chance."""
        return not self.stratum.any() and bool(np.isin(self.tilt, (0, 1)).all())


def model_labeling(embedding: Embedding, classes: Ints, shares: Floats, counted: Bools, region: Floats) -> Labeling:
    """The model for the ``counted`` rows, with these guessed ``classes``, as far as it shows outside a soft region."""
    labeled, outside = shares.sum(axis=1) > 0, np.maximum(1 - region, 0) * counted
    n_labeled, n_unlabeled = np.array([outside * labeled, outside * ~labeled]) @ np.eye(shares.shape[1])[classes]
    own = _own_rates(n_labeled, n_unlabeled) | _is_quota(shares.sum(axis=0), n_unlabeled)
    tilt, lean = _fit_tilt(embedding, classes, labeled, outside, region * counted)
    return Labeling(tilt * counted, (own * own.cumsum())[classes], lean)


def rows_per_choice(neighbors: Ints, labeled: Bools, inside: Bools | None = None) -> float:
    """How many rows get or miss their labels together: 1, unless labels come in clumps, as loose replicates' do.

    It is the excess of labels among a labeled row's nearest ``neighbors``, over those among the next nearest.
    Rows that touch those ``inside`` a region are left out, since a new class is a clump without labels too."""
    half, around = neighbors.shape[1] // 2, neighbors[labeled]
    around = around if inside is None else around[~inside[around].any(axis=1)]
    near, beyond = labeled[around[:, :half]].sum(axis=1), labeled[around[:, -half:]].sum(axis=1)
    excess = near - beyond
    if excess.sum() <= np.sqrt(2 * np.log(len(labeled)) * np.square(excess).sum()):
        return 1.0
    return float(1 + excess.mean() / (1 - labeled.mean()))


def exposure(stands_for: Ints, labeled: Bools) -> Floats:
    """Each row's relative chance of a label, if it stands for several rows and has one whenever any of them does."""
    size = np.log2(stands_for).round().astype(np.int64)
    return ((np.bincount(size, labeled) + 1) / (np.bincount(size) + 1 / labeled.mean()))[size]


def label_rates(n_labeled: Floats, n_unlabeled: Floats) -> Floats:
    """Each class's rate of labels: the common one, unless its counts show one of its own."""
    own, sizes = _own_rates(n_labeled, n_unlabeled), n_labeled + n_unlabeled
    return np.where(own, n_labeled / np.maximum(sizes, 1e-9), n_labeled[~own].sum() / max(sizes[~own].sum(), 1e-9))


def _own_rates(n_labeled: Floats, n_unlabeled: Floats) -> Bools:
    """Given each class's counts, those that are labeled at a rate of their own, beside the most probable common one."""
    if np.count_nonzero(sizes := n_labeled + n_unlabeled) < 2:
        return np.zeros(len(sizes), dtype=bool)
    rate = (np.append(n_labeled, n_labeled.sum()) / np.maximum(np.append(sizes, sizes.sum()), 1e-9))[:, None]
    common = xlogy(n_labeled, rate) + xlogy(n_unlabeled, 1 - rate)
    alone = betaln(n_labeled + 1, n_unlabeled + 1) + logit(OWN_RATE)
    return alone > common[np.logaddexp(common, alone).sum(axis=1).argmax()]


def _is_quota(n_labeled: Floats, n_unlabeled: Floats) -> bool:
    """Whether every class got about as many labels as the others, rather than its share by size."""
    sizes = n_labeled + n_unlabeled
    return bool(-xlogy(n_labeled, sizes / sizes.mean()).sum() > -logit(OWN_RATE))


def _fit_tilt(
    embedding: Embedding, classes: Ints, labeled: Bools, outside: Floats, region: Floats
) -> tuple[Floats, float]:
    """Each row's chance of a label, from the trend that the side away from the region shows best; 1 if none does.

    Also the strength of the strongest trend, in either direction."""
    shares = np.eye(classes.max() + 1)[classes]
    means, covariance = class_moments(embedding, shares * outside[:, None])
    white = whitening(covariance)
    residuals, gives = (embedding.points - means[classes]) @ white, region @ shares
    toward = (region @ embedding.points / max(region.sum(), 1e-9) - means) @ white
    toward /= np.maximum(np.linalg.norm(toward, axis=1, keepdims=True), 1e-12)
    nearness = np.einsum("ij,ij->i", residuals, toward[classes]) * (gives >= gives.mean())[classes]
    trends = np.array([np.linalg.norm(residuals, axis=1), residuals @ toward[gives.argmax()], nearness])
    weight = outside * (nearness <= 0)
    sizes = weight @ shares
    trends -= ((trends * weight) @ shares / np.maximum(sizes, 1e-9))[:, classes]
    rate = ((weight * labeled) @ shares + 0.5) / (sizes + 1)
    z = trends @ (weight * labeled) / np.sqrt((trends * trends) @ (weight * (rate * (1 - rate))[classes]) + 1e-9)
    lean = float(np.square(z).max() / 2)
    if z.min() > -np.sqrt(2 * np.log(len(classes))):
        return np.ones(len(classes)), lean
    trend, level, slope = trends[z.argmin()], logit(rate), 0.0
    for _ in range(NEWTON_STEPS):
        chance = expit(level[classes] + slope * trend)
        slope += weight * (labeled - chance) @ trend / (weight * chance * (1 - chance) @ trend**2 + 1)
        chance = expit(level[classes] + slope * trend)
        level += (weight * (labeled - chance)) @ shares / ((weight * chance * (1 - chance)) @ shares + 1)
    return np.maximum(expit(np.median(level) + slope * trend), 1e-9), lean
