"""Normals on rows with gaps: the E-step for missing values, and the fit that alternates it with the usual statistics.

See Little and Rubin (2002), "Statistical Analysis with Missing Data", chapter 11.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ssmbc._numerics.gaussian_em.statistics import SufficientStatistics
from ssmbc._typing import Bools, Floats, Ints

BLOCK_CELLS = 1 << 20  # the most numbers in a temporary array
ROUNDS = 6  # more take longer, and hardly change the error in benchmarks/impute.py
RIDGES = np.logspace(-3, 1, 5)  # times the pooled variances; rows that are left out choose one


class GivenSeen(NamedTuple):
    """Rows under one normal, given the values that they have."""

    filled: Floats  # with its expectation for each gap
    log_density: Floats  # of the seen values, up to a term that all normals share
    gap_covariance: Floats  # of the missing values, summed over the rows


def condition(Z: Floats, mean: Floats, covariance: Floats) -> GivenSeen:
    """Return what a normal expects of each NaN in the rows.

    With the precision matrix P, a row's missing values m have the covariance P_mm^-1, and lie -P_mm^-1 P_ms z_s from
    their mean if its seen values s lie z_s from theirs. So a row costs the cube of its gaps, and not of its values."""
    width = len(mean)
    is_gap = np.isnan(Z)
    sd = np.sqrt(covariance.diagonal())
    precision = np.linalg.inv(covariance / np.outer(sd, sd))
    offset = np.where(is_gap, 0, (Z - mean) / sd)
    pull = offset @ precision
    mahalanobis = np.einsum("ij,ij->i", offset, pull)  # squared; like log_det, it is corrected for the gaps below
    log_det = ~is_gap @ np.log(sd**2) - np.linalg.slogdet(precision)[1]
    gap_covariance = np.zeros(width**2)
    for rows, gaps in _by_count(is_gap):
        cells = gaps[:, :, None] * width + gaps[:, None, :]
        precision_of_gaps = precision.take(cells)
        covariance_of_gaps = np.linalg.inv(precision_of_gaps)
        at_gaps = rows[:, None], gaps
        offset[at_gaps] = -np.einsum("iab,ib->ia", covariance_of_gaps, pull[at_gaps])
        mahalanobis[rows] += np.einsum("ia,ia->i", offset[at_gaps], pull[at_gaps])
        log_det[rows] += np.linalg.slogdet(precision_of_gaps)[1]
        gap_covariance += np.bincount(cells.ravel(), covariance_of_gaps.ravel(), width**2)
    return GivenSeen(
        filled=mean + sd * offset,
        log_density=-(mahalanobis + log_det) / 2,
        gap_covariance=gap_covariance.reshape(width, width) * np.outer(sd, sd),
    )


def fit_through_gaps(Z: Floats, component: Ints) -> tuple[Floats, Floats]:
    """Return the mean and covariance of each of the components 0, 1, ... of standardized rows with gaps.

    Each covariance is shrunk toward the pooled one, by a row for each column."""
    n, width = Z.shape
    members = [np.flatnonzero(component == k) for k in range(component.max() + 1)]
    is_seen = ~np.isnan(Z)

    # The first guess treats the columns as independent.
    means = np.array([np.nansum(Z[rows], axis=0) / np.maximum(is_seen[rows].sum(axis=0), 1) for rows in members])
    filled = np.where(is_seen, Z, means[component])
    variances = (filled - means[component]).var(axis=0)
    gap_covariances = np.array([np.diag((~is_seen[rows]).sum(axis=0) * variances) for rows in members])

    def maximize() -> tuple[Floats, Floats]:
        statistics = SufficientStatistics.of_partition(filled, component, len(members))
        scatters = statistics.scatters.reshape(-1, width, width) + gap_covariances
        residuals = filled - statistics.centers[component]
        pooled = _add_best_ridge(scatters.sum(axis=0), residuals, is_seen) / max(n - len(members), 1)
        df = statistics.counts[:-1, None, None] - 1
        return statistics.centers, (scatters + width * pooled) / (df + width)

    for _ in range(ROUNDS - 1):
        means, covariances = maximize()
        for k, rows in enumerate(members):
            filled[rows], _, gap_covariances[k] = condition(Z[rows], means[k], covariances[k])
    return maximize()


def _add_best_ridge(scatter: Floats, residuals: Floats, is_seen: Bools) -> Floats:
    """Return the scatter with the ridge under which the other columns best predict each value, with its row left out.

    With P the inverse scatter, leaving out the row r turns the error (P r)_j / P_jj of its value j into
    (P r)_j / ((1 - r' P r) P_jj + (P r)_j^2), by the formula of Sherman and Morrison."""
    sd = np.sqrt(scatter.diagonal() + 1e-6)
    standardized = residuals / sd
    values, axes = np.linalg.eigh(scatter / np.outer(sd, sd))

    def absolute_error(ridge: float) -> float:
        precision = (axes / (values + ridge)) @ axes.T
        pull = standardized @ precision
        leverage = np.einsum("ij,ij->i", pull, standardized)[:, None]
        errors = pull / ((1 - leverage) * precision.diagonal() + pull**2)
        return np.abs(errors[is_seen]).sum()

    return scatter + np.diag(min(RIDGES, key=absolute_error) * sd**2)


def _by_count(is_gap: Bools) -> Iterator[tuple[Ints, Ints]]:
    """Yield rows with equally many gaps, and the columns of each one's gaps."""
    counts = is_gap.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        height = max(BLOCK_CELLS // count**2, 1)
        for rows in np.split(alike, range(height, len(alike), height)):
            yield rows, np.nonzero(is_gap[rows])[1].reshape(-1, count)
