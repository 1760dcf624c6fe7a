"""The grid of models by numbers of components, and a closer search around its leaders."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ssmbc._methods.gaussian.em import EM, GaussianFit
from ssmbc._methods.gaussian.models import is_diagonal
from ssmbc._methods.gaussian.rows import CenteredRows
from ssmbc._methods.gaussian.starts import Starts
from ssmbc._numerics.gaussian_em.statistics import SufficientStatistics
from ssmbc._runtime.threads import Threads

# More leaders or rounds find a better optimum now and then, and take longer; see benchmarks/speed_gaussian.py.
LEADERS = 4
ROUNDS = 3
TOL = 5e-5  # the default gain per row at which a run ends
POLISH = 1e-3  # the leaders go on to this share of tol, since their parameters are reported
SAME = 0.5  # BICs closer than this come from the same optimum


class Options(NamedTuple):
    """The estimator's parameters, checked."""

    models: list[str]
    counts: list[int]
    prior: bool
    noise: bool
    max_iter: int
    tol: float
    criterion: str = "bic"


def restate(criterion: str, bic: Any, icl: Any, df: Any, n: float) -> Any:
    """Return a criterion of one fit or of many. All but the ICL differ from the BIC only in a parameter's price."""
    if criterion in ("bic", "icl"):
        return bic if criterion == "bic" else icl
    price = 2 if criterion == "aic" else math.log((n + 2) / 24)
    return bic + df * (price - math.log(n))


