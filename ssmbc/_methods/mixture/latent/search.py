"""The maximum of the likelihood for each number of classes, from many starts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS, LabelCodes
from ssmbc._ext.em import _em
from ssmbc._methods.mixture.latent.starts import Starts
from ssmbc._methods.mixture.model.em import NEW, Fit, Mixture, Problem
from ssmbc._typing import Bools, Floats

N_STARTS = 50
SPLIT_SHARE = 1 / 3  # of the starts split a class of the fit with one fewer. More are less independent of each other
FIRST_ROUNDS = 8  # that every start gets, before any drops out: fewer lose starts that would have won
NEAR = 5.0  # in log-likelihood: a start that trails by less stays in. With less, fewer are seen to reach the best
ROUGH_GAIN = 1e-3  # in a round, below which only the finalists go on: with more, starts stop on plateaus
FINALISTS = 3  # starts that never drop out, and that run to the user's tolerance
SAME_LOGLIK = 0.05  # a start that comes so near the best has reached it
EMPTY_SHARE = 1e-15  # of a class that no start found a use for


class Effort(NamedTuple):
    """How hard the maximum is sought. A run ends with a round that gains under ``tol``, or after ``max_iter``."""

    n_starts: int
    max_iter: int
    tol: float


class Maximum(NamedTuple):
    """The best fit with some number of classes, and how many starts reached its likelihood."""

    fit: Fit
    n_at_best: int


class Run(NamedTuple):
    """EM from one start. The engine keeps the mixture up to date."""

    mixture: Mixture
    engine: _em.Engine


def maximize(problem: Problem, most: int, effort: Effort, rng: np.random.Generator) -> Iterator[Maximum]:
    """The maximum for each number of classes, from the known ones, or 1, to ``most``. The likelihood never falls."""
    labels, n_starts, n_splits = problem.labels, effort.n_starts, int(SPLIT_SHARE * effort.n_starts)
    best = Maximum(_fit_one_class(problem, effort), n_starts)  # any start would give it in one step
    race, starts = Race(problem, effort), Starts(best.fit, labels)
    if labels.n_classes:
        best = race.run(starts.afresh(n_starts, labels.n_classes, rng))
    yield best
    while (smaller := best.fit).size < most:
        fresh = starts.afresh(n_starts - n_splits, smaller.size + 1, rng)
        best = race.run(fresh + starts.by_splitting(n_splits, smaller, rng), smaller.loglik)
        if best.fit.loglik < smaller.loglik - ROUGH_GAIN:
            padded = problem.resume(_with_empty_class(smaller.mixture), 0)
            best = Maximum(replace(padded, converged=smaller.converged), 0)
        # Where a further class adds nothing, the two likelihoods differ only by where their runs stopped.
        yield (best := best._replace(fit=replace(best.fit, loglik=max(best.fit.loglik, smaller.loglik))))


def maximize_afresh(problem: Problem, count: int, effort: Effort, rng: np.random.Generator) -> Fit:
    """The best fit with this number of classes, from starts that owe nothing to a fit with fewer."""
    starts = Starts(_fit_one_class(problem, effort), problem.labels)
    return Race(problem, effort).run(starts.afresh(effort.n_starts, count, rng)).fit


def _fit_one_class(problem: Problem, effort: Effort) -> Fit:
    if problem.labels.n_classes:
        problem = problem.but(labels=LabelCodes.none(len(problem.x)))
    return Race(problem, effort).run([replace(problem.blank(np.array([NEW])), weight=np.ones(1), error=0)]).fit


def at_floor(mixture: Mixture, floor: Floats) -> Bools:
    """Classes x numeric columns: whether the variance is the least allowed, or the least that the sums resolve."""
    return mixture.var[0] <= np.maximum(floor, 1e-12 * mixture.mean[0] ** 2) * (1 + 1e-6)


class Race:
    """Successive halving: the worse half of the starts drop out, the others run twice as long, and so on."""

    def __init__(self, problem: Problem, effort: Effort) -> None:
        rough = replace(problem.rules, plain=True, tol=max(effort.tol, ROUGH_GAIN) / problem.total_weight)
        self.problem, self.plain, self.effort = problem, problem.but(rules=rough), effort

    def run(self, starts: list[Mixture], least: float = -np.inf) -> Maximum:
        """The best fit from these starts, which it overwrites. Those that reach the ``least`` likelihood go first."""
        plain, effort = self.plain, self.effort
        out = plain.outputs(np.empty((len(plain.x), len(starts[0].owner))), None)  # no plain sweep touches them
        runs = plain.threads.map(lambda start: Run(start, plain.engine(start, out, fitted=True)), starts)

        racing, rounds = runs, 0
        while rounds < effort.max_iter and not all(run.engine.converged for run in racing):
            rounds = min(max(2 * rounds, FIRST_ROUNDS), effort.max_iter)
            racing = self._advance(racing, rounds, least)
            n_safe, near = max(len(racing) // 2, FINALISTS), racing[0].engine.loglik - NEAR
            racing[n_safe:] = [run for run in racing[n_safe:] if run.engine.loglik > near]
        for run in racing[:FINALISTS]:
            if run.engine.n_iter < 3 * effort.max_iter:
                run.engine.tighten(effort.tol / plain.total_weight)
        mixture, engine = self._advance(racing[:FINALISTS], effort.max_iter, least)[0]

        fit = replace(self.problem.resume(mixture, 0), n_iter=engine.n_iter // 3, converged=engine.converged)
        return Maximum(fit, sum(abs(run.engine.loglik - engine.loglik) < SAME_LOGLIK for run in runs))

    def _advance(self, runs: list[Run], rounds: int, least: float) -> list[Run]:
        """The runs from the best down, once each has converged or made so many rounds in all."""
        self.plain.threads.map(lambda run: self.plain.iterate(run.engine, run.mixture, 1 + 3 * rounds), runs)

        def merit(run: Run) -> tuple[bool, bool, float]:
            loglik = run.engine.loglik + self.problem.jacobian
            return loglik >= least, not _is_spurious(run.mixture, self.problem), loglik

        return sorted(runs, key=merit, reverse=True)


def _is_spurious(mixture: Mixture, problem: Problem) -> bool:
    """Whether a new class of a few rows has collapsed on their values. Only the floor bounds such a likelihood."""
    new = slice(problem.labels.n_classes, None)
    if not mixture.var.size or min(mixture.weight[new].tolist(), default=1) * problem.total_weight >= FEWEST_ROWS:
        return False
    is_tiny = mixture.weight * problem.total_weight < FEWEST_ROWS
    return bool((is_tiny & at_floor(mixture, problem.transformation.floor).any(axis=1))[new].any())


def _with_empty_class(mixture: Mixture) -> Mixture:
    """The same distribution with one class more, for when no start does as well."""
    larger = mixture.take(np.append(np.arange(len(mixture.owner)), 0))
    larger.owner[-1], larger.weight[-1] = min(mixture.owner.min() - 1, NEW), EMPTY_SHARE
    return larger
