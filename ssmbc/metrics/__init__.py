"""Validation indices. External ones compare two partitions; internal ones score a partition against the data."""

from ssmbc.metrics._class_error import class_error
from ssmbc.metrics._external import PairCounts, external_indices, pair_counts
from ssmbc.metrics._internal import c_index, calinski_harabasz, davies_bouldin, gamma, internal_indices, silhouette
from ssmbc.metrics._pairs import MAX_RANKED_ROWS

__all__ = [
    "MAX_RANKED_ROWS",
    "PairCounts",
    "c_index",
    "calinski_harabasz",
    "class_error",
    "davies_bouldin",
    "external_indices",
    "gamma",
    "internal_indices",
    "pair_counts",
    "silhouette",
]
