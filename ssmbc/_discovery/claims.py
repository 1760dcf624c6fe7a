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
# The price of drawing an edge around the labels. With less, a class that was just named gets a twin, and with more a
# small class claims a new one beside it.
SEARCH = 100


def find_claim(embedding: Embedding, rows: Ints, classes: Ints, shares: Floats, is_random: bool) -> tuple[float, int]:
    """Return the largest p-value that a class's few labeled rows are a sample of ``rows``, and that class or -1.

    Unless the labels are a random sample, it is enough that some are: the others may be doubtful rows at its edge."""
    codes = np.flatnonzero(np.count_nonzero(shares, axis=0) <= MOST_LABELS)
    if not len(codes):
        return 0.0, -1
    chances = []
    for ranks in rank_among(embedding, rows, classes, [np.flatnonzero(shares[:, code]) for code in codes]):
        of_core = 0 if is_random else combine_ranks(np.sort(ranks)[-FEWEST_LABELS:])
        chances.append(max(SEARCH * combine_ranks(ranks), of_core))
    return min(max(chances), 1), int(codes[np.argmax(chances)])


def rank_among(embedding: Embedding, rows: Ints, classes: Ints, samples: list[Ints]) -> list[Floats]:
    """Return for each row of each of the ``samples`` the share of ``rows`` that lie further out.

    That is along the direction to its sample's other rows, or in any direction if it is the only one. The spread within
    the ``classes`` sets the metric."""
    groups = classes + 1
    groups[rows] = 0
    means, covariance = class_moments(embedding, indicators(groups))
    points = (embedding.points - means[0]) @ whitening(covariance)
    return [_share_beyond(points[sample], points[rows]) for sample in samples]


def combine_ranks(ranks: Floats) -> float:
    """Return the p-value that rows with these ranks are a random sample, by Fisher's method."""
    count = max(len(ranks), FEWEST_LABELS)
    return float(gammaincc(count, -count * np.log(ranks).mean()))


def _share_beyond(sample: Floats, centered: Floats) -> Floats:
    if len(sample) > 1:
        directions = sample.sum(axis=0) - sample
        seen, usual = (sample * directions).sum(axis=1), centered @ directions.T
    else:
        seen, usual = np.square(sample).sum(axis=1), np.square(centered).sum(axis=1, keepdims=True)
    return (np.count_nonzero(usual >= seen, axis=0) + 0.5) / (len(centered) + 1)
