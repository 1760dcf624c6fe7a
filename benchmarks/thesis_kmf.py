"""Tables 4.2 to 4.7 of the thesis beside the printed figures, and KMF's options beside its default.

Pass --quick for fewer runs.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from _thesis_data import available, draw_labels, load, mean_and_sd, print_table
from scipy.stats import wilcoxon
from sklearn.metrics import adjusted_rand_score

from ssmbc import KMF, MPCKMeans
from ssmbc.exceptions import ConvergenceWarning
from ssmbc.metrics import external_indices

FRACTIONS = (0.1, 0.4)
TOLERANCE = 0.03
PRINTED_COLUMNS = ("recall", "precision", "ari", "k", "mpckm_k", "wilcoxon")
# For each fraction. Table 4.2's rows for vowel and wine repeat those for image, so they are left out.
PRINTED = {
    "glass": [(0.42, 0.68, 0.20, 9.50, 11.69, "4 / 12 / 5"), (0.70, 0.77, 0.40, 8.84, 11.45, "4 / 10 / 7")],
    "image": [(0.76, 0.83, 0.50, 16.40, 12.80, "0 / 0 / 21"), (0.92, 0.81, 0.60, 15.56, 11.90, "0 / 0 / 21")],
    "iris": [(0.79, 0.98, 0.63, 8.30, 8.40, "0 / 0 / 21"), (0.93, 0.94, 0.69, 6.80, 7.20, "0 / 2 / 19")],
    "shape": [(0.73, 0.71, 0.53, 12.60, 10.70, "0 / 1 / 20"), (0.93, 0.77, 0.59, 10.10, 9.60, "0 / 4 / 17")],
    "vehicle": [(0.31, 0.68, 0.12, 6.16, 13.34, "10 / 11 / 0"), (0.61, 0.88, 0.33, 5.92, 13.95, "7 / 14 / 0")],
    "vowel": [(None, None, 0.09, 11.00, 14.80, "2 / 17 / 2"), (None, None, 0.33, 12.90, 13.80, "0 / 2 / 19")],
    "wine": [(None, None, 0.48, 5.33, 11.92, "9 / 11 / 1"), (None, None, 0.70, 5.37, 11.35, "4 / 15 / 2")],
    "syn15": [(0.84, 0.90, 0.75, 11.15, 12.13, "2 / 19 / 0"), (0.94, 0.92, 0.80, 11.92, 12.68, "2 / 19 / 0")],
    "syn25": [(0.92, 0.95, 0.86, 8.68, 11.63, "17 / 4 / 0"), (0.99, 0.97, 0.92, 8.89, 11.57, "19 / 1 / 1")],
    "syn50": [(0.93, 0.94, 0.83, 8.16, 11.29, "2 / 19 / 0"), (0.98, 0.95, 0.90, 7.73, 11.99, "17 / 4 / 0")],
}


def recall_and_precision(truth: np.ndarray, classes: np.ndarray, members: np.ndarray) -> tuple[float, float]:
    """The means over ``classes``, whose columns come first in ``members`` (rows × classes)."""
    is_own, members = truth[:, None] == classes, members[:, : len(classes)]
    hits = (is_own & members).sum(axis=0)
    return np.mean(hits / is_own.sum(axis=0)), np.mean(hits / np.maximum(members.sum(axis=0), 1))


def score(name: str, fraction: float, seed: int) -> dict[str, object]:
    """Every figure for one draw of the labels. ``overlap`` changes nothing but ``memberships_``."""
    rng = np.random.default_rng(seed)
    X, truth = load(name, rng)
    n_classes = int(truth.max()) + 1
    y = draw_labels(truth, fraction, n_classes - (n_classes // 2 + 1), rng)
    options = {"n_jobs": 1, "random_state": seed}
    kmf, mpckm = KMF(overlap=True, **options).fit(X, y), MPCKMeans("thesis", **options).fit(X, y)
    thesis, repeated = KMF(rules="thesis", **options).fit(X, y), KMF(own_subspaces=True, **options).fit(X, y)
    known = kmf.classes_[: kmf.n_known_classes_]
    scores: dict[str, object] = {"true_k": n_classes}
    for prefix, fitted in {"": kmf, "mpckm_": mpckm, "thesis_": thesis, "own_": repeated}.items():
        scores[f"{prefix}indices"] = external_indices(truth, fitted.labels_)
        scores[f"{prefix}ari"] = adjusted_rand_score(truth, fitted.labels_)
        scores[f"{prefix}k"] = len(set(fitted.labels_))
    final = kmf.labels_[:, None] == known
    for prefix, members in {
        "": kmf.claims_,
        "thesis_": thesis.claims_,
        "final_": final,
        "overlap_": kmf.memberships_,
    }.items():
        scores[f"{prefix}recall"], scores[f"{prefix}precision"] = recall_and_precision(truth, known, members)
    is_hidden = ~np.isin(truth, known)
    none_hidden = KMF(**options).fit(X, draw_labels(truth, fraction, 0, rng))
    return scores | {
        "invents": len(none_hidden.classes_) > n_classes,
        "unlabeled_ari": adjusted_rand_score(truth[y < 0], kmf.labels_[y < 0]),
        "swallowed": kmf.claims_[is_hidden].any(axis=1).mean(),
        "phase_1_ari": adjusted_rand_score(truth, np.where(kmf.claims_.any(axis=1), kmf.labels_, truth)),
        "overlapping": (kmf.memberships_.sum(axis=1) > 1).mean(),
    }


def count_wins(runs: pd.DataFrame) -> str:
    """Of the 21 indices, how many favor KMF, how many MPCKM, and how many neither (Wilcoxon signed-rank, 5%)."""
    gains = pd.DataFrame(list(runs["indices"])) - pd.DataFrame(list(runs["mpckm_indices"]))
    signs = [
        np.sign((gain.abs().rank() * np.sign(gain)).sum()) if gain.any() and wilcoxon(gain).pvalue < 0.05 else 0
        for _, gain in gains.items()
    ]
    return " / ".join(str(signs.count(sign)) for sign in (1, -1, 0))


def make_cells(runs: pd.DataFrame, printed: dict[str, object]) -> dict[str, dict[str, object]]:
    """One data set's cells at one fraction, by table and column. A star marks an ARI that misses the printed one."""
    means = runs.mean(numeric_only=True)
    ours = means.map("{:.2f}".format)

    def pair(prefix: str) -> str:
        return f"{ours[prefix + 'recall']} / {ours[prefix + 'precision']}"

    def star(column: str) -> str:
        return " *" if means[column] < printed["ari"] - TOLERANCE else ""

    return {
        "Tables 4.4 and 4.5: ARI": {
            "Default": mean_and_sd(runs["ari"]) + star("ari"),
            "Printed": f"{printed['ari']:.2f}",
            "Thesis's rules": ours["thesis_ari"] + star("thesis_ari"),
            "MPCKM": ours["mpckm_ari"],
            "Default, unlabeled rows": ours["unlabeled_ari"],
        },
        "Tables 4.2 and 4.3: recall / precision of the genuine clusters": {
            "Default": pair(""),
            "Printed": "" if printed["recall"] is None else f"{printed['recall']:.2f} / {printed['precision']:.2f}",
            "Thesis's rules": pair("thesis_"),
            "Hidden rows claimed": f"{means['swallowed']:.0%}",
            "ARI with a perfect phase 2": ours["phase_1_ari"],
        },
        "Table 4.6: the number of clusters": {
            "True": f"{means['true_k']:.0f}",
            "Default": f"{means['k']:.1f}",
            "Printed": f"{printed['k']:.1f}",
            "Thesis's rules": f"{means['thesis_k']:.1f}",
            "MPCKM": f"{means['mpckm_k']:.1f}",
            "MPCKM, printed": f"{printed['mpckm_k']:.1f}",
            "Too many with no class hidden": f"{means['invents']:.0%}",
        },
        "Table 4.7: indices that favor KMF / MPCKM / neither": {
            "Default": count_wins(runs),
            "Printed": printed["wilcoxon"],
        },
        "Chapter 10's extensions": {
            "Own subspaces: change in ARI": f"{means['own_ari'] - means['ari']:+z.3f}",
            "Change in clusters": f"{means['own_k'] - means['k']:+z.1f}",
            "Rows that overlap": f"{means['overlapping']:.1%}",
            "Recall / precision with overlap": pair("overlap_"),
            "Without": pair("final_"),
        },
    }


def run(quick: bool) -> None:
    """Print the five tables."""
    n_runs, names = (6, ["iris", "wine"]) if quick else (8, list(PRINTED))
    tables: dict[str, list[dict[str, object]]] = {}
    for name in available(names):
        for fraction, printed in zip(FRACTIONS, PRINTED[name], strict=True):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                runs = pd.DataFrame([score(name, fraction, seed) for seed in range(n_runs)])
            for title, cells in make_cells(runs, dict(zip(PRINTED_COLUMNS, printed, strict=True))).items():
                tables.setdefault(title, []).append({"Data": name, "Labels": f"{fraction:.0%}", **cells})
    for title, rows in tables.items():
        print_table(f"{title}, {n_runs} runs", rows[0], [row.values() for row in rows])


if __name__ == "__main__":
    run("--quick" in sys.argv)
