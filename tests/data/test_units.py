import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from ssmbc._data import units
from ssmbc._data.units import deal_folds, find_units


def replicate(n_units, n_features, times, noise):
    """Normal rows, each ``times`` over with noise, shuffled; and the row that each came from."""
    rng = np.random.default_rng(0)
    unit = rng.permutation(np.repeat(np.arange(n_units), times))
    X = rng.normal(size=(n_units, n_features))[unit] + noise * rng.normal(size=(len(unit), n_features))
    return X, pd.factorize(unit)[0]


@pytest.mark.parametrize("noise", [0, 0.002, 0.05])
@pytest.mark.parametrize("times", [2, 5, np.arange(150) % 6 + 1])
def test_copies_and_near_copies_are_one_unit(times, noise):
    X, unit = replicate(150, 12, times, noise)
    assert_array_equal(find_units(X), unit)


def test_noisy_skewed_or_incomplete_replicates_are_mostly_found():
    X, unit = replicate(150, 12, 4, 0.02)
    gaps = np.random.default_rng(1).random((150, 12))[unit] < 0.1
    for table in np.exp(X), np.where(gaps, np.nan, X), X + 0.25 * np.random.default_rng(1).normal(size=X.shape):
        assert adjusted_rand_score(unit, find_units(table)) > 0.9


def test_one_row_that_is_copied_often_is_one_unit():
    X, unit = replicate(100, 6, [40] + [1] * 99, 0)
    assert_array_equal(find_units(X), unit)


def test_a_long_table_is_searched_in_blocks(monkeypatch):
    monkeypatch.setattr(units, "BLOCK_ROWS", 200)
    X, unit = replicate(500, 8, 3, 0.01)
    assert_array_equal(find_units(X), unit)


def test_order_and_units_of_measurement_change_nothing():
    X, _ = replicate(150, 8, np.arange(150) % 3 + 1, 0.2)
    rows = np.random.default_rng(1).permutation(len(X))
    found, moved = find_units(X), find_units((X * np.logspace(-4, 9, 8) * [1, -1, *[1] * 6] + 1e3)[rows, ::-1])
    assert 150 < found.max() < 290
    assert_array_equal(moved, pd.factorize(found[rows])[0])


@pytest.mark.parametrize("rank", [1, 2, 3, 6])
@pytest.mark.parametrize("step", [1e-9, 0.5, 3])
def test_rows_that_are_near_or_equal_by_chance_each_count(rank, step):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(400, rank)) @ rng.normal(size=(rank, 6)) / step).round()
    assert_array_equal(find_units(X), np.arange(400))


def test_empty_rows_each_count():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(300, 6))
    for blank in 0, np.nan:
        assert find_units(np.where(rng.random(X.shape) < 0.6, blank, X)).max() == 299


def test_a_rounded_table_that_is_repeated_keeps_its_chance_ties():
    X, labels = np.random.default_rng(0).normal(0, 5, size=(300, 1)).round(), np.arange(300) % 3
    found = find_units(np.tile(X, (5, 1)), labels=np.tile(labels, 5))
    assert_array_equal(np.bincount(found), np.full(300, 5))
    assert len(np.unique(np.c_[found, np.tile(np.c_[X, labels], (5, 1))], axis=0)) == 300


@pytest.mark.parametrize(("size", "sd"), [(2, 1), (8, 1), (8, 0.01), (60, 0.01)])
def test_a_remote_or_tight_class_is_no_unit(size, sd):
    X = np.random.default_rng(0).normal(size=(120 + size, 10))
    X[120:] = 20 + sd * X[120:]
    assert_array_equal(find_units(X), np.arange(len(X)))


def test_many_small_known_classes_are_no_units():
    X, unit = replicate(40, 8, 6, 0.01)
    assert_array_equal(find_units(X, labels=np.where(unit < 35, unit, -1)), np.arange(240))


def test_groups_and_copies_join_in_chains():
    X = np.random.default_rng(0).normal(size=(40, 6))
    X[2] = X[1]
    assert_array_equal(find_units(X, np.array([7, 7, 3, 3] + [-1] * 36)), [0, 0, 0, *range(37)])


@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (5, 0), (9, 2)])
@pytest.mark.parametrize("value", [1.0, np.nan])
def test_tables_that_say_nothing(shape, value):
    assert_array_equal(find_units(np.full(shape, value)), np.arange(shape[0]))


@pytest.mark.parametrize("name", ["crabs", "digits", "ecoli", "iris", "scrna_mixology", "thyroid", "vehicle", "wdbc"])
def test_real_rows_stay_single(name, data_dir):
    X = pd.read_csv(data_dir / "suite" / f"{name}.csv.gz").drop(columns="class").select_dtypes("number")
    assert find_units(X.to_numpy(float)).max() == len(X) - 1


def test_folds_keep_units_whole_and_spread_each_class():
    unit = np.random.default_rng(0).permutation(np.arange(60).repeat(3))
    labels = np.repeat([0, 1, 2], [40, 15, 5])[unit]
    folds = deal_folds(unit, labels, 5, np.random.default_rng(0))
    assert (pd.Series(folds).groupby(unit).nunique() == 1).all()
    assert_array_equal(pd.crosstab(folds, labels), np.tile([24, 9, 3], (5, 1)))
    assert (folds != deal_folds(unit, labels, 5, np.random.default_rng(1))).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("factor", [1e300, 1e-300])
def test_the_size_of_the_values_plays_no_part(factor):
    X = np.random.default_rng(0).normal(size=(60, 8)).repeat(3, axis=0)

    np.testing.assert_array_equal(find_units(X * factor), np.arange(180) // 3)


def test_the_common_patterns_of_a_questionnaire_each_count():
    rng = np.random.default_rng(0)
    answers = 1.0 * (rng.random((1000, 10)) < np.where(rng.random((1000, 1)) < 0.5, 0.9, 0.1))

    assert np.sum(answers.all(axis=1)) > 100
    assert len(set(find_units(answers))) == 1000
