"""One run of EM: from statistics to a fit, or to nothing if the fit is singular or spurious."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ssmbc._methods.gaussian.mixture import GaussianParameters
from ssmbc._methods.gaussian.models import count_parameters, is_diagonal, spell
from ssmbc._methods.gaussian.rows import CenteredRows
from ssmbc._methods.gaussian.spurious import is_spurious
from ssmbc._numerics.gaussian_em.kernel import GaussianEngine, Splits, Tiles, best_after
from ssmbc._numerics.gaussian_em.statistics import SufficientStatistics
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats

WORK_PER_CALL = 1e9  # multiplications, about 0.2 s; Ctrl-C is seen between calls of the kernel
SHRINKAGE = 0.01  # the prior's weight on a mean, in rows (Fraley and Raftery 2007)
# How starts are screened. More of either finds a better optimum now and then; see benchmarks/speed_gaussian.py.
SPLIT_AXES = 3
FINALISTS = 3
CHEAP_FEATURES = 50  # up to here, a sweep with whole scatters costs less than a run with diagonal ones


class GaussianFit(NamedTuple):
    """Where a run ended. The means are those of the centered rows."""

    model: str
    mixture: GaussianParameters
    statistics: SufficientStatistics
    loglik: float
    df: int
    bic: float
    icl: float
    n_iter: int
    converged: bool

    @property
    def n_components(self) -> int:
        """The number of components, not counting the noise."""
        return len(self.mixture.means)


class EM(NamedTuple):
    """What all runs on the same rows share. A run ends when a step gains less than ``tol`` for each row."""

    rows: CenteredRows
    tiles: Tiles
    prior: bool
    noise: bool
    max_iter: int
    tol: float
    threads: Threads

    def run(self, model: str, start: SufficientStatistics, axes: Floats | None = None) -> GaussianFit | None:
        """Return the fit that EM reaches from ``start``."""
        return self._finish(model, len(start.centers), self._start(model, start, axes))

    def run_best(self, model: str, starts: list[SufficientStatistics]) -> GaussianFit | None:
        """Return the fit from the start that looks best after a few steps. All have the same number of components."""
        return self._race(model, len(starts[0].centers), (self._start(model, start) for start in starts))

    def run_split(self, model: str, start: SufficientStatistics) -> GaussianFit | None:
        """Return the fit with one component more, from the cut of a component in half that looks best."""
        n_components = len(start.centers) + 1
        splits = Splits(self.tiles, start.counts, start.centers, start.scatters, min(SPLIT_AXES, self.rows.d))
        return self._race(model, n_components, self._engine(model, n_components).start_splits(splits, self.tol))

    def start_from(self, fit: GaussianFit, model: str) -> SufficientStatistics:
        """Return a fit's statistics as a start for ``model``. Whole scatters of a diagonal fit take a further sweep."""
        if not is_diagonal(fit.model) or not self.wants_whole(model):
            return fit.statistics
        mixture = fit.mixture
        engine = GaussianEngine(self.tiles, "VVV", fit.n_components, mixture.log_noise)
        engine.set_parameters(mixture.proportions, mixture.means, mixture.matrices.reshape(fit.n_components, -1))
        engine.sweep()
        return SufficientStatistics(*engine.statistics())

    def wants_whole(self, model: str) -> bool:
        """Whether starts should have whole scatters. They show a diagonal model where to split, if they are cheap."""
        return not is_diagonal(model) or self.rows.d <= CHEAP_FEATURES

    def _start(self, model: str, start: SufficientStatistics, axes: Floats | None = None) -> GaussianEngine:
        if is_diagonal(model):
            start = start.diagonal()
        engine = self._engine(model, len(start.centers))
        engine.start(start.counts, start.centers, start.scatters, self.tol, axes)
        return engine

    def _race(self, model: str, n_components: int, started: Iterable[GaussianEngine]) -> GaussianFit | None:
        """The best few after two steps take two more. The best of those goes on, or the next if it ends singular.

        The first step alone shows little, since it rests on a guess at the statistics.
        """
        finalists = best_after(started, 1, FINALISTS, self.max_iter, self.tol)
        for engine in best_after(finalists, 2, FINALISTS, self.max_iter, self.tol):
            if fit := self._finish(model, n_components, engine):
                return fit
        return None

    def _engine(self, model: str, n_components: int) -> GaussianEngine:
        letters = spell(model, n_components)
        engine = GaussianEngine(self.tiles, letters, n_components, self._log_noise)
        if self.prior:
            scatter, count = self._prior(letters, n_components)
            engine.set_prior(scatter, count, SHRINKAGE)
        return engine

    @property
    def _log_noise(self) -> float:
        return -self.rows.log_volume if self.noise else 0.0

    def _advance(self, model: str, n_components: int, engine: GaussianEngine) -> None:
        n, d = self.rows.X.shape
        work = n_components * d * (4 * n if is_diagonal(model) else (n + 20 * d) * d)  # in a sweep and an M-step
        while not self.threads.closing:
            engine.run(min(self.max_iter - engine.n_iter, math.ceil(WORK_PER_CALL / work)), self.tol)
            if engine.converged or engine.n_iter >= self.max_iter or math.isnan(engine.loglik):
                break

    def _finish(self, model: str, n_components: int, engine: GaussianEngine) -> GaussianFit | None:
        self._advance(model, n_components, engine)
        if math.isnan(engine.loglik):
            return None
        mixture = GaussianParameters(*engine.parameters(), self._log_noise)
        if self.rows.n_unlabeled and n_components > 1 and is_spurious(model, engine, mixture, self.rows):
            return None
        df = count_parameters(model, n_components, self.rows.d) + 2 * self.noise  # its proportion and its volume
        bic = df * math.log(self.rows.n) - 2 * engine.loglik
        return GaussianFit(
            model=model,
            mixture=mixture,
            statistics=SufficientStatistics(*engine.statistics(), is_diagonal=is_diagonal(model)),
            loglik=engine.loglik,
            df=df,
            bic=bic,
            icl=bic + 2 * engine.entropy,
            n_iter=engine.n_iter,
            converged=engine.converged,
        )

    def _prior(self, letters: str, n_components: int) -> tuple[Floats, float]:
        """Return what the default prior of Fraley and Raftery (2007) adds to each component's scatter and count.

        It has d + 2 degrees of freedom, and is inverse gamma on each free variance or inverse Wishart on each free
        matrix. Components that share everything share one prior, and each mean's prior counts as one more row.
        """
        rows = self.rows
        d = rows.d
        prior_df = d + 2
        if letters[2] != "I":
            variance = rows.covariance.ravel()
            count = prior_df + d + 1.0
        else:
            n_sharing = d if letters[1] == "I" else 1  # the features that have one variance
            variance = np.full(d, rows.variance.mean() / n_sharing)
            count = (prior_df + 2) / n_sharing
        share = 1 if "V" in letters else 1 / n_components
        unbiased = rows.n / (rows.n - 1)
        return variance * (share * unbiased / n_components ** (2 / d)), share * count + 1
