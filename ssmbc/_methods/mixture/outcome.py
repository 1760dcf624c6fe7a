"""From the classes that were found to a model, and to what it says of each row."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.mix import unlabeled_shares
from ssmbc._describe.profile import ClassProfile, profile_classes
from ssmbc._discovery.blocks import Blocks
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.coverage import Coverage
from ssmbc._discovery.report import Candidates, report
from ssmbc._methods.mixture.classes import Named, classes_of
from ssmbc._methods.mixture.evidence import Evidence, Step, end_path, gather_evidence
from ssmbc._methods.mixture.held_out import Validated, validate
from ssmbc._methods.mixture.model.fitted import Model, find_core
from ssmbc._methods.mixture.model.points import choose_coordinates
from ssmbc._methods.mixture.model.sample import Sample
from ssmbc._methods.mixture.prepare import Prepared
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints


class Found(NamedTuple):
    """A fit with its classes, and the search that led there."""

    named: Named
    path: list[Step]
    bic_without: float | None  # of the fit without the new class, if there is just one


class Judged(NamedTuple):
    """A model, and what it says of every row."""

    model: Model
    posterior: Floats
    questioned: Floats  # the posteriors of the labeled rows, if a label can be wrong
    outliers: Bools
    held_out: Ints | None  # a labeled row's class without its label; -1 for a row that was not tried


@dataclass(frozen=True)
class Outcome:
    """All that a fit leaves. The first fields are those of ``Judged``."""

    model: Model
    posterior: Floats
    questioned: Floats
    outliers: Bools
    held_out: Ints | None
    candidates: Candidates
    candidate_of: Ints
    path: list[Step]
    evidence: Evidence
    profile: ClassProfile
    n_iter: int
    converged: bool
    coverage: Coverage = field(default_factory=Coverage)


def conclude(table: Prepared, found: Found, searched: Ints, sample: Sample) -> Outcome:
    """The outcome, given the ``sample`` that was searched, which is these rows of the table's."""
    fit, rows, n_known = found.named.fit, table.rows, table.labels.n_classes
    threads, in_sample, searched = fit.problem.threads, searched, np.arange(len(table.X))[rows.rows][searched]
    model, checked = _build_model(table, found.named, sample, table.blocks.take(in_sample))
    judged = _judge_rows(table, model, checked, searched, threads)
    _keep_classes(judged.posterior, searched, found.named.candidates, n_known)
    if table.blocks.groups is not None:  # its folds split the groups
        judged = judged._replace(held_out=None)
    judged, groups = _order_by_size(judged, found.named.candidates, n_known)

    classes = judged.posterior.argmax(axis=1)
    points = sample.points(fit.problem.transformation.transform, choose_coordinates(sample, fit))
    candidates, candidate_of = report(points, searched, groups, classes, table.labels.code >= 0, n_known)
    class_of, totals = judged.model.class_of, rows.labels.totals()
    evidence = gather_evidence(fit, class_of, candidates, classes[rows.rows], totals, found.bic_without)
    profile = profile_classes(table.sample.X, judged.posterior[rows.rows], rows.weight, table.survey, threads)
    path = end_path(found.path, fit)
    coverage = _measure_coverage(table, classes[rows.rows], in_sample, in_sample[found.named.representatives])
    return Outcome(*judged, candidates, candidate_of, path, evidence, profile, fit.n_iter, fit.converged, coverage)


def _measure_coverage(table: Prepared, classes: Ints, searched: Ints, tested: Ints) -> Coverage:
    """The arguments speak of the table's sample, which has one row for each set of copies."""
    labels = table.sample.labels
    codes = np.where(labels.code >= 0, classes, -1)
    coverage = Coverage.of(codes, classes >= labels.n_classes, searched, tested, table.blocks.groups)
    return coverage.times(len(table.X) / len(classes))


def _build_model(table: Prepared, named: Named, sample: Sample, blocks: Blocks) -> tuple[Model, Validated | None]:
    """The model, with an ensemble if its variant has one and held-out rows speak for it."""
    fit, checked, ensemble, factors = named.fit, None, None, None
    class_of, rate = classes_of(fit.mixture), fit.mixture.rate * fit.problem.rules.model_labels
    if named.anchors is not None and class_of.max() > 0:
        checked = validate(fit, sample, named.anchors, named.representatives, blocks)
        ensemble, factors = checked.ensemble, checked.factors
        if ensemble is not None and len(sample) == len(table.sample):
            rate = np.minimum(checked.rate[: len(rate)], 1 - 1e-6)
    core, n_units = find_core(fit, class_of), table.rows.units.max() + 1
    parts = (sample.columns, table.relations, fit.problem.transformation, fit.mixture)
    return Model(*parts, class_of, core, rate, ensemble, n_units, table.adjustment, factors), checked


def _judge_rows(table: Prepared, model: Model, checked: Validated | None, searched: Ints, threads: Threads) -> Judged:
    """The rows that trained the ensemble get what it says without them."""
    (posterior, outliers, _), labeled, held_out = model.judge(table.X, threads), table.labels.code >= 0, None
    if checked is not None:
        rows, held_out = searched[checked.rows], np.full(len(posterior), -1)
        held_out[rows] = np.where(labeled[rows], checked.held_out.argmax(axis=1), -1)
        if checked.ensemble is not None:
            posterior[rows] = checked.held_out
    questioned = model.question(posterior[labeled], table.labels.take(np.flatnonzero(labeled)).shares())
    if model.ensemble is not None and _has_bare_batch(table):  # the mixture's own rates would follow its quirks
        sizes = model.sizes[: table.labels.n_classes]
        model = replace(model, label_rate=1 - unlabeled_shares(posterior[~labeled], sizes))
    model.condition(posterior, table.rows.all_labels)
    return Judged(model, posterior, questioned, outliers, held_out)


def _has_bare_batch(table: Prepared) -> bool:
    """Whether the table has labels, and a batch without any."""
    batches, labeled = table.blocks.batches, table.sample.labels.code >= 0
    return batches is not None and bool(labeled.any()) and not np.bincount(batches, labeled).all()


def _keep_classes(posterior: Floats, searched: Ints, candidates: list[Candidate], n_known: int) -> None:
    """A class that was asked for against the evidence may be no row's best. Then it keeps the rows that it had."""
    for new in np.setdiff1d(np.arange(n_known, posterior.shape[1]), posterior.argmax(axis=1)):
        rows = searched[candidates[new - n_known].rows]
        posterior[rows] = (posterior[rows] + np.eye(posterior.shape[1])[new]) / 2


def _order_by_size(judged: Judged, candidates: list[Candidate], n_known: int) -> tuple[Judged, list[Candidate]]:
    """The same with the new classes from the largest down."""
    model, posterior, questioned, outliers, held_out = judged
    sizes = np.bincount(posterior.argmax(axis=1), minlength=model.n_classes)
    new = np.argsort(-sizes[n_known:], kind="stable")
    if (new == np.arange(len(new))).all():
        return judged, candidates
    rank = np.argsort(order := np.append(np.arange(n_known), n_known + new))
    model = replace(model, class_of=rank[model.class_of], ensemble=model.ensemble and model.ensemble.take(order))
    held_out = None if held_out is None else np.append(rank, -1)[held_out]
    judged = Judged(model, posterior.take(order, axis=1), questioned.take(order, axis=1), outliers, held_out)
    return judged, [candidates[number] for number in new] + candidates[len(new) :]
