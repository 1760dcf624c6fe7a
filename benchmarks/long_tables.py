"""Long tables, on a Dask cluster and in memory. The defaults need about 4 GB of memory, and as much disk.

python benchmarks/long_tables.py [cluster] [memory] [flow] [rare] [--rows 20000000] [--draws 10]
"""

import argparse
import os
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from _timing import peak_memory
from distributed import Client, LocalCluster
from sklearn.metrics import adjusted_rand_score

import ssmbc

PARTITION_ROWS, FEATURES, KNOWN = 200_000, 20, 5
FORMULA = "type ~ . - truth"


def draw(n_rows: int, hidden_share: float, seed: int) -> pd.DataFrame:
    """Five known classes with 1% labels, and a hidden one. Each lies 4 sd out on three features of its own."""
    rng = np.random.default_rng([seed, 1])
    truth = np.where(rng.random(n_rows) < hidden_share, KNOWN, rng.integers(KNOWN, size=n_rows)).astype(np.int8)
    X = rng.normal(size=(n_rows, FEATURES)) + 4.0 * (np.arange(FEATURES) // 3 == truth[:, None])
    codes = np.where((rng.random(n_rows) < 0.01) & (truth < KNOWN), truth, -1)
    return pd.DataFrame(X).add_prefix("x").assign(type=pd.Series(list("ABCDE")).reindex(codes).array, truth=truth)


def write(folder: Path, n_rows: int) -> dd.DataFrame:
    """Parquet files, the last tenth of which hold the hidden class: 0.1% of all rows."""
    n_files = max(n_rows // PARTITION_ROWS, 1)
    n_last = max(n_files // 10, 1)

    def write_one(number: int) -> None:
        share = 0.001 * n_files / n_last * (number >= n_files - n_last)
        draw(n_rows // n_files, share, number).to_parquet(folder / f"{number:05}.parquet")

    folder.mkdir()
    dask.compute(*map(dask.delayed(write_one), range(n_files)))
    return dd.read_parquet(folder)


def fit(table: pd.DataFrame | dd.DataFrame, formula: str = FORMULA) -> ssmbc.results.MixtureResults:
    """A default fit, with one thread on the client."""
    return ssmbc.fit(formula, table, random_state=0, n_jobs=1, progress=False)


def watch(work: Callable[[], object]) -> tuple[object, float, float, float]:
    """The result, the wall time, the processor time of all processes, and the client's peak memory in GB."""
    client, peak, is_done = psutil.Process(), [0], threading.Event()

    def cpu() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in [client, *client.children()])

    def poll() -> None:
        while not is_done.wait(0.02):
            peak[0] = max(peak[0], client.memory_info().rss)

    (watcher := threading.Thread(target=poll)).start()
    start, spent = time.perf_counter(), cpu()
    try:
        return work(), time.perf_counter() - start, cpu() - spent, peak[0] / 1e9
    finally:
        is_done.set()
        watcher.join()


def cluster(options: argparse.Namespace) -> None:
    """A tenth of the rows and then all, on two workers of 1 GB; and a fit during which a worker ends."""
    settings = {"threads_per_worker": 1, "memory_limit": "1GB", "host": "127.0.0.1", "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, **settings) as workers,
        Client(workers) as client,
    ):
        client.run(lambda: ssmbc.fit.__name__)  # the workers' imports are no part of a fit
        print("| Rows | Fit | `mean()` | Ratio (in processor time) | Client | New classes | ARI |\n|" + "---|" * 7)
        fits = []
        for n_rows in (options.rows // 10, options.rows):
            table = write(Path(folder) / str(n_rows), n_rows)
            _, peer, peer_cpu, _ = min((watch(table.mean(numeric_only=True).compute) for _ in range(2)), key=_time)
            res, ours, cpu, memory = watch(lambda table=table: fit(table))
            print(
                f"| {n_rows:,} | {ours:.1f} s | {peer:.1f} s | {ours / peer:.1f} ({cpu / peer_cpu:.1f}) | "
                f"{memory:.2f} GB | {res.evidence['size'].tolist()} | {score(table, res):.4f} |",
                flush=True,
            )
            fits.append((table, res, ours))
        table, calm, seconds = fits[0]
        victim = psutil.Process(next(iter(client.run(os.getpid).values())))
        threading.Timer(seconds / 4, victim.kill).start()
        shaken = fit(table)
        is_same = shaken.params.equals(calm.params) and shaken.bic_path.equals(calm.bic_path)
        print(f"\nTen times the rows take {fits[1][2] / seconds:.1f} times as long.")
        print(f"A worker ended during the fit: {not victim.is_running()}. The result is the same: {is_same}.")


def score(table: dd.DataFrame, res: ssmbc.results.MixtureResults) -> float:
    """The ARI in the last tenth of the partitions, where the hidden class is."""
    last = table[["truth"]].assign(found=res.classification).partitions[-max(table.npartitions // 10, 1) :].compute()
    return adjusted_rand_score(last["truth"], last["found"].cat.codes)


def _time(watched: tuple[object, float, float, float]) -> float:
    return watched[1]


def memory(options: argparse.Namespace) -> None:
    """What a fit of half the rows adds in memory."""
    n_rows = options.rows // 2
    table, fits = pd.concat([draw(n_rows // 10, 0.001, seed) for seed in range(10)], ignore_index=True), []
    peak = peak_memory(lambda: fits.append(fit(table))) / (n_rows * FEATURES * 8)
    ari = adjusted_rand_score(table["truth"], fits[0].classification.cat.codes)
    print(f"In memory, {n_rows:,} rows add {peak:.2f} times the features' size. The ARI is {ari:.4f}.")


def flow(_: argparse.Namespace) -> None:
    """Real cells with a class hidden, in memory and in partitions."""
    cells = pd.read_csv(Path(os.environ["SSMBC_DATA"]) / "suite" / "flow_hipc_tcells.csv.gz")
    labels = ssmbc.hide_labels(cells["class"], 0.05, ["CD8 Effector"], random_state=0)
    cells = cells.select_dtypes("float").assign(type=labels)
    here = fit(cells, "type ~ .").classification
    for count in (1, 7, 60):
        there = fit(dd.from_pandas(cells, count), "type ~ .").classification.compute()
        print(f"flow_hipc_tcells in {count} partitions agrees with the fit in memory on {np.mean(here == there):.2%}.")


NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "t, 3 df": lambda rng, shape: rng.standard_t(3, shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape) / 2,
    "counts": lambda rng, shape: rng.poisson(1.0, shape),
    "0.2% scatter": lambda rng, shape: rng.normal(size=shape) * np.where(rng.random((shape[0], 1)) < 0.002, 15, 1),
}


def rare(options: argparse.Namespace) -> None:
    """150,000 rows × 6 with 1% labels: how often 30 rows at 15 sd are a class or a lead, but for outliers."""
    print("| Noise | Found | Only a lead | Invented |\n|---|---|---|---|")
    for name, noise in NOISES.items():
        counts = np.zeros(3, dtype=int)
        for seed in range(options.draws):
            rng = np.random.default_rng([seed, 2])
            truth = np.append(rng.integers(2, size=149_970), np.full(30, 2))
            X = noise(rng, (len(truth), 6)) - 15 / np.sqrt(2) * (np.arange(6) // 2 == truth[:, None])
            labels = np.where((rng.random(len(truth)) < 0.01) & (truth < 2), truth, -1)
            fitted = ssmbc.SubspaceMixture(random_state=seed, n_jobs=1, progress=False).fit(X, labels)
            member, n_new = np.where(fitted.outliers_, -1, fitted.candidate_of_) + 1, len(fitted.evidence_)
            sizes, shared = (
                np.bincount(rows, minlength=len(fitted.candidates_) + 1)[1:] for rows in (member, member[-30:])
            )
            is_it = shared > (sizes + 30 - shared) / 2
            counts += [is_it[:n_new].any(), is_it[n_new:].any(), not is_it[:n_new].all()]
        print(f"| {name} | " + " | ".join(f"{count} of {options.draws}" for count in counts) + " |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cluster, memory, flow, rare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--draws", type=int, default=10)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments)
