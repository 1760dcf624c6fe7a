"""A fit under a hierarchy, or after an earlier one. It is an ordinary fit, to other labels and under other names."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ssmbc._data import Labels, Markers, ModelData
from ssmbc._data.further_labels import read_further_labels
from ssmbc._describe.misfit import measure_distances
from ssmbc._methods.common.names import ClassNames
from ssmbc._methods.common.resample import DISSOLVED, jaccard_indices, match_classes
from ssmbc._methods.common.rows import RowsInMemory
from ssmbc._methods.curation.labeling import add_labels, adopt_labels, list_names_in_use
from ssmbc._methods.curation.model import describe
from ssmbc._methods.curation.placing import AGREEMENT, find_parent
from ssmbc._methods.curation.state import Curation, Part, PartRows
from ssmbc._methods.curation.training import Earlier, allowed_parts, training_data, with_more_classes
from ssmbc._saving import Omitted
from ssmbc._typing import Floats, Ints

Fitter = Callable[[Any, ModelData], RowsInMemory]  # fits an estimator to the data, and returns their rows


def update(fitted: RowsInMemory, curation: Curation, labels: Any, unlabeled: Markers) -> tuple[RowsInMemory, Curation]:
    """As ``fit_curated``, for the rows of an earlier fit with the further ``labels`` of ``Results.update``."""
    data, given = fitted.data, curation.given_labels(fitted)
    further = read_further_labels(labels, data.index, list_names_in_use(curation.names), given, unlabeled)
    given, is_new = add_labels(given, further, curation.names)
    earlier = Earlier.of(curation, curation.part_rows(fitted), curation.description.profile)
    start = fitted.model.warm_start(data, fitted.assigned)

    def fit(estimator: Any, data: ModelData) -> RowsInMemory:
        data.require_weighted_classes()
        estimator.fit(data.X, data.labels.codes, **data.study, **start)
        return RowsInMemory(type(fitted.model)(estimator, data), data)

    data = replace(data, X=data.unadjusted, measured=None, labels=given)
    estimator = with_more_classes(fitted.model.estimator, curation.n_added)
    if isinstance(estimator.random_state, Omitted):  # a file holds no generator
        estimator.set_params(random_state=None)
    return fit_curated(fit, estimator, data, adopt_labels(earlier, given, is_new))


def fit_curated(fit: Fitter, estimator: Any, data: ModelData, earlier: Earlier) -> tuple[RowsInMemory, Curation]:
    """The rows of a copy of the ``estimator`` that was fitted to ``data``, and how its classes make the user's.

    The test of a new class sees only the labels of leaves, so a parent's label hides no new type. A labeled parent that
    has no known type, and whose rows no new class holds, gets a new class in a further fit."""
    given, tree = data.labels, earlier.names.hierarchy
    untyped: list[Part] = []
    while True:
        training, parts = training_data(data, earlier, untyped, estimator)
        fewest = len(parts) if earlier.parts else 1  # a first fit refuses a count that its labels exceed
        fitted = fit(with_more_classes(estimator, fewest=fewest), training)
        posterior = _without_pseudo_labels(fitted, given, parts)
        parts = _place_parts(parts, posterior, given, earlier.names)
        lacking = _find_lacking_parents(
            parts, len(training.labels.classes), posterior.argmax(axis=1), given, earlier.names
        )
        if not lacking:
            break
        deepest = [name for name in lacking if tree.covers([name], lacking).sum() == 1]
        untyped += [Part(None, name) for name in deepest]

    parts = _return_decided(parts, posterior.argmax(axis=1), earlier)
    posterior = _condition(posterior, fitted, given, parts, earlier.names)
    rows = PartRows(posterior.argmax(axis=1), posterior)
    names, parts = _name_parts(parts, rows.part, earlier)
    curation = replace(Curation.none(names, fitted), parts=tuple(parts), labels=given, rows=rows)
    curation = replace(curation, lead_parents=_place_leads(fitted, rows.part, parts, given, names))
    return fitted, replace(curation, description=describe(curation, fitted))


def _without_pseudo_labels(fitted: RowsInMemory, given: Labels, parts: list[Part]) -> Floats:
    """The estimator's posterior, but that of the features alone wherever it was told more than the user has said."""
    data, posterior = fitted.data, fitted.model.posterior().astype(float)
    names = [part.name for part in parts]
    is_only_part = np.array([*(names.count(name) == 1 for name in given.classes), False])[given.codes]
    rows = np.flatnonzero((data.labels.codes >= 0) & ~is_only_part)
    if len(rows):
        covariates = None if data.covariates is None else data.covariates[rows]
        posterior[rows] = fitted.model.judge(data.unadjusted[rows], fitted.profile, covariates)[0]
        is_emptied = ~np.isin(data.labels.codes[rows], posterior.argmax(axis=1))  # such a part keeps those rows
        posterior[rows[is_emptied]] = np.eye(posterior.shape[1])[data.labels.codes[rows[is_emptied]]]
    return posterior


