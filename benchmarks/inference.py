"""Can the bootstrap, simulate, suggest_labels and held_out_accuracy be trusted?

python benchmarks/inference.py [coverage] [speed] [suggestions] [leads] [held_out] [simulation] [stability]
    [--quick] [--seed N]
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from _mclust import has_mclust
from _suite import read_table, with_labels
from _thesis_data import available, load, print_table
from scipy.stats import hypergeom
from sklearn.metrics import adjusted_rand_score

import ssmbc
from ssmbc.datasets import make_subspace_clusters
from ssmbc.results import MixtureResults

MCLUST = """
suppressMessages(library(mclust))
wine <- read.csv(commandArgs(TRUE)[1])
for (fitted in list(Mclust(wine, verbose = FALSE), Mclust(wine, 3, "VVI", verbose = FALSE))) {
  spent <- system.time(MclustBootstrap(fitted, nboot = as.integer(commandArgs(TRUE)[2]), verbose = FALSE))
  cat(fitted$modelName, fitted$G, spent[["user.self"]] + spent[["sys.self"]], "\\n")
}
"""


def fit(data: pd.DataFrame, **options: object) -> MixtureResults:
    return ssmbc.fit("class ~ .", data, n_jobs=1, random_state=0, **options)


def hide(data: pd.DataFrame, hidden: list[object], rng: np.random.Generator) -> pd.DataFrame:
    return data.assign(**{"class": ssmbc.hide_labels(data["class"], 0.2, hidden, rng)})


def as_table(name: str, rng: np.random.Generator) -> pd.DataFrame:
    X, truth = load(name, rng)
    return pd.DataFrame(X).add_prefix("x").assign(**{"class": truth})


def read_suite(name: str) -> pd.DataFrame:
    return with_labels(*read_table(name)).rename(columns={"label": "class"})


def sources(res: MixtureResults, truth: pd.Series) -> list[str]:
    """The true class of most rows of each of the fit's classes."""
    return pd.crosstab(res.classification, truth.to_numpy(), dropna=False).idxmax(axis=1).loc[res.classes].tolist()


def is_within(values: np.ndarray, intervals: pd.DataFrame) -> np.ndarray:
    return ((intervals["lower"] <= values) & (values <= intervals["upper"])).to_numpy()


def coverage(rng: np.random.Generator, quick: bool) -> None:
    """Each table is 400 rows of a population of 200,000, whose moments stand for the truth."""
    n_tables, n_resamples = (2, 50) if quick else (8, 200)
    runs = []
    for _ in range(n_tables):
        population, relevance = make_subspace_clusters(200_000, n_noise=8, return_relevance=True, random_state=rng)
        sample, by_class = population[:400], population.groupby("class")
        res = fit(hide(sample, ["c4"], rng))
        boot, names = res.bootstrap(n_resamples, 1, rng), sources(res, sample["class"])
        intervals, is_relevant = boot.conf_int(), relevance.loc[names].to_numpy()
        truths = {"mean": by_class.mean(), "sd": by_class.std(), "proportion": by_class.size() / len(population)}
        covered = {name: is_within(np.ravel(truth.loc[names]), intervals.loc[name]) for name, truth in truths.items()}
        selected = boot.relevance.to_numpy()
        runs.append(
            {
                "Means covered": covered["mean"].mean(),
                "... on the class's relevant features": covered["mean"][is_relevant.ravel()].mean(),
                "Standard deviations covered": covered["sd"].mean(),
                "Proportions covered": covered["proportion"].mean(),
                "Noise features selected": selected[:, ~is_relevant.any(axis=0)].mean(),
                "... where at least two classes are noise": selected[~is_relevant & ((~is_relevant).sum(0) > 1)].mean(),
                "Relevant features selected": selected[is_relevant].mean(),
                "Resamples with the one new class": boot.n_new_classes.get(1, 0),
                "Least stability": boot.stability.min(),
            }
        )
    rows = [
        [name, *(f"{value:.3f}" for value in column.agg(["mean", "min", "max"]))]
        for name, column in pd.DataFrame(runs).items()
    ]
    title = f"95% intervals: {n_tables} tables of 400 × 25 with 4 classes, one hidden; {n_resamples} resamples each"
    print_table(title, ["Share", "Mean", "Least", "Most"], rows)


