"""Where EM starts: the cuts of two trees, which every model shares.

The first has clusters of any volume, on principal components that are halfway to equal variances (Scrucca and Raftery
2015), as mclust's start has. With many features it grows one cluster row by row, so the second is Ward's, on
standardized features.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ssmbc._ext.gaussian._tree import agglomerate
from ssmbc._methods.gaussian.rows import Rows
from ssmbc._methods.gaussian.sums import Sums
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats, Ints

TREE_ROWS = 2000  # the tree takes time quadratic in its rows, so a longer table gives a sample
NOISE_SHARE = 0.1  # a noise component starts with this share of the rows, the most isolated
NEIGHBORS = 5  # a row's isolation is its distance to so many others


class Starts:
    """The trees over the rows or a sample of them, cut into up to ``most`` clusters."""

    def __init__(self, rows: Rows, most: int, noise: bool, rng: np.random.Generator) -> None:
        self.rows, self.noise = rows, NOISE_SHARE * noise
        chosen = _sample(rows, max(TREE_ROWS, 2 * most), rng)
        standardized = rows.centered(chosen) / rows.sd
        left, singular, _ = np.linalg.svd(standardized - standardized.mean(axis=0), full_matrices=False)
        self.Z = np.ascontiguousarray(left * np.sqrt(singular))
        if noise and len(chosen) > max(NEIGHBORS, 2 * most):
            isolation = np.linalg.norm(self.Z - self.Z[nearest(self.Z, self.Z, NEIGHBORS + 1)[:, -1]], axis=1)
            is_kept = (isolation <= np.quantile(isolation, 1 - NOISE_SHARE)) | (rows.labels[chosen] >= 0)
            chosen, self.Z = chosen[is_kept], self.Z[is_kept]
        self.chosen, self.X, self.labels = chosen, rows.centered(chosen), rows.labels[chosen]
        self.weight = rows.weight[chosen] * (rows.n * (1 - self.noise) / rows.weight[chosen].sum())
        self.cuts = _cut_tree(self.Z, float(np.mean(self.Z**2)), most) if rows.n_unlabeled else {}
        self.ward_cuts = _cut_tree(self.Z * np.sqrt(singular), 0.0, most) if rows.n_unlabeled else {}

    def order(self) -> Ints:
        """All rows, with those of a label or of a branch together."""
        if len(self.chosen) < len(self.rows.X):
            return np.argsort(self.rows.labels, kind="stable")
        return self.chosen[np.lexsort([*self.cuts.values(), self.labels])]

    def sums(self, n_components: int, full: bool, ward: bool = False) -> list[Sums]:
        """The starts with so many components. The known classes come first, each with all of its labeled rows."""
        n_known, labels, cuts = self.rows.n_known, self.labels, self.ward_cuts if ward else self.cuts
        if not self.rows.n_unlabeled:
            partitions = [labels]
        elif not n_known:
            partitions = [cuts[n_components]]
        else:
            matched = _match(cuts[n_components], n_components, labels, n_known)
            centers = np.array([self.Z[labels == k].mean(axis=0) for k in range(n_known)])
            closest = nearest(self.Z, centers, 1)[:, 0]
            guesses = matched, np.where(matched < n_known, closest, matched)
            partitions = [np.where(labels >= 0, labels, guess) for guess in guesses]
        noise = self.noise * self.rows.n
        return [Sums.of(self.X, self.weight, parts, n_components, full, noise) for parts in partitions]


def _sample(rows: Rows, size: int, rng: np.random.Generator) -> Ints:
    """About ``size`` rows with some of every label, sorted by value so that their order in the table decides no tie."""
    chosen = stratified_sample(rows.labels + 1, size, rows.d + 2, int(rng.integers(2**63)))
    return chosen[np.argsort(np.square(rows.centered(chosen) / rows.sd).sum(axis=1), kind="stable")]


def _cut_tree(Z: Floats, ridge: float, most: int) -> dict[int, Ints]:
    """Each row's cluster, for each number of clusters from ``most`` down to 1."""
    merges = agglomerate(Z, ridge, use_simd())
    root, n_early = np.arange(len(Z)), max(len(Z) - most, 0)
    root[merges[:n_early, 1]] = merges[:n_early, 0]
    for _ in range(len(Z).bit_length()):
        root = root[root]
    names, cut = np.unique(root, return_inverse=True)
    cuts, firsts = {len(names): cut}, names.tolist()
    for kept, gone in merges[n_early:].tolist():
        a, b = firsts.index(kept), firsts.index(gone)
        firsts.remove(gone)
        cuts[len(firsts)] = cut = np.where(cut == b, a, cut - (cut > b))
    return cuts


def _match(cut: Ints, n_clusters: int, labels: Ints, n_known: int) -> Ints:
    """The clusters renumbered: first the one that best stands for each known class, then the others."""
    both = np.bincount((labels * n_clusters + cut)[labels >= 0], minlength=n_known * n_clusters)
    matched = linear_sum_assignment(both.reshape(n_known, n_clusters), maximize=True)[1]
    return np.argsort([*matched, *np.setdiff1d(np.arange(n_clusters), matched)])[cut]
