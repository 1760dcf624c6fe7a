"""The default model on real data, beside mclust, a random forest and shrinkage LDA on the same splits.

Usage: accuracy.py [--draws N] [--first-seed N] [--no-mclust] [data set ...]
"""

import argparse
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from _mclust import has_mclust, mclust_ssc
from _thesis_data import available, load, print_table, split
from joblib import Parallel, delayed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score

from ssmbc import SubspaceMixture, hide_labels
from ssmbc.datasets import fetch_patchseq_neurons

TARGETS = {
    "iris25": "0.94 / 0.88",
    "wine25": "0.96 / 0.95",
    "shape25": "0.65 / 0.63",
    "glass": "0.35 / 0.30",
    "diabetes25": "0.30 / none",
    "vehicle": "0.57 / 0.50",
    "syn25": "0.99 / 0.95",
    "pyramidal_interneuron": "0.86 / 0.50",
    "bbp217": "0.34 / 0.28",
    "patchseq_ephys": "none",
}
NEURONS = list(TARGETS)[-3:]
MCLUST_MODELS = ["EEI", "VEI", "VVI", "EEE", "VVV"]
FRACTION = 0.2


def read(name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The features and the true classes."""
    if name == "patchseq_ephys":
        cells = fetch_patchseq_neurons(features="electrophysiology").rename(columns={"RNA family": "class"})
        return split(cells.dropna(subset="class"))
    if name in NEURONS:
        return split(pd.read_csv(Path(os.environ["SSMBC_DATA"], "neurons", f"{name}.csv"), index_col="id"))
    return load(name, rng)


def draw(name: str, hide: bool, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, labels on 20% of each visible class, and the truth. The hidden class rotates with the seed."""
    rng = np.random.default_rng(seed)
    X, truth = read(name, rng)
    labels = hide_labels(pd.Series(truth), FRACTION, [seed % (truth.max() + 1)] * hide, rng)
    return X, labels.fillna(-1).to_numpy(dtype=np.int64), truth


def score(name: str, hide: bool, seed: int, with_mclust: bool) -> dict[str, object]:
    """Each method's ARI on all rows of one split, and whether it reports a new class."""
    X, y, truth = draw(name, hide, seed)
    ours = SubspaceMixture(n_jobs=1, random_state=seed).fit(X, y)
    row = {"data": name, "hide": hide, "ssmbc": adjusted_rand_score(truth, ours.labels_)}
    row["ssmbc new"] = len(ours.classes_) > ours.n_known_classes_
    filled = SimpleImputer(strategy="median").fit_transform(X)  # for the peers, which take no missing values
    peers = {
        "forest": RandomForestClassifier(random_state=seed),
        "LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    }
    for peer, classifier in peers.items():
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of classes with one label
            found = classifier.fit(filled[y >= 0], y[y >= 0]).predict(filled) if len(set(y)) > 2 else y.max()
        row[peer] = adjusted_rand_score(truth, np.where(y >= 0, y, found))
    if with_mclust:
        _, n_new, found = mclust_ssc(filled, y, 2, MCLUST_MODELS)
        row |= {"mclust": np.nan if found is None else adjusted_rand_score(truth, found), "mclust new": n_new > 0}
    return row


def spoil(name: str, hide: bool, seed: int) -> list[float]:
    """The ARI on a clean split, with 10% of the cells missing, and with 5% of the labels wrong.

    A wrongly labeled row keeps its label, so it counts as an error."""
    X, y, truth = draw(name, hide, seed)
    rng, labeled, wrong = np.random.default_rng([seed, 1]), np.flatnonzero(y >= 0), y.copy()
    for row in rng.choice(labeled, int(0.05 * len(labeled) + rng.random()), replace=False):
        wrong[row] = rng.choice(np.setdiff1d(y[labeled], y[row]))
    cases = [(X, y), (np.where(rng.random(X.shape) < 0.1, np.nan, X), y), (X, wrong)]
    return [adjusted_rand_score(truth, SubspaceMixture(n_jobs=1).fit_predict(*case)) for case in cases]


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TARGETS))
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-mclust", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.draws)
    with_mclust = not options.no_mclust and has_mclust()
    names = available(name for name in options.names if name not in NEURONS)
    names += [name for name in options.names if name in NEURONS and os.environ.get("SSMBC_DATA")]
    jobs = [delayed(score)(name, hide, seed, with_mclust) for name in names for hide in (0, 1) for seed in seeds]
    means = pd.DataFrame(Parallel(n_jobs=-1)(jobs)).groupby(["data", "hide"]).mean()
    methods = ["ssmbc", *["mclust"] * with_mclust, "forest", "LDA"]
    rows = [
        [name, TARGETS.get(name, "none"), *(" / ".join(f"{v:.3f}" for v in means.loc[name, m]) for m in methods)]
        for name in names
    ]
    print_table(f"ARI with no class hidden / one hidden, {len(seeds)} draws", ["Data", "Target", *methods], rows)
    rows = [
        [name, *(" / ".join(f"{v:.0%}" for v in means.loc[name, f"{m} new"]) for m in methods[:-2])] for name in names
    ]
    print_table("Fits that report a new class, with none hidden / one hidden", ["Data", *methods[:-2]], rows)
    rows = [
        [name, hide, *(f"{v:.3f}" for v in np.mean([spoil(name, hide, seed) for seed in seeds], axis=0))]
        for name in ("iris25", "wine25")
        for hide in (0, 1)
        if name in names
    ]
    print_table("ARI on spoiled data", ["Data", "Hidden", "Clean", "10% missing", "5% of labels wrong"], rows)


if __name__ == "__main__":
    main()
