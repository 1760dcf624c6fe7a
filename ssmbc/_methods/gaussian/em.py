"""One run of EM: from sums to a fit, or to nothing if the fit is singular or spurious."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ssmbc._ext.gaussian._gaussian import Engine, Splits, Tiles, best_after
from ssmbc._methods.gaussian.mixture import Mixture
from ssmbc._methods.gaussian.models import count_parameters, is_diagonal, spell
from ssmbc._methods.gaussian.rows import Rows
from ssmbc._methods.gaussian.spurious import is_spurious
from ssmbc._methods.gaussian.sums import Sums
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats

WORK_PER_CALL = 1e9  # multiplications, about 0.2 s; Ctrl-C is seen between calls of the kernel
SHRINKAGE = 0.01  # the prior's weight on a mean, in rows (Fraley and Raftery 2007)
# How starts are screened. More of either finds a better optimum now and then; see benchmarks/speed_gaussian.py.
SPLIT_AXES = 3
FINALISTS = 3
CHEAP_FEATURES = 50  # up to here, a sweep with whole scatters costs less than a run with diagonal ones


class Fit(NamedTuple):
    """Where a run ended. The means are those of the centered rows."""

    model: str
    mixture: Mixture
    sums: Sums
    loglik: float
    df: int
    bic: float
    icl: float
    n_iter: int
    converged: bool

    @property
    def n_components(self) -> int:
        """Not counting the noise."""
        return len(self.mixture.means)


class EM(NamedTuple):
    """What all runs on the same rows share. A run ends when a step gains less than ``tol`` for each row."""

    rows: Rows
    tiles: Tiles
    prior: bool
    noise: bool
    max_iter: int
    tol: float
    threads: Threads

    def run(self, model: str, sums: Sums, axes: Floats | None = None) -> Fit | None:
        """From these sums to convergence."""
        return self._finish(model, len(sums.centers), self._start(model, sums, axes))

    def run_best(self, model: str, starts: list[Sums]) -> Fit | None:
        """From the start that looks best after a few steps. All have the same number of components."""
        return self._race(model, len(starts[0].centers), (self._start(model, sums) for sums in starts))

    def run_split(self, model: str, sums: Sums) -> Fit | None:
        """With one component more, from the cut of a component in half that looks best."""
        n_components, splits = len(sums.centers) + 1, Splits(self.tiles, *sums, min(SPLIT_AXES, self.rows.d))
        return self._race(model, n_components, self._engine(model, n_components).start_splits(splits, self.tol))

    def sums_for(self, model: str, fit: Fit) -> Sums:
        """A fit's sums as a start for ``model``. A diagonal fit has not kept whole scatters, so they take a sweep."""
        if fit.sums.is_full or not self.wants_whole(model):
            return fit.sums
        engine = Engine(self.tiles, "VVV", fit.n_components, fit.mixture.log_noise)
        engine.sweep(*fit.mixture[:2], fit.mixture.matrices.reshape(fit.n_components, -1))
        return Sums(*engine.sums())

    def wants_whole(self, model: str) -> bool:
        """Whether starts should have whole scatters. They show a diagonal model where to split, if they are cheap."""
        return not is_diagonal(model) or self.rows.d <= CHEAP_FEATURES

    def _start(self, model: str, sums: Sums, axes: Floats | None = None) -> Engine:
        engine = self._engine(model, len(sums.centers))
        engine.start(*(sums.diagonal() if is_diagonal(model) else sums), self.tol, axes)
        return engine

    def _race(self, model: str, n_components: int, started: Iterable[Engine]) -> Fit | None:
        """The best few after two steps take two more. The best of those goes on, or the next if it ends singular.

        The first step alone shows little, since it rests on a guess at the sums.
        """
        finalists = best_after(started, 1, FINALISTS, self.max_iter, self.tol)
        for engine in best_after(finalists, 2, FINALISTS, self.max_iter, self.tol):
            if fit := self._finish(model, n_components, engine):
                return fit
        return None

    def _engine(self, model: str, n_components: int) -> Engine:
        letters = spell(model, n_components)
        engine = Engine(self.tiles, letters, n_components, self._log_noise)
        if self.prior:
            engine.set_prior(*self._prior_sums(letters, n_components), SHRINKAGE)
        return engine

    @property
    def _log_noise(self) -> float:
        return -self.rows.log_volume if self.noise else 0.0

    def _advance(self, model: str, n_components: int, engine: Engine) -> None:
        n, d = self.rows.X.shape
        work = n_components * d * (4 * n if is_diagonal(model) else (n + 20 * d) * d)  # in a sweep and an M-step
        while not self.threads.closing:
            engine.run(min(self.max_iter - engine.n_iter, math.ceil(WORK_PER_CALL / work)), self.tol)
            if engine.converged or engine.n_iter >= self.max_iter or math.isnan(engine.loglik):
                break

    def _finish(self, model: str, n_components: int, engine: Engine) -> Fit | None:
        self._advance(model, n_components, engine)
        if math.isnan(engine.loglik):
            return None
        mixture = Mixture(*engine.parameters(), self._log_noise)
        if self.rows.n_unlabeled and n_components > 1 and is_spurious(model, engine, mixture, self.rows):
            return None
        df = count_parameters(model, n_components, self.rows.d) + 2 * self.noise  # its proportion and its volume
        bic = df * math.log(self.rows.n) - 2 * engine.loglik
        scores = engine.loglik, df, bic, bic + 2 * engine.doubt
        return Fit(model, mixture, Sums(*engine.sums()), *scores, engine.n_iter, engine.converged)

    def _prior_sums(self, letters: str, n_components: int) -> tuple[Floats, float]:
        """What the default prior of Fraley and Raftery (2007) adds to each component's scatter and count.

        It has d + 2 degrees of freedom, and is inverse gamma on each free variance or inverse Wishart on each free
        matrix. Components that share everything share one prior, and each mean's prior counts as one more row.
        """
        rows, d = self.rows, self.rows.d
        if letters[2] != "I":
            scatter, count = rows.covariance.ravel(), (d + 2) + d + 1.0
        else:
            n_shared = d if letters[1] == "I" else 1
            scatter, count = np.full(d, rows.variance.mean() / n_shared), ((d + 2) + 2) / n_shared
        share = 1 if "V" in letters else 1 / n_components
        return scatter * (share * rows.n / (rows.n - 1) / n_components ** (2 / d)), share * count + 1
