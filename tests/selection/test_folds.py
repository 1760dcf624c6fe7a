import numpy as np
import pytest
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold

from ssmbc.exceptions import OptionError
from ssmbc.selection._folds import split_rows, wrapper_folds


def test_a_wrapper_trains_on_every_class_in_every_fold():
    y = np.repeat([0, 1, 2, 3], [20, 4, 2, 1])
    folds = wrapper_folds(5, y, np.arange(27))
    assert len(folds) == 4
    assert all(set(y[train]) == {0, 1, 2, 3} and not set(train) & set(test) for train, test in folds)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(26))


def test_a_group_is_never_split_even_with_fewer_groups_than_folds():
    groups = np.repeat([0, 1, 2], 20)
    folds = split_rows(10, np.arange(60) % 2, groups, groups, seed=0)
    assert sorted(list(set(groups[test])) for _, test in folds) == [[0], [1], [2]]


@pytest.mark.parametrize("cv", [KFold(4), StratifiedKFold(3, shuffle=True, random_state=0), LeaveOneOut()])
def test_a_splitter_keeps_copies_together_and_tests_each_row_once(cv):
    units = np.tile(np.arange(30), 4)
    folds = split_rows(cv, units % 2, units)
    assert all(not set(units[train]) & set(units[test]) and len(train) + len(test) == 120 for train, test in folds)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(120))


@pytest.mark.parametrize("cv", [KFold(3), [(np.arange(30), np.arange(30, 60))]])
def test_folds_that_split_a_group_are_refused(cv):
    groups = np.arange(60) % 12
    with pytest.raises(OptionError, match="one group both"):
        split_rows(cv, groups % 2, groups, groups)


def test_the_group_that_holds_all_of_a_class_always_trains():
    groups = np.arange(60) // 6
    folds = wrapper_folds(5, np.where(np.arange(60) < 3, 2, np.arange(60) % 2), groups, groups)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(6, 60))
