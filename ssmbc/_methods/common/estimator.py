"""What the semi-supervised estimators share: the -1 convention for ``y``."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin

from ssmbc._typing import Ints
from ssmbc.exceptions import LabelError


class SemiSupervisedClusterer(ClusterMixin, BaseEstimator):
    """A clusterer whose ``y`` holds integer classes, with -1 or NaN for an unlabeled row."""

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None, **fit_params: Any) -> Ints:
        """Fit with the labels ``y``, and return the class of each row."""
        return self.fit(X, y, **fit_params).labels_


def encode_labels(y: ArrayLike | None, n_rows: int) -> tuple[Ints, Ints]:
    """The codes 0 to C - 1 of ``y`` (-1 where unlabeled), and the C known classes that they stand for."""
    if y is None:
        return np.full(n_rows, -1, dtype=np.int64), np.empty(0, dtype=np.int64)
    given = np.asarray(y)
    if given.shape != (n_rows,):
        raise LabelError(f"y has shape {given.shape}, but X has {n_rows} rows. Give one label for each row.")
    labels = pd.Series(given).fillna(-1)
    values = pd.to_numeric(labels, errors="coerce").to_numpy(dtype=np.float64)
    wrong = np.flatnonzero(~np.isfinite(values) | (values != np.floor(values)) | (values < -1))
    if len(wrong):
        raise LabelError(
            f"y holds {labels.tolist()[wrong[0]]!r} in row {wrong[0]}. An estimator takes classes 0, 1, ... and -1 "
            "for unlabeled; ssmbc.fit takes labels of any kind."
        )
    known = np.unique(values[values >= 0]).astype(np.int64)
    return np.where(values >= 0, np.searchsorted(known, values), -1).astype(np.int64), known


def extend_classes(known: Ints, n_classes: int) -> Ints:
    """The integer label of each of ``n_classes`` classes: the known ones, then new ones after the largest."""
    first_new = known.max(initial=-1) + 1
    return np.concatenate([known, first_new + np.arange(max(n_classes - len(known), 0))]).astype(np.int64)
