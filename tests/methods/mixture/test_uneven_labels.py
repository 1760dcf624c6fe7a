"""Labels as people give them, against the posterior of the normals that the rows were drawn from."""

import numpy as np
import pytest
from mixture_data import as_table, draw, fit
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics import f1_score


def overlapping(seed, sizes=(300, 300)):
    """Two normals that lie 2 apart, each row's class, and its true chance of the second."""
    truth = np.repeat([0, 1], sizes)
    X = np.random.default_rng(seed).normal(size=(len(truth), 4)) + truth[:, None]
    return X, truth, expit(X.sum(axis=1) - 2 + np.log(sizes[1] / sizes[0]))


def label_first(truth, counts):
    """Labels on so many of each class's rows."""
    y = np.full(len(truth), -1)
    for code, count in enumerate(counts):
        y[np.flatnonzero(truth == code)[:count]] = code
    return y


@pytest.mark.parametrize(
    ("sizes", "counts"), [((300, 300), (270, 30)), ((300, 300), (30, 270)), ((540, 60), (54, 6))], ids=str
)
def test_the_posterior_does_not_follow_the_rates_of_labels(sizes, counts):
    errors = []
    for seed in range(4):
        X, truth, chance = overlapping(seed, sizes)
        y = label_first(truth, counts)
        errors.append((fit(X, y, max_new_classes=0).posterior["B"] - chance)[y < 0].mean())

    assert abs(np.mean(errors)) < 0.06


def test_an_unlabeled_row_has_the_probabilities_that_it_would_as_a_new_row():
    X, truth, _ = overlapping(0)
    y = label_first(truth, (270, 30))

    res = fit(X, y, max_new_classes=0)

    assert_allclose(res.posterior[y < 0], res.estimator.predict_proba(X[y < 0]), atol=1e-5)


def test_labels_on_the_clearer_half_make_the_rest_no_surer_than_they_are_right():
    excess = []
    for seed in range(4):
        X, truth, chance = overlapping(seed)
        is_clear = np.where(truth, chance, 1 - chance) > expit(2)
        y = np.where(is_clear & (np.arange(600) % 5 < 2), truth, -1)
        posterior = fit(X, y, max_new_classes=0).posterior.to_numpy()[y < 0]
        excess.append(posterior.max(axis=1).mean() - np.mean(posterior.argmax(axis=1) == truth[y < 0]))

    assert abs(np.mean(excess)) < 0.05


def test_three_labels_name_all_of_a_curved_class():
    scores = []
    for seed in range(4):
        X, truth = make_moons(500, noise=0.07, random_state=seed)
        scores.append(f1_score(truth, fit(X, label_first(truth, (50, 3))).classification == "B"))

    assert np.mean(scores) > 0.95


def test_a_digit_that_was_found_keeps_its_rows_once_it_is_named():
    X, truth = load_digits(n_class=8, return_X_y=True)
    y = np.where((np.random.default_rng(0).random(len(X)) < 0.2) & (truth != 7), truth, -1)
    found = f1_score(truth == 7, fit(X, y).classification == "new_1")
    y[np.flatnonzero(truth == 7)[:3]] = 7

    res = fit(X, y)

    assert not res.new_classes
    assert f1_score(truth == 7, res.classification == "H") > max(found - 0.03, 0.9)


@pytest.mark.parametrize("others", [0, 0.5], ids=["none of the others", "half of the others"])
def test_columns_that_were_measured_for_the_labeled_rows_do_no_harm(others):
    X, y, truth = draw((150, 150, 150), n_known=3, shift=2.0)
    rng = np.random.default_rng(1)
    traced = rng.normal(size=(450, 12)) + 3 * rng.normal(size=(3, 12))[truth]
    traced[(y < 0) & (rng.random(450) >= others)] = np.nan

    without, res = fit(X, y), fit(as_table(np.hstack([X, traced])), y)

    assert not res.new_classes
    assert np.mean(res.classification.cat.codes == truth) > np.mean(without.classification.cat.codes == truth) - 0.02
