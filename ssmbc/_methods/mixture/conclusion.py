"""From the classes that were found to a model, and to what it says of each row of the table."""

import numpy as np

from ssmbc._adjust.adjustment import Adjustment
from ssmbc._adjust.leads import add_batch_leads
from ssmbc._data.dataset import Dataset
from ssmbc._data.encoded import Encoded
from ssmbc._data.preparing import Prepared
from ssmbc._describe.profile import profile_classes
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.coverage import detectable_in_table
from ssmbc._discovery.report import report
from ssmbc._methods.mixture.classes import FoundClasses
from ssmbc._methods.mixture.evidence import gather_evidence
from ssmbc._methods.mixture.held_out import Validation, validate
from ssmbc._methods.mixture.model.em import classes_of, relevant_coordinates
from ssmbc._methods.mixture.model.fitted import Model, find_core
from ssmbc._methods.mixture.outcome import Outcome, order_by_size
from ssmbc._methods.mixture.search.path import end_path
from ssmbc._typing import Floats, Ints


def conclude(prepared: Prepared, adjustment: Adjustment | None, found: FoundClasses, searched: Ints) -> Outcome:
    """The outcome for the whole table, given the classes that were found among the ``searched`` rows of its data."""
    fit, data, table, threads = found.fit, prepared.data, prepared.table, found.fit.problem.threads
    sample = data if len(searched) == len(data) else data.take(searched)
    sample_rows, n_known = prepared.rows[searched], data.labels.n_classes

    used = relevant_coordinates(sample, fit)
    points = sample.points(fit.problem.transformation.transform, used)
    validation = None
    if found.training_labels is not None and classes_of(fit.mixture).max() > 0:
        validation = validate(found, found.training_labels, sample, points, used)
    model = _build_model(prepared, adjustment, found, sample, validation)

    posterior, outliers, _ = model.judge(table.X, threads)
    held_out = None if validation is None else _hold_out(validation, sample_rows, table, posterior)
    questioned = model.question(posterior[table.labeled], table.labels.take(table.labeled).shares())
    model.condition(posterior, prepared.shared_labels)
    _keep_classes(posterior, sample_rows, found.candidates, n_known)

    classes = posterior.argmax(axis=1)
    weighed = add_batch_leads(found.candidates, sample, classes[sample_rows], adjustment)
    candidates, candidate_of = report(points, sample_rows, weighed, classes, table.labeled, n_known)
    outcome = Outcome(
        model=model,
        posterior=posterior,
        questioned=questioned,
        outliers=outliers,
        held_out=held_out if data.groups is None else None,  # its folds split the groups
        candidates=candidates,
        candidate_of=candidate_of,
        path=end_path(found.path, fit),
        evidence=gather_evidence(fit, candidates, classes[prepared.rows], data.labels.totals(), found.bic_without),
        profile=profile_classes(data.X, posterior[prepared.rows], data.weight, prepared.survey, threads),
        n_iter=fit.n_iter,
        converged=fit.converged,
        detectable_size=_detectable_size(prepared, found, classes[prepared.rows], searched),
        labels_are_random=found.labels_are_random,
    )
    return order_by_size(outcome)


def _build_model(
    prepared: Prepared, adjustment: Adjustment | None, found: FoundClasses, sample: Encoded, valid: Validation | None
) -> Model:
    """The mixture, with whatever the held-out labels have added to it."""
    fit, class_of = found.fit, classes_of(found.fit.mixture)
    return Model(
        columns=sample.columns,
        relations=prepared.relations,
        transformation=fit.problem.transformation,
        mixture=fit.mixture,
        is_thesis=fit.problem.rules.thesis,
        class_of=class_of,
        core=find_core(fit, class_of),
        n_rows=prepared.data.blocks.units.max() + 1,
        adjustment=adjustment,
        ensemble=None if valid is None else valid.ensemble,
        factors=None if valid is None else valid.factors,
    )


def _hold_out(validation: Validation, sample_rows: Ints, table: Dataset, posterior: Floats) -> Ints:
    """Each labeled row's class without its label, or -1. The rows that trained an ensemble get that ``posterior``."""
    rows, held_out = sample_rows[validation.rows], np.full(len(table), -1)
    held_out[rows] = np.where(table.labeled[rows], validation.held_out.argmax(axis=1), -1)
    if validation.ensemble is not None:
        posterior[rows] = validation.held_out
    return held_out


def _keep_classes(posterior: Floats, sample_rows: Ints, candidates: list[Candidate], n_known: int) -> None:
    """A class that was asked for against the evidence may be no row's best. Then it keeps the rows that it had.

    That can leave another class with none. A tie counts for neither, since the classes have yet to be put in order."""
    codes = np.arange(n_known, posterior.shape[1])
    for _ in codes:
        best, last = posterior.argmax(axis=1), posterior.shape[1] - 1 - posterior[:, ::-1].argmax(axis=1)
        if not len(empty := np.setdiff1d(codes, best[best == last])):
            return
        for new in empty:
            rows = sample_rows[candidates[new - n_known].rows]
            posterior[rows] = 0.49 * posterior[rows] + 0.51 * np.eye(posterior.shape[1])[new]  # a bare majority


def _detectable_size(prepared: Prepared, found: FoundClasses, classes: Ints, searched: Ints) -> float:
    """In rows of the table. ``classes`` and ``searched`` speak of its data, which has a row for each set of copies."""
    data = prepared.data
    codes, is_new = np.where(data.labeled, classes, -1), classes >= data.labels.n_classes
    size = detectable_in_table(codes, is_new, searched, searched[found.representatives], data.groups, found.alpha)
    return float(np.round(size * len(prepared.table) / len(data)))
