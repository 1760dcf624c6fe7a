"""The fit of a long table in memory."""

import pandas as pd

from ssmbc._data.dataset import Dataset
from ssmbc._methods.mixture.long.fit import fit_table
from ssmbc._methods.mixture.long.held import SAMPLE_ROWS
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.variants import Settings
from ssmbc._stream.sample import StratifiedSample
from ssmbc._stream.table import TableRows

LONG_TABLE = 2 * SAMPLE_ROWS  # a table with more rows is searched on a sample


def fit_long_table(data: Dataset, settings: Settings) -> Outcome:
    """As ``fit_mixture``, for a long table."""
    position = pd.RangeIndex(len(data))
    table = TableRows(data.X, data.labels, data.weight, data.groups, data.covariates, position=position, index=position)
    held = StratifiedSample.draw(table, settings.rng)
    return fit_table(None if held.rows is table else table, held, settings).outcome
