"""What the rest of a row says of its gaps: a mixture of factor analyzers with common loadings.

In component k, a standardized row is z = mean_k + loadings @ f + e, where f and e are independent normals, f of
variance 1 and e of variance ``noise``. The subspace mixture keeps only what it needs to classify a whole row. This
keeps every column's means and main correlations, which matter once the best columns are gone."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ssmbc._data.units import SEVERAL
from ssmbc._numerics.embedding import principal_axes
from ssmbc._numerics.moments import column_moments, standardize
from ssmbc._typing import Floats, Ints

FEWEST_FACTORS = 6  # kept even if chance explains them: with few columns, real ones do not stand out
MOST_FACTORS = 20  # more follow finer correlations, and cost each row with a gap their cube
PRIOR_ROWS = 0.5  # of the table's variance, in each variance within the components: few rows understate it
FARTHEST = 1e3  # standard deviations: a small class may lie far out, and only single precision needs a limit
LEAST_NOISE = 0.01  # of a column's variance within the components: less lets rounding pass for evidence


class FactorPosterior(NamedTuple):
    """Rows with gaps, given their other values."""

    chances: Floats  # rows x components
    scores: Floats  # rows x components x factors: the expected f


@dataclass(frozen=True)
class Factors:
    """K components over D coordinates, with R factors."""

    used: Ints  # the coordinates of ``Encoded.points`` that come first; the redundant columns follow
    center: Floats
    scale: Floats
    sizes: Floats  # K: the rows behind each mean
    means: Floats  # K x D
    loadings: Floats  # D x R
    noise: Floats  # D

    def condition(self, points: Floats) -> FactorPosterior:
        """By Woodbury's identity, so that a row costs the cube of the factors, however many gaps it has."""
        z = standardize(points, self.center, self.scale, FARTHEST)
        precision = ~np.isnan(z) / self.noise  # 0 in a gap
        z = np.nan_to_num(z)
        weighted, n_factors = precision * z, self.loadings.shape[1]

        def weigh(columns: Floats) -> Floats:
            """For each row, loadings' @ diag(precision) @ columns."""
            return np.tensordot(precision, self.loadings[:, :, None] * columns[:, None, :], 1)

        of_row, of_means = (weighted @ self.loadings)[:, :, None], weigh(self.means.T)
        solved = np.linalg.solve(np.eye(n_factors) + weigh(self.loadings), np.concatenate([of_row, of_means], axis=2))
        scores = solved[:, :, :1] - solved[:, :, 1:]

        # Squared Mahalanobis distances on the seen values: of each mean from the center, and of the row from each mean.
        plain_length = precision @ np.square(self.means.T)
        length = plain_length - (of_means * solved[:, :, 1:]).sum(axis=1)
        plain_distance = (weighted * z).sum(axis=1, keepdims=True) - 2 * weighted @ self.means.T + plain_length
        distance = plain_distance - ((of_row - of_means) * scores).sum(axis=1)

        # A mean of n rows is off by 1 / n of a row's squared distance. That error adds to the mean's length, and only
        # the rest of the length is evidence (James and Stein 1961).
        error = distance.min(axis=1, keepdims=True) / np.maximum(self.sizes, 1)
        signal_share = np.maximum(1 - (error @ self.sizes) / (length @ self.sizes + 1e-12), 0)
        chances = softmax(np.log(self.sizes + 1e-300) - signal_share[:, None] * (distance - error) / 2, axis=1)
        return FactorPosterior(chances, scores.transpose(0, 2, 1))

    def take(self, components: Ints) -> "Factors":
        """The same with some of its components."""
        return replace(self, sizes=self.sizes[components], means=self.means[components])

    def expect(self, component: Ints, scores: Floats) -> Floats:
        """The expected points of rows in these components, with these factor scores."""
        return self.center + self.scale * (self.means[component] + scores @ self.loadings.T)


def fit_factors(points: Floats, used: Ints, component: Ints, n_components: int) -> Factors:
    """From rows that may have gaps, and each one's component."""
    center, scale = column_moments(points)
    z, member = standardize(points, center, scale, FARTHEST), np.eye(n_components, dtype=np.float32)[component].T
    is_seen = ~np.isnan(z)
    z[~is_seen] = 0
    means = member @ z / np.maximum(member @ is_seen, 1)
    residuals = (z - means[component]) * is_seen

    squares, n_free = np.square(residuals), np.maximum(is_seen.sum(axis=0) - n_components, 0) + PRIOR_ROWS
    variance = (squares.sum(axis=0) + PRIOR_ROWS) / n_free
    # A column that varies in one row alone shows no correlation, and its loadings would be that row.
    is_shared = squares.max(axis=0) < squares.sum(axis=0) / 2
    residuals *= (is_shared / np.sqrt(variance * n_free)).astype(np.float32)
    loadings = _find_loadings(residuals)
    noise = np.maximum(1 - np.square(loadings).sum(axis=1), LEAST_NOISE)

    loadings = (loadings * np.sqrt(variance)[:, None]).astype(float, order="C")
    sizes = np.bincount(component, minlength=n_components).astype(float)
    return Factors(used, center, scale, sizes, means.astype(float), loadings, (noise * variance).astype(float))


def _find_loadings(residuals: Floats) -> Floats:
    """Columns x factors, by probabilistic PCA (Tipping and Bishop 1999) of columns that have a length of about 1."""
    n_rows, width = residuals.shape
    if not residuals.any():
        return np.empty((width, 0))
    axes = principal_axes(residuals)[:, : min(MOST_FACTORS, n_rows // SEVERAL)]
    eigenvalues = np.square(residuals @ axes).sum(axis=0)
    chance_edge = (1 + np.sqrt(width / n_rows)) ** 2  # of independent columns (Marchenko and Pastur 1967)
    kept = eigenvalues[: max(np.count_nonzero(eigenvalues > chance_edge), FEWEST_FACTORS)]
    unexplained = (np.square(residuals).sum() - kept.sum()) / max(width - len(kept), 1)
    trusted = n_rows / (n_rows + len(kept) / 2)  # the correlations are shrunk by half a row for each factor
    return axes[:, : len(kept)] * np.sqrt(trusted * np.maximum(kept - unexplained, 0))