class GridSearch:
    """Fills ``scores`` with the BIC and ICL of each number of components and model that has a sound fit.

    Each of those is the likeliest fit that was found. The criterion says which are the leaders, and which wins.
    The tasks and the order in which their results count are fixed, so the number of threads changes nothing.
    """

    def __init__(self, rows: CenteredRows, options: Options, rng: np.random.Generator, threads: Threads) -> None:
        self.rows = rows
        self.counts = options.counts
        self.criterion = options.criterion
        self.threads = threads
        self.models = [model for model in options.models if is_diagonal(model) or not rows.is_wide]
        self.starts = Starts(rows, max(self.counts) + 1, options.noise, rng)
        tiles = rows.tiles(self.starts.order())
        self.em = EM(rows, tiles, options.prior, options.noise, options.max_iter, options.tol, threads)
        self.scores: dict[tuple[int, str], tuple[float, float]] = {}
        self.fits: dict[int, list[GaussianFit]] = {}  # the leaders with each number of components, best first

    def run(self, tick: Callable[[], object] = lambda: None) -> GaussianFit | None:
        """Return the best fit, if there is any. ``tick`` is called after each number of components."""
        if not self.models:
            return None
        is_whole = not all(map(is_diagonal, self.models))
        for size in self.counts:
            self._run_models(self.models, self.starts.with_components(size, is_whole))
            if size > 1 and self.rows.n_unlabeled:  # only the best model so far gets the second tree
                model = self.fits[size][0].model if size in self.fits else self.models[0]
                self._run_models([model], self.starts.with_components(size, is_whole, ward=True))
            tick()
        if not self.fits:
            return None
        if self.rows.n_unlabeled:
            self._look_closer()
        else:
            self._turn_axes()
        polished: set[tuple[int, str]] = set()
        while rough := [fit for fit in self._leaders() if (fit.n_components, fit.model) not in polished]:
            polished.update((fit.n_components, fit.model) for fit in rough)
            self._keep(self.threads.map(self._polish, rough))
        return self._leaders()[0]

    def _run_models(self, models: list[str], starts: list[SufficientStatistics]) -> None:
        """Run each model from each start. The last models take longest, so they go first."""
        self._run_all(partial(self.em.run, model, start) for model in reversed(models) for start in starts)

    def _look_closer(self) -> None:
        """Start each leader again from the fits around it, and every model from the best of all."""
        tried: dict[tuple[int, str], float] = {}

        def is_new(key: tuple[int, str], bic: float) -> bool:
            last = tried.get(key, np.inf)
            tried[key] = bic
            return bic < last - SAME

        most_general = min(self.models, key=is_diagonal)  # a start that serves it serves all
        for _ in range(ROUNDS):
            fresh = [fit for fit in self._leaders() if is_new((fit.n_components, fit.model), fit.bic)]
            fresh = [fit for fit in fresh if 1 < fit.n_components < len(self.starts.chosen)]
            restarts = self._from_rivals, self._from_more, self._from_fewer
            self._run_all(partial(restart, fit) for fit in fresh for restart in restarts)
            best = self._leaders()[0]
            if best.n_components > 1 and len(self.models) > 1 and is_new((best.n_components, "all"), best.bic):
                self._run_models(self.models, [self.em.start_from(best, most_general)])

    def _from_rivals(self, fit: GaussianFit) -> GaussianFit | None:
        """Return a run of the fit's model from the other models' fits."""
        others = self.fits[fit.n_components][:LEADERS]
        rivals = [self.em.start_from(other, fit.model) for other in others if other is not fit]
        return self.em.run_best(fit.model, rivals) if rivals else None

    def _from_more(self, fit: GaussianFit) -> GaussianFit | None:
        """Return a run of the fit's model from the best fit with a component more, less one that has no labels."""
        more = self._best_start(fit.n_components + 1, fit.model)
        return self.em.run_best(fit.model, [more.without(k) for k in range(self.rows.n_known, len(more.centers))])

    def _from_fewer(self, fit: GaussianFit) -> GaussianFit | None:
        """Return a run of the fit's model from the best fit with a component fewer, with one cut in half."""
        if fit.n_components <= self.rows.n_known:
            return None
        return self.em.run_split(fit.model, self._best_start(fit.n_components - 1, fit.model))

    def _best_start(self, n_components: int, model: str) -> SufficientStatistics:
        if n_components in self.fits:
            return self.em.start_from(self.fits[n_components][0], model)
        return self.starts.with_components(n_components, self.em.wants_whole(model))[-1]

    def _turn_axes(self) -> None:
        """With every row labeled, only shared axes have local optima. Start them from the features and the classes."""
        models = [model for model in self.models if model in ("EVE", "VVE")]
        if not models:
            return
        d = self.rows.d
        start = self.starts.with_components(self.rows.n_known, is_whole=True)[0]
        largest = np.argsort(-start.counts[:-1], kind="stable")[:LEADERS]
        eigenvectors = np.linalg.eigh(start.scatters[largest].reshape(-1, d, d))[1]
        options = [np.eye(d), *(vectors.T.copy() for vectors in eigenvectors)]
        self._run_all(partial(self.em.run, model, start, axes) for model in models for axes in options)

    def _polish(self, fit: GaussianFit) -> GaussianFit | None:
        if not fit.converged:
            return None
        polished = self.em._replace(tol=self.em.tol * POLISH).run(fit.model, fit.statistics)
        if polished is None:
            return None
        return polished._replace(n_iter=fit.n_iter + polished.n_iter, converged=True)

    def _leaders(self) -> list[GaussianFit]:
        return sorted((fit for fits in self.fits.values() for fit in fits), key=self._rank)[:LEADERS]

    def _rank(self, fit: GaussianFit) -> tuple[float, int]:
        """Of equivalent models, as all ellipsoids are with one component, the first that the user named wins."""
        return restate(self.criterion, fit.bic, fit.icl, fit.df, self.rows.n), self.models.index(fit.model)

    def _run_all(self, tasks: Iterable[Callable[[], GaussianFit | None]]) -> None:
        self._keep(self.threads.map(lambda task: task(), tasks))

    def _keep(self, fits: Iterable[GaussianFit | None]) -> None:
        n_kept = None if self.criterion == "icl" else LEADERS  # a likelier fit can have a worse ICL, and fall behind
        for fit in filter(None, fits):
            size = fit.n_components
            best_bic, _ = self.scores.get((size, fit.model), (np.inf, np.inf))
            if fit.bic < best_bic:
                self.scores[size, fit.model] = fit.bic, fit.icl
                others = [other for other in self.fits.get(size, []) if other.model != fit.model]
                self.fits[size] = sorted([*others, fit], key=self._rank)[:n_kept]
