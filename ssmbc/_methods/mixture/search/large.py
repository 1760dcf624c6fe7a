"""Tables too long to search whole: search a sample, then carry the result to every row and look for rare classes."""

from collections.abc import Iterator

import numpy as np

from ssmbc._data.numeric.linear import standardized
from ssmbc._data.thinning import thin_rows
from ssmbc._methods.mixture.model.distances import measure_distances
from ssmbc._methods.mixture.model.em import NEW, Fit, Space
from ssmbc._methods.mixture.model.table import Table
from ssmbc._methods.mixture.search.greedy import MOST_LEVELS, TRIAL_SWEEPS, Settings, give_component
from ssmbc._methods.mixture.search.seeds import NEIGHBORS, worst_rows
from ssmbc._typing import Ints

SAMPLE_ROWS = 2500
LEAST_PER_GROUP = 100
WORST_ROWS = 400
RARE_DISTANCE = 4.0  # a component that the sample missed must lie this far from the others


def spread_rows(groups: Ints, rng: np.random.Generator | None = None) -> Ints:
    """About SAMPLE_ROWS rows, in order, with each group's share of them and enough of a small group; or all rows."""
    if len(groups) <= 2 * SAMPLE_ROWS:
        return np.arange(len(groups))
    return thin_rows(groups, SAMPLE_ROWS, LEAST_PER_GROUP, rng)


def lift(fit: Fit, table: Table, settings: Settings) -> Iterator[Fit]:
    """The sample's fit run on every row, then each gain from giving the worst-fitting rows a component."""
    space = Space(table, table.project(fit.space.view, settings.threads), settings.rules, settings.threads)
    fit = space.resume(fit.mixture, settings.max_iter)
    yield fit
    for _ in range(MOST_LEVELS if settings.rules.allow_new else 0):
        settings.tick()
        if fit.size >= settings.most_components or (grown := _add_rare_component(fit, settings)) is None:
            return
        yield (fit := grown)


def _add_rare_component(fit: Fit, settings: Settings) -> Fit | None:
    for rows in _tight_groups(fit):
        trial = give_component(fit, rows, NEW, TRIAL_SWEEPS - 1)
        if trial.size > fit.size and trial.score > fit.score and _stands_apart(trial):
            mixture = trial.mixture
            del trial  # its posteriors are as large as the next fit's
            return fit.space.resume(mixture, settings.max_iter)
    return None


def _stands_apart(fit: Fit) -> bool:
    return bool(measure_distances(fit.mixture, fit.space.table.columns).centers[-1, :-1].min() > RARE_DISTANCE)


def _tight_groups(fit: Fit) -> Iterator[Ints]:
    """Among the worst-fitting rows: the neighbors that share the most of their misfit, and the worst one's."""
    worst = worst_rows(fit, WORST_ROWS)
    if len(worst) < 2:
        return
    mixture, best = fit.mixture, fit.out.resp[worst].argmax(axis=1)
    points = standardized(fit.space.table.points(fit.space.view, worst))
    norms = np.einsum("ij,ij->i", points, points)
    neighbors = np.argsort(norms - 2 * points @ points.T, axis=1, kind="stable")[:, :NEIGHBORS]
    misfit = np.nan_to_num((fit.space.x[worst] - mixture.mean[0, best]) / np.sqrt(mixture.var[0, best]))
    shared = np.array([(np.median(misfit[group], axis=0) ** 2).sum() for group in neighbors])
    for at in dict.fromkeys([int(shared.argmax()), 0]):
        yield worst[neighbors[at]]
