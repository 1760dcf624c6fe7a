"""Recognize a spreadsheet's row of totals or means.

A row may sum up all the others, those above or below it, or the body of the table in whose header or footer it stands.
The row that comes closest to doing each is a summary if it matches in most columns, to the digits that it shows, and no
real row would by chance.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints

MAX_CHANCE = 1e-4  # that a real row passes for a summary
COMMON = 0.1  # a mean that this share of real rows would match, such as the middle of a short scale, proves nothing
FEWEST_ROWS = 3  # that a summary sums up
FOOTER_ROWS = 6  # the count, the standard deviation, the mean and so on, in any order
# These limit the time. Subtotals are sought in a block at each end, and a longer table is read in fewer columns.
BLOCK_ROWS = 8192
MOST_COLUMNS = 9


class Suspect(NamedTuple):
    """A row, the rows that it may sum up, and the sum and the number of their values in each column."""

    row: int
    others: range
    total: Floats
    n_values: Floats


def find_summary_row(X: Floats, is_checked: Bools, is_named: Callable[[int], bool]) -> tuple[int, str] | None:
    """Return a row that sums up others, with the word "totals" or "means", or None if there is no such row.

    ``is_named`` tells whether a row is called "Total" or the like, which settles a match that could be chance."""
    if len(X) <= FEWEST_ROWS or not is_checked.any():
        return None
    values = np.stack([X[:, column] for column in _choose_columns(X, is_checked)])
    sample = values[:, evenly(len(X), 10)]
    with np.errstate(all="ignore"):
        step = np.fmin.reduce(_last_digit(sample), axis=1)
        spread = np.fmax.reduce(sample, axis=1) - np.fmin.reduce(sample, axis=1)
        suspects = list(_find_suspects(values, step[:, None], spread[:, None]))
        cells = values[:, [suspect.row for suspect in suspects]].T
        as_total, as_mean = _match(cells, suspects, step)
        width, is_total = np.fmin(as_total, as_mean), as_total < as_mean
        votes = np.abs(cells) > 0  # a gap has no vote, and nor has a zero, which any run of zeros matches
        n_matched = np.sum(votes & np.isfinite(width), axis=1)
        for at in np.flatnonzero(n_matched > votes.sum(axis=1) / 2):
            row = suspects[at].row
            if _chance_of_match(values, suspects[at], width[at], is_total[at]) < MAX_CHANCE or is_named(row):
                return row, "totals" if is_total[at, votes[at]].sum() > n_matched[at] / 2 else "means"
    return None


def _choose_columns(X: Floats, is_checked: Bools) -> Ints:
    """Return a few columns from across the table. Those that the last row fills come first, as a footer may not."""
    most = max(MOST_COLUMNS - len(X) // BLOCK_ROWS, MOST_COLUMNS // 3)
    is_blank = np.isnan(X[-1])
    filled, blank = np.flatnonzero(is_checked & ~is_blank), np.flatnonzero(is_checked & is_blank)
    return np.append(filled[evenly(len(filled), most)], blank)[:most]


def _find_suspects(values: Floats, step: Floats, spread: Floats) -> Iterator[Suspect]:
    """Yield the closest row for each kind of summary. ``values`` is columns x rows."""

    def miss(cells: Floats, total: Floats, count: Floats) -> Floats:
        """Return the product over the columns of each row's relative error, in which a gap counts as 1."""
        as_total = (np.abs(cells - total) + step) / np.abs(total)
        as_mean = (np.abs(cells - total / count) + step) / spread
        return np.where(count >= FEWEST_ROWS, np.fmin(np.fmin(as_total, as_mean), 1), 1).prod(axis=0)

    rows, is_filled = range(values.shape[1]), ~np.isnan(values)
    total = values.sum(axis=1, where=is_filled, keepdims=True)
    count = is_filled.sum(axis=1, keepdims=True)

    # The last row is always a suspect. If it is a grand total beside subtotals, the rows above hold it twice.
    for repeats in (1, 2):
        yield Suspect(rows[-1], rows[:-1], (total[:, 0] - values[:, -1]) / repeats, count[:, 0] - 1)

    closest = []
    for first in rows[::BLOCK_ROWS]:
        cells = values[:, first : first + BLOCK_ROWS]
        misses = miss(cells, total - cells, count - 1)
        closest.append((misses.min(), first + int(misses.argmin())))
    _, row = min(closest)
    yield Suspect(row, rows, total[:, 0] - values[:, row], count[:, 0] - 1)

    for direction in (1, -1):
        order, cells = rows[::direction], values[:, ::direction][:, :BLOCK_ROWS]
        running_total, running_count = np.nancumsum(cells, axis=1), np.cumsum(~np.isnan(cells), axis=1)

        # A subtotal sums up the rows that come before it.
        before_total, before_count = running_total - cells, running_count - 1
        at = int(miss(cells, before_total, before_count).argmin())
        yield Suspect(order[at], order[:at], before_total[:, at], before_count[:, at])

        # A row of a header sums up those that come after the header's last row.
        last, within = np.tril_indices(min(FOOTER_ROWS, len(rows)))
        body_total, body_count = total - running_total[:, last], count - running_count[:, last]
        at = int(miss(cells[:, within], body_total, body_count).argmin())
        yield Suspect(order[within[at]], order[last[at] + 1 :], body_total[:, at], body_count[:, at])


