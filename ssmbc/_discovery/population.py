"""One population, however coarsely it is measured: a correlated normal, seen through each column's own thresholds.

Such a Gaussian copula has ties, floors and ceilings, and the sum of its items can even have two modes. So rows are
compared with draws from it, and not with a smooth density."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from numpy.polynomial.polynomial import polyval
from scipy.special import factorial, ndtr, ndtri
from scipy.stats import norm, rankdata

from ssmbc._numerics.moments import column_moments, group_means, indicators
from ssmbc._typing import Bools, Floats, Ints

MOST_COLUMNS = 60  # that the population is fitted to: more gather weak signs, and cost time as their square
DRAWS_PER_ROW, FEWEST_DRAWS = 8, 4000  # more add less noise to the test, and take longer
TERMS = 16  # of the series for a correlation: the rest matter only near 1 and -1
HALVINGS = 11  # of the interval that holds a latent correlation
RIDGE = 30  # rows for each column, by which an axis is shrunk toward the groups' difference: fewer fit noise
BAND = 0.25  # of the distance between two groups, for the band between them: less is noisy, more takes in the groups
HALVES = 2 * np.sqrt(2 / np.pi)  # the distance between the halves of a standard normal
MISFIT = 0.02  # of the rows in that band, which another link than the probit can take from it
MOST_MISFIT = 0.08  # the same at most, for a cut in a tail, where it is larger
SD_ERROR = 0.03  # of the draws' standard deviation, which their number explains
LEAST_VARIANCE = 0.002  # of a row's weight in the band: a parabola fits three levels exactly, and proves nothing by it


class Population(NamedTuple):
    """Some rows, and draws from the one population that fits them. Both are standardized ranks, with 0 for a gap."""

    rows: Floats  # with the columns that the draws have first
    draws: Floats

    @classmethod
    def fit(cls, values: Floats, column: Ints, cells: Ints) -> "Population":
        """Return it for ``values`` with gaps, on the columns that part these ``cells`` best.

        ``column`` names the column of each coordinate, which the indicators of a category share."""
        ranks = rankdata(_order_categories(values, column), axis=0, nan_policy="omit")
        center, scale = column_moments(ranks)
        ranks = (ranks - center) / scale
        members = indicators(cells)
        between = members.sum(axis=0) @ group_means(np.nan_to_num(ranks), members) ** 2
        ranks = ranks[:, np.argsort(-between, kind="stable")]
        draws = _draw(ranks[:, :MOST_COLUMNS], max(DRAWS_PER_ROW * len(ranks), FEWEST_DRAWS))
        return cls(np.nan_to_num(ranks), np.nan_to_num(draws))

    def chance_of_dip(self, is_second: Bools) -> float:
        """Return the p-value of so few rows between two groups, on the axis that parts them.

        A row's weight is a bell curve around their boundary, less the parabola that fits it best among the draws. So
        the draws weigh 0 on average, and the rows, whose mean and variance they share, should too."""
        if not self._stands_out(is_second):
            return 1.0
        n, width = len(self.rows), self.draws.shape[1]
        rows = self.rows[:, :width]
        axis = np.linalg.solve(rows.T @ rows + RIDGE * width * np.eye(width), rows.T @ is_second)
        axis /= np.std(rows @ axis)
        position, drawn = rows @ axis, self.draws @ axis
        drawn /= min(drawn.std() + SD_ERROR, 1)  # they fall short where no normal has all the latent correlations
        first, second = position[~is_second], position[is_second]
        gap = second.mean() - first.mean()
        spreads = np.array([first.std(), second.std()]) + gap / 10
        boundary = first.mean() + gap * spreads[0] / spreads.sum()
        seen, expected = (np.exp(-(((x - boundary) / (BAND * max(gap, HALVES))) ** 2) / 2) for x in (position, drawn))
        parabola = np.linalg.lstsq(np.vander(drawn, 3), expected, rcond=None)[0]
        variance = np.var(expected - np.polyval(parabola, drawn)) + LEAST_VARIANCE

        # An axis that was fitted to the rows empties the band a little, and a population fits worst in its tails.
        optimism = expected.mean() * width / (2 * n + 3 * width)
        misfit = expected.mean() * min(MISFIT / (4 * is_second.var()) ** 1.5, MOST_MISFIT)
        error = np.sqrt(variance / n + variance / len(drawn) + misfit**2)
        return float(ndtr((np.mean(seen - np.polyval(parabola, position)) + optimism) / error))

    def _stands_out(self, is_second: Bools) -> bool:
        """Return whether the rows spread further along two groups' difference than unrelated columns do on any axis.

        That is (1 + √(columns / rows))^2 (Marchenko and Pastur 1967). Below it, a search finds some dip by chance."""
        is_varied = self.rows.any(axis=0)
        difference = is_second @ self.rows
        noise = self.rows[:, is_varied].var(axis=0).sum() / max(is_varied.sum(), 1)
        edge = noise * (1 + np.sqrt(is_varied.sum() / len(self.rows))) ** 2
        return bool(np.var(self.rows @ difference) > edge * (difference @ difference) + 1e-9)


def _order_categories(values: Floats, column: Ints) -> Floats:
    """Return a value for each column. A category's levels get the scores that agree best with the other columns."""
    names, first, n_coordinates = np.unique(column, return_index=True, return_counts=True)
    ordered = values[:, first]
    center, scale = column_moments(values)
    z = (values - center) / scale
    complete = np.nan_to_num(z)
    for at in np.flatnonzero(n_coordinates > 1):
        is_own = column == names[at]
        cross = complete[:, is_own].T @ complete[:, ~is_own]
        scores = z[:, is_own] @ np.linalg.eigh(cross @ cross.T)[1][:, -1]
        ordered[:, at] = scores.round(6) * np.copysign(1, np.nansum(scores * np.arange(len(z))))  # the sign is free
    return ordered


