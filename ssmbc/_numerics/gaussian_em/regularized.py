"""A few steps of EM on an embedding, with covariances that cannot become singular. It knows nothing of labels."""

import numpy as np
from scipy.special import softmax

from ssmbc._numerics.embedding import Embedding
from ssmbc._numerics.gaussian_em.kernel import GaussianEngine, plain_tiles
from ssmbc._numerics.gaussian_em.statistics import SufficientStatistics
from ssmbc._typing import Floats, Ints

LEAST_SPREAD = 1e-4  # of the covariance of all points, in each component's: less rewards a component that is flat


class RegularizedEM:
    """Mixtures on the same points. A run is fastest if the rows of a component follow each other.

    Every covariance includes the embedding's rounding covariance, so that tied values make no component of their own.
    """

    def __init__(self, embedding: Embedding) -> None:
        self.points = embedding.points - embedding.points.mean(axis=0)
        n, self.width = self.points.shape
        self._tiles = plain_tiles(self.points)
        self._second_moment = self.points.T @ self.points / n
        total = self._second_moment + embedding.rounding
        for_empty_axes = (1e-12 * total.trace() + 1e-30) * np.eye(self.width)
        self._ridge = embedding.rounding + LEAST_SPREAD * total + for_empty_axes

    def with_own_covariances(self, start: SufficientStatistics, steps: int) -> GaussianEngine:
        """Return a run of the model VVV, from statistics of ``points``.

        Each covariance is shrunk toward the pooled one by width + 2 rows, the degrees of freedom of the default prior
        of Fraley and Raftery (2007)."""
        engine = GaussianEngine(self._tiles, "VVV", len(start.centers))
        engine.regularize(self._ridge.ravel(), pooled_rows=self.width + 2)
        engine.start(start.counts, start.centers, start.scatters, tol=0)
        engine.run(steps - 1, tol=0)
        return engine

    def with_shared_covariance(self, parts: Ints, n_parts: int, steps: int, tol: float = 0.0) -> GaussianEngine:
        """Return a run of the model EEE, from a partition of the points into 0, 1, ...

        It ends early once a step gains less than ``tol`` for each point."""
        counts = np.bincount(parts, minlength=n_parts + 1).astype(float)
        members = parts == np.arange(n_parts)[:, None]
        centers = members @ self.points / np.maximum(counts[:-1, None], 1)
        engine = GaussianEngine(self._tiles, "EEE", n_parts)
        engine.regularize(self._ridge.ravel(), pooled_rows=0)
        engine.start_pooled(counts, centers, self._second_moment.ravel(), tol=0)
        engine.run(steps - 1, tol)
        return engine

    def posteriors(self, run: GaussianEngine) -> Floats:
        """Return the posteriors at the end of a run, as components x points."""
        return softmax(run.log_joint()[:-1, : len(self.points)], axis=0)
