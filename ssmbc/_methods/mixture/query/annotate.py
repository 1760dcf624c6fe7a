"""A query, read by a fitted reference that stays as it is: shift it, classify it, and look in it for new classes."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import Adjustment, is_at
from ssmbc._adjust.effects import Rows, estimate, no_effects, pick_rows
from ssmbc._adjust.mix import unlabeled_shares
from ssmbc._adjust.shift import find_shift
from ssmbc._data.dataset import FEWEST_ROWS, LabelCodes
from ssmbc._data.dependence import Blocks
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey, survey_columns
from ssmbc._data.numeric.transforms import LOG, ROOT
from ssmbc._data.preparing import declared_families, order_rows
from ssmbc._data.ranges import quantiles
from ssmbc._data.units import find_units
from ssmbc._describe.profile import ClassProfile, profile_classes
from ssmbc._discovery.report import Candidates, report
from ssmbc._discovery.rule import Wanted
from ssmbc._methods.mixture.classes import as_known
from ssmbc._methods.mixture.evidence import Evidence
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.simulate import simulate
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.query.misplacing import Shifted, chance_misplaced
from ssmbc._methods.mixture.query.newcomers import add_classes, find_newcomers, find_pieces
from ssmbc._methods.mixture.search.path import Step
from ssmbc._numerics.embedding import Embedding, embed
from ssmbc._numerics.moments import CLIP, column_moments, complete, standardize
from ssmbc._numerics.separation import SEPARATE
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

REFERENCE_ROWS = 300, 1000  # the fewest and the most that stand beside the query: more are more exact, and slower
MOST_SEARCHED = 2500  # rows of the query: more see smaller classes, for their share of the time
# A shift must make this share of the query's rows likelier. More refuses the true shift of a query that is mostly new
# classes, and less takes a query with some of the classes for a shifted one.
SERVED = 0.25
MARGIN = 2.0  # times the distance at which a model's own rows lay from it: less names a query's quirks


class Reference(NamedTuple):
    """A fitted model, with its adjusted rows and their classes if it has kept some of each class."""

    model: Model
    profile: ClassProfile
    rows: tuple[Floats, Ints] | None
    unlike: float = 0.0  # if rows must be drawn from the model: how far a piece of the real ones lay from those


def annotate(
    reference: Reference, X: Floats, covariates: Floats | None, groups: Ints | None, wanted: Wanted, threads: Threads
) -> Outcome:
    """What the reference says of the query ``X``. All its classes count as known ones."""
    n_declared = 0 if covariates is None else covariates.shape[1]
    known = _keep_covariates(_as_reference(reference.model, len(X)), n_declared)
    stack, at, blocks = _stack(reference, known.adjusted(X, covariates), groups, threads)
    n_stood = int(np.count_nonzero(stack.labels.code >= 0))
    survey = survey_columns(stack.X, declared_families(known.columns.family), True, threads)
    adjustment, shifted = _shift_query(stack, survey, known, n_declared, threads)
    known = replace(known, adjustment=adjustment)
    X = known.adjusted(X, covariates, np.zeros(len(X), dtype=bool))
    stack = replace(stack, X=np.vstack([stack.X[:n_stood], X[at[n_stood:] - n_stood]]))

    fit = known._expect(stack.X)[1]
    points, embedding = _embed_shared(stack, fit)
    found = find_newcomers(
        embedding,
        stack.labels,
        blocks,
        wanted,
        SEPARATE if reference.rows else MARGIN * max(reference.unlike, SEPARATE),
    )
    model = add_classes(known, fit, [one.rows for one in found if one.accepted])
    posterior, outliers, _ = model.judge(X, threads)
    model = replace(model, label_rate=1 - unlabeled_shares(posterior, reference.model.sizes))
    model.condition(posterior, LabelCodes.none(len(X), known.n_classes))

    classes, in_query = np.append(stack.labels.code[:n_stood], posterior.argmax(axis=1)), stack.labels.code < 0
    misplaced = chance_misplaced(
        shifted, embedding, classes[at], in_query, reference.model.sizes, 1 - outliers.mean(), reference.unlike
    )
    model = replace(model, chance_misplaced=misplaced)
    model.allow_for_misplacing(posterior)

    candidates, candidate_of = report(points, at, found, classes, np.arange(len(classes)) < n_stood, known.n_classes)
    profile = reference.profile
    if model.n_classes > known.n_classes:
        shares = np.vstack([np.eye(model.n_classes)[classes[:n_stood]], posterior])[at]
        profile = _extend(profile, profile_classes(stack.X, shares, stack.weight, survey, threads))
    step, evidence = _weigh(model, known, X, posterior, candidates, threads)
    judged = (model, posterior, posterior[:0], outliers, None)
    return Outcome(*judged, candidates, candidate_of[n_stood:], [step], evidence, profile, 1, True)


def measure_unlike(reference: Reference, X: Floats, threads: Threads) -> float:
    """How far the furthest piece of the reference's own rows lies from rows that are drawn from its model."""
    model = _as_reference(reference.model, len(X))
    stack = _stack(reference, X, None, threads)[0]
    _, embedding = _embed_shared(stack, model._expect(stack.X)[1])
    pieces = find_pieces(embedding, stack.labels)[0]
    return max((piece.distance for piece in pieces if len(piece.rows) >= 2 * FEWEST_ROWS), default=0.0)


