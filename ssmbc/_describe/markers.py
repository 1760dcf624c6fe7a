"""The features that are highest in each class, among all that the table had."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ssmbc._typing import Floats, Ints


class Contrasts(NamedTuple):
    """Classes x features: each class against all other rows. It is NaN where either has no value."""

    mean: Floats
    log2_fold_change: Floats
    share_nonzero: Floats
    other_share_nonzero: Floats
    auc: Floats

    def best(self, code: int, n: int) -> Ints:
        """Up to ``n`` features on which no class has a higher mean than this one, by their AUC."""
        is_highest = (self.mean[code] >= np.fmax.reduce(self.mean)) & (self.auc[code] > 1 / 2)
        highest = np.flatnonzero(is_highest)
        return highest[np.lexsort((-self.log2_fold_change[code, highest], -self.auc[code, highest].round(12)))][:n]


@np.errstate(divide="ignore", invalid="ignore")
def contrast_classes(
    matrix: csr_array, totals: Floats | None, assigned: Ints, n_classes: int, weight: Floats | None
) -> Contrasts:
    """Compare the classes on every column. Reads count as shares of their row's ``totals``.

    The AUC is the chance that a row of the class has a higher value than one outside it, with half for a tie (Mann
    and Whitney 1947). The zeros of a column are one tie, so only its other values are sorted."""
    weight = np.ones(len(assigned)) if weight is None else weight * (np.count_nonzero(weight) / weight.sum())
    divisor = np.ones(len(assigned))
    if totals is not None:
        weight, divisor = weight * (totals > 0), np.where(totals > 0, totals, 1)
    sizes, columns = np.bincount(assigned, weight, n_classes), matrix.tocsc()
    n, n_nonzero, total, rank_sum = np.zeros((4, n_classes, matrix.shape[1]))
    least = np.zeros(matrix.shape[1])
    for j, (start, stop) in enumerate(zip(columns.indptr, columns.indptr[1:], strict=False)):
        rows = columns.indices[start:stop]
        values = columns.data[start:stop] / divisor[rows]
        order = values.argsort()
        seen, gaps = np.split(rows[order], [np.count_nonzero(values == values)])
        values, own, codes = values[order[: len(seen)]], weight[seen], assigned[seen]
        n[:, j] = sizes - np.bincount(assigned[gaps], weight[gaps], n_classes)
        n_nonzero[:, j], total[:, j] = np.bincount(codes, own, n_classes), np.bincount(codes, own * values, n_classes)

        below, n_zero = np.append(0, own.cumsum()), n[:, j] - n_nonzero[:, j]
        ranks = (below[values.searchsorted(values)] + below[values.searchsorted(values, "right")]) / 2
        rank_sum[:, j] = np.bincount(codes, own * (ranks + n_zero.sum() * (values > 0)), n_classes)
        rank_sum[:, j] += n_zero * (below[values.searchsorted(0)] + n_zero.sum() / 2)
        least[j] = values[0] if len(values) else 0

    n = np.where(n > 1e-9, n, np.nan)
    n_other = np.where((n_other := np.nansum(n, axis=0) - n) > 1e-9, n_other, np.nan)
    mean, other_mean = total / n, (total.sum(axis=0) - total) / n_other
    # Where only one side has any, the other is taken to have the column's least value in a single row.
    ratio = np.where(mean > 0, mean, least / n) / np.where(other_mean > 0, other_mean, least / n_other)
    return Contrasts(
        mean=mean,
        log2_fold_change=np.where(least < 0, np.nan, np.log2(ratio)),
        share_nonzero=n_nonzero / n,
        other_share_nonzero=(n_nonzero.sum(axis=0) - n_nonzero) / n_other,
        auc=(rank_sum - n**2 / 2) / (n * n_other),
    )
