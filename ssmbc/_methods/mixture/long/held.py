"""The fit to the rows that are held in memory: search a sample of them, and then run EM on all."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._adjust.adjust import adjust
from ssmbc._data.dataset import FEWEST_ROWS, Dataset, LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey, row_blocks
from ssmbc._data.numeric.transforms import ASINH, choose_transforms
from ssmbc._data.preparing import prepare
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.regions import NEIGHBORS
from ssmbc._discovery.rule import detectable_size
from ssmbc._methods.mixture.classes import FoundClasses, add_pseudo_labels
from ssmbc._methods.mixture.conclusion import conclude
from ssmbc._methods.mixture.fit import find_classes
from ssmbc._methods.mixture.model.em import Fit, Problem, Rules, classes_of
from ssmbc._methods.mixture.model.transformation import Residuals, Transformation, residualize
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.variants import Diagonal, Settings
from ssmbc._numerics.sampling import balancing_labels, evenly, stratified_sample
from ssmbc._runtime.threads import Threads
from ssmbc._stream.table import Rows
from ssmbc._typing import Floats, Ints

SAMPLE_ROWS = 2500  # a table of twice as many is searched on about so many: more see smaller classes, in more time
LOOKS = ((1, 0.5), (3, 0.3))  # the size of each search, in samples, and its share of alpha
RARE_SHARE = 0.2  # the rest of alpha, for the classes that are too rare for a search
NEAR = 0.4  # the p-value of a lead that earns the second search: more finds a few more classes, and is often slower
RARE_ROWS, RARE_PSEUDO_LABELS = 1000, 60  # of such a class: the most rows that are held, and that join the sample


class Rare(NamedTuple):
    """A class that the search did not see: some or all of its unlabeled rows, and the chance of such a group."""

    rows: Rows
    p_value: float


@dataclass(frozen=True)
class Held:
    """Rows of a table, how many each ``stands_for``, and the rare classes among them."""

    rows: Rows
    stands_for: Floats
    rare: tuple[Rare, ...] = ()

    def add(self, rare: Rare, is_held: bool) -> "Held":
        """With a class, given all its rows among the held ones if it ``is_held``, and else all in the table."""
        if is_held:
            return replace(self, rare=(*self.rare, rare))
        kept, others = rare.rows.take(evenly(len(rare.rows), RARE_ROWS)), ~self.rows.position.isin(rare.rows.position)
        stands_for = np.append(self.stands_for[others], np.full(len(kept), len(rare.rows) / len(kept)))
        return Held(self.rows.take(others).join(kept), stands_for, (*self.rare, rare._replace(rows=kept)))


class HeldFit(NamedTuple):
    """The outcome for the held rows, and what a pass needs besides."""

    outcome: Outcome
    searched: Ints  # among the held rows
    is_sampled: bool  # whether the search left any out
    survey: Survey
    rules: Rules


def fit_held(held: Held, settings: Settings, seed: int) -> HeldFit:
    """As ``fit_mixture``, with the rare classes that ``held`` names."""
    rows, threads = held.rows, settings.threads
    groups = None if rows.groups is None else pd.factorize(rows.groups)[0]
    table = Dataset(rows.X, rows.labels, rows.weight, groups, rows.covariates)
    prepared, adjustment = adjust(prepare(table, settings.families, settings.variant.is_robust, threads), threads)
    whole, fitted = prepared.data, prepared.rows
    members = [np.flatnonzero(rows.position[fitted].isin(rare.rows.position)) for rare in held.rare]
    others = np.setdiff1d(np.arange(len(whole)), np.concatenate([fitted[:0], *members]))
    fewest = max(settings.wanted.fewest - len(members), int(not whole.labels.n_classes))
    wanted = settings.wanted._replace(fewest=fewest, most=settings.wanted.most - len(members))
    settings = replace(settings, wanted=wanted)
    found, searched = _search(whole, others, settings, seed)
    is_all = len(searched) == len(whole)
    if not is_all:
        fit = _lift(found.fit, members, settings.variant(whole, settings))
        found = found._replace(fit=_undo_sampling(fit, held.stands_for[fitted]), bic_without=None)
        for rare, own in zip(held.rare, members, strict=True):
            found, searched = _add_class(found, searched, own[evenly(len(own), RARE_PSEUDO_LABELS)], rare.p_value)
    outcome = conclude(prepared, adjustment, found, searched)
    if not rows.labeled.all():
        outcome = replace(outcome, coverage=outcome.coverage.times(held.stands_for[~rows.labeled].mean()))
    return HeldFit(outcome, fitted[searched], not is_all, prepared.survey, found.fit.problem.rules)


def _search(whole: Encoded, rows: Ints, settings: Settings, seed: int) -> tuple[FoundClasses, Ints]:
    """The classes in a sample of these ``rows``, and that sample. A lead that comes near earns a larger one."""
    labels, wanted = whole.labels, settings.wanted
    size = max(SAMPLE_ROWS, 4 * NEIGHBORS * labels.n_classes)
    for times, share in LOOKS if len(rows) > 2 * size else [(2, 1.0)]:
        searched = rows[stratified_sample(labels.strata[rows], times * size, NEIGHBORS, seed, balancing_labels)]
        stage = replace(settings, wanted=wanted._replace(alpha=share * wanted.alpha))
        sample = whole.take(searched)
        found = find_classes(sample, stage)
        if len(searched) < len(rows) and len(masking := _find_masking_rows(sample, found.fit)):
            searched = np.delete(searched, masking)
            found = find_classes(whole.take(searched), stage)
        candidates = [one._replace(p_value=np.minimum(one.p_value / share, 1)) for one in found.candidates]
        if not any(wanted.alpha < one.p_value <= NEAR and one.ground != "asked" for one in candidates):
            break
    return found._replace(candidates=candidates), searched


def _find_masking_rows(sample: Encoded, fit: Fit) -> Ints:
    """The positions of the few unlabeled rows, if any, without which a column would not have got the asinh.

    They may be all that the sample has of a rare class, and the asinh would pull that class in and mask it."""
    bent = np.flatnonzero(fit.problem.transformation.transform == ASINH)
    if not len(bent):
        return bent
    reach = np.nan_to_num(np.abs(sample.scaled.z[:, bent]))
    longest = reach.max(axis=0).argmax()
    farthest = np.argsort(-reach[:, longest])[:FEWEST_ROWS]
    farthest = farthest[~sample.labeled[farthest]]
    groups = fit.component.copy()
    groups[farthest] = -1  # left out
    transforms = choose_transforms(sample.scaled.z, sample.columns, groups, sample.weight)[0]
    return farthest[:0] if transforms[bent[longest]] == ASINH else farthest


def size_seen_in_sample(n_searched: int, n_labeled: int, n_rows: int, alpha: float) -> float:
    """The fewest rows of a table that give its sample enough for their lack of labels to name them."""
    unlabeled, labeled = balancing_labels(np.array([n_rows - n_labeled, n_labeled]), n_searched)
    fewest = detectable_size(labeled / (labeled + unlabeled), LOOKS[0][1] * alpha)
    return float(np.ceil(fewest * max((n_rows - n_labeled) / unlabeled, 1)))


def _lift(fit: Fit, members: list[Ints], variant: Diagonal) -> Fit:
    """The sample's fit, run on all the variant's rows; and then one more class for each set of ``members``.

    Those take no part in EM, which would widen such a class until it held all the outliers."""
    whole, options, threads = variant.data, variant.settings, variant.settings.threads
    weight, rules = whole.weight.copy(), replace(fit.problem.rules, tol=variant.rules(options.tol).tol, fewest_new=1)
    for rows in members:
        weight[rows] = 0
    problem = Problem(_residualize(whole, fit.problem.transformation, threads), whole.labels, weight, rules, threads)
    fit = problem.resume(fit.mixture, options.max_iter)
    if not members:
        return fit
    mixture = fit.mixture.take(np.append(np.arange(fit.size), [fit.component[rows[0]] for rows in members]))
    mixture.owner[fit.size :] = min(fit.mixture.owner.min(), 0) - 1 - np.arange(len(members))
    resp, precision = np.pad(fit.out.resp, [(0, 0), (0, len(members))]), fit.out.precision.copy()
    for component, rows in enumerate(members, fit.size):
        resp[rows], precision[rows] = np.eye(len(mixture.owner))[component], 1
    grown = problem.but(weight=whole.weight).fit(mixture, resp, 1, precision)
    return replace(grown, n_iter=fit.n_iter, converged=fit.converged)


def _residualize(whole: Encoded, transformation: Transformation, threads: Threads) -> Residuals:
    """As ``residualize``, without a second copy of the values."""
    n, columns = len(whole), whole.columns
    x, levels = np.empty((n, len(columns.numeric))), np.empty((n, len(columns.discrete)), dtype=np.int32)
    gaps, jacobian = np.empty(n, dtype=np.uint8), np.empty(n)

    def fill(rows: slice) -> None:
        _, x[rows], gaps[rows], levels[rows], _, jacobian[rows] = residualize(whole.take(rows), transformation)

    threads.map(fill, row_blocks(*whole.X.shape))
    return Residuals(transformation, x, gaps, levels, columns.first_level, jacobian)


def _undo_sampling(fit: Fit, stands_for: Floats) -> Fit:
    """The fit with the table's shares of rows and of labels, if some rows had better chances than others."""
    if stands_for.min() == stands_for.max():
        return fit
    weight, n_known, class_of = fit.problem.weight * stands_for, len(fit.mixture.rate), classes_of(fit.mixture)
    mass, labeled = weight @ fit.out.resp + 1e-9, (weight * (fit.problem.labels.code >= 0)) @ fit.out.resp
    rate = (np.bincount(class_of, labeled) / np.bincount(class_of, mass))[:n_known].clip(1e-9, 1 - 1e-6)
    return replace(fit, mixture=replace(fit.mixture, weight=mass / mass.sum(), rate=rate))


def _add_class(named: FoundClasses, searched: Ints, rows: Ints, p_value: float) -> tuple[FoundClasses, Ints]:
    """The sample with these further ``rows``, which are a class and stand in for its labels."""
    added, n_new = len(searched) + np.arange(len(rows)), sum(one.accepted for one in named.candidates)
    candidates = [*named.candidates[:n_new], Candidate(added, p_value, "apart", True), *named.candidates[n_new:]]
    representatives, anchors = named.representatives, named.training_labels
    if anchors is not None:
        longer = LabelCodes(np.append(anchors.code, np.full(len(rows), -1)), anchors.soft)
        anchors = add_pseudo_labels(longer, [added] if anchors.n_classes else [representatives, added])
    named = named._replace(
        candidates=candidates, representatives=np.append(representatives, added), training_labels=anchors
    )
    return named, np.append(searched, rows)
