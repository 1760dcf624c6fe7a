"""The fit to the rows that are held in memory: search a sample of them, and extend its mixture to all by EM."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._adjust.adjust import adjust
from ssmbc._data.dataset import Dataset, LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey, row_blocks
from ssmbc._data.preparing import prepare
from ssmbc._discovery.candidate import Candidate
from ssmbc._methods.mixture.classes import FoundClasses, add_pseudo_labels
from ssmbc._methods.mixture.conclusion import conclude
from ssmbc._methods.mixture.long.null_model import add_components
from ssmbc._methods.mixture.long.search import LONG_TABLE, search_sample
from ssmbc._methods.mixture.long.verdict import ISLAND_ROWS, RareCandidate
from ssmbc._methods.mixture.model.em import MOST_RATE, Fit, Problem, Rules, classes_of
from ssmbc._methods.mixture.model.transformation import Residuals, Transformation, residualize
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.variants import Settings
from ssmbc._numerics.sampling import evenly
from ssmbc._runtime.threads import Threads
from ssmbc._stream.sample import StratifiedSample
from ssmbc._typing import Floats, Ints


class HeldFit(NamedTuple):
    """The outcome for the held rows, and what a pass needs besides."""

    outcome: Outcome
    searched: Ints  # among the held rows
    room: int  # for further classes: none if the search saw every row
    survey: Survey
    rules: Rules


def fit_held(held: StratifiedSample, rare: list[RareCandidate], settings: Settings) -> HeldFit:
    """As ``fit_mixture``, given the ``rare`` classes, whose rows take no part in the search."""
    rows, threads, wanted = held.rows, settings.threads, settings.wanted
    groups = None if rows.groups is None else pd.factorize(rows.groups)[0]
    table = Dataset(rows.X, rows.labels, rows.weight, groups, rows.covariates, depths=rows.depths, markers=rows.markers)
    prepared = prepare(table, settings.families, settings.variant.is_robust, threads, sort=len(rows) <= LONG_TABLE)
    prepared, adjustment = adjust(prepared, threads)
    data = prepared.data

    members = [np.flatnonzero(rows.position[prepared.rows].isin(one.rows.position)) for one in rare]
    is_common = np.ones(len(data), dtype=bool)
    for own in members:
        is_common[own] = False
    fewest = max(wanted.fewest - len(rare), 0 if data.labels.n_classes else 1)
    settings = replace(settings, wanted=wanted._replace(fewest=fewest, most=wanted.most - len(rare)))
    found, searched = search_sample(data, np.flatnonzero(is_common), settings, held.seed)

    is_sampled = len(searched) < len(data)
    if is_sampled:
        # The rare classes stay out of EM, which would widen each until it held all the outliers.
        fit = _extend(found.fit, data, data.weight * is_common, settings)
        if rare:
            fit = add_components(fit, members, data.weight)
        found = found._replace(fit=_undo_sampling(fit, held.stands_for[prepared.rows]), bic_without=None)
        for one, own in zip(rare, members, strict=True):
            found, searched = _add_class(found, searched, own[evenly(len(own), ISLAND_ROWS)], one)

    outcome = conclude(prepared, adjustment, found, searched)
    if not rows.labeled.all():
        size = np.round(outcome.detectable_size * held.stands_for[~rows.labeled].mean())
        outcome = replace(outcome, detectable_size=float(size))
    n_earned = np.count_nonzero(outcome.candidates.ground[: len(outcome.evidence.size)] != "asked")
    room = int(wanted.most - n_earned) if is_sampled else 0
    return HeldFit(outcome, prepared.rows[searched], room, prepared.survey, found.fit.problem.rules)


def _extend(fit: Fit, data: Encoded, weight: Floats, settings: Settings) -> Fit:
    """Return the fit that EM reaches on all of ``data``, from a ``fit`` to a sample of it."""
    tol = settings.variant(data, settings).rules(settings.tol).tol
    rules = replace(fit.problem.rules, tol=tol, fewest_new=1)
    residuals = _residualize(data, fit.problem.transformation, settings.threads)
    return Problem(residuals, data.labels, weight, rules, settings.threads).resume(fit.mixture, settings.max_iter)


def _residualize(data: Encoded, transformation: Transformation, threads: Threads) -> Residuals:
    """As ``residualize``, a block at a time, so that there is no second copy of the values."""
    n_rows, columns = len(data), data.columns
    whole = Residuals(
        transformation=transformation,
        x=np.empty((n_rows, len(columns.numeric))),
        gaps=np.empty(n_rows, dtype=np.uint8),
        levels=np.empty((n_rows, len(columns.discrete)), dtype=np.int32),
        first_level=columns.first_level,
        jacobian=np.empty(n_rows),
        spread=data.spread,
    )

    def fill(rows: slice) -> None:
        part = residualize(data.take(rows), transformation)
        for name in ("x", "gaps", "levels", "jacobian"):
            getattr(whole, name)[rows] = getattr(part, name)

    threads.map(fill, row_blocks(*data.X.shape))
    return whole


def _undo_sampling(fit: Fit, stands_for: Floats) -> Fit:
    """Return the fit with the table's shares of rows and of labels, if some rows had better chances than others."""
    if stands_for.min() == stands_for.max():
        return fit
    weight = fit.problem.weight * stands_for
    n_rows = weight @ fit.out.resp + 1e-9
    n_labeled = (weight * (fit.problem.labels.code >= 0)) @ fit.out.resp
    class_of, n_known = classes_of(fit.mixture), len(fit.mixture.rate)
    rate = np.bincount(class_of, n_labeled) / np.bincount(class_of, n_rows)
    mixture = replace(fit.mixture, weight=n_rows / n_rows.sum(), rate=rate[:n_known].clip(1e-9, MOST_RATE))
    return replace(fit, mixture=mixture)


def _add_class(found: FoundClasses, searched: Ints, rows: Ints, rare: RareCandidate) -> tuple[FoundClasses, Ints]:
    """Return the classes and the searched rows with these further ``rows``, which are a class and get pseudo-labels."""
    added = len(searched) + np.arange(len(rows))
    candidates = list(found.candidates)
    n_new = sum(one.accepted for one in candidates)
    candidates.insert(n_new, Candidate(added, rare.p_value, rare.ground, accepted=True))
    labels = found.training_labels
    if labels is not None:
        longer = LabelCodes(np.append(labels.code, np.full(len(rows), -1)), labels.soft)
        labels = add_pseudo_labels(longer, [added])
    representatives = np.append(found.representatives, added)
    found = found._replace(candidates=candidates, representatives=representatives, training_labels=labels)
    return found, np.append(searched, rows)
