"""Random walks between rows that are near neighbors."""

import numpy as np
from scipy.sparse import csr_array

from ssmbc._numerics.neighbors import nearest
from ssmbc._typing import Floats, Ints

NEIGHBORS = 10  # more link the parts of a class, and also classes that touch


def link_rows(points: Floats) -> Ints:
    """Return each point, and then its nearest others."""
    neighbors = nearest(points, points, NEIGHBORS + 1)
    neighbors[:, 0] = np.arange(len(points))  # one of several equal points may not have come first
    return neighbors


def weigh_links(neighbors: Ints, one_way: float = 0.0) -> csr_array:
    """Return points x points: 1 where two are each other's ``neighbors``, and ``one_way`` where only one is."""
    n, width = neighbors.shape
    links = csr_array((np.ones(n * width), neighbors.ravel(), width * np.arange(n + 1)), shape=(n, n))
    return links.multiply(links.T) * (1 - 2 * one_way) + (links + links.T) * one_way


def count_visits(links: csr_array, walkers: Floats, n_steps: int) -> Floats:
    """Return the share of its steps on which a walk comes to each point, for each column of chances to start there."""
    step = csr_array(links / links.sum(axis=0), dtype=walkers.dtype)
    visits = np.zeros_like(walkers)
    for _ in range(n_steps):
        walkers = step @ walkers
        visits += walkers
    return visits / n_steps
