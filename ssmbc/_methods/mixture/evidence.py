"""What the likelihood says of each new class."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ssmbc._discovery.report import Candidates
from ssmbc._methods.mixture.model.em import Fit, classes_of
from ssmbc._methods.mixture.search.moves import TRIAL_SWEEPS
from ssmbc._typing import Floats, Ints


class Evidence(NamedTuple):
    """One entry for each new class."""

    size: Ints
    bic_gain: Floats  # how much higher the BIC is without the class; NaN if it is the only one
    p_unlabeled: Floats  # the chance that so many rows of the nearest known class would hold no label
    nearest: Ints
    distance: Floats


def gather_evidence(
    fit: Fit, candidates: Candidates, classes: Ints, n_labeled: Floats, bic_without: float | None
) -> Evidence:
    """The evidence for the classes after the known ones. ``bic_without`` is that of a fit with none of them."""
    class_of = classes_of(fit.mixture)
    n_known, sizes = len(n_labeled), np.bincount(classes, minlength=class_of.max() + 1)
    n_new = len(sizes) - n_known
    nearest = candidates.nearest[:n_new]
    if n_new == 1 and n_known and bic_without is not None:
        gain = np.array([bic_without - fit.bic])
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
