"""A query, read by a fitted reference that stays as it is: shift it, classify it, and look in it for new classes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from ssmbc._data.numeric.columns import FAMILIES, Survey, survey_columns
from ssmbc._describe.profile import ClassProfile, profile_classes
from ssmbc._discovery.blocks import Blocks
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.geometry import Cloud, complete, embed
from ssmbc._discovery.report import report
from ssmbc._discovery.rule import Wanted, discover
from ssmbc._methods.mixture.classes import as_known
from ssmbc._methods.mixture.evidence import Evidence, Step
from ssmbc._methods.mixture.model.adjustment import Adjustment
from ssmbc._methods.mixture.model.em import NEW, Fit
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.points import choose_coordinates
from ssmbc._methods.mixture.model.sample import LabelCodes, Sample
from ssmbc._methods.mixture.model.simulate import simulate
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.rows import order_rows, weigh_rows
from ssmbc._methods.mixture.study.align import SPARE_PIECES, cut
from ssmbc._methods.mixture.study.effects import Rows, estimate, no_effects, pick_rows
from ssmbc._methods.mixture.study.mix import follow_mix
from ssmbc._methods.mixture.study.shift import displacement
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

FEWEST_REFERENCE, MOST_SEARCHED = 400, 1500  # rows of each side: more see smaller classes, for their share of the time
MAY_BE_SHIFTED = 2.0  # standard errors: a lower bar than for a batch that nobody declared


class Reference(NamedTuple):
    """A fitted model, with its adjusted rows and their classes if it has kept them."""

    model: Model
    profile: ClassProfile
    X: Floats | None
    classes: Ints | None


def annotate(
    reference: Reference, X: Floats, covariates: Floats | None, groups: Ints | None, wanted: Wanted, threads: Threads
) -> Outcome:
    """What the reference says of the query ``X``. All its classes count as known ones."""
    model, n_known = _as_reference(reference.model, len(X)), reference.model.n_classes
    rows, classes = _stand_for(reference, int(np.clip(len(X), FEWEST_REFERENCE, MOST_SEARCHED)), threads)
    searched, units = _pick_query(X, model, threads)
    labels = LabelCodes(np.append(classes, np.full(len(searched), -1)), np.empty((0, n_known)))
    in_query = labels.code < 0
    groups = None if groups is None else np.append(np.full(len(rows), groups.max() + 1), groups[searched])
    blocks = Blocks(np.append(np.arange(len(rows)), len(rows) + units), groups, in_query.astype(np.int64))

    model = _keep_covariates(model, 0 if covariates is None else covariates.shape[1])
    stack = Sample(
        np.vstack([rows, model.adjusted(X, covariates)[searched]]), model.columns, labels, np.ones(len(in_query))
    )
    survey = survey_columns(
        stack.X, {at: kind for at, kind in enumerate(model.columns.family) if kind in FAMILIES}, True, threads
    )
    model = replace(model, adjustment=_shift_query(stack, survey, model.adjustment or no_effects(survey), blocks))
    X = model.adjusted(X, covariates, np.zeros(len(X), dtype=bool))
    stack = replace(stack, X=np.vstack([rows, X[searched]]))

    fit = model._expect(stack.X)[1]
    cloud, found = _find_classes(stack, fit, blocks, wanted, threads)
    members = sorted((one for one in found if one.accepted), key=lambda one: -len(one.rows))
    known, model = model, _add_classes(model, fit, [one.rows for one in members])
    verdict = model.judge(X, threads)
    sizes = np.bincount(known.class_of, known.mixture.weight) * reference.model.n_rows
    posterior = follow_mix(verdict.probabilities, sizes)

    every_class = np.append(classes, posterior.argmax(axis=1))
    found, at = members + found[len(members) :], np.append(np.arange(len(rows)), len(rows) + searched)
    candidates, candidate_of = report(cloud, at, found, every_class, np.arange(len(every_class)) < len(rows), n_known)
    shares = np.vstack([np.eye(model.n_classes)[classes], posterior[searched]])
    profile = _extend_profile(reference.profile, stack, shares, survey, threads) if members else reference.profile
    step, new = _record(model, known, X, posterior, threads), slice(len(members))
    gain = np.full(
        len(members), _record(known, known, X, posterior, threads).bic - step.bic if len(members) == 1 else np.nan
    )
    evidence = Evidence(candidates.size[new], gain, np.nan * gain, candidates.nearest[new], candidates.distance[new])
    judged = (model, posterior, posterior[:0], verdict.outlier, None)
    return Outcome(*judged, candidates, candidate_of[len(rows) :], [step], evidence, profile, 1, True)


def _as_reference(model: Model, n_rows: int) -> Model:
    return replace(
        model,
        mixture=as_known(replace(model.mixture, owner=model.class_of)),
        label_rate=np.zeros(model.n_classes),
        n_rows=n_rows,
    )


def _stand_for(reference: Reference, size: int, threads: Threads) -> tuple[Floats, Ints]:
    """About so many of the reference's rows, with their classes. A model that has none of some class draws them."""
    model, _, X, classes = reference
    if X is None or classes is None or len(np.unique(classes)) < model.n_classes:
        X, classes = simulate(model, 4 * size, np.random.default_rng(0))
    order = pick_rows(order_rows(X, model.columns, classes, threads), classes, size)
    return X[order], classes[order]


