"""The formula layer's cost: reading a table for a fit, beside patsy on the same table.

patsy cannot parse a sum of more than a few hundred terms, so it is given its terms ready-made.
"""

import tracemalloc
from functools import partial

import pandas as pd
import patsy
from _timing import best_time, report

from ssmbc._data import read_model_data
from ssmbc.datasets import make_subspace_clusters


def read_with_patsy(data: pd.DataFrame) -> None:
    terms = [patsy.Term([patsy.LookupFactor(name)]) for name in data.columns.drop("class")]
    patsy.dmatrix(patsy.ModelDesc([], terms), data)


def main() -> None:
    print("| Work | ssmbc | patsy | Times faster | Target |\n|---|---|---|---|---|")
    for n_rows, n_features, repeats in [(1_000, 100, 20), (60, 2_000, 1), (1_000_000, 50, 2)]:
        data = make_subspace_clusters(n_rows, n_features, random_state=0).copy()
        read = partial(read_model_data, "class ~ .", data)
        peer = best_time(partial(read_with_patsy, data), repeats)
        report(f"Read {n_rows:,} × {n_features:,}", best_time(read, repeats), peer, "none")

    tracemalloc.start()
    n_bytes = read().X.nbytes
    print(f"\nPeak memory on the last table: {tracemalloc.get_traced_memory()[1] / n_bytes:.2f} copies of the data.")


if __name__ == "__main__":
    main()