def speed(rng: np.random.Generator, quick: bool) -> None:
    """MclustBootstrap reruns EM on one model from the fitted parameters. The rows take our search away bit by bit."""
    n, wine = 20 if quick else 200, as_table("wine", rng)
    peers = time_mclust(wine.drop(columns="class"), n)
    partial = hide(wine, [2], rng)
    fits = {
        "Default model, with its search": fit(partial),
        'model="diagonal", with its search': fit(partial, model="diagonal"),
        'model="diagonal", n_classes=3': fit(partial, model="diagonal", n_classes=3),
        'model="diagonal", no class hidden or sought': fit(hide(wine, [], rng), model="diagonal", max_new_classes=0),
    }
    times = dict(peers)
    for name, res in fits.items():
        start = time.process_time()
        res.bootstrap(n, n_jobs=1, random_state=0)
        times[name] = time.process_time() - start
    rows = [[name, f"{spent:.2f} s", f"{spent / peers[0][1]:.2g}" if peers else ""] for name, spent in times.items()]
    print_table(f"{n} bootstrap refits of wine on one core", ["Refit", "CPU time", "Ratio to the first"], rows)


def time_mclust(features: pd.DataFrame, n: int) -> list[tuple[str, float]]:
    """The bootstrap of the model that Mclust chooses, then of its diagonal model; nothing if mclust is absent."""
    if not has_mclust():
        return []
    with tempfile.TemporaryDirectory() as folder:
        features.to_csv(table := Path(folder, "wine.csv"), index=False)
        (script := Path(folder, "bootstrap.R")).write_text(MCLUST)
        run = subprocess.run(["Rscript", script, table, str(n)], capture_output=True, text=True, check=True)
    lines = map(str.split, run.stdout.splitlines())
    return [(f"MclustBootstrap, {model} with G = {size}", float(spent)) for model, size, spent in lines]


def suggestions(rng: np.random.Generator, quick: bool) -> None:
    """From 3 labels per visible class, 20 more at once: suggested, or drawn at random."""
    rows = []
    for name in available(["iris25", "wine25", "vehicle"]):
        n_draws = 3 if quick else 15 if name == "vehicle" else 60
        for n_hidden in (0, 1):
            scores = np.array([compare_choices(as_table(name, rng), n_hidden, rng) for _ in range(n_draws)])
            gain = scores[:, 2] - scores[:, 1]
            margin = f"{gain.mean():+.3f} ({gain.std(ddof=1) / np.sqrt(len(gain)):.3f})"
            rows.append([name, n_hidden, n_draws, *(f"{mean:.3f}" for mean in scores.mean(axis=0)), margin])
    header = ["Data", "Hidden classes", "Draws", "Before", "20 random", "20 suggested", "Gain (standard error)"]
    print_table("Mean adjusted Rand index on all rows", header, rows)


def compare_choices(table: pd.DataFrame, n_hidden: int, rng: np.random.Generator) -> list[float]:
    truth = table["class"]
    visible = rng.permutation(truth.unique())[n_hidden:]
    start = np.concatenate([rng.choice(np.flatnonzero(truth == code), 3, replace=False) for code in visible])

    def fit_with(*rows: np.ndarray) -> MixtureResults:
        return fit(table.assign(**{"class": truth.where(table.index.isin(np.concatenate(rows)))}))

    before = fit_with(start)
    drawn = rng.choice(table.index.difference(start), 20, replace=False)
    fits = before, fit_with(start, drawn), fit_with(start, before.suggest_labels(20).index)
    return [adjusted_rand_score(truth, res.classification.cat.codes) for res in fits]


def leads(rng: np.random.Generator, quick: bool) -> None:
    """One class is cut to 10 rows and hidden. Where the fit misses it, do 10 more labels reach it?"""
    rows = []
    for name in ("iris", "wine", "thyroid", "vehicle", "segment"):
        table, found = read_suite(name), []
        for _ in range(3 if quick else 20):
            rare = rng.choice(table["class"].unique())
            small = table.drop(rng.permutation(table.index[table["class"] == rare])[10:])
            res, is_rare = fit(data := hide(small, [rare], rng)), small["class"] == rare
            if res.classification[is_rare].isin(res.new_classes).mean() < 0.5:
                by_chance = hypergeom.sf(0, data["class"].isna().sum(), 10, 10)
                found.append([is_rare[res.suggest_labels(10).index].any(), by_chance])
        rows.append([name, len(found), *(f"{share:.2f}" for share in pd.DataFrame(found, columns=[0, 1]).mean())])
    header = ["Data", "Draws that miss the class", "10 suggested rows reach it", "10 random rows do"]
    print_table("Labels for a class that is too small to be found", header, rows)


