"""Step 4.2.3: partitions of the unclaimed rows, and the vote of the internal indices among them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from sklearn.base import BaseEstimator, clone

from ssmbc import metrics
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import OptionError

Index = str | Callable[[Floats, Ints], float]

SIGNS = {"silhouette": 1, "calinski_harabasz": 1, "davies_bouldin": -1, "c_index": -1, "gamma": 1}
"""The indices of ``ssmbc.metrics``: -1 where lower is better."""


def read_indices(indices: Any) -> list[Index]:
    """The indices as a list, with each function of ``ssmbc.metrics`` replaced by its name, whose sign is known."""
    names = {getattr(metrics, name): name for name in SIGNS}
    given = list(indices) if isinstance(indices, list | tuple) else [indices]
    if not given or not all(callable(index) or (isinstance(index, str) and index in SIGNS) for index in given):
        raise OptionError(
            f"indices={indices!r} is not possible. Give a list of names among {', '.join(SIGNS)}, or of functions of "
            "(X, labels) for which higher is better."
        )
    return [names.get(index, index) for index in given]


def propose_partitions(X: Floats, clusterer: BaseEstimator | None, most: int) -> list[Ints]:
    """Partitions into 2 to ``most`` clusters, by Ward's method unless there is a ``clusterer``.

    A clusterer that takes no number of clusters gives its one partition. None is returned that an index cannot score.
    """
    counts = range(2, min(most, len(np.unique(X, axis=0)), len(X) - 1) + 1)
    if not counts:
        return []
    if clusterer is None:
        tree = hierarchy.ward(X)
        found = [hierarchy.fcluster(tree, count, "maxclust") for count in counts]
    else:
        names = [name for name in ("n_clusters", "n_components") if name in clusterer.get_params()]
        settings = [{names[0]: count} for count in counts] if names else [{}]
        found = [clone(clusterer).set_params(**setting).fit_predict(X) for setting in settings]
    partitions = [np.unique(labels, return_inverse=True)[1] for labels in found]
    return [labels for labels in partitions if 0 < labels.max() < len(X) - 1]


def hold_vote(X: Floats, partitions: list[Ints], indices: Sequence[Index], n_jobs: int | None) -> tuple[Ints, Ints]:
    """The partition with most votes (Calinski-Harabasz breaks ties), and the number of clusters each index voted for.

    An index that is undefined on every partition abstains, which shows as 0.
    """
    scores = pd.DataFrame([metrics.internal_indices(X, labels, n_jobs=n_jobs) for labels in partitions])
    ballots, votes = np.zeros(len(partitions)), np.zeros(len(indices), dtype=np.int64)
    for position, index in enumerate(indices):
        values = SIGNS[index] * scores[index] if isinstance(index, str) else [index(X, part) for part in partitions]
        if not np.isnan(values).all():
            best = np.nanargmax(values)
            ballots[best] += 1
            votes[position] = partitions[best].max() + 1
    return partitions[np.lexsort((-scores["calinski_harabasz"], -ballots))[0]], votes
