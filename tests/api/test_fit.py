"""Tables as users hold them, end to end through ssmbc.fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import ssmbc
from ssmbc.exceptions import FeatureError, LabelError, OptionError

FULL = ssmbc.datasets.make_subspace_clusters(120, 8, 3, 3, random_state=0)
TRUTH = FULL["class"]
CLEAN = FULL.assign(**{"class": ssmbc.hide_labels(TRUTH, 0.3, "c3", random_state=0)})
EXPECTED = TRUTH.replace({"c3": "new_1"}).tolist()


def fit(data, formula="class ~ .", **options):
    return ssmbc.fit(formula, data, random_state=0, n_jobs=1, **options)


def relabeled(names, marker, dtype=object):
    return CLEAN.assign(**{"class": pd.Series([names.get(label, marker) for label in CLEAN["class"]], dtype=dtype)})


@pytest.mark.parametrize("model", ["auto", "diagonal", "thesis"])
def test_the_hidden_class_is_found_and_the_table_is_untouched(model):
    data = CLEAN.copy()

    res = fit(data, model=model)

    assert res.classification.tolist() == EXPECTED
    assert (res.known_classes, res.new_classes) == (["c1", "c2"], ["new_1"])
    assert ("rho" in res.params) == (model == "thesis")
    pd.testing.assert_frame_equal(data, CLEAN)


@pytest.mark.parametrize(
    ("first", "second", "marker", "dtype"),
    [
        ("a", "b", "?", "str"),
        ("a", "b", " ", "category"),
        ("<b>x</b>", "细胞", pd.NA, "string"),
        (3, 7, -1, "int64"),
        (3, 7, None, "Int8"),
        (1.0, 2.0, np.nan, "float64"),
        (False, True, None, "boolean"),
    ],
)
def test_labels_come_back_as_they_were_written(first, second, marker, dtype):
    res = fit(relabeled({"c1": first, "c2": second}, marker, dtype))

    assert res.classification.tolist() == [{"c1": first, "c2": second}.get(name, name) for name in EXPECTED]
    assert [type(name) for name in res.classification.cat.categories] == [type(first), type(second), str]
    assert res.posterior.columns.tolist() == res.relevance.index.tolist() == [first, second, "new_1"]
    assert str(second) in res.summary().as_text()


def test_minus_one_can_be_a_class():
    data = relabeled({"c1": -1, "c2": 1}, None)

    with pytest.raises(LabelError, match="unlabeled="):
        fit(data)
    assert fit(data, unlabeled=[]).known_classes == [-1, 1]


def test_a_new_class_never_takes_the_name_of_a_label():
    res = fit(relabeled({"c1": "new_1", "c2": "New_2"}, None))

    assert res.classes == ["New_2", "new_1", "new_3"]


@pytest.mark.parametrize(
    ("labels", "n_known"),
    [
        (TRUTH.where(~TRUTH.duplicated()), 3),
        (CLEAN["class"].where(TRUTH == "c1"), 1),
        (np.nan, 0),
        (TRUTH, 3),
        (CLEAN["class"].astype(pd.CategoricalDtype(["c1", "c2", "c3", "c4"])), 2),
    ],
    ids=["one label per class", "one known class", "no labels", "all labels", "unused levels"],
)
def test_any_amount_of_labels_fits(labels, n_known):
    res = fit(CLEAN.assign(**{"class": labels}))

    assert len(res.known_classes) == n_known
    assert adjusted_rand_score(TRUTH, res.classification) == 1
    assert "Classes" in res.summary().as_text()


def test_a_formula_with_no_left_side_clusters():
    res = fit(FULL, "~ . - class")

    assert res.new_classes == ["new_1", "new_2", "new_3"]
    assert adjusted_rand_score(TRUTH, res.classification) == 1
    assert res.doubtful_labels().empty


def test_votes_can_stand_in_for_labels():
    votes = pd.get_dummies(CLEAN["class"].dropna()) * 8 + 1

    res = fit(FULL, "~ . - class", label_probabilities=votes.iloc[::-1])

    assert res.classification.tolist() == EXPECTED
    assert res.summary().facts["Uncertain labels"] == len(votes)


def read_only_column_major(data):
    values = np.asfortranarray(data.drop(columns="class"))
    values.flags.writeable = False
    return pd.DataFrame(values, copy=False).assign(**{"class": data["class"]})


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.assign(x1=data["x1"] * 1e-9, x2=data["x2"] * 1e9, x3=data["x3"] + 1e9),
        lambda data: data.astype({"x1": "float32", "x2": "Float64", "x3": object}),
        lambda data: data.assign(x1=(data["x1"] * 1000).astype(int), x2=(data["x2"] * 1000).round().astype("Int64")),
        read_only_column_major,
        lambda data: data.iloc[:, ::-1],
        lambda data: data.set_axis(["cell"] * len(data)),
        lambda data: data.set_index([np.arange(len(data)) // 7, np.arange(len(data)) % 7]),
        lambda data: data.rename(columns={"x1": "a b", "x2": '"it\'s"', "x3": "größe", "x4": 4}),
        lambda data: data.assign(constant=1, empty=np.nan),
    ],
)
def test_the_form_of_the_table_does_not_matter(change):
    data = change(CLEAN)

    res = fit(data)

    assert res.classification.tolist() == res.predict(data).tolist() == EXPECTED
    for by_row in (res.classification, res.posterior, res.uncertainty, res.outliers, res.score_samples(data)):
        assert by_row.index.equals(data.index)
    assert "new_1" in res.summary().as_text()


def test_shuffled_rows_keep_their_classes():
    assert fit(CLEAN.sample(frac=1, random_state=0)).classification.sort_index().tolist() == EXPECTED


def test_missing_values_are_integrated_out_and_an_empty_row_gets_the_prior():
    features = CLEAN.columns.drop("class")
    is_missing = np.random.default_rng(0).random((len(CLEAN), len(features))) < 0.15
    data = CLEAN[features].mask(is_missing).assign(**{"class": CLEAN["class"]}).reindex(range(len(CLEAN) + 1))

    res = fit(data)

    assert adjusted_rand_score(TRUTH, res.classification[:-1]) > 0.9
    np.testing.assert_allclose(res.predict_proba(data[-1:]), 1 / 3, atol=0.03)
    assert res.features["n_missing"].tolist() == (is_missing.sum(axis=0) + 1).tolist()


def test_categories_and_flags_are_features_with_a_relevance():
    rng = np.random.default_rng(0)
    site = np.where(TRUTH == "c1", "north", rng.choice(["south", "west"], len(TRUTH)))
    data = CLEAN.assign(site=site, coin=rng.random(len(TRUTH)) < 0.5, spines=rng.poisson(30, len(TRUTH)))

    res = fit(data, families={"spines": "count"})

    assert res.classification.tolist() == EXPECTED
    assert res.features["family"][-3:].tolist() == ["categorical", "binary", "count"]
    assert res.relevance.loc["c1", "site"] > 0.8 > res.relevance["coin"].max()
    assert "site = north" in res.summary(max_features=None).as_text()
    pd.testing.assert_frame_equal(
        res.predict_proba(data.assign(site="east")), res.predict_proba(data.assign(site=None))
    )


@pytest.mark.parametrize("model", ["diagonal", "thesis"])
def test_the_plain_models_refuse_what_they_cannot_take_by_name(model):
    with pytest.raises(FeatureError, match=f'\'site\' holds categories, which model="{model}".*model="auto"'):
        fit(CLEAN.assign(site=["a", "b"] * 60), model=model)
    with pytest.raises(FeatureError, match="'x2' has missing values"):
        fit(CLEAN.assign(x2=CLEAN["x2"].shift()), model=model)
    with pytest.raises(FeatureError, match="'x2' has missing values"):
        fit(CLEAN, model=model).predict(CLEAN.assign(x2=np.nan))
    with pytest.raises(OptionError, match="'x2'"):
        fit(CLEAN, model=model, families={"x2": "inflated"})


@pytest.mark.parametrize(
    ("columns", "formula", "message"),
    [
        ({"row": range(120)}, "class ~ .", "- row"),
        ({"x1": CLEAN["x1"].astype(str).str.replace(".", ",")}, "class ~ .", "decimal="),
        ({"x1": [1, 0] * 60}, "class ~ x2 + log(x1)", r"log\(x1\) is -inf in row 1"),
    ],
)
def test_a_table_that_would_mislead_is_refused(columns, formula, message):
    with pytest.raises(FeatureError, match=message):
        fit(CLEAN.assign(**columns), formula)


def test_twenty_thousand_columns_fit_and_summarize():
    data = ssmbc.datasets.make_subspace_clusters(30, 20_000, 2, 4, random_state=0)

    res = fit(data)

    assert res.relevance.shape == (2, 20_000)
    assert len(res.summary().as_text().splitlines()) < 90


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_new_class": 1}, "Did you mean 'max_new_classes'"),
        ({"unlabelled": ["?"]}, "Did you mean 'unlabeled'"),
        ({"method": "3SMBC"}, "Did you mean '3smbc'"),
    ],
)
def test_a_misspelled_option_gets_a_suggestion(options, message):
    with pytest.raises(OptionError, match=message):
        fit(CLEAN, **options)
