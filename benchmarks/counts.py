"""Raw counts: accuracy where the unlabeled rows are shallow, and a whole fit beside scanpy's usual steps.

    python benchmarks/counts.py [depth] [scaled] [speed] [--cells 20000 200000]

ssmbc gets the raw counts, and each peer the logarithms of the normalized ones. "scaled" gives ssmbc values whose genes
were scaled or corrected. It and "depth" need SSMBC_DATA, and "speed" needs Linux, scanpy and igraph.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from _suite import log_normalize, read_table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import ssmbc

GENES, NONZERO = 12_000, 0.08
SHARES = (0.3, 0.2, 0.15, 0.1, 0.08, 0.07, 0.05, 0.04, 0.01)  # of the types
RARE = f"c{len(SHARES)}"  # the type that has no label


def make_cells(n: int) -> anndata.AnnData:
    """Simulated cells, with labels on a tenth of those of the other types."""
    adata = ssmbc.datasets.make_cells(n, GENES, SHARES, nonzero=NONZERO, random_state=0)
    adata.obs["type"] = ssmbc.hide_labels(adata.obs["class"], 0.1, [RARE], random_state=0)
    return adata


def run_ssmbc(adata: anndata.AnnData) -> pd.Series:
    return ssmbc.fit("type ~ .", adata, random_state=0, n_jobs=1).classification


def run_scanpy(adata: anndata.AnnData) -> pd.Series:
    """The steps of its tutorial."""
    import scanpy as sc

    sc.settings.n_jobs = 1
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sc.pp.pca(adata)
    sc.pp.neighbors(adata)
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    return adata.obs["leiden"]


def memory(field: str) -> float:
    """In GB."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 / 1e9


def measure(name: str, path: Path) -> dict[str, float]:
    """One run in this process, after one that has compiled and imported all that it needs."""
    warnings.simplefilter("ignore")
    run, adata = {"ssmbc": run_ssmbc, "scanpy": run_scanpy}[name], anndata.read_h5ad(path)
    with threadpool_limits(1):
        run(adata[:10_000].copy())  # scanpy finds the neighbors of fewer another way
        Path("/proc/self/clear_refs").write_text("5")
        before, start = memory("VmRSS"), time.perf_counter()
        found = run(adata)
    seconds, added = time.perf_counter() - start, memory("VmHWM") - before
    is_rare = (adata.obs["class"] == RARE).to_numpy()
    best_f1 = max(2 * (is_rare & (found == c)).sum() / (is_rare.sum() + (found == c).sum()) for c in found.unique())
    return {
        "seconds": seconds,
        "added GB": added,
        "ARI": adjusted_rand_score(adata.obs["class"], found),
        "rare F1": best_f1,
    }


def compare_speed(sizes: list[int]) -> None:
    os.environ["NUMBA_NUM_THREADS"] = "1"
    for n in sizes:
        with tempfile.TemporaryDirectory() as folder:
            adata, path, rows = make_cells(n), Path(folder, "cells.h5ad"), {}
            adata.write_h5ad(path)
            print(f"\n{n:,} cells × {GENES:,} genes, {adata.X.nnz / n / GENES:.1%} nonzero")
            del adata
            for name in ("ssmbc", "scanpy"):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    rows[name] = process.submit(measure, name, path).result()
        table = pd.DataFrame(rows).T
        print(table.assign(**{"over scanpy's time": table["seconds"] / rows["scanpy"]["seconds"]}).round(2))


def thin_half(
    counts: pd.DataFrame, truth: pd.Series, share: float, seed: int
) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    """Half of the cells keep a share of their reads, and have no label. Of the others, 30% have one."""
    rng = np.random.default_rng(seed)
    is_shallow = rng.random(len(truth)) < 0.5
    thinned = pd.DataFrame(rng.binomial(counts, np.where(is_shallow, share, 1)[:, None]), columns=counts.columns)
    return thinned, ssmbc.hide_labels(truth, 0.3, random_state=seed).mask(is_shallow), is_shallow


def scale_genes(counts: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The usual ways to prepare counts that hide them."""
    counts = counts.loc[:, counts.any()]
    logs, totals = log_normalize(counts), counts.sum(axis=1)
    per_length = counts / np.random.default_rng(0).lognormal(0, 0.7, counts.shape[1])
    design, expected = np.vander(totals, 2), np.outer(totals, counts.sum()) / totals.sum()
    regressed = logs - design @ np.linalg.lstsq(design, logs, rcond=None)[0]
    return {
        "scaled": ((logs - logs.mean()) / logs.std()).clip(-10, 10),
        "per kilobase": np.log1p(1e4 * per_length.div(per_length.sum(axis=1), axis=0)),
        "regressed and scaled": (regressed / regressed.std()).clip(-10, 10),
        "Pearson residuals": (counts - expected) / np.sqrt(expected + expected**2 / 100),
    }


def compare_scalings(draws: int = 5) -> None:
    counts, codes = read_table("scrna_mixology")
    simulated = ssmbc.datasets.make_cells(800, 1000, nonzero=0.3, random_state=0)
    tables = {
        "scrna_mixology": (counts, pd.Series(codes).astype(str)),
        "simulated": (simulated.to_df().astype(int), simulated.obs["class"].reset_index(drop=True)),
    }
    rows = []
    for (table, (counts, truth)), share, seed in product(tables.items(), (0.3, 0.1), range(draws)):
        thinned, labels, is_shallow = thin_half(counts, truth, share, seed)
        for (form, values), depth in product(scale_genes(thinned).items(), ("auto", False)):
            res = ssmbc.fit("type ~ .", values.assign(type=labels), depth=depth, random_state=0)
            right = (np.asarray(res.classification) == np.asarray(truth))[is_shallow].mean()
            rows.append((table, form, str(depth), right, len(res.new_classes) > 0))
    found = pd.DataFrame(rows, columns=["table", "form", "depth", "accuracy", "invented"])
    print("The shallow half, with 30% or 10% of the reads")
    print(found.groupby(["form", "depth"], sort=False)[["accuracy", "invented"]].mean().unstack().round(2))


def compare_depths(draws: int = 6) -> None:
    counts, codes = read_table("scrna_mixology")
    truth = pd.Series(codes).astype(str)
    rows = []
    for share in (1, 0.3, 0.05, 0.01):
        for seed in range(draws):
            thinned, labels, is_shallow = thin_half(counts, truth, share, seed)
            logs = log_normalize(thinned)
            peer = LogisticRegression(max_iter=1000).fit(logs[labels.notna()], labels.dropna())
            found = {
                "ssmbc": ssmbc.fit("type ~ .", thinned.assign(type=labels), random_state=0).classification,
                "ssmbc on logarithms": ssmbc.fit("type ~ .", logs.assign(type=labels), random_state=0).classification,
                "logistic regression": peer.predict(logs),
            }
            right = {name: (np.asarray(one) == truth)[is_shallow].mean() for name, one in found.items()}
            rows.append({"share of the reads": share} | right)
    print("Accuracy on the shallow half of scrna_mixology")
    print(pd.DataFrame(rows).groupby("share of the reads", sort=False).mean().round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["depth", "scaled", "speed"])
    parser.add_argument("--cells", type=int, nargs="+", default=[20_000])
    args = parser.parse_args()
    if "depth" in args.parts:
        compare_depths()
    if "scaled" in args.parts:
        compare_scalings()
    if "speed" in args.parts:
        compare_speed(args.cells)
