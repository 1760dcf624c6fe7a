"""Phase 4.2: new classes among the rows that no genuine cluster claimed."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import silhouette_samples
from sklearn.metrics.cluster import contingency_matrix

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._discovery.partition import Inquiry
from ssmbc._methods.kmf.stage import SubspaceStage, cluster_means
from ssmbc._methods.kmf.subspaces import SubspaceFinder, is_different, is_tighter
from ssmbc._methods.kmf.voting import Index, hold_vote, propose_partitions
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints

SAMPLE_ROWS = 1000
"""Ward's method and the indices take quadratic time, so they see at most this many rows."""
SPARE_CLUSTERS = 3
"""Beyond one for each class that the rule found: more follow a ragged class better, and take longer to vote on."""


@dataclass(frozen=True)
class Round:
    """One clustering of the rows that were still unclaimed."""

    stage: SubspaceStage
    rows: Ints
    clusters: Ints
    """The cluster of each of those rows."""
    classes: Ints
    """The new class that each cluster is a part of, numbered within the round, or -1."""
    votes: Ints
    """The number of clusters that each index voted for, or 0."""


@dataclass(frozen=True)
class PhaseTwo:
    """The parts and the limits of phase 2."""

    finder: SubspaceFinder
    clusterer: BaseEstimator | None
    indices: list[Index]
    repeat: bool
    alpha: float
    n_jobs: int | None

    def share_out(self, X: Floats, is_unclaimed: Bools, owners: Ints, n_known: int) -> list[Round]:
        """Rounds for the classes that the rule found: one for all, or to ``repeat``, one for each.

        ``owners`` has the known or new class of each row that has one for certain, and -1 for the others."""
        new = np.arange(n_known, owners.max() + 1)
        if not len(new):
            return []
        rounds = []
        remains = is_unclaimed | (owners >= n_known)
        for wanted in np.split(new, len(new) if self.repeat else 1):
            is_wanted = np.isin(owners, wanted)
            members, test = (is_wanted, is_tighter) if self.repeat else (remains, is_different)
            subspace = self.finder.find(X, members, ~members, test)
            _, voted, votes = self._vote(X[is_wanted], subspace, len(wanted) + SPARE_CLUSTERS)
            parts, classes = _cross(owners[is_wanted] - wanted[0], voted)
            rivals = [X[owners == code].mean(axis=0) for code in [*range(n_known), *new[new > wanted[-1]]]]
            stage = _stage(subspace, np.vstack([cluster_means(X[is_wanted], parts), *rivals]))
            classes = np.append(classes, np.full(len(rivals), -1))
            rows = np.flatnonzero(remains)
            # A row that belongs to another class stays with a rival.
            clusters = np.where(owners[rows] < 0, stage.nearest(X[rows]), len(classes) - 1)
            clusters[is_wanted[rows]] = parts
            rounds.append(Round(stage, rows, clusters, classes, votes))
            remains[rows[classes[clusters] >= 0]] = False
        return rounds

    def run(self, X: Floats, is_unclaimed: Bools, most: int) -> list[Round]:
        """The thesis's one round; or, to ``repeat``, a round for each new class, which keeps only its best cluster."""
        rounds: list[Round] = []
        remains = is_unclaimed.copy()
        while remains.any() and len(rounds) < (most if self.repeat else min(most, 1)):
            subspace = self.finder.find(X, remains, ~remains, is_different)
            rows = np.flatnonzero(remains)
            stage, clusters, votes = self._vote(X[rows], subspace, most - len(rounds))
            classes = np.arange(len(stage.centers))
            if self.repeat and len(classes) > 1:
                seen = evenly(len(rows), SAMPLE_ROWS)
                classes = self._keep_best(X[rows[seen]][:, subspace], clusters[seen])
            rounds.append(Round(stage, rows, clusters, classes, votes))
            remains[rows[classes[clusters] >= 0]] = False
        return rounds

    def _vote(self, X: Floats, subspace: Bools, most: int) -> tuple[SubspaceStage, Ints, Ints]:
        """The clustering with most votes, each row's cluster in it, and the votes."""
        seen = evenly(len(X), SAMPLE_ROWS)
        features = X[seen][:, subspace]
        labels = np.zeros(len(seen), dtype=np.int64)
        votes = np.zeros(len(self.indices), dtype=np.int64)
        partitions = propose_partitions(features, self.clusterer, most)
        if partitions:
            labels, votes = hold_vote(features, partitions, self.indices, self.n_jobs)
        stage = _stage(subspace, cluster_means(X[seen], labels))
        clusters = stage.nearest(X)
        clusters[seen] = labels
        return stage, clusters, votes

    def _keep_best(self, features: Floats, labels: Ints) -> Ints:
        """Class 0 for the cluster with the best silhouette; or for all, if the rule sees one class in them."""
        verdict = Inquiry.of(features, np.full(len(labels), -1), None).judge(self.alpha, "auto", None, self.n_jobs)
        widths = np.bincount(labels, silhouette_samples(features, labels)) / np.bincount(labels)
        return np.where((np.arange(len(widths)) == widths.argmax()) | (len(verdict.candidates) == 1), 0, -1)


def _cross(classes: Ints, clusters: Ints) -> tuple[Ints, Ints]:
    """Each row's part, where the clusters cut the classes, and each part's class. Scraps join their class's largest."""
    counts = contingency_matrix(classes, clusters)
    clusters = np.where(counts[classes, clusters] < FEWEST_ROWS, counts.argmax(axis=1)[classes], clusters)
    cells, parts = np.unique(classes * counts.shape[1] + clusters, return_inverse=True)
    return parts, cells // counts.shape[1]


def _stage(subspace: Bools, centers: Floats) -> SubspaceStage:
    return SubspaceStage(subspace, centers, np.ones(subspace.sum()))
