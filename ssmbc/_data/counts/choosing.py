"""The columns to model, of a table that is sparse or holds reads. Nothing here looks at a label."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.sparse import csr_array, issparse

from ssmbc._data.counts.depth import Depth, Libraries
from ssmbc._data.counts.detection import find_reads, find_scaled, may_be_reads
from ssmbc._data.counts.normalization import Normalization
from ssmbc._data.counts.scaling import Scaling
from ssmbc._data.counts.sparse import as_arrays, compact_copy, survey_sparse, take_columns
from ssmbc._data.counts.thinning import MOST_RATIO
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.numeric.columns import READS
from ssmbc._data.screen import KEPT, WIDE
from ssmbc._ext.counts import _counts
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import OptionError

PEERS = 201  # columns of about the same mean, which show the variance that is usual for it


class Choice(NamedTuple):
    """What is made of a table's columns."""

    kept: Ints  # those that are modeled
    counted: Ints  # those that hold reads, modeled or not
    depth: Depth | None

    def transform(self, matrix: Any) -> Floats:
        """The kept columns of a dense or sparse table, with any reads at the common depth."""
        matrix = csr_array(matrix)
        X = take_columns(matrix, self.kept).astype(float).toarray(order="C")
        if self.depth is not None:
            _, rows = self.depth.count(take_columns(matrix, self.counted))
            depth = self.depth.take(np.isin(self.counted, self.kept))
            depth.refuse_other_values(X, self.reads, rows, lambda row, j: f"column {self.kept[j]} of row {row}")
            depth.equalize(X, self.reads, rows)
        return X

    @property
    def reads(self) -> Ints:
        """The places of the reads among the kept columns."""
        return np.flatnonzero(np.isin(self.kept, self.counted))


def choose_in_array(X: Any, families: Mapping[int, str], depth: bool | str) -> Choice | None:
    """The choice for an estimator's table, or None for a dense one that stays as it is."""
    width = X.shape[1]
    wanted = False if READS in families.values() else None if depth == "auto" else bool(depth)
    if not (issparse(X) or wanted or (wanted is None and may_be_reads(X.shape, lambda rows, at: X[rows][:, at]))):
        return None
    choice, *_ = choose_columns(compact_copy(X), ~np.isin(np.arange(width), list(families)), wanted)
    return choice if issparse(X) or choice.depth is not None else None


def choose_columns(
    matrix: csr_array, is_free: Bools, wanted: bool | None, totals: Floats | None = None
) -> tuple[Choice, csr_array, Libraries | None]:
    """The choice, the columns that it was made from, and the rows of any reads. Those columns are then their counts.

    ``wanted`` says whether there are reads, or is None to find out. A column that is not free, or that stands beside
    reads, is always kept."""
    facts = survey_sparse(matrix)
    counted, log_base = (np.arange(0), None) if wanted is False else find_reads(matrix, facts, is_free, bool(wanted))
    may_be_scaled = wanted is not False and log_base is None and totals is None
    scaled = find_scaled(matrix, facts, is_free) if may_be_scaled else counted[:0]
    counted = scaled if len(scaled) else counted
    if wanted and len(counted) < (2 if totals is None else 1):
        raise OptionError(
            "depth needs several plain columns of counts, with values above 0 and none below. Give the raw counts, or "
            "pass depth=False."
        )
    offered = counted if len(counted) else np.flatnonzero(is_free)
    values, normalization, scaling = take_columns(matrix, offered), None, None
    if len(scaled):
        scaling, log_base = Scaling.learn(values)
        values, normalization = scaling.recover(values, log_base)
    elif log_base is not None:
        normalization = Normalization.of(values, log_base)
        values = normalization.recover(values)
    facts = facts.take(offered) if normalization is None else survey_sparse(values)
    depth, libraries = Depth.of(values, facts, totals, normalization, scaling) if len(counted) else (None, None)
    is_kept = np.ones(matrix.shape[1], dtype=bool)
    if len(offered) > WIDE:
        ratios = None if depth is None or libraries is None else depth.ratios(libraries.totals)
        judged, n_kept = values, KEPT
        if scaling is not None:  # the error of a step would pass for variance, and an estimate shows less of that
            judged, n_kept = values * (facts.n_values / np.maximum(facts.total, 1)).astype(np.float32), WIDE
        excess = _measure_excess(csr_array(judged), facts.n_values, ratios)
        is_kept[offered[np.argsort(-excess, kind="stable")[n_kept:]]] = False
    return Choice(np.flatnonzero(is_kept), counted, depth), values, libraries


@np.errstate(invalid="ignore")
def _measure_excess(matrix: csr_array, n_values: Floats, ratios: Floats | None) -> Floats:
    """How far each column's log variance lies above that of its peers, in their usual distance from it.

    So a marker competes only with genes that are as common. It needs no more than a few rows to stand out, whereas the
    variance itself would favor common genes and large classes. Deep rows count more, as they are less noisy."""
    n_rows, width = matrix.shape
    weight = np.ones(n_rows) if ratios is None else np.minimum(np.median(ratios) / ratios, 2)
    sums = np.zeros((width, 3))
    _counts.moments(*as_arrays(matrix), weight, ratios, MOST_RATIO, sums)
    mean, square = sums.T[1:] / np.maximum(weight.sum() - sums[:, 0], 1e-9)
    variance = square - mean**2

    excess = np.where(np.isfinite(variance), -np.inf, np.inf)  # a later check names an infinite value
    usable = np.flatnonzero((n_values >= min(FEWEST_ROWS, n_rows // 2)) & (variance > 1e-9 * square))
    usable = usable[np.lexsort((variance[usable], np.abs(mean[usable])))]
    dispersion = np.log(variance[usable] / np.maximum(np.abs(mean[usable]), 1e-300))
    above = dispersion - median_filter(dispersion, PEERS)
    excess[usable] = above / np.maximum(median_filter(np.abs(above), PEERS), 1e-9)
    return excess
