"""The KMF estimator: its options, the order of its steps, and prediction."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from ssmbc._methods.common.estimator import SemiSupervisedClusterer, encode_labels, extend_classes
from ssmbc._methods.constrained.inputs import naming_columns, read_rows, standardize
from ssmbc._methods.constrained.mpckm_estimator import MPCKMeans
from ssmbc._methods.kmf.evidence import merge_copies
from ssmbc._methods.kmf.genuine import GenuineCluster, find_genuine, search_genuine
from ssmbc._methods.kmf.leftovers import Discovery, Round
from ssmbc._methods.kmf.novelty import NoveltyTest
from ssmbc._methods.kmf.stage import Stage, subspace_distances
from ssmbc._methods.kmf.subspaces import SubspaceFinder, is_tighter
from ssmbc._methods.kmf.voting import Index, read_indices
from ssmbc._runtime.convergence import warn_unconverged
from ssmbc._runtime.options import check_choice, check_count
from ssmbc._runtime.seeding import make_rng, seeded_clone
from ssmbc._typing import Bools, Floats, Ints, Seed
from ssmbc.exceptions import OptionError
from ssmbc.selection import FeatureSelector

MIN_NEW_ROWS = 5
"""The least size of a new class, as in the thesis's 3SMBC."""
ROWS_PER_FULL_FEATURE, MAX_FULL_FEATURES = 20, 50
"""The default clusterer learns a full metric in a subspace that has enough rows for one, and is small enough."""


