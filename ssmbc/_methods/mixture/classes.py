"""Giving new classes their components. Some of a class's rows stand in for labels, so that EM cannot drift from it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS, LabelCodes
from ssmbc._discovery.candidate import Candidate
from ssmbc._methods.mixture.model.em import NEW, Fit, Mixture, Problem, classes_of
from ssmbc._methods.mixture.search.path import Step
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Ints

PSEUDO_LABELS = 800  # for all new classes, or their share of labels if that is more: fewer are faster, and less stable
FIRM_LABELS = 50  # that a class lacks: more lets the likelihood trim larger classes, which is less stable
KEPT = 1 / 3  # of a class's rows: a fit that leaves it fewer has drifted. Less trims harder
FREE_SWEEPS = 8  # without pseudo-labels: more let the likelihood correct a class's edge further, and then drift


class FoundClasses(NamedTuple):
    """A fit whose new classes are told apart, and how it came about."""

    fit: Fit
    candidates: list[Candidate]  # the new classes in their order, then the leads
    representatives: Ints  # the rows that the test saw: no two are copies or replicates
    training_labels: LabelCodes | None = None  # the labels and pseudo-labels, if an ensemble is to learn from them
    path: Sequence[Step] = ()
    bic_without: float | None = None  # of the fit without the new class, if there is just one


def follow_labels(fit: Fit) -> Ints:
    """Each component's owner: the class with most of its labels, unless that would leave a class with no component."""
    owner, labels = fit.mixture.owner.copy(), fit.problem.labels
    if (owner < 0).any() or len(owner) == labels.n_classes:
        return owner
    labeled = np.flatnonzero(labels.code >= 0)
    counts = fit.out.resp[labeled].T @ labels.take(labeled).shares()
    for k in np.flatnonzero(counts.max(axis=1) > counts[np.arange(len(owner)), owner] + 1):
        if np.count_nonzero(owner == owner[k]) > 1:
            owner[k] = counts[k].argmax()
    return owner


def as_known(mixture: Mixture) -> Mixture:
    """The mixture as if its new classes had labels too."""
    owner = classes_of(mixture)
    usual = np.median(mixture.rate) if len(mixture.rate) else 0.5
    return replace(
        mixture, owner=owner, rate=np.append(mixture.rate, np.full(owner.max() + 1 - len(mixture.rate), usual))
    )


def add_pseudo_labels(labels: LabelCodes, members: list[Ints]) -> LabelCodes:
    """The labels with a further class for each of these sets of unlabeled rows, and its label on some of them."""
    shares = np.pad(labels.shares(), [(0, 0), (0, len(members))])
    rate = (labels.code >= 0).sum() / max(len(shares) - sum(map(len, members)), 1)
    for column, rows in enumerate(members, labels.n_classes):
        shares[rows[evenly(len(rows), max(round(rate * len(rows)), PSEUDO_LABELS // len(members)))], column] = 1
    return LabelCodes.from_shares(shares)


def has_firm_edges(labels: LabelCodes, new_class: Ints) -> bool:
    """Whether every new class lacks so many labels that they place its edge better than the likelihood would."""
    rate = np.mean(labels.code[new_class < 0] >= 0) if labels.n_classes else 0
    return bool(rate * np.bincount(new_class[new_class >= 0]).min() >= FIRM_LABELS)


def confirm_rows(free: Fit, new_class: Ints) -> Ints:
    """``new_class`` less the rows that a fit without pseudo-labels gives back, unless too few of a class would stay."""
    stays = (new_class >= 0) & (free.mixture.owner[free.component] == NEW - new_class)
    sizes, kept = np.bincount(new_class + 1), np.bincount(new_class + 1, stays)
    return np.where(stays | (kept < np.maximum(KEPT * sizes, 2))[new_class + 1], new_class, -1)


def release(anchored: Fit, problem: Problem, sweeps: int = FREE_SWEEPS) -> Fit:
    """EM from a fit to pseudo-labels, under the true labels of ``problem``."""
    n_known, owner = problem.labels.n_classes, anchored.mixture.owner
    owner = np.where(owner < n_known, owner, NEW + n_known - owner)
    mixture = replace(anchored.mixture, owner=owner, rate=anchored.mixture.rate[:n_known])
    return problem.but(residuals=anchored.problem.residuals).resume(mixture, sweeps)


def give_components(fit: Fit, new_class: Ints, representatives: Ints) -> Fit:
    """A fit to pseudo-labels, in which each new class starts with its part of the components that held much of it."""
    n_known, is_new = fit.problem.labels.n_classes, new_class >= 0
    source, owner = (list(np.arange(fit.size)[: fit.size * bool(n_known)]) for _ in range(2))
    owner, resp = list(fit.mixture.owner[source]), list((fit.out.resp * ~is_new[:, None]).T[source])
    for number in range(new_class.max() + 1):
        counts = np.bincount(fit.component[new_class == number], minlength=fit.size)
        main = np.flatnonzero(counts >= min(max(counts.max() / 4, FEWEST_ROWS), counts.max()))
        part = main[fit.out.resp[:, main].argmax(axis=1)]
        resp += [(new_class == number) & (part == k) for k in main]
        source, owner = source + list(main), owner + [NEW - number] * len(main)
    members = [representatives[new_class[representatives] == number] for number in range(new_class.max() + 1)]
    problem = fit.problem.but(
        labels=add_pseudo_labels(fit.problem.labels, members), rules=replace(fit.problem.rules, model_labels=True)
    )
    mixture = as_known(replace(fit.mixture.take(np.array(source)), owner=np.array(owner)))
    return problem.fit(mixture, np.column_stack(resp).astype(float, order="C"), 2, fit.out.precision)
