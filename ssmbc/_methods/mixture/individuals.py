"""The parts of a mixture that could give an individual away, once it is saved without its rows."""

from collections.abc import Hashable, Sequence

import numpy as np

from ssmbc._data import ModelData
from ssmbc._data.units import SEVERAL, count_units
from ssmbc._discovery.boundary import Boundary
from ssmbc._methods.common.individuals import refuse, refuse_few_units
from ssmbc._methods.mixture.model.adjustment import find_batches
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._typing import Ints


def without_small_components(model: Model, n_units: Ints, classes: Sequence[Hashable]) -> Model:
    """The model less each component that is the mean of too few units. Raises if a class has no other."""
    largest = np.array([n_units[model.class_of == code].max() for code in range(model.n_classes)])
    refuse_few_units(largest, [f"the class {name!r}" for name in classes])
    return model.take(np.flatnonzero((n_units == 0) | (n_units >= SEVERAL)))


def refuse_unsafe_anchors(boundary: Boundary | None, units: Ints) -> None:
    """Raise for a boundary from an old file, whose anchors are rows (it has no axes) or may be rows of one unit."""
    if boundary is None or boundary.spans_units:
        return
    if not boundary.axes.size or np.bincount(units).max() > 1:
        refuse("an earlier version of ssmbc drew its boundary through single rows or their replicates. Fit it again")


def refuse_rare_conditions(data: ModelData, units: Ints) -> None:
    """Raise if a covariate has a category of one unit, whose effect is that unit's own values."""
    if (covariates := data.design.covariates) is None or data.covariates is None:
        return
    for position, term in enumerate(covariates.terms):
        categories, category = find_batches(data.covariates[:, np.equal(covariates.term_of_column, position)])
        if count_units(category, units, len(categories)).min() == 1:
            name = ":".join(str(covariates.factors[at].term.name) for at in term)
            refuse(f"the covariate {name} has a category of a single row or group. Merge it with another")
