"""What kind of values each column holds, and their encoding as scaled numbers and discrete levels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssmbc._ext.columns import _encode, _survey
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

FAMILIES = ("continuous", "count", "inflated", "binary", "ordinal", "categorical")  # the kernel numbers them so
READS = "reads"  # the family of counts at a common depth, which a survey takes for continuous
SPREAD = "spread"  # the family of a column that is no feature, and holds a factor on each row's variances

# So many values or rows show no shape. With more, short scales lose their transforms; with fewer, they overfit them.
FEW_VALUES = 12
# A wild value lies this many ranges beyond the rest. With less, skewed tails are cut off; with more, typos move means.
WILD_GAP = 5.0
MOST_WILD = 2  # rows at each end of a column: three can be a component
# Ties in this share of the rows are a point mass or rounding. With more, components collapse on tied values.
COMMON_SHARE = 0.05
# This share at each end is a column's tail: it anchors the powers, and sets no variance floor. With more, a log
# straightens less skew, and a component can collapse on a tied tail; with less, single rows decide.
RARE_SHARE = 0.02
# A spike is this many times as common as its rivals, and an uneven grid's gaps differ as much. With less, the mode of
# a count gets a point mass; with more, a floor or a ceiling gets a component.
LOPSIDED = 3.0
# A power is anchored this many steps below rounded values. With less, the first step is far wider than the others.
ANCHOR_STEPS = 2.0

FARTHEST = 1e50  # scaled values stop here, so that their fourth powers are finite
LARGEST_READ = 1e9  # no value at a common depth comes near it
ARITHMETIC_ERROR = 1e-9  # relative to the spread of a column's values
SINGLE_ERROR = float(np.finfo(np.float32).eps)
BLOCK_CELLS = 1 << 18
CACHE_LINE = 8  # in numbers

# As the kernels number them: the rows of a survey's facts, and how a value finds its level.
CENTER, SCALE, LOW, ORIGIN, STEP, LOWER_FENCE, UPPER_FENCE, POINT = range(8)
_BY_POINT, _BY_NEAREST, _BY_MATCH = range(3)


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
    low: Floats  # at or just below the least tame value, scaled
    origin: Floats  # how far below the center a power is anchored, scaled; NaN where no transform is allowed
    step: Floats  # the rounding step, scaled; 0 if none
    fences: Floats  # 2 x F, scaled: values beyond them are wild
    point: Floats  # an inflated column's repeated value, scaled; NaN for the others
    discrete: Ints  # the table's column behind each discrete column
    first_level: Ints  # offsets into level_value
    level_value: Floats  # an inflated column's levels are its point and NaN
    # The asinh and the square are about straight within this many robust sd. With less, they bend a normal's shoulders.
    bend: float = 1.5
    farthest: float = FARTHEST

    def scaled(self, X: Floats, keep_wild: bool = False) -> Scaled:
        """Return the numeric columns, centered and scaled. Wild values become NaN, unless ``keep_wild``."""
        X = np.ascontiguousarray(X)
        z = np.empty((len(X), len(self.numeric)))
        jacobian = np.empty(len(X))
        wild = np.empty(len(X), dtype=bool)
        _encode.scale(X, self.numeric, self._facts(), self.farthest, keep_wild, z, jacobian, wild.view(np.uint8))
        graded = np.flatnonzero(self.is_graded)
        if len(graded):
            values = X.take(self.discrete[graded], axis=1)
            lower, upper = self._level_fences(graded)
            wild |= ((values < lower) | (values > upper)).any(axis=1)
        return Scaled(z, jacobian, wild)

    def levels(self, X: Floats) -> NDArray[np.int32]:
        """Return each discrete column's level, counted across all columns.

        It is -1 for a missing or wild value or a new category. A binary or ordinal column holds numbers, so any other
        value gets the nearest level."""
        out = np.empty((len(X), len(self.discrete)), dtype=np.int32)
        if not out.size:
            return out
        is_inflated = self.family[self.discrete] == "inflated"
        is_graded = self.is_graded
        facts = np.zeros((6, len(self.discrete)))
        facts[:, is_inflated] = self._facts()[:, self.family[self.numeric] == "inflated"]
        facts[2:4, is_graded] = self._level_fences(np.flatnonzero(is_graded))
        rule = np.where(is_inflated, _BY_POINT, np.where(is_graded, _BY_NEAREST, _BY_MATCH))
        X = np.ascontiguousarray(X)
        _encode.levels(X, self.discrete, facts, self.farthest, rule, self.first_level, self.level_value, out)
        return out

    @np.errstate(over="ignore")
    def _facts(self) -> Floats:
        """Return the kernel's six rows: the center, the scale, two fences, the point, and how near counts as at it."""
        # A point that passed through single precision is still the point, unless it would then take in other values.
        near = SINGLE_ERROR * np.abs(self.point + self.center / self.scale)
        near = near.clip(ARITHMETIC_ERROR, SINGLE_ERROR**0.5)
        return np.array([self.center, self.scale, *self.fences, self.point, near])

    @property
    def is_graded(self) -> Bools:
        """Which discrete columns have levels that are numbers."""
        family = self.family[self.discrete]
        return (family == "binary") | (family == "ordinal")

    @np.errstate(over="ignore")
    def _level_fences(self, which: Ints) -> Floats:
        """Return the values below and above which these graded columns are wild."""
        low = self.level_value[self.first_level[which]]
        high = self.level_value[self.first_level[which + 1] - 1]
        return np.array([low - WILD_GAP * (high - low), high + WILD_GAP * (high - low)])


