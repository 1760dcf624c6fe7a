"""KMF, MPCKM and CLWC under the formula."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest

import ssmbc
from ssmbc.exceptions import FeatureError

OPTIONS = {"kmf": {}, "mpckm": {"n_clusters": 3}, "clwc": {"n_clusters": 3}}
each_method = pytest.mark.parametrize("method", OPTIONS)


def make_wine():
    wine = ssmbc.datasets.load_wine().rename(index="wine {}".format)
    is_labeled = (np.arange(len(wine)) % 3 == 0) & (wine["cultivar"] != "barbera")
    return wine.assign(cultivar=wine["cultivar"].where(is_labeled))


def fit(method, data, formula="cultivar ~ .", **options):
    return ssmbc.fit(formula, data, method, **{"n_jobs": 1, "random_state": 0} | OPTIONS[method] | options)


@cache
def fit_wine(method):
    return fit(method, make_wine())


@each_method
def test_the_hidden_cultivar_is_found_and_described(method):
    res, wine = fit_wine(method), make_wine()
    truth = ssmbc.datasets.load_wine()["cultivar"].replace("barbera", "new_1")
    assert (res.known_classes, res.new_classes) == (["barolo", "grignolino"], ["new_1"])
    assert res.classification.index.equals(wine.index)
    assert np.mean(res.classification.to_numpy() == truth.to_numpy()) > 0.9
    np.testing.assert_array_equal(res.posterior, pd.get_dummies(res.classification))
    assert res.relevance.loc["barolo", "proline"] > 0.8
    assert res.params.loc[("new_1", "flavanoids"), "effect"] < 0
    assert res.params.loc[("barolo", "proline"), "mean"] == pytest.approx(1116, rel=0.03)


@each_method
def test_predict_matches_columns_by_name_and_survives_pickling(method):
    res, wine = pickle.loads(pickle.dumps(fit_wine(method))), make_wine()
    unlabeled = wine[wine["cultivar"].isna()]
    predicted = res.predict(unlabeled.iloc[:, ::-1].assign(extra="text"), reject=False)
    assert np.mean(predicted == res.classification[unlabeled.index]) > 0.98
    assert res.predict(wine.head(0)).empty
    with pytest.raises(FeatureError, match=r"'hue'.*wine 0.*3smbc"):
        res.predict(wine.head(1).assign(hue=np.nan))


@each_method
def test_units_change_nothing(method):
    wine = make_wine()
    wine = wine.assign(alcohol=wine["alcohol"] * 1e-9, hue=wine["hue"] * 1e9, proline=wine["proline"] + 1e9)
    plain, other = fit_wine(method), fit(method, wine)
    pd.testing.assert_series_equal(other.classification, plain.classification)
    unit_free = ["effect", "relevance", "selected" if method == "kmf" else "weight"]
    pd.testing.assert_frame_equal(other.params[unit_free], plain.params[unit_free], atol=1e-4)


@each_method
def test_missing_values_and_categories_point_to_the_default_method(method):
    wine = make_wine()
    with pytest.raises(FeatureError, match=r"'ash' has missing values.*wine 5.*\"3smbc\""):
        fit(method, wine.assign(ash=wine["ash"].drop("wine 5")))
    with pytest.raises(FeatureError, match=r"'cask' holds categories.*\"3smbc\""):
        fit(method, wine.assign(cask=["oak", "steel"] * 89))


@each_method
def test_labels_stay_text_in_the_summary(method):
    wine = make_wine().replace({"cultivar": {"barolo": "<b>x</b>"}})
    html = fit(method, wine).summary(max_features=None).as_html()
    assert "&lt;b&gt;x" in html
    assert "<b>x" not in html


@each_method
def test_a_fit_without_labels_has_a_summary(method):
    res = fit(method, make_wine(), "~ . - cultivar")
    assert res.classes == ["new_1", "new_2", "new_3"]
    assert "new_3" in str(res.summary())


def test_clwc_weights_are_inverse_variances_with_a_product_of_one():
    res, features = fit("clwc", make_wine(), tol=0), make_wine().drop(columns="cultivar")
    variances = (features / features.std()).groupby(res.classification, observed=True).var(ddof=0).to_numpy()
    expected = variances.prod(axis=1, keepdims=True) ** (1 / 13) / variances
    np.testing.assert_allclose(res.params["weight"], expected.ravel())
    assert "Feature weights" in str(res.summary())


@pytest.mark.parametrize("metric", ["diagonal", "full"])
def test_mpckm_weights_are_the_pooled_precisions_of_standardized_features(metric):
    features = make_wine().drop(columns="cultivar")
    res = fit("mpckm", features, "~ .", metric=metric, tol=0)
    residuals = (features - features.groupby(res.classification, observed=True).transform("mean")) / features.std(
        ddof=0
    )
    pooled = residuals.cov(ddof=0).to_numpy()
    expected = np.diag(np.linalg.inv(pooled)) if metric == "full" else 1 / np.diag(pooled)
    np.testing.assert_allclose(res.weights, np.tile(expected, (3, 1)))
    assert "all classes" in str(res.summary())


@pytest.mark.parametrize("method", ["mpckm", "clwc"])
def test_a_class_without_a_cluster_is_named(method):
    res = fit(method, ssmbc.datasets.load_wine(), n_clusters=2)
    (homeless,) = set(res.classes) - set(res.classification)
    assert res.weights.loc[homeless].isna().all()
    assert f"no cluster of their own: {homeless}" in str(res.summary())


def test_kmf_accounts_for_every_row():
    res = fit("kmf", make_wine(), clusterer=ssmbc.MPCKMeans(2), max_new_classes=0, overlap=True)
    other = fit_wine("kmf")
    for fitted in (res, other):
        genuine, sizes = fitted.genuine_clusters, fitted.classification.value_counts()
        assert genuine.eval("claimed - ceded + adopted").tolist() == sizes[fitted.known_classes].tolist()
        assert genuine.eval("kept_by_label + kept_by_distance + ceded == repeated").all()
    assert res.memberships.sum().sum() == 178 + res.genuine_clusters["ceded"].sum() > 178
    assert "Rows in several genuine clusters" in str(res.summary())
    assert other.rounds.loc[1, "rows"] >= other.classification.eq("new_1").sum()


def test_kmf_summary_shows_subspaces_and_votes():
    res = fit_wine("kmf")
    text = str(res.summary(max_features=None))
    listed = text[text.index("Selected subspaces") : text.index("Genuine clusters")].split()
    assert {name: listed.count(name) for name in res.subspaces} == res.params["selected"].groupby(
        "feature"
    ).sum().to_dict()
    lines = [line.split() for line in text.splitlines()]
    assert list(res.votes) == ["silhouette", "calinski_harabasz", "davies_bouldin", "gamma"]
    assert all(["Vote", "of", name, str(vote)] in lines for name, vote in res.votes.loc[1].items())
