"""What kind of values each column holds, and their encoding as scaled numbers and discrete levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssmbc._ext.em import _structure
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

FAMILIES = ("continuous", "count", "inflated", "binary", "categorical")
FEW_VALUES = 10  # a column with no more distinct values than this gets no transform
WILD_GAP = 5.0  # a wild value lies this many ranges beyond the rest of its column
POINT_ROWS = 5  # a point mass needs this many rows
POINT_SHARE = 0.05  # and, unless it is a far 0, this share of them
FARTHEST = 1e50  # scaled values stop here, so that their fourth powers are finite
ANCHOR_STEPS = 2  # a power is anchored this far below rounded values, so that it keeps their steps of like width
ARITHMETIC_ERROR = 1e-10  # relative to the gaps between a column's values
BLOCK_CELLS = 1 << 18


class Scaled(NamedTuple):
    """Some rows' numeric values, each row's log Jacobian, and whether it holds a wild value."""

    z: Floats
    jacobian: Floats
    wild: Bools


@dataclass(frozen=True)
class Columns:
    """The encoding of a table. An inflated column is both discrete (at its point or not) and numeric (if not)."""

    family: NDArray[np.str_]  # per column of the table
    numeric: Ints  # the table's column behind each numeric column; the next seven arrays follow it
    center: Floats
    scale: Floats
    low: Floats  # the least tame value, scaled
    origin: Floats  # how far below the center a power is anchored, scaled; NaN where no transform is allowed
    step: Floats  # the rounding step, scaled; 0 if none
    fences: Floats  # 2 x F, scaled: values beyond them are wild
    point: Floats  # an inflated column's repeated value, scaled; NaN for the others
    discrete: Ints  # the table's column behind each discrete column
    first_level: Ints  # offsets into level_value
    level_value: Floats  # an inflated column's levels are its point and NaN
    bend: float = 1.5  # the asinh and the square transforms are about straight within this many robust sd
    farthest: float = FARTHEST

    def scaled(self, X: Floats, keep_wild: bool = False) -> Scaled:
        """The numeric columns, centered and scaled. Wild values become NaN, unless ``keep_wild``."""
        facts = np.array([self.center, self.scale, np.log(self.scale), *self.fences, self.point])
        z, jacobian, wild = np.empty((len(X), len(self.numeric))), np.empty(len(X)), np.empty(len(X), dtype=np.uint8)
        _structure.scale_columns(X, self.numeric, facts, self.farthest, keep_wild, z, jacobian, wild)
        return Scaled(z, jacobian, wild.view(bool))

    def levels(self, X: Floats) -> NDArray[np.int32]:
        """Each discrete column's level, counted across all columns; -1 for a missing or unseen value."""
        out = np.empty((len(X), len(self.discrete)), dtype=np.int32)
        for d, source in enumerate(self.discrete):
            values, first = X[:, source], self.first_level[d]
            if self.family[source] == "inflated":
                j = np.searchsorted(self.numeric, source)
                level = ~_at_point(rescaled(values, self.center[j], self.scale[j]), self.point[j])
                seen = ~np.isnan(values)
            else:
                known = self.level_value[first : self.first_level[d + 1]]
                level = np.minimum(np.searchsorted(known, values), len(known) - 1)
                seen = known[level] == values
            out[:, d] = np.where(seen, first + level, -1)
        return out


@np.errstate(over="ignore")
def rescaled(values: Floats, center: Floats, scale: Floats) -> Floats:
    """A new array of ``values`` centered and scaled, and no farther out than FARTHEST."""
    z = values - center
    z /= scale
    return np.clip(z, -FARTHEST, FARTHEST, out=z)


def _at_point(z: Floats, point: float) -> Bools:
    return np.abs(z - point) <= 1e-9


@dataclass(frozen=True)
class Survey:
    """What the values of each column of a table look like."""

    family: NDArray[np.str_]
    facts: Floats  # by row, in the user's units: center, scale, low end, power origin, step, two fences, and point
    levels: dict[int, Floats]


