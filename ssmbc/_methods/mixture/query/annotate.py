"""A query, read by a fitted reference that stays as it is: shift it, classify it, and look in it for new classes."""

from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.effects import no_effects, pick_rows
from ssmbc._adjust.mix import unlabeled_shares
from ssmbc._adjust.round_groups import find_groups
from ssmbc._data.dataset import FEWEST_ROWS, LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import survey_columns
from ssmbc._data.preparing import declared_families, order_rows
from ssmbc._data.units import find_units
from ssmbc._describe.profile import ClassProfile, profile_classes
from ssmbc._discovery.blocks import find_nearest
from ssmbc._discovery.report import Candidates, report
from ssmbc._discovery.rule import Wanted, discover
from ssmbc._methods.mixture.classes import as_known
from ssmbc._methods.mixture.evidence import Evidence
from ssmbc._methods.mixture.model.em import NEW, Fit
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.simulate import simulate
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.query.misplacing import chance_misplaced
from ssmbc._methods.mixture.query.shifting import append_shift, find_query_shift
from ssmbc._methods.mixture.search.path import Step
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.moments import CLIP, column_moments, complete, standardize
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import SEPARATE
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

REFERENCE_ROWS = 300, 1000  # the fewest and the most that stand beside the query: more are more exact, and slower
DRAWN_PER_CLASS = 40  # on average at least, where rows are drawn from a model: fewer give no class its shape
MOST_SEARCHED = 2500  # rows of the query: more see smaller classes, for their share of the time
# How far real rows are taken to lie from drawn ones at least, since a cluster nearer than SEPARATE is not measured.
LEAST_MISFIT = SEPARATE / 2  # less takes a tail or a clump that the model lacks for a class


class Reference(NamedTuple):
    """A fitted model, with its adjusted rows and their classes if it has kept some of each class."""

    model: Model
    profile: ClassProfile | None  # of the modeled columns, which is not kept where those are axes
    rows: tuple[Floats, Ints] | None
    baseline_distance: float = 0.0  # if rows must be drawn from the model: how far the real ones lay from those

    @classmethod
    def of(cls, model: Model, profile: ClassProfile, rows: tuple[Floats, Ints] | None = None) -> "Reference":
        """Return the reference, given the profile of the table's columns."""
        return cls(model, profile if model.axes is None else None, rows)


def annotate(
    reference: Reference, X: Floats, covariates: Floats | None, groups: Ints | None, wanted: Wanted, threads: Threads
) -> Outcome:
    """Return what the reference says of the query ``X``. All its classes count as known ones."""
    n_declared = 0 if covariates is None else covariates.shape[1]
    known = _keep_covariates(_as_reference(reference.model, len(X)), n_declared)
    stack, searched = _stack(reference, known.adjusted(X, covariates), groups, threads)
    in_query = ~stack.labeled

    # Take out the query's shift.
    survey = survey_columns(stack.X, declared_families(known.columns.family), True, threads)
    earlier = known.adjustment or no_effects(survey, n_declared)
    shift = find_query_shift(stack, survey, earlier, known, threads)
    known = replace(known, adjustment=append_shift(earlier, shift))
    X = known.adjusted(X, covariates, labeled=np.zeros(len(X), dtype=bool))
    stack = replace(stack, X=np.vstack([stack.X[~in_query], X[searched]]))

    # Look for new classes.
    fit = known._expect(stack.X)[1]
    points, z = _shared_points(stack, fit)
    embedding = embed(z)[0]
    baseline = 0.0 if reference.rows else max(reference.baseline_distance, LEAST_MISFIT)
    blocks = stack.blocks._replace(baseline_distance=baseline, is_shifted=shift is not None)
    pieces = find_groups(embedding.points, stack.labels.shares()).argmax(axis=1)
    found, labels_are_random = discover(z, stack.labels.shares(), pieces, wanted, threads, blocks)
    found = [one._replace(rows=one.rows[in_query[one.rows]]) for one in found]  # a lead may reach into the reference
    model = _add_classes(known, fit, [one.rows for one in found if one.accepted])

    # Classify the whole query under its own mix of classes.
    posterior, outliers, _ = model.judge(X, threads)
    posterior[:, : known.n_classes] *= unlabeled_shares(posterior, reference.model.sizes)
    model.condition(posterior, LabelCodes.none(len(X), known.n_classes))

    # From here on, rows are counted as if the whole query followed the stack's rows of the reference.
    reference_classes = stack.labels.code[~in_query]
    n_reference = len(reference_classes)
    classes = np.append(reference_classes, posterior.argmax(axis=1))
    stack_rows = np.append(np.arange(n_reference), n_reference + searched)
    misplaced = chance_misplaced(
        shift,
        embedding,
        classes[stack_rows],
        in_query,
        reference.model.sizes,
        outliers.mean(),
        reference.baseline_distance,
    )
    model = replace(model, chance_misplaced=misplaced)
    model.allow_for_misplacing(posterior)

    labeled = np.arange(len(classes)) < n_reference
    candidates, candidate_of = report(points, stack_rows, found, classes, labeled, known.n_classes)
    profile = reference.profile
    if profile is None or model.n_classes > known.n_classes:
        shares = np.vstack([np.eye(model.n_classes)[reference_classes], posterior[searched]])
        wider = profile_classes(stack.X, shares, stack.weight, survey, threads)
        profile = wider if profile is None else extend_profile(profile, wider)
    step, evidence = _score(model, known, X, posterior, candidates, threads)
    return Outcome(
        model=model,
        posterior=posterior,
        questioned=posterior[:0],
        outliers=outliers,
        held_out=None,
        candidates=candidates,
        candidate_of=candidate_of[n_reference:],
        path=[step],
        evidence=evidence,
        profile=profile,
        n_iter=1,
        converged=True,
        labels_are_random=labels_are_random,
    )