def _as_reference(model: Model, n_rows: int) -> Model:
    mixture = as_known(replace(model.mixture, owner=model.class_of))
    return replace(model, mixture=mixture, label_rate=np.zeros(model.n_classes), n_rows=n_rows, chance_misplaced=0.0)


def _stack(reference: Reference, X: Floats, groups: Ints | None, threads: Threads) -> tuple[Encoded, Ints, Blocks]:
    """Some rows of the reference, labeled, and then the query's rows to search, with no two copies among them.

    Each row's place is counted as if the whole query followed those of the reference."""
    model, size, none = reference.model, int(np.clip(len(X), *REFERENCE_ROWS)), np.zeros(len(X), dtype=np.int64)
    rows, classes = reference.rows or draw_rows(model, reference.profile, size)
    stood = pick_rows(order_rows(rows, model.columns, classes, threads), classes, size)
    searched = pick_rows(order_rows(X, model.columns, none, threads), none, MOST_SEARCHED)
    searched = searched[np.unique(find_units(X[searched]), return_index=True)[1]]
    labels = LabelCodes(np.append(classes[stood], none[searched] - 1), np.empty((0, model.n_classes)))
    stack = Encoded(np.vstack([rows[stood], X[searched]]), labels, np.ones(len(labels.code)), columns=model.columns)
    groups = None if groups is None else np.append(np.full(len(stood), groups.max() + 1), groups[searched])
    blocks = Blocks(np.arange(len(stack)), groups, (labels.code < 0).astype(np.int64), reference.unlike)
    return stack, np.append(np.arange(len(stood)), len(stood) + searched), blocks


def draw_rows(model: Model, profile: ClassProfile, size: int) -> tuple[Floats, Ints]:
    """Rows from the model, with enough of each class. Its tails and shared means give way to the classes' moments."""
    weight = model.mixture.weight / np.bincount(model.class_of, model.mixture.weight)[model.class_of] ** 0.5
    even = replace(model, mixture=replace(model.mixture, weight=weight))
    X, classes = simulate(even, max(size, 40 * model.n_classes), np.random.default_rng(0))
    plain = np.flatnonzero(np.isin(model.columns.family, ("continuous", "count")))
    floor = X[:, plain].min(axis=0)
    for code in range(model.n_classes):
        cells, mean, sd = np.ix_(classes == code, plain), profile.mean[code, plain], profile.sd[code, plain]
        values = X[cells].clip(mean - CLIP * sd, mean + CLIP * sd)
        matched = np.maximum(mean + sd * standardize(values, *column_moments(values)), floor)
        X[cells] = np.where(np.isnan(matched), X[cells], matched)
    return X, classes


def _keep_covariates(model: Model, n_declared: int) -> Model:
    """The model without a batch of its own finding. A query's unknown category counts as the first."""
    if model.adjustment is None or not n_declared:
        return replace(model, adjustment=None)
    shift, log_scale = (part[: 1 + n_declared] for part in (model.adjustment.shift, model.adjustment.log_scale))
    usual = model.adjustment.usual[:1, :n_declared]
    return replace(
        model, adjustment=replace(model.adjustment, shift=shift, log_scale=log_scale, usual=usual, found_batch="")
    )


def _shift_query(
    stack: Encoded, survey: Survey, model: Model, n_declared: int, threads: Threads
) -> tuple[Adjustment, Shifted | None]:
    """The model's adjustment, which the stack has had, followed by the query's shift and scale if it has any."""
    earlier = model.adjustment or no_effects(survey, n_declared)
    zeros: Floats = np.zeros((1, len(earlier.columns)))
    blank = replace(earlier, shift=zeros, log_scale=zeros)
    found = _estimate_shift(stack, survey, blank, model, threads) if zeros.size else None
    shift, log_scale = (zeros, zeros) if found is None else (found.own.shift[1:], found.own.log_scale[1:])
    adjustment = replace(
        earlier,
        shift=np.vstack([earlier.shift * np.exp(-log_scale), shift]),
        log_scale=np.vstack([earlier.log_scale, log_scale]),
        usual=np.append(earlier.usual, 1)[None],
        found_batch="query",
    )
    return adjustment, found