def survey_columns(X: Floats, declared: Mapping[int, str], mixed: bool, threads: Threads) -> Survey:
    """Choose each column's family and scale. Unless ``mixed``, every column that varies is continuous."""
    width = max(1, BLOCK_CELLS // len(X), min(8, X.shape[1] // 8))
    blocks = threads.map(lambda start: _survey(X, start, start + width, declared, mixed), range(0, X.shape[1], width))
    family = np.concatenate([block[0] for block in blocks])
    facts = np.concatenate([block[1] for block in blocks], axis=1)
    values = {j: levels for block in blocks for j, levels in block[2].items()}
    return Survey(family, facts, values)


def encode(survey: Survey, redundant: Ints | None = None) -> Columns:
    """The encoding of the columns that vary, less the ``redundant`` ones."""
    family, facts, values = survey.family.copy(), survey.facts, survey.levels
    if redundant is not None:
        family[redundant] = "redundant"
    numeric = np.flatnonzero(np.isin(family, FAMILIES[:3]))
    discrete = np.flatnonzero(np.isin(family, FAMILIES[2:]))
    center, scale, low, origin, step, lower, upper, point = facts[:, numeric]
    return Columns(
        family=family,
        numeric=numeric,
        center=center,
        scale=scale,
        low=rescaled(low, center, scale),
        origin=origin / scale,
        step=step / scale,
        fences=rescaled(np.array([lower, upper]), center, scale),
        point=rescaled(point, center, scale),
        discrete=discrete,
        first_level=np.cumsum([0] + [len(values[j]) for j in discrete.tolist()], dtype=np.int64),
        level_value=np.concatenate([np.empty(0)] + [values[j] for j in discrete.tolist()]),
    )


@np.errstate(over="ignore")
def _survey(
    X: Floats, start: int, stop: int, declared: Mapping[int, str], mixed: bool
) -> tuple[NDArray[np.str_], Floats, dict[int, Floats]]:
    """For a block of columns: the families, the rows of `_describe` plus the point, and the levels."""
    ordered = np.empty((min(stop, X.shape[1]) - start, len(X)))
    for row in range(0, len(X), 1024):
        ordered[:, row : row + 1024] = X[row : row + 1024, start:stop].T
    ordered.sort(axis=1)
    n = np.full(len(ordered), len(X))
    gappy = np.isnan(ordered[:, -1])
    n[gappy] -= np.isnan(ordered[gappy]).sum(axis=1)
    family = np.full(len(ordered), "continuous", dtype="U11")
    step, point, many_valued = np.zeros(len(ordered)), np.full(len(ordered), np.nan), n > FEW_VALUES
    levels = {}
    special = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1) | (n < 2)
    special[[j - start for j in declared if start <= j < stop]] = True
    for i in np.flatnonzero(special).tolist():
        column = ordered[i, : n[i]]
        first = _first_of_ties(column, exact=declared.get(start + i) in ("binary", "categorical"))
        values, counts = column[first], np.diff(first, append=n[i])
        name = _family(values, counts, declared.get(start + i) if mixed else "continuous")
        family[i] = name
        if name in ("binary", "categorical"):
            levels[start + i] = values
        if name == "inflated":
            at = _point(values, counts)
            point[i] = values[at]
            levels[start + i] = np.array([point[i], np.nan])
            values, counts = np.delete(values, at), np.delete(counts, at)
        if mixed:
            counts = np.where(_far_ends(values), 1, counts)  # a code such as -999 is one wild value
        if counts.sum() < n[i]:
            n[i] = counts.sum()
            ordered[i, : n[i]] = np.repeat(values, counts)
        many_valued[i] = len(values) > FEW_VALUES
        if name == "count" and start + i in declared:
            step[i] = 1.0
        elif len(values) > 1 and len(values) < 0.9 * n[i]:
            step[i] = min(_step(values, counts), np.finfo(float).max / 4)
    return family, np.vstack([_describe(ordered, n, step, many_valued, mixed), point]), levels


def _first_of_ties(column: Floats, exact: bool) -> Ints:
    """Where each distinct value of a sorted column starts. Unless ``exact``, 0.1 + 0.2 is tied with 0.3."""
    gaps, blur = np.diff(column), 0.0
    if len(gaps) > 1 and not exact:
        # Neither one jump to a code such as 1e30 nor a few wild values may make the other gaps look like errors.
        tenth = len(column) // 10
        blur = ARITHMETIC_ERROR * min(np.partition(gaps, -2)[-2], column[-1 - tenth] - column[tenth])
        if column[-1] - column[0] <= 8 * np.finfo(float).eps * abs(column[0]):
            blur = np.inf
    return np.flatnonzero(np.append(True, gaps > blur)[: len(column)])


