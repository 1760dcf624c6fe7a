"""The likelihood ratio of one latent class more, and its parametric bootstrap (McLachlan 1987; Nylund and others 2007).

The table and each replicate get the same search."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ssmbc._data.dataset import Dataset
from ssmbc._data.encoded import Encoded
from ssmbc._methods.common.ratio import Ratio
from ssmbc._methods.mixture.latent.patterns import as_model, floored_scale, pose, prepare_items
from ssmbc._methods.mixture.latent.search import Effort, maximize
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.simulate import simulate_components
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Floats

N_STARTS = 20
MAX_ITER, TOL = 300, 1e-3  # a ratio is a few units or more, so it needs no further digits


def list_ratios(table: Dataset, families: Mapping[int, str], last: int, n_starts: int, seed: int) -> Iterator[Ratio]:
    """The ratio for each number of classes, from the known ones, or 1, to ``last``."""
    prepared, effort = prepare_items(table, families, Threads()), Effort(n_starts, MAX_ITER, TOL)
    problem = pose(prepared.data, floored_scale(prepared.data), Threads())
    for (null, _), (larger, _) in pairwise(maximize(problem, last + 1, effort, np.random.default_rng(seed))):
        statistic = max(2 * (larger.loglik - null.loglik), 0.0)
        yield Ratio(null.size, statistic, statistic, Replicates(prepared.data, as_model(prepared, null), effort))


@dataclass(frozen=True, eq=False)
class Replicates:
    """Call it with a seed and a count for the ratios of so many tables from ``null``, with the same gaps and labels."""

    data: Encoded
    null: Model
    effort: Effort

    def __call__(self, batch: tuple[int, int]) -> Floats:
        seed, count = batch
        rng = np.random.default_rng(seed)
        with single_blas_thread():
            return np.array([self._measure(self._draw(rng), rng) for _ in range(count)])

    def _draw(self, rng: np.random.Generator) -> Encoded:
        data, shares = self.data, self.null.mixture.weight
        classes = np.where(data.labeled, data.labels.code, rng.choice(len(shares), len(data), p=shares / shares.sum()))
        return replace(data, X=np.where(np.isnan(data.X), np.nan, simulate_components(self.null, classes, rng)))

    def _measure(self, data: Encoded, rng: np.random.Generator) -> float:
        problem = pose(data, self.null.transformation, Threads())
        *_, null, larger = maximize(problem, self.null.n_classes + 1, self.effort, rng)
        return max(2 * (larger.fit.loglik - null.fit.loglik), 0.0)
