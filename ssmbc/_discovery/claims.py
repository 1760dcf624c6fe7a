"""Whether a class with few labels can claim a group: its labels may be all that anybody labeled of those rows.

A class that has just been named has a few labels and many rows. The search would draw a region around those labels, so
their absence from it proves nothing. What counts is whether the labeled rows are like the group's."""

import numpy as np
from scipy.special import ndtr

from ssmbc._numerics.discriminant import class_moments, whitening
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import indicators
from ssmbc._typing import Floats, Ints

MOST_LABELS = 12  # a class with more shows its rate, which the test of a gap allows for
FEWEST_LABELS = 3  # a class with fewer is held to the same distance, or it could claim any group
# Times as far out as a sample, that labels lie once an edge is drawn around them. With less, a class that was just
# named gets a twin, and with more a small class claims a new one beside it.
STRETCH = 1.6
CORE = 0.25  # the quantile of picked labels that counts: more is swayed by doubtful rows, and less by chance


def find_claim(embedding: Embedding, rows: Ints, classes: Ints, shares: Floats, is_random: bool) -> tuple[float, int]:
    """Return the largest p-value that a class's few labeled rows belong with ``rows``, and that class or -1.

    Unless the labels are a random sample, it is enough that some do: the others may be doubtful rows at its edge."""
    codes = np.flatnonzero(np.count_nonzero(shares, axis=0) <= MOST_LABELS)
    if not len(codes):
        return 0.0, -1
    samples = [np.flatnonzero(shares[:, code]) for code in codes]
    offsets = measure_offsets(embedding, rows, classes, samples, 1 / 2 if is_random else CORE)
    return float(ndtr(-offsets.min() / STRETCH)), int(codes[offsets.argmin()])


def measure_offsets(embedding: Embedding, rows: Ints, classes: Ints, samples: list[Ints], quantile: float) -> Floats:
    """Return for each of the ``samples`` a z-score of how far it lies to one side of ``rows``, by a ``quantile``.

    The spread within the ``classes`` sets the metric."""
    groups = classes + 1
    groups[rows] = 0
    means, covariance = class_moments(embedding, indicators(groups))
    points = (embedding.points - means[0]) @ whitening(covariance)
    return np.array([_offset(points[sample], points[rows], quantile) for sample in samples])


def _offset(sample: Floats, centered: Floats, quantile: float) -> float:
    """Each row is seen along the direction to its sample's other rows, or in any direction if it is the only one."""
    if len(sample) > 1:
        directions = sample.sum(axis=0) - sample
        seen, usual = (sample * directions).sum(axis=1), centered @ directions.T
    else:
        seen, usual = np.linalg.norm(sample, axis=1), np.linalg.norm(centered, axis=1, keepdims=True)
    distances = (seen - usual.mean(axis=0)) / (usual.std(axis=0) + 1e-9)
    return np.quantile(distances, quantile) * np.sqrt(max(len(sample), FEWEST_LABELS) / 2)  # each pair counts twice
