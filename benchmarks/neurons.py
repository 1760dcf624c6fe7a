"""Chapters 7 and 8 of the thesis on public neurons, as Markdown tables. Needs SSMBC_DATA; --quick does less."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from _thesis_data import print_table
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from ssmbc import neurons
from ssmbc.datasets import fetch_patchseq_neurons
from ssmbc.selection import FeatureSelector


def read_cells(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(os.environ["SSMBC_DATA"], "neurons", f"{name}.csv"), index_col="id")


def count_consensus() -> None:
    """Table 8.1."""
    votes = read_cells("gardener_votes").filter(like="votes_")
    thresholds = [21, 22, 26]
    rows = [
        [name, *neurons.threshold_table(votes, thresholds, merge)["labeled"]]
        for name, merge in [("As voted", None), ("Baskets merged", {"basket": ["votes_CB", "votes_LB"]})]
    ]
    print_table(f"Cells labeled, of {len(votes)}", ["Types", *(f"{count} votes" for count in thresholds)], rows)


def separate_pyramidal_cells(n_seeds: int) -> None:
    """Naive Bayes with each selection, over several draws of the folds."""
    tables = {"pyramidal_interneuron": read_cells("pyramidal_interneuron")}
    for features in ("morphology", "both"):
        cells = fetch_patchseq_neurons(features, annotations="cell class")
        tables[f"Patch-seq, {features}"] = cells.rename(columns={"cell class": "class"})
    rows = []
    for name, cells in tables.items():
        rows.append([name])
        for selection in (None, "filter", "wrapper"):
            runs = (neurons.classify("class ~ .", cells, "naive_bayes", selection, 10, seed) for seed in range(n_seeds))
            accuracy = np.array([run.accuracy for run in runs])
            rows[-1].append(f"{accuracy.mean():.3f} ({accuracy.min():.3f} to {accuracy.max():.3f})")
    title = f"Pyramidal against interneuron: naive Bayes's mean accuracy and its range over {n_seeds} seeds"
    print_table(title, ["Cells", "No selection", "Filter", "Wrapper"], rows)


def select_on_noise(n_seeds: int) -> None:
    """What selecting on all rows would report, beside selecting inside each fold."""
    y, nested, leaky = np.arange(60) % 2, [], []
    for seed in range(n_seeds):
        X = np.random.default_rng(seed).normal(size=(60, 200))
        data = pd.DataFrame(X).assign(type=y)
        nested.append(neurons.classify("type ~ .", data, selection="wrapper", random_state=seed).accuracy)
        leaky.append(cross_val_score(GaussianNB(), FeatureSelector(GaussianNB()).fit_transform(X, y), y, cv=10).mean())
    rows = [["Inside each fold", f"{np.mean(nested):.3f}", "≤ 0.60"], ["On all rows", f"{np.mean(leaky):.3f}", ""]]
    print_table(f"The wrapper on pure noise (60 × 200), {n_seeds} tables", ["Selection", "Accuracy", "Target"], rows)


def compare_classifiers(name: str, selections: object, searches: list[str]) -> None:
    """Tables 7.1 to 7.7. A star marks a model that Wilcoxon's test cannot tell from the best."""
    table = neurons.compare(
        "class ~ .", read_cells(name), selections=selections, searches=searches, random_state=0
    ).table
    table["cell"] = table["accuracy"].map("{:.3f}".format) + np.where(table["p_value"] <= 0.05, "", " *")
    table["how"] = (table["selection"] + " " + table["search"]).str.strip()
    grid = table.pivot(index="how", columns="classifier", values="cell").fillna("")
    print_table(f"Accuracy on {name}", ["Selection", *grid], grid.reset_index().to_numpy())


def hide_each_type(title: str, formula: str, cells: pd.DataFrame) -> None:
    """Tables 8.10 to 8.12, summed over the types: the thesis's protocol, then the default with controls."""
    complete, rows = cells.dropna(subset=cells.select_dtypes("number").columns), []
    for model, fraction in [("thesis", 1), ("auto", 1), ("auto", 0.7)]:
        study = neurons.discover(formula, complete, None, fraction, 0, part=["all", "axon", "dendrite"], model=model)
        for part, total in study.table.groupby("part").sum(numeric_only=True).iterrows():
            shares = [total["recovered"] / total["n_cells"]]
            shares += [total[name] / total["n_controls"] for name in ("astray", "false_new") if total["n_controls"]]
            texts = [*(f"{share:.0%}" for share in shares), "", ""][:3]
            rows.append([model, f"{fraction:.0%}", part, total["n_subgroups"], *texts])
    header = ["Model", "Labels kept", "Part", "Subgroups", "Recovered", "Controls astray", "Controls in a subgroup"]
    print_table(f"Each type hidden in turn: {title}", header, rows)


def main(quick: bool) -> None:
    count_consensus()
    separate_pyramidal_cells(2 if quick else 20)
    select_on_noise(3 if quick else 20)
    grid = ([None, "filter"], ["forward"]) if quick else ("auto", ["forward", "backward", "genetic"])
    compare_classifiers("pyramidal_interneuron", *grid)
    compare_classifiers("interneuron_subtypes", *grid)
    hide_each_type("Patch-seq interneurons", "`RNA family` ~ .", fetch_patchseq_neurons("morphology", "inhibitory"))
    if not quick:
        hide_each_type("interneuron_subtypes", "class ~ .", read_cells("interneuron_subtypes"))


if __name__ == "__main__":
    if not os.environ.get("SSMBC_DATA"):
        sys.exit("Set SSMBC_DATA to the folder of real data sets.")
    main("--quick" in sys.argv)
