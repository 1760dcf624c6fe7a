"""Many small Gaussian mixtures on one cloud, run side by side. They know nothing of labels."""

import numpy as np

from ssmbc._discovery.geometry import Cloud
from ssmbc._typing import Floats


class Gaussians:
    """EM on a cloud's points. Posteriors are arrays of mixtures x components x rows."""

    def __init__(self, cloud: Cloud, own_shapes: bool) -> None:
        points = cloud.points - cloud.points.mean(axis=0)
        n, self.width = points.shape
        values, vectors = np.linalg.eigh(points.T @ points / n + cloud.blur)
        white = vectors / np.sqrt(np.maximum(values, 1e-9 * values[-1] + 1e-30))  # single precision then suffices
        points, self.floor = points @ white, white.T @ cloud.blur @ white + 1e-4 * np.eye(self.width)
        self.own_shapes, self.total, self.pairs = own_shapes, points.T @ points, np.triu_indices(self.width)
        squares = [points[:, self.pairs[0]] * points[:, self.pairs[1]]] * own_shapes
        self.terms = np.hstack([np.ones((n, 1)), points, *squares]).astype(np.float32)

    def count_parameters(self, n_components: int) -> int:
        """Of one mixture."""
        return n_components * (self.width + 1) - 1 + (n_components if self.own_shapes else 1) * len(self.pairs[0])

    def moments(self, resp: Floats) -> tuple[Floats, Floats, Floats]:
        """Each component's size, mean and covariance. One of its own counts a few rows of the pooled one."""
        sums = (resp.reshape(-1, len(self.terms)) @ self.terms).reshape(*resp.shape[:2], -1).astype(float)
        size = np.maximum(sums[..., 0], 1e-6)
        mean = sums[..., 1 : self.width + 1] / size[..., None]
        pooled = (self.total - (mean * size[..., None]).transpose(0, 2, 1) @ mean)[:, None] / len(self.terms)
        if not self.own_shapes:
            return size, mean, pooled + self.floor
        scatter, prior = np.empty((*mean.shape, self.width)), self.width + 2
        scatter[..., self.pairs[0], self.pairs[1]] = scatter[..., self.pairs[1], self.pairs[0]] = sums[
            ..., self.width + 1 :
        ]
        scatter -= size[..., None, None] * mean[..., None] * mean[..., None, :]
        return size, mean, (scatter + prior * pooled) / (size + prior)[..., None, None] + self.floor

    def run(self, resp: Floats, sweeps: int) -> tuple[Floats, Floats]:
        """The posteriors after some iterations, and each mixture's log-likelihood up to a constant of the cloud."""
        resp = resp.astype(np.float32, copy=False)
        for _ in range(sweeps):
            size, mean, covariance = self.moments(resp)
            precision = np.linalg.inv(covariance)
            slope = (precision @ mean[..., None])[..., 0]
            constant = np.log(size) - 0.5 * (slope * mean).sum(axis=-1)
            parts = [constant[..., None], slope]
            if self.own_shapes:
                constant -= 0.5 * np.linalg.slogdet(covariance)[1]
                parts.append(-precision[..., self.pairs[0], self.pairs[1]] / (1 + (self.pairs[0] == self.pairs[1])))
            coefficients = np.concatenate(parts, axis=-1, dtype=np.float32)
            resp = (coefficients.reshape(-1, self.terms.shape[1]) @ self.terms.T).reshape(resp.shape)
            resp -= (top := resp.max(axis=1, keepdims=True))
            np.exp(np.maximum(resp, -30, out=resp), out=resp)  # tiny numbers are slow
            resp /= (total := resp.sum(axis=1, keepdims=True))
        loglik = (top + np.log(total / len(self.terms))).sum(axis=(1, 2), dtype=float)
        if not self.own_shapes:
            shared = len(self.terms) * np.linalg.slogdet(covariance)[1] + (precision * self.total).sum(axis=(2, 3))
            loglik -= 0.5 * shared[:, 0]
        return resp, loglik
