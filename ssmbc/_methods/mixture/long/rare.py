"""Tables too long to search whole: search a sample, then carry the result to every row and look for rare classes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from ssmbc._data.numeric.columns import row_blocks
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.geometry import complete, embed, evenly, nearest
from ssmbc._discovery.islands import chance_of_island
from ssmbc._discovery.regions import FEWEST_ROWS, NEIGHBORS
from ssmbc._discovery.rule import GAP_SHARE, Wanted
from ssmbc._discovery.separation import separate, split_by
from ssmbc._methods.mixture.model.em import NEW, Fit
from ssmbc._methods.mixture.model.points import choose_coordinates
from ssmbc._methods.mixture.model.sample import Sample
from ssmbc._methods.mixture.model.view import Projection, View, project
from ssmbc._methods.mixture.search.moves import Pair, make_splits
from ssmbc._methods.mixture.search.thesis import worst_rows
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Ints

SAMPLE_ROWS = 2500  # a table of twice as many is searched on about so many: more see smaller classes, in more time
WORST_ROWS = 400


def draw_sample(order: Ints, label: Ints, rng: np.random.Generator) -> Ints:
    """The rows to search, in ``order``: all, or evenly spaced ones that keep enough of each class's labeled rows.

    Labeled rows get a third of the places if they can, since the test of a new class is as strong as they are many."""
    n_classes = label.max() + 1
    size = max(SAMPLE_ROWS, 4 * NEIGHBORS * n_classes)
    if len(order) <= 2 * size:
        return order
    n_labeled, kept = np.count_nonzero(label >= 0), np.zeros(len(order), dtype=bool)
    quota = min(n_labeled, max(size / 3, size * n_labeled / len(order)))
    for places in split_by(label[order], np.arange(len(order))):
        share = quota * len(places) / n_labeled if label[order[places[0]]] >= 0 else max(size - quota, size / 3)
        count = min(max(round(share), NEIGHBORS), len(places))
        kept[places[((np.arange(count) + rng.random()) * len(places) / count).astype(np.int64)]] = True
    return order[kept]


def lift(fit: Fit, whole: Sample, sweeps: int, tol: float) -> Fit:
    """The sample's fit, run on every row."""
    projection, rules = (
        _project_long(whole, fit.space.view, fit.space.threads),
        replace(fit.space.rules, tol=tol, fewest_new=1),
    )
    return fit.space.but(projection=projection, labels=whole.labels, weight=whole.weight, rules=rules).resume(
        fit.mixture, sweeps
    )


def find_rare(fit: Fit, whole: Sample, wanted: Wanted) -> tuple[Fit, Candidate] | None:
    """The fit with one more class, which some of the worst-fitting rows make if they are an island."""
    labeled, transform, used = (
        whole.labels.code >= 0,
        fit.space.view.transform,
        choose_coordinates(whole.take(slice(SAMPLE_ROWS))),
    )
    for seed in _tight_groups(fit, whole, used):
        source = np.bincount(fit.component[seed]).argmax()
        rest = np.flatnonzero(fit.component == source)
        rest = np.setdiff1d(rest[evenly(len(rest), WORST_ROWS)], seed)

        def p_value(rows: Ints, rest: Ints = rest) -> float:
            rest = np.setdiff1d(rest, rows)
            both = np.append(rows[evenly(len(rows), WORST_ROWS)], rest)
            cloud = embed(complete(whole.take(both).points(transform, used), 0 * both))[0]
            apart = separate(cloud, *np.split(np.arange(len(both)), [len(both) - len(rest)]))
            chance = bdtr(labeled[rows].sum(), len(rows), labeled[rest].mean() if len(rest) else 0)
            return chance_of_island(apart, np.empty(0), chance) / (1 - GAP_SHARE)

        if len(seed) < FEWEST_ROWS or p_value(seed) > 0.5:
            continue
        trial = make_splits(fit, {source: Pair(0, seed, *[np.eye(2)[np.ones_like(seed)]] * 2)}, False, 3)
        rows = np.flatnonzero(trial.component == fit.size)
        is_bare = len(rows) >= FEWEST_ROWS and labeled[rows].sum() <= labeled.mean() * len(rows) / 10
        if trial.size > fit.size and trial.score > fit.score and is_bare and (chance := p_value(rows)) <= wanted.alpha:
            trial.mixture.owner[-1] = min(fit.mixture.owner.min() - 1, NEW)
            return trial, Candidate(rows[~labeled[rows]], chance, "apart", True)
    return None


def _project_long(whole: Sample, view: View, threads: Threads) -> Projection:
    """As ``project``, without a second copy of the values."""
    n, columns = len(whole), whole.columns
    x, levels = np.empty((n, len(columns.numeric))), np.empty((n, len(columns.discrete)), dtype=np.int32)
    gaps, jacobian = np.empty(n, dtype=np.uint8), np.empty(n)

    def fill(rows: slice) -> None:
        _, x[rows], gaps[rows], levels[rows], _, jacobian[rows] = project(whole.take(rows), view)

    threads.map(fill, row_blocks(*whole.X.shape))
    return Projection(view, x, gaps, levels, columns.first_level, jacobian)


def _tight_groups(fit: Fit, whole: Sample, used: Ints) -> Iterator[Ints]:
    """Among the worst-fitting rows: the neighbors that share the most of their misfit, and the worst one's."""
    worst = worst_rows(fit, WORST_ROWS)
    if len(worst) < 2:
        return
    mixture, best = fit.mixture, fit.component[worst]
    points = complete(whole.take(worst).points(fit.space.view.transform, used), 0 * worst)
    neighbors = nearest(points, points, NEIGHBORS)
    misfit = np.nan_to_num((fit.space.x[worst] - mixture.mean[0, best]) / np.sqrt(mixture.var[0, best]))
    shared = np.square(np.median(misfit[neighbors], axis=1)).sum(axis=1)
    for at in dict.fromkeys([int(shared.argmax()), 0]):
        yield worst[neighbors[at]]
