"""A labeled reference and a query from another batch, beside extra trees, and Harmony with nearest neighbors.

Usage: designs.py [--ways annotate stacked adjusted trees harmony] [--swap] [--seed N] [--each] [pair ...]

Each pair is run with no type hidden, and with each of the query's types hidden from the reference in turn. A row of a
type that the reference lacks is right if it is in a new class. A new class is invented if most of its rows are of types
that the reference has. It needs SSMBC_DATA, and harmonypy for that peer.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from _thesis_data import print_table
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

import ssmbc

PAIRS = {
    "temperature": ["suite/scala2021_ephys", "designs/scala2021_ephys_warm"],
    "pancreas": ["suite/scrna_pancreas_2studies"],
    "flow": ["suite/flow_hipc_tcells"],
}
MOST_ROWS = 1500
OPTIONS = {"random_state": 0, "n_jobs": 1, "progress": False}
Way = Callable[[pd.DataFrame, pd.DataFrame], np.ndarray]


def read(pair: str, seed: int) -> list[pd.DataFrame]:
    """The reference and the query."""
    tables = [pd.read_csv(Path(os.environ["SSMBC_DATA"], f"{name}.csv.gz")) for name in PAIRS[pair]]
    tables = tables if len(tables) == 2 else [rows for _, rows in tables[0].groupby("group")]
    tables = [table.drop(columns=["id", "group"], errors="ignore") for table in tables]
    return [table.sample(min(len(table), MOST_ROWS), random_state=seed) for table in tables]


def annotate(reference: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
    """A fit to the reference, which then reads the query."""
    return ssmbc.fit("class ~ .", reference, **OPTIONS).annotate(query).classification.to_numpy(str)


def stacked(reference: pd.DataFrame, query: pd.DataFrame, **options: str) -> np.ndarray:
    """One fit to both tables, with no word of a batch."""
    both = pd.concat([reference, query], ignore_index=True)
    return ssmbc.fit("class ~ .", both, **OPTIONS, **options).classification.to_numpy(str)[len(reference) :]


def adjusted(reference: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
    """The same with the batch as a covariate."""
    return stacked(reference.copy().assign(lab="a"), query.copy().assign(lab="b"), adjust="C(lab)")


def trees(reference: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
    """300 extra trees, which know nothing of batches."""
    return ExtraTreesClassifier(300, random_state=0).fit(reference[query.columns], reference["class"]).predict(query)


def harmony(reference: pd.DataFrame, query: pd.DataFrame) -> np.ndarray:
    """Harmony on up to 30 principal components of the standardized columns, then 15 nearest neighbors."""
    import harmonypy

    both = pd.concat([reference[query.columns], query])
    points = PCA(min(30, both.shape[1]), random_state=0).fit_transform(scale(both.fillna(both.median())))
    in_query = np.arange(len(both)) >= len(reference)
    batches = pd.DataFrame({"batch": np.where(in_query, "query", "reference")})
    points = harmonypy.run_harmony(points, batches, "batch", verbose=False, ncores=1).Z_corr
    return KNeighborsClassifier(15).fit(points[~in_query], reference["class"]).predict(points[in_query])


WAYS: dict[str, Way] = {way.__name__: way for way in (annotate, stacked, adjusted, trees, harmony)}


def score(reference: pd.DataFrame, query: pd.DataFrame, ways: list[str]) -> Iterator[dict[str, object]]:
    """A record for each way and each hidden type."""
    truth = query["class"].to_numpy(str)
    for hidden in ["none", *np.intersect1d(truth, reference["class"])]:
        known = reference[reference["class"] != hidden]
        is_known = np.isin(truth, known["class"])
        for way in ways:
            found = WAYS[way](known, query.drop(columns="class")).astype(str)
            is_new = ~np.isin(found, known["class"])
            yield {
                "hidden": hidden,
                "way": way,
                "accuracy": np.where(is_known, found == truth, is_new).mean(),
                "known types": (found == truth)[is_known].mean(),
                "invented": any(is_known[found == name].mean() > 0.5 for name in np.unique(found[is_new])),
            }


def time_annotate(reference: pd.DataFrame, query: pd.DataFrame) -> float:
    """The CPU time of annotate, over that of a fit to the query alone."""
    res, query, times = ssmbc.fit("class ~ .", reference, **OPTIONS), query.drop(columns="class"), []
    for work in [lambda: res.annotate(query), lambda: ssmbc.fit("~ .", query, **OPTIONS)] * 3:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times[::2]) / min(times[1::2])


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", nargs="*", default=list(PAIRS))
    parser.add_argument("--ways", nargs="*", default=list(WAYS), choices=list(WAYS))
    parser.add_argument("--swap", action="store_true", help="let the query be the reference")
    parser.add_argument("--seed", type=int, default=0, help="draws the rows of a long table")
    parser.add_argument("--each", action="store_true", help="print every fit")
    args = parser.parse_args()
    pairs = {pair: read(pair, args.seed)[:: -1 if args.swap else 1] for pair in args.pairs}
    for pair, tables in pairs.items():
        print(f"{pair}: annotate takes {time_annotate(*tables):.2f} of the time of a fit to the query alone")
    if not args.ways:
        return
    scores = pd.DataFrame([{"pair": pair} | one for pair in pairs for one in score(*pairs[pair], args.ways)])
    if args.each:
        print(scores.pivot(index=["pair", "hidden"], columns="way").astype(float).round(2).to_string())
    task = scores["pair"] + np.where(scores["hidden"] == "none", "", ", one hidden")
    means = scores.groupby("way", sort=False)[["accuracy", "known types", "invented"]].mean()
    table = scores.groupby([scores["way"], task], sort=False)["accuracy"].mean().unstack()[task.unique()].join(means)
    print_table("Accuracy on the query", ["way", *table.columns], table.map("{:.3f}".format).itertuples())


if __name__ == "__main__":
    main()