def _estimate_shift(
    stack: Encoded, survey: Survey, blank: Adjustment, model: Model, threads: Threads
) -> Shifted | None:
    """The query's shift and scale, unless the bulk of its rows are likelier as they are: as another mix of classes."""
    in_query = stack.labels.code < 0
    picked = pick_rows(np.arange(len(stack)), stack.labels.code, REFERENCE_ROWS[1])
    rows = Rows.read(stack, survey, blank, np.arange(len(stack)))
    rows.z[:, np.isnan(rows.z[in_query]).all(axis=0)] = np.nan
    guess = partial(estimate, rows.take(picked), in_query[picked, None].astype(float), blank)
    if (found := find_shift(rows, guess, is_query=True)) is None:
        return None
    (own, groups), X = found, stack.X[picked[in_query[picked]]]
    own, batch = _keep_above_floor(own, stack.X[in_query], model), np.ones((len(X), 1))
    gain = model.log_density(own.remove(X, batch), threads) + own.jacobian(X, batch) - model.log_density(X, threads)
    if np.mean(gain > 0) < SERVED:
        return None
    outliers = replace(model, ensemble=None, factors=None).judge(X, threads).outlier  # the mixture alone finds them
    return Shifted(own, groups, outliers.sum() / (len(X) + 1))  # never all, which would tie


def _keep_above_floor(own: Adjustment, X: Floats, model: Model) -> Adjustment:
    """The query's shift and scale, turned about its median where they would take it below a skewed column's floor.

    A root or a logarithm is steep there, and would make a far clump of such values."""
    columns, floor = model.columns, np.full(X.shape[1], -np.inf)
    is_skewed = np.isin(model.transformation.transform, (ROOT, LOG))
    floor[columns.numeric[is_skewed]] = (columns.low * columns.scale + columns.center)[is_skewed]
    values, floor = X.take(own.columns, axis=1), floor[own.columns] - own.center
    low, middle = quantiles(np.where(is_at(values, own.point), np.nan, values - own.center), [0, 0.5])
    slope, shift = np.exp(-own.log_scale[1]), own.shift[1].copy()
    image = middle * slope - shift
    for at in np.flatnonzero((low * slope - shift < floor) & (low < middle) & (floor < image)):
        slope[at] = (image[at] - floor[at]) / (middle[at] - low[at])
        shift[at] = middle[at] * slope[at] - image[at]
    return replace(own, shift=np.vstack([own.shift[0], shift]), log_scale=np.vstack([own.log_scale[0], -np.log(slope)]))


def _embed_shared(stack: Encoded, fit: Fit) -> tuple[Floats, Embedding]:
    """The rows' coordinates, and their embedding on those that the query has."""
    points = stack.points(fit.problem.transformation.transform, stack.coordinates())
    is_shared = ~np.isnan(points[stack.labels.code < 0]).all(axis=0)
    return points, embed(complete(points.compress(is_shared, axis=1), fit.component))[0]


def _extend(profile: ClassProfile, wider: ClassProfile) -> ClassProfile:
    """The reference's description of its own classes, and then that of the new ones."""
    pairs = zip(vars(profile).values(), vars(wider).values(), strict=True)
    return ClassProfile(*(np.vstack([old, new[len(old) :]]) for old, new in pairs))


def _weigh(
    model: Model, known: Model, X: Floats, posterior: Floats, candidates: Candidates, threads: Threads
) -> tuple[Step, Evidence]:
    """The likelihood of the adjusted query, in which only what was fitted to it counts as a parameter."""
    columns, moved, n_new = model.columns, model.adjustment, model.n_classes - known.n_classes
    class_df = 2 * len(columns.numeric) + len(columns.level_value) - len(columns.discrete) + 1
    df = n_new * class_df + (0 if moved is None else int(np.count_nonzero([moved.shift[-1], moved.log_scale[-1]])))
    loglik, gain = float(model.log_density(X, threads).sum()), np.full(n_new, np.nan)
    if n_new == 1:
        gain[0] = 2 * (loglik - known.log_density(X, threads).sum()) - class_df * np.log(len(X))
    bic, entropy = df * np.log(len(X)) - 2 * loglik, -np.log(posterior.max(axis=1)).sum()
    step = Step(model.n_classes, len(model.class_of), loglik, df, bic, bic + 2 * entropy, len(X), True)
    new, chance = slice(n_new), np.full(n_new, np.nan)
    return step, Evidence(candidates.size[new], gain, chance, candidates.nearest[new], candidates.distance[new])
