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
ARITHMETIC_ERROR = 1e-9  # relative to the spread of a column's values
SINGLE_ERROR = float(np.finfo(np.float32).eps)
BLOCK_CELLS = 1 << 18
CACHE_LINE = 8  # in numbers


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
        """The numeric columns, centered and scaled. Wild values become NaN, unless ``keep_wild``."""
        X = np.ascontiguousarray(X)
        z, jacobian, wild = np.empty((len(X), len(self.numeric))), np.empty(len(X)), np.empty(len(X), dtype=bool)
        _encode.scale(X, self.numeric, self._facts(), self.farthest, keep_wild, z, jacobian, wild.view(np.uint8))
        if len(graded := np.flatnonzero(self._graded())):
            values, (lower, upper) = X.take(self.discrete[graded], axis=1), self._level_fences(graded)
            wild |= ((values < lower) | (values > upper)).any(axis=1)
        return Scaled(z, jacobian, wild)

    def levels(self, X: Floats) -> NDArray[np.int32]:
        """Each discrete column's level, counted across all columns; -1 for a missing or wild value or a new category.

        A binary or ordinal column holds numbers, so any other value gets the nearest level."""
        out = np.empty((len(X), len(self.discrete)), dtype=np.int32)
        if out.size:
            inflated, graded = self.family[self.discrete] == "inflated", self._graded()
            facts = np.zeros((6, len(self.discrete)))
            facts[:, inflated] = self._facts()[:, ~np.isnan(self.point)]
            facts[2:4, graded] = self._level_fences(np.flatnonzero(graded))
            rule, X = np.where(inflated, 0, np.where(graded, 1, 2)), np.ascontiguousarray(X)
            _encode.levels(X, self.discrete, facts, self.farthest, rule, self.first_level, self.level_value, out)
        return out

    @np.errstate(over="ignore")
    def _facts(self) -> Floats:
        # A point that passed through single precision is still the point, unless that would blur the column.
        near = SINGLE_ERROR * np.abs(self.point + self.center / self.scale)
        near = near.clip(ARITHMETIC_ERROR, SINGLE_ERROR**0.5)
        return np.array([self.center, self.scale, *self.fences, self.point, near])

    def _graded(self) -> Bools:
        family = self.family[self.discrete]
        return (family == "binary") | (family == "ordinal")

    @np.errstate(over="ignore")
    def _level_fences(self, which: Ints) -> Floats:
        low, high = self.level_value[self.first_level[which]], self.level_value[self.first_level[which + 1] - 1]
        return np.array([low - WILD_GAP * (high - low), high + WILD_GAP * (high - low)])


@np.errstate(over="ignore")
def rescaled(values: Floats, center: Floats, scale: Floats) -> Floats:
    """A new array of ``values`` centered and scaled, and no farther out than FARTHEST."""
    z = values - center
    z /= scale
    return np.clip(z, -FARTHEST, FARTHEST, out=z)


