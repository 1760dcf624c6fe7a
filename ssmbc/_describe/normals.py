"""What a mixture of normals expects of the values that a row lacks."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ssmbc._numerics.gaussian_em.gaps import BLOCK_CELLS, condition
from ssmbc._typing import Floats


class Normals(NamedTuple):
    """Each component's proportion, mean, and covariance or its diagonal alone."""

    proportions: Floats
    means: Floats
    covariances: Floats

    def fill(self, Z: Floats) -> Floats:
        """Return the rows with each NaN replaced by the components' expectations, weighted by their posteriors."""
        filled = Z.copy()
        gappy = np.flatnonzero(np.isnan(Z).any(axis=1))
        height = max(BLOCK_CELLS // self.means.size, 1)
        for rows in np.split(gappy, range(height, len(gappy), height)):
            expectations, log_densities = zip(*(self._expect(Z[rows], k) for k in range(len(self.means))), strict=True)
            posteriors = softmax(np.log(self.proportions)[:, None] + log_densities, axis=0)
            expected = np.einsum("ki,kij->ij", posteriors, np.array(expectations))
            filled[rows] = np.where(np.isnan(Z[rows]), expected, Z[rows])
        return filled

    def _expect(self, Z: Floats, k: int) -> tuple[Floats, Floats]:
        """Return the rows as component k fills them, and the log density of their seen values."""
        mean, covariance = self.means[k], self.covariances[k]
        if covariance.ndim == 1:
            log_density = -np.nansum((Z - mean) ** 2 / covariance + np.log(covariance), axis=1) / 2
            return np.where(np.isnan(Z), mean, Z), log_density
        given_seen = condition(Z, mean, covariance)
        return given_seen.filled, given_seen.log_density
