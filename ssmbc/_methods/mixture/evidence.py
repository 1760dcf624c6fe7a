"""What the likelihood says of the search and of each new class."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ssmbc._discovery.report import Candidates
from ssmbc._methods.mixture.classes import classes_of, number_new_components
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._methods.mixture.search.moves import TRIAL_SWEEPS
from ssmbc._typing import Floats, Ints


class Step(NamedTuple):
    """A row of the BIC path."""

    n_classes: int
    n_components: int
    loglik: float
    df: int
    bic: float
    icl: float
    nobs: int
    selected: bool = False


class Evidence(NamedTuple):
    """One entry for each new class."""

    size: Ints
    bic_gain: Floats  # how much higher the BIC is without the class; NaN if it is the only one
    p_unlabeled: Floats  # the chance that so many rows of the nearest known class would hold no label
    nearest: Ints
    distance: Floats


def record_step(fit: Fit, makes_class: bool = False) -> Step:
    """The step of a fit, in which each component without a known class is a class of its own if it ``makes_class``."""
    class_of, weight = classes_of((number_new_components(fit) if makes_class else fit).mixture), fit.problem.weight
    membership, bic = np.eye(class_of.max() + 1)[class_of], -2 * fit.score
    blocks = (slice(start, start + 4096) for start in range(0, len(weight), 4096))
    entropy = -sum(weight[rows] @ np.log((membership.T @ fit.out.resp[rows].T).max(axis=0)) for rows in blocks)
    return Step(class_of.max() + 1, fit.size, fit.loglik, fit.df, bic, bic + 2 * max(entropy, 0), len(weight))


def end_path(path: list[Step], fit: Fit) -> list[Step]:
    """The path with the final ``fit`` selected: in the place of the step that it refines, or else at the end."""
    final = record_step(fit)._replace(selected=True)
    shape = (final.n_classes, final.n_components, final.nobs)
    if any(step.selected and (step.n_classes, step.n_components, step.nobs) == shape for step in path):
        return [final if step.selected else step for step in path]
    return [*(step._replace(selected=False) for step in path), final]


def gather_evidence(
    fit: Fit, class_of: Ints, candidates: Candidates, classes: Ints, n_labeled: Floats, bic_without: float | None
) -> Evidence:
    """The evidence for the classes after the known ones. ``bic_without`` is that of a fit with none of them."""
    n_known, sizes = len(n_labeled), np.bincount(classes, minlength=class_of.max() + 1)
    n_new = len(sizes) - n_known
    nearest = candidates.nearest[:n_new]
    if n_new == 1 and n_known and bic_without is not None:
        gain = np.array([bic_without + 2 * fit.score])
    else:
        gain = np.array([_gain(fit, class_of, new) for new in range(n_known, len(sizes))])
    chance = chance_unlabeled(sizes, n_labeled, nearest)
    return Evidence(candidates.size[:n_new], gain, chance, nearest, candidates.distance[:n_new])


def chance_unlabeled(sizes: Ints, n_labeled: Floats, nearest: Ints) -> Floats:
    """``Evidence.p_unlabeled``. Beside another new class, all the known ones stand for the nearest."""
    n_known, n_new = len(n_labeled), len(nearest)
    if not n_known:
        return np.full(n_new, np.nan)
    rows, labels = (np.append(n, np.full(n_new, n.sum()))[nearest] for n in (sizes[:n_known], n_labeled))
    spare = np.maximum(rows - labels, 0) + 1
    return np.exp(betaln(spare + sizes[n_known:], labels) - betaln(spare, labels))


def _gain(fit: Fit, class_of: Ints, new: int) -> float:
    """On the rows of a class and the nearest that could take them: the BIC when it does, less the fit's."""
    mean, var, n_known = fit.mixture.mean[0], fit.mixture.var[0], fit.problem.labels.n_classes
    main = np.where(class_of == new, fit.mixture.weight, -1).argmax()
    if not len(others := np.flatnonzero(class_of < n_known if n_known else class_of != new)):
        return np.nan
    nearest = class_of[others[((mean[others] - mean[main]) ** 2 / (var[others] + var[main])).sum(axis=1).argmin()]]
    components = np.flatnonzero((class_of == new) | (class_of == nearest))
    rows, problem = np.flatnonzero(np.isin(fit.component, components)), fit.problem
    rows = rows[(problem.labels.code[rows] < 0) | (problem.labels.code[rows] == nearest)]
    if len(rows) < 2:
        return np.nan
    local = problem.but(
        residuals=problem.residuals.take(rows), labels=problem.labels.take(rows), weight=problem.weight[rows]
    )
    both, is_other = fit.mixture.take(components), class_of[components] == nearest
    rivals = [both.take(np.flatnonzero(is_other))]
    if problem.rules.model_labels and nearest < problem.labels.n_classes:
        rivals.append(replace(both, owner=np.full_like(both.owner, nearest)))
    return 2 * (local.resume(both, 1).score - max(local.resume(rival, TRIAL_SWEEPS).score for rival in rivals))
