"""What MPCKMeans and CLWC share: reading constraints, naming the clusters after the classes, and predicting."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.utils.validation import check_is_fitted

from ssmbc._discovery.partition import Verdict
from ssmbc._methods.common.estimator import (
    SemiSupervisedClusterer,
    encode_labels,
    extend_classes,
    list_candidates,
    read_groups,
    treats_as_random,
)
from ssmbc._methods.constrained.clusters import Clusters, NearestCenter
from ssmbc._methods.constrained.grouped import GroupedRows
from ssmbc._methods.constrained.inputs import naming_columns, read_rows
from ssmbc._methods.constrained.iterate import Algorithm, Solution
from ssmbc._methods.constrained.links import link_rows
from ssmbc._runtime.convergence import warn_unconverged
from ssmbc._runtime.options import check_amount, check_count
from ssmbc._runtime.seeding import make_rng
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints, Seed
from ssmbc.exceptions import LabelError, OptionError


class ConstrainedKMeans(SemiSupervisedClusterer, ABC):
    """K-means that learns metrics, guided by labels and by pairs of rows."""

    n_init: int
    max_iter: int
    tol: float
    n_jobs: int | None
    random_state: Seed
    labeling: str = "auto"  # an option of the methods that can ask the rule
    _links_are_hard: bool

    def _seek_classes(self, X: Floats, codes: Ints, groups: Ints | None) -> Verdict | None:
        """The rule's verdict, if it is to choose the number of clusters."""
        return None

    @abstractmethod
    def _search(
        self, table: GroupedRows, prices: Floats | None, rng: np.random.Generator, threads: Threads
    ) -> Solution:
        """Check the method's own options, and find its solution. The rule's classes come with ``prices``."""

    @abstractmethod
    def _keep_metrics(self, table: GroupedRows, solution: Solution, clusters: Clusters) -> None:
        """Store the objective and the metrics of the final ``clusters``, in the units of X."""

    @abstractmethod
    def _fitted_metrics(self) -> tuple[Floats, Floats]:
        """The metrics and their log determinants, as ``Clusters`` holds them."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        must_link: ArrayLike | None = None,
        cannot_link: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite numbers, in any units.
        y : array-like of shape (n_samples,), optional
            Integer classes, with -1 for unlabeled. Rows of one class are must-linked, and rows of different classes
            are cannot-linked.
        must_link, cannot_link : array-like of shape (n_pairs, 2), optional
            Pairs of row positions that belong together, and apart. The links that they imply count too: must-links
            are transitive, and a cannot-link between two chains of must-links separates all their rows.
        groups : array-like of shape (n_samples,), optional
            Rows that depend on each other, such as one animal's. A new class must be more than their quirk.
        """
        rows = read_rows(self, X, fitting=True)
        check_count("n_init", self.n_init, 1)
        check_count("max_iter", self.max_iter, 1)
        check_amount("tol", self.tol)
        codes, known = encode_labels(y, len(rows))
        pairs = _read_pairs("must_link", must_link, len(rows)), _read_pairs("cannot_link", cannot_link, len(rows))
        rng = make_rng(self.random_state)
        verdict = self._seek_classes(rows, codes, read_groups(groups, len(rows)))
        extended = _add_new_classes(codes, verdict, np.union1d(*pairs)) if verdict else codes
        links = link_rows(extended, *pairs, self._links_are_hard, X.index if isinstance(X, pd.DataFrame) else None)
        with naming_columns(getattr(X, "columns", None)):
            table = GroupedRows(rows, links, rng)
        with Threads(self.n_jobs) as threads:
            solution = self._search(table, verdict and _price_classes(verdict, codes), rng, threads)

        kept, positions = _name_clusters(solution.labels, codes[table.order], len(solution.clusters.centers))
        self.n_known_classes_ = len(known)
        self.classes_ = extend_classes(known, positions.max() + 1)
        self.n_clusters_ = len(kept)
        self.cluster_labels_ = self.classes_[positions[kept]]
        classes = np.empty(len(rows), dtype=np.int64)
        classes[table.order] = positions[solution.labels]
        self.labels_ = self.classes_[classes]
        self.candidates_, self.candidate_of_ = list_candidates(verdict, classes, codes, len(self.classes_))
        self.detectable_size_ = verdict.detectable_size if verdict else None
        self.labels_are_random_ = treats_as_random(self.labeling, codes >= 0, verdict and verdict.labels_are_random)
        clusters = solution.clusters.take(kept)
        self.cluster_centers_ = table.origin + table.scale * clusters.centers
        self.cluster_prices_ = clusters.prices
        self.scale_ = table.scale
        self._keep_metrics(table, solution, clusters)
        self.n_iter_, self.converged_ = solution.n_iter, solution.converged
        if not self.converged_:
            warn_unconverged(
                f"Rows were still moving after max_iter={self.max_iter} iterations. Raise max_iter or tol."
            )
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """The class of each row's cheapest cluster, with no constraint: a labeled row may differ from ``labels_``."""
        check_is_fitted(self)
        rows = read_rows(self, X, fitting=False)
        origin = self.cluster_centers_[0]
        clusters = Clusters(self.cluster_centers_ - origin, *self._fitted_metrics(), self.cluster_prices_)
        return self.cluster_labels_[NearestCenter(clusters).assign(rows - origin)[0]]

    def _solve(self, method: Algorithm, rng: np.random.Generator, threads: Threads) -> Solution:
        if method.n_clusters > len(method.table.X):
            raise OptionError(f"n_clusters={method.n_clusters} exceeds n_samples={len(method.table.X)}. Ask for fewer.")
        return method.solve(self.n_init, self.max_iter, self.tol, rng, threads)


