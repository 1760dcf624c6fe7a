"""MPCKMeans beside the package active-semi-supervised-clustering, and beside scikit-learn's KMeans."""

import sys
import warnings
from itertools import combinations

import numpy as np
from _timing import best_time, report
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ssmbc import MPCKMeans


def whole_fit() -> None:
    """Both get the same 1,225 pairs: those among 10% of the rows."""
    work = "MPCKM fit, N = 500, F = 10, K = 4; peer: active-semi-supervised-clustering"
    try:
        from active_semi_clustering import MPCKMeans as Peer
    except ImportError:
        print(f"| {work} | skipped: the peer is not installed | | | ≥ 200× |")
        return
    X, truth = make_blobs(500, 10, centers=4, cluster_std=4, random_state=0)
    pairs = list(combinations(range(50), 2))
    must = [(i, j) for i, j in pairs if truth[i] == truth[j]]
    cannot = [(i, j) for i, j in pairs if truth[i] != truth[j]]
    ours = best_time(lambda: MPCKMeans(4, n_jobs=1, random_state=0).fit(X, must_link=must, cannot_link=cannot), 10)
    np.random.seed(0)  # noqa: NPY002 (the peer draws from the global generator)
    report(work, ours, best_time(lambda: Peer(n_clusters=4).fit(X, ml=must, cl=cannot), 1), "≥ 200×")


def one_iteration(n_threads: int, n_iter: int = 20) -> None:
    """A whole fit, setup included, over its iterations. The clusters overlap, so that neither stops early."""
    X, truth = make_blobs(100_000, 20, centers=8, cluster_std=25, random_state=0)
    y = np.where(np.random.default_rng(0).random(len(X)) < 0.2, truth, -1)
    ours = MPCKMeans(8, max_iter=n_iter, tol=0, n_jobs=n_threads, random_state=0)
    peer = KMeans(8, init=X[:8], n_init=1, max_iter=n_iter, tol=0)
    with threadpool_limits(n_threads), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        our_time = best_time(lambda: ours.fit(X, y), 5) / ours.n_iter_
        peer_time = best_time(lambda: peer.fit(X), 5) / peer.n_iter_
    work = f"One MPCKM iteration, N = 100,000, F = 20, K = 8, 20% labeled, {n_threads} thread(s); peer: KMeans"
    report(work, our_time, peer_time, "≥ 0.2×")


def run(quick: bool) -> None:
    """Print the table. A quick run times one thread only."""
    print("| Work | ssmbc | Peer | Speedup | Target |\n|---|---|---|---|---|")
    whole_fit()
    for n_threads in (1,) if quick else (1, 2):
        one_iteration(n_threads)


if __name__ == "__main__":
    run("--quick" in sys.argv)