class KMF(SemiSupervisedClusterer):
    """The knowledge mapping framework: each known class claims a cluster in its own features, and the rest are new.

    Phase 1 chooses a subspace for each known class, clusters all rows in it, and keeps the *genuine* cluster, which
    holds most of the class's labeled rows. A row in several genuine clusters stays in its own class's, or else in the
    nearest. Phase 2 chooses a subspace for the unclaimed rows and clusters them, and indices vote on the number.

    Parameters
    ----------
    selector : scikit-learn selector, optional
        Chooses each subspace from a two-class problem. By default, a genetic wrapper around logistic regression.
    clusterer : scikit-learn clusterer, optional
        For phase 1; it is given the labels. By default, ``MPCKMeans``.
    leftover_clusterer : scikit-learn clusterer, optional
        For phase 2; its ``n_clusters`` or ``n_components`` is what the indices vote on. By default, Ward's method.
    indices : list of str or callable
        The voters: names of internal indices in ``ssmbc.metrics``, or functions of (X, labels), higher being better.
    rules : {"auto", "thesis"}
        "thesis" is chapter 4 as published. "auto" widens the default selector's subspaces, lets the labels choose the
        ``n_clusters`` of a clusterer that leaves it at "auto" or None, and wants evidence for each new class.
    own_subspaces : bool
        Repeat phase 2, keeping only its best cluster each time, so that each new class has a subspace of its own.
    overlap : bool
        In ``memberships_``, leave a row in every genuine cluster that claims it. ``labels_`` still has one class a row.
    max_new_classes : int
    n_jobs : int, optional
        Threads for the default parts. They do not change the result.
    random_state : int, Generator or RandomState, optional
        Also seeds each part that has no seed of its own.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Known classes keep their codes, and new ones follow, largest first. A labeled row can leave its class.
    classes_, n_known_classes_ : the known classes and then the new ones, and how many are known.
    memberships_ : bool ndarray of shape (n_samples, n_classes)
    subspaces_ : bool ndarray of shape (n_classes, n_features)
    claims_ : bool ndarray of shape (n_samples, n_known_classes)
        The genuine clusters, before repeated rows were settled.
    stage_sizes_ : ndarray of shape (n_known_classes + n_rounds,)
        The number of clusters in each known class's subspace, then in each round of phase 2.
    votes_ : ndarray of shape (n_rounds, n_indices)
        The number of clusters that each of ``index_names_`` voted for, or 0 where there was nothing to vote on.
    round_sizes_ : ndarray of shape (n_rounds,)
        The rows that each round of phase 2 clustered.
    origin_, scale_, stage_subspaces_, stage_metrics_, centers_, center_classes_ : what ``predict`` needs.
        On ``(X - origin_) / scale_``: each stage's features and metric, the centers of all stages in turn, and the
        position in ``classes_`` that each center stands for, or -1.
    n_iter_, converged_ : the most iterations that a genuine cluster took, and whether all converged.
    """

    def __init__(
        self,
        selector: BaseEstimator | None = None,
        clusterer: BaseEstimator | None = None,
        leftover_clusterer: BaseEstimator | None = None,
        indices: Sequence[Index] = ("silhouette", "calinski_harabasz", "davies_bouldin", "gamma"),
        *,
        rules: Literal["auto", "thesis"] = "auto",
        own_subspaces: bool = False,
        overlap: bool = False,
        max_new_classes: int = 20,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.selector = selector
        self.clusterer = clusterer
        self.leftover_clusterer = leftover_clusterer
        self.indices = indices
        self.rules = rules
        self.own_subspaces = own_subspaces
        self.overlap = overlap
        self.max_new_classes = max_new_classes
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Classify the rows of ``X`` (finite numbers, in any units), given integer classes with -1 for unlabeled.

        With one known class, its subspace tells it from the unlabeled rows. With none, phase 2 runs on all features.
        """
        rows = read_rows(self, X, fitting=True).copy()
        codes, known = encode_labels(y, len(rows))
        self._check_options(len(known))
        indices = read_indices(self.indices)
        rows, codes, sources = (
            merge_copies(rows, codes) if self.rules == "auto" else (rows, codes, np.arange(len(rows)))
        )
        with naming_columns(getattr(X, "columns", None)):
            self._rescale(rows)
        wrapper = FeatureSelector(LogisticRegression(), "genetic", n_jobs=self.n_jobs)
        finder = SubspaceFinder(
            wrapper if self.selector is None else self.selector,
            widen=self.selector is None and self.rules == "auto",
            rng=make_rng(self.random_state),
        )
        genuine = [self._map_class(rows, codes, code, finder) for code in range(len(known))]
        claims = np.array([cluster.members for cluster in genuine], dtype=bool).reshape(-1, len(rows)).T
        rounds = self._prepare_discovery(rows, codes, genuine, finder, indices).run(rows, claims.sum(axis=1) == 0)

        self._keep_stages(genuine, rounds, known)
        self.index_names_ = np.array([getattr(index, "__name__", str(index)) for index in indices])
        self.votes_ = np.array([part.votes for part in rounds], dtype=np.int64).reshape(-1, len(indices))
        self.round_sizes_ = np.array([np.isin(sources, part.rows).sum() for part in rounds], dtype=np.int64)
        positions = self._settle(rows, claims, codes)
        for part, (_, classes) in zip(rounds, self._stages()[len(known) :], strict=True):
            found = classes[part.clusters]
            positions[part.rows[found >= 0]] = found[found >= 0]
        self.labels_, self.claims_ = self.classes_[positions[sources]], claims[sources]
        self.memberships_ = self.labels_[:, None] == self.classes_
        if self.overlap:
            self.memberships_[:, : len(known)] |= self.claims_

        self.n_iter_ = max((cluster.n_iter for cluster in genuine), default=1)
        self.converged_ = all(cluster.converged for cluster in genuine)
        if not self.converged_:
            warn_unconverged("The clusterer stopped at its iteration limit. Pass a clusterer with a higher max_iter.")
        return self

    def predict(self, X: ArrayLike) -> Ints:
        """The class of each new row, by the steps of the fit, taking the nearest center in each stored clustering."""
        check_is_fitted(self)
        rows = read_rows(self, X, fitting=False)
        rows = (rows - self.origin_) / self.scale_
        found = np.column_stack([classes[stage.nearest(rows)] for stage, classes in self._stages()])
        claims = found[:, : self.n_known_classes_] >= 0
        positions, is_open = self._settle(rows, claims, np.full(len(rows), -1)), ~claims.any(axis=1)
        for new in found.T[self.n_known_classes_ :]:
            positions = np.where(is_open & (new >= 0), new, positions)
            is_open &= new < 0
        return self.classes_[positions]

    def _check_options(self, n_known: int) -> None:
        check_choice("rules", self.rules, ("auto", "thesis"))
        check_choice("own_subspaces", self.own_subspaces, (True, False))
        check_choice("overlap", self.overlap, (True, False))
        check_count("max_new_classes", self.max_new_classes, 0 if n_known else 1)
        needs = {"selector": "get_support", "clusterer": "fit_predict", "leftover_clusterer": "fit_predict"}
        for name, method in needs.items():
            part = getattr(self, name)
            if part is not None and not (isinstance(part, BaseEstimator) and hasattr(part, method)):
                raise OptionError(f"{name}={part!r} is not possible. Give a scikit-learn estimator with {method}().")

    def _rescale(self, rows: Floats) -> None:
        """Standardize in place, or for the thesis's rules give each feature a range of one."""
        self.origin_, self.scale_, ranges = standardize(rows)
        if self.rules == "thesis":
            ranges[ranges == 0] = 1
            rows /= ranges
            self.scale_ *= ranges

    def _map_class(self, X: Floats, codes: Ints, code: int, finder: SubspaceFinder) -> GenuineCluster:
        """Phase 1 for one class."""
        n_known = codes.max() + 1
        subspace = finder.find(X, codes == code, (codes != code) & ((codes >= 0) | (n_known == 1)), is_tighter)
        given = self.clusterer
        if given is None:
            full = self.rules == "auto" and subspace.sum() <= min(len(X) / ROWS_PER_FULL_FEATURE, MAX_FULL_FEATURES)
            given = MPCKMeans(metric="full" if full else "diagonal", n_jobs=self.n_jobs)
        clusterer = seeded_clone(given, int(finder.rng.integers(2**31)))
        if self.rules == "auto" and clusterer.get_params().get("n_clusters", 0) in ("auto", None):
            counts = range(n_known, min(n_known + self.max_new_classes, len(X)) + 1)
            return search_genuine(X, subspace, codes, code, clusterer, counts)
        return find_genuine(X, subspace, codes, code, clusterer)

    def _prepare_discovery(
        self, X: Floats, codes: Ints, genuine: list[GenuineCluster], finder: SubspaceFinder, indices: list[Index]
    ) -> Discovery:
        is_careful, clusterer = self.rules == "auto", self.leftover_clusterer
        return Discovery(
            finder,
            None if clusterer is None else seeded_clone(clusterer, int(finder.rng.integers(2**31))),
            indices,
            repeat=self.own_subspaces,
            test_for_one=is_careful or self.own_subspaces,
            max_classes=self.max_new_classes,
            min_rows=min(MIN_NEW_ROWS if is_careful else 1, len(X)),
            novelty=NoveltyTest(X, codes >= 0, genuine) if is_careful and genuine else None,
            n_jobs=self.n_jobs,
        )

    def _keep_stages(self, genuine: list[GenuineCluster], rounds: list[Round], known: Ints) -> None:
        """Store every clustering as arrays, and number the new classes by size."""
        stages = [cluster.stage for cluster in genuine] + [part.stage for part in rounds]
        self.stage_sizes_ = np.array([len(stage.centers) for stage in stages])
        self.stage_subspaces_ = np.array([stage.subspace for stage in stages])
        self.stage_metrics_ = [stage.metric for stage in stages]
        self.centers_ = np.concatenate([stage.centers for stage in stages])
        firsts = np.cumsum(self.stage_sizes_) - self.stage_sizes_
        new_sizes = np.zeros(len(self.centers_))
        for first, part in zip(firsts[len(known) :], rounds, strict=True):
            new_sizes[first : first + len(part.is_kept)] = np.bincount(part.clusters) * part.is_kept
        chosen = [first + cluster.index for first, cluster in zip(firsts, genuine, strict=False)]
        chosen += list(np.argsort(-new_sizes, kind="stable")[: np.count_nonzero(new_sizes)])
        self.center_classes_ = np.full(len(self.centers_), -1)
        self.center_classes_[chosen] = np.arange(len(chosen))
        self.subspaces_ = np.repeat(self.stage_subspaces_, self.stage_sizes_, axis=0)[chosen]
        self.classes_, self.n_known_classes_ = extend_classes(known, len(chosen)), len(known)

    def _stages(self) -> list[tuple[Stage, Ints]]:
        """Each stage, and the class that each of its centers stands for."""
        cuts = np.cumsum(self.stage_sizes_)[:-1]
        stages = map(Stage, self.stage_subspaces_, np.split(self.centers_, cuts), self.stage_metrics_)
        return list(zip(stages, np.split(self.center_classes_, cuts), strict=True))

    def _settle(self, X: Floats, claims: Bools, codes: Ints) -> Ints:
        """Step 4.1.4: of the classes that claim a row, its own or else the nearest.

        An unclaimed row chooses among all known classes in the same way. That stands unless phase 2 takes the row.
        """
        n_known = self.n_known_classes_
        if not n_known:
            return np.zeros(len(X), dtype=np.int64)
        centroids = self.centers_[self.center_classes_ >= 0][:n_known]
        distances = subspace_distances(X, centroids, self.subspaces_[:n_known])
        distances[codes[:, None] == np.arange(n_known)] = -1
        distances[~claims & claims.any(axis=1, keepdims=True)] = np.inf
        return distances.argmin(axis=1)
