"""Splits and merges of components. Each is weighed on the rows that it concerns, and many are made in one step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import LabelCodes
from ssmbc._methods.mixture.model.em import NEW, Fit, Problem
from ssmbc._methods.mixture.search.cuts import FEWEST_ROWS, propose_cuts
from ssmbc._typing import Bools, Floats, Ints

TRIAL_SWEEPS = 4  # of a move that may be dropped: more find a few more splits, at their share of the time


class Pair(NamedTuple):
    """Two components on some rows, and the score that they gain over one."""

    gain: float
    rows: Ints
    resp: Floats  # rows x 2
    cut: Floats  # the same, as they started
    price: float = 0.0  # of their parameters, which the gain is net of


def weigh_split(fit: Fit, points: Floats, makes_class: bool, component: int) -> Pair | None:
    """The best split of a component. If it ``makes_class``, the labeled rows stay in the first half."""
    rows = np.flatnonzero(fit.component == component)
    if len(rows) < 2 * FEWEST_ROWS:
        return None
    problem = _local_problem(fit, rows, makes_class)
    labeled = problem.labels.code >= 0
    cuts = propose_cuts(problem.x, points[rows], fit.out.distance[rows])

    def rank(side: Bools) -> tuple[float, int]:
        size = int(np.count_nonzero(side))
        return int(np.count_nonzero(labeled & side)) / size, size

    sides = [min(cut, ~cut, key=rank) & ~labeled for cut in cuts]
    starts = {side.tobytes(): np.eye(2).take(side, axis=0) for side in sides if np.count_nonzero(side) > 1}
    return _weigh(fit, component, rows, problem, list(starts.values())) if starts else None


def weigh_merge(fit: Fit, first: int, second: int, makes_class: bool) -> float:
    """What two components gain over one in their place."""
    rows = np.flatnonzero((fit.component == first) | (fit.component == second))
    resp = fit.out.resp[rows[:, None], [first, second]]
    return _weigh(fit, first, rows, _local_problem(fit, rows, makes_class), [resp]).gain if len(rows) else -np.inf


def make_splits(fit: Fit, splits: dict[int, Pair], makes_class: bool, sweeps: int) -> Fit:
    """EM after giving the second half of each split a component, which starts with the switches of the first."""
    source = np.append(np.arange(fit.size), list(splits))
    mixture = fit.problem.blank(fit.mixture.owner[source]) if fit.problem.rules.thesis else fit.mixture.take(source)
    resp = np.hstack([fit.out.resp, np.zeros((len(fit.out.resp), len(splits)))])
    for added, (component, pair) in enumerate(splits.items(), fit.size):
        resp[pair.rows[:, None], [component, added]] = pair.resp * fit.out.resp[pair.rows, component, None]
    if makes_class:
        mixture.owner[fit.size :] = NEW
    return fit.problem.fit(mixture, resp, sweeps, fit.out.precision)


def make_merges(fit: Fit, merges: list[tuple[int, int]], sweeps: int) -> Fit:
    """EM after giving the rows of each pair's second component to the first."""
    first, second = np.transpose(merges)
    resp, kept = fit.out.resp.copy(), np.delete(np.arange(fit.size), second)
    resp[:, first] += resp[:, second]
    mixture = fit.problem.blank(fit.mixture.owner[kept]) if fit.problem.rules.thesis else fit.mixture.take(kept)
    return fit.problem.fit(mixture, resp.take(kept, axis=1), sweeps, fit.out.precision)


def _local_problem(fit: Fit, rows: Ints, keeps_labels: bool) -> Problem:
    """``rows`` as one class, with or without the knowledge of which of them are labeled."""
    problem = fit.problem
    code = np.where(keeps_labels & (problem.labels.code[rows] >= 0), 0, -1)
    rules = replace(problem.rules, model_labels=False, fewest_new=0, least_mass=0)
    labels = LabelCodes(code, np.empty((0, 1)))
    return Problem(problem.residuals.take(rows), labels, problem.weight[rows], rules, problem.threads)


def _weigh(fit: Fit, component: int, rows: Ints, problem: Problem, starts: list[Floats]) -> Pair:
    nu, precision, owner = fit.mixture.nu, fit.out.precision[rows], np.array([0, NEW])
    sweeps = TRIAL_SWEEPS if problem.rules.thesis or nu < np.inf else 1
    one = problem.fit(problem.blank(owner[:1], nu), np.ones((len(rows), 1)), sweeps, precision)
    trials = [problem.fit(problem.blank(owner, nu), resp.copy(), 1, precision) for resp in starts]
    two = max(trials, key=lambda trial: (trial.df > one.df + 1, trial.score))  # halves that do not differ lead nowhere
    two = problem.fit(two.mixture, two.out.resp, TRIAL_SWEEPS, two.out.precision)
    # The whole table charges more for a parameter, and twice for a distribution of their own that the halves share.
    log_n, shared = np.log(fit.problem.total_weight), fit.mixture.own[component] > two.mixture.own.any(axis=0)
    gross = two.score - one.score + 0.5 * (two.df - one.df) * np.log(problem.total_weight)
    price = log_n * (0.5 * (two.df - one.df) + shared.sum())
    return Pair(gross - price, rows, two.out.resp, starts[0], price)
