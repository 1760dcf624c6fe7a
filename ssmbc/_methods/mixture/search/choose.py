"""Choosing the fit: search, carry the result to every row, name the new classes, and record the path."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._methods.mixture.model.em import NEW, Fit, Rules
from ssmbc._methods.mixture.model.table import Sample, Table
from ssmbc._methods.mixture.naming import name_components
from ssmbc._methods.mixture.search.greedy import Path, Search, Settings
from ssmbc._methods.mixture.search.large import lift
from ssmbc._typing import Ints

STRAY = 1 / 3  # of an even share of the rows
KEPT_APART = 0.9  # of the rows of each class that stands apart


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
    if settings.adaptive and (split := _split_without_labels(fit, search)) is not None:
        fit, chosen = split, len(steps)
        steps.append(_step(fit, False))
    for lifted in () if whole else lift(fit, table, settings):
        fit, chosen = lifted, len(steps)
        steps.append(_step(fit, False))
    if settings.adaptive:
        fit, folded = _name_classes(fit, search, settings)
        if folded:
            chosen = len(steps)
    steps[chosen : chosen + 1] = [_step(fit, settings.adaptive)._replace(selected=True)]
    return fit, steps, finished


def _split_without_labels(fit: Fit, search: Search) -> Fit | None:
    """A better answer to a request for more classes than stand apart in unlabeled rows; None if ``fit`` will do.

    Parents explain touching classes away as correlation, and the best BIC then fills the count with clumps of stray
    rows. A search on independent columns cuts the bulk instead. It must keep apart the classes that do stand apart."""
    settings, wanted = search.settings, search.settings.rules.fewest_new
    if search.sample.labels.n_classes or wanted < 2:
        return None
    if np.bincount(NEW - name_components(fit, search), fit.mixture.weight).min() >= STRAY / wanted:
        return None
    free = Search(search.sample, replace(settings, rules=replace(settings.rules, fewest_new=1)))
    earned = NEW - name_components(fit, free)
    if earned.max() + 1 >= wanted:
        return None
    independent = Search(search.sample, replace(settings, adaptive=False, most_components=wanted))
    split = search.settle(independent.best(independent.run()))
    shared = split.out.resp.T @ fit.out.resp @ np.eye(earned.max() + 1)[earned]
    kept = np.bincount(shared.argmax(axis=1), shared.max(axis=1), shared.shape[1]) / shared.sum(axis=0)
    return split if search.is_complete(split) and kept.min() >= KEPT_APART else None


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
