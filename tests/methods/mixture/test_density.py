"""The fitted mixture as a distribution in the user's units: its likelihood, its density and its samples."""

import numpy as np
import pytest
import twins
from mixture_data import MODELS, draw
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.special import logsumexp, softmax

from ssmbc import SubspaceMixture

UNITS = np.array([1e-3, 1, 50, 1e4, 2, 1, 7, 0.1])


def joint_log_densities(mixture, X):
    """N x classes, from SciPy's normal density at the parameters in the user's units."""
    model = mixture.model_
    parts, columns = model.mixture, model.columns
    mean, sd = columns.center + columns.scale * parts.mean, columns.scale * np.sqrt(parts.var)
    cells = stats.norm.logpdf(X[:, None, None], mean, sd)
    share = np.array([parts.rho, 1 - parts.rho]) if mixture.model == "thesis" else 1
    return (np.log(parts.weight) + logsumexp(cells, axis=1, b=share).sum(axis=2))[:, np.argsort(model.class_of)]


@pytest.mark.parametrize("model", MODELS[1:])
def test_the_likelihood_and_the_criteria_are_those_of_scipy_in_the_users_units(model):
    X, y, _ = draw((80, 80, 80), shift=3.5)
    X = X * UNITS + 100

    mixture = SubspaceMixture(model).fit(X, y)

    log_p = joint_log_densities(mixture, X)
    assert_allclose(mixture.score_samples(X), logsumexp(log_p, axis=1))
    assert_allclose(mixture.predict_proba(X), softmax(log_p, axis=1), atol=1e-9)
    log_p[(y[:, None] >= 0) & (y[:, None] != mixture.classes_)] = -np.inf
    loglik, own = logsumexp(log_p, axis=1).sum(), mixture.model_.mixture.own > 0
    bic = twins.diagonal_bic(loglik, own, 240) if model == "diagonal" else -2 * loglik + (2 + 5 * 3 * 8) * np.log(240)
    assert_allclose(mixture.posterior_, softmax(log_p, axis=1), atol=1e-9)
    assert mixture.loglik_ == pytest.approx(loglik)
    assert mixture.bic_ == pytest.approx(bic)
    assert mixture.icl_ == pytest.approx(bic - 2 * np.log(mixture.posterior_.max(axis=1)).sum())


@pytest.mark.parametrize("model", MODELS)
def test_other_units_change_the_likelihood_by_their_jacobian(model):
    X, y, _ = draw()
    X[:, 7] = np.exp(X[:, 7])

    before, after = (SubspaceMixture(model).fit(values, y) for values in (X, X * UNITS - 3))

    assert after.loglik_ == pytest.approx(before.loglik_ - 150 * np.log(UNITS).sum())


def test_without_labels_the_likelihood_is_the_sum_of_the_scores():
    X = np.exp(draw()[0] / 2)
    X[::7, 3] = np.nan

    mixture = SubspaceMixture().fit(X)

    assert {"square root", "log"} & set(mixture.transforms_)
    assert mixture.loglik_ == pytest.approx(mixture.score_samples(X).sum())


def test_clean_data_get_the_diagonal_models_answer():
    same = 0
    for seed in range(8):
        X, y, _ = draw(seed=seed)
        auto, diagonal = (SubspaceMixture(model).fit(X, y) for model in MODELS[:2])
        same += np.allclose(auto.score_samples(X), diagonal.score_samples(X), atol=1e-2)

    assert same >= 5  # by chance, some draws do prefer a transform or a parent


def skewed_pair(n=600):
    """Two classes on a log-normal column and a column that depends on it, with heavy tails."""
    rng = np.random.default_rng(0)
    truth = np.arange(n) % 2
    first, second = rng.normal(size=(2, n)) / np.sqrt(rng.chisquare(5, n) / 5)
    return np.column_stack([30 * np.exp(0.4 * first), 2 * first + second + 12 * truth]), truth


def axis_around(values):
    """Points that are dense among ``values`` and reach far beyond them."""
    return np.median(values) + 0.3 * values.std() * np.sinh(np.linspace(-7, 7, 500))


@pytest.mark.parametrize("model", MODELS)
def test_the_density_integrates_to_one(model):
    X, truth = skewed_pair()
    mixture = SubspaceMixture(model).fit(X, truth)
    first, second = axis_around(X[:, 0]), axis_around(X[:, 1])

    density = np.exp(mixture.score_samples(np.dstack(np.meshgrid(first, second)).reshape(-1, 2))).reshape(500, 500)

    assert integrate.trapezoid(integrate.trapezoid(density, first), second) == pytest.approx(1, abs=2e-3)
    if model == "auto":
        assert mixture.transforms_[0] in ("square root", "log")
        assert mixture.tail_df_ < 20
        assert len(mixture.model_.transformation.parent) == 1


def test_flags_and_point_masses_share_out_a_probability_of_one():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(400) < 0.3, rng.lognormal(0, 0.5, 400) * (rng.random(400) < 0.4)])
    mixture, axis = SubspaceMixture().fit(X, np.zeros(400)), axis_around(X[X[:, 1] > 0, 1])

    def chance(flag, values):
        return np.exp(mixture.score_samples(np.column_stack([np.full(len(values), flag), values])))

    masses = np.array([[chance(flag, [0])[0], integrate.trapezoid(chance(flag, axis), axis)] for flag in (0, 1)])

    assert masses.sum() == pytest.approx(1, abs=1e-3)
    assert_allclose([masses[1].sum(), masses[:, 1].sum()], (X > 0).mean(axis=0), atol=0.01)


def test_a_missing_value_gives_the_integral_over_it():
    X, y, _ = draw()
    X[:, 2] = np.exp(X[:, 2] / 3)
    mixture, axis = SubspaceMixture().fit(X, y), axis_around(X[:, 2])
    rows = np.tile(X[60], (501, 1))
    rows[:, 2] = np.append(axis, np.nan)

    density = np.exp(mixture.score_samples(rows))

    assert density[-1] == pytest.approx(integrate.trapezoid(density[:-1], axis), rel=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_samples_follow_the_density(model):
    X, truth = skewed_pair()
    mixture = SubspaceMixture(model).fit(X, 4 * truth)
    first, second = (np.linspace(*np.quantile(column, [0.2, 0.7]), 100) for column in X.T)
    density = np.exp(mixture.score_samples(np.dstack(np.meshgrid(first, second)).reshape(-1, 2))).reshape(100, 100)

    rows, classes = mixture.sample(20_000, random_state=0)

    inside = ((rows > [first[0], second[0]]) & (rows < [first[-1], second[-1]])).all(axis=1)
    assert inside.mean() == pytest.approx(integrate.trapezoid(integrate.trapezoid(density, first), second), abs=0.012)
    assert np.mean(mixture.predict(rows) == classes) > 0.95
    assert_array_equal(mixture.sample(20_000, random_state=0)[0], rows)
    assert mixture.sample(0)[0].shape == (0, 2)


def test_each_shape_of_noise_gets_its_transform_and_no_relevance():
    X, y, _ = draw((200, 200), n_features=4)
    rng = np.random.default_rng(1)
    noise = [rng.lognormal(size=400), rng.standard_t(2, 400), -rng.lognormal(sigma=0.7, size=400)]

    mixture = SubspaceMixture().fit(np.column_stack([X, *noise]), y)

    assert mixture.transforms_[4:] == ["log", "asinh", "square"]
    assert mixture.profile_.relevance[:, 4:].max() < 0.8
