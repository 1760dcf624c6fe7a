"""From a table and its labels to a fitted mixture: the steps in order."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ssmbc._data.numeric.columns import encode, survey_columns
from ssmbc._data.numeric.relations import find_relations
from ssmbc._describe.profile import ClassProfile, profile_classes
from ssmbc._discovery.geometry import complete, embed, evenly
from ssmbc._discovery.report import Candidates, report
from ssmbc._methods.mixture.classes import STAND_INS, Named, add_stand_ins, classes_of
from ssmbc._methods.mixture.evidence import Evidence, Step, gather_evidence, record_step
from ssmbc._methods.mixture.held_out import Validated, validate
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._methods.mixture.model.fitted import Model, find_core
from ssmbc._methods.mixture.model.points import choose_coordinates
from ssmbc._methods.mixture.model.sample import LabelCodes, Sample
from ssmbc._methods.mixture.rows import order_rows, weigh_rows
from ssmbc._methods.mixture.search.large import draw_sample, find_rare, lift
from ssmbc._methods.mixture.search.rounds import merit
from ssmbc._methods.mixture.variants import Diagonal, Options
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Outcome:
    """A fitted model, and what it says of the rows that it was fitted to."""

    model: Model
    posterior: Floats
    questioned: Floats  # the posteriors of the labeled rows, if a label can be wrong
    outliers: Bools
    held_out: Ints | None  # a labeled row's class without its label; -1 for a row that was not tried
    candidates: Candidates
    candidate_of: Ints
    path: list[Step]
    evidence: Evidence
    profile: ClassProfile
    n_iter: int
    converged: bool


def fit_mixture(
    X: Floats,
    labels: LabelCodes,
    weight: Floats,
    kind: type[Diagonal],
    options: Options,
    rng: np.random.Generator,
    threads: Threads,
    tick: Callable[[], object],
) -> Outcome:
    """Fit the model. ``tick`` is called after each step of the search."""
    rows = weigh_rows(X, labels, weight, kind.is_robust)
    values, n_known = X[rows.rows], labels.n_classes
    survey = survey_columns(values, options.families, kind.is_robust, threads)
    relations = find_relations(values, survey, kind.is_robust)
    whole = Sample(values, encode(survey, relations.target), rows.labels, rows.weight)
    label = np.minimum(whole.labels.code, n_known)
    searched = draw_sample(order_rows(values, whole.columns, label, threads), label, rng)
    variant = kind(whole.take(searched), options, threads, tick)

    best, path = _search(variant)
    is_long, chosen = len(searched) < len(whole), next(at for at, step in enumerate(path) if step.selected)
    named = variant.name_classes(best, rows.units[searched])
    # The fit that max_new_classes=0 would give.
    can_tell = not (kind.makes_class or is_long) and n_known and classes_of(named.fit.mixture).max() == n_known
    bic_without = -2 * variant.finish(best).score if can_tell else None
    del best
    if is_long:
        named, searched = _carry_to_all(named, whole, searched, variant)
    fit, sample = named.fit, whole.take(searched) if is_long else variant.sample
    path[chosen] = path[chosen]._replace(selected=False)
    is_same = (final := record_step(fit)._replace(selected=True))[:2] == path[chosen][:2] and not is_long
    path[chosen : chosen + 1] = [final] if is_same else [path[chosen]]
    path += [final] * (not is_same)

    class_of, rate, checked = classes_of(fit.mixture), fit.mixture.rate * fit.space.rules.model_labels, None
    if named.anchors is not None and class_of.max() > 0:
        checked = validate(fit, sample, named.anchors, named.speakers)
        rate = rate if is_long or checked.boundary is None else np.minimum(checked.rate[:n_known], 1 - 1e-6)
    core, boundary = find_core(fit, class_of), checked and checked.boundary
    model = Model(
        whole.columns, relations, fit.space.view, fit.mixture, class_of, core, rate, boundary, rows.units.max() + 1
    )
    searched = np.arange(len(X))[rows.rows][searched]
    posterior, outliers = model.judge(X, threads)
    held_out = _use_held_out(posterior, searched, checked, labels)
    labeled = labels.code >= 0
    questioned = model.question(posterior[labeled], labels.take(labeled).shares())
    model.condition(posterior, rows.all_labels)
    _keep_classes(posterior, searched, named, n_known)

    classes = posterior.argmax(axis=1)
    sizes = np.bincount(classes, minlength=model.n_classes)
    order = np.append(np.arange(n_known), n_known + np.argsort(-sizes[n_known:], kind="stable"))
    rank = np.argsort(order)
    if (order != np.arange(len(order))).any():
        model = replace(model, class_of=rank[class_of], boundary=model.boundary and model.boundary.take(order))
        posterior, questioned, classes = posterior.take(order, axis=1), questioned.take(order, axis=1), rank[classes]
        held_out = held_out if held_out is None else np.append(rank, -1)[held_out]
    found = [named.candidates[new - n_known] for new in order[n_known:]] + named.candidates[len(order) - n_known :]
    points = sample.points(fit.space.view.transform, choose_coordinates(sample, fit))
    cloud = embed(complete(points, classes[searched]))[0]
    candidates, candidate_of = report(cloud, searched, found, classes, labeled, n_known)
    evidence = gather_evidence(fit, model.class_of, candidates, classes[rows.rows], rows.labels.totals(), bic_without)
    evidence = evidence._replace(size=candidates.size[: len(evidence.size)])
    n_iter, converged = fit.n_iter, fit.converged
    del fit, named, variant, sample  # the profile needs as much memory again
    profile = profile_classes(values, posterior[rows.rows], rows.weight, survey, threads)
    return Outcome(
        model,
        posterior,
        questioned,
        outliers,
        held_out,
        candidates,
        candidate_of,
        path,
        evidence,
        profile,
        n_iter,
        converged,
    )


def _search(variant: Diagonal) -> tuple[Fit, list[Step]]:
    """The best step that has the components that were asked for, and the path with that step selected."""
    steps = variant.steps()
    best, chosen = next(steps), 0
    path = [record_step(best, variant.makes_class)]
    for fit in steps:
        if merit(fit, variant) > merit(best, variant):
            best, chosen = fit, len(path)
        path.append(record_step(fit, variant.makes_class))
    path[chosen] = path[chosen]._replace(selected=True)
    return best, path


def _carry_to_all(named: Named, whole: Sample, searched: Ints, variant: Diagonal) -> tuple[Named, Ints]:
    """The fit to every row, with the rare classes that the sample missed; and the sample with some of their rows."""
    options, n_new = variant.options, sum(candidate.accepted for candidate in named.candidates)
    fit = lift(named.fit, whole, options.max_iter, variant.rules(options.tol).tol)
    candidates, anchors, speakers = list(named.candidates), named.anchors, np.arange(len(searched))[named.speakers]
    while n_new < options.wanted.most and (rare := find_rare(fit, whole, options.wanted)):
        fit, rows = rare[0].space.resume(rare[0].mixture, options.max_iter), np.setdiff1d(rare[1].rows, searched)
        added = len(searched) + np.arange(min(len(rows), STAND_INS))
        searched, speakers = np.append(searched, rows[evenly(len(rows), STAND_INS)]), np.append(speakers, added)
        members = np.flatnonzero(np.isin(searched, rare[1].rows))
        candidates.insert(n_new, rare[1]._replace(rows=members))
        if anchors is not None:
            code = np.append(anchors.code, np.full(len(added), -1))
            code[members] = -1
            anchors = add_stand_ins(
                LabelCodes(code, anchors.soft if anchors.n_classes else np.empty((0, 1))), [members]
            )
        n_new += 1
        variant.tick()
    return Named(fit, candidates, anchors, speakers), searched


def _use_held_out(posterior: Floats, searched: Ints, checked: Validated | None, labels: LabelCodes) -> Ints | None:
    """Give the rows that trained the boundary what it says without them. Returns that class for the labeled ones."""
    if checked is None:
        return None
    rows, held_out = searched[checked.rows], np.full(len(posterior), -1)
    held_out[rows] = np.where(labels.code[rows] >= 0, checked.held_out.argmax(axis=1), -1)
    if checked.boundary is not None:
        posterior[rows] = checked.held_out
    return held_out


def _keep_classes(posterior: Floats, searched: Ints, named: Named, n_known: int) -> None:
    """A class that was asked for against the evidence may be no row's best. Then it keeps the rows that it was given."""
    classes = posterior.argmax(axis=1)
    for new in np.setdiff1d(np.arange(n_known, posterior.shape[1]), classes):
        rows = searched[named.candidates[new - n_known].rows]
        posterior[rows] = (posterior[rows] + np.eye(posterior.shape[1])[new]) / 2
