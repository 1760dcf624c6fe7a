"""What the semi-supervised estimators share: the -1 convention for ``y``, and a score."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics.cluster import contingency_matrix

from ssmbc._data.row_order import refuse_shuffled_index
from ssmbc._data.sampling import code_groups
from ssmbc._discovery.partition import Verdict
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import LabelError, OptionError


class SemiSupervisedClusterer(ClusterMixin, BaseEstimator):
    """A clusterer whose ``y`` holds integer classes, with -1 or NaN for an unlabeled row."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Have every ``fit`` check its arguments' indexes, which are lost once they are arrays."""
        if "fit" in vars(cls):
            cls.fit = _checking_indexes(cls.fit)
        super().__init_subclass__(**kwargs)

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None, **fit_params: Any) -> Ints:
        """Fit with the labels ``y``, and return the class of each row."""
        return self.fit(X, y, **fit_params).labels_

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The share of the labeled rows that ``predict`` gets right. Rows with ``y == -1`` are not scored.

        A class that had no label in the fit is matched to one new class, in the way that gets most rows right.
        """
        refuse_shuffled_index(X, y, "y")
        found = self.predict(X)
        codes, classes = encode_labels(y, len(found))
        if not len(classes):
            raise LabelError("A score needs a labeled row, and y has none. Choose folds that each hold some.")
        truth, found = classes[codes[codes >= 0]], found[codes >= 0]
        known = self.classes_[: self.n_known_classes_]
        is_known = np.isin(truth, known)
        is_new = ~is_known & ~np.isin(found, known)
        pairs = contingency_matrix(truth[is_new], found[is_new])
        n_matched = pairs[linear_sum_assignment(pairs, maximize=True)].sum()
        return float((np.count_nonzero(truth[is_known] == found[is_known]) + n_matched) / len(truth))


def _checking_indexes(fit: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(fit)
    def checked(self: Any, X: ArrayLike, *args: Any, **options: Any) -> Any:
        for name, values in (dict(zip(["y"], args, strict=False)) | options).items():
            if name in ("y", "sample_weight", "label_probabilities", "label_sets", "groups", "covariates"):
                refuse_shuffled_index(X, values, name)
        return fit(self, X, *args, **options)

    return checked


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


def read_groups(groups: ArrayLike | None, n_rows: int) -> Ints | None:
    """A code for each row's group."""
    if groups is None:
        return None
    if np.shape(groups) != (n_rows,):
        raise OptionError(f"groups has shape {np.shape(groups)}, but X has {n_rows} rows. Give one value for each.")
    return code_groups(pd.Series(groups))


def read_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Each row's weight, of which the largest is 1."""
    weight = np.ones(n_rows) if sample_weight is None else np.array(sample_weight, dtype=np.float64)
    if weight.shape != (n_rows,) or not (np.isfinite(weight) & (weight >= 0)).all() or np.count_nonzero(weight) < 2:
        raise OptionError(
            f"sample_weight must hold {n_rows} finite numbers of 0 or more, and at least two that are not zero."
        )
    return weight / weight.max()


def treats_as_random(labeling: str, labeled: Bools, verdict: bool | None) -> bool:
    """``labels_are_random_``, given the rule's ``verdict`` on the labels, which is None if it was not asked.

    No labels are no sample. Labels on every row leave nothing to pick, and a fit with no test makes no allowance."""
    if labeling == "picked" or not labeled.any():
        return False
    return bool(labeling == "random" or verdict is None or labeled.all() or verdict)


def list_candidates(
    verdict: Verdict | None, classes: Ints, codes: Ints, n_classes: int, otherwise: str = "asked"
) -> tuple[pd.DataFrame | None, Ints | None]:
    """``candidates_`` and ``candidate_of_``, as ``Verdict.tabulate`` has them; None if the rule was not asked."""
    if verdict is None:
        return None, None
    table, membership = verdict.tabulate(classes, codes, n_classes, otherwise)
    return pd.DataFrame(table._asdict()), membership
