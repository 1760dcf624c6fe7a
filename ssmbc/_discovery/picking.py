"""Whether the labeled rows were picked: do labels follow how clear a row is, or come in clumps, within their classes?

People label the rows that lie furthest from the other classes, the typical ones, or those beyond a gate. Each of these
is a score, and the model of who gets a label is a regression on the scores' ranks within the classes. Any other way of
choosing leaves labeled rows next to each other."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csr_array
from scipy.stats import rankdata

from ssmbc._numerics.discriminant import class_moments, discriminant, guess_classes
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.moments import group_means, indicators
from ssmbc._typing import Bools, Floats, Ints

MARGIN_SHRINK = 0.1  # of the discriminant that measures a row's margin: people see no thin directions


class Picking(NamedTuple):
    """The rows of the known classes, and what could have earned each a label."""

    labeled: Bools
    members: Floats  # rows x classes, by the features alone
    ranks: Floats  # rows x scores, from 0 to 1 within each class
    is_linked: csr_array  # rows x rows, 1 for neighbors

    @classmethod
    def of(cls, z: Floats, embedding: Embedding, classes: Ints, labeled: Bools, transitions: csr_array) -> "Picking":
        """Return the scores of rows in these ``classes``.

        A discriminant of all rows assigns them anew, or the labeled ones would look clear merely for being right."""
        members = indicators(guess_classes(embedding, indicators(classes)).argmax(axis=1))
        scores = _score_rows(z, embedding, members, labeled)
        is_linked = transitions.copy()
        is_linked.sum_duplicates()
        return cls(labeled, members, _rank_within(scores, members.argmax(axis=1)), is_linked.sign())

    def trend(self, rows: Bools) -> float:
        """Return the log likelihood ratio, among these ``rows``, for labels that rise with some of the scores.

        It is half the score statistic of a logistic regression with an intercept for each class, and slopes of 0 or
        more (Silvapulle and Silvapulle 1995)."""
        members, labeled = self.members[rows], self.labeled[rows].astype(float)
        rate = labeled - _center(labeled[:, None], members)[:, 0]
        sd = np.sqrt(np.maximum(rate * (1 - rate), 1e-12))
        residuals = (labeled - rate) / sd
        misfit = nnls(sd[:, None] * _center(self.ranks[rows], members), residuals)[1]
        return float(residuals @ residuals - misfit**2) / 2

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
    log_odds = points @ slopes + intercepts
    margin = (log_odds * members).sum(axis=1) - np.where(members, log_odds.min(), log_odds).max(axis=1)
    typical = -np.einsum("ij,ij->i", offsets, offsets)
    outward = np.einsum("ij,ij->i", offsets, means[classes])

    # A gate on the column that sets the class apart best.
    effects = group_means(z, members.astype(z.dtype)) - z.mean(axis=0)
    best = np.abs(effects).argmax(axis=1)[classes]
    own_gate = z[np.arange(len(z)), best] * np.sign(effects[classes, best])

    # A gate that all classes share. Its direction is taken from the other classes' labels, so it fits no row's own.
    leaning = (members.T * labeled) @ offsets
    ridge = (covariance.trace() / len(covariance) + 1e-12) * np.eye(len(covariance))
    direction = np.linalg.solve(covariance + ridge, (leaning.sum(axis=0) - leaning).T).T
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