def _add_new_classes(codes: Ints, verdict: Verdict, paired: Ints) -> Ints:
    """Return the labels with pseudo-labels for the new classes, so that no cluster drifts from one.

    A ``paired`` row gets none, since it would overrule the user's pair."""
    extended = verdict.extend(codes)
    is_kept = np.isin(extended, np.delete(extended, paired))  # a class whose rows are all in pairs keeps one label
    firsts = np.unique(extended, return_index=True)[1]
    freed = np.setdiff1d(paired, firsts[~is_kept[firsts]])
    extended[freed] = codes[freed]
    return extended


def _price_classes(verdict: Verdict, codes: Ints) -> Floats | None:
    """Return what a row pays to join each class, if the rule found any. The known ones are free, as published.

    K-means takes all clusters to be equally likely, so a small one grows until it has split a large neighbor. The price
    of a new class puts back its prior odds against the class of a typical row: it is -2 log of those."""
    new_sizes = verdict.count_new(codes)
    if not len(new_sizes):
        return None
    n_labels = np.bincount(codes[codes >= 0])
    sizes = np.append(n_labels / max(n_labels.sum(), 1) * (len(codes) - new_sizes.sum()), new_sizes)
    typical = sizes @ sizes / sizes.sum()
    return np.append(np.zeros(len(n_labels)), 2 * np.log(np.maximum(typical / new_sizes, 1)))


def _read_pairs(name: str, pairs: Any, n_rows: int) -> Ints:
    if pairs is None or not len(pairs):
        return np.empty((0, 2), dtype=np.int64)
    remedy = f"Give pairs of row positions from 0 to {n_rows - 1}, such as [(0, 1), (4, 2)]."
    try:
        given = np.asarray(sorted(pairs) if isinstance(pairs, set) else pairs, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise LabelError(f"{name} is not a list of pairs of numbers. {remedy}") from error
    if given.shape[1:] != (2,):
        raise LabelError(f"{name} has shape {given.shape}. {remedy}")
    wrong = ~((given >= 0) & (given < n_rows) & (given == np.floor(given))).all(axis=1)
    if wrong.any():
        first, second = given[wrong][0]
        raise LabelError(f"{name} holds the pair ({first:.15g}, {second:.15g}). {remedy}")
    return given.astype(np.int64)


def _name_clusters(labels: Ints, codes: Ints, n_clusters: int) -> tuple[Ints, Ints]:
    """The occupied clusters in the order of their classes, and each cluster's position among the classes.

    Known classes take the clusters that keep the most labels. The other clusters follow, largest first.
    """
    n_classes = codes.max() + 1
    is_labeled = codes >= 0
    cells = codes[is_labeled] * n_clusters + labels[is_labeled]
    shared = np.bincount(cells, minlength=n_classes * n_clusters).reshape(n_classes, n_clusters)
    classes, homes = linear_sum_assignment(shared, maximize=True)
    is_held = shared[classes, homes] > 0
    sizes = np.bincount(labels, minlength=n_clusters)
    sizes[homes[is_held]] = 0
    new = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    kept = np.concatenate([homes[is_held], new])
    positions = np.full(n_clusters, -1)
    positions[kept] = np.concatenate([classes[is_held], n_classes + np.arange(len(new))])
    return kept, positions
