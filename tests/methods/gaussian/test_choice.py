"""Weights, the criteria, and the table of class counts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.mixture import GaussianMixture

import ssmbc
from ssmbc._report.plots.figure import detached_figures
from ssmbc.exceptions import LabelError, OptionError

TESTS = Path(__file__).parents[2]
IRIS = ssmbc.datasets.load_iris()
FLOWERS = IRIS.drop(columns="species")
WEIGHTS = np.random.default_rng(0).integers(1, 5, 150)


def fit(table, formula="~ .", **options):
    return ssmbc.fit(formula, table, "gaussian", **options)


def overlapping(n=1500):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(n, 2)) + [2.8, 0] * (rng.random((n, 1)) < 0.5), columns=["x", "y"])


def test_whole_weights_fit_as_repeated_rows_do():
    options = {"models": ["VVV"], "n_classes": 2, "tol": 1e-8}
    weighted = fit(FLOWERS.assign(w=WEIGHTS), weights="w", **options)
    repeated = fit(FLOWERS.loc[FLOWERS.index.repeat(WEIGHTS)], **options)

    assert weighted.loglik == pytest.approx(repeated.loglik / WEIGHTS.mean())
    assert weighted.bic == pytest.approx(-2 * weighted.loglik + weighted.df * np.log(150))
    assert weighted.entropy == pytest.approx(repeated.entropy)
    for name in ("proportions", "means", "profiles"):
        assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-5)
    assert_allclose(weighted.params["mean"], repeated.params["mean"], atol=1e-5)


def test_the_scale_of_the_weights_changes_nothing():
    small, large = (fit(FLOWERS, weights=WEIGHTS * scale, n_classes=[1, 2, 3]) for scale in (1e-9, 1e9))

    assert_frame_equal(small.enumeration, large.enumeration)


def test_a_row_of_no_weight_is_classified_but_not_fitted():
    strays = FLOWERS.iloc[::10] + 30 * np.eye(4)[1]
    res = fit(pd.concat([strays, FLOWERS], ignore_index=True), weights=np.arange(165) >= 15, n_classes=[1, 2, 3])
    without = fit(FLOWERS, n_classes=[1, 2, 3])

    assert_allclose(res.bic_table, without.bic_table)
    assert_allclose(np.sort(res.posterior[:15]), np.sort(without.predict_proba(strays, reject=False)), atol=1e-9)
    assert_allclose(np.sort(res.profiles), np.sort(without.profiles))
    assert_allclose(np.sort(res.candidates["p_value"]), np.sort(without.candidates["p_value"]))


def test_refits_and_files_keep_the_weights(tmp_path):
    """Half of setosa's rows have another species' values, and no weight."""
    table = IRIS.assign(w=np.where(IRIS.index < 25, 0, WEIGHTS), species=IRIS["species"].where(IRIS.index != 140))
    table.iloc[:25, :4] = FLOWERS[100:125].to_numpy()
    fit(table, "species ~ .", weights="w", models=["EEE"]).save(tmp_path / "fit.ssmbc")
    res = ssmbc.load(tmp_path / "fit.ssmbc")
    mean = np.average(IRIS["petal_length"][25:50], weights=WEIGHTS[25:50])
    interval = res.bootstrap(20, n_jobs=1, random_state=0).conf_int().loc[("mean", "setosa", "petal_length")]

    assert mean - 0.2 < interval["lower"] < mean < interval["upper"] < mean + 0.2
    assert res.held_out_confusion.loc["setosa"].tolist() == [25, 0, 0]
    assert res.update(IRIS["species"][140:141]).means.at["setosa", "petal_length"] == pytest.approx(mean)


def test_a_class_with_no_weight_is_named():
    with pytest.raises(LabelError, match="'setosa' has a weight of 0"):
        fit(IRIS, "species ~ .", weights=IRIS.index >= 50)


def test_the_enumeration_is_that_of_scikit_learns_fits():
    X = overlapping()
    table = fit(X, models=["VVV"], n_classes=[1, 2], tol=1e-9).enumeration

    assert table.index.tolist() == [1, 2]
    peer = GaussianMixture(2, tol=1e-12, max_iter=5000, reg_covar=0, random_state=0).fit(X)
    loglik, z = peer.score(X) * len(X), peer.predict_proba(X)
    expected = {
        "loglik": loglik,
        "df": 11,
        "aic": peer.aic(X),
        "bic": peer.bic(X),
        "sabic": -2 * loglik + 11 * np.log(1502 / 24),
        "icl": peer.bic(X) - 2 * np.log(z.max(axis=1)).sum(),
        "entropy": 1 - stats.entropy(z, axis=1, base=2).mean(),
        "smallest": peer.weights_.min(),
    }
    assert table.loc[2, list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)


def test_the_best_line_on_iris_is_mclusts():
    table = fit(FLOWERS).enumeration
    known = pd.read_csv(TESTS / "mclust" / "gaussian_unlabeled.csv", index_col="table").loc["iris"]

    assert table["bic"].idxmin() == known["G"]
    assert table.loc[known["G"], ["model", "bic"]].tolist() == [known["model"], pytest.approx(known["bic"], abs=0.01)]


def test_the_icl_does_not_part_what_overlaps():
    assert [len(fit(overlapping(), criterion=name, n_classes=[1, 2, 3]).classes) for name in ("bic", "icl")] == [2, 1]


@pytest.mark.parametrize("noise", [False, True])
@pytest.mark.parametrize("criterion", ["bic", "icl", "aic", "sabic"])
def test_the_choice_and_all_that_shows_it_follow_the_criterion(criterion, noise, tmp_path):
    fit(FLOWERS, criterion=criterion, n_classes=range(1, 6), noise=noise).save(tmp_path / "fit.ssmbc", rows=True)
    res = ssmbc.load(tmp_path / "fit.ssmbc")
    table, scores = res.enumeration, res.estimator.criterion_table(criterion)
    best = next(one.frame for one in res.summary().tables if one.title == "Best models").iloc[0]
    with detached_figures():
        ax = res.plot("bic")

    assert_allclose(table[criterion], scores.min(axis=1))
    assert (len(res.classes), res.model_name) == (table[criterion].idxmin(), table["model"][len(res.classes)])
    assert best[["Classes", "Model"]].tolist() == [len(res.classes), res.model_name]
    assert_allclose(ax.collections[0].get_offsets(), [[len(res.classes), table[criterion].min()]])
    assert ax.get_ylabel().startswith(criterion.upper())


def test_an_unknown_criterion_is_refused():
    with pytest.raises(OptionError, match="criterion"):
        fit(FLOWERS, criterion="dic")


@pytest.mark.parametrize("name", ["gaussian", "gaussian.alone", "gaussian_noise"])
def test_an_old_file_has_what_its_criteria_imply(name):
    res = ssmbc.load(TESTS / "saved" / "v2" / f"{name}.ssmbc")
    table = res.enumeration

    assert_array_equal(table["bic"], res.bic_table.min(axis=1).dropna())
    assert table.loc[len(res.classes), ["loglik", "df", "icl"]].tolist() == pytest.approx([res.loglik, res.df, res.icl])
    assert_allclose(table["bic"], -2 * table["loglik"] + table["df"] * np.log(res.nobs))
    assert table["entropy"].notna().sum() == res.has_rows
