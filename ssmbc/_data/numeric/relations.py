"""Columns that only repeat others, and so are no extra evidence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ssmbc._data.numeric.columns import FEW_VALUES, Survey, row_blocks
from ssmbc._data.numeric.curves import find_curves
from ssmbc._typing import Floats, Ints

# A column within this share of its spread of a combination of others is that combination. It passes the errors of
# single precision; with more, a small but real difference between two columns is lost.
EXACT = 1e-5
MOST_COLUMNS = 500  # beyond plain copies, relations are sought among this many columns: the cost grows as the cube
KNOTS = 64  # of the broken line that stands for a curve: more follow it closer, and hold more of the rows' values
PROBES = 3  # random projections that pair columns up for comparison; their number changes only the time


@dataclass(frozen=True)
class Relations:
    """How to fill the columns that the mixture leaves out: a constant, plus slopes times other columns."""

    constant: Floats  # per column of the table
    target: Ints  # per slope; a column is filled before it serves as a source
    source: Ints
    slope: Floats
    knots: Floats | None = None  # curves x 2 x KNOTS: the first few sources pass through these broken lines
    noise: Floats | None = None  # per column of the table: the standard deviation of one that was screened out, or 0

    def fill(self, X: Floats) -> None:
        """Complete in place some rows that hold the constants, and the values of the columns that are modeled."""
        curves = iter(() if self.knots is None else self.knots)
        for target, source, slope in zip(self.target, self.source, self.slope, strict=True):
            knots = next(curves, None)
            X[:, target] += slope * (X[:, source] if knots is None else np.interp(X[:, source], *knots))


class Moments(NamedTuple):
    """Per column, over its tame and scaled values."""

    n: Floats
    mean: Floats
    norm: Floats  # of the centered values
    skew: Floats
    probes: Floats  # PROBES x columns: projections of the centered values, at a norm of one


class Links(NamedTuple):
    """Slopes between scaled columns, and the shift of each column of the table."""

    target: Ints
    source: Ints
    slope: Floats
    shift: Floats


@np.errstate(over="ignore", invalid="ignore")
def find_relations(X: Floats, survey: Survey, wanted: bool) -> Relations:
    """The columns that are another one in other units or on another scale, or an exact linear combination of others."""
    center, scale = survey.facts[:2]
    usable = np.flatnonzero((survey.family != "constant") & (survey.family != "categorical"))
    if not wanted or len(usable) < 2 or len(X) < FEW_VALUES:
        return Relations(center.copy(), usable[:0], usable[:0], np.empty(0))
    moments = _moments(X, survey)
    usable = usable[moments.norm[usable] > 0]
    copies = _copies(X, survey, moments, usable)
    sums = _combinations(X, survey, moments, usable := usable[~np.isin(usable, copies.target)])
    target, source = np.append(sums.target, copies.target), np.append(sums.source, copies.source)
    slope = np.append(sums.slope, copies.slope) * scale[target] / scale[source]
    constant = center + (sums.shift + copies.shift) * scale - np.bincount(target, slope * center[source], len(center))
    curved, along = _curves(X, survey, moments, usable[~np.isin(usable, sums.target)])
    constant[curved], slope = 0, np.append(np.ones(len(curved)), slope)
    knots = np.array([_knots(X[:, pair]) for pair in np.column_stack([along, curved])]) if len(curved) else None
    return Relations(constant, np.append(curved, target), np.append(along, source), slope, knots)


def _moments(X: Floats, survey: Survey) -> Moments:
    rng, sums = np.random.default_rng(0), np.zeros((2 * PROBES + 4, X.shape[1]))
    counts, totals, squares, cubes = np.split(sums, [PROBES + 1, -2, -1])
    for rows in row_blocks(*X.shape):
        z = survey.tame(X[rows])
        probes, missing = rng.standard_normal((PROBES + 1, len(z))), np.isnan(z)
        probes[0] = 1
        counts += probes.sum(axis=1, keepdims=True)
        if missing.any():
            z[missing] = 0
            counts -= probes @ missing.astype(float)
        totals += probes @ z
        squared = z * z
        squares += probes[0] @ squared
        cubes += np.einsum("ij,ij->j", squared, z)
    n = np.maximum(counts[0], 1)
    mean = totals[0] / n
    norm = np.sqrt(np.maximum(squares[0] - n * mean**2, 0))
    divisor = np.where(norm > 0, norm, np.inf)
    skew = np.sqrt(n) * (cubes[0] - 3 * mean * squares[0] + 2 * n * mean**3) / divisor**3
    return Moments(n, mean, norm, skew, (totals[1:] - mean * counts[1:]) / divisor)


def _copies(X: Floats, survey: Survey, moments: Moments, usable: Ints) -> Links:
    """Each column that repeats another, from the one of its set that is kept.

    The model is the same in any units, but its powers are for right skew and a point mass may depend on 0. So the
    kept one is an inflated one, then one that is not skewed to the left, then the first."""
    preferred = np.lexsort((moments.skew < -EXACT, survey.family != "inflated"))
    rank, group = np.argsort(preferred), np.zeros(len(usable), dtype=np.int64)
    for probe in np.abs(moments.probes):  # copies differ by a normal with an sd under EXACT
        order = np.lexsort((probe[usable], group))
        usable, group = usable[order], group[order]
        group = np.cumsum((np.diff(group, prepend=-1) > 0) | (np.diff(probe[usable], prepend=0) > 8 * EXACT))
    order = np.lexsort((rank[usable], group))
    usable, group = usable[order], group[order]
    origin, sign = np.arange(X.shape[1]), np.ones(X.shape[1])
    while (later := np.diff(group, prepend=-1) == 0).any():
        first, usable, group = usable[np.searchsorted(group, group[later])], usable[later], group[later]
        correlation = _correlations(X, survey, moments, first, usable)
        same = 2 * (1 - np.abs(correlation)) < EXACT**2
        origin[usable[same]], sign[usable[same]] = first[same], np.sign(correlation[same])
        usable, group = usable[~same], group[~same]
    target = np.flatnonzero(origin != np.arange(len(origin)))
    source, shift = origin[target], np.zeros(len(origin))
    slope = sign[target] * moments.norm[target] / moments.norm[source]
    shift[target] = moments.mean[target] - slope * moments.mean[source]
    return Links(target, source, slope, shift)


def _curves(X: Floats, survey: Survey, moments: Moments, usable: Ints) -> tuple[Ints, Ints]:
    """Each column that is a monotone function of another, and that one.

    The kept one has the fewest wild values, and then the most skew to the right, which the model's powers can undo."""
    usable = usable[np.isin(survey.family[usable], ("continuous", "count", "inflated"))]
    return find_curves(X, usable[np.lexsort((-moments.skew[usable], -moments.n[usable]))])