def held_out(rng: np.random.Generator, quick: bool) -> None:
    """The accuracy that a fit states, beside the one that it has on the rows with no label."""
    rows = []
    for name in ("wine", "thyroid", "vehicle", "glass", "bbp217", "srbct"):
        table, scores = read_suite(name), []
        for _ in range(2 if quick else 10):
            res = fit(data := hide(table, [], rng))
            is_right = res.classification.astype(str) == table["class"].astype(str)
            scores.append([res.held_out_accuracy, is_right[data["class"].isna()].mean()])
        shape = f"{len(table)} × {table.shape[1] - 1}"
        rows.append([name, shape, *(f"{mean:.3f}" for mean in np.mean(scores, axis=0))])
    print_table("Mean accuracy", ["Data", "Size", "held_out_accuracy", "On the unlabeled rows"], rows)


def simulation(rng: np.random.Generator, quick: bool) -> None:
    """Refit to simulated rows, and compare simulated medians with those of real data."""
    rows = []
    for model in ("auto", "diagonal", "thesis"):
        errors = []
        for _ in range(1 if quick else 5):
            first = fit(hide(make_subspace_clusters(2000, random_state=rng), ["c4"], rng), model=model)
            drawn = first.simulate(4000, rng)
            second = fit(hide(drawn, first.new_classes, rng), model=model)
            made, found = first.params.loc[sources(second, drawn["class"])], second.params.to_numpy()
            shift = np.abs(found[:, 0] - made["mean"].to_numpy()) / made["sd"].to_numpy()
            stretch = np.abs(found[:, 1] / made["sd"].to_numpy() - 1)
            agreement = np.mean((second.params["relevance"].to_numpy() >= 0.8) == (made["relevance"].to_numpy() >= 0.8))
            errors.append([len(second.classes) == len(first.classes), shift.max(), stretch.max(), agreement])
        rows.append([model, *(f"{value:.3f}" for value in np.mean(errors, axis=0))])
    header = ["Model", "Same number of classes", "Worst mean, in sd", "Worst sd, relative", "Same relevant features"]
    print_table("A fit to 4,000 simulated rows against the fit that made them", header, rows)

    rows = []
    for name, table in islice(skewed_tables(rng), 2 if quick else None):
        real, drawn = table.drop(columns="class"), fit(hide(table, [], rng)).simulate(20_000, rng).drop(columns="class")
        gaps = ((drawn.median() - real.median()).abs() / real.std()).dropna()
        within = f"{(gaps <= 0.25).sum()} of {len(gaps)}"
        rows.append([name, f"{real.skew().abs().max():.1f}", f"{gaps.mean():.3f}", f"{gaps.max():.3f}", within])
    header = ["Data", "Largest skewness", "Mean gap", "Largest gap", "Columns within 0.25"]
    print_table("Simulated against real medians, in the column's sd", header, rows)


def skewed_tables(rng: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame]]:
    for name in available(["wine", "glass", "diabetes", "vehicle", "shape"]):
        yield name, as_table(name, rng)
    for name in ("interneuron_subtypes", "pyramidal_interneuron", "bbp217"):
        if (path := Path(os.environ.get("SSMBC_DATA", ""), "neurons", f"{name}.csv")).exists():
            yield name, pd.read_csv(path, index_col="id")
        else:
            print(f"Skipping {name}: there is no neurons/{name}.csv under SSMBC_DATA.\n")


def stability(rng: np.random.Generator, quick: bool) -> None:
    """Real classes, one of them hidden. Iris's class 2 overlaps class 1, and the others stand apart."""
    rows = []
    for name, hidden in (("iris", 0), ("iris", 2), ("wine", 0), ("wine", 1), ("wine", 2)):
        boot = fit(hide(as_table(name, rng), [hidden], rng)).bootstrap(10 if quick else 50, 1, rng)
        by_class = ", ".join(f"{label}: {value:.2f}" for label, value in boot.stability.items())
        rows.append([name, hidden, by_class, f"{boot.n_new_classes.get(1, 0):.2f}"])
    print_table("Stability on real data", ["Data", "Hidden class", "Stability", "Resamples with one new class"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coverage, speed, suggestions, leads, held_out, simulation, stability)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for chosen in arguments.parts or parts:
        parts[chosen](np.random.default_rng(arguments.seed), arguments.quick)
