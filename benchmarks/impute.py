"""res.impute beside scikit-learn's imputers, with 10% of the cells removed at random.

python benchmarks/impute.py [TABLE ...] [--seed N]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from _suite import log_normalize, read_table
from _thesis_data import print_table
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

import ssmbc

TABLES = ["crabs", "diabetes_reaven", "iris", "thyroid", "wine", "vowel", "vehicle", "wdbc", "flow_hipc_tcells"]
REMOVED = 0.1


def read(name: str, rng: np.random.Generator) -> pd.DataFrame:
    """The numeric features in random order, standardized so that KNNImputer weighs them alike."""
    table = log_normalize(read_table(name)[0]).select_dtypes("number").dropna()
    table = table.sample(frac=1, random_state=rng).loc[:, table.std() > 0]
    return (table - table.mean()) / table.std()


def compare(known: pd.DataFrame, gappy: pd.DataFrame, truth: pd.DataFrame, method: str) -> list[float]:
    """Each imputer learns from ``known``, with no labels. Returns their root mean squared errors in the gaps."""
    fills = [ssmbc.fit("~ .", known, method, n_jobs=1, random_state=0).impute(gappy).to_numpy()]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fills += [peer.fit(known).transform(gappy) for peer in (KNNImputer(), IterativeImputer(random_state=0))]
    return [np.sqrt(np.mean((fill - truth.to_numpy())[gappy.isna()] ** 2)) for fill in fills]


def show(title: str, errors: dict[str, list[float]]) -> None:
    table = pd.DataFrame(errors).T
    table.loc["Mean"] = table.mean()
    rows = [
        [name, *(f"{value:.3f}" for value in (ours, knn, iterative, ours / knn, ours / iterative))]
        for name, ours, knn, iterative in table.itertuples()
    ]
    ratios = ["Ratio to KNN", "Ratio to iterative"]
    print_table(title, ["Table", "impute", "KNNImputer", "IterativeImputer", *ratios], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, default, gaussian = np.random.default_rng(arguments.seed), {}, {}
    for name in arguments.tables:
        truth = read(name, rng)
        gappy, half = truth.mask(rng.random(truth.shape) < REMOVED), len(truth) // 2
        default[name] = compare(gappy, gappy, truth, "3smbc")
        gaussian[name] = compare(truth[:half], gappy[half:], truth[half:], "gaussian")
    show("The default method, fitted to the table with its gaps: error in standard deviations", default)
    show('method="gaussian", fitted to one complete half and filling the other', gaussian)
