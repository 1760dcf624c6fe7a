"""From a table and its labels to a fitted mixture: the steps in order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ssmbc._data.numeric.columns import encode, survey_columns
from ssmbc._data.numeric.copies import distinct_rows
from ssmbc._data.numeric.relations import find_relations
from ssmbc._describe.profile import ClassProfile, profile_classes
from ssmbc._methods.mixture.boundary import fit_boundary
from ssmbc._methods.mixture.evidence import Evidence, gather_evidence
from ssmbc._methods.mixture.model.em import Rules, Space
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.table import Labels, Table
from ssmbc._methods.mixture.naming import find_core
from ssmbc._methods.mixture.search.choose import Step, choose_fit, classes_of
from ssmbc._methods.mixture.search.greedy import Settings
from ssmbc._methods.mixture.search.large import spread_rows
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

THESIS_SLACK = 100  # the thesis model's theta and lambda creep along a ridge long after the classes have settled


@dataclass(frozen=True)
class Options:
    """The estimator's parameters, checked. The number of new classes lies from ``fewest_new`` to ``most_new``."""

    model: str
    search: str
    fewest_new: int
    most_new: int
    max_iter: int
    tol: float
    n_candidates: int
    families: Mapping[int, str]


@dataclass(frozen=True)
class Outcome:
    """A fitted model, and what it says of the rows that it was fitted to."""

    model: Model
    posterior: Floats
    questioned: Floats  # the posteriors of the labeled rows, if a label can be wrong
    outliers: Bools
    path: list[Step]
    evidence: Evidence
    profile: ClassProfile
    n_iter: int
    converged: bool


def fit_mixture(
    X: Floats,
    labels: Labels,
    weight: Floats,
    options: Options,
    rng: np.random.Generator,
    threads: Threads,
    tick: Callable[[], object],
) -> Outcome:
    """Fit the model. ``tick`` is called after each step of the search."""
    adaptive = options.model == "auto"
    kept, kept_labels, kept_weight, row_labels, n_distinct = _rows_to_fit(X, labels, weight, options)
    values = X[kept]
    survey = survey_columns(values, options.families, adaptive, threads)
    relations = find_relations(values, survey, adaptive)
    table = Table(values, encode(survey, relations.target), kept_labels, kept_weight)
    searched = spread_rows(np.minimum(table.labels.code, labels.n_classes) + 1, rng)
    sample = table.sample(searched)
    settings = _settings(options, labels.n_classes, max(n_distinct / table.total_weight, 1), threads, tick)
    fit, path, finished = choose_fit(table, sample, settings)

    class_of = classes_of(fit, adaptive)
    rate, boundary, drawn = fit.mixture.rate * fit.space.rules.model_labels, None, None
    if adaptive:
        space = Space(sample, sample.project(fit.space.view, threads), fit.space.rules, threads)
        drawn = fit_boundary(space.resume(fit.mixture, 0))
    if drawn is not None:  # a mixture that misplaces the known classes has their label rates wrong too
        boundary, rate = drawn.boundary, np.full_like(rate, np.median(rate))
    core = find_core(fit, class_of)
    model = Model(table.columns, relations, fit.space.view, fit.mixture, class_of, core, rate, boundary, len(table))
    posterior, outliers = model.judge(X, threads)
    if drawn is not None:
        posterior[np.arange(len(X))[kept][searched[drawn.rows]]] = drawn.held_out
    labeled = np.flatnonzero(labels.code >= 0)
    questioned = model.question(posterior[labeled], labels.take(labeled).shares())
    model.condition(posterior, row_labels)

    sizes = np.bincount(posterior.argmax(axis=1), minlength=model.n_classes)
    order = np.append(
        np.arange(labels.n_classes), labels.n_classes + np.argsort(-sizes[labels.n_classes :], kind="stable")
    )
    model = replace(model, class_of=np.argsort(order)[class_of], boundary=boundary and boundary.take(order))
    posterior, questioned = posterior.take(order, axis=1), questioned.take(order, axis=1)
    evidence = gather_evidence(fit, model.class_of, sizes[order])
    n_iter, converged = fit.n_iter, fit.converged and finished
    del fit  # the profile needs as much memory again
    profile = profile_classes(values, posterior[kept], kept_weight, survey, threads)
    return Outcome(model, posterior, questioned, outliers, path, evidence, profile, n_iter, converged)


def _rows_to_fit(
    X: Floats, labels: Labels, weight: Floats, options: Options
) -> tuple[Ints | slice, Labels, Floats, Labels, int]:
    """The rows that are evidence, their labels and weights, every row's label once copies have shared theirs, and the
    number of distinct rows of any weight."""
    copies = distinct_rows(X, labels.code, labels.n_classes + options.fewest_new) if options.model == "auto" else None
    if copies is None:
        kept = slice(None) if weight.all() else np.flatnonzero(weight)
        return kept, labels.take(kept), weight[kept], labels, len(X)
    first, position = copies
    shares, total = np.zeros((len(first), labels.n_classes)), np.bincount(position, weight)
    np.add.at(shares, position, labels.shares() * weight[:, None])
    own = labels.shares()
    row_labels = Labels.from_shares(np.where(own.any(axis=1, keepdims=True), own, shares[position]))
    mean_weight = (total / np.bincount(position))[total > 0]
    return first[total > 0], Labels.from_shares(shares[total > 0]), mean_weight, row_labels, len(first)


def _settings(
    options: Options, n_known: int, rows_per_weight: float, threads: Threads, tick: Callable[[], object]
) -> Settings:
    adaptive = options.model == "auto"
    rules = Rules(
        thesis=options.model == "thesis",
        tol=options.tol * (THESIS_SLACK if options.model == "thesis" else 1),
        model_labels=adaptive and n_known > 0,
        reassign=adaptive,
        allow_new=options.most_new > 0,
        fewest_new=options.fewest_new,
    )
    most = np.iinfo(np.int32).max if adaptive and options.search == "auto" else n_known + options.most_new
    return Settings(
        rules=rules,
        adaptive=adaptive,
        as_published=options.search == "thesis",
        max_iter=options.max_iter,
        n_candidates=options.n_candidates,
        most_components=most,
        most_new=options.most_new,
        rows_per_weight=rows_per_weight,
        threads=threads,
        tick=tick,
    )
