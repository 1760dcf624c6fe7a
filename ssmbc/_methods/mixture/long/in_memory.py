"""The fit of a table in memory. A long one takes the passes of fit.py, with chunks for partitions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ssmbc._data.dataset import Dataset
from ssmbc._data.lottery import Lottery
from ssmbc._methods.mixture.long.fit import LongFit, fit_table
from ssmbc._methods.mixture.long.held import SAMPLE_ROWS, Held, fit_held
from ssmbc._methods.mixture.long.totals import Judge, Said
from ssmbc._methods.mixture.outcome import Outcome, order_by_size
from ssmbc._methods.mixture.variants import Settings
from ssmbc._stream.table import Rows

LONG_TABLE = 2 * SAMPLE_ROWS  # a table with more rows is searched on a sample


def fit_long_table(data: Dataset, settings: Settings) -> Outcome:
    """As ``fit_mixture``, for a long table."""
    X, labels, weight, rng, place = data.X, data.labels, data.weight, settings.rng, pd.RangeIndex(len(data))
    table = Rows(X, labels, weight, data.groups, data.covariates, position=place, index=place)
    codes = np.where(weight > 0, np.minimum(labels.code, labels.n_classes), -1)
    lottery = Lottery.plan(np.bincount(codes + 1), X.shape[1], rng)
    is_held, drawn = lottery.chances.min() == 1, lottery.draw(codes)
    held, sheet = Held(table if is_held else table.take(drawn), 1 / lottery.chances[codes[drawn] + 1]), _Sheet(table)
    del codes
    search = partial(fit_held, settings=settings, seed=lottery.seed)
    fit = fit_table(None if is_held else table, held, search, settings, sheet.begin)
    return fit.outcome if is_held else order_by_size(sheet.fill(fit))


class _Sheet:
    """What is said of every row of a table. Probabilities have single precision, which halves their room."""

    def __init__(self, table: Rows) -> None:
        self.n_rows, self.labeled = len(table), np.flatnonzero(table.labeled)
        self.columns: list[np.ndarray] = []  # the fields of Said

    def begin(self, judge: Judge) -> Callable[[Rows, Said], None]:
        self.columns.clear()  # an earlier pass makes room first
        for height in (self.n_rows, len(self.labeled)):
            self.columns.append(np.empty((height, judge.model.n_classes), dtype=np.float32))
        self.columns += [np.empty(self.n_rows, dtype=bool), np.empty(self.n_rows, dtype=np.int16)]
        return self._write

    def fill(self, fit: LongFit) -> Outcome:
        held_out: np.ndarray | None = None
        if fit.outcome.held_out is not None:
            held_out = np.full(self.n_rows, -1, dtype=np.int16)
            held_out[fit.held.position] = fit.outcome.held_out
        return replace(fit.outcome, held_out=held_out, **Said(*self.columns)._asdict())

    def _write(self, rows: Rows, said: Said) -> None:
        place = slice(rows.position[0], rows.position[-1] + 1)
        places = place, slice(*np.searchsorted(self.labeled, [place.start, place.stop])), place, place
        for whole, where, part in zip(self.columns, places, said, strict=True):
            whole[where] = part