@dataclass(frozen=True)
class Survey:
    """What the values of each column of a table look like."""

    family: NDArray[np.str_]
    facts: Floats  # by row, in the user's units: center, scale, low end, power origin, step, two fences, and point
    n_levels: Ints  # 0 for a column that is not discrete
    level_value: Floats  # the levels of one column after another

    def part(self, columns: slice) -> "Survey":
        """The survey of a range of columns."""
        levels = slice(self.n_levels[: columns.start].sum(), self.n_levels[: columns.stop].sum())
        return Survey(self.family[columns], self.facts[:, columns], self.n_levels[columns], self.level_value[levels])

    def without(self, screened: Ints) -> "Survey":
        """The survey in which some columns are marked as screened out."""
        family = self.family.copy()
        family[screened] = "screened"
        return replace(self, family=family)

    def tame(self, X: Floats) -> Floats:
        """Every column centered and scaled, with NaN for a wild value. A point mass is a value like any other."""
        z = np.empty(X.shape)
        _encode.tame(X, self.facts.take([0, 1, 5, 6, 7], axis=0), FARTHEST, z)
        return z


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Ranges of rows that are small enough to work on in cache."""
    height = max(CACHE_LINE, BLOCK_CELLS // CACHE_LINE // max(width, 1))
    return [slice(start, start + height) for start in range(0, n_rows, height)]


def column_blocks(n_rows: int, width: int) -> list[slice]:
    """Ranges of columns that are small enough to work on in cache, and wide enough to read whole cache lines."""
    step = max(4 * CACHE_LINE, BLOCK_CELLS // 4 // max(n_rows, 1))
    return [slice(start, start + step) for start in range(0, width, step)]


def sorted_columns(X: Floats) -> Floats:
    """The columns of ``X`` as sorted rows, with NaN last."""
    ordered = np.empty(X.shape[::-1])
    for rows in row_blocks(*X.shape):
        ordered[:, rows] = X[rows].T
    ordered.sort(axis=1)
    return ordered


def survey_columns(X: Floats, declared: Mapping[int, str], mixed: bool, threads: Threads) -> Survey:
    """Choose each column's family and scale. Unless ``mixed``, every column that varies is continuous."""
    n_columns = X.shape[1]
    family = np.full(n_columns, -1 if mixed else FAMILIES.index("continuous"))
    if mixed:
        family[list(declared)] = [FAMILIES.index(name) for name in declared.values()]
    facts, n_levels = np.empty((n_columns, 8)), np.empty(n_columns, dtype=np.int64)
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
        block = slice(start, start + width)
        ordered = sorted_columns(X[:, block])
        _survey.survey(ordered, family[block], rules, facts[block], n_levels[block])
        most = n_levels[block].max()
        return ordered[:, :most][np.arange(most) < n_levels[block, None]]

    level_value = np.concatenate([np.empty(0), *threads.map(survey, range(0, n_columns, width))])
    return Survey(np.array([*FAMILIES, "constant"])[family], facts.T.copy(), n_levels, level_value)


@np.errstate(over="ignore")
def encode(survey: Survey, redundant: Ints | None = None) -> Columns:
    """The encoding of the columns that vary and were not screened out, less the ``redundant`` ones."""
    family, used = survey.family.copy(), np.isin(survey.family, FAMILIES)
    if redundant is not None:
        family[redundant], used[redundant] = "redundant", False
    numeric = np.flatnonzero(used & ((survey.n_levels == 0) | (family == "inflated")))
    discrete = np.flatnonzero(used & (survey.n_levels > 0))
    center, scale, low, origin, step, lower, upper, point = survey.facts.take(numeric, axis=1)
    # A model may be shared, so its low end and its fences lie a little beyond any one row's values.
    is_rounded = (step > 0) | (family[numeric] != "continuous") | np.isnan(origin)
    low = np.where(is_rounded, low, _blur_low(low, center - origin, scale))
    return Columns(
        family=family,
        numeric=numeric,
        center=center,
        scale=scale,
        low=rescaled(low, center, scale),
        origin=origin / scale,
        step=step / scale,
        fences=np.array([np.floor(rescaled(lower, center, scale)), np.ceil(rescaled(upper, center, scale))]),
        point=rescaled(point, center, scale),
        discrete=discrete,
        first_level=np.append(0, survey.n_levels[discrete].cumsum()),
        level_value=survey.level_value[used.repeat(survey.n_levels)],
    )


@np.errstate(divide="ignore", invalid="ignore")
def _blur_low(low: Floats, anchor: Floats, scale: Floats) -> Floats:
    """The least value, lowered until it lies a power of two above the anchor of the powers. It keeps its sign."""
    blurred = anchor + scale * 2 ** np.floor(np.log2((low - anchor) / scale))
    return np.fmin(low, np.where(low >= 0, np.maximum(blurred, 0), blurred))
