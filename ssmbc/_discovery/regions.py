"""Regions that could be a class, proposed without a look at where labels are lacking."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._ext.graph import _graph
from ssmbc._numerics.discriminant import class_axes
from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.gaussian_em import Gaussians
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import evenly
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

STARTS = 24  # of each source: more miss fewer small classes, for their share of the time
SWEEPS = 12  # of a Gaussian, and steps of a walk: more settle further, for their share of the time
NEIGHBORS = 10  # fewer let a walk tell smaller classes apart, and also chance clumps
ROWS_PER_AXIS = 6  # for the Gaussians: fewer admit more axes, and fit more noise
SHAPED_AXES = 10  # for Gaussians with shapes of their own, which cost time as the square of this
ISOLATION = 10.0  # how strongly a region is preferred for having few links to the rest; 0 spreads the test's power thin


class Regions(NamedTuple):
    """Soft sets of rows, each with its share of the test's power."""

    membership: Floats  # regions x rows, from 0 to 1
    log_weight: Floats


def propose_regions(
    embedding: Embedding, classes: Ints, pieces: Ints, threads: Threads
) -> tuple[Regions, csr_array, Ints]:
    """Regions from every source, each with an equal share; the steps of a walk; and each row's neighbors.

    ``classes`` are guesses for all rows, and ``pieces`` a method's own clusters."""
    rounded, n_axes = embedding.along(class_axes(embedding, classes)), max(len(classes) // ROWS_PER_AXIS, 2)
    neighbors = threads.map(_find_neighbors, [rounded.points, embedding.points])
    step, plain_step = map(_link, neighbors)
    sources = [
        partial(_gaussian_regions, rounded.first(min(max(n_axes // 2, 2), SHAPED_AXES)), classes, own_shapes=True),
        partial(_gaussian_regions, rounded.first(n_axes), classes, own_shapes=False),
        partial(_walk_regions, step),
        partial(_walk_regions, plain_step),
        partial(Regions, (pieces == np.unique(pieces)[:, None]).astype(np.float32), np.zeros(len(np.unique(pieces)))),
    ]
    memberships, weights = zip(*threads.map(lambda source: source(), sources), strict=True)
    log_weight = np.concatenate([weight - np.logaddexp.reduce(weight) for weight in weights]) - np.log(len(sources))
    return Regions(np.vstack(memberships), log_weight), step, neighbors[1]


def _gaussian_regions(embedding: Embedding, classes: Ints, own_shapes: bool) -> Regions:
    """Where a further component settles, beside one for each class, when it starts on a part of a class."""
    order, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
    points, starts = embedding.points[order], evenly(len(classes), STARTS)
    distances = np.einsum("ij,ij->i", points, points) - 2 * embedding.points[starts] @ points.T
    reach = np.minimum(np.maximum(0.4 * sizes[classes[starts]], NEIGHBORS), len(points) // 2).astype(np.int64)
    seeds = distances <= np.sort(distances, axis=1)[np.arange(len(starts)), reach, None]
    gaussians, members = (
        Gaussians(Embedding(points, embedding.rounding), own_shapes),
        classes[order] == np.flatnonzero(sizes)[:, None],
    )
    membership = np.empty(seeds.shape, dtype=np.float32)
    for region, seed in zip(membership, seeds, strict=True):
        region[order] = gaussians.run(np.vstack([members & ~seed, seed]), SWEEPS).resp[-1]
    return Regions(membership, np.zeros(len(starts)))


def _find_neighbors(points: Floats) -> Ints:
    return nearest(points, points, min(NEIGHBORS, max(len(points) // 25, 4)) + 1)[:, 1:]


def _link(others: Ints) -> csr_array:
    """Links between each point and its nearest others, in both directions. A mutual link is listed twice."""
    n = len(others)
    ends = np.stack([np.arange(n).repeat(others.shape[1]), others.ravel()]).astype(np.int32)
    source, target = ends.ravel(), ends[::-1].ravel()
    degree = np.bincount(source, minlength=n)
    order, first = (
        np.argsort(source.astype(np.min_scalar_type(n)), kind="stable"),
        np.append(0, degree.cumsum()).astype(np.int32),
    )
    return csr_array(((1 / degree[source[order]]).astype(np.float32), target[order], first), shape=(n, n))


def _walk_regions(step: csr_array) -> Regions:
    """The rows that a random walk from one row reaches most, up to the narrowest cut at each scale."""
    n = step.shape[0]
    reach = start = (np.arange(n)[:, None] == evenly(n, STARTS)).astype(np.float32)
    for _ in range(SWEEPS + SWEEPS // 2):
        reach = start + step @ reach
    order = np.argsort(np.ascontiguousarray(-reach.T), axis=1)
    rank, cut = np.empty_like(order), np.empty(order.shape)
    np.put_along_axis(rank, order, np.arange(n), axis=1)
    _graph.sweep_cuts(step.indptr, step.indices, rank, cut)
    volume = np.diff(step.indptr)[order].cumsum(axis=1)
    conductance = cut / np.maximum(volume * (1 - volume / step.nnz), 1)
    bounds = np.unique(np.geomspace(FEWEST_ROWS - 1, 0.75 * n, max(int(2 * np.log(n / 8)), 2)).astype(int))
    last = np.array([low + conductance[:, low:high].argmin(axis=1) for low, high in pairwise(bounds)])
    inside = (rank.T[:, None] <= last).reshape(n, -1).astype(np.float32)
    return Regions((step @ inside).T, -ISOLATION * conductance[np.arange(len(rank)), last].ravel())
