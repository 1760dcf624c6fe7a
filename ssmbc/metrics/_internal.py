"""The five internal indices of the thesis (section 2.3.2), on Euclidean distances."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ssmbc._runtime.options import check_count
from ssmbc._runtime.seeding import make_rng
from ssmbc._typing import Ints, Seed
from ssmbc.exceptions import LabelError
from ssmbc.metrics._centroids import Centroids
from ssmbc.metrics._inputs import check_same_rows, read_features, read_labels
from ssmbc.metrics._pairs import PairDistances, Partition
from ssmbc.metrics._silhouette import WIDE_FEATURES, wide_silhouette


def silhouette(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    sample_size: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> float:
    """The mean silhouette width, in [-1, 1]. Higher is better.

    A row scores (b − a) / max(a, b), where a is its mean distance to the rest of its cluster and b its least mean
    distance to another cluster. A row alone in its cluster scores 0. Memory grows only with the number of rows.
    The parameters are those of `internal_indices`.
    """
    sample = _read(X, labels, sample_size, random_state)
    if sample.X.shape[1] >= WIDE_FEATURES:
        return wide_silhouette(sample.X, sample.bounds, n_jobs)
    return PairDistances(sample, means=True, ranking=False, n_jobs=n_jobs).silhouette()


def calinski_harabasz(X: ArrayLike, labels: ArrayLike) -> float:
    """The variance between clusters over the variance within them, from 0 up. Higher is better.

    It is infinite if the clusters have no scatter, and NaN if all rows are equal. The parameters are those of
    `internal_indices`.
    """
    return Centroids(_read(X, labels)).calinski_harabasz()


def davies_bouldin(X: ArrayLike, labels: ArrayLike) -> float:
    """The mean over clusters of the worst ratio of two radii to the gap between centers, from 0 up. Lower is better.

    It is infinite if two centers coincide, and NaN if all rows are equal. The parameters are those of
    `internal_indices`.
    """
    return Centroids(_read(X, labels)).davies_bouldin()


def c_index(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    sample_size: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> float:
    """Where the sum of within-cluster distances lies between its least and greatest value, in [0, 1]. Lower is better.

    It is NaN if all distances are equal. The parameters, and the limit of 20,000 rows, are those of `internal_indices`.
    """
    sample = _read(X, labels, sample_size, random_state)
    return PairDistances(sample, means=False, ranking=True, n_jobs=n_jobs).c_index()


def gamma(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    sample_size: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> float:
    """Baker and Hubert's Gamma, in [-1, 1]. Higher is better.

    Every within-cluster distance is compared with every between-cluster distance. Gamma is (s₊ − s₋) / (s₊ + s₋),
    where s₊ counts the within distances that are smaller and s₋ those that are larger. Ties count for neither, so it is
    NaN if all distances are equal. The parameters, and the limit of 20,000 rows, are those of `internal_indices`.
    """
    sample = _read(X, labels, sample_size, random_state)
    return PairDistances(sample, means=False, ranking=True, n_jobs=n_jobs).gamma()


def internal_indices(
    X: ArrayLike,
    labels: ArrayLike,
    *,
    sample_size: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> pd.Series:
    """Score a partition with all five internal indices, from one pass over the pairs of rows.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_features)
        Finite numbers. They are not standardized, so a column's units weigh in the distances.
    labels : array-like of shape (n_rows,)
        Labels of any type, matched to ``X`` by position, that form from 2 to ``n_rows - 1`` clusters. A missing label
        is an error; -1 is a label like any other.
    sample_size : int, optional
        Compute the silhouette, the C-index and Gamma on at most this many rows, drawn at random. The last two refuse
        more than 20,000 rows. Calinski-Harabasz and Davies-Bouldin always use every row.
    random_state : int, Generator or RandomState, optional
        Seeds that draw.
    n_jobs : int, optional
        Threads, by default one for each core. The result is the same for any number.

    Returns
    -------
    Series
        ``silhouette``, ``calinski_harabasz``, ``davies_bouldin``, ``c_index`` and ``gamma``.
    """
    sample = _read(X, labels, sample_size, random_state)
    pairs = PairDistances(sample, means=True, ranking=True, n_jobs=n_jobs)
    centroids = Centroids(sample if sample_size is None else _read(X, labels))
    return pd.Series(
        {
            "silhouette": pairs.silhouette(),
            "calinski_harabasz": centroids.calinski_harabasz(),
            "davies_bouldin": centroids.davies_bouldin(),
            "c_index": pairs.c_index(),
            "gamma": pairs.gamma(),
        }
    )


def _read(X: ArrayLike, labels: ArrayLike, sample_size: int | None = None, random_state: Seed = None) -> Partition:
    """Return the partition of at most ``sample_size`` rows. One seed draws the same rows, whatever their labels."""
    values, codes = read_features(X), read_labels(labels, "labels")
    check_same_rows(X, labels, ("X", "labels"), (len(values), len(codes)))
    _check_cluster_count(codes, "Score a partition with a number in that range.")
    if sample_size is not None:
        check_count("sample_size", sample_size, 3, "None for all rows")
        if sample_size < len(codes):
            rows = make_rng(random_state, "sample").choice(len(codes), sample_size, replace=False)
            values, codes = values[rows], codes[rows]
            _check_cluster_count(codes, "Raise sample_size=.")
    return Partition(values, codes)


def _check_cluster_count(codes: Ints, remedy: str) -> None:
    n_clusters, n_rows = np.count_nonzero(np.bincount(codes)), len(codes)
    if not 1 < n_clusters < n_rows:
        raise LabelError(
            f"The number of clusters is {n_clusters:,} in {n_rows:,} rows, and an internal index needs at least 2 "
            f"clusters and fewer clusters than rows. {remedy}"
        )
