"""The validation indices beside scikit-learn and R's fpc, on the same threads.

Usage: python benchmarks/speed_metrics.py [--threads 2]
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from _timing import best_time, peak_memory, report
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score
from threadpoolctl import threadpool_limits

from ssmbc import metrics

FPC_GAMMA = """
table <- read.table(commandArgs(TRUE)[1])
distances <- dist(table[, -1])
invisible(loadNamespace("fpc"))
seconds <- system.time(statistics <- fpc::cluster.stats(distances, table[, 1], G2 = TRUE))[["elapsed"]]
cat(seconds, format(statistics$g2, digits = 17))
"""


def overlapping_blobs(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_blobs(n_rows, n_features=10, centers=5, cluster_std=5, random_state=0)


def time_external_indices() -> None:
    truth, found = np.random.default_rng(0).integers(10, size=(2, 10_000_000))
    ours = best_time(lambda: metrics.external_indices(truth, found))
    peer = best_time(lambda: adjusted_rand_score(truth, found))
    report("All 21 external indices, 10 million labels, against adjusted_rand_score", ours, peer, "≥ 5×")


def time_internal_indices(threads: int) -> None:
    X, labels = overlapping_blobs(10_000)
    peer = best_time(lambda: silhouette_score(X, labels))
    ours = best_time(lambda: metrics.silhouette(X, labels, n_jobs=threads))
    report("Silhouette, N = 10,000, F = 10, against silhouette_score", ours, peer, "≥ 3×")

    ours = best_time(lambda: metrics.internal_indices(X, labels, n_jobs=threads))
    peak = peak_memory(lambda: metrics.internal_indices(X, labels, n_jobs=threads))
    work = f"All five internal indices, same data (peak {peak / 1e9:.2f} GB), against silhouette_score alone"
    report(work, ours, peer, "≥ 0.33×, ≤ 1 GB")


def time_wide_silhouette(threads: int) -> None:
    X, labels = make_blobs(4000, n_features=2000, centers=5, cluster_std=20, random_state=0)
    peer = best_time(lambda: silhouette_score(X, labels))
    ours = best_time(lambda: metrics.silhouette(X, labels, n_jobs=threads))
    report("Silhouette, N = 4,000, F = 2,000, against silhouette_score", ours, peer, "≥ 1×")


def time_gamma(threads: int) -> None:
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(fpc)"], capture_output=True).returncode:
        print("\nSkipped Gamma: its peer needs R with the package fpc (Debian's r-cran-fpc).")
        return
    X, labels = overlapping_blobs(400)
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "gamma.R"), Path(folder, "table.txt")
        script.write_text(FPC_GAMMA)
        np.savetxt(table, np.column_stack([labels + 1, X]))
        peer, peer_gamma = map(float, subprocess.check_output(["Rscript", script, table]).split())
    np.testing.assert_allclose(metrics.gamma(X, labels), peer_gamma, rtol=1e-12)
    ours = best_time(lambda: metrics.gamma(X, labels, n_jobs=threads), repeats=20)
    report("Gamma, N = 400, against fpc's cluster.stats(G2 = TRUE)", ours, peer, "≥ 1,000×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    threads = parser.parse_args().threads
    print("| Work | ssmbc | Peer | Speedup | Target |\n|---|---|---|---|---|")
    with threadpool_limits(threads):
        time_external_indices()
        time_internal_indices(threads)
        time_wide_silhouette(threads)
        time_gamma(threads)


if __name__ == "__main__":
    main()
