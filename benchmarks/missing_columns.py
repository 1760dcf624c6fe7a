"""What a query's missing columns cost, beside a fit that never had them. It needs SSMBC_DATA.

Each real table is halved, with at most 600 rows in each half. The first half is fitted with all its labels. The second
loses the columns that part the classes best, by their F statistic, or a random half.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from _suite import read_table, suite_names, with_labels
from _thesis_data import print_table
from sklearn.feature_selection import f_classif

import ssmbc

MOST_ROWS = 600


def fit(X: pd.DataFrame, y: np.ndarray) -> ssmbc.results.MixtureResults:
    """The default fit to labeled rows."""
    return ssmbc.fit("label ~ .", with_labels(X, y), random_state=0, progress=False)


def score(name: str, seed: int) -> Iterator[dict[str, object]]:
    """A record for each set of missing columns and each way to classify."""
    X, truth = read_table(name)
    rng, size = np.random.default_rng(seed), min(len(X) // 2, MOST_ROWS)
    train, test = np.split(rng.permutation(len(X))[: 2 * size], 2)
    numbers = X.apply(lambda column: column if column.dtype.kind in "fi" else pd.factorize(column)[0])
    ranked = X.columns[np.argsort(-np.nan_to_num(f_classif(numbers.fillna(numbers.median()), truth)[0]))]
    half, res = len(ranked) // 2, fit(X.iloc[train], truth[train])
    sets = {"the best": ranked[:1], "the best half": ranked[:half], "a random half": rng.permutation(ranked)[:half]}
    for gone, columns in sets.items():
        query = X.iloc[test].assign(**dict.fromkeys(columns, np.nan))
        ways = {
            "a fit without them": fit(X.iloc[train].drop(columns=columns), truth[train]).predict_proba(query),
            "`predict_proba`": res.predict_proba(query),
            "`annotate`": res.annotate(query).posterior,
        }
        for way, posterior in ways.items():
            right = np.mean(posterior.idxmax(axis=1) == [f"c{code}" for code in truth[test]])
            yield {"gone": gone, "way": way, "right": right, "sure": posterior.max(axis=1).mean()}


def main() -> None:
    """Print the means over the tables and two draws."""
    scores = pd.DataFrame([record for name in suite_names() for seed in range(2) for record in score(name, seed)])
    means = scores.groupby(["gone", "way"], sort=False).mean()
    table = means.apply(lambda row: f"{row.right:.2f} / {row.sure:.2f}", axis=1).unstack(sort=False)
    print_table("Accuracy / mean top probability", ["Columns gone", *table.columns], table.itertuples())


if __name__ == "__main__":
    main()