def _knots(pairs: Floats) -> Floats:
    """2 x KNOTS points along the curve of two columns, evenly spaced among the distinct values of the first."""
    points = np.unique(pairs[~np.isnan(pairs[:, 0])], axis=0)
    return np.array(
        [np.interp(np.linspace(0, len(points) - 1, KNOTS), np.arange(len(points)), side) for side in points.T]
    )


def _correlations(X: Floats, survey: Survey, moments: Moments, first: Ints, second: Ints) -> Floats:
    """Of pairs of columns, with a missing value at its column's mean."""
    total, both = np.zeros(len(first)), np.array([first, second])
    for rows in row_blocks(*X.shape):
        z = survey.tame(X[rows])[:, both] - moments.mean[both]
        total += np.nansum(z[:, 0] * z[:, 1], axis=0)
    return total / moments.norm[first] / moments.norm[second]


def _combinations(X: Floats, survey: Survey, moments: Moments, usable: Ints) -> Links:
    """Each column that others determine in the complete rows, from those.

    Of the columns in a relation, the one with the most missing values goes, or else the one with the largest
    standardized coefficient, which is the total if there is one."""
    shift = np.zeros(X.shape[1])
    none = Links(usable[:0], usable[:0], np.empty(0), shift)
    needed = 2 * max(len(usable), FEW_VALUES)  # complete rows, so that no relation holds by chance
    if not 1 < len(usable) <= MOST_COLUMNS or len(X) < needed:
        return none
    n, total, moved, gram = 0, np.zeros(len(usable)), np.zeros(len(usable)), np.zeros((len(usable), len(usable)))
    for rows in row_blocks(*X.shape):
        z = survey.tame(X[rows])
        z = z.take(usable, axis=1) if len(usable) < X.shape[1] else z
        ones = np.ones(len(z))
        if moments.n[usable].min() < len(X):
            z = z[complete := ~np.isnan(z).any(axis=1)]
            ones = ones[complete]
        n, total, moved, gram = n + len(z), total + ones @ z, moved + ones @ (z != 0), gram + z.T @ z
    if n < needed:
        return none
    mean, squares = total / n, gram.diagonal().copy()
    gram -= np.outer(total, mean)
    varied = np.flatnonzero((gram.diagonal() > EXACT * squares) & (2 * moved >= FEW_VALUES))
    usable, mean, spread = usable[varied], mean[varied], np.sqrt(gram.diagonal()[varied])
    correlation = gram[varied][:, varied] / np.outer(spread, spread)
    if len(usable) < 2 or not scipy.linalg.lapack.dpotrf(correlation - EXACT**2 * np.eye(len(usable)))[1]:
        return none
    null = scipy.linalg.eigh(correlation, subset_by_value=(-np.inf, EXACT**2))[1]
    last_of_equals = 1 + EXACT * np.arange(len(usable)) / len(usable)
    order = scipy.linalg.qr(null.T * (1 + len(X) - moments.n[usable]) * last_of_equals, mode="r", pivoting=True)[1]
    gone, kept = np.split(order, [null.shape[1]])
    slopes = -np.linalg.solve(null[gone].T, null[kept].T)
    slopes *= (np.abs(slopes) > EXACT) * spread[gone, None] / spread[kept]
    shift[usable[gone]] = mean[gone] - slopes @ mean[kept]
    target, source = np.nonzero(slopes)
    return Links(usable[gone[target]], usable[kept[source]], slopes[target, source], shift)
