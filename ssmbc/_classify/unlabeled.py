"""What the unlabeled rows add to the votes: how far each class reaches, and how sure they can be of it.

Voters that learn from labels alone give a class with three labels the rows next to those three. And if the labeled
rows are the easy ones, the voters are right on all of them, and too sure of the rest. The graph of nearest neighbors
holds the labeled and the unlabeled rows alike, and so shows both faults."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from ssmbc._classify.voters import TrainingLabels
from ssmbc._numerics.sampling import balancing_labels, stratified_sample
from ssmbc._numerics.walks import NEIGHBORS, count_visits, weigh_links
from ssmbc._typing import Bools, Floats, Ints

GRAPH_ROWS = 1000  # a sample stands for more: a larger one sees smaller classes, and costs time as its square
WALK_STEPS = 20  # more carry a label further along its class, and cost time in proportion
LEAST_VISITS = 0.02  # of an even spread's: added to every class's, so that the votes decide where no walk arrives
WALK_POWER, VOTE_POWER = 2.0, 0.35  # the more the walks count, the further a class with few labels reaches
FEW_LABELS = 10  # the model itself squeezes a class that has no more than about so many
SIZE_ERROR = 0.5  # of the log of a class's estimated size: with less, such errors pass for rates of labels that differ
ERRORS_PER_DISCORD = 1.5  # more than 1, since rows that are wrong together agree with their neighbors
LEAST_FACTOR = 0.1  # of the votes: at 0, every class would be as likely as any other


def choose_linked(labels: TrainingLabels, n_rows: int) -> Ints:
    """The rows of the graph. A class with few labels has all of them there."""
    strata = np.zeros(n_rows, dtype=np.int64)
    strata[labels.rows] = 1 + labels.shares.argmax(axis=1)
    return stratified_sample(strata, GRAPH_ROWS, NEIGHBORS, balancing_labels)


def lack_of_labels(n_labeled: Floats, n_unlabeled: Floats) -> Floats:
    """For each class, the log of its rows for each label, less the median class's, as far as that is no error.

    Where all classes have few labels, a model can misjudge their sizes many times over."""
    lack = np.log1p(n_unlabeled / (n_labeled + 1e-9))
    return _shrink(lack - np.median(lack), SIZE_ERROR * max(FEW_LABELS / n_labeled.mean(), 1) ** 2)


@dataclass(frozen=True)
class Graph:
    """Some rows with their nearest neighbors. Its methods take the votes' scores of those rows, as rows x classes."""

    neighbors: Ints  # as ``link_rows`` gives them
    given: Floats  # the labels, as rows x classes with all 0 where there is none

    @property
    def is_free(self) -> Bools:
        """Which rows have no label."""
        return self.given.sum(axis=1) == 0

    def guess(self, scores: Floats, n_labeled: Floats, n_unlabeled: Floats) -> Floats:
        """The unlabeled rows' class probabilities, given the table's rows in each class by the model.

        They are proportional to  size * visits^WALK_POWER * softmax(scores + lack of labels)^VOTE_POWER."""
        lack = lack_of_labels(n_labeled, n_unlabeled)
        squeezed = np.maximum(lack, 0) * FEW_LABELS / (FEW_LABELS + n_labeled)
        log_sizes = np.log(n_labeled + 1e-9) + lack + squeezed
        log_odds = log_sizes + WALK_POWER * np.log(self.visits() + LEAST_VISITS) + VOTE_POWER * (scores + lack)
        return softmax(log_odds[self.is_free], axis=1)

    def visits(self) -> Floats:
        """How often random walks from each class's labels come to each row, over how often if they spread evenly.

        Every class sends out as many walkers, however many labels it has, as in Poisson learning (Calder and others
        2020). They step only between rows that are each other's neighbors, so that a small class keeps its own."""
        links = weigh_links(self.neighbors)
        visits = count_visits(links, self.given / (self.given.sum(axis=0) + 1e-12), WALK_STEPS)
        return visits * links.sum() / links.sum(axis=1)[:, None]

    def temper(self, scores: Floats, calibrated: Floats) -> float:
        """The factor, up to 1, that makes ``scores`` as sure of the unlabeled rows as they are likely to be right.

        The ``calibrated`` scores are as sure as held-out labels warrant, which is right if those are no easier."""

        def confidence(scores: Floats) -> float:
            return softmax(scores[self.is_free], axis=1).max(axis=1).mean()

        most, least = confidence(scores), confidence(LEAST_FACTOR * scores)
        accuracy = max(min(confidence(calibrated), most) - ERRORS_PER_DISCORD * self.excess_discord(scores), least)
        return brentq(lambda factor: confidence(factor * scores) - accuracy, LEAST_FACTOR, 1, xtol=1e-3)

    def excess_discord(self, scores: Floats) -> float:
        """How much more discord the unlabeled rows have than the labeled ones of the same classes, beyond chance.

        A row's discord is the chance that one of its neighbors is not of the row's best class."""
        is_free = self.is_free
        probabilities = np.where(is_free[:, None], softmax(scores, axis=1), self.given)
        discord = 1 - probabilities[self.neighbors[:, 1:], scores.argmax(axis=1)[:, None]].mean(axis=1)
        n_labeled, mix = self.given.sum(axis=0) + 1e-12, probabilities[is_free].mean(axis=0)
        excess = discord[is_free].mean() - mix @ (discord @ self.given / n_labeled)
        error = discord.std() * np.sqrt(1 / is_free.sum() + np.sum(mix**2 / np.maximum(n_labeled, 1)))
        return max(float(_shrink(excess, error)), 0)


def _shrink(estimate: Floats, error: float) -> Floats:
    """The part of an estimate that is signal, if its own square stands for the signal's variance."""
    return estimate**3 / (estimate**2 + error**2 + 1e-300)
