"""A mixture's parameters, and what follows from them alone."""

from typing import NamedTuple

import numpy as np

from ssmbc._ext.gaussian._gaussian import TILE, Engine, Tiles
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats, Ints

BLOCK_CELLS = 1 << 15  # rows are read in blocks of so many values, so that no step needs a copy of the table
FARTHEST = 1e100  # standard deviations; a row's distance must not overflow when it is squared


class Mixture(NamedTuple):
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

    def take(self, order: Ints) -> "Mixture":
        """With the components in this order."""
        return Mixture(self.proportions[[*order, -1]], self.means[order], self.covariances[order], self.log_noise)

    def judge(self, X: Floats, labels: Ints | None = None) -> tuple[Floats, Floats, Floats]:
        """Each row's posterior given that it is no noise, its probability of being noise, and its log density."""
        (n, d), n_components = X.shape, len(self.means)
        posterior, noise, log_density = np.empty((n, n_components)), np.empty(n), np.empty(n)
        reach = FARTHEST * np.sqrt(self.variances.min(axis=0))
        for rows in row_blocks(n, d):
            values = tile(X[rows].clip(self.means[0] - reach, self.means[0] + reach))
            tiles = Tiles(values, np.ones((len(values), TILE)), None, np.zeros(d), use_simd())
            scores = np.empty((len(values), n_components + 1, TILE))
            Engine(tiles, "VVV" if self.is_full else "VVI", n_components, self.log_noise).sweep(*self[:3], scores)
            scores = np.hstack(list(scores))[:, : len(X[rows])]
            if labels is not None:
                scores[(labels[rows] >= 0) & (labels[rows] != np.arange(n_components + 1)[:, None])] = -np.inf
            top = scores[:-1].max(axis=0)
            shares = np.exp(scores[:-1] - top)
            posterior[rows] = (shares / shares.sum(axis=0)).T
            log_density[rows] = np.logaddexp(top + np.log(shares.sum(axis=0)), scores[-1])
            noise[rows] = np.exp(scores[-1] - log_density[rows])
        return posterior, noise, log_density

    def draw(self, labels: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """A row from each of these components, or from any normal one where that is -1, and the component of each."""
        n, edges = len(labels), self.proportions[:-1].cumsum()
        components = np.where(labels >= 0, labels, np.searchsorted(edges[:-1], edges[-1] * rng.random(n)))
        X = rng.standard_normal((n, self.means.shape[1]))
        if self.is_full:
            for k, factor in enumerate(np.linalg.cholesky(self.matrices)):
                members = np.flatnonzero(components == k)
                X[members] = X.take(members, axis=0) @ factor.T
        else:
            X *= np.sqrt(self.covariances).take(components, axis=0)
        return X + self.means.take(components, axis=0), components


def row_blocks(n_rows: int, n_features: int) -> list[slice]:
    """Blocks of whole tiles."""
    step = max(BLOCK_CELLS // (n_features * TILE), 1) * TILE
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def tile(values: Floats | Ints, padding: float = 0.0) -> Floats:
    """Rows x features as tiles x features x TILE, or a value for each row as tiles x TILE."""
    padded = np.full((-(-len(values) // TILE) * TILE, *values.shape[1:]), padding)
    padded[: len(values)] = values
    return np.ascontiguousarray(padded.reshape(-1, TILE, *values.shape[1:]).swapaxes(1, -1))
