"""Redrawing a region's edge with the labels in view. A row is judged by its neighbors, not by its own membership."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit, softmax

from ssmbc._numerics.discriminant import SHRINK, class_moments, discriminant
from ssmbc._numerics.embedding import Embedding
from ssmbc._typing import Bools, Floats

QUORUM = 0.3  # of the 2 that a row's neighbors weigh: with less, a trace of the class takes any cloud without labels
ROUNDS = 4  # more let a class reach further along the graph, into its own rows and then into others
DOUBT = 0.01  # that is left in either vote: with less one overrules the other, and with more a class leaks
EVEN_RATE = 0.2  # of labels, at which neighbors get half the vote: less follows curved classes, and chance gaps too


def redraw(
    embedding: Embedding, transitions: csr_array, shares: Floats, labeled: Bools, free: Bools, region: Floats
) -> Floats:
    """Return each row's probability of a new class that starts as ``region``, beside classes with these ``shares``.

    Only ``free`` rows count toward it. A row's prior p pools the log odds of its neighbors' vote and a discriminant's,
    so the class cannot leap to rows that it has no link with. If known rows are labeled at rate r, Bayes's rule gives a
    row without a label p / (p + (1 - p) (1 - r))."""
    new = region * free
    taken = ~free & ~labeled  # by the classes that were found before
    for _ in range(ROUNDS):
        rate = labeled.sum() / ((1 - new)[~taken].sum() + 1)
        # A labeled neighbor stands for as many known rows as go with one label.
        by_neighbors = logit(np.clip(_share_among_neighbors(transitions, new, labeled / rate + taken), 1e-9, 1 - DOUBT))
        by_discriminant = logit(np.clip(_share_by_discriminant(embedding, new, shares), DOUBT, 1 - DOUBT))
        prior = expit((rate * by_neighbors + EVEN_RATE * by_discriminant) / (rate + EVEN_RATE))
        new = free * prior / (prior + (1 - prior) * (1 - rate))
    return np.where(labeled, prior, new)


def _share_among_neighbors(transitions: csr_array, new: Floats, known: Floats) -> Floats:
    """Return the new class's share of the rows that lie one or two steps of a random walk from each row."""
    one_step = transitions @ np.column_stack([new, known])
    reached = one_step + transitions @ one_step
    return reached[:, 0] / np.maximum(reached.sum(axis=1), QUORUM)


def _share_by_discriminant(embedding: Embedding, new: Floats, shares: Floats) -> Floats:
    """Return each row's posterior of the new class, by a linear discriminant of it and the other classes."""
    weights = np.column_stack([shares * (1 - new[:, None]), new])
    slopes, intercepts = discriminant(*class_moments(embedding, weights), SHRINK)
    log_sizes = np.log(weights.sum(axis=0) + 1e-9)
    return softmax(slopes.T @ embedding.points.T + (intercepts + log_sizes)[:, None], axis=0)[-1]
