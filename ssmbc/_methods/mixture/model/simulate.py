"""Drawing rows from a fitted mixture."""

import numpy as np

from ssmbc._data.numeric.transforms import NAMES
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.transformation import undo_transformation
from ssmbc._typing import Floats, Ints


def simulate(model: Model, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """``n`` complete rows in the user's units, and their classes."""
    shares = model.mixture.weight
    component = rng.choice(len(shares), n, p=shares / shares.sum())
    return simulate_components(model, component, rng), model.class_of[component]


def simulate_components(model: Model, component: Ints, rng: np.random.Generator) -> Floats:
    """A complete row from each of these components."""
    mixture, columns, relations, n = model.mixture, model.columns, model.relations, len(component)
    X = np.tile(relations.constant, (n, 1))
    X[:, columns.numeric] = _draw_numbers(model, component, rng)
    for d, j in enumerate(columns.discrete):
        levels = slice(columns.first_level[d], columns.first_level[d + 1])
        below = np.exp(mixture.log_level[:, levels]).cumsum(axis=1)[component, :-1]
        value = columns.level_value[levels][(rng.random((n, 1)) > below).sum(axis=1)]
        X[:, j] = np.where(np.isnan(value), X[:, j], value)
    if relations.noise is not None:
        X += relations.noise * rng.standard_normal(X.shape)
    relations.fill(X)
    return X


@np.errstate(over="ignore")
def _draw_numbers(model: Model, component: Ints, rng: np.random.Generator) -> Floats:
    mixture, columns = model.mixture, model.columns
    mean, var = mixture.mean[0, component], mixture.var[0, component]
    if model.is_thesis:
        relevant = rng.random(mean.shape) < mixture.rho[component]
        mean, var = np.where(relevant, [mean, var], [mixture.mean[1, component], mixture.var[1, component]])
    if np.isfinite(mixture.nu):
        var = var * mixture.nu / rng.chisquare(mixture.nu, (len(component), 1))
    z = undo_transformation(mean + np.sqrt(var) * rng.standard_normal(mean.shape), model.transformation, columns)
    rounded = columns.step > 0
    z[:, rounded] = np.round(z[:, rounded] / columns.step[rounded]) * columns.step[rounded]
    family, transform = columns.family[columns.numeric], np.take(NAMES, model.transformation.transform)
    bounded = np.isin(transform, ("square root", "log")) | (family != "continuous")
    lowest = np.where(bounded, columns.low, columns.fences[0])
    values, counts = np.clip(z, lowest, columns.fences[1]) * columns.scale + columns.center, family == "count"
    values[:, counts] = np.round(values[:, counts])
    return np.nan_to_num(values)  # an infinite value becomes the largest number
