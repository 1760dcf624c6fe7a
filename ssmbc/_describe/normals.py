"""Normal components with whole covariances, and what they expect of the values that a row lacks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ssmbc._typing import Bools, Floats, Ints

BLOCK_CELLS = 1 << 20  # the most numbers in a temporary array
ROUNDS = 6  # of EM; more take longer, and hardly change the error in benchmarks/impute.py
RIDGES = np.array([0.001, 0.01, 0.1, 1, 10])  # times the pooled variances; rows that are left out choose one
# For each column, so many rows of the pooled covariance join a component's own. More suit small components.
POOLED_ROWS = 1.0


class Normals(NamedTuple):
    """Each component's proportion, mean, and covariance or its diagonal alone."""

    proportions: Floats
    means: Floats
    covariances: Floats

    def fill(self, Z: Floats) -> Floats:
        """The rows, with each NaN replaced by its expectation given the rest of its row."""
        filled, gappy = Z.copy(), np.flatnonzero(np.isnan(Z).any(axis=1))
        height = max(BLOCK_CELLS // self.means.size, 1)
        for rows in np.split(gappy, range(height, len(gappy), height)):
            parts = [condition(Z[rows], *normal) for normal in zip(self.means, self.covariances, strict=True)]
            chances = softmax(np.log(self.proportions)[:, None] + [part.log_density for part in parts], axis=0)
            expected = np.einsum("ki,kij->ij", chances, np.array([part.filled for part in parts]))
            filled[rows] = np.where(np.isnan(Z[rows]), expected, Z[rows])
        return filled


class Conditional(NamedTuple):
    """Rows under one normal."""

    filled: Floats
    log_density: Floats  # of the values that are there, up to a term that all normals share
    doubt: Floats  # the covariance of the missing values, summed over the rows


def condition(Z: Floats, mean: Floats, covariance: Floats) -> Conditional:
    """Through the precision matrix, so that a row costs the cube of its gaps, and not of its values."""
    if covariance.ndim == 1:
        twice = -np.nansum((Z - mean) ** 2 / covariance + np.log(covariance), axis=1)
        return Conditional(np.where(np.isnan(Z), mean, Z), twice / 2, np.isnan(Z).sum(axis=0) * covariance)
    sd = np.sqrt(covariance.diagonal())
    precision = np.linalg.inv(covariance / np.outer(sd, sd))
    is_gap, doubt = np.isnan(Z), np.zeros(precision.size)
    offset = np.where(is_gap, 0, (Z - mean) / sd)
    pull = offset @ precision
    twice = np.linalg.slogdet(precision)[1] - np.einsum("ij,ij->i", offset, pull) - ~is_gap @ np.log(sd**2)
    for rows, gaps in _by_count(is_gap):
        cells, at = gaps[:, :, None] * len(mean) + gaps[:, None, :], (rows[:, None], gaps)
        block = precision.take(cells)
        spread = np.linalg.inv(block)
        offset[at] = -np.einsum("iab,ib->ia", spread, pull[at])
        twice[rows] -= np.linalg.slogdet(block)[1] + np.einsum("ia,ia->i", offset[at], pull[at])
        doubt += np.bincount(cells.ravel(), spread.ravel(), len(doubt))
    return Conditional(mean + sd * offset, twice / 2, doubt.reshape(precision.shape) * np.outer(sd, sd))


def fit_normals(Z: Floats, component: Ints, proportions: Floats) -> Normals:
    """By EM over the gaps in standardized rows, whose components are given. Each has a row."""
    members, width = [np.flatnonzero(component == k) for k in range(len(proportions))], Z.shape[1]
    sizes, is_seen = np.bincount(component), ~np.isnan(Z)
    filled = np.where(is_seen, Z, 0)
    means = np.array([filled[rows].sum(axis=0) / np.maximum(is_seen[rows].sum(axis=0), 1) for rows in members])
    filled = np.where(is_seen, Z, means[component])
    variances = (filled - means[component]).var(axis=0)
    doubts = np.array([np.diag((~is_seen[rows]).sum(axis=0) * variances) for rows in members])
    for round_ in range(ROUNDS):
        means = np.array([filled[rows].mean(axis=0) for rows in members])
        residuals = filled - means[component]
        scatters = np.array([residuals[rows].T @ residuals[rows] for rows in members]) + doubts
        pooled = _shrink(scatters.sum(axis=0), residuals, is_seen) / max(len(Z) - len(sizes), 1)
        covariances = (scatters + POOLED_ROWS * width * pooled) / (sizes - 1 + POOLED_ROWS * width)[:, None, None]
        for k, rows in enumerate(members if round_ < ROUNDS - 1 else ()):
            filled[rows], _, doubts[k] = condition(Z[rows], means[k], covariances[k])
    return Normals(proportions, means, covariances)


def _shrink(scatter: Floats, residuals: Floats, is_seen: Bools) -> Floats:
    """The scatter with the ridge under which the other columns best predict each value, with its row left out."""
    sd = np.sqrt(scatter.diagonal() + 1e-6)
    standard, (values, axes) = residuals / sd, np.linalg.eigh(scatter / np.outer(sd, sd))
    errors = []
    for ridge in RIDGES:
        precision = (axes / (values + ridge)) @ axes.T
        pull = standard @ precision
        free = 1 - np.einsum("ij,ij->i", pull, standard)[:, None]
        errors.append(np.abs(pull / (free * precision.diagonal() + pull**2))[is_seen].sum())
    return scatter + np.diag(RIDGES[np.argmin(errors)] * sd**2)


def _by_count(is_gap: Bools) -> Iterator[tuple[Ints, Ints]]:
    """Rows with equally many gaps, and the columns of each one's gaps."""
    counts = is_gap.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        alike, height = np.flatnonzero(counts == count), max(BLOCK_CELLS // count**2, 1)
        for rows in np.split(alike, range(height, len(alike), height)):
            yield rows, np.nonzero(is_gap[rows])[1].reshape(-1, count)
