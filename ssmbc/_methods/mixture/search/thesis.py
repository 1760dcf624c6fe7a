"""The thesis's Algorithm 5.1: seed with the worst-fitting rows, restart every component, and stop at no gain."""

from collections.abc import Iterator

import numpy as np

from ssmbc._methods.mixture.model.em import NEW, Fit, Problem
from ssmbc._methods.mixture.search.rounds import Searcher, count_new
from ssmbc._typing import Floats, Ints


def search_as_published(
    problem: Problem, resp: Floats, owner: Ints, n_candidates: int, sweeps: int, model: Searcher
) -> Iterator[Fit]:
    """Each step, from components with these starting rows."""
    n_first = len(owner)
    fit = model.settle(problem.fit(problem.blank(owner), resp.copy(), sweeps))
    yield fit
    while (owner <= NEW).sum() < model.most_new:
        worst = worst_rows(fit, n_candidates * (len(owner) - n_first + 1))
        has_seeded = resp[worst, n_first:].any(axis=1)
        seed = worst[~has_seeded][:n_candidates]
        if not len(seed):
            return
        owner = np.append(owner, NEW if model.makes_class else fit.mixture.owner[fit.component[seed[0]]])
        resp = np.column_stack([resp, np.isin(np.arange(len(resp)), seed)])
        last, fit = fit, model.settle(problem.fit(problem.blank(owner), resp.copy(), sweeps))
        yield fit
        model.tick()
        if fit.score <= last.score and count_new(last) >= model.fewest_new:
            return


def worst_rows(fit: Fit, count: int) -> Ints:
    """The unlabeled rows of lowest density, worst first."""
    residuals, free = fit.problem.residuals, np.flatnonzero(fit.problem.labels.code < 0)
    density = fit.out.density[free]
    if residuals.gaps.any():  # rows with different columns have no common scale of density
        dims = np.maximum(residuals.count_observed()[free], 1)
        density = -(fit.out.distance[free] - dims) / np.sqrt(dims)
    return free[np.argsort(density, kind="stable")[:count]]
