"""How covariates move the numeric columns.

A row with covariates d would have shown, under the reference's conditions,

    center + (x - center) / exp(d @ log_scale) - d @ shift

where d starts with a 1. The mixture describes those values."""

from dataclasses import dataclass

import numpy as np

from ssmbc._data.numeric.columns import SINGLE_ERROR, row_blocks
from ssmbc._typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Adjustment:
    """The effects of P covariates, after a row for the constant, on F of a table's columns."""

    columns: Ints
    center: Floats
    point: Floats  # an inflated column's repeated value, which stays where it is; NaN for the others
    shift: Floats  # 1 + P x F
    log_scale: Floats  # 1 + P x F; 0 for a covariate that is no category
    usual: Floats  # batches x P: each combination of categories that was seen, with the other covariates' means
    found_batch: str = ""  # the last covariate, if nobody declared it: "unlabeled" for such rows, or "query"

    @property
    def n_declared(self) -> int:
        """How many of the covariates the user gives."""
        return self.usual.shape[1] - bool(self.found_batch)

    def complete(self, covariates: Floats | None, last: Bools | Floats) -> Floats:
        """Return the covariates, followed by the ``last`` one, if the adjustment has found a batch of its own."""
        declared = np.empty((len(last), 0)) if covariates is None else covariates
        return np.column_stack([declared, last]) if self.found_batch else declared

    def remove(self, X: Floats, covariates: Floats) -> Floats:
        """Return a new array of the rows as they would be under the reference's conditions."""
        out = X.copy()
        for rows in row_blocks(*X.shape):
            values = X[rows].take(self.columns, axis=1)
            design = with_constant(covariates[rows])
            change = (values - self.center) * np.expm1(-design @ self.log_scale) - design @ self.shift
            out[rows, self.columns] = np.where(is_at(values, self.point), values, values + change)
        return out

    def restore(self, X: Floats, covariates: Floats) -> Floats:
        """Return the rows under their own conditions again, which undoes ``remove``."""
        values = X.take(self.columns, axis=1)
        design = with_constant(covariates)
        moved = self.center + (values - self.center + design @ self.shift) * np.exp(design @ self.log_scale)
        out = X.copy()
        out[:, self.columns] = np.where(is_at(values, self.point), values, moved)
        return out

    def jacobian(self, X: Floats, covariates: Floats) -> Floats:
        """Return each row's log Jacobian, which turns the density of its adjusted values into that of its own."""
        values = X.take(self.columns, axis=1)
        is_moved = ~(np.isnan(values) | is_at(values, self.point))
        return -(with_constant(covariates) * (is_moved @ self.log_scale.T)).sum(axis=1)


def is_at(values: Floats, point: Floats) -> Bools:
    """Return which values are their column's point, even after a passage through single precision."""
    return np.abs(values - point) <= SINGLE_ERROR * np.abs(point)


def find_batches(covariates: Floats) -> tuple[Floats, Ints]:
    """Return the combinations of categories, with 0 for any covariate that is no indicator, and each row's number."""
    is_indicator = ((covariates == 0) | (covariates == 1)).all(axis=0)
    batch = np.zeros(len(covariates), dtype=np.int64)
    for column in covariates.T[is_indicator][::-1]:
        split = 2 * batch + (column > 0)
        occurs = np.bincount(split) > 0
        batch = occurs.cumsum()[split] - 1  # numbered without gaps, and without a sort
    example = np.empty(batch.max() + 1, dtype=np.int64)
    example[batch] = np.arange(len(batch))
    return covariates[example] * is_indicator, batch


def with_constant(covariates: Floats) -> Floats:
    """Return the covariates after a column of ones."""
    return np.column_stack([np.ones(len(covariates)), covariates])