@dataclass(frozen=True)
class Survey:
    """What the values of each column of a table look like."""

    family: NDArray[np.str_]
    facts: Floats  # the rows CENTER to POINT x columns, as in ``Columns`` but in the user's units
    n_levels: Ints  # 0 for a column that is not discrete
    level_value: Floats  # the levels of one column after another

    def part(self, columns: slice) -> "Survey":
        """Return the survey of a range of columns."""
        levels = slice(self.n_levels[: columns.start].sum(), self.n_levels[: columns.stop].sum())
        return Survey(self.family[columns], self.facts[:, columns], self.n_levels[columns], self.level_value[levels])

    def without(self, screened: Ints) -> "Survey":
        """Return the survey in which some columns are marked as screened out."""
        family = self.family.copy()
        family[screened] = "screened"
        return replace(self, family=family)

    def tame(self, X: Floats) -> Floats:
        """Return every column centered and scaled, with NaN for a wild value. A point mass counts as any value."""
        z = np.empty(X.shape)
        _encode.tame(X, self.facts.take([CENTER, SCALE, LOWER_FENCE, UPPER_FENCE, POINT], axis=0), FARTHEST, z)
        return z


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Return ranges of rows that are small enough to work on in cache."""
    height = max(CACHE_LINE, BLOCK_CELLS // CACHE_LINE // max(width, 1))
    return [slice(start, start + height) for start in range(0, n_rows, height)]


def column_blocks(n_rows: int, width: int) -> list[slice]:
    """Return ranges of columns that fit in the cache, and are wide enough to read whole cache lines."""
    step = max(4 * CACHE_LINE, BLOCK_CELLS // 4 // max(n_rows, 1))
    return [slice(start, start + step) for start in range(0, width, step)]


def sorted_columns(X: Floats) -> Floats:
    """Return the columns of ``X`` as sorted rows, with NaN last."""
    ordered = np.empty(X.shape[::-1])
    for rows in row_blocks(*X.shape):
        ordered[:, rows] = X[rows].T
    ordered.sort(axis=1)
    return ordered


def survey_columns(X: Floats, declared: Mapping[int, str], mixed: bool, threads: Threads) -> Survey:
    """Return each column's family and scale. Unless ``mixed``, no value is wild, and the undeclared are continuous.

    The center is the median, and the scale is the interquartile range over a normal's, or the step if that is more."""
    n_columns = X.shape[1]
    family = np.full(n_columns, -1 if mixed else FAMILIES.index("continuous"))
    spread = [column for column, name in declared.items() if name == SPREAD]
    family[list(declared)] = [FAMILIES.index(name if name in FAMILIES else "continuous") for name in declared.values()]
    is_read = np.isin(np.arange(n_columns), [column for column, name in declared.items() if name == READS])
    facts = np.empty((n_columns, POINT + 1))
    n_levels = np.zeros(n_columns, dtype=np.int64)
    rules = {
        "mixed": mixed,
        "few_values": FEW_VALUES,
        "most_wild": MOST_WILD,
        "wild_gap": WILD_GAP,
        "common_share": COMMON_SHARE,
        "rare_share": RARE_SHARE,
        "lopsided": LOPSIDED,
        "anchor_steps": ANCHOR_STEPS,
        "arithmetic_error": ARITHMETIC_ERROR,
        "farthest": FARTHEST,
    }
    width = max(1, BLOCK_CELLS // len(X), min(CACHE_LINE, n_columns // CACHE_LINE))

    def survey(start: int) -> Floats:
        """Fill in a block of columns, and return their levels, which the kernel leaves at the front of each."""
        block = slice(start, start + width)
        if is_read[block].all():
            return np.empty(0)
        ordered = sorted_columns(X[:, block])
        _survey.survey(ordered, family[block], rules, facts[block], n_levels[block])
        n_levels[block][is_read[block]] = 0
        most = n_levels[block].max()
        return ordered[:, :most][np.arange(most) < n_levels[block, None]]

    level_value = np.concatenate([np.empty(0), *threads.map(survey, range(0, n_columns, width))])
    if is_read.any():
        facts[is_read], family[is_read] = _survey_reads(X)[is_read], FAMILIES.index("continuous")
    names = np.array([*FAMILIES, "constant"])[family]
    names[spread] = SPREAD
    return Survey(names, facts.T.copy(), n_levels, level_value)


@np.errstate(over="ignore", invalid="ignore")
def weigh_columns(X: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return each column's weighted mean and variance without its gaps, in one pass. That suits values near 0."""
    total, first, second = np.zeros((3, X.shape[1]))
    for rows in row_blocks(*X.shape):
        values, is_gap = X[rows], np.isnan(X[rows])
        total += weight[rows] @ ~is_gap if (has_gap := is_gap.any()) else weight[rows].sum()
        values = np.where(is_gap, 0, values) if has_gap else values
        first += weight[rows] @ values
        second += weight[rows] @ np.square(values)
    mean, square = np.array([first, second]) / np.maximum(total, 1e-300)
    return mean, np.where(square - mean**2 > ARITHMETIC_ERROR * square, square - mean**2, 0)


def _survey_reads(X: Floats) -> Floats:
    """Return the facts of reads, which need no sort: they have no transform, no step and no wild value."""
    facts = np.zeros((X.shape[1], POINT + 1))
    mean, variance = weigh_columns(X, np.ones(len(X)))
    facts[:, CENTER], facts[:, SCALE] = mean, np.where(variance > 0, np.sqrt(variance), 1)
    facts[:, [ORIGIN, POINT, LOWER_FENCE, UPPER_FENCE]] = np.nan, np.nan, -LARGEST_READ, LARGEST_READ
    return facts


@np.errstate(over="ignore")
def encode(survey: Survey, redundant: Ints | None = None) -> Columns:
    """Return the encoding of the columns that vary and were not screened out, less the ``redundant`` ones."""
    family = survey.family.copy()
    if redundant is not None:
        family[redundant] = "redundant"
    is_used = np.isin(family, FAMILIES)
    numeric = np.flatnonzero(is_used & ((survey.n_levels == 0) | (family == "inflated")))
    discrete = np.flatnonzero(is_used & (survey.n_levels > 0))
    center, scale, low, origin, step, lower, upper, point = survey.facts.take(numeric, axis=1)

    def scaled(values: Floats) -> Floats:
        return np.clip((values - center) / scale, -FARTHEST, FARTHEST)

    # A model may be shared, so its low end and its fences lie a little beyond any one row's values.
    is_rounded = (step > 0) | (family[numeric] != "continuous") | np.isnan(origin)
    low = np.where(is_rounded, low, _round_down(low, center - origin, scale))
    return Columns(
        family=family,
        numeric=numeric,
        center=center,
        scale=scale,
        low=scaled(low),
        origin=origin / scale,
        step=step / scale,
        fences=np.array([np.floor(scaled(lower)), np.ceil(scaled(upper))]),
        point=scaled(point),
        discrete=discrete,
        first_level=np.append(0, survey.n_levels[discrete].cumsum()),
        level_value=survey.level_value[is_used.repeat(survey.n_levels)],
    )


@np.errstate(divide="ignore", invalid="ignore")
def _round_down(low: Floats, anchor: Floats, scale: Floats) -> Floats:
    """Return the least value, lowered to a power of two above the anchor of the powers. It keeps its sign."""
    rounded = anchor + scale * 2 ** np.floor(np.log2((low - anchor) / scale))
    return np.fmin(low, np.where(low >= 0, np.maximum(rounded, 0), rounded))
