"""How well a fit tells the known classes apart, on labeled rows that it did not see."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from ssmbc._data.units import deal_folds
from ssmbc._methods.common.bootstrap import make_resampler
from ssmbc._methods.common.resample import Resampler, jaccard_indices
from ssmbc._methods.common.rows import RowsInMemory
from ssmbc._runtime.convergence import inner_fits
from ssmbc._runtime.tasks import run_fits
from ssmbc._typing import Ints

FOLDS = 4
# A fit's own folds share its choice of features, which flatters it when labels are few (benchmarks/inference.py,
# held_out). It is then refitted, unless it has so many values that a summary would take more than a few seconds.
FEW_LABELS, MOST_REFITTED_VALUES = 100, 300_000


def held_out_confusion(rows: RowsInMemory) -> pd.DataFrame:
    """Labels × classes: how many labeled rows get each class with their label hidden."""
    names = rows.model.names
    codes = rows.data.labels.codes
    found = rows.model.held_out()
    if found is None or (rows.tally.n_labeled.sum() < FEW_LABELS and rows.data.X.size <= MOST_REFITTED_VALUES):
        found = _cross_validate(rows)

    is_tried = (found >= 0) & (codes >= 0)
    columns = names.with_new(max(found.max() + 1 - len(names.all), 0)).index
    counts = np.zeros((len(names.known), len(columns)), dtype=np.int64)
    np.add.at(counts, (codes[is_tried], found[is_tried]), 1)
    return pd.DataFrame(counts, pd.Index(names.known, name="label", tupleize_cols=False), columns)


def _cross_validate(rows: RowsInMemory) -> Ints:
    """Each labeled row's class in a refit without its label, or -1 for a row that was not tried."""
    codes = rows.data.labels.codes
    found = np.full(len(codes), -1)
    if (codes < 0).all():
        return found
    resampler = make_resampler(rows)
    is_tried = (codes >= 0) & (True if rows.data.weights is None else rows.data.weights > 0)
    folds = _choose_folds(np.where(is_tried, resampler.data.labels.codes, -1), resampler.units)
    n_jobs = 1 if rows.data.X.size <= MOST_REFITTED_VALUES else rows.model.estimator.n_jobs  # workers start slowly
    refits = run_fits(partial(_refit, resampler), folds, n_jobs, rows.model.shows_progress, "Cross-validating")
    for hidden, classes in zip(folds, refits, strict=True):
        found[hidden] = classes
    return found


def _choose_folds(codes: Ints, units: Ints) -> list[Ints]:
    """The rows to hide in each refit. A unit is hidden whole, and not at all if its class would lose every label."""
    labeled = np.flatnonzero(codes >= 0)
    fold = deal_folds(units[labeled], codes[labeled], FOLDS, np.random.default_rng(0))
    folds = []
    for number in range(FOLDS):
        hidden = labeled[fold == number]
        needed = hidden[~np.isin(codes[hidden], codes[labeled[fold != number]])]
        folds.append(hidden[~np.isin(units[hidden], units[needed])])
    return [hidden for hidden in folds if len(hidden)]


def _refit(fit: Resampler, hidden: Ints) -> Ints:
    """The classes of the ``hidden`` rows. A refit's new class is the one of the fit's that it overlaps most, if any."""
    codes = fit.data.labels.codes.copy()
    codes[hidden] = -1
    with inner_fits():
        refit = clone(fit.estimator).set_params(random_state=0).fit(fit.data.X, codes, **fit.data.study)
    n_known, classes = fit.n_known, fit.as_classes(len(refit.classes_))
    found = classes[refit.labels_]
    overlap = jaccard_indices(found, fit.assigned, classes.max() + 1, fit.n_classes)[n_known:, n_known:]
    matches = [n_known + shared.argmax() if shared.any() else fit.n_classes for shared in overlap]
    return np.array([*range(n_known), *matches])[found[hidden]]
