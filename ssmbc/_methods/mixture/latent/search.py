"""The maximum of the likelihood for each number of classes, from many starts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS, LabelCodes
from ssmbc._ext.em import _em
from ssmbc._methods.mixture.latent.starts import Starts
from ssmbc._methods.mixture.model.em import NEW, Fit, Mixture, Problem
from ssmbc._typing import Bools, Floats

N_STARTS = 50
FIRST_ROUNDS = 6  # that every start gets. Then the better half get twice as many, and so on
FINALISTS = 3  # starts that run to the end
ROUGH_GAIN = 1e-2
SAME_LOGLIK = 0.05  # a start that comes so near the best has reached it
EMPTY_SHARE = 1e-15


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
    labels = problem.labels
    unlabeled = problem.but(labels=LabelCodes.none(len(labels.code))) if labels.n_classes else problem
    one = replace(unlabeled.blank(np.array([NEW])), weight=np.ones(1), error=0)
    best = _race(unlabeled, [one], effort, None)._replace(n_at_best=effort.n_starts)  # any start gives it in one step
    starts = Starts(best.fit, problem.weight[:, None] * np.column_stack([labels.shares(), labels.code < 0]))
    if labels.n_classes:
        best = _race(problem, starts.draw(effort.n_starts, labels.n_classes, None, rng), effort, None)
    yield best
    for n_classes in range(best.fit.size + 1, most + 1):
        best = _race(problem, starts.draw(effort.n_starts, n_classes, best.fit, rng), effort, best.fit)
        yield best


def at_floor(mixture: Mixture, floor: Floats) -> Bools:
    """Classes x numeric columns: whether the variance is the least allowed, or the least that the sums resolve."""
    return mixture.var[0] <= np.maximum(floor, 1e-12 * mixture.mean[0] ** 2) * (1 + 1e-6)


def _race(problem: Problem, starts: list[Mixture], effort: Effort, smaller: Fit | None) -> Maximum:
    """Successive halving (Karnin, Koren and Somekh 2013): the worse half of the starts drop out, again and again."""
    plain = problem.but(
        rules=replace(problem.rules, plain=True, tol=max(effort.tol, ROUGH_GAIN) / problem.total_weight)
    )
    least = -np.inf if smaller is None else smaller.loglik - problem.jacobian
    out = plain.outputs(np.empty((len(problem.x), len(starts[0].owner))), None)  # which no plain sweep touches
    runs = [Run(start, plain.engine(start, out, fitted=True)) for start in starts]

    def advance(run: Run, rounds: int) -> None:
        plain.iterate(run.engine, run.mixture, 1 + 3 * min(rounds, effort.max_iter))

    def merit(run: Run) -> tuple[bool, bool, float]:
        return run.engine.loglik >= least, not _is_spurious(run.mixture, problem), run.engine.loglik

    racing, rounds = runs, FIRST_ROUNDS
    while len(racing) > FINALISTS:
        problem.threads.map(partial(advance, rounds=rounds), racing)
        racing, rounds = sorted(racing, key=merit, reverse=True)[: max(len(racing) // 2, FINALISTS)], 2 * rounds
    for run in racing:
        run.engine.tol = effort.tol / problem.total_weight
        run.engine.converged = False
    problem.threads.map(partial(advance, rounds=effort.max_iter), racing)

    mixture, engine = max(racing, key=merit)
    if smaller is not None and engine.loglik < least:
        return Maximum(replace(problem.resume(_with_empty_class(smaller.mixture), 0), converged=smaller.converged), 0)
    fit = replace(problem.resume(mixture, 0), n_iter=engine.n_iter // 3, converged=engine.converged)
    return Maximum(fit, sum(abs(run.engine.loglik - engine.loglik) < SAME_LOGLIK for run in runs))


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
