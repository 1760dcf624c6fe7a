import itertools
from collections import Counter
from math import log2, sqrt

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import normalized_mutual_info_score

from ssmbc.selection._cfs import CorrelationFilter
from ssmbc.selection._discretize import discretize


def entropy(labels):
    return -sum(count / len(labels) * log2(count / len(labels)) for count in Counter(labels).values())


def cuts_by_definition(values, y):
    def remaining(cut):
        return sum(side.mean() * entropy(y[side]) for side in (values < cut, values >= cut))

    if len(set(values)) < 2:
        return []
    cut = min(np.unique(values)[1:], key=remaining)
    sides = values < cut, values >= cut
    delta = log2(3 ** len(set(y)) - 2) - len(set(y)) * entropy(y) + sum(len(set(y[s])) * entropy(y[s]) for s in sides)
    if entropy(y) - remaining(cut) <= (log2(len(y) - 1) + delta) / len(y):
        return []
    below, above = (cuts_by_definition(values[side], y[side]) for side in sides)
    return [*below, cut, *above]


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_bins_follow_the_definition(load):
    X, y = load(return_X_y=True)
    for values in X.T:
        np.testing.assert_array_equal(discretize(values, y), np.digitize(values, cuts_by_definition(values, y)))


def test_missing_values_get_no_bin_and_move_no_cut():
    X, y = load_iris(return_X_y=True)
    is_missing = np.arange(150) % 4 == 0
    bins = discretize(np.where(is_missing, np.nan, X[:, 2]), y)
    assert set(bins[is_missing]) == {-1}
    np.testing.assert_array_equal(bins[~is_missing], discretize(X[~is_missing, 2], y[~is_missing]))


def test_merit_of_every_subset_follows_the_definition():
    X, y = load_iris(return_X_y=True)
    X = np.column_stack([np.random.default_rng(0).normal(size=(150, 2)), X])
    bins = [discretize(values, y) for values in X.T]
    assert not np.any(bins[:2])
    criterion = CorrelationFilter(X, y)
    for size in range(1, 7):
        for subset in itertools.combinations(range(6), size):
            relevance = sum(normalized_mutual_info_score(bins[j], y) for j in subset)
            pairs = sum(
                normalized_mutual_info_score(bins[i], bins[j]) or 1 for i, j in itertools.combinations(subset, 2)
            )
            assert criterion.merit(np.array(subset)) == pytest.approx(relevance / sqrt(size + 2 * pairs))