def measure_baseline_distance(reference: Reference, X: Floats, threads: Threads) -> float:
    """Return how far the furthest cluster of the reference's own rows ``X`` lies from rows that its model draws."""
    model = _as_reference(reference.model, len(X))
    stack, _ = _stack(reference, X, None, threads)
    embedding = embed(_shared_points(stack, model._expect(stack.X)[1])[1])[0]
    group = find_groups(embedding.points, stack.labels.shares()).argmax(axis=1)
    drawn = split_by(stack.labels.code, np.flatnonzero(stack.labeled))
    strays = split_by(group, np.flatnonzero(~stack.labeled & (group >= model.n_classes)))
    clusters = [rows for rows in strays if len(rows) >= 2 * FEWEST_ROWS]
    return max((apart.distance for _, apart in find_nearest(embedding, drawn, clusters)), default=0.0)


def draw_rows(model: Model, profile: ClassProfile | None, size: int) -> tuple[Floats, Ints]:
    """Return rows that are drawn from the model, and their classes, each by the square root of its proportion.

    The model's tails and shared means give way to each class's own mean and standard deviation, if those are known."""
    proportion = np.bincount(model.class_of, model.mixture.weight)
    mixture = replace(model.mixture, weight=model.mixture.weight / np.sqrt(proportion)[model.class_of])
    size = max(size, DRAWN_PER_CLASS * model.n_classes)
    X, classes = simulate(replace(model, mixture=mixture), size, np.random.default_rng(0))
    if profile is None:
        return X, classes

    plain = np.flatnonzero(np.isin(model.columns.family, ("continuous", "count")))
    floor = X[:, plain].min(axis=0)
    for code in range(model.n_classes):
        cells = np.ix_(classes == code, plain)
        mean, sd = profile.mean[code, plain], profile.sd[code, plain]
        values = X[cells].clip(mean - CLIP * sd, mean + CLIP * sd)
        matched = np.maximum(mean + sd * standardize(values, *column_moments(values)), floor)
        X[cells] = np.where(np.isnan(matched), X[cells], matched)
    return X, classes


def _as_reference(model: Model, n_rows: int) -> Model:
    """Return the model with all its classes as known ones, ready for ``n_rows`` rows without labels."""
    mixture = as_known(replace(model.mixture, owner=model.class_of))
    return replace(model, mixture=mixture, n_rows=n_rows, chance_misplaced=0.0)


def _keep_covariates(model: Model, n_declared: int) -> Model:
    """Return the model without a batch of its own finding. A query's unknown category counts as the first."""
    if model.adjustment is None or not n_declared:
        return replace(model, adjustment=None)
    declared = replace(
        model.adjustment,
        shift=model.adjustment.shift[: 1 + n_declared],
        log_scale=model.adjustment.log_scale[: 1 + n_declared],
        usual=model.adjustment.usual[:1, :n_declared],
        found_batch="",
    )
    return replace(model, adjustment=declared)