def _place_parts(known: list[Part], posterior: Floats, given: Labels, names: ClassNames) -> list[Part]:
    """All the estimator's parts, the new ones without a name. Those that have no parent yet get that of their rows."""
    part_of_row = posterior.argmax(axis=1)
    parts = [*known, *[Part(None)] * (posterior.shape[1] - len(known))]
    n_under = _count_under(part_of_row, parts, names)
    return [
        part._replace(parent=find_parent(part_of_row == at, given, n_under, names.hierarchy))
        if part.parent is None and (part.name is None or (part.is_decided and part.name not in names.hierarchy.names))
        else part
        for at, part in enumerate(parts)
    ]


def _return_decided(parts: list[Part], part_of_row: Ints, earlier: Earlier) -> list[Part]:
    """The parts, in which a new one that is only a named one over again belongs to that one's class.

    It lies mostly in a part that rests on a decision, or is much the same as one that took its rows' label."""
    returned, decided = list(parts), earlier.names.decided
    for at, former in enumerate(earlier.parts):
        if former.name in decided:
            was_member = earlier.rows.part == at
            sizes, shared = (np.bincount(rows, minlength=len(parts)) for rows in (part_of_row, part_of_row[was_member]))
            whole = sizes if former.is_decided else sizes + was_member.sum() - shared
            for same in np.flatnonzero(shared > DISSOLVED * whole):
                if parts[same].name is None:
                    returned[same] = former._replace(is_decided=True)
    return returned


def _place_leads(
    fitted: RowsInMemory, part_of_row: Ints, parts: list[Part], given: Labels, names: ClassNames
) -> list[Hashable | None]:
    table, candidate = fitted.model.candidates(), fitted.model.candidate_of_row()
    leads = range(len(fitted.model.names.new), 0 if table is None else len(table))
    n_under = _count_under(part_of_row, parts, names)
    return [find_parent(candidate == at, given, n_under, names.hierarchy) for at in leads]


def _count_under(part_of_row: Ints, parts: list[Part], names: ClassNames) -> Ints:
    sizes = np.bincount(part_of_row, minlength=len(parts))
    return allowed_parts(names.hierarchy.parents, parts, names.hierarchy) @ sizes


def _find_lacking_parents(
    parts: list[Part], n_known: int, part_of_row: Ints, given: Labels, names: ClassNames
) -> list[Hashable]:
    """The labels under which no known part lies, and whose rows are not in new parts under them either."""
    allowed = allowed_parts(given.classes, parts, names.hierarchy)
    lacking = []
    for code in np.flatnonzero(~allowed[:, :n_known].any(axis=1)):
        is_held = allowed[code, part_of_row[given.codes == code]]
        if len(is_held) and is_held.mean() < AGREEMENT:
            lacking.append(given.classes[code])
    return lacking


def _condition(posterior: Floats, fitted: RowsInMemory, given: Labels, parts: list[Part], names: ClassNames) -> Floats:
    """The posterior, changed in place, given the labels.

    A row that a hard method has put where its label does not allow goes to the nearest part that it does allow."""
    allowed = allowed_parts(given.classes, parts, names.hierarchy, new=[None])
    rows = np.flatnonzero(given.codes >= 0)
    allowed = allowed[given.codes[rows]]
    kept = posterior[rows] * allowed
    stray = np.flatnonzero(~kept.any(axis=1))
    distances = np.where(allowed[stray], measure_distances(fitted.data.X[rows[stray]], fitted.profile), np.nan)
    kept[stray, np.nanargmin(distances, axis=1)] = 1
    posterior[rows] = kept / kept.sum(axis=1, keepdims=True)
    return posterior


def _name_parts(parts: list[Part], part_of_row: Ints, earlier: Earlier) -> tuple[ClassNames, list[Part]]:
    """The classes, and the parts with their names. A new class that is much like an earlier one has that one's name."""
    old = earlier.names
    known = list(dict.fromkeys(part.name for part in parts if part.name is not None))
    known = [*(name for name in old.known if name in known), *(name for name in known if name not in old.known)]
    sizes = np.bincount(part_of_row, minlength=len(parts))
    new = sorted((at for at, part in enumerate(parts) if part.name is None), key=lambda at: -sizes[at])
    former = [at for at, part in enumerate(earlier.parts) if part.name in old.new]

    name_of = {}
    if former:
        overlap = jaccard_indices(part_of_row, earlier.rows.part, len(parts), len(earlier.parts))
        match, jaccard = match_classes(overlap[np.ix_(new, former)], n_known=0)
        name_of = {new[at]: earlier.parts[former[match[at]]].name for at in np.flatnonzero(jaccard > DISSOLVED)}
    persisting = [name for name in old.new if name in name_of.values()]
    names = replace(old, known=known, new=persisting).with_new(len(new) - len(persisting))
    name_of |= zip((at for at in new if at not in name_of), names.new[len(persisting) :], strict=True)

    parts = [part._replace(name=name_of.get(at, part.name)) for at, part in enumerate(parts)]
    places = {
        part.name: part.parent for part in parts if part.name in names.new or part.name not in old.hierarchy.names
    }
    return replace(names, hierarchy=old.hierarchy.with_children(places)), parts
