"""The grid of models by numbers of components, and a closer search around its leaders."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from ssmbc._methods.gaussian.em import EM, Fit
from ssmbc._methods.gaussian.models import is_diagonal
from ssmbc._methods.gaussian.rows import Rows
from ssmbc._methods.gaussian.starts import Starts
from ssmbc._methods.gaussian.sums import Sums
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


class Search:
    """Fills ``scores`` with the BIC and ICL of each number of components and model that has a sound fit.

    The tasks and the order in which their results count are fixed, so the number of threads changes nothing.
    """

    def __init__(self, rows: Rows, options: Options, rng: np.random.Generator, threads: Threads) -> None:
        self.rows, self.counts, self.threads = rows, options.counts, threads
        self.models = [model for model in options.models if is_diagonal(model) or not rows.is_wide]
        self.starts = Starts(rows, max(self.counts) + 1, options.noise, rng)
        tiles = rows.tiles(self.starts.order())
        self.em = EM(rows, tiles, options.prior, options.noise, options.max_iter, options.tol, threads)
        self.scores: dict[tuple[int, str], tuple[float, float]] = {}
        self.fits: dict[int, list[Fit]] = {}  # the leaders with each number of components, best first

    def run(self, tick: Callable[[], object] = lambda: None) -> Fit | None:
        """The best fit, if there is any. ``tick`` is called after each number of components."""
        is_full = not all(map(is_diagonal, self.models))
        for size in self.counts if self.models else []:
            self._fill(self.starts.sums(size, is_full))
            if size > 1 and self.rows.n_unlabeled:  # only the best model so far gets the second tree
                model = self.fits[size][0].model if size in self.fits else self.models[0]
                self._run_all(partial(self.em.run, model, sums) for sums in self.starts.sums(size, is_full, ward=True))
            tick()
        if not self.fits:
            return None
        if self.rows.n_unlabeled:
            self._look_closer()
        else:
            self._turn_axes()
        self._keep(self.threads.map(self._polish, self._leaders()))
        return self._leaders()[0]

    def _fill(self, starts: list[Sums]) -> None:
        """Run every model from each start."""
        self._run_all(partial(self.em.run, model, sums) for model in reversed(self.models) for sums in starts)

    def _look_closer(self) -> None:
        """Start each leader again from the fits around it, and every model from the best of all."""
        tried: dict[tuple[int, str], float] = {}

        def is_new(key: tuple[int, str], bic: float) -> bool:
            last, tried[key] = tried.get(key, np.inf), bic
            return bic < last - SAME

        for _ in range(ROUNDS):
            fresh = [fit for fit in self._leaders() if is_new((fit.n_components, fit.model), fit.bic)]
            self._run_all(task for fit in fresh for task in self._restarts(fit))
            best = self._leaders()[0]
            if best.n_components > 1 and len(self.models) > 1 and is_new((best.n_components, "all"), best.bic):
                self._fill([self.em.sums_for(min(self.models, key=is_diagonal), best)])

    def _restarts(self, fit: Fit) -> list[Callable[[], Fit | None]]:
        """Runs of a fit's model from other models' fits, from one component more, and from one fewer."""
        em, model, size, n_known = self.em, fit.model, fit.n_components, self.rows.n_known

        def best_sums(n_components: int) -> Sums:
            if n_components in self.fits:
                return em.sums_for(model, self.fits[n_components][0])
            return self.starts.sums(n_components, em.wants_whole(model))[-1]

        def from_rivals() -> Fit | None:
            rivals = [em.sums_for(model, other) for other in self.fits[size] if other is not fit]
            return em.run_best(model, rivals) if rivals else None

        def from_more() -> Fit | None:
            more = best_sums(size + 1)
            return em.run_best(model, [more.without(k) for k in range(n_known, size + 1)])

        def from_fewer() -> Fit | None:
            return em.run_split(model, best_sums(size - 1)) if size > n_known else None

        return [from_rivals, from_more, from_fewer] if 1 < size < len(self.starts.chosen) else []

    def _turn_axes(self) -> None:
        """With every row labeled, only shared axes have local optima. Start them from the features and the classes."""
        if models := [model for model in self.models if model in ("EVE", "VVE")]:
            sums, d = self.starts.sums(self.rows.n_known, True)[0], self.rows.d
            largest = sums.scatters[np.argsort(-sums.counts[:-1], kind="stable")[:LEADERS]]
            options = [np.eye(d), *np.linalg.eigh(largest.reshape(-1, d, d))[1].transpose(0, 2, 1).copy()]
            self._run_all(partial(self.em.run, model, sums, axes) for model in models for axes in options)

    def _polish(self, fit: Fit) -> Fit | None:
        if not fit.converged:
            return None
        polished = self.em._replace(tol=self.em.tol * POLISH).run(fit.model, fit.sums)
        return polished and polished._replace(n_iter=fit.n_iter + polished.n_iter, converged=True)

    def _leaders(self) -> list[Fit]:
        return sorted((fit for fits in self.fits.values() for fit in fits), key=self._rank)[:LEADERS]

    def _rank(self, fit: Fit) -> tuple[float, int]:
        """Of equivalent models, as all ellipsoids are with one component, the first that the user named wins."""
        return fit.bic, self.models.index(fit.model)

    def _run_all(self, tasks: Iterable[Callable[[], Fit | None]]) -> None:
        self._keep(self.threads.map(lambda task: task(), tasks))

    def _keep(self, fits: Iterable[Fit | None]) -> None:
        for fit in filter(None, fits):
            size = fit.n_components
            if fit.bic < self.scores.get((size, fit.model), (np.inf,))[0]:
                self.scores[size, fit.model] = fit.bic, fit.icl
                others = [other for other in self.fits.get(size, []) if other.model != fit.model]
                self.fits[size] = sorted([*others, fit], key=self._rank)[:LEADERS]
