"""Giving new classes their components. Beside known classes, pseudo-labels keep EM from drifting away from them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS, LabelCodes
from ssmbc._discovery.candidate import Candidate
from ssmbc._methods.mixture.model.em import NEW, START_SWEEPS, Fit, Mixture, Problem, classes_of
from ssmbc._methods.mixture.search.path import Step
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints

PSEUDO_LABELS = 800  # for all new classes, or their share of labels if that is more: fewer are faster, and less stable
MAIN_SHARE = 0.25  # of a class's largest part: a component that held so much of it starts one of the class's own
FREE_SWEEPS = 8  # without pseudo-labels: more let the likelihood correct a class's edge further, and then drift
FIRM_LABELS = 50  # that a class lacks: more lets the likelihood trim larger classes, which is less stable
KEPT = 1 / 3  # of a class's rows: a fit that leaves it fewer has drifted. Less trims harder


class FoundClasses(NamedTuple):
    """A fit whose new classes are told apart, and how it came about."""

    fit: Fit
    candidates: list[Candidate]  # the new classes in their order, then the leads
    representatives: Ints  # the rows that the test saw: no two are copies or replicates
    training_labels: LabelCodes | None = None  # the labels and pseudo-labels, if an ensemble is to learn from them
    labels_are_random: bool = False  # whether the test took them for a random sample of each class
    path: Sequence[Step] = ()
    alpha: float = np.nan  # the level of the test
    bic_without: float | None = None  # of the fit without the new class, if there is just one


def give_components(fit: Fit, classes: Ints, representatives: Ints) -> Fit:
    """A fit in which the new classes are known ones, by pseudo-labels. ``classes`` has some rows' codes, or -1."""
    labels, codes = fit.problem.labels, np.unique(classes[classes >= 0])
    members = [representatives[classes[representatives] == code] for code in codes]
    rules = replace(fit.problem.rules, model_labels=True)
    problem = fit.problem.but(labels=add_pseudo_labels(labels, members, codes[codes < labels.n_classes]), rules=rules)
    mixture, resp = copy_components(fit, classes)
    return problem.fit(as_known(mixture), resp, START_SWEEPS, fit.out.precision)


def copy_components(fit: Fit, classes: Ints) -> tuple[Mixture, Floats]:
    """Components for some rows' ``classes``, and the posteriors from which EM starts them.

    The components of the known classes keep their other rows. A group gets a copy of each that held much of it."""
    n_known = fit.problem.labels.n_classes
    source = list(range(fit.size)) if n_known else []
    owner = [fit.mixture.owner[k] for k in source]
    resp = [fit.out.resp[:, k] * (classes < 0) for k in source]
    for code in np.unique(classes[classes >= 0]):
        is_member = classes == code
        counts = np.bincount(fit.component[is_member], minlength=fit.size)
        main = np.flatnonzero(counts >= min(max(MAIN_SHARE * counts.max(), FEWEST_ROWS), counts.max()))
        best_of_main = main[fit.out.resp[:, main].argmax(axis=1)]
        source += list(main)
        owner += [code if code < n_known else NEW - (code - n_known)] * len(main)
        resp += [is_member & (best_of_main == k) for k in main]
    mixture = replace(fit.mixture.take(np.array(source)), owner=np.array(owner))
    return mixture, np.column_stack(resp).astype(float, order="C")


def add_pseudo_labels(labels: LabelCodes, members: list[Ints], known: Ints | tuple[()] = ()) -> LabelCodes:
    """The labels with one on some of each set of unlabeled rows. The sets are of the ``known`` classes, then of new."""
    shares = np.pad(labels.shares(), [(0, 0), (0, len(members) - len(known))])
    rate = (labels.code >= 0).sum() / max(len(shares) - sum(map(len, members)), 1)
    for column, rows in zip([*known, *range(labels.n_classes, shares.shape[1])], members, strict=True):
        count = max(round(rate * len(rows)), PSEUDO_LABELS // len(members))
        shares[rows[evenly(len(rows), count)], column] = 1
    return LabelCodes.from_shares(shares)


def as_known(mixture: Mixture) -> Mixture:
    """The mixture as if its new classes had labels too, at the others' median rate, or at 1/2 if there are none."""
    owner = classes_of(mixture)
    rate = np.full(owner.max() + 1, np.median(mixture.rate) if len(mixture.rate) else 0.5)
    rate[: len(mixture.rate)] = mixture.rate
    return replace(mixture, owner=owner, rate=rate)


def without_pseudo_labels(fit: Fit, given: Problem, sweeps: int) -> Fit:
    """EM from a fit to pseudo-labels, under the labels and rules that were ``given``. Its new classes are new again."""
    n_known, owner = given.labels.n_classes, fit.mixture.owner
    owner = np.where(owner < n_known, owner, NEW - (owner - n_known))
    mixture = replace(fit.mixture, owner=owner, rate=fit.mixture.rate[:n_known])
    return given.but(residuals=fit.problem.residuals).resume(mixture, sweeps)


def has_firm_edges(labels: LabelCodes, classes: Ints) -> bool:
    """Whether every group lacks so many labels that they place its edge better than the likelihood would."""
    rate = np.mean(labels.code[classes < 0] >= 0)
    return bool(rate * np.unique(classes[classes >= 0], return_counts=True)[1].min() >= FIRM_LABELS)


def confirm_rows(free: Fit, classes: Ints) -> Ints:
    """``classes`` less the rows that a fit without pseudo-labels gives back, unless too few of a class would stay."""
    confirmed, by_free = classes.copy(), classes_of(free.mixture)[free.component]
    for code in np.unique(classes[classes >= 0]):
        rows = np.flatnonzero(classes == code)
        stays = by_free[rows] == code
        if stays.sum() >= max(KEPT * len(rows), 2):  # a variance needs two
            confirmed[rows[~stays]] = -1
    return confirmed


def are_held(fit: Fit, classes: Ints) -> Bools:
    """Which of the rule's ``classes`` a fit without labels has kept enough rows in."""
    sizes = np.bincount(classes[classes >= 0])
    assigned = (fit.out.resp @ np.eye(len(sizes))[classes_of(fit.mixture)]).argmax(axis=1)
    return np.bincount(assigned, minlength=len(sizes)) >= np.minimum(sizes, FEWEST_ROWS)
