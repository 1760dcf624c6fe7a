"""The likelihood ratio of one component more, and its parametric bootstrap (McLachlan 1987).

How large a ratio is found depends on how hard one looks. A p-value therefore compares ratios that come from the same
quick search, in the table and in each replicate.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ssmbc._methods.common.ratio import Ratio
from ssmbc._methods.gaussian.em import EM, GaussianFit
from ssmbc._methods.gaussian.rows import CenteredRows
from ssmbc._methods.gaussian.search import TOL, GridSearch, Options
from ssmbc._numerics.gaussian_em.kernel import TILE, Tiles, tile
from ssmbc._runtime.threads import Threads, single_blas_thread, use_simd
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError

MAX_ITER = 1000
LEAST_GAIN = 0.05  # in log-likelihood, whatever the number of rows: under the null, the whole gain is a few units


def list_ratios(rows: CenteredRows, model: str, last: int, rng: np.random.Generator) -> Iterator[Ratio]:
    """Yield the ratio for each number of components, from the known classes, or 1, to ``last`` or a singular fit."""

    def fit_well(size: int, rival: GaussianFit | None) -> tuple[GaussianFit | None, EM]:
        search = GridSearch(rows, Options([model], [size], False, False, MAX_ITER, TOL), rng, Threads())
        best = min(filter(None, [search.run(), rival]), key=lambda fit: fit.bic, default=None)
        return best, quick_em(rows, search.em.tiles, search.threads)

    first = max(rows.n_known, 1)
    null, em = fit_well(first, None)
    if null is None:
        raise FeatureError(f"The fit of {model} with G={first} is singular. Try a simpler model, such as EEI.")
    for size in range(first, last + 1):
        quick, split = measure_ratio(em, null)
        larger, em = fit_well(size + 1, split)
        statistic = np.nan if larger is None else max(2 * (larger.loglik - null.loglik), 0.0)
        yield Ratio(size, statistic, quick if split else 0.0, Replicates(rows, null))
        if larger is None:
            return
        null = larger


def quick_em(rows: CenteredRows, tiles: Tiles, threads: Threads) -> EM:
    """Return EM as the table and the replicates both run it."""
    return EM(rows, tiles, prior=False, noise=False, max_iter=MAX_ITER, tol=LEAST_GAIN / rows.n, threads=threads)


def measure_ratio(em: EM, null: GaussianFit | None) -> tuple[float, GaussianFit | None]:
    """Return twice the gain in log-likelihood from splitting a component of ``null``, or NaN, and the larger fit."""
    if null is None:
        return np.nan, None
    larger = em.run_split(null.model, em.start_from(null, null.model))
    if larger is None:
        return np.nan, None
    return max(2 * (larger.loglik - null.loglik), 0.0), larger


@dataclass(frozen=True, eq=False)
class Replicates:
    """Call it with a seed and a count for the ratios of so many tables drawn from ``null``, with the same labels."""

    rows: CenteredRows
    null: GaussianFit

    def __call__(self, batch: tuple[int, int]) -> Floats:
        seed, count = batch
        rows, null = self.rows, self.null
        labels = tile(rows.labels, padding=-1.0)
        weight = tile(rows.weight)
        simd = use_simd()
        ratios = []
        with single_blas_thread(), Threads() as threads:
            # One draw serves all tables, each with its padding, so that each fills whole tiles.
            X, _ = null.mixture.draw(np.tile(labels.ravel().astype(np.int64), count), np.random.default_rng(seed))
            for values in tile(X).reshape(count, -1, rows.d, TILE):
                tiles = Tiles(values, weight, labels if rows.n_known else None, rows.variance, simd)
                em = quick_em(rows, tiles, threads)
                ratio, _ = measure_ratio(em, em.run(null.model, null.statistics))
                ratios.append(ratio)
        return np.array(ratios)
