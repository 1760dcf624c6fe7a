"""What the likelihood says of each new class."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ssmbc._discovery.report import Candidates
from ssmbc._methods.mixture.model.em import Fit, classes_of, component_distances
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
    """The evidence for the classes after the known ones. ``bic_without`` is that of a fit without the only one."""
    n_known, n_classes = len(n_labeled), classes_of(fit.mixture).max() + 1
    new = slice(n_classes - n_known)
    if bic_without is None:
        gain = np.array([_local_bic_gain(fit, number) for number in range(n_known, n_classes)])
    else:
        gain = np.array([bic_without - fit.bic])
    chance = chance_unlabeled(np.bincount(classes, minlength=n_classes), n_labeled, candidates.nearest[new])
    return Evidence(candidates.size[new], gain, chance, candidates.nearest[new], candidates.distance[new])


def chance_unlabeled(sizes: Ints, n_labeled: Floats, nearest: Ints) -> Floats:
    """For each new class, the chance that none of its m rows would have a label at the rate of its nearest class.

    If that has l labeled rows and u others, the beta-binomial gives B(u + 1 + m, l) / B(u + 1, l). Where the nearest is
    another new class, all the known ones together stand for it."""
    n_known = len(n_labeled)
    if not n_known:
        return np.full(len(nearest), np.nan)
    reference = np.minimum(nearest, n_known)
    rows, labels = (np.append(counts, counts.sum())[reference] for counts in (sizes[:n_known], n_labeled))
    unlabeled = np.maximum(rows - labels, 0)
    return np.exp(betaln(unlabeled + 1 + sizes[n_known:], labels) - betaln(unlabeled + 1, labels))


def _local_bic_gain(fit: Fit, new: int) -> float:
    """How much the BIC rises if a new class's rows go to the nearest known class, or to the nearest of any if none is.

    It is measured on the rows of those two. The other class may take the rows alone, or their components too."""
    class_of, labels = classes_of(fit.mixture), fit.problem.labels
    others = np.flatnonzero(class_of < labels.n_classes if labels.n_classes else class_of != new)
    if not len(others):
        return np.nan
    main = int(np.where(class_of == new, fit.mixture.weight, -1).argmax())
    nearest = class_of[others[component_distances(fit.mixture, main)[others].argmin()]]
    components = np.flatnonzero((class_of == new) | (class_of == nearest))
    rows = np.flatnonzero(np.isin(fit.component, components) & ((labels.code < 0) | (labels.code == nearest)))
    if len(rows) < 2:
        return np.nan

    local, both = fit.problem.take(rows), fit.mixture.take(components)
    rivals = [fit.mixture.take(np.flatnonzero(class_of == nearest))]
    if fit.problem.rules.model_labels and labels.n_classes:
        rivals.append(replace(both, owner=np.full_like(both.owner, nearest)))
    return min(local.resume(rival, TRIAL_SWEEPS).bic for rival in rivals) - local.resume(both, 1).bic
