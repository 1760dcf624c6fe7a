"""The expected value of each gap under a latent class model."""

from typing import NamedTuple

import numpy as np

from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats


class LatentImputer(NamedTuple):
    """Within a class, a row's other values say nothing of a gap. So it gets the classes' values, by its posterior."""

    model: Model

    def fill(self, X: Floats) -> Floats:
        """Return ``X`` with each number at its expectation, and each category at its most probable level."""
        columns, mixture = self.model.columns, self.model.mixture
        posterior = self.model.judge(X, Threads()).probabilities
        expected = np.tile(self.model.relations.constant, (len(X), 1))
        expected[:, columns.numeric] = columns.center + columns.scale * (posterior @ mixture.mean[0])
        for d, j in enumerate(columns.discrete):
            levels = slice(columns.first_level[d], columns.first_level[d + 1])
            chance, values = posterior @ np.exp(mixture.log_level[:, levels]), columns.level_value[levels]
            expected[:, j] = values[chance.argmax(axis=1)] if columns.family[j] == "categorical" else chance @ values
        return np.where(np.isnan(X), expected, X)
