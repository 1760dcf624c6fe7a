"""Choosing the fit: search, carry the result to every row, name the new classes, and record the path."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._drivers.mixture.em import NEW, Fit, Rules
from ssmbc._drivers.mixture.large import lift
from ssmbc._drivers.mixture.naming import name_components
from ssmbc._drivers.mixture.search import Path, Search, Settings
from ssmbc._drivers.mixture.table import Sample, Table
from ssmbc._typing import Ints


class Step(NamedTuple):
    """A row of the BIC path."""

    n_classes: int
    n_components: int
    loglik: float
    df: int
    bic: float
    icl: float
    nobs: int
    selected: bool


def choose_fit(table: Table, sample: Sample, settings: Settings) -> tuple[Fit, list[Step], bool]:
    """The fit to every row, the path to it, and whether the search ended by itself."""
    whole = len(sample) == len(table)
    rough = replace(settings, rules=replace(settings.rules, tol=settings.rules.tol or Rules.tol))
    search = Search(sample, settings if whole else rough)
    path = search.run_thesis() if settings.as_published else search.run()
    fit, finished = search.best(path), path.finished
    steps, chosen = [_step(step, False) for step in path.steps], [step is fit for step in path.steps].index(True)
    del path
    for lifted in () if whole else lift(fit, table, settings):
        fit, chosen = lifted, len(steps)
        steps.append(_step(fit, False))
    if settings.adaptive:
        fit, folded = _name_classes(fit, search, settings)
        if folded:
            chosen = len(steps)
    steps[chosen : chosen + 1] = [_step(fit, settings.adaptive)._replace(selected=True)]
    return fit, steps, finished


def _name_classes(fit: Fit, search: Search, settings: Settings) -> tuple[Fit, bool]:
    """The fit with its new classes told apart, and whether it was refitted because a component joined a known class."""
    owner = name_components(fit, search)
    rules = replace(settings.rules, reassign=False, fewest_new=1)
    folded = not np.array_equal(np.maximum(owner, NEW), fit.mixture.owner)
    fit = replace(fit, space=fit.space.under(rules), mixture=replace(fit.mixture, owner=owner))
    if folded:
        fit = fit.space.resume(fit.mixture, settings.max_iter)
    if folded and fit.space.table is search.sample:
        search = Search(search.sample, replace(settings, rules=rules))
        search.prune(path := Path([search.settle(fit)]))
        fit = search.best(path)
    return fit, folded


def classes_of(fit: Fit, named: bool) -> Ints:
    """Each component's class, the new ones last. Unless ``named``, each component without a known class has its own."""
    owner = fit.mixture.owner
    number = NEW - owner if named else np.cumsum(owner == NEW) - 1
    return np.where(owner >= 0, owner, fit.space.table.labels.n_classes + number)


def _step(fit: Fit, named: bool) -> Step:
    table, class_of = fit.space.table, classes_of(fit, named)
    membership, entropy = np.eye(class_of.max() + 1)[class_of], 0.0
    for rows in table.blocks():
        entropy -= table.weight[rows] @ np.log((fit.out.resp[rows] @ membership).max(axis=1))
    bic = -2 * fit.score
    return Step(class_of.max() + 1, fit.size, fit.loglik, fit.df, bic, bic + 2 * max(entropy, 0), len(table), False)
