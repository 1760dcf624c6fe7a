"""The Gaussian mixtures against the values that tests/mclust/gaussian.R took from R's mclust 6.0.0."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ssmbc
from ssmbc import ParsimoniousMixture

FOLDER = Path(__file__).parents[2] / "mclust"
LABELED = pd.read_csv(FOLDER / "gaussian_labeled.csv", index_col=["table", "model"])
UNLABELED = pd.read_csv(FOLDER / "gaussian_unlabeled.csv", index_col="table")
OPTIONS = pd.read_csv(FOLDER / "gaussian_options.csv", index_col=["case", "model"])["loglik"]
IRIS = ssmbc.datasets.load_iris()
X, SPECIES = IRIS.drop(columns="species").to_numpy(), np.repeat([0, 1, 2], 50)


@pytest.fixture
def read(request):
    """The rows and features that gaussian.R takes from a table."""

    def read_table(name):
        table = pd.read_csv(request.getfixturevalue("data_dir") / "suite" / f"{name}.csv.gz")
        features = table.drop(columns=["class", "id", "group"], errors="ignore").select_dtypes("number")
        rows = features.index[features.notna().all(axis=1) & table["class"].notna()]
        rows = rows[:: max(len(rows) // 3000, 1)][:3000]
        features = features.loc[rows, features.loc[rows].std() > 0]
        assert features.shape == tuple(UNLABELED.loc[name, ["n", "d"]])
        return features.to_numpy(dtype=float), pd.factorize(table.loc[rows, "class"])[0]

    return lambda name: (X, SPECIES) if name == "iris" else read_table(name)


@pytest.mark.parametrize("table", UNLABELED.index)
def test_with_every_label_each_model_has_mclusts_df_and_likelihood(read, table):
    features, classes = read(table)
    has_tied_class = any(np.ptp(features[classes == k], axis=0).min() == 0 for k in np.unique(classes))

    for model, (df, loglik) in LABELED.loc[table].dropna().iterrows():
        if has_tied_class and model[1] == "V":  # the likelihood is infinite, and mclust reports its rounding error
            with pytest.raises(ValueError, match="singular"):
                ParsimoniousMixture([model]).fit(features, classes)
            continue
        fit = ParsimoniousMixture([model]).fit(features, classes)
        assert fit.df_ == df, model
        assert -0.05 < fit.loglik_ - loglik < (np.inf if model in ("EVE", "VVE") else 0.05), model


@pytest.mark.parametrize("table", UNLABELED.index)
def test_with_no_labels_the_best_bic_is_as_good_as_mclusts(read, table):
    assert ParsimoniousMixture(random_state=0).fit(read(table)[0]).bic_ < UNLABELED.at[table, "bic"] + 2


def test_on_iris_the_winner_is_mclusts():
    fit = ParsimoniousMixture().fit(X)

    assert (fit.model_name_, len(fit.classes_)) == tuple(UNLABELED.loc["iris", ["model", "G"]])
    assert fit.bic_ == pytest.approx(UNLABELED.at["iris", "bic"], abs=0.01)


@pytest.mark.parametrize(("model", "loglik"), list(OPTIONS["some_labels"].items()))
def test_with_some_labels_the_likelihood_is_mclusts(model, loglik):
    fit = ParsimoniousMixture([model]).fit(X, np.where(np.arange(150) % 5 == 0, SPECIES, -1))

    assert -0.01 < fit.loglik_ - loglik < (1 if model in ("VVE", "EEV") else 0.01)  # those two find a higher peak


@pytest.mark.parametrize("model", ["VII", "VVI", "EEE", "VVV"])
def test_the_prior_is_mclusts(model):
    fit = ParsimoniousMixture([model], n_classes=2, prior=True, tol=1e-8).fit(X)

    assert fit.loglik_ == pytest.approx(OPTIONS["prior", model], abs=0.002)


@pytest.mark.parametrize("model", ["E", "V"])
def test_one_feature_has_mclusts_likelihood(model):
    fit = ParsimoniousMixture([model], n_classes=2).fit(X[:, [2]])

    assert fit.loglik_ == pytest.approx(OPTIONS["one_feature", model], abs=0.002)


def test_the_noise_component_is_mclusts():
    strays = [[4, 4.5, 7, 0], [8, 2, 1, 2.5], [8, 4.5, 1, 0], [4, 2, 7, 2.5], [6, 4.5, 4, 2.5], [8, 2, 4, 0]]

    fit = ParsimoniousMixture(["VVV"], n_classes=2, noise=True).fit(np.vstack([X, strays]))

    assert_allclose([fit.loglik_, fit.df_], [OPTIONS["noise", "VVV"], 31], atol=0.002)
    assert np.flatnonzero(fit.outliers_).tolist() == list(range(150, 156))


def test_the_ratio_statistics_on_iris_are_mclusts():
    tests = ssmbc.lrt("~ . - species", IRIS, "VEV", n=99, random_state=0)

    assert_allclose(tests["statistic"].loc[:2], [328.3773, 59.3039], atol=0.1)
    assert (tests["p_value"] <= 0.05).tolist() == [True, True, False]
