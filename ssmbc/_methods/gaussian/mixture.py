"""A mixture's parameters, and what follows from them alone."""

from typing import NamedTuple

import numpy as np

from ssmbc._numerics.gaussian_em.kernel import GaussianEngine, plain_tiles, tile_blocks
from ssmbc._typing import Floats, Ints

FARTHEST = 1e100  # standard deviations; a row's distance must not overflow when it is squared


class GaussianParameters(NamedTuple):
    """Each component's proportion, with the noise's last; its mean; and its covariance, flat or the diagonal alone."""

    proportions: Floats
    means: Floats
    covariances: Floats
    log_noise: float = 0.0  # the noise's log density

    @property
    def is_full(self) -> bool:
        """Whether the covariances hold more than their diagonals."""
        return self.covariances.shape != self.means.shape

    @property
    def variances(self) -> Floats:
        """Components x features."""
        return self.covariances[:, :: self.means.shape[1] + 1] if self.is_full else self.covariances

    @property
    def matrices(self) -> Floats:
        """The covariances, components x features x features."""
        d = self.means.shape[1]
        if self.is_full:
            return self.covariances.reshape(-1, d, d)
        matrices = np.zeros((len(self.means), d * d))
        matrices[:, :: d + 1] = self.covariances
        return matrices.reshape(-1, d, d)

    def take(self, order: Ints) -> "GaussianParameters":
        """Return the mixture with its components in this order."""
        proportions = np.append(self.proportions[order], self.proportions[-1])
        return GaussianParameters(proportions, self.means[order], self.covariances[order], self.log_noise)

    def judge(self, X: Floats, labels: Ints | None = None) -> tuple[Floats, Floats, Floats]:
        """Return each row's posterior given that it is no noise, its probability of being noise, and its log density.

        A row that has one of the ``labels`` belongs to that component."""
        components = np.arange(len(self.proportions))[:, None]
        posterior = np.empty((len(X), len(self.means)))
        noise = np.empty(len(X))
        log_density = np.empty(len(X))
        for rows in tile_blocks(*X.shape):
            log_joint = self._log_joint(X[rows])
            if labels is not None:
                log_joint[(labels[rows] >= 0) & (labels[rows] != components)] = -np.inf
            of_normals, of_noise = log_joint[:-1], log_joint[-1]
            top = of_normals.max(axis=0)
            joint = np.exp(of_normals - top)
            total = joint.sum(axis=0)
            posterior[rows] = (joint / total).T
            log_density[rows] = np.logaddexp(top + np.log(total), of_noise)
            noise[rows] = np.exp(of_noise - log_density[rows])
        return posterior, noise, log_density

    def _log_joint(self, X: Floats) -> Floats:
        """Return the log of proportion times density, as components x rows, with the noise last."""
        reach = FARTHEST * np.sqrt(self.variances.min(axis=0))
        tiles = plain_tiles(X.clip(self.means[0] - reach, self.means[0] + reach))
        engine = GaussianEngine(tiles, "VVV" if self.is_full else "VVI", len(self.means), self.log_noise)
        engine.set_parameters(self.proportions, self.means, self.covariances)
        return engine.log_joint()[:, : len(X)]

    def draw(self, labels: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Return a row from each of these components, or from any normal one for -1, and the component of each."""
        edges = self.proportions[:-1].cumsum()
        at_random = np.searchsorted(edges[:-1], edges[-1] * rng.random(len(labels)))
        components = np.where(labels >= 0, labels, at_random)
        X = rng.standard_normal((len(labels), self.means.shape[1]))
        if self.is_full:
            for k, factor in enumerate(np.linalg.cholesky(self.matrices)):
                members = np.flatnonzero(components == k)
                X[members] = X.take(members, axis=0) @ factor.T
        else:
            X *= np.sqrt(self.covariances).take(components, axis=0)
        return X + self.means.take(components, axis=0), components
