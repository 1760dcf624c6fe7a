"""The tables of a model that was saved without its rows."""

import numpy as np
import pandas as pd

from ssmbc._describe.profile import RELEVANT_FROM
from ssmbc._report.table import Table, format_by_spread
from ssmbc._typing import Ints


def tabulate_tally(relevance: pd.DataFrame, n_known: int, sizes: Ints, n_labeled: Ints) -> Table:
    """One row for each class."""
    columns = {
        "Class": relevance.index.astype(str),
        "Status": np.where(np.arange(len(sizes)) < n_known, "known", "new"),
        "Labeled": n_labeled,
        "Assigned": sizes,
        "Share": sizes / sizes.sum(),
        "Subspace size": (relevance.to_numpy() >= RELEVANT_FROM).sum(axis=1),
    }
    return Table("Classes", pd.DataFrame(columns), {"Share": ".1%"}, topic="classes")


def tabulate_params(params: pd.DataFrame, limit: int | None) -> Table:
    """Up to ``limit`` relevant features of each class, strongest first."""
    relevant = params[params["relevance"] >= RELEVANT_FROM]
    shown = relevant.iloc[np.lexsort((-relevant["effect"].abs(), relevant.index.codes[0]))]
    if limit is not None:
        shown = shown.groupby(np.asarray(shown.index.codes[0])).head(limit)
    rows = [
        [str(name), str(feature), format_by_spread(mean, sd), format_by_spread(sd, sd), effect, relevance]
        for (name, feature), mean, sd, effect, relevance in shown[["mean", "sd", "effect", "relevance"]].itertuples()
    ]
    return Table(
        "Relevant features, strongest first",
        pd.DataFrame(rows, columns=["Class", "Feature", "Mean", "SD", "Effect", "Relevance"]),
        {"Mean": "s", "SD": "s", "Effect": "+.2f", "Relevance": ".2f"},
        f"Relevance of {RELEVANT_FROM} or more. Effect is the unit-free distance from the rest (see .params).",
        grouped=True,
        topic="features",
    )
