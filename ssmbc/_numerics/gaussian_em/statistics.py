"""All that an M-step knows of the rows. They are therefore a start for any covariance model."""

from typing import NamedTuple

import numpy as np

from ssmbc._typing import Floats, Ints


class SufficientStatistics(NamedTuple):
    """Each component's weighted count, its center, and its scatter: the weighted sum of (x - center) (x - center)'."""

    counts: Floats  # with that of a noise component last
    centers: Floats
    scatters: Floats  # each is a flattened matrix, or else its diagonal
    is_diagonal: bool = False

    @classmethod
    def of_partition(
        cls, X: Floats, parts: Ints, n_parts: int, weight: Floats | None = None, is_diagonal: bool = False
    ) -> "SufficientStatistics":
        """Return those of rows that each belong to one of the ``parts`` 0, 1, ..., which may be empty."""
        weight = np.ones(len(X)) if weight is None else weight
        shares = (parts == np.arange(n_parts)[:, None]) * weight
        counts = shares.sum(axis=1)
        centers = shares @ X / np.where(counts > 0, counts, 1)[:, None]
        residuals = X - centers[parts]
        if is_diagonal:
            scatters = shares @ residuals**2
        else:
            weighted = np.sqrt(weight)[:, None] * residuals
            by_part = (weighted[parts == k] for k in range(n_parts))
            scatters = np.array([(rows.T @ rows).ravel() for rows in by_part])
        return cls(np.append(counts, 0), centers, scatters, is_diagonal)

    def diagonal(self) -> "SufficientStatistics":
        """Return those for a model in which the features are independent."""
        if self.is_diagonal:
            return self
        width = self.centers.shape[1]
        return self._replace(scatters=self.scatters[:, :: width + 1].copy(), is_diagonal=True)

    def without(self, k: int) -> "SufficientStatistics":
        """Return those of all but one component, whose rows the next E-step shares out."""
        is_kept = np.arange(len(self.counts)) != k
        centers, scatters = self.centers[is_kept[:-1]], self.scatters[is_kept[:-1]]
        return SufficientStatistics(self.counts[is_kept], centers, scatters, self.is_diagonal)

    def merged(self, kept: int, gone: int) -> "SufficientStatistics":
        """Return those in which component ``kept`` has taken the rows of ``gone``."""
        counts, centers, scatters = self.counts.copy(), self.centers.copy(), self.scatters.copy()
        counts[kept] += counts[gone]
        share = counts[gone] / counts[kept] if counts[kept] else 0.0
        gap = centers[gone] - centers[kept]
        between = gap**2 if self.is_diagonal else np.outer(gap, gap).ravel()
        centers[kept] += share * gap
        scatters[kept] += scatters[gone] + self.counts[kept] * share * between
        return SufficientStatistics(counts, centers, scatters, self.is_diagonal).without(gone)
