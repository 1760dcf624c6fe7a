import numpy as np

from ssmbc.selection._folds import split_rows, wrapper_folds


def test_a_wrapper_trains_on_every_class_in_every_fold():
    y = np.repeat([0, 1, 2, 3], [20, 4, 2, 1])
    folds = wrapper_folds(5, y, None)
    assert len(folds) == 4
    assert all(set(y[train]) == {0, 1, 2, 3} and not set(train) & set(test) for train, test in folds)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(26))


def test_a_group_is_never_split_even_with_fewer_groups_than_folds():
    groups = np.repeat(["a", "b", "c"], 20)
    folds = split_rows(10, np.arange(60) % 2, groups, seed=0)
    assert sorted("".join(set(groups[test])) for _, test in folds) == ["a", "b", "c"]
