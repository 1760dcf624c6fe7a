"""The bootstrap test of the number of components."""

import joblib
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import kstest

import ssmbc
from ssmbc.exceptions import FeatureError, LabelError, OptionError


def classes(n_classes, seed, size=50):
    """Classes with the same correlated spread, 7 apart along the first feature."""
    X = np.random.default_rng(seed).normal(size=(n_classes * size, 2)) @ [[1, 0.6], [0, 0.8]]
    return pd.DataFrame({"a": X[:, 0] + 7 * np.repeat(np.arange(n_classes), size), "b": X[:, 1]})


@pytest.mark.parametrize(("model", "n_classes"), [("VVV", 1), ("EEE", 2)])
def test_under_a_true_null_the_p_value_is_uniform(model, n_classes):
    tests = [ssmbc.lrt("~ .", classes(n_classes, seed), model, n_classes, 39, 1, seed) for seed in range(120)]
    p_values = np.array([test.at[n_classes, "p_value"] for test in tests])

    assert kstest(p_values - np.random.default_rng(0).random(120) / 40, "uniform").pvalue > 0.01


def test_it_stops_at_the_first_count_that_is_enough():
    tests = ssmbc.lrt("~ .", classes(3, 0), "EEE", n=99, n_jobs=1, random_state=0)

    assert tests.index.tolist() == [1, 2, 3]
    assert tests["p_value"].tolist()[:2] == [0.01, 0.01]
    assert tests.at[3, "p_value"] > 0.05


def test_the_statistic_is_twice_the_gain_in_likelihood():
    table = classes(3, 0)
    logliks = [ssmbc.ParsimoniousMixture(["VVV"], n_classes=count).fit(table).loglik_ for count in (1, 2, 3)]

    tests = ssmbc.lrt("~ .", table, "VVV", max_classes=2, n=1, random_state=0)

    assert tests["statistic"].tolist() == pytest.approx(2 * np.diff(logliks), abs=0.01)


def test_with_labels_it_starts_at_the_known_classes():
    table = classes(3, 0).assign(kind=(["x"] + [None] * 4) * 10 + (["y"] + [None] * 4) * 10 + [None] * 50)

    tests = ssmbc.lrt("kind ~ .", table, "EEE", max_classes=3, n=99, n_jobs=1, random_state=0)

    assert (tests["p_value"] <= 0.05).to_dict() == {2: True, 3: False}


def test_workers_change_nothing():
    def run(n_jobs):
        return ssmbc.lrt("~ .", classes(1, 0, size=1000), "VVV", n=79, n_jobs=n_jobs, random_state=0)

    with joblib.parallel_config(backend="threading"):
        assert_frame_equal(run(2), run(1), check_exact=True)


def test_a_singular_alternative_ends_the_tests():
    tests = ssmbc.lrt("~ .", pd.DataFrame({"a": [0.0, 1.5] * 20}), "V", max_classes=4, n=9)

    assert tests.shape == (1, 2)
    assert tests.isna().all(axis=None)


def test_what_cannot_be_tested_is_refused():
    table = classes(2, 0)

    with pytest.raises(OptionError, match="model names 'VVX'"):
        ssmbc.lrt("~ .", table, "VVX")
    with pytest.raises(OptionError, match="one name"):
        ssmbc.lrt("~ .", table, ["VVV", "EEE"])
    with pytest.raises(OptionError, match="max_classes=0"):
        ssmbc.lrt("~ .", table, "VVV", 0)
    with pytest.raises(LabelError, match="unlabeled rows"):
        ssmbc.lrt("kind ~ .", table.assign(kind=["x", "y"] * 50), "VVV")
    with pytest.raises(FeatureError, match="singular"):
        ssmbc.lrt("~ .", table.assign(c=table["a"] - table["b"]), "VVV")