def _stack(reference: Reference, X: Floats, groups: Ints | None, threads: Threads) -> tuple[Encoded, Ints]:
    """Return some labeled rows of the reference followed by some rows of the query, and the latter's places in ``X``.

    No two of the query's rows are copies."""
    model = reference.model
    size = int(np.clip(len(X), *REFERENCE_ROWS))
    rows, classes = reference.rows or draw_rows(model, reference.profile, size)
    order = order_rows(rows, model.columns, classes, threads)
    kept = order[pick_rows(classes[order], size)]

    unlabeled = np.full(len(X), -1)
    searched = order_rows(X, model.columns, unlabeled, threads)[pick_rows(unlabeled, MOST_SEARCHED)]
    searched = searched[np.unique(find_units(X[searched]), return_index=True)[1]]

    code = np.append(classes[kept], unlabeled[searched])
    stack = Encoded(
        X=np.vstack([rows[kept], X[searched]]),
        labels=LabelCodes(code, np.empty((0, model.n_classes))),
        weight=np.ones(len(code)),
        groups=None if groups is None else np.append(np.full(len(kept), groups.max() + 1), groups[searched]),
        batches=(code < 0).astype(np.int64),
        columns=model.columns,
    )
    return stack, searched


def _shared_points(stack: Encoded, fit: Fit) -> tuple[Floats, Floats]:
    """Return the rows' coordinates under the model's transforms, and those that the query has, standardized."""
    points = stack.points(fit.problem.transformation.transform, stack.coordinates())
    is_shared = ~np.isnan(points[~stack.labeled]).all(axis=0)
    return points, complete(points.compress(is_shared, axis=1), fit.component)


def _add_classes(model: Model, fit: Fit, members: list[Ints]) -> Model:
    """Return the model with a component for each of these sets of the fit's rows. Its own stay as they are."""
    if not members:
        return model
    old, n_old = model.mixture, fit.size
    is_member = np.column_stack([np.isin(np.arange(len(fit.problem.x)), rows) for rows in members])
    resp = np.hstack([(fit.out.resp + 1e-6) * ~is_member.any(axis=1, keepdims=True), is_member])
    problem = fit.problem.but(rules=replace(fit.problem.rules, least_mass=0))
    both = problem.fit(problem.blank(np.append(old.owner, NEW - np.arange(len(members))), old.nu), resp, 1).mixture
    both.mean[:, :n_old], both.var[:, :n_old], both.log_level[:n_old] = old.mean, old.var, old.log_level
    both.own[:n_old], both.own[n_old:] = old.own, 1  # the background that they would share is not the reference's
    both.weight[:n_old] = old.weight * both.weight[:n_old].sum()
    class_of = np.append(model.class_of, model.n_classes + np.arange(len(members)))
    core = np.append(model.core, np.ones(len(members), dtype=bool))
    return replace(model, mixture=replace(both, rate=old.rate, error=old.error), class_of=class_of, core=core)


def extend_profile(profile: ClassProfile, wider: ClassProfile) -> ClassProfile:
    """Return the reference's description of its own classes, and then that of the new ones."""
    pairs = zip(astuple(profile), astuple(wider), strict=True)
    return ClassProfile(*(np.vstack([old, new[len(old) :]]) for old, new in pairs))


def _score(
    model: Model, known: Model, X: Floats, posterior: Floats, candidates: Candidates, threads: Threads
) -> tuple[Step, Evidence]:
    """Return the BIC of the adjusted query, and the evidence for its new classes.

    Only what was fitted to the query counts as a parameter: its shifts and scales, and those classes."""
    assert model.adjustment is not None
    columns, n_new = model.columns, model.n_classes - known.n_classes
    shift_df = int(np.count_nonzero([model.adjustment.shift[-1], model.adjustment.log_scale[-1]]))
    class_df = 2 * len(columns.numeric) + len(columns.level_value) - len(columns.discrete) + 1
    df = shift_df + n_new * class_df
    loglik = float(model.log_density(X, threads).sum())
    bic = df * np.log(len(X)) - 2 * loglik
    icl = bic - 2 * np.log(posterior.max(axis=1)).sum()
    step = Step(model.n_classes, len(model.class_of), loglik, df, bic, icl, nobs=len(X), selected=True)

    bic_gain = np.full(n_new, np.nan)
    if n_new == 1:
        bic_gain[0] = 2 * (loglik - known.log_density(X, threads).sum()) - class_df * np.log(len(X))
    evidence = Evidence(
        size=candidates.size[:n_new],
        bic_gain=bic_gain,
        p_unlabeled=np.full(n_new, np.nan),
        nearest=candidates.nearest[:n_new],
        distance=candidates.distance[:n_new],
    )
    return step, evidence
