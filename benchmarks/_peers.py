"""The methods that accuracy.py compares. Each takes features, label codes (-1 for none) and a seed."""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from _mclust import mclust_clusters, mclust_ssc
from _suite import log_normalize, with_labels
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

import ssmbc

NEW = 1000  # the code of the first new class
MCLUST_MODELS = ["EEI", "VEI", "VVI", "EEE", "VVV"]


class Answer(NamedTuple):
    """Each row's class: a label code, or one from ``NEW`` up."""

    classes: np.ndarray
    posterior: pd.DataFrame | None = None  # its columns are those codes
    leads: tuple[np.ndarray, ...] = ()  # a mask for each of the first three candidates
    p_value: float = np.nan  # the smallest of any candidate
    suggest: Callable[[int], np.ndarray] | None = None  # the positions of so many rows to label next


def fit_ssmbc(X: pd.DataFrame, y: np.ndarray, seed: int, labeling: str = "auto") -> Answer:
    """The defaults."""
    res = ssmbc.fit("label ~ .", with_labels(X, y), labeling=labeling, random_state=seed, n_jobs=1)
    codes = {name: int(name.removeprefix("c")) for name in res.known_classes}
    codes |= {name: code for code, name in enumerate(res.new_classes, NEW)}
    leads = tuple(res.candidate_membership.eq(name).to_numpy(bool) for name in res.candidates.index[:3])
    classes, p_value = res.classification.map(codes).to_numpy(int), np.nanmin([1, *res.candidates["p_value"]])
    posterior = res.posterior.rename(columns=codes)
    return Answer(classes, posterior, leads, p_value, lambda count: res.suggest_labels(count)["position"].to_numpy())


def fit_trees(X: pd.DataFrame, y: np.ndarray, seed: int) -> Answer:
    """300 extra trees on the labeled rows. They find no class."""
    matrix = _filled(X)
    trees = ExtraTreesClassifier(300, random_state=seed).fit(matrix[y >= 0], y[y >= 0])
    posterior = pd.DataFrame(trees.predict_proba(matrix), columns=trees.classes_)
    return Answer(np.where(y >= 0, y, posterior.idxmax(axis=1)), posterior)


def fit_leiden(X: pd.DataFrame, y: np.ndarray, seed: int) -> Answer:
    """A community is a new class if it is labeled at no more than a quarter of the table's rate."""
    return _name_clusters(_communities(X, seed), y, stray_rate=(y >= 0).mean() / 4)


def fit_mclust(X: pd.DataFrame, y: np.ndarray, seed: int, most_seconds: int) -> Answer:
    """The best BIC of five models, with up to two new classes, or 1 to 9 classes if there are no labels."""
    if (y >= 0).any():
        _, clusters = mclust_ssc(_filled(X), y, most_new=2, models=MCLUST_MODELS, most_seconds=most_seconds)
    else:
        clusters = mclust_clusters(_filled(X), MCLUST_MODELS, seed, most_seconds)
    if not len(clusters):
        raise TimeoutError("mclust fitted no model")
    return _name_clusters(clusters, y)


def _communities(X: pd.DataFrame, seed: int) -> np.ndarray:
    """Leiden's, in the graph of 15 neighbors on up to 30 principal components of the scaled features."""
    import igraph

    matrix = scale(_filled(X))
    points = PCA(min(30, *matrix.shape), random_state=seed).fit_transform(matrix)
    graph = igraph.Graph(len(points), np.transpose(kneighbors_graph(points, 15).nonzero()).tolist()).simplify()
    random.seed(seed)  # igraph draws from this generator
    return np.array(graph.community_leiden("modularity").membership)


def _filled(X: pd.DataFrame) -> np.ndarray:
    """Indicators for categories, medians for missing values, and no constant column."""
    table = pd.get_dummies(log_normalize(X), drop_first=True).astype(float)
    table = table.fillna(table.median())
    return table.loc[:, table.std() > 0].to_numpy()


def _name_clusters(clusters: np.ndarray, y: np.ndarray, stray_rate: float = 0.0) -> Answer:
    """A cluster with labels on over ``stray_rate`` of its rows takes the most common one. Labeled rows keep theirs."""
    names = NEW + np.arange(clusters.max() + 1)
    for cluster in np.flatnonzero(np.bincount(clusters, y >= 0) > stray_rate * np.bincount(clusters)):
        names[cluster] = np.bincount(y[(clusters == cluster) & (y >= 0)]).argmax()
    return Answer(np.where(y >= 0, y, names[clusters]))
