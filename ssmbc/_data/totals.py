"""Recognize a spreadsheet's row of totals or means.

A few passes pick the rows that come closest to the sum or the mean of the table, or of the rows above or below them.
One of these is a summary if it matches in most columns, to the digits that it shows, and no real row would by chance.
"""

import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ssmbc._typing import Bools, Floats, Ints

# The most chance of a match by luck, for each of the few rows that are weighed.
_MAX_CHANCE = 1e-4
# A match that one row in ten would give, such as a middle score of a short scale, proves nothing.
_COMMON = 0.1
_MIN_ROWS = 3
# More columns, or more rows in search of the first subtotal, would cost more than reading the table does.
_MAX_COLUMNS, _MIN_COLUMNS, _MAX_CELLS, _MAX_RUN = 9, 3, 200_000, 2500
_BLOCK_ROWS, _SAMPLED_ROWS = 8192, 10
# An error of this share of the spread is as good as none, so that one exact tie does not outweigh the other columns.
_CLOSE = 1e-3
# The rows of a footer may come in any order: the count, the standard deviation, the mean, and so on.
_FOOTER_ROWS = 6
_SINGLE_PRECISION = 5e-7
_DIGITS = 10.0 ** -np.arange(6)
SUMMARY_NAME = re.compile(r"\W*((grand|sub|overall|column)\W?)?(totals?|sums?|means?|average|avg|all)\W*", re.I)


class Summary(NamedTuple):
    """A row, and the rows from ``start`` to ``stop`` whose totals or means it may hold."""

    row: int
    start: int
    stop: int
    # How many times over those rows hold the total: twice, if subtotals are among them.
    repeats: float = 1.0


def find_summary_row(X: Floats, is_checked: Bools, is_named: Callable[[int], bool]) -> tuple[int, str] | None:
    """A row that sums up others, and what it holds. ``is_named`` tells whether a row is called "Total" or the like."""
    if len(X) <= _MIN_ROWS or not is_checked.any():
        return None
    with np.errstate(all="ignore"):
        rows, values, sums, counts = _condense(X.take(_choose_columns(X, is_checked), axis=1).T)
        for guess, matched, as_total, as_mean in _find_matches(values, sums, counts):
            row = int(rows[guess.row])
            is_at_end = row in (0, len(X) - 1) and guess.stop - guess.start >= len(rows) - _FOOTER_ROWS
            chance = _find_chance(values, guess, matched, as_total, as_mean) * (1 if is_at_end else len(X))
            if chance < _MAX_CHANCE or is_named(row):
                return row, "totals" if (as_total < as_mean).mean() > 0.5 else "means"
    return None


