"""``adjust=``, and the shift that needs no option."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import adjusted_rand_score
from study_data import FEATURES, SHIFT, accuracy, agreement, batch, fit, hide, stack

import ssmbc
from ssmbc.exceptions import FeatureError, OptionError

REFERENCE = batch()


def aged(older=0):
    """Age moves x0 and x4, and class C is so much ``older``."""
    table = batch((120, 120, 120))
    age = np.random.default_rng(1).uniform(10, 60, len(table)) + older * (table["type"] == "C")
    return table.assign(x0=table.x0 + 0.3 * age, x4=table.x4 - 0.2 * age, age=age)


def two_labs(query):
    return pd.concat([REFERENCE.assign(lab="a"), query.assign(lab="b")], ignore_index=True)


@pytest.mark.parametrize("hidden", [[], ["C"], ["A", "B", "C"]])
def test_effects_are_those_of_a_regression_that_knows_the_classes(hidden):
    table = aged(older=25)
    known = sm.OLS(table[FEATURES], pd.get_dummies(table["type"], dtype=float).assign(age=table.age)).fit()

    res = fit(hide(table, hidden), adjust="age")

    assert agreement(table, res) > 0.98
    np.testing.assert_allclose(res.adjustment.loc["age"], known.params.loc["age"], atol=0.01)
    assert res.relevance["x4"].max() < 0.5
    assert list(res.relevance.columns) == FEATURES


def test_a_trend_that_dwarfs_the_classes_is_found_without_labels():
    table = aged(older=25).eval("x0 = x0 + 1.2 * age")

    res = fit(table.assign(type=None), adjust="age")

    assert res.adjustment.loc["age", "x0"] == pytest.approx(1.5, abs=0.02)


def test_a_curve_is_taken_out():
    table = aged().eval("x5 = x5 + (age - 35) ** 2 / 30")

    res = fit(hide(table), adjust="poly(age, 2)")

    assert res.params.xs("x5", level="feature")["sd"].max() < 1.2


@pytest.mark.parametrize("sizes", [(150, 20, 20), (0, 120, 0)])
@pytest.mark.parametrize("labels", ["some", "first lab", "none"])
def test_a_batch_with_another_mix_is_not_flattened(sizes, labels):
    table = two_labs(batch(sizes, seed=1, shift=SHIFT))
    shown = {"some": hide(table)["type"], "first lab": table["type"].where(table.lab == "a"), "none": None}[labels]

    res = fit(table.assign(type=shown), adjust="C(lab)")

    known = sm.OLS(table[FEATURES], pd.get_dummies(table["type"]).assign(lab=table.lab == "b").astype(float)).fit()
    assert agreement(table, res) > 0.98
    np.testing.assert_allclose(res.adjustment.iloc[0], known.params.loc["lab"], atol=0.25)


def test_a_category_may_change_the_spread_and_a_number_may_not():
    scale = np.array([2, 0.5, 1, 3, 1, 1])
    table = two_labs(batch(seed=1, shift=SHIFT, scale=scale)).assign(age=np.arange(480) % 50)

    res = fit(hide(table), adjust="age + lab")

    np.testing.assert_allclose(res.adjustment_scale.loc["lab[T.b]"], scale, rtol=0.15)
    assert (res.adjustment_scale.loc["age"] == 1).all()
    np.testing.assert_allclose(res.params["sd"], 1, atol=0.25)


def test_new_rows_are_adjusted_too():
    res = fit(hide(two_labs(batch(seed=1, shift=3 * SHIFT, scale=2))), adjust="C(lab)")
    new = batch(seed=2, shift=3 * SHIFT, scale=2)

    assert accuracy(new, res.predict(new.assign(lab="b"))) > 0.98
    assert accuracy(new, res.predict(new.assign(lab="unseen"))) > 0.98
    assert res.predict_outliers(new.assign(lab="a")).mean() > 0.9
    with pytest.raises(FeatureError, match="lab"):
        res.predict(new)


def test_the_density_is_in_the_units_of_each_batch():
    res = fit(hide(two_labs(batch(seed=1, shift=SHIFT, scale=2))), adjust="C(lab)")

    plain, stretched = batch(seed=2).assign(lab="a"), batch(seed=2, shift=SHIFT, scale=2).assign(lab="b")

    assert (res.score_samples(plain) - res.score_samples(stretched)).mean() == pytest.approx(6 * np.log(2), abs=0.3)


def test_a_gap_is_filled_under_its_rows_covariates():
    table = aged()
    gappy = table.assign(x4=table.x4.mask(table.index % 5 == 0))
    res = fit(hide(gappy), adjust="age")

    for filled in (res.impute(), res.impute(gappy)):
        assert (filled.x4 - table.x4)[::5].std() < 1.2
        pd.testing.assert_series_equal(filled.x0, table.x0)


def test_zeros_typos_and_categories_stay_as_they_are():
    table = two_labs(batch(seed=1, shift=SHIFT))
    table = table.assign(x3=(table.x3 + 10).mask(table.index % 2 == 0, 0), side=np.where(table.index % 3, "l", "r"))
    table.loc[300, "x4"] = 1e6

    res = fit(hide(table), adjust="C(lab)")

    np.testing.assert_allclose(res.adjustment.iloc[0], [*SHIFT, 0], atol=0.5)
    assert (res.model_data.X[::2, 3] == 0).all()
    assert res.outliers.index[res.outliers].tolist() == [300]


def test_the_order_and_the_units_play_no_part():
    table = hide(aged(), ["C"])
    other = table.assign(x0=table.x0 * 1e6 + 1e9, age=table.age * 86400 + 1e9).iloc[::-1, ::-1]

    res, again = fit(table, adjust="age"), fit(other, adjust="age")

    pd.testing.assert_series_equal(again.classification.sort_index(), res.classification)
    assert again.adjustment.loc["age", "x0"] * 86400 / 1e6 == pytest.approx(res.adjustment.loc["age", "x0"])


@pytest.mark.parametrize("adjust", ["C(lab)", "dose"])
def test_a_covariate_that_tells_the_class_is_refused(adjust):
    table = REFERENCE.assign(lab=REFERENCE["type"].str.lower(), dose=np.repeat([1, 5, 20], 80))

    with pytest.raises(FeatureError, match=r"(lab|dose).*confounded with the classes"):
        fit(hide(table), "type ~ x0 + x1", adjust=adjust)


@pytest.mark.parametrize("option", ["adjust", "weights"])
def test_other_methods_name_the_one_that_takes_it(option):
    with pytest.raises(OptionError, match='belongs to method="3smbc"'):
        fit(aged(), method="kmf", **{option: "age"})


def test_the_estimator_takes_covariates_as_numbers():
    table = aged()
    X, y = table[FEATURES], pd.factorize(table["type"])[0]

    model = ssmbc.SubspaceMixture("diagonal").fit(X, y, covariates=table.age)

    assert (model.predict(X, table.age) == y).mean() > 0.99
    with pytest.raises(OptionError, match="covariates"):
        model.predict(X, table.age[:5])


@pytest.mark.parametrize(
    ("sizes", "shift", "scale"),
    [((80, 80, 80), 1, 1), ((150, 30, 0), 10 * SHIFT, 1), ((80, 80, 80), 0, 2), ((80, 80, 80), [-6, 6, 0, 0, 0, 0], 1)],
    ids=["small", "far", "scale alone", "one class on another"],
)
def test_a_common_shift_is_taken_with_no_option(sizes, shift, scale):
    query = batch(sizes, seed=1, shift=shift, scale=scale)

    res = fit(stack(REFERENCE, query))

    assert res.new_classes == []
    assert accuracy(query, res.classification) > 0.98
    assert "common shift" in str(res.summary())
    assert list(res.adjustment.index) == ["unlabeled"]


def test_later_rows_may_come_from_either_batch():
    res = fit(stack(REFERENCE, batch(seed=1, shift=3 * SHIFT)))
    new = pd.concat([batch(seed=2), batch(seed=3, shift=3 * SHIFT)])

    assert accuracy(new, res.predict(new)) > 0.98


@pytest.mark.parametrize("sizes", [(80, 80, 80), (30, 30, 160)])
def test_a_new_class_is_found_beside_a_shift(sizes):
    query = batch(sizes, seed=1, shift=SHIFT)

    res = fit(stack(batch((80, 80, 0)), query))

    assert agreement(query, res) > 0.98
    np.testing.assert_allclose(res.adjustment.iloc[0], SHIFT, atol=0.5)


@pytest.mark.parametrize("apart", [3, 6])
@pytest.mark.parametrize("is_all_labeled", [False, True])
def test_a_hidden_class_is_no_shift(apart, is_all_labeled):
    table = batch(apart=apart)

    res = fit(table.assign(type=table["type"].replace("C", None)) if is_all_labeled else hide(table, ["C"]))

    assert res.new_classes == ["new_1"]
    assert res.adjustment.empty


def test_the_unclear_rows_that_experts_skip_are_no_shift():
    table = batch((200, 200, 200), apart=4)
    margin = np.ptp(np.sort(table[FEATURES[:3]])[:, 1:], axis=1)

    assert fit(table.assign(type=table["type"].where(margin > np.quantile(margin, 0.75)))).adjustment.empty


def test_with_one_known_class_the_reason_says_that_nothing_can_tell():
    res = fit(stack(batch((80, 0, 0)), batch((80, 0, 0), seed=1, shift=2 * SHIFT)))

    assert "nothing can tell a new class from a shift" in res.candidates["reason"].iloc[0]


def test_a_class_that_a_batch_moves_a_little_further_is_no_new_one():
    query = batch((200, 200, 200), seed=1, shift=SHIFT)
    query["x4"] += 3 * (query["type"] == "A") - 2 * (query["type"] == "B")

    res = fit(stack(batch((200, 200, 200)), query))

    assert res.new_classes == []
    assert res.candidates["reason"].str.contains("batches").any()


def test_a_long_table_is_adjusted_from_a_sample():
    query = batch((2500, 500, 500), seed=1, shift=SHIFT)

    res = fit(stack(batch((1000, 1000, 1000)), query))

    assert res.new_classes == []
    np.testing.assert_allclose(res.adjustment.iloc[0], SHIFT, atol=0.2)


@pytest.mark.parametrize("second", [(45, 30), (36, 33)])
def test_two_far_classes_are_no_stretched_batch(second):
    truth = np.arange(4).repeat(100)
    X = np.array([(0, 0), (6, 0), (20, 30), second])[truth] + np.random.default_rng(0).normal(size=(400, 2))
    table = pd.DataFrame(X, columns=["x0", "x1"]).assign(type=truth)

    res = fit(table.assign(type=table["type"].where(truth < 2)))

    assert res.adjustment.empty
    assert agreement(table, res) > 0.98


def test_the_groups_of_a_batch_that_nobody_declared_stay_as_leads():
    query = batch(seed=1, shift=3 * SHIFT)

    res = fit(stack(REFERENCE, query))

    lead = res.candidate_membership[len(REFERENCE) :].astype(str).to_numpy()
    assert res.new_classes == []
    assert adjusted_rand_score(query["type"], lead) > 0.7
    assert sorted(res.candidates.query("size > 40")["nearest"]) == ["A", "B", "C"]


@pytest.mark.parametrize("seed", range(12))
def test_one_label_is_enough_to_lay_two_batches_on_each_other(seed):
    """One row shows no spread, and no class but its own. The clusters of the other rows show both."""
    rng, truth = np.random.default_rng(seed), np.arange(40) % 4
    X = np.array([(10, 0, 0), (0, 10, 0), (0, 0, 10), (20, 0, 0)])[truth] + rng.normal(size=(40, 3))
    lab = rng.random(40) < 0.5
    table = pd.DataFrame(X + np.outer(lab, [2, 0, 0]), columns=FEATURES[:3]).assign(lab=lab, age=rng.normal(size=40))

    res = fit(table.assign(type=np.where(np.arange(40) == lab.argmax(), "A", None)), adjust="age + C(lab)")

    np.testing.assert_allclose(res.adjustment.drop("age").iloc[0], [2, 0, 0], atol=2.01)


@pytest.mark.parametrize("adjust", ["C(lab)", "age + C(lab)"])
def test_a_batch_that_has_not_moved_gets_no_shift_and_hides_no_class(adjust):
    query = batch((150, 150, 150), seed=1)
    query.loc[query["type"] == "C", ["x1", "x2"]] += [6, -2.8]  # 3.2 from B
    table = stack(batch((150, 150, 0)).assign(lab="a"), query.assign(lab="b"))
    age = np.random.default_rng(2).uniform(0, 40, len(table)) * ("age" in adjust)

    res = fit(table.assign(age=age, x0=table.x0 + age / 2), "type ~ " + " + ".join(FEATURES), adjust=adjust)

    assert (res.adjustment.loc["C(lab)[T.b]"] == 0).all()
    assert res.new_classes == ["new_1"]
    assert agreement(query, res) > 0.8