def _last_digit(values: Floats) -> Floats:
    """Return the place of each value's last digit, within single precision: 0.01 for 3.14, 1 for 20 and 10 for 300."""
    leading = 10 ** np.floor(np.log10(np.abs(values)))
    n_digits = np.finfo(np.float32).precision
    shifted = np.multiply.outer(10.0 ** np.arange(n_digits - 1), values / leading)
    has_more_digits = np.abs(shifted - np.rint(shifted)) > np.abs(shifted) * 10.0**-n_digits / 2
    place = leading / 10.0 ** has_more_digits.sum(axis=0)
    return np.where(values == 0, 1, np.minimum(place, np.maximum(leading / 10, 1)))


def _match(cells: Floats, suspects: list[Suspect], step: Floats) -> tuple[Floats, Floats]:
    """Return the width of the window that holds each cell and the total, and the mean; infinite if they do not match.

    A spreadsheet adds up digits that it does not show, each with a variance of step² / 12. So a cell matches if it is
    off by no more than its own rounding and four standard deviations of those."""
    total = np.array([suspect.total for suspect in suspects])
    count = np.array([suspect.n_values for suspect in suspects])
    shown, hidden = _last_digit(cells), 4 * step * np.sqrt(count / 12)
    errors = np.abs(cells - [total, total / count])
    matches = (errors <= shown / 2 + [hidden, hidden / count]) & (count >= FEWEST_ROWS)
    as_total, as_mean = np.where(matches, 2 * errors + np.fmin(shown, step), np.inf)
    return as_total, as_mean


def _chance_of_match(values: Floats, suspect: Suspect, width: Floats, is_total: Bools) -> float:
    """Return the chance that a real row falls in the windows of these widths, in as many columns as the suspect."""
    row, matched = suspect.row, np.flatnonzero(np.isfinite(width))
    rows = suspect.others.start + suspect.others.step * evenly(len(suspect.others), BLOCK_ROWS)
    cells, others = values[matched, row], values[np.ix_(matched, rows[rows != row])]
    width, is_total, count = width[matched], is_total[matched], np.isfinite(others).sum(axis=1)

    # A column tells only what the one before it with which it is most correlated does not.
    centered = np.nan_to_num(others - np.nanmean(others, axis=1, keepdims=True))
    scatter = centered @ centered.T
    squares = scatter.diagonal()
    explained = np.tril(np.nan_to_num(scatter**2 / np.outer(squares, squares)), -1).max(axis=1)
    # A normal's density at its mean is 1 / √(2πσ²). A real value as large as a total could as well be anything less.
    scale = np.where(is_total, np.abs(cells), np.sqrt(2 * np.pi * squares / count))
    expected = width / (scale * np.sqrt(np.maximum(1 - explained, 0)))
    observed = np.sum(np.abs(others - cells[:, None]) <= width[:, None] / 2, axis=1) / count
    chance = np.maximum(expected, observed)

    low, high = np.nanmin(others, axis=1), np.nanmax(others, axis=1)
    is_far_total = is_total & (np.abs(cells) > 2 * np.maximum(high, -low)) & (chance < 1)
    is_rare = (chance < COMMON) & (is_total | ~_is_center_of_design(cells, low, high, squares))
    n_choices = math.comb(np.count_nonzero(~np.isnan(values[:, row])), len(matched))
    is_at_end = row in (0, values.shape[1] - 1)
    return float(n_choices * chance[is_far_total | is_rare].prod()) * (1 if is_at_end else values.shape[1])


def _is_center_of_design(cells: Floats, low: Floats, high: Floats, squares: Floats) -> Bools:
    """Return which cells lie midway in a factor's range, or in one of several like columns, as a mixture's parts do."""
    is_midway = np.abs(cells - (low + high) / 2) <= (high - low) / 1000
    is_alike = np.isclose(squares, squares[:, None], atol=0) & (high == high[:, None])
    return is_midway | (is_alike.sum(axis=1) > 2)
