"""All that an M-step knows of the rows. Sums are therefore a start for any model."""

from typing import NamedTuple

import numpy as np

from ssmbc._typing import Floats, Ints


class Sums(NamedTuple):
    """Each component's weight, with the noise's last; its center; and its scatter, flat or as the diagonal alone."""

    counts: Floats
    centers: Floats
    scatters: Floats

    @classmethod
    def of(cls, X: Floats, weight: Floats, parts: Ints, n_parts: int, full: bool, noise: float = 0.0) -> "Sums":
        """Of a partition of the rows. ``noise`` is the weight of that component."""
        shares = (parts == np.arange(n_parts)[:, None]) * weight
        counts = shares.sum(axis=1)
        centers = shares @ X / np.where(counts > 0, counts, 1)[:, None]
        rest = X - centers[parts]
        scatters = np.array([((own * rest.T) @ rest).ravel() for own in shares]) if full else shares @ rest**2
        return cls(np.append(counts, noise), centers, scatters)

    @property
    def is_full(self) -> bool:
        """Whether the scatters hold more than their diagonals."""
        return self.scatters.shape != self.centers.shape

    def diagonal(self) -> "Sums":
        """For a model in which the features are independent."""
        if not self.is_full:
            return self
        return Sums(self.counts, self.centers, self.scatters[:, :: self.centers.shape[1] + 1].copy())

    def without(self, k: int) -> "Sums":
        """Less one component, whose rows the next E-step shares out."""
        kept = [other for other in range(len(self.centers)) if other != k]
        return Sums(self.counts[[*kept, -1]], self.centers[kept], self.scatters[kept])
