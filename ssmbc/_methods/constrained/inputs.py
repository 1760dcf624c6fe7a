"""The rows that KMF, MPCKM and CLWC take, and errors that call their columns what the user does."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError
from ssmbc.metrics._inputs import read_features


class ScaleError(FeatureError):
    """A column whose squares would overflow or vanish. Its one argument is the column's position."""

    def __str__(self) -> str:
        return f"The values of column {self.args[0]!r} are too large or too small to square. Rescale it."


@contextmanager
def naming_columns(names: Sequence[Hashable] | None) -> Iterator[None]:
    """Put the column's name, if there are names, in place of its position in an error."""
    try:
        yield
    except ScaleError as error:
        if names is None:
            raise
        raise FeatureError(str(ScaleError(list(names)[error.args[0]]))) from None


def read_rows(estimator: BaseEstimator, X: ArrayLike, fitting: bool) -> Floats:
    """``X`` as finite row-major floats, perhaps not a copy. It records the columns at a fit, and checks them later."""
    if isinstance(X, pd.DataFrame) and X.size:
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
        return np.ascontiguousarray(read_features(X))
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size and np.isfinite(X).all():
        # check_array swaps the warning filters, which is not safe in threads.
        return np.ascontiguousarray(validate_data(estimator, X, reset=fitting, skip_check_array=True))
    return validate_data(estimator, X, dtype=np.float64, order="C", reset=fitting, ensure_min_samples=int(fitting))


def standardize_in_place(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Standardize ``X``, and return each column's mean, its sd (1 for a constant) and its standardized range."""
    with np.errstate(over="ignore", invalid="ignore"):
        ranges = np.ptp(X, axis=0)
        origin = np.where(ranges > 0, X.mean(axis=0), X[0])
        X -= origin
        scale = np.where(ranges > 0, np.sqrt(np.einsum("ij,ij->j", X, X) / len(X)), 1.0)
    extreme = np.flatnonzero(~((scale > 1e-140) & (scale < 1e140)))
    if len(extreme):
        raise ScaleError(int(extreme[0]))
    X /= scale
    return origin, scale, ranges / scale
