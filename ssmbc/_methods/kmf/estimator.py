"""The KMF estimator: its options, the order of its steps, and prediction."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from ssmbc._discovery.partition import Inquiry, distinct_rows
from ssmbc._discovery.rule import LABELINGS
from ssmbc._methods.common.estimator import (
    SemiSupervisedClusterer,
    encode_labels,
    extend_classes,
    list_candidates,
    read_groups,
    treats_as_random,
)
from ssmbc._methods.constrained.inputs import naming_columns, read_rows, standardize_in_place
from ssmbc._methods.constrained.mpckm_estimator import MPCKMeans
from ssmbc._methods.kmf.genuine import GenuineCluster, find_genuine
from ssmbc._methods.kmf.leftovers import PhaseTwo, Round
from ssmbc._methods.kmf.stage import SubspaceStage, subspace_distances
from ssmbc._methods.kmf.subspaces import SubspaceFinder, is_tighter
from ssmbc._methods.kmf.voting import Index, read_indices
from ssmbc._runtime.convergence import warn_unconverged
from ssmbc._runtime.options import check_choice, check_count, check_share
from ssmbc._runtime.seeding import make_rng, seeded_clone
from ssmbc._typing import Bools, Floats, Ints, Seed
from ssmbc.exceptions import OptionError
from ssmbc.selection import FeatureSelector

CORE = 0.6
"""The share of a new class's rows that get pseudo-labels: more keep the rule's errors, and fewer let it drift."""
THESIS_CLASSES = 20
"""The most new classes that the thesis's indices vote on by default."""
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
        "thesis" is chapter 4 as published. Under "auto", the new classes are the groups that pass the rule for one.
        It also widens the default selector's subspaces, and sets an ``n_clusters`` that is "auto" or None.
    alpha : float
        For "auto": the most chance that a table with no new class is given one.
    labeling : {"auto", "random", "picked"}
        How the labeled rows were chosen, as in ``SubspaceMixture``.
    own_subspaces : bool
        Repeat phase 2 for each new class, so that each has a subspace of its own.
    overlap : bool
        In ``memberships_``, leave a row in every genuine cluster that claims it. ``labels_`` still has one class a row.
    max_new_classes : int, optional
        By default "auto" has no limit, and "thesis" 20.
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
    candidates_, candidate_of_, detectable_size_ : as in ``SubspaceMixture`` for "auto", and otherwise None.
    labels_are_random_ : bool
        Whether the fit took the labeled rows for a random sample of each class.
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
        alpha: float = 0.03,
        labeling: str = "auto",
        own_subspaces: bool = False,
        overlap: bool = False,
        max_new_classes: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.selector = selector
        self.clusterer = clusterer
        self.leftover_clusterer = leftover_clusterer
        self.indices = indices
        self.rules = rules
        self.alpha = alpha
        self.labeling = labeling
        self.own_subspaces = own_subspaces
        self.overlap = overlap
        self.max_new_classes = max_new_classes
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Classify the rows of ``X`` (finite numbers, in any units), given integer classes with -1 for unlabeled.

        Rows with the same value in ``groups``, such as one animal's, share quirks. A new class must be more than those.
        """
        rows = read_rows(self, X, fitting=True)
        given, known = encode_labels(y, len(rows))
        self._check_options(len(known))
        indices = read_indices(self.indices)
        group_codes = read_groups(groups, len(rows))
        with naming_columns(getattr(X, "columns", None)):
            rows = self._rescale(rows)
        verdict = None
        sources = np.arange(len(rows))  # each row's place among those that are fitted
        codes = owners = given  # the owners are the labels and the new classes' pseudo-labels
        if self.rules == "auto":
            inquiry = Inquiry.of(rows, given, group_codes)
            verdict = inquiry.judge(self.alpha, self.labeling, self.max_new_classes, self.n_jobs)
            kept, sources = distinct_rows(rows, given)
            rows, codes = rows[kept], given[kept]
            pseudo_labels = np.full(len(kept), -1)
            np.maximum.at(pseudo_labels, sources, verdict.extend(given, CORE))
            owners = np.where(codes >= 0, codes, pseudo_labels)

        wrapper = FeatureSelector(LogisticRegression(), "genetic", n_jobs=self.n_jobs)
        finder = SubspaceFinder(
            wrapper if self.selector is None else self.selector,
            widen=self.selector is None and self.rules == "auto",
            rng=make_rng(self.random_state),
        )
        genuine = [self._map_class(rows, owners, code, finder) for code in range(len(known))]
        claims = np.array([cluster.members for cluster in genuine], dtype=bool).reshape(-1, len(rows)).T
        claims[owners >= len(known)] = False
        rounds = self._run_phase_2(rows, claims.sum(axis=1) == 0, owners, len(known), finder, indices)

        self._keep_stages(genuine, rounds, known)
        self.index_names_ = np.array([getattr(index, "__name__", str(index)) for index in indices])
        self.votes_ = np.array([part.votes for part in rounds], dtype=np.int64).reshape(-1, len(indices))
        self.round_sizes_ = np.array([np.isin(sources, part.rows).sum() for part in rounds], dtype=np.int64)
        positions = self._settle(rows, claims, codes)
        for part, (_, classes) in zip(rounds, self._stages()[len(known) :], strict=True):
            found = classes[part.clusters]
            positions[part.rows[found >= 0]] = found[found >= 0]
        self.labels_, self.claims_ = self.classes_[positions[sources]], claims[sources]
        self.candidates_, self.candidate_of_ = list_candidates(verdict, positions[sources], given, len(self.classes_))
        self.detectable_size_ = verdict.detectable_size if verdict else None
        self.labels_are_random_ = treats_as_random(self.labeling, given >= 0, verdict and verdict.labels_are_random)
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
        positions = self._settle(rows, claims, np.full(len(rows), -1))
        is_open = ~claims.any(axis=1)
        for new in found.T[self.n_known_classes_ :]:
            positions = np.where(is_open & (new >= 0), new, positions)
            is_open &= new < 0
        return self.classes_[positions]

    def _check_options(self, n_known: int) -> None:
        check_choice("rules", self.rules, ("auto", "thesis"))
        check_choice("own_subspaces", self.own_subspaces, (True, False))
        check_choice("overlap", self.overlap, (True, False))
        check_share("alpha", self.alpha)
        check_choice("labeling", self.labeling, LABELINGS)
        if self.max_new_classes is not None:
            check_count("max_new_classes", self.max_new_classes, 0 if n_known else 1, "None")
        needs = {"selector": "get_support", "clusterer": "fit_predict", "leftover_clusterer": "fit_predict"}
        for name, method in needs.items():
            part = getattr(self, name)
            if part is not None and not (isinstance(part, BaseEstimator) and hasattr(part, method)):
                raise OptionError(f"{name}={part!r} is not possible. Give a scikit-learn estimator with {method}().")

    def _rescale(self, X: Floats) -> Floats:
        """The rows standardized, or for the thesis's rules with a range of one in each feature."""
        rows = X.copy()
        self.origin_, self.scale_, ranges = standardize_in_place(rows)
        if self.rules == "thesis":
            ranges[ranges == 0] = 1
            rows /= ranges
            self.scale_ *= ranges
        return rows

    def _map_class(self, X: Floats, owners: Ints, code: int, finder: SubspaceFinder) -> GenuineCluster:
        """Phase 1 for one class. ``owners`` are the labels, and those that the rule gave to new classes."""
        n_classes = int(owners.max()) + 1
        is_auto = self.rules == "auto"
        is_rival = (owners != code) & ((owners >= 0) | (n_classes == 1))  # a lone class has only the unlabeled rows
        subspace = finder.find(X, owners == code, is_rival, is_tighter)
        given = self.clusterer
        if given is None:
            full = is_auto and subspace.sum() <= min(len(X) / ROWS_PER_FULL_FEATURE, MAX_FULL_FEATURES)
            given = MPCKMeans(metric="full" if full else "diagonal", n_jobs=self.n_jobs)
        clusterer = seeded_clone(given, int(finder.rng.integers(2**31)))
        count = clusterer.get_params().get("n_clusters", 0)
        if count in ("auto", None) and (is_auto or isinstance(clusterer, MPCKMeans)):
            clusterer.set_params(n_clusters=n_classes if is_auto else "thesis")
        return find_genuine(X, subspace, owners, code, clusterer)

    def _run_phase_2(
        self, X: Floats, is_unclaimed: Bools, owners: Ints, n_known: int, finder: SubspaceFinder, indices: list[Index]
    ) -> list[Round]:
        given = self.leftover_clusterer
        clusterer = None if given is None else seeded_clone(given, int(finder.rng.integers(2**31)))
        phase = PhaseTwo(finder, clusterer, indices, self.own_subspaces, self.alpha, self.n_jobs)
        if self.rules == "auto":
            return phase.share_out(X, is_unclaimed, owners, n_known)
        return phase.run(X, is_unclaimed, THESIS_CLASSES if self.max_new_classes is None else self.max_new_classes)

    def _keep_stages(self, genuine: list[GenuineCluster], rounds: list[Round], known: Ints) -> None:
        """Store every clustering as arrays, and number the new classes by size."""
        stages = [cluster.stage for cluster in genuine] + [part.stage for part in rounds]
        self.stage_sizes_ = np.array([len(stage.centers) for stage in stages])
        self.stage_subspaces_ = np.array([stage.subspace for stage in stages])
        self.stage_metrics_ = [stage.metric for stage in stages]
        self.centers_ = np.concatenate([stage.centers for stage in stages])
        firsts = np.cumsum(self.stage_sizes_) - self.stage_sizes_
        centers = [[first + cluster.index] for first, cluster in zip(firsts, genuine, strict=False)]  # of each class
        new = []
        for first, part in zip(firsts[len(known) :], rounds, strict=True):
            sizes = np.bincount(part.classes[part.clusters] + 1)[1:]
            new += [(size, first + np.flatnonzero(part.classes == code)) for code, size in enumerate(sizes)]
        centers += [own for _, own in sorted(new, key=lambda one: -one[0])]
        self.center_classes_ = np.full(len(self.centers_), -1)
        for position, own in enumerate(centers):
            self.center_classes_[own] = position
        self.subspaces_ = np.repeat(self.stage_subspaces_, self.stage_sizes_, axis=0)[[own[0] for own in centers]]
        self.classes_, self.n_known_classes_ = extend_classes(known, len(centers)), len(known)

    def _stages(self) -> list[tuple[SubspaceStage, Ints]]:
        """Each stage, and the class that each of its centers stands for."""
        cuts = np.cumsum(self.stage_sizes_)[:-1]
        stages = map(SubspaceStage, self.stage_subspaces_, np.split(self.centers_, cuts), self.stage_metrics_)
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
