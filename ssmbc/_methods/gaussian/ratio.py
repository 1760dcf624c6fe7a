"""The likelihood ratio of one component more, and its parametric bootstrap (McLachlan 1987).

How large a ratio is found depends on how hard one looks. A p-value therefore compares ratios that come from the same
quick search, in the table and in each replicate.
"""

from dataclasses import dataclass

import numpy as np

from ssmbc._ext.gaussian._gaussian import TILE, Tiles
from ssmbc._methods.gaussian.em import EM, Fit
from ssmbc._methods.gaussian.mixture import tile
from ssmbc._methods.gaussian.rows import Rows
from ssmbc._runtime.threads import Threads, single_blas_thread, use_simd
from ssmbc._typing import Floats

MAX_ITER = 1000
LEAST_GAIN = 0.05  # in log-likelihood, whatever the number of rows: under the null, the whole gain is a few units


def quick_em(rows: Rows, tiles: Tiles, threads: Threads) -> EM:
    """EM as the table and the replicates both run it."""
    return EM(rows, tiles, False, False, MAX_ITER, LEAST_GAIN / rows.n, threads)


def measure_ratio(em: EM, null: Fit | None) -> tuple[float, Fit | None]:
    """Twice the gain in log-likelihood from splitting a component of ``null``, or NaN, and the fit that has it."""
    larger = null and em.run_split(null.model, em.sums_for(null.model, null))
    return (max(2 * (larger.loglik - null.loglik), 0.0) if null and larger else np.nan), larger


@dataclass(frozen=True, eq=False)
class Replicates:
    """Call it with a seed and a count for the ratios of so many tables drawn from ``null``, with the same labels."""

    rows: Rows
    null: Fit

    def __call__(self, batch: tuple[int, int]) -> Floats:
        (seed, count), rows, null = batch, self.rows, self.null
        labels, weight, simd = tile(rows.labels, -1.0), tile(rows.weight), use_simd()
        with single_blas_thread(), Threads() as threads:
            X, _ = null.mixture.draw(np.tile(labels.ravel().astype(np.int64), count), np.random.default_rng(seed))
            ratios = []
            for values in tile(X).reshape(count, -1, rows.d, TILE):
                tiles = Tiles(values, weight, labels if rows.n_known else None, rows.variance, simd)
                em = quick_em(rows, tiles, threads)
                ratios.append(measure_ratio(em, em.run(null.model, null.sums))[0])
        return np.array(ratios)
