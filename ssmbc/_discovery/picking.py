"""Whether the labeled rows were picked: do labels follow how clear a row is, or come in clumps, within their classes?

People label the rows that lie furthest from the other classes, the typical ones, those beyond a gate, or those of
some depth. Each of these is a score, and so is their blend that best predicts a label. In the model of who gets a
label, the rows of each class that rank below a cut on one score are mostly skipped. Any other way of choosing leaves
labeled rows next to each other.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csr_array
from scipy.special import expit
from scipy.stats import rankdata

from ssmbc._discovery.label_gap import GapTest
from ssmbc._discovery.regions import Regions
from ssmbc._numerics.discriminant import class_moments, discriminant, guess_classes
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import group_means, indicators
from ssmbc._typing import Bools, Floats, Ints

MARGIN_SHRINK = 0.1  # of the discriminant that measures a row's margin: people see no thin directions
CUTS = np.array([0.1, 0.3, 0.5])  # shares of a class that may be skipped; a finer grid does no better
BLUR = 0.12  # of a cut, in those shares, since our scores are not quite the expert's: less misses more picking
SKIPPED = 0.92  # of its chance of a label, which a row far below the cut loses


class Picking(NamedTuple):
    """The rows of the known classes, and what could have earned each a label."""

    labeled: Bools
    members: Floats  # rows x the sets that share a rate of labels: the classes, by the features alone
    skipped: Regions  # one for each score and cut
    is_linked: csr_array  # rows x rows, 1 for neighbors

    @classmethod
    def of(
        cls,
        z: Floats,
        embedding: Embedding,
        classes: Ints,
        labeled: Bools,
        transitions: csr_array,
        depths: Floats | None = None,
    ) -> "Picking":
        """Return the scores of rows in these ``classes``. A gate may be on any column of ``z``.

        A discriminant of all rows assigns them anew, or the labeled ones would look clear merely for being right."""
        classes = np.unique(guess_classes(embedding, indicators(classes)).argmax(axis=1), return_inverse=True)[1]
        members = indicators(classes)
        scores = _score_rows(z, embedding, members, labeled)
        ranks = _rank_within(scores if depths is None else np.column_stack([scores, depths, -depths]), classes)
        blend = ranks @ nnls(_center(ranks, members), _center(labeled[:, None] * 1.0, members)[:, 0])[0]
        ranks = np.vstack([ranks.T, _rank_within(blend[:, None], classes).T])
        skipped = SKIPPED * expit((CUTS[:, None, None] - ranks) / BLUR).reshape(-1, len(classes))
        is_linked = transitions.copy()
        is_linked.sum_duplicates()
        return cls(labeled, members, Regions(skipped, np.full(len(skipped), -np.log(len(skipped)))), is_linked.sign())

    def within(self, strata: Ints) -> "Picking":
        """Return the same with a rate for each class in each of these strata."""
        return self._replace(members=indicators(self.members.argmax(axis=1) * (strata.max() + 1) + strata))

    def trend(self, rows: Bools) -> float:
        """Return the log Bayes factor, among these ``rows``, for labels that avoid the low end of some score.

        It is the evidence of a gap, as for a new class, and each class has its own rate."""
        test = GapTest(self.skipped, self.labeled, rows, self.members.argmax(axis=1))
        return float(np.logaddexp.reduce(test.evidence))

    def clumping(self, rows: Bools) -> tuple[float, float]:
        """Return how many neighbors share a row's lot beyond chance, among these ``rows``, and its standard error.

        For residuals s of having a label, that is the sum of s_i s_j over all pairs of neighbors, over the sum of
        s_i^2 (Moran 1950). It is the design effect less 1, and so m - 1 if rows are labeled m at a time."""
        residuals = _center((self.labeled & rows)[:, None] * 1.0, self.members * rows[:, None])[:, 0]
        squares = np.square(residuals)
        total = squares.sum() + 1e-9
        error = np.sqrt(2 * squares @ (self.is_linked @ squares))
        return float(residuals @ (self.is_linked @ residuals) / total), float(error / total)


def _score_rows(z: Floats, embedding: Embedding, members: Floats, labeled: Bools) -> Floats:
    """Return rows x five ways in which a row can be a likely one to label."""
    points, classes = embedding.points, members.argmax(axis=1)
    means, covariance = class_moments(embedding, members)
    offsets = points - means[classes]

    slopes, intercepts = discriminant(means, covariance, MARGIN_SHRINK)
    log_odds = points @ slopes + intercepts + np.log(members.sum(axis=0))
    margin = (log_odds * members).sum(axis=1) - np.where(members, log_odds.min(), log_odds).max(axis=1)
    typical = -np.einsum("ij,ij->i", offsets, offsets)
    outward = np.einsum("ij,ij->i", offsets, means[classes])

    # A gate on the column that sets the class apart best.
    effects = group_means(z, members.astype(z.dtype)) - z.mean(axis=0)
    best = np.abs(effects).argmax(axis=1)[classes]
    own_gate = z[np.arange(len(z)), best] * np.sign(effects[classes, best])

    # A gate that all classes share. Its direction is taken from the other classes' labels, so it fits no row's own.
    leaning = (members.T * labeled) @ offsets
    direction = discriminant(leaning.sum(axis=0) - leaning, covariance, shrink=1)[0].T
    common_gate = np.einsum("ij,ij->i", offsets, direction[classes])

    scores = np.column_stack([margin, typical, outward, own_gate, common_gate])
    return scores if len(means) > 1 else typical[:, None]


def _rank_within(scores: Floats, classes: Ints) -> Floats:
    """Return each score's rank within the row's class, as a share."""
    ranks = np.empty_like(scores)
    for code in range(classes.max() + 1):
        rows = classes == code
        ranks[rows] = (rankdata(scores[rows], axis=0) - 0.5) / rows.sum()
    return ranks


def _center(values: Floats, members: Floats) -> Floats:
    """Return the values less their class's mean."""
    return values - members @ group_means(values, members)
