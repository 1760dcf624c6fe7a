"""Redrawing a region's edge with the labels in view. A row is judged by its neighbors, not by its own membership."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ssmbc._numerics.discriminant import SHRINK, discriminant
from ssmbc._numerics.embedding import Embedding
from ssmbc._typing import Bools, Floats

ROUNDS = 4  # more let a class reach further along the graph, into its own rows and then into others
STILL = 0.02  # of the class: a round that moves less is the last. Less only takes longer
EVEN_RATE = 0.2  # of labels, at which neighbors get half the vote: less follows curved classes, and chance gaps too


def redraw(
    embedding: Embedding, step: csr_array, shares: Floats, labeled: Bools, free: Bools, region: Floats
) -> Floats:
    """Each row's probability of a new class that starts as ``region``, beside classes with these ``shares``.

    Only ``free`` rows count toward it. A labeled neighbor stands for as many rows of its class as go with one label."""
    new, taken = region * free, ~free & ~labeled
    for _ in range(ROUNDS):
        rate = min(labeled.sum() / max((1 - new)[~taken].sum(), 1), 0.8)
        targets = np.column_stack([shares * (1 - new[:, None]), new])
        slopes, intercepts = discriminant(embedding, targets, SHRINK)
        linear = softmax(slopes.T @ embedding.points.T + (intercepts + np.log(targets.sum(axis=0) + 1e-9))[:, None], 0)[
            -1
        ]
        near = step @ np.column_stack([new, labeled / rate + taken])
        total = near + step @ near
        chance = (rate * total[:, 0] / np.maximum(total.sum(axis=1), 1e-9) + EVEN_RATE * linear) / (rate + EVEN_RATE)
        last, new = new, chance / (chance + (1 - chance) * (1 - rate)) * free
        if ((new > 0.5) == (last > 0.5)).all() and np.abs(new - last).sum() < STILL * new.sum():
            break
    return np.where(labeled, chance, new)
