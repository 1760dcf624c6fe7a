import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.impute import KNNImputer

import ssmbc
from ssmbc._numerics.gaussian_em.gaps import fit_through_gaps
from ssmbc.exceptions import FeatureError, FileError

IRIS = ssmbc.datasets.load_iris().set_axis([*"abcd", "type"], axis=1)
FEATURES = [*"abcd"]
IS_GAP = np.random.default_rng(0).random((150, 4)) < 0.15
GAPPY = IRIS[FEATURES].mask(IS_GAP).join(IRIS["type"])


@pytest.fixture(scope="module")
def res():
    return ssmbc.fit("type ~ .", GAPPY)


def error(filled, truth, is_gap):
    return np.abs((np.asarray(filled) - truth) / truth.std()).to_numpy()[is_gap].mean()


@pytest.mark.parametrize("model", ["VVV", "VVI"])
def test_a_gaussian_mixture_gives_its_conditional_mean(model, tmp_path):
    ssmbc.fit("type ~ .", IRIS, "gaussian", models=[model]).save(tmp_path / "model", rows=False)
    res = ssmbc.load(tmp_path / "model")

    for row, filled in zip(GAPPY[FEATURES].to_numpy(), res.impute(GAPPY)[FEATURES].to_numpy(), strict=True):
        if (gap := np.isnan(row)).any() and (seen := ~gap).any():
            weights, guesses = [], []
            for name in res.classes:
                mean, covariance = res.means.loc[name].to_numpy(), res.covariances[name].to_numpy()
                own = covariance[seen][:, seen]
                weights.append(res.proportions[name] * multivariate_normal.pdf(row[seen], mean[seen], own))
                guesses.append(mean[gap] + covariance[gap][:, seen] @ np.linalg.solve(own, (row - mean)[seen]))
            np.testing.assert_allclose(filled[gap], np.average(guesses, axis=0, weights=weights))


def test_em_recovers_a_covariance_through_the_gaps():
    rng, covariance = np.random.default_rng(0), 0.8 + 0.2 * np.eye(3)
    Z = rng.multivariate_normal(np.zeros(3), covariance, 5000)

    _, covariances = fit_through_gaps(np.where(rng.random(Z.shape) < 0.3, np.nan, Z), np.zeros(5000, int))

    np.testing.assert_allclose(covariances[0], np.cov(Z.T), atol=0.03)


def test_only_the_gaps_change_and_they_beat_the_nearest_neighbors(res):
    filled = res.impute()

    np.testing.assert_array_equal(filled.to_numpy()[~IS_GAP], IRIS[FEATURES].to_numpy()[~IS_GAP])
    assert error(filled, IRIS[FEATURES], IS_GAP) < error(
        KNNImputer().fit_transform(GAPPY[FEATURES]), IRIS[FEATURES], IS_GAP
    )


def test_a_given_table_keeps_its_other_columns_and_its_index_and_is_not_changed(res):
    data = GAPPY.assign(note=None).iloc[:, ::-1].set_axis(["same"] * 150).astype({"a": "Float64"})
    before = data.copy()

    filled = res.impute(data)

    pd.testing.assert_frame_equal(data, before)
    pd.testing.assert_frame_equal(filled.drop(columns=FEATURES), data.drop(columns=FEATURES))
    pd.testing.assert_series_equal(filled.dtypes, data.dtypes)
    np.testing.assert_allclose(filled[FEATURES].to_numpy(float), res.impute())
    assert res.impute(data[:0]).shape == (0, 6)


def test_an_empty_row_gets_the_means_and_a_wild_value_is_kept_and_ignored(res):
    rows = pd.DataFrame(np.nan, [0, 1], FEATURES).assign(a=[np.nan, 1e6])

    filled = res.impute(rows)

    np.testing.assert_allclose(filled.loc[0], IRIS[FEATURES].mean(), atol=0.05)
    assert filled.loc[1].tolist() == pytest.approx([1e6, *filled.loc[0, "b":]])


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_codes_categories_constants_and_logarithms_come_back_in_the_users_terms(dtype):
    site = pd.Series(np.where(IRIS["c"] > 2.5, "north", "south"))
    whole = IRIS.assign(a=np.exp(IRIS["a"]), b=(10 * IRIS["b"]).astype(int), site=site.astype(dtype), rig=7.0)
    data = whole.copy()
    data.loc[[3, 120], ["a", "site", "rig"]], data.loc[[4, 121], "b"] = np.nan, -999

    filled = ssmbc.fit("type ~ . - a + log(a)", data, missing=[-999]).impute(data)

    pd.testing.assert_frame_equal(filled[["site", "rig"]], whole[["site", "rig"]])
    np.testing.assert_allclose(np.log(filled["a"]), IRIS["a"], atol=0.6)
    np.testing.assert_allclose(filled["b"], whole["b"], atol=5)


def test_a_sum_of_other_columns_gives_a_missing_part_back():
    data = GAPPY.assign(total=IRIS[FEATURES].sum(axis=1))
    is_alone = IS_GAP & (IS_GAP.sum(axis=1, keepdims=True) == 1)

    assert error(ssmbc.fit("type ~ .", data).impute()[FEATURES], IRIS[FEATURES], is_alone) < 0.05


@pytest.mark.parametrize(("shared", "most"), [(0, 1.05), (3, 0.5)])
def test_a_wide_table_does_as_well_as_its_means_and_better_if_its_columns_go_together(shared, most):
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.normal(size=(50, 250)) + shared * rng.normal(size=(50, 1))).add_prefix("x")
    gappy = truth.mask(is_gap := rng.random(truth.shape) < 0.1)

    filled = ssmbc.fit("~ .", gappy, n_classes=1).impute()

    assert error(filled, truth, is_gap) < most * error(gappy.fillna(gappy.mean()), truth, is_gap)


def test_chance_correlations_in_a_wide_table_do_not_mislead_about_new_rows():
    rng = np.random.default_rng(0)
    fitted, truth = (pd.DataFrame(rng.normal(size=(100, 90))).add_prefix("x") for _ in range(2))
    gappy = truth.mask(is_gap := rng.random(truth.shape) < 0.1)

    filled = ssmbc.fit("~ .", fitted, n_classes=1).impute(gappy)

    assert error(filled, truth, is_gap) < 1.05 * error(gappy.fillna(0), truth, is_gap)


def test_a_column_that_a_query_lacks_is_not_made_up(res):
    filled = res.annotate(GAPPY.drop(columns="b")).impute()

    assert filled.isna().mean().to_dict() == {"a": 0, "b": 1, "c": 0, "d": 0}


def test_what_cannot_be_filled_is_named(res, tmp_path):
    res.save(tmp_path / "model", rows=False)

    with pytest.raises(FileError, match="rows=False"):
        ssmbc.load(tmp_path / "model").impute(GAPPY)
    with pytest.raises(FeatureError, match=r"'a' has missing values.*\+ a"):
        ssmbc.fit("type ~ I(a * b) + b + c", GAPPY).impute(GAPPY)
