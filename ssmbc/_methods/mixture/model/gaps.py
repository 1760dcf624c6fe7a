"""Filling a row's gaps once for each component that it may be from, so that a classifier of whole rows can judge it:

P(class | seen) = sum over k of P(k | seen) P(class | seen, gaps = E[gaps | seen, k])."""

from typing import NamedTuple

import numpy as np

from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.transforms import undo_transforms
from ssmbc._methods.mixture.model.factors import Factors, fit_factors
from ssmbc._typing import Floats, Ints

# The mixture's part in P(k | seen). It sees spreads and tails that the factor model does not, but is far too sure of
# correlated columns. With less than half, it decides only where the factor model is in doubt.
MIXTURE_PART = 1 / 3
LEAST_CHANCE = 0.003  # of the likeliest component's: a less likely one fills no gap, which saves time


class Filled(NamedTuple):
    """Versions of some rows without their gaps."""

    rows: Ints  # whose version each is
    chance: Floats
    X: Floats  # for the mixture, which integrates a missing level out by itself
    points: Floats  # the coordinates that the factor model uses


def learn_gaps(data: Encoded, transform: Ints, component: Ints, n_components: int, also_used: Ints) -> Factors:
    """The factor model of rows in these components. It covers every column, and the coordinates ``also_used``."""
    used = np.union1d(data.coordinates(), also_used)
    return fit_factors(_read(data, transform, used), used, component, n_components)


def fill_gaps(factors: Factors, data: Encoded, transform: Ints, resp: Floats) -> Filled:
    """The likely versions of rows to which the mixture gives these probabilities of the components."""
    points = _read(data, transform, factors.used)
    chances, scores = factors.condition(points)
    chances = (1 - MIXTURE_PART) * chances + MIXTURE_PART * resp
    chances *= chances >= LEAST_CHANCE * chances.max(axis=1, keepdims=True)
    chances /= chances.sum(axis=1, keepdims=True)

    rows, component = np.nonzero(chances)
    points = np.where(np.isnan(points[rows]), factors.expect(component, scores[rows, component]), points[rows])

    X, columns = data.X[rows], data.columns
    plain, z = factors.used[factors.used < len(columns.numeric)], np.full((len(X), len(columns.numeric)), np.nan)
    z[:, plain] = points[:, : len(plain)]
    undo_transforms(z, transform, columns)
    given = X[:, columns.numeric]
    X[:, columns.numeric] = np.where(np.isnan(given), columns.center + columns.scale * z, given)
    return Filled(rows, chances[rows, component], X, points)


def _read(data: Encoded, transform: Ints, used: Ints) -> Floats:
    """The coordinates, and then the redundant columns, which tell of those that they repeat once these are missing."""
    return np.hstack([data.points(transform, used), data.X[:, data.columns.family == "redundant"]])
