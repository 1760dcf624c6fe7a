"""Cross-validation folds that bear with small classes."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from ssmbc._typing import Ints
from ssmbc.exceptions import OptionError

Folds = list[tuple[Ints, Ints]]


def split_rows(cv: Any, y: Ints, groups: ArrayLike | None = None, seed: int | None = None) -> Folds:
    """The training and test rows of each fold.

    ``cv`` is a scikit-learn splitter, a list of splits, or a number of stratified folds. That number is cut to the
    size of the largest class, or to the number of groups; the rows are shuffled only if there is a ``seed``.
    """
    if isinstance(cv, Integral) and int(cv) >= 2:
        options = {"shuffle": seed is not None, "random_state": seed}
        n_folds = min(int(cv), np.bincount(y).max())
        if groups is None:
            splitter = StratifiedKFold(n_folds, **options)
        else:
            groups, names = pd.factorize(np.asarray(groups), use_na_sentinel=False)
            if len(names) == 1:
                raise OptionError("All labeled rows are in one group, so none can be held out. Leave out groups=.")
            splitter = StratifiedGroupKFold(min(n_folds, len(names)), **options)
    elif not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv)):
        splitter = check_cv(cv)
    else:
        raise OptionError(f"cv={cv!r} gives no folds. Use a whole number from 2 up, or a scikit-learn splitter.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = list(splitter.split(np.zeros((len(y), 1)), y, groups))
    rows = np.arange(len(y), dtype=np.int64)
    return [(rows[train], rows[test]) for train, test in splits if len(test)]


def wrapper_folds(cv: Any, y: Ints, groups: ArrayLike | None) -> Folds:
    """The folds on which a wrapper compares subsets.

    A number of folds is cut to the size of the second largest class, and the row of a one-row class always trains.
    If that leaves nothing to hold out, the one fold trains and tests on every row.
    """
    if not isinstance(cv, Integral) or int(cv) < 2:
        return split_rows(cv, y, groups)
    sizes = np.bincount(y)
    n_folds = min(int(cv), np.sort(sizes)[-2])
    rows = np.arange(len(y), dtype=np.int64)
    if n_folds == 1:
        return [(rows, rows)]
    tests = [test[sizes[y[test]] > 1] for _, test in split_rows(n_folds, y, groups)]
    return [(np.delete(rows, test), test) for test in tests if len(test)]
