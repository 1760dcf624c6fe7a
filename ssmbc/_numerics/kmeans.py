"""k-means without random numbers: its result does not depend on a seed, or on the order of the rows."""

import numpy as np

from ssmbc._numerics.moments import group_means, indicators
from ssmbc._numerics.neighbors import nearest
from ssmbc._typing import Floats, Ints

STEPS = 5  # of Lloyd's algorithm: the clusters only start a mixture or a test, so they need not settle


def k_means(points: Floats, count: int) -> Ints:
    """Each point's cluster, among at most ``count`` that are numbered from 0.

    It starts from principal direction divisive partitioning (Boley 1998): the cluster with the largest within sum of
    squares is cut across its first principal axis, again and again."""
    cluster, within_ss = np.zeros(len(points), dtype=np.int64), np.zeros(max(count, 1))
    for new in range(1, count):
        widest = within_ss.argmax()
        rows = np.flatnonzero(cluster == widest)
        centered = points[rows] - points[rows].mean(axis=0)
        is_beyond = centered @ np.linalg.eigh(centered.T @ centered)[1][:, -1] > 0
        if is_beyond.all() or not is_beyond.any():  # the rows are equal
            break
        cluster[rows[is_beyond]] = new
        for number, half in ((widest, centered[~is_beyond]), (new, centered[is_beyond])):
            within_ss[number] = len(half) * half.var(axis=0).sum()
    return refine_clusters(points, cluster)


def refine_clusters(points: Floats, cluster: Ints) -> Ints:
    """Lloyd's (1982) steps from these clusters: each point joins the nearest mean. Empty clusters are dropped."""
    for _ in range(STEPS):
        cluster = nearest(points, group_means(points, indicators(cluster)), 1)[:, 0]
    return np.unique(cluster, return_inverse=True)[1]
