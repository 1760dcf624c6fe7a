"""Where the centers and the metric start."""

import numpy as np

from ssmbc._methods.constrained.grouped import GroupedRows
from ssmbc._numerics.neighbors import nearest
from ssmbc._typing import Floats, Ints

PRIOR_ROWS = 4
"""The start's within-group variances are shrunk toward the total variance with the weight of this many rows."""
SAMPLE_ROWS = 2048  # among which centers are drawn: more show smaller clusters, and take longer
TRIALS = 8  # rows that are drawn for each center: more start better, and take longer
CORE = 1 / 3  # of a cluster of average size, whose mean is tried as a center: more blurs small clusters


def choose_start(
    table: GroupedRows, n_clusters: int, use_chains: bool, rng: np.random.Generator
) -> tuple[Floats, Floats, Ints]:
    """Return the centers, one weight per feature, and the groups whose means are the first centers.

    The known classes come first; then, with ``use_chains``, other groups of several rows; then draws from the rest.
    """
    degrees = table.starts[-1] - len(table.sizes)
    variances = (table.group_scatter.sum(axis=0) + PRIOR_ROWS) / (degrees + PRIOR_ROWS)
    weights = 1 / np.maximum(variances, table.floors)
    stretch = np.sqrt(weights)

    n_classes = table.links.n_classes
    eligible = np.flatnonzero((np.arange(len(table.sizes)) < n_classes) | (use_chains & (table.sizes > 1)))
    means = table.group_means[eligible] * stretch
    seeds = eligible[_farthest_first(means, table.sizes[eligible], n_classes, n_clusters)]
    centers = table.group_means[seeds]
    if len(seeds) < n_clusters:
        unlabeled = table.X[table.starts[n_classes] :]
        pool = unlabeled if len(unlabeled) else table.X
        if len(pool) > SAMPLE_ROWS:
            pool = pool[rng.choice(len(pool), SAMPLE_ROWS, replace=False)]
        centers = _draw_centers(pool * stretch, centers * stretch, n_clusters, rng) / stretch
    return centers, weights, seeds


def _farthest_first(means: Floats, sizes: Ints, n_classes: int, n_clusters: int) -> list[int]:
    """Return the largest group, then in turn the farthest from those chosen, weighting by size. Classes go first."""
    if len(means) <= n_clusters:
        return list(range(len(means)))
    chosen: list[int] = []
    scores = np.full(len(means), np.inf)
    while len(chosen) < n_clusters:
        candidates = scores if chosen else sizes
        best = int(np.argmax(candidates[:n_classes] if len(chosen) < n_classes else candidates))
        chosen.append(best)
        scores = np.minimum(scores, sizes * float(sizes[best]) * ((means - means[best]) ** 2).sum(axis=1))
        scores[best] = -np.inf
    return chosen


def _draw_centers(X: Floats, centers: Floats, n_clusters: int, rng: np.random.Generator) -> Floats:
    """Add centers by greedy k-means++ (Arthur and Vassilvitskii 2007).

    Among many noisy features a single row is far from all others and attracts none. So beside each drawn row, the mean
    of its nearest rows is tried too.
    """
    norms = (X**2).sum(axis=1)

    def distances_to(points: Floats) -> Floats:
        return np.maximum((points**2).sum(axis=1)[:, None] - 2 * points @ X.T + norms, 0)

    n_neighbors = max(int(CORE * len(X) / n_clusters), 1)
    least = distances_to(centers).min(axis=0, initial=np.inf)
    while len(centers) < n_clusters:
        total = least.sum()
        drawn = X[rng.choice(len(X), TRIALS, p=least / total if 0 < total < np.inf else None)]
        trials = np.concatenate([drawn, X[nearest(drawn, X, n_neighbors)].mean(axis=1)])
        remaining = np.minimum(distances_to(trials), least)
        totals = remaining.sum(axis=1)
        best = np.argmax(totals <= totals.min() * (1 + 1e-9))  # Rounding must not settle ties: units would matter.
        centers = np.vstack([centers, trials[best]])
        least = remaining[best]
    return centers
