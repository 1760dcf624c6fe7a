"""Columns that only repeat others, and so are no extra evidence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ssmbc._data.numeric.columns import CENTER, FEW_VALUES, SCALE, SPREAD, Survey, row_blocks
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


class Fingerprints(NamedTuple):
    """Per column, over its tame and scaled values."""

    n: Floats
    mean: Floats
    norm: Floats  # of the centered values
    skew: Floats
    probes: Floats  # PROBES x columns: projections of the centered values, at a norm of one


class Slopes(NamedTuple):
    """Linear relations between scaled columns: a target is its shift, plus each of its slopes times the source."""

    target: Ints
    source: Ints
    slope: Floats
    shift: Floats  # per column of the table


@np.errstate(over="ignore", invalid="ignore")
def find_relations(X: Floats, survey: Survey, wanted: bool) -> Relations:
    """Return the columns that are another in other units or on another scale, or an exact linear combination."""
    center, scale = survey.facts[[CENTER, SCALE]]
    usable = np.flatnonzero(~np.isin(survey.family, ("constant", "categorical", SPREAD)))
    if not wanted or len(usable) < 2 or len(X) < FEW_VALUES:
        return Relations(center, usable[:0], usable[:0], np.empty(0))
    prints = _take_fingerprints(X, survey)
    usable = usable[prints.norm[usable] > 0]
    copies = _find_copies(X, survey, prints, usable)
    usable = usable[~np.isin(usable, copies.target)]
    combinations = _find_combinations(X, survey, prints, usable)
    usable = usable[~np.isin(usable, combinations.target)]
    curved, along = _find_curves(X, survey, prints, usable)

    # From scaled columns to the user's units.
    target = np.append(combinations.target, copies.target)
    source = np.append(combinations.source, copies.source)
    slope = np.append(combinations.slope, copies.slope) * scale[target] / scale[source]
    constant = center + (combinations.shift + copies.shift) * scale
    constant -= np.bincount(target, slope * center[source], len(center))
    if not len(curved):
        return Relations(constant, target, source, slope)
    constant[curved] = 0
    return Relations(
        constant,
        target=np.append(curved, target),
        source=np.append(along, source),
        slope=np.append(np.ones(len(curved)), slope),
        knots=np.array([_place_knots(X[:, pair]) for pair in np.column_stack([along, curved])]),
    )


def _take_fingerprints(X: Floats, survey: Survey) -> Fingerprints:
    """Return each column's moments and random projections, from one pass over the rows."""
    rng = np.random.default_rng(0)
    # The first probe is all ones, so its sums are the number of a column's values and their total.
    counts, totals = np.zeros((2, PROBES + 1, X.shape[1]))
    squares, cubes = np.zeros((2, X.shape[1]))
    for rows in row_blocks(*X.shape):
        z = survey.tame(X[rows])
        probes = rng.standard_normal((PROBES + 1, len(z)))
        probes[0] = 1
        counts += probes.sum(axis=1, keepdims=True)
        is_missing = np.isnan(z)
        if is_missing.any():
            z[is_missing] = 0
            counts -= probes @ is_missing.astype(float)
        totals += probes @ z
        squared = z * z
        squares += probes[0] @ squared
        cubes += np.einsum("ij,ij->j", squared, z)
    n = np.maximum(counts[0], 1)
    mean = totals[0] / n
    norm = np.sqrt(np.maximum(squares - n * mean**2, 0))
    divisor = np.where(norm > 0, norm, np.inf)
    skew = np.sqrt(n) * (cubes - 3 * mean * squares + 2 * n * mean**3) / divisor**3
    return Fingerprints(n, mean, norm, skew, probes=(totals[1:] - mean * counts[1:]) / divisor)


def _find_copies(X: Floats, survey: Survey, prints: Fingerprints, usable: Ints) -> Slopes:
    """Return each column that repeats another, as a multiple of the one of its set that is kept.

    The model is the same in any units, but its powers are for right skew and a point mass may depend on 0. So the
    kept one is an inflated one, then one that is not skewed to the left, then the first."""
    usable, group = _group_by_probes(prints.probes, usable)
    preferred = np.lexsort((usable, prints.skew[usable] < -EXACT, survey.family[usable] != "inflated", group))
    usable, group = usable[preferred], group[preferred]

    # Each group's first column is kept, and the others are compared with it. Those that differ try again.
    origin, sign = np.arange(X.shape[1]), np.ones(X.shape[1])
    while (is_later := np.diff(group, prepend=-1) == 0).any():
        first = usable[np.searchsorted(group, group[is_later])]
        usable, group = usable[is_later], group[is_later]
        correlation = _correlate(X, survey, prints, first, usable)
        is_copy = 2 * (1 - np.abs(correlation)) < EXACT**2  # the squared distance of two vectors of norm one
        origin[usable[is_copy]] = first[is_copy]
        sign[usable[is_copy]] = np.sign(correlation[is_copy])
        usable, group = usable[~is_copy], group[~is_copy]

    target = np.flatnonzero(origin != np.arange(len(origin)))
    source = origin[target]
    slope = sign[target] * prints.norm[target] / prints.norm[source]
    shift = np.zeros(len(origin))
    shift[target] = prints.mean[target] - slope * prints.mean[source]
    return Slopes(target, source, slope, shift)


