"""Columns that repeat others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ssmbc._data.numeric.columns import survey_columns
from ssmbc._data.numeric.relations import find_relations
from ssmbc._runtime.threads import Threads


def relations_of(X):
    return find_relations(X, survey_columns(X, {}, True, Threads()), True)


def left_out(X):
    return set(relations_of(X).target.tolist())


@pytest.fixture
def related():
    """Column 5 mirrors the skewed column 0, 6 is a total, and 7 is that total in other units."""
    X = np.random.default_rng(0).lognormal(sigma=0.5, size=(200, 5))
    total = X[:, 1:4].sum(axis=1)
    return np.column_stack([X, 2 - 3 * X[:, 0], total, 1e6 * total + 40])


def test_the_relations_restore_the_columns_left_out(related):
    relations, filled = relations_of(related), related.copy()

    filled[:, relations.target] = relations.constant[relations.target]
    relations.fill(filled)

    assert set(relations.target) == {5, 6, 7}
    assert_allclose(filled, related, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_rows_and_columns_does_not_change_what_is_left_out(related, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(8)

    assert set(order[list(left_out(rng.permutation(related)[:, order]))]) == {5, 6, 7}


def test_single_precision_hides_no_relation(related):
    assert left_out(related.astype(np.float32).astype(float)) == {5, 6, 7}


@pytest.mark.parametrize("gappy", [0, 1])
def test_of_two_copies_the_one_with_gaps_is_left_out(gappy):
    X = np.random.default_rng(0).normal(size=(100, 3))[:, [0, 0, 1, 2]]
    X[:20, gappy] = np.nan

    assert left_out(X) == {gappy}


def test_copies_are_found_among_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(30, 3000))
    X[:5, 7] = np.nan
    X[:, [100, 2000]] = X[:, [7]] * [2, 5]

    assert left_out(X) == {100, 2000}


@pytest.mark.parametrize("row", [0, 1, 19_999])
def test_a_column_that_differs_in_one_row_of_many_is_no_copy(row):
    X = np.random.default_rng(0).normal(size=(20_000, 1)).repeat(2, axis=1)
    X[row, 1] += 1

    assert left_out(X) == set()


@pytest.mark.parametrize("curve", [np.log, np.sqrt, lambda x: -np.log(x), lambda x: x / (1 + x)])
def test_a_column_on_another_scale_is_left_out_wherever_it_stands(curve):
    rng = np.random.default_rng(0)
    X = rng.lognormal(sigma=0.5, size=(300, 3)).round(2)
    X[rng.random(X.shape) < 0.1] = np.nan
    X = np.column_stack([X, curve(X[:, 1])])

    assert relations_of(X).target.tolist() == [3]
    assert relations_of(X[::-1, ::-1].copy()).target.tolist() == [0]


def test_a_column_is_kept_if_its_order_differs_in_one_row_or_could_agree_by_chance():
    x = np.sort(np.random.default_rng(0).lognormal(size=300))
    swapped, tied, gappy = np.log(x), np.sqrt(x), np.cbrt(x)
    swapped[[100, 101]], tied[100], gappy[150] = swapped[[101, 100]], tied[101], np.nan

    assert not len(relations_of(np.column_stack([x, swapped, tied, gappy])).target)
    assert not len(relations_of(np.column_stack([x, np.log(x)])[::20]).target)


def test_a_curve_is_restored_before_the_columns_that_rest_on_it():
    x = np.random.default_rng(0).lognormal(sigma=0.5, size=500)
    X = np.column_stack([x, -np.log(x), 2 - 3 * np.log(x)])
    relations = relations_of(X)
    filled = np.column_stack([x, np.tile(relations.constant[1:], (len(x), 1))])

    relations.fill(filled)

    assert (np.abs(filled - X).mean(axis=0) < 0.005 * X.std(axis=0)).all()
