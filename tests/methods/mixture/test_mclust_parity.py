"""``model="diagonal"`` with every switch on is mclust's VVI, but for our variance prior. The values come from R."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import ssmbc

MCLUST = json.loads((Path(__file__).parents[2] / "mclust" / "reference.json").read_text())
IRIS = ssmbc.datasets.load_iris()
FEATURES = IRIS.columns.drop("species")
LABELED = {"all_labels": IRIS.index >= 0, "some_labels": IRIS.index % 5 == 0, "no_labels": IRIS.index < 0}


def fit(case):
    data = IRIS.assign(species=IRIS["species"].where(LABELED[case]))
    return ssmbc.fit("species ~ .", data, model="diagonal", n_classes=3, tol=1e-10)


def test_one_class_has_mclusts_likelihood_and_its_bic_with_the_other_sign():
    res, expected = ssmbc.fit("~ . - species", IRIS, model="diagonal", n_classes=1), MCLUST["one_class"]

    assert_allclose([res.loglik, res.df, -res.bic], expected["loglik"] + expected["df"] + expected["bic"], rtol=1e-7)


@pytest.mark.parametrize(("case", "tolerance"), [("all_labels", 1e-8), ("some_labels", 0.002), ("no_labels", 0.02)])
def test_three_classes_have_mclusts_means_and_posteriors(case, tolerance):
    res, expected = fit(case), MCLUST[case]
    means = res.params["mean"].unstack()[FEATURES].sort_values("petal_length")

    assert [res.df] == expected["df"]
    assert_allclose(means.to_numpy().ravel(), expected["mean"], atol=tolerance)
    assert_allclose(res.posterior[means.index].to_numpy().ravel(), expected["z"], atol=5 * tolerance)
    assert 0 < expected["loglik"][0] - res.loglik < 1.5


def test_the_variance_prior_accounts_for_the_whole_gap_in_likelihood():
    means, variances = (np.reshape(MCLUST["all_labels"][name], (3, 4)) for name in ("mean", "variance"))
    typical = np.median(variances, axis=0) * 50 / 49
    species = np.repeat([0, 1, 2], 50)

    def loglik(variances):
        return norm.logpdf(IRIS[FEATURES], means[species], np.sqrt(variances[species])).sum() - 150 * np.log(3)

    assert_allclose(loglik(variances), MCLUST["all_labels"]["loglik"], rtol=1e-8)
    assert_allclose(loglik((50 * variances + 2 * typical) / 52), fit("all_labels").loglik, rtol=1e-8)
