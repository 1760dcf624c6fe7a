"""method="gaussian" is a method like the others."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import ssmbc
from ssmbc.exceptions import FeatureError, FileError


@pytest.fixture
def data(cells):
    """Every fourth cell has its label, unless it is of the type MT."""
    return cells.assign(type=cells["type"].where((np.arange(120) % 4 == 0) & (cells["type"] != "MT")))


@pytest.fixture
def res(data):
    return ssmbc.fit("type ~ .", data, method="gaussian", n_classes=range(2, 5))


def test_the_parameters_have_the_users_names_and_units(cells):
    res = ssmbc.fit("type ~ .", cells, method="gaussian", models=["VVV"])

    by_type = cells.groupby("type")
    assert res.model_name == "VVV"
    assert res.proportions.to_dict() == pytest.approx(dict.fromkeys(["B", "HT", "MT"], 1 / 3))
    assert_frame_equal(res.means, by_type.mean(), check_names=False)
    assert_frame_equal(
        res.covariances["HT"], by_type.get_group("HT").drop(columns="type").cov(ddof=0), check_names=False
    )


def test_an_unlabeled_class_is_found_described_and_predicted(res, cells):
    expected = cells["type"].replace("MT", "new_1").tolist()

    assert res.classification.tolist() == res.predict(cells.iloc[:, ::-1]).tolist() == expected
    assert res.relevance.loc["new_1"].idxmax() == "axon_length"
    assert res.bic == res.bic_table.min(axis=None)
    assert res.icl == res.icl_table.at[3, res.model_name]
    assert res.predict_proba(cells[:0]).shape == (0, 3)
    assert not res.to_frame()["outlier"].any()


def test_one_feature_has_the_models_e_and_v(cells):
    res = ssmbc.fit("~ axon_length", cells, method="gaussian")

    assert res.bic_table.columns.tolist() == ["E", "V"]
    assert (res.model_name, res.classes) == ("E", ["new_1", "new_2"])
    assert f"E 2 {res.bic:.1f} {res.icl:.1f} equal" in " ".join(str(res.summary()).split())


def test_the_summary_names_the_model_and_warns_only_of_unlabeled_components(res, cells):
    text = " ".join(str(res.summary()).split())

    assert f"EII 3 {res.bic:.1f} {res.icl:.1f} equal spherical" in text
    assert "A component need not be a class" in text
    assert "most classes that were tried" not in text
    assert "need not be a class" not in str(ssmbc.fit("type ~ .", cells, method="gaussian").summary())
    assert "most classes" in str(ssmbc.fit("~ . - type", cells, method="gaussian", n_classes=[1, 2]).summary())


def test_a_wrong_label_is_kept_and_doubted(cells):
    cells.loc["c0", "type"] = "MT"

    res = ssmbc.fit("type ~ .", cells, method="gaussian", models=["EEE"])

    assert res.classification["c0"] == "MT"
    assert res.doubtful_labels()["suggested"].to_dict() == {"c0": "B"}


def test_the_bic_plot_has_a_line_for_each_model(res):
    ax = res.plot("bic")

    assert [line.get_label() for line in ax.lines] == res.bic_table.columns.tolist()
    assert_allclose([line.get_ydata() for line in ax.lines], res.bic_table.T)
    assert_allclose(ax.collections[0].get_offsets(), [[3, res.bic]])
    plt.close("all")


@pytest.mark.parametrize("what", ["classification", "uncertainty", "relevance", "density"])
def test_the_shared_plots_draw(res, what):
    assert res.plot(what).figure.axes[0].has_data()
    plt.close("all")


def test_the_bootstrap_finds_the_same_classes_and_no_clumps_of_copies(res):
    boot = res.bootstrap(20, n_jobs=1, random_state=0)

    assert boot.stability.min() > 0.9


def test_a_resample_in_which_the_model_is_singular_does_not_end_the_bootstrap(cells):
    res = ssmbc.fit("type ~ .", cells[:21], method="gaussian", models=["VVV"])  # 7 rows a class, and 5 features

    assert res.bootstrap(10, n_jobs=1, random_state=0).stability.tolist() == [1, 1, 1]


def test_simulated_rows_fit_the_model(res):
    table = res.simulate(300, random_state=0)

    assert (res.predict(table) == table["type"]).all()
    assert res.score_samples(table).mean() == pytest.approx(res.loglik / 120, abs=0.3)


def test_evaluate_takes_it(cells):
    scores = ssmbc.evaluate("type ~ .", cells, "gaussian", n_hidden=0, repeats=2, n_jobs=1, random_state=0).table

    assert scores[["adjusted_rand", "n_new_classes"]].to_numpy().tolist() == [[1, 0]]


def test_missing_values_are_refused_by_name(data):
    data.loc["c3", "soma_area"] = np.nan

    with pytest.raises(FeatureError, match=r"soma_area.*c3"):
        ssmbc.fit("type ~ .", data, method="gaussian")


@pytest.mark.parametrize("rows", [True, False])
@pytest.mark.parametrize("options", [{"n_classes": range(2, 5)}, {"models": ["VEV"], "n_classes": 3, "noise": True}])
def test_a_saved_fit_is_the_same(data, tmp_path, rows, options):
    res = ssmbc.fit("type ~ .", data, method="gaussian", **options)
    res.save(tmp_path / "fit", rows=rows)

    loaded = ssmbc.load(tmp_path / "fit")

    assert_frame_equal(loaded.predict_proba(data), res.predict_proba(data), check_exact=True)
    assert_series_equal(loaded.score_samples(data), res.score_samples(data), check_exact=True)
    assert_frame_equal(loaded.bic_table, res.bic_table)
    assert_frame_equal(pd.concat(loaded.covariances), pd.concat(res.covariances))
    assert res.model_name in str(loaded.summary())
    if rows:
        assert str(loaded.summary()) == str(res.summary())
        assert_frame_equal(*(fit.bootstrap(2, 1, 0).conf_int() for fit in (loaded, res)))


def test_a_file_with_a_singular_covariance_is_refused(res, tmp_path):
    res.estimator.mixture_.covariances[1, 0] = -1
    res.save(tmp_path / "fit")

    with pytest.raises(FileError, match="singular"):
        ssmbc.load(tmp_path / "fit")