def _choose_columns(X: Floats, is_checked: Bools) -> Ints:
    """A few columns from across the table, with some that the last row fills: a footer may not cover all."""
    columns = np.flatnonzero(is_checked)
    n_chosen = max(min(_MAX_CELLS // len(X), _MAX_COLUMNS), _MIN_COLUMNS)
    if len(columns) <= n_chosen:
        return columns
    spread = columns[np.arange(n_chosen) * len(columns) // n_chosen]
    is_filled = ~np.isnan(X[-1, columns])
    return spread if is_filled.all() else np.union1d(spread, columns[is_filled][: n_chosen // 2])


def _condense(values: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """The rows worth a look, their values, and the sums and counts of the first 0, 1, 2, ... of them.

    ``values`` has a row for each column. Of a long table, both ends are kept and the likeliest rows between them; the
    others still count in the sums.
    """
    n_rows = values.shape[1]
    rows, kept = np.arange(min(n_rows, 2 * _MAX_RUN)), values
    if is_long := n_rows > len(rows):
        blocks = [(first, values[:, first : first + _BLOCK_ROWS]) for first in range(0, n_rows, _BLOCK_ROWS)]
        total, count = np.sum([_add_up(np.ascontiguousarray(block)) for _, block in blocks], axis=0)[:, :, None]
        weight = _weigh(values, total / count)
        picks = [first + row for first, block in blocks for row in _pick(block.copy(), total, total / count, weight)]
        rows = np.unique([*rows[:_MAX_RUN].tolist(), *picks, *range(n_rows - _MAX_RUN, n_rows)])
        kept = values[:, rows]
    kept = np.ascontiguousarray(kept)
    is_missing = np.isnan(kept)
    if is_long or is_missing.any():
        sums, counts = _accumulate(np.where(is_missing, 0, kept)), _accumulate(~is_missing)
    else:
        sums, counts = _accumulate(kept), np.arange(n_rows + 1.0)[None]
    if is_long:
        sums[:, _MAX_RUN + 1 :] += total - sums[:, -1:]
        counts[:, _MAX_RUN + 1 :] += count - counts[:, -1:]
    return rows, kept, sums, counts


def _add_up(values: Floats) -> tuple[Floats, Ints]:
    return np.nansum(values, axis=1), values.shape[1] - np.isnan(values).sum(axis=1)


def _find_matches(values: Floats, sums: Floats, counts: Floats) -> Iterator[tuple[Summary, Bools, Floats, Floats]]:
    """The guesses that match in most columns: which ones, and the width of each match as a total and as a mean."""
    guesses = _guess(values, sums, counts)
    row, start, stop, repeats = (np.array(field) for field in zip(*guesses, strict=True))
    cells, sample = values[:, row], values[:, :: max(values.shape[1] // _SAMPLED_ROWS, 1)]
    is_filled = ~np.isnan(cells)
    is_inside = (start <= row) & (row < stop) & is_filled
    totals = (sums[:, stop] - sums[:, start] - np.where(is_inside, cells, 0)) / repeats
    sizes = counts[:, stop] - counts[:, start] - is_inside

    units = _find_units(np.concatenate([cells, sample], axis=1))
    shown, usual = units[:, : len(row)], np.fmin.reduce(units[:, len(row) :], axis=1, keepdims=True)
    # A spreadsheet adds up digits that it does not show. This is four standard deviations of their sum.
    hidden, finest = usual * np.sqrt(sizes * (16 / 12)), np.fmin(shown, usual)
    as_total = _match(np.abs(cells - totals), finest, shown, hidden)
    as_mean = _match(np.abs(cells - totals / sizes), finest, shown, hidden / sizes)
    is_matched = (np.fmin(as_total, as_mean) < np.inf) & (sizes >= _MIN_ROWS)

    # Zeros and small counts match any few of their kind, so they have no vote.
    votes = is_filled & ((np.abs(cells) > 2 * usual) | (shown < usual))
    is_likely = (2 * (is_matched & votes).sum(axis=0) > votes.sum(axis=0)) & (
        4 * votes.sum(axis=0) > is_filled.sum(axis=0)
    )
    for at in np.flatnonzero(is_likely):
        matched = is_matched[:, at]
        yield guesses[at], matched, as_total[matched, at], as_mean[matched, at]


def _accumulate(values: np.ndarray) -> Floats:
    """For each column, the sums of its first 0, 1, 2, ... rows."""
    sums = np.zeros((len(values), values.shape[1] + 1))
    np.cumsum(values, axis=1, out=sums[:, 1:])
    return sums


def _guess(values: Floats, sums: Floats, counts: Floats) -> list[Summary]:
    """The likeliest row for each kind of summary."""
    n_rows = values.shape[1]
    total, mean = sums[:, -1:], sums[:, -1:] / counts[:, -1:]
    weight = _weigh(values, mean)
    as_total, as_mean, largest = _pick(values, total, mean, weight)
    guesses = [Summary(as_total, 0, n_rows), Summary(as_mean, 0, n_rows), Summary(0, 1, n_rows)]
    # The grand total may stand alone, or beside subtotals, or beside a row of means.
    guesses += [Summary(largest, 0, n_rows, repeats) for repeats in (1, 2, 1 + 1 / (n_rows - 2))]

    # A subtotal is sought in fewer columns, which is enough to single it out.
    values, sums, counts, total, weight = (part[: _MIN_COLUMNS + 1] for part in (values, sums, counts, total, weight))
    rows = slice(_MIN_ROWS, min(n_rows, _MAX_RUN))
    for above in (sums[:, rows], sums[:, rows] / counts[:, rows]):
        row = rows.start + _find_closest(values[:, rows] - above, weight)
        guesses.append(Summary(row, 0, row))
    rows = slice(max(n_rows - _MAX_RUN, 0), n_rows - _MIN_ROWS)
    rest = total - sums[:, 1:][:, rows]
    for below in (rest, rest / (counts[:, -1:] - counts[:, 1:][:, rows])):
        row = rows.start + _find_closest(values[:, rows] - below, weight)
        guesses.append(Summary(row, row + 1, n_rows))

    stops = range(max(n_rows - _FOOTER_ROWS, _MIN_ROWS), n_rows)
    return guesses + [Summary(row, 0, stop) for stop in reversed(stops) for row in range(stop, n_rows)]


def _weigh(values: Floats, mean: Floats) -> Floats:
    """One over a rough spread of each column."""
    sample = values[:, :: max(values.shape[1] // _SAMPLED_ROWS, 1)]
    spread = np.fmax.reduce(np.abs(sample - mean), axis=1, keepdims=True)
    return np.where(spread > 0, 1 / spread, 1.0)


def _pick(values: Floats, total: Floats, mean: Floats, weight: Floats) -> tuple[int, int, int]:
    """The row that is closest to half the total, which includes it; that closest to the mean; and the farthest."""
    errors = np.abs(values - mean)
    largest = int(np.argmax(weight.T @ np.fmax(errors, 0)))
    return _find_closest(values - total / 2, weight), _find_closest(errors, weight), largest


def _find_closest(errors: Floats, weight: Floats) -> int:
    """The row with the least product of errors, in which a gap or a mismatch counts as 1. ``errors`` is used up."""
    errors *= weight
    np.abs(errors, out=errors)
    errors += _CLOSE
    return int(np.fmin(errors, 1, out=errors).prod(axis=0).argmin())


def _find_units(values: Floats) -> Floats:
    """The place of each value's last digit: 0.01 for 3.14, and 1 for 20. Digits past the sixth count as noise."""
    leading = 10 ** np.floor(np.log10(np.abs(values)))
    steps = (values / leading) / _DIGITS[:-1, None, None]
    n_digits = (np.abs(steps - np.rint(steps)) > _SINGLE_PRECISION * np.abs(steps)).sum(axis=0)
    units = np.minimum(leading * _DIGITS[n_digits], np.maximum(leading / 10, 1))
    return np.where(values == 0, 1.0, units)


def _match(errors: Floats, finest: Floats, shown: Floats, hidden: Floats) -> Floats:
    """The width of the narrowest kind of rounding that explains each error, or infinity if none does."""
    widths = np.full(errors.shape, np.inf)
    for width in (shown + 2 * hidden, shown, finest):
        np.copyto(widths, width, where=errors <= 0.501 * width)
    return widths


def _find_chance(values: Floats, guess: Summary, matched: Bools, as_total: Floats, as_mean: Floats) -> float:
    """The chance that a real row matches so well. ``as_total`` and ``as_mean`` are the widths of the matches."""
    cells = values[matched, guess.row]
    rows: Ints = np.arange(guess.start, guess.stop)
    others = values[matched][:, rows[rows != guess.row]]
    widths = np.minimum(as_total, as_mean)
    shares = (np.abs(others - cells[:, None]) <= widths[:, None] / 2).sum(axis=1) / (~np.isnan(others)).sum(axis=1)
    if shares.min() > _COMMON:
        return 1.0

    # A column tells only what the closest of those before it does not.
    centered = np.nan_to_num(others - np.nanmean(others, axis=1, keepdims=True))
    products = centered @ centered.T
    squares = products.diagonal()
    explained = np.tril(np.nan_to_num(products**2 / np.outer(squares, squares)), -1).max(axis=1)
    scales = np.where(as_mean <= as_total, np.sqrt(2 * np.pi * squares / others.shape[1]), np.abs(cells))
    chances = np.maximum(shares, widths / (scales * np.sqrt(np.maximum(1 - explained, 0))))
    is_telling = (chances < _COMMON) & ~((as_mean <= as_total) & _find_design_factors(others, cells))
    is_telling |= (as_total < as_mean) & (np.abs(cells) > 2 * np.nanmax(np.abs(others), axis=1)) & (chances < 1)

    n_choices = math.comb(np.count_nonzero(~np.isnan(values[:, guess.row])), len(cells))
    return float(n_choices * chances[is_telling].prod())


def _find_design_factors(others: Floats, cells: Floats) -> Bools:
    """The columns whose cell is the center of a design: their levels lie evenly about it, or are those of a mixture."""
    ordered = np.sort(others, axis=1)
    is_factor = np.zeros(len(cells), dtype=bool)
    for at, (column, cell) in enumerate(zip(ordered, cells, strict=True)):
        levels = np.unique(column[~np.isnan(column)])
        is_factor[at] = np.abs(levels + levels[::-1] - 2 * cell).max() <= 1e-3 * np.ptp(levels)
        is_factor[at] |= np.isclose(ordered, column, atol=0).all(axis=1).sum() > 2
    return is_factor