def _group_by_probes(probes: Floats, columns: Ints) -> tuple[Ints, Ints]:
    """Return the ``columns`` in a new order, and a group for each that it shares with all of its copies."""
    reach = 8 * EXACT  # the probes of two copies differ by a normal with an sd under EXACT, so never by this much
    group = np.zeros(len(columns), dtype=np.int64)
    for probe in np.abs(probes):
        order = np.lexsort((probe[columns], group))
        columns, group = columns[order], group[order]
        group = np.cumsum((np.diff(group, prepend=-1) > 0) | (np.diff(probe[columns], prepend=0) > reach))
    return columns, group


def _correlate(X: Floats, survey: Survey, prints: Fingerprints, first: Ints, second: Ints) -> Floats:
    """Return the correlations of pairs of columns, with a missing value at its column's mean."""
    pairs = np.array([first, second])
    total = np.zeros(len(first))
    for rows in row_blocks(*X.shape):
        z = survey.tame(X[rows])[:, pairs] - prints.mean[pairs]
        total += np.nansum(z[:, 0] * z[:, 1], axis=0)
    return total / prints.norm[first] / prints.norm[second]


def _find_combinations(X: Floats, survey: Survey, prints: Fingerprints, usable: Ints) -> Slopes:
    """Return each column that others determine in the complete rows, as a combination of those.

    The relations are the null space of the correlation matrix. Of the columns in one, that with the most missing
    values goes, or else that with the largest standardized coefficient, which is the total if there is one."""
    shift = np.zeros(X.shape[1])
    none = Slopes(usable[:0], usable[:0], np.empty(0), shift)
    needed = 2 * max(len(usable), FEW_VALUES)  # complete rows, so that no relation holds by chance
    if not 1 < len(usable) <= MOST_COLUMNS or len(X) < needed:
        return none
    n_complete = 0
    total, n_off_center = np.zeros((2, len(usable)))
    products = np.zeros((len(usable), len(usable)))
    for rows in row_blocks(*X.shape):
        z = survey.tame(X[rows])
        if len(usable) < X.shape[1]:
            z = z.take(usable, axis=1)
        if prints.n[usable].min() < len(X):
            z = z[~np.isnan(z).any(axis=1)]
        ones = np.ones(len(z))
        n_complete += len(z)
        total += ones @ z
        n_off_center += ones @ (z != 0)
        products += z.T @ z
    if n_complete < needed:
        return none

    # Columns that leave their center in only a few rows are often combinations of one another by chance.
    mean = total / n_complete
    scatter = products - np.outer(total, mean)
    varies = (scatter.diagonal() > EXACT * products.diagonal()) & (n_off_center >= FEW_VALUES / 2)
    usable, mean, scatter = usable[varies], mean[varies], scatter[np.ix_(varies, varies)]
    spread = np.sqrt(scatter.diagonal())
    correlation = scatter / np.outer(spread, spread)
    if len(usable) < 2 or _is_positive_definite(correlation - EXACT**2 * np.eye(len(usable))):
        return none

    _, null = scipy.linalg.eigh(correlation, subset_by_value=(-np.inf, EXACT**2))
    n_missing = len(X) - prints.n[usable]
    last_of_equals = 1 + EXACT * np.arange(len(usable)) / len(usable)
    _, pivots = scipy.linalg.qr(null.T * (1 + n_missing) * last_of_equals, mode="r", pivoting=True)
    gone, kept = np.split(pivots, [null.shape[1]])
    slopes = -np.linalg.solve(null[gone].T, null[kept].T)
    slopes *= (np.abs(slopes) > EXACT) * spread[gone, None] / spread[kept]
    shift[usable[gone]] = mean[gone] - slopes @ mean[kept]
    target, source = np.nonzero(slopes)
    return Slopes(usable[gone[target]], usable[kept[source]], slopes[target, source], shift)


def _is_positive_definite(matrix: Floats) -> bool:
    """Whether a Cholesky factor exists, which takes far less time to find than the eigenvalues."""
    _, failed_at = scipy.linalg.lapack.dpotrf(matrix)
    return not failed_at


def _find_curves(X: Floats, survey: Survey, prints: Fingerprints, usable: Ints) -> tuple[Ints, Ints]:
    """Return each column that is a monotone function of another, and that one.

    The kept one has the fewest wild values, and then the most skew to the right, which the model's powers can undo."""
    usable = usable[np.isin(survey.family[usable], ("continuous", "count", "inflated"))]
    return find_curves(X, usable[np.lexsort((-prints.skew[usable], -prints.n[usable]))])


def _place_knots(pairs: Floats) -> Floats:
    """Return 2 x KNOTS points along the curve of two columns, evenly spaced among the first one's distinct values."""
    points = np.unique(pairs[~np.isnan(pairs[:, 0])], axis=0)
    ranks = np.linspace(0, len(points) - 1, KNOTS)
    return np.array([np.interp(ranks, np.arange(len(points)), side) for side in points.T])
