"""Regions that could be a class, proposed without a look at where labels are lacking.

Four kinds complement each other: normal components see a class that is shifted on many axes at once, random walks see
one of any shape that has few links to the rest, a method's own clusters see what its model does, and a column that is 0
in most rows marks the others.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._ext.graph import _graph
from ssmbc._numerics.discriminant import class_axes
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.gaussian_em.regularized import RegularizedEM
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import evenly
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

STARTS = 24  # of each walk: more miss fewer small classes, for their share of the time
NORMAL_STARTS = 48  # the same for the normal components, whose starts are cheaper
NORMAL_STEPS = 8  # of EM from each: more settle further, for their share of the time
NORMAL_TOL = 0.02  # per row: a step that gains less is the last. Less only takes longer
ROWS_PER_AXIS = 6  # for the normal components: fewer admit more axes, and fit more noise
START_SHARE = 0.4  # of a class, on which a further component starts: less suits a small class, and more a large one
NEIGHBORS = 10  # fewer let a walk tell smaller classes apart, and also chance clumps
FEWEST_NEIGHBORS = 4  # in a short table: with fewer, the links fall apart into clumps
ROWS_PER_NEIGHBOR = 25  # in a short table: with fewer, the links of a small class must leave it
WALK_STEPS = 18  # more reach across a larger class, and leak out of a small one
LARGEST_SHARE = 0.75  # of the rows, in a walk's region: more suits a new class that is most of the table
ISOLATION = 10.0  # how strongly a region is preferred for having few links to the rest; 0 spreads the test's power thin


class Regions(NamedTuple):
    """Soft sets of rows, each with its share of the test's power."""

    membership: Floats  # regions x rows, from 0 to 1
    log_weight: Floats


class Graphs(NamedTuple):
    """The rows on the axes along which the classes are round, and two walks between neighbors.

    Those axes suit the known classes, and can hide a new one that has been guessed to be part of them."""

    whitened: Embedding
    walks: list[csr_array]  # transition matrices: on those axes, and on the principal ones


def link_rows(embedding: Embedding, classes: Ints, threads: Threads) -> Graphs:
    """Return the graphs of rows that are guessed to be in these ``classes``."""
    whitened = embedding.along(class_axes(embedding, classes))
    return Graphs(whitened, threads.map(link_neighbors, [whitened.points, embedding.points]))


def propose_regions(z: Floats, graphs: Graphs, classes: Ints, pieces: Ints, threads: Threads) -> Regions:
    """Return the regions, with an equal share for each source.

    ``classes`` are guesses for all rows, and ``pieces`` are a method's own clusters."""
    sources = [
        partial(_normal_regions, graphs.whitened, classes),
        *(partial(_walk_regions, walk) for walk in graphs.walks),
        partial(_piece_regions, pieces),
        partial(_marked_regions, z),
    ]
    proposed = [regions for regions in threads.map(lambda source: source(), sources) if len(regions.membership)]
    membership = np.vstack([regions.membership for regions in proposed])
    within_source = [regions.log_weight - np.logaddexp.reduce(regions.log_weight) for regions in proposed]
    log_weight = np.concatenate(within_source) - np.log(len(proposed))
    return Regions(membership, log_weight)


def _piece_regions(pieces: Ints) -> Regions:
    membership = (pieces == np.unique(pieces)[:, None]).astype(np.float32)
    return Regions(membership, np.zeros(len(membership)))


def _marked_regions(z: Floats) -> Regions:
    """Return the rows that each column marks, if it has one value in most of the others. The rarest marks count.

    No mixture needs a component for those rows, since a rate for the column explains them as well."""
    is_marked = z != np.median(z, axis=0)
    counts = is_marked.sum(axis=0)
    markers = np.flatnonzero((counts >= FEWEST_ROWS) & (counts < len(z) / 2))
    rarest = markers[np.argsort(counts[markers], kind="stable")[:STARTS]]
    return Regions(is_marked.T[rarest].astype(np.float32), np.zeros(len(rarest)))


