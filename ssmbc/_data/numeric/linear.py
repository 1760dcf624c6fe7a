"""Small linear tools on points that may have missing coordinates."""

import numpy as np
import scipy.linalg

from ssmbc._typing import Floats


def centered(points: Floats) -> Floats:
    """``points`` less their column means, with 0 where missing."""
    mean = points.mean(axis=0)
    if not np.isnan(mean).any():
        return points - mean
    missing = np.isnan(points)
    filled = np.where(missing, 0, points)
    return np.where(missing, 0, filled - filled.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1))


def column_moments(points: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation over the rows that hold it; 0 if none does."""
    n = np.maximum(np.count_nonzero(~np.isnan(points), axis=0), 1)
    mean = np.nansum(points, axis=0) / n
    return mean, np.sqrt(np.nansum((points - mean) ** 2, axis=0) / n)


def standardized(points: Floats) -> Floats:
    """``points`` with column means of 0 and standard deviations of 1; a constant column is all 0."""
    z = centered(points)
    sd = np.sqrt(np.einsum("ij,ij->j", z, z) / len(z))
    z *= np.where(sd > 1e-12, 1 / np.maximum(sd, 1e-12), 0)
    return z


def ridge_solve(z: Floats, ridge: float, right: Floats) -> Floats:
    """(z'z / n + ridge I)⁻¹ right, through whichever of z'z and zz' is smaller."""
    n, width = z.shape
    gram = (z.T @ z if width <= n else z @ z.T) / n
    gram.flat[:: len(gram) + 1] += ridge
    factor = scipy.linalg.cho_factor(gram, check_finite=False)
    if width <= n:
        return scipy.linalg.cho_solve(factor, right, check_finite=False)
    return (right - z.T @ scipy.linalg.cho_solve(factor, z @ right / n, check_finite=False)) / ridge


def principal_scores(z: Floats) -> Floats:
    """Centered rows along their first principal axis, roughly: a few power iterations from the farthest rows."""
    scores = z @ z[np.argsort(-np.einsum("ij,ij->i", z, z))[:3]].T
    for _ in range(4):
        scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-300)
        scores = z @ (z.T @ scores)
    return scores[:, np.linalg.norm(scores, axis=0).argmax()]


def discriminant_posteriors(z: Floats, shares: Floats, ridge: float) -> Floats:
    """Each row's class probabilities under a shrunken linear discriminant, fitted to N x C label ``shares``."""
    labeled = shares.any(axis=1)
    means = shares.T @ z / np.maximum(shares.sum(axis=0), 1e-12)[:, None]
    residuals = z[labeled] - shares[labeled] @ means
    sd = np.sqrt(((residuals**2).sum(axis=0) + 1) / max(labeled.sum() - shares.shape[1] + 1, 1))
    slopes = ridge_solve(residuals / sd, ridge, (means / sd).T) / sd[:, None]
    log_p = z @ slopes - 0.5 * np.einsum("cj,jc->c", means, slopes)
    p = np.exp(log_p - log_p.max(axis=1, keepdims=True))
    return p / p.sum(axis=1, keepdims=True)