def _pick_query(X: Floats, model: Model, threads: Threads) -> tuple[Ints, Ints]:
    """The rows to search, which hold no two copies or replicates, and their numbers from 0."""
    none = np.zeros(len(X), dtype=np.int64)
    picked = pick_rows(order_rows(X, model.columns, none, threads), none, MOST_SEARCHED)
    distinct = weigh_rows(X[picked], LabelCodes.none(len(picked)), np.ones(len(picked)), True)
    picked = picked[distinct.rows][np.sort(np.unique(distinct.units, return_index=True)[1])]
    return picked, np.arange(len(picked))


def _keep_covariates(model: Model, n_declared: int) -> Model:
    """The model without a batch of its own finding. A query's unknown category counts as the first."""
    if model.adjustment is None or not n_declared:
        return replace(model, adjustment=None)
    _, _, _, shift, log_scale, usual = vars(model.adjustment).values()
    kept = {"shift": shift[: 1 + n_declared], "log_scale": log_scale[: 1 + n_declared], "usual": usual[:1, :n_declared]}
    return replace(model, adjustment=replace(model.adjustment, **kept))


def _shift_query(stack: Sample, survey: Survey, earlier: Adjustment, blocks: Blocks) -> Adjustment:
    """The ``earlier`` adjustment, which the stack has had, followed by the query's shift and scale."""
    in_query, zeros = stack.labels.code < 0, np.zeros((1, len(earlier.columns)))
    blank, shift, log_scale = replace(earlier, shift=zeros, log_scale=zeros), zeros, zeros
    rows = Rows.read(stack, survey, blank, blocks.units)
    rows.z[:, np.isnan(rows.z[in_query]).all(axis=0)] = np.nan
    if zeros.size and displacement(rows) > MAY_BE_SHIFTED:
        own = estimate(rows, in_query[:, None].astype(float), blank)[0]
        shift, log_scale = own.shift[1:], own.log_scale[1:]
    return replace(
        earlier,
        shift=np.vstack([earlier.shift * np.exp(-log_scale), shift]),
        log_scale=np.vstack([earlier.log_scale, log_scale]),
        usual=np.append(earlier.usual, 1)[None],
    )


def _find_classes(
    stack: Sample, fit: Fit, blocks: Blocks, wanted: Wanted, threads: Threads
) -> tuple[Cloud, list[Candidate]]:
    """The rows on the columns that the query has, and the candidates, which hold only its rows."""
    in_query: Bools = stack.labels.code < 0
    points = stack.points(fit.space.view.transform, choose_coordinates(stack))
    z = complete(points.compress(~np.isnan(points[in_query]).all(axis=0), axis=1), fit.component)
    cloud, pieces = embed(z)[0], stack.labels.code.copy()
    pieces[in_query] = stack.labels.n_classes + cut(
        cloud.points[in_query], stack.labels.n_classes + SPARE_PIECES
    ).argmax(axis=1)
    found = discover(z, stack.labels.shares(), pieces, wanted, threads, blocks)
    return cloud, [
        one._replace(
            rows=one.rows[in_query[one.rows]],
            ground="batch" if one.ground in ("gap", "uneven", "slice") else one.ground,
        )
        for one in found
    ]


def _add_classes(model: Model, fit: Fit, members: list[Ints]) -> Model:
    """The model with a component for each of these sets of the fit's rows. Its own components stay as they are."""
    if not members:
        return model
    old, new = model.mixture, np.column_stack([np.isin(np.arange(len(fit.space.x)), rows) for rows in members])
    space = fit.space.but(rules=replace(fit.space.rules, least_mass=0))
    blank = space.blank(np.append(old.owner, NEW - np.arange(len(members))), old.nu)
    both = space.fit(blank, np.hstack([(fit.out.resp + 1e-6) * ~new.any(axis=1, keepdims=True), new]), 1).mixture
    kept = slice(fit.size)
    both.mean[:, kept], both.var[:, kept], both.rho[kept], both.log_level[kept] = (
        old.mean,
        old.var,
        old.rho,
        old.log_level,
    )
    both.own[kept], both.own[fit.size :] = old.own, 1
    both.weight[kept] = old.weight * both.weight[kept].sum()
    class_of = np.append(model.class_of, model.n_classes + np.arange(len(members)))
    core = np.append(model.core, np.ones(len(members), dtype=bool))
    return replace(model, mixture=replace(both, rate=old.rate, error=old.error), class_of=class_of, core=core)


def _extend_profile(
    profile: ClassProfile, stack: Sample, shares: Floats, survey: Survey, threads: Threads
) -> ClassProfile:
    """The reference's description of its own classes, and that of the new ones beside them."""
    both = profile_classes(stack.X, shares, stack.weight, survey, threads)
    return ClassProfile(
        *(
            np.vstack([old, new[len(old) :]])
            for old, new in zip(vars(profile).values(), vars(both).values(), strict=True)
        )
    )


def _record(model: Model, known: Model, X: Floats, posterior: Floats, threads: Threads) -> Step:
    """The likelihood of the adjusted query. Only what was fitted to it counts as parameters."""
    n_new, shifts = model.n_classes - known.n_classes, model.adjustment
    df = n_new * (2 * len(model.columns.numeric) + len(model.columns.level_value) - len(model.columns.discrete) + 1)
    df += 0 if shifts is None else np.count_nonzero([shifts.shift[-1], shifts.log_scale[-1]])
    loglik = float(model.log_density(X, threads).sum())
    bic, entropy = df * np.log(len(X)) - 2 * loglik, -xlogy(1, posterior.max(axis=1)).sum()
    return Step(model.n_classes, len(model.class_of), loglik, int(df), bic, bic + 2 * entropy, len(X), True)