def _normal_regions(embedding: Embedding, classes: Ints) -> Regions:
    """Return where a further component settles, beside one for each class, when it starts on the rows around one row.

    All components share one covariance."""
    n = len(classes)
    _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    further = len(sizes)
    embedding = embedding.first(max(n // ROWS_PER_AXIS, 2))
    points = embedding.points
    squared_norms = np.square(points).sum(axis=1)
    by_class = np.argsort(classes, kind="stable")
    em = RegularizedEM(Embedding(points[by_class], embedding.rounding))

    starts = by_class[evenly(n, NORMAL_STARTS)]  # so that each class has its share of them
    membership = np.empty((len(starts), n), dtype=np.float32)
    for region, row in zip(membership, starts, strict=True):
        distances = squared_norms - 2 * (points @ points[row])  # squared, less a constant
        n_near = min(max(int(START_SHARE * sizes[classes[row]]), NEIGHBORS), n // 2)
        is_near = distances <= np.partition(distances, n_near)[n_near]
        parts = np.where(is_near, further, classes)
        run = em.with_shared_covariance(parts[by_class], further + 1, NORMAL_STEPS, NORMAL_TOL)
        region[by_class] = em.posteriors(run)[further]
    return Regions(membership, np.zeros(len(starts)))


def link_neighbors(points: Floats) -> csr_array:
    """Return the transition matrix of a walk along the links between each point and its neighbors, both ways.

    A mutual link is listed twice, and so is taken twice as often."""
    n, count = len(points), np.clip(len(points) // ROWS_PER_NEIGHBOR, FEWEST_NEIGHBORS, NEIGHBORS)
    neighbors = nearest(points, points, count + 1)[:, 1:]
    own = np.arange(n).repeat(count)
    source = np.concatenate([own, neighbors.ravel()])
    target = np.concatenate([neighbors.ravel(), own]).astype(np.int32)
    degree = np.bincount(source, minlength=n)
    by_source = np.argsort(source.astype(np.min_scalar_type(n)), kind="stable")  # a radix sort
    first_link = np.append(0, degree.cumsum()).astype(np.int32)
    chances = (1 / degree).astype(np.float32).repeat(degree)
    return csr_array((chances, target[by_source], first_link), shape=(n, n))


def _walk_regions(transitions: csr_array) -> Regions:
    """Return the rows that a random walk from one row visits most, up to the narrowest cut in each range of sizes.

    These are sweep cuts (Andersen, Chung and Lang 2006). One more step of the walk softens their edges."""
    n = transitions.shape[0]
    start = (np.arange(n)[:, None] == evenly(n, STARTS)).astype(np.float32)
    visits = start
    for _ in range(WALK_STEPS):
        visits = start + transitions @ visits

    # For each start, the conductance of the 1, 2, ... most visited rows: the links that leave them, against the
    # number that would if links joined rows at random.
    order = np.argsort(np.ascontiguousarray(-visits.T), axis=1)
    rank = np.empty_like(order)
    np.put_along_axis(rank, order, np.arange(n), axis=1)
    cut = np.empty(order.shape)
    _graph.sweep_cuts(transitions.indptr, transitions.indices, rank, cut)
    volume = np.diff(transitions.indptr)[order].cumsum(axis=1)
    conductance = cut / np.maximum(volume * (1 - volume / transitions.nnz), 1)

    last = np.array([low + conductance[:, low:high].argmin(axis=1) for low, high in pairwise(_size_bounds(n))])
    inside = (rank.T[:, None] <= last).reshape(n, -1).astype(np.float32)
    log_weight = -ISOLATION * conductance[np.arange(len(order)), last].ravel()
    return Regions((transitions @ inside).T, log_weight)


def _size_bounds(n: int) -> Ints:
    """Return the bounds of ranges of ranks, from that of the smallest class up. Each is about twice the one before."""
    smallest, largest = FEWEST_ROWS - 1, LARGEST_SHARE * n
    n_doublings = max(round(np.log2(largest / smallest)), 1)
    return np.unique(np.geomspace(smallest, largest, n_doublings + 1).astype(int))
