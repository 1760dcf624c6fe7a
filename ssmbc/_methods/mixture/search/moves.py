"""Splits and merges of components. Each is weighed on the rows that it concerns, and many are made in one step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import LabelCodes
from ssmbc._methods.mixture.model.em import NEW, Fit, Mixture, Problem
from ssmbc._methods.mixture.search.cuts import FEWEST_IN_HALF, propose_cuts
from ssmbc._typing import Bools, Floats, Ints

TRIAL_SWEEPS = 4  # of a move that may be dropped: more find a few more splits, at their share of the time


class Split(NamedTuple):
    """Two components on the rows of one."""

    component: int
    rows: Ints
    resp: Floats  # rows x 2
    cut: Floats  # the same, as they started
    gain: float  # half the fall in the whole table's BIC
    price: float  # of their parameters, which the gain is net of


def weigh_split(fit: Fit, points: Floats, makes_class: bool, component: int) -> Split | None:
    """The best split of a component. If it ``makes_class``, the labeled rows stay in the first half."""
    rows = np.flatnonzero(fit.component == component)
    if len(rows) < 2 * FEWEST_IN_HALF:
        return None
    problem = _as_one_class(fit.problem, rows, makes_class)
    labeled = problem.labels.code >= 0

    def claim_to_stay(side: Bools) -> tuple[float, int]:
        """The half with the higher rate of labels, or else the larger one, is the first."""
        size = int(np.count_nonzero(side))
        return int(np.count_nonzero(labeled & side)) / size, size

    cuts = propose_cuts(problem.x, points[rows], fit.out.distance[rows])
    second_halves = [min(cut, ~cut, key=claim_to_stay) & ~labeled for cut in cuts]
    starts = {half.tobytes(): np.eye(2).take(half, axis=0) for half in second_halves if np.count_nonzero(half) > 1}
    return _weigh(fit, component, rows, problem, list(starts.values())) if starts else None


def weigh_merge(fit: Fit, first: int, second: int, makes_class: bool) -> float:
    """What two components gain over one in their place."""
    rows = np.flatnonzero((fit.component == first) | (fit.component == second))
    if not len(rows):
        return -np.inf
    resp = fit.out.resp[rows[:, None], [first, second]]
    return _weigh(fit, first, rows, _as_one_class(fit.problem, rows, makes_class), [resp]).gain


def make_splits(fit: Fit, splits: list[Split], makes_class: bool) -> Fit:
    """One sweep after giving the second half of each split a component, which starts with the switches of the first."""
    mixture = _start_from(fit, np.append(np.arange(fit.size), [split.component for split in splits]))
    if makes_class:
        mixture.owner[fit.size :] = NEW
    resp = np.hstack([fit.out.resp, np.zeros((len(fit.out.resp), len(splits)))])
    for added, (component, rows, halves, *_) in enumerate(splits, fit.size):
        resp[rows[:, None], [component, added]] = halves * fit.out.resp[rows, component, None]
    return fit.problem.fit(mixture, resp, 1, fit.out.precision)


def make_merges(fit: Fit, merges: list[tuple[int, int]]) -> Fit:
    """A few sweeps after giving the rows of each pair's second component to the first."""
    first, second = np.transpose(merges)
    resp, kept = fit.out.resp.copy(), np.delete(np.arange(fit.size), second)
    resp[:, first] += resp[:, second]
    return fit.problem.fit(_start_from(fit, kept), resp.take(kept, axis=1), TRIAL_SWEEPS, fit.out.precision)


def _start_from(fit: Fit, components: Ints) -> Mixture:
    """Copies of these components. The thesis model's rho means relevance only through its start, so it starts anew."""
    return (
        fit.problem.blank(fit.mixture.owner[components]) if fit.problem.rules.thesis else fit.mixture.take(components)
    )


def _as_one_class(problem: Problem, rows: Ints, keeps_labels: bool) -> Problem:
    """``rows`` as one class, with or without the knowledge of which of them are labeled."""
    code = np.where(keeps_labels & (problem.labels.code[rows] >= 0), 0, -1)
    rules = replace(problem.rules, model_labels=False, fewest_new=0, least_mass=0)
    return problem.take(rows, labels=LabelCodes(code, np.empty((0, 1))), rules=rules)


def _weigh(fit: Fit, component: int, rows: Ints, problem: Problem, starts: list[Floats]) -> Split:
    """Two components from the best of the ``starts`` against one, on the ``problem`` of some of a fit's rows."""
    nu, precision, owner = fit.mixture.nu, fit.out.precision[rows], np.array([0, NEW])
    is_closed_form = nu == np.inf and not problem.rules.thesis
    sweeps = 1 if is_closed_form else TRIAL_SWEEPS
    one = problem.fit(problem.blank(owner[:1], nu), np.ones((len(rows), 1)), sweeps, precision)
    trials = [problem.fit(problem.blank(owner, nu), resp.copy(), 1, precision) for resp in starts]
    # Halves that add no parameter but their proportion do not differ, and lead nowhere.
    two = max(trials, key=lambda trial: (trial.df > one.df + 1, trial.score))
    two = problem.fit(two.mixture, two.out.resp, TRIAL_SWEEPS, two.out.precision)

    # A parameter costs half the log of the whole table's rows, not of these. And where the component differed from the
    # background but the halves agree, each of them now needs a mean and a variance of its own.
    added_df = two.df - one.df
    n_doubled = np.count_nonzero(fit.mixture.own[component] > two.mixture.own.any(axis=0))
    gross_gain = two.score - one.score + 0.5 * added_df * np.log(problem.total_weight)
    price = 0.5 * (added_df + 2 * n_doubled) * np.log(fit.problem.total_weight)
    return Split(component, rows, two.out.resp, starts[0], gross_gain - price, price)