def _draw(z: Floats, count: int) -> Floats:
    """Return rows with the values, the correlations and the gaps of these standardized ones."""
    n, width = z.shape
    is_seen = ~np.isnan(z)
    ordered, n_seen = np.sort(z, axis=0), np.maximum(is_seen.sum(axis=0), 1)
    complete = np.nan_to_num(z)
    observed = complete.T @ complete / np.maximum(is_seen.T.astype(float) @ is_seen, 1)
    variances, vectors = np.linalg.eigh(_latent_correlations(observed, ordered, n_seen))
    root = vectors * np.sqrt(np.maximum(variances, 0)) @ vectors.T
    latent = np.random.default_rng(0).standard_normal((count, width)) @ (root / np.linalg.norm(root, axis=0))
    rank = np.minimum(ndtr(latent) * n_seen, n_seen - 1).astype(np.int64)
    return np.where(is_seen[np.arange(count) % n], np.take_along_axis(ordered, rank, axis=0), np.nan)


def _latent_correlations(observed: Floats, ordered: Floats, n_seen: Ints) -> Floats:
    """Return the correlations of normals which, cut into these ``ordered`` values, have the ``observed`` ones.

    A column that steps up by d_t at the threshold t has the Hermite coefficients a_k = sum_t d_t φ(t) He_k-1(t) / √k!.
    By Mehler's formula, two columns with the latent correlation r then have the covariance sum_k a_k b_k r^k."""
    steps = np.nan_to_num(np.diff(ordered, axis=0))
    coefficients = np.empty((TERMS, len(n_seen)))
    for n in np.unique(n_seen):
        thresholds = ndtri(np.arange(1, n) / n)
        coefficients[:, n_seen == n] = (
            hermevander(thresholds, TERMS - 1).T * norm.pdf(thresholds) @ steps[: n - 1, n_seen == n]
        )
    series = coefficients[:, :, None] * coefficients[:, None] / factorial(np.arange(1, TERMS + 1))[:, None, None]

    latent = np.zeros_like(observed)
    for halving in range(1, HALVINGS + 1):
        latent += np.sign(observed - latent * polyval(latent, series, tensor=False)) / 2**halving
    np.fill_diagonal(latent, 1)
    return latent
