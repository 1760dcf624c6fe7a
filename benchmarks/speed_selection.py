"""The compiled wrappers beside scikit-learn doing the same search, on one thread. Needs SSMBC_DATA."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from _timing import best_time, report
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

from ssmbc.selection import FeatureSelector
from ssmbc.selection._cache import CachedMerits
from ssmbc.selection._search import TIE, search_genetic


class CrossValScore:
    """Logistic regression's merit as one would compute it with scikit-learn."""

    prefer = "processes"

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        self.X, self.y, self.n_rows = X, y, len(y)

    def merits(self, subsets: list[np.ndarray]) -> np.ndarray:
        return np.array([cross_val_score(LogisticRegression(), self.X[:, kept], self.y).mean() for kept in subsets])


def compare_genetic_wrappers(work: str, X: np.ndarray, y: np.ndarray, target: str = "≥ 10×") -> None:
    """Time the same genetic search, with the same cache, on each way to score a subset."""

    def search_with_peer() -> None:
        search_genetic(CachedMerits(CrossValScore(X, y), 1), X.shape[1], np.random.default_rng(0), 20, 20, 0.6, 0.033)

    ours = FeatureSelector(LogisticRegression(), "genetic", n_jobs=1, random_state=0)
    report(work, best_time(lambda: ours.fit(X, y)), best_time(search_with_peer, repeats=1), target)


def compare_forward_wrappers(work: str, X: pd.DataFrame, y: pd.Series) -> None:
    """Time forward search with naive Bayes, and check that both pick the same features."""
    ours = FeatureSelector(GaussianNB(), n_jobs=1)
    peer = SequentialFeatureSelector(GaussianNB(), tol=TIE)
    values, codes = X.to_numpy(), pd.factorize(y, sort=True)[0]
    times = best_time(lambda: ours.fit(values, codes)), best_time(lambda: peer.fit(values, codes), repeats=1)
    same = np.array_equal(ours.get_support(), peer.get_support())
    report(f"{work} ({'the same' if same else 'DIFFERENT'} {ours.support_.sum()} features)", *times, "≥ 30×")


def main(data_dir: Path) -> None:
    print("| Work | ssmbc | scikit-learn | Ratio | Target |\n|---|---|---|---|---|")
    syn25 = pd.read_csv(data_dir / "thesis" / "syn25.csv")
    y, X = syn25.pop("class").to_numpy(), minmax_scale(syn25)
    compare_genetic_wrappers("Genetic logistic wrapper, syn25, one class against the rest", X, y == 0)
    compare_genetic_wrappers("Genetic logistic wrapper, syn25, all 8 classes", X, y)
    classes = np.arange(200) % 2
    wide = np.random.default_rng(0).normal(size=(200, 5000)) + 0.5 * np.outer(classes, np.arange(5000) < 12)
    compare_genetic_wrappers("Genetic logistic wrapper, 200 × 5,000", minmax_scale(wide), classes, "")
    forward = best_time(lambda: FeatureSelector(LogisticRegression(), n_jobs=1).fit(wide, classes), repeats=1)
    print(f"| Forward logistic wrapper, 200 × 5,000 | {forward:.4g} s | | | ≤ 5 s |")
    cells = pd.read_csv(data_dir / "neurons" / "pyramidal_interneuron.csv", index_col="id")
    types = cells.pop("class")
    compare_forward_wrappers("Forward naive Bayes wrapper, pyramidal against interneuron", cells, types)


if __name__ == "__main__":
    if not os.environ.get("SSMBC_DATA"):
        sys.exit("Set SSMBC_DATA to the folder of real data sets.")
    with threadpool_limits(1):
        main(Path(os.environ["SSMBC_DATA"]))
