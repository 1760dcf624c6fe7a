"""From a table to the latent class model that a criterion chooses: the steps in order."""

from dataclasses import replace

import numpy as np

from ssmbc._data.dataset import Dataset
from ssmbc._data.preparing import Prepared
from ssmbc._describe.profile import profile_classes
from ssmbc._discovery.report import Candidates
from ssmbc._methods.common.enumeration import Enumerated, tabulate_lines
from ssmbc._methods.mixture.evidence import Evidence, chance_unlabeled
from ssmbc._methods.mixture.latent.patterns import as_model, floored_scale, pose, prepare_items
from ssmbc._methods.mixture.latent.search import Effort, maximize
from ssmbc._methods.mixture.model.em import Fit, Mixture
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.search.path import Step
from ssmbc._methods.mixture.variants import Settings
from ssmbc._typing import Floats, Ints


def fit_latent(table: Dataset, settings: Settings, counts: list[int], n_starts: int, criterion: str) -> Outcome:
    """The best by the ``criterion`` of the fits with these ``counts`` of classes, each to all the rows."""
    prepared = prepare_items(table, settings.families, settings.threads)
    problem = pose(prepared.data, floored_scale(prepared.data), settings.threads)

    lines, n_at_best, chosen, bic_without = [], [], None, np.nan
    for fit, n_reached in maximize(
        problem, counts[-1], Effort(n_starts, settings.max_iter, settings.tol), settings.rng
    ):
        settings.tick()
        line = Enumerated.of(fit.loglik, fit.df, fit.out.resp, problem.weight)
        if fit.size in counts:
            lines.append(line)
            n_at_best.append(n_reached)
            if chosen is None or getattr(line, criterion) < getattr(chosen[1], criterion):
                chosen = fit, line, bic_without - line.bic
        bic_without = line.bic

    assert chosen is not None
    best, _, bic_gain = chosen
    n_rows = len(prepared.data)
    path = [
        Step(line.n_classes, line.n_classes, line.loglik, line.df, line.bic, line.icl, n_rows, line is chosen[1])
        for line in lines
    ]
    enumeration = tabulate_lines(lines)
    enumeration["n_at_best"] = np.array(n_at_best)
    return replace(_conclude(prepared, best, path, bic_gain), enumeration=enumeration)


def _conclude(prepared: Prepared, fit: Fit, path: list[Step], bic_gain: float) -> Outcome:
    """The outcome in which each row has the model's own posterior, even if some class is then no row's best."""
    table, data, threads = prepared.table, prepared.data, fit.problem.threads
    model = as_model(prepared, fit)
    n_known = model.n_known
    posterior, outliers, _ = model.judge(table.X, threads)
    questioned = model.question(posterior[table.labeled], table.labels.take(table.labeled).shares())
    model.condition(posterior, table.labels)

    sizes = np.bincount(posterior.argmax(axis=1), minlength=fit.size)
    order = np.append(np.arange(n_known), n_known + np.lexsort((-fit.mixture.weight[n_known:], -sizes[n_known:])))
    mixture = replace(fit.mixture.take(order), owner=fit.mixture.owner)
    posterior, sizes = posterior.take(order, axis=1), sizes[order]

    nearest, distance = _find_nearest(mixture, data.columns.first_level)
    nearest, distance = nearest[n_known:], distance[n_known:]
    chance = chance_unlabeled(sizes, table.labels.totals(), nearest)
    return Outcome(
        model=replace(model, mixture=mixture),
        posterior=posterior,
        questioned=questioned.take(order, axis=1),
        outliers=outliers,
        held_out=None,
        candidates=Candidates._make(np.empty(0) for _ in Candidates._fields),  # no group was weighed
        candidate_of=np.full(len(table), -1),
        path=path,
        evidence=Evidence(sizes[n_known:], np.full(len(nearest), bic_gain), chance, nearest, distance),
        profile=profile_classes(data.X, posterior[prepared.rows], data.weight, prepared.survey, threads),
        n_iter=fit.n_iter,
        converged=fit.converged,
    )


def _find_nearest(mixture: Mixture, first_level: Ints) -> tuple[Ints, Floats]:
    """Each class's nearest, and the d at which two unit normals overlap as much; itself and NaN if it is alone.

    Bhattacharyya's coefficient is a product over the columns, and is exp(-d² / 8) for those normals."""
    mean, var, root = mixture.mean[0], mixture.var[0], np.exp(mixture.log_level / 2)
    pooled = (var[:, None] + var) / 2
    squared = ((mean[:, None] - mean) ** 2 / pooled + 2 * np.log(pooled**2 / (var[:, None] * var))).sum(axis=2)
    squared -= 8 * np.log(np.add.reduceat(root[:, None] * root, first_level[:-1], axis=2)).sum(axis=2)
    np.fill_diagonal(squared, np.inf if len(squared) > 1 else np.nan)
    return squared.argmin(axis=1), np.sqrt(np.maximum(squared.min(axis=1), 0))
