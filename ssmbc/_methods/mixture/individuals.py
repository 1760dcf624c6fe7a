"""The parts of a mixture that could give an individual away, once it is saved without its rows."""

from dataclasses import replace

import numpy as np

from ssmbc._adjust.adjustment import find_batches
from ssmbc._classify.ensemble import Ensemble
from ssmbc._data import ModelData
from ssmbc._data.numeric.columns import Columns
from ssmbc._data.units import SEVERAL
from ssmbc._methods.common.individuals import Individuals, refuse
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._typing import Ints


def without_small_components(model: Model, counts: Ints) -> Model:
    """The model less each component of too few individuals. A count of 0 says that it is not of these rows."""
    kept = model.take(np.flatnonzero((counts == 0) | (counts >= SEVERAL)))
    return kept if kept.core.any() else replace(kept, core=~kept.core)


def without_rare_values(model: Model, individuals: Individuals) -> Columns:
    """The columns, where a flag's or a scale's level of one individual has a value that follows from the others.

    That is between its neighbors, or a usual step past the last one. So the levels keep their order."""
    columns, values = model.columns, model.columns.level_value.copy()
    for d in np.flatnonzero(columns.is_graded):
        levels = values[columns.first_level[d] : columns.first_level[d + 1]]
        features = np.full(len(levels), model.table_columns[columns.discrete[d]])
        shared = np.flatnonzero(individuals.count_at(features, levels) > 1)
        place = np.arange(len(levels))
        if not len(shared):
            levels[:] = place
        else:
            step = np.ptp(levels[shared]) / np.ptp(shared) if len(shared) > 1 else max(abs(levels[shared[0]]), 1)
            levels[:] = np.interp(place, shared, levels[shared]) + step * (place - place.clip(shared[0], shared[-1]))
    return replace(columns, level_value=values)


def refuse_unsafe_anchors(ensemble: Ensemble | None, individuals: Individuals) -> None:
    """Raise for an ensemble from an old file, whose anchors are rows (it has no axes) or may be rows of one unit."""
    if ensemble is None or ensemble.spans_units:
        return
    if not ensemble.axes.size or np.bincount(individuals.units).max() > 1:
        refuse("an earlier version of ssmbc drew its ensemble through single rows or their replicates. Fit it again")


def refuse_rare_conditions(data: ModelData, individuals: Individuals) -> None:
    """Raise if a covariate has a category of one unit, whose effect is that unit's own values."""
    covariates = data.design.covariates
    if covariates is None or data.covariates is None:
        return
    for position, term in enumerate(covariates.terms):
        columns = data.covariates[:, np.equal(covariates.term_of_column, position)]
        categories, category = find_batches(columns)
        counts = individuals.count(category, len(categories))
        if any(covariates.factors[at].levels is not None for at in term):  # a slope for each category, as in age:C(lab)
            rows, column = np.nonzero(columns)
            counts = np.append(counts, individuals.count(column, columns.shape[1], rows))
        if counts.min() == 1:
            name = ":".join(str(covariates.factors[at].term.name) for at in term)
            refuse(f"the covariate {name} has a category of a single row or group. Merge it with another")
