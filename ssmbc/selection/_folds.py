"""Cross-validation folds that keep each unit of dependent rows on one side, and bear with small classes."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection as splitters

from ssmbc._data.units import deal_folds
from ssmbc._typing import Ints
from ssmbc.exceptions import OptionError

Folds = list[tuple[Ints, Ints]]

# These warn if they are given groups.
BLIND_TO_GROUPS = (
    splitters.KFold,
    splitters.RepeatedKFold,
    splitters.RepeatedStratifiedKFold,
    splitters.ShuffleSplit,
    splitters.StratifiedKFold,
    splitters.StratifiedShuffleSplit,
)


def split_rows(cv: Any, y: Ints, units: Ints, groups: Ints | None = None, seed: int | None = None) -> Folds:
    """The training and test rows of each fold. ``units`` are those of ``find_units``, and so contain ``groups``.

    ``cv`` is a scikit-learn splitter, a list of splits, or a number of stratified folds. That number is cut to the
    size of the largest class, or to the number of units; the rows are shuffled only if there is a ``seed``.
    """
    if not units.any():
        raise OptionError("All labeled rows are in one group, so none can be held out. Leave out groups=.")
    if not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv)):
        return _follow_splitter(splitters.check_cv(cv), y, units, groups)
    if not isinstance(cv, Integral) or int(cv) < 2:
        raise OptionError(f"cv={cv!r} gives no folds. Use a whole number from 2 up, or a scikit-learn splitter.")
    sizes, n_units = np.bincount(y), units.max() + 1
    n_folds = min(int(cv), sizes.max(), n_units)
    if n_units == len(y) and sizes.min() >= n_folds:
        return list(splitters.StratifiedKFold(n_folds, shuffle=seed is not None, random_state=seed).split(y, y))
    fold = deal_folds(units, y, n_folds, None if seed is None else np.random.default_rng(seed))
    return [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(n_folds)]


def _follow_splitter(splitter: Any, y: Ints, units: Ints, groups: Ints | None) -> Folds:
    """The user's own folds. They may not split a group, and the rows of a unit go where a random one of them goes."""
    rows, folds = np.arange(len(y)), []
    shuffled = np.random.default_rng(0).permutation(rows)
    leader = shuffled[np.unique(units[shuffled], return_index=True)[1]][units]
    for split in splitter.split(np.zeros((len(y), 1)), y, None if isinstance(splitter, BLIND_TO_GROUPS) else groups):
        train, test = (rows[side] for side in split)
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise OptionError(
                "cv puts rows of one group both in training and in the test, where they would vouch for each other. "
                "Give cv a number of folds, or a splitter that keeps groups whole, such as StratifiedGroupKFold."
            )
        if np.isin(units[test], units[train]).any():
            train, test = (np.flatnonzero(np.isin(leader, side)) for side in (train, test))
        if len(train) and len(test):
            folds.append((train, test))
    if not folds:
        raise OptionError("cv gives no fold with rows to train on and others to test. Give it a number of folds.")
    return folds


def wrapper_folds(cv: Any, y: Ints, units: Ints, groups: Ints | None = None) -> Folds:
    """The folds on which a wrapper compares subsets.

    A number of folds is cut to the units of the second largest class, and the unit of a one-unit class always trains.
    If that leaves nothing to hold out, the one fold trains and tests on every row.
    """
    if not isinstance(cv, Integral) or int(cv) < 2 or not units.any():
        return split_rows(cv, y, units, groups)
    sizes = np.bincount(np.unique(y * len(y) + units) // len(y))
    n_folds = min(int(cv), np.sort(sizes)[-2])
    may_test, rows = ~np.isin(units, units[sizes[y] == 1]), np.arange(len(y))
    tests = [test[may_test[test]] for _, test in split_rows(n_folds, y, units)] if n_folds > 1 else []
    return [(np.delete(rows, test), test) for test in tests if len(test)] or [(rows, rows)]
