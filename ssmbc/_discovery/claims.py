"""Whether a class with few labels can claim a group: its labels may be all that anybody labeled of those rows.

A class that has just been named has a few labels and many rows. The search would draw a region around those labels, so
their absence from it proves nothing. What counts is whether the labeled rows are like the group's."""

import numpy as np
from scipy.special import gammaincc

from ssmbc._numerics.discriminant import class_moments, whitening
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import indicators
from ssmbc._typing import Floats, Ints

MOST_LABELS = 12  # a class with more shows its rate, which the test of a gap allows for
FEWEST_LABELS = 3  # a class with fewer is held to the same evidence for each label, or it could claim any group
SEARCH = 100  # the price of drawing an edge around the labels: less makes a second class of one that was just named


def chance_of_claim(embedding: Embedding, rows: Ints, classes: Ints, shares: Floats) -> float:
    """Return the largest p-value, among the classes with few labels, that their labeled rows are a sample of ``rows``.

    Each label is ranked among those rows, along the direction to its class's other labels, or by its distance if it is
    the only one. Fisher's (1925) method combines the ranks."""
    labels = [np.flatnonzero(share) for share in shares.T if np.count_nonzero(share) <= MOST_LABELS]
    if not labels:
        return 0.0
    return min(SEARCH * max(chances_of_samples(embedding, rows, classes, labels)), 1)


def chances_of_samples(embedding: Embedding, rows: Ints, classes: Ints, samples: list[Ints]) -> list[float]:
    """Return the p-value that each of the ``samples`` is drawn from the ``rows``, beside the other rows' ``classes``."""
    groups = classes + 1
    groups[rows] = 0
    means, covariance = class_moments(embedding, indicators(groups))
    points = (embedding.points - means[0]) @ whitening(covariance)
    return [_chance_of_sample(points[sample], points[rows]) for sample in samples]


def _chance_of_sample(sample: Floats, centered: Floats) -> float:
    if len(sample) > 1:
        directions = sample.sum(axis=0) - sample
        seen, usual = (sample * directions).sum(axis=1), centered @ directions.T
    else:
        seen, usual = np.square(sample).sum(axis=1), np.square(centered).sum(axis=1, keepdims=True)
    share_beyond = (np.count_nonzero(usual >= seen, axis=0) + 0.5) / (len(centered) + 1)
    count = max(len(sample), FEWEST_LABELS)
    return float(gammaincc(count, -count * np.log(share_beyond).mean()))
