"""What ``predict`` declines: rows that fit no class, and columns in other units."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from study_data import batch, fit

import ssmbc
from ssmbc._api.fit import METHODS
from ssmbc.exceptions import FeatureError

WINE = ssmbc.datasets.load_wine()


@pytest.mark.parametrize("method", METHODS)
def test_a_stranger_is_unknown(method):
    res, new = fit(batch((100, 100, 0), apart=9), method=method), batch(seed=1, apart=9)

    answers = res.predict(new)

    assert (answers[:160] == new["type"][:160]).all()
    assert (answers[160:] == "unknown").mean() > 0.95
    assert set(res.predict(new, reject=False)) <= {"A", "B"}
    assert list(res.predict_proba(new).columns) == ["A", "B"]


@pytest.mark.parametrize("df", [4, 1000])
def test_rows_that_follow_the_model_are_hardly_ever_unknown(df):
    table = batch((300, 300, 300))
    table.iloc[:, 3:6] /= np.sqrt(np.random.default_rng(1).chisquare(df, (900, 1)) / df)
    res = fit(table)

    assert (res.predict(res.simulate(20_000, 0)) == "unknown").mean() <= 0.001


def test_a_typo_is_unknown_under_a_name_that_no_class_has():
    res = fit(batch().replace({"type": {"C": "Unknown"}}), unlabeled=[])

    assert res.predict(batch()[:2].assign(x4=[0, 1e6])).tolist() == ["A", "unknown_1"]


@pytest.mark.parametrize("is_alone", [False, True])
@pytest.mark.parametrize("factor", [10, 1000, 0.1, 1e-6])
def test_a_column_in_other_units_is_named(factor, is_alone, tmp_path):
    fit(WINE, "cultivar ~ .").save(tmp_path / "fit", rows=not is_alone)
    res, new = ssmbc.load(tmp_path / "fit"), WINE.assign(proline=WINE.proline * factor)

    for call in (res.predict, res.predict_proba):
        for rows in (new, new[::4]):
            with pytest.raises(FeatureError, match=r"'proline' seems to be in other units.*reject=False"):
                call(rows)
        assert len(call(new, reject=False)) == len(WINE)
        assert len(call(new[:19])) == 19


@pytest.mark.parametrize("change", ["proline + 1e5", "proline * 3"])
def test_a_shift_or_a_small_factor_is_not_refused(change):
    answers = fit(WINE, "cultivar ~ .").predict(WINE.eval(f"proline = {change}"))

    assert len(answers) == len(WINE)


@pytest.mark.parametrize("method", METHODS)
def test_only_rows_that_would_fit_once_converted_are_refused(method):
    def with_level(table, level):
        return table.assign(level=level * np.random.default_rng(len(table)).normal(1, 0.2, len(table)))

    res = fit(with_level(batch((100, 100, 0), apart=9), 2), method=method)

    assert (res.predict(with_level(batch((0, 0, 50), seed=1, apart=9), 40)) == "unknown").all()
    with pytest.raises(FeatureError, match="'level' seems to be in other units"):
        res.predict(with_level(batch((0, 50, 0), seed=1, apart=9), 40))


@pytest.mark.parametrize("factor", [10, 25.4])
@pytest.mark.parametrize("rows", [slice(None), slice(50)])
def test_a_whole_table_in_other_units_is_refused(factor, rows):
    X, y = load_iris(return_X_y=True, as_frame=True)

    with pytest.raises(FeatureError, match="other units"):
        fit(X.assign(type=y)).predict(X[rows] * factor)


def test_a_second_column_in_inches_does_not_hide_the_first():
    new = WINE.assign(proline=WINE.proline / 1000, alcohol=WINE.alcohol * 2.54)

    with pytest.raises(FeatureError, match="'proline' seems to be in other units"):
        fit(WINE, "cultivar ~ .").predict_proba(new)