def _family(values: Floats, counts: Ints, declared: str | None) -> str:
    if len(values) < 2:
        return "constant"
    if len(values) == 2 and declared in (None, "inflated"):
        return "binary"
    if declared is not None:
        return declared
    if _spikes(counts).any() or _far_points(values, counts).any():
        return "inflated"
    gaps = np.diff(values)
    if (
        len(values) <= FEW_VALUES + 2
        and counts.sum() >= 5 * len(values)
        and np.quantile(gaps, 0.75) > 3 * np.quantile(gaps, 0.25)
    ):
        return "categorical"  # a few values on no even grid, such as a dilution series
    whole = values[0] >= 0 and len(values) < 0.9 * counts.sum() and (values == np.round(values)).all()
    return "count" if whole else "continuous"


def _is_common(counts: Ints) -> Bools:
    return counts >= max(POINT_ROWS, POINT_SHARE * counts.sum())


def _spikes(counts: Ints) -> Bools:
    """Which values are far more common than the rest: at most one, or two (a floor and a ceiling) among many."""
    rival = np.sort(counts)[-3 if len(counts) > FEW_VALUES else -2]
    return _is_common(counts) & (counts > 3 * rival + 2)


def _far_ends(values: Floats) -> Bools:
    """Which of the least and the greatest of the distinct values lie wildly far from the others."""
    far = np.zeros(len(values), dtype=bool)
    if len(values) > 4:
        reach = WILD_GAP * (values[-2] - values[1])
        far[[0, -1]] = values[1] - values[0] > reach, values[-1] - values[-2] > reach
    return far


def _far_points(values: Floats, counts: Ints) -> Bools:
    """The far values that may well mark a class, and not a failed measurement: the common ones, and a repeated 0."""
    return _far_ends(values) & (_is_common(counts) | ((values == 0) & (counts >= POINT_ROWS)))


def _point(values: Floats, counts: Ints) -> int:
    """Which value of an inflated column gets the point mass."""
    far = _far_points(values, counts)
    return int((counts * far if far.any() and not _spikes(counts).any() else counts).argmax())


def _step(values: Floats, counts: Ints) -> float:
    """The rounding step. A spike counts as rounded to the width that as many of its nearest neighbors span."""
    step = np.sort(np.diff(values))[(len(values) - 2) // 4]
    for spike in np.flatnonzero(_spikes(counts)) if len(values) > FEW_VALUES else ():
        others = np.repeat(np.delete(values, spike), np.delete(counts, spike))
        nearest = np.sort(np.abs(others - values[spike]))[: counts[spike]]
        step = max(step, nearest[-1] - nearest[0])
    return float(step)


def _describe(ordered: Floats, n: Ints, step: Floats, many_valued: Bools, guarded: bool) -> Floats:
    """Center, scale, low end, power origin, step and both fences, from the first n values of each sorted row."""

    def at(position: np.ndarray) -> Floats:
        return ordered[np.arange(len(n)), np.clip(np.round(position), 0, np.maximum(n - 1, 0)).astype(np.int64)]

    last = n - 1
    center, low, high = at(last / 2), at(0 * n), at(last)
    inner = at(last - 2) - at(0 * n + 2)
    doubt = (20 / n.clip(1, 20)) ** 6  # the inner range of a few values can be tiny by chance
    reach = np.where(guarded & (inner > 0), WILD_GAP * doubt * inner, np.inf)
    for extreme in (1, 2):  # three values or more can be a component, so at most two at each end are wild
        low = np.where(at(0 * n + extreme) - at(0 * n + extreme - 1) > reach, at(0 * n + extreme), low)
        high = np.where(at(last - extreme + 1) - at(last - extreme) > reach, at(last - extreme), high)
    scale = (at(0.75 * last) / 4 - at(0.25 * last) / 4) / (1.349 / 4)
    scale = np.where(scale > 0, scale, np.where(high / 4 > low / 4, high / 4 - low / 4, 1.0))
    scale = scale.clip(0.1 * step, np.finfo(float).max)
    limit = np.where(guarded, 0.5 * FARTHEST * scale, np.inf)  # beyond it, any number of values are wild
    lower, upper = np.maximum(low - reach, center - limit), np.minimum(high + reach, center + limit)
    for i in np.flatnonzero(low < lower):
        low[i] = ordered[i, np.searchsorted(ordered[i, : n[i]], lower[i])]
    margin = np.maximum(np.maximum(0.25 * (at(0.1 * last) - low), ANCHOR_STEPS * step), 1e-3 * scale)
    origin = center - low + np.maximum(margin, 1e-9 * (center - low))
    origin[~(many_valued & guarded & np.isfinite(origin))] = np.nan
    return np.array([center, scale, low, origin, step, lower, upper])
