"""Small Gaussian mixtures on one embedding. They know nothing of labels."""

from typing import NamedTuple

import numpy as np

from ssmbc._ext.cloud import _cloud
from ssmbc._numerics.embedding import Embedding
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Floats


class Settled(NamedTuple):
    """A mixture's posteriors (components x rows), their moments on whitened axes, and its log-likelihood there."""

    resp: Floats
    size: Floats
    mean: Floats
    covariance: Floats  # for each component, or one for all
    loglik: float  # NaN if they share one


class Gaussians:
    """EM on an embedding's points. It is fastest if the rows of a component follow each other."""

    def __init__(self, embedding: Embedding, own_shapes: bool) -> None:
        points = embedding.points - embedding.points.mean(axis=0)
        n, self.width = points.shape
        values, vectors = np.linalg.eigh(points.T @ points / n + embedding.rounding)
        white = vectors / np.sqrt(np.maximum(values, 1e-9 * values[-1] + 1e-30))  # single precision then suffices
        points, self.floor = white.T @ points.T, white.T @ embedding.rounding @ white + 1e-4 * np.eye(self.width)
        self.own_shapes, self.total = own_shapes, points @ points.T
        padded = np.zeros((1 + self.width, n + -n % _cloud.TILE_ROWS), dtype=np.float32)
        padded[0, :n], padded[1:, :n] = 1, points
        terms = np.vstack([padded[a] * padded[a:] for a in range(len(padded))]) if own_shapes else padded
        self.tiles = terms.reshape(len(terms), -1, _cloud.TILE_ROWS).swapaxes(0, 1).copy()

    def count_parameters(self, n_components: int) -> int:
        """Of one mixture."""
        n_shapes = n_components if self.own_shapes else 1
        return n_components * (self.width + 1) - 1 + n_shapes * self.width * (self.width + 1) // 2

    def run(self, resp: Floats, sweeps: int) -> Settled:
        """The mixture after some iterations from these posteriors."""
        resp, n_shapes = resp.astype(np.float32, order="C"), len(resp) if self.own_shapes else 1
        moments = np.empty(len(resp)), np.empty((len(resp), self.width)), np.empty((n_shapes, self.width, self.width))
        loglik = _cloud.run_gaussians(self.tiles, self.total, self.floor, resp, *moments, sweeps, use_simd())
        return Settled(resp, *moments, loglik)
