"""Phase 4.2: new classes among the rows that no genuine cluster claimed."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import silhouette_samples

from ssmbc._methods.kmf.evidence import is_divided
from ssmbc._methods.kmf.novelty import NoveltyTest
from ssmbc._methods.kmf.stage import Stage, cluster_means
from ssmbc._methods.kmf.subspaces import SubspaceFinder, is_different
from ssmbc._methods.kmf.voting import Index, hold_vote, propose_partitions
from ssmbc._typing import Bools, Floats, Ints

SAMPLE_ROWS = 1000
"""Ward's method and the indices take quadratic time, so they see at most this many rows."""


@dataclass(frozen=True)
class Round:
    """One clustering of the rows that were still unclaimed."""

    stage: Stage
    rows: Ints
    clusters: Ints
    """The cluster of each of those rows."""
    is_kept: Bools
    """Which clusters become new classes."""
    votes: Ints
    """The number of clusters that each index voted for, or 0."""


@dataclass(frozen=True)
class Discovery:
    """The parts and the limits of phase 2."""

    finder: SubspaceFinder
    clusterer: BaseEstimator | None
    indices: list[Index]
    repeat: bool
    test_for_one: bool
    max_classes: int
    min_rows: int
    """The least size of a new class."""
    novelty: NoveltyTest | None
    n_jobs: int | None

    def run(self, X: Floats, is_unclaimed: Bools) -> list[Round]:
        """One round; or, to ``repeat``, a round for each new class, which keeps only its best cluster."""
        rounds: list[Round] = []
        remains = is_unclaimed.copy()
        while remains.sum() >= self.min_rows and len(rounds) < (
            self.max_classes if self.repeat else min(self.max_classes, 1)
        ):
            last = self._cluster(X, remains, self.max_classes - len(rounds))
            rounds.append(last)
            remains[last.rows[last.is_kept[last.clusters]]] = False
            if not last.is_kept.any():
                break
        return rounds

    def _cluster(self, X: Floats, remains: Bools, max_classes: int) -> Round:
        subspace, rows = self.finder.find(X, remains, ~remains, is_different), np.flatnonzero(remains)
        seen = np.sort(self.finder.rng.permutation(len(rows))[:SAMPLE_ROWS])
        features = X[rows[seen]][:, subspace]
        least_size = max(self.min_rows, self.novelty.min_rows if self.novelty else 0)
        partitions = propose_partitions(features, self.clusterer, min(max_classes, int(len(rows) / least_size)))
        labels, votes = np.zeros(len(seen), dtype=np.int64), np.zeros(len(self.indices), dtype=np.int64)
        if partitions:
            winner, votes = hold_vote(features, partitions, self.indices, self.n_jobs)
            if not self.test_for_one or is_divided(features):
                labels = winner

        stage = Stage(subspace, cluster_means(X[rows[seen]], labels), np.ones(features.shape[1]))
        clusters = stage.nearest(X[rows])
        clusters[seen] = labels
        is_kept = np.bincount(clusters) >= self.min_rows
        if self.novelty:
            is_kept[is_kept] = [self.novelty.passes(rows[clusters == k], subspace) for k in np.flatnonzero(is_kept)]
        if self.repeat and is_kept.sum() > 1:
            widths = np.bincount(labels, silhouette_samples(features, labels)) / np.bincount(labels)
            is_kept = np.arange(len(widths)) == np.argmax(np.where(is_kept, widths, -np.inf))
        return Round(stage, rows, clusters, is_kept, votes)
