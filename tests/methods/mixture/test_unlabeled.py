"""The default model with no labels: one population stays whole, and a mixture is fitted freely."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import ssmbc


def fit(table, **options):
    return ssmbc.fit("~ .", pd.DataFrame(table).add_prefix("x"), random_state=0, **options)


def one_trait(rng, n=400, width=8):
    return (rng.normal(size=(n, 1)) + rng.normal(size=(n, width))) / np.sqrt(2)


def with_gaps(X, rng):
    return np.where(rng.random(X.shape) < 0.15, np.nan, X)


def latent_classes(rng, n=800, high=0.8):
    """Three classes on twelve yes-or-no items, each row's class, and its true posterior."""
    shares, chances = np.array([0.5, 0.3, 0.2]), np.where(np.arange(12) < np.array([[12], [6], [0]]), high, 1 - high)
    truth = rng.choice(3, n, p=shares)
    X = 1 * (rng.random((n, 12)) < chances[truth])
    joint = shares * stats.bernoulli.pmf(X[:, None], chances).prod(axis=2)
    return X, truth, joint / joint.sum(axis=1, keepdims=True)


ONE_POPULATION = {
    "five answers": lambda rng: np.digitize(one_trait(rng), [-1.2, -0.4, 0.4, 1.2]),
    "a floor": lambda rng: np.digitize(one_trait(rng), [0.3, 1, 1.6]),
    "yes or no": lambda rng: one_trait(rng) > rng.normal(size=8) / 2,
    "words": lambda rng: np.array(["never", "sometimes", "often"])[np.digitize(one_trait(rng), [-0.3, 0.7])],
    "answers with gaps": lambda rng: with_gaps(np.digitize(one_trait(rng), [-0.5, 0.5]), rng),
    "numbers with gaps": lambda rng: with_gaps(one_trait(rng, width=3), rng),
    "a detection limit": lambda rng: one_trait(rng, width=4).clip(-1),
    "numbers and flags": lambda rng: np.where(np.arange(8) < 4, (X := one_trait(rng)) > 0, X),
    "unrelated flags": lambda rng: rng.random((200, 30)) < 0.3,
}


@pytest.mark.parametrize("kind", ONE_POPULATION)
def test_one_population_is_one_class_however_it_is_measured(kind):
    counts = [len(fit(ONE_POPULATION[kind](np.random.default_rng(seed))).classes) for seed in range(12)]

    assert counts.count(1) >= 11


def test_latent_classes_are_found_and_not_cut_further():
    counts = [len(fit(latent_classes(np.random.default_rng(seed))[0]).classes) for seed in range(8)]

    assert counts.count(3) >= 7


def test_two_normals_with_only_a_shoulder_between_them_are_two_classes():
    shares = []
    for rng in map(np.random.default_rng, range(5)):
        res = fit(rng.normal(size=(4000, 2)) + [3.2, 0] * (rng.random((4000, 1)) < 0.3))
        shares.append(res.posterior.mean().to_numpy())

    assert_allclose(shares, 5 * [[0.7, 0.3]], atol=0.03)


def test_a_forced_count_gives_nearly_the_true_posterior():
    X, truth, posterior = latent_classes(np.random.default_rng(0), 2000, 0.72)

    res = fit(X, n_classes=3)

    assert np.abs(res.posterior - posterior).mean(axis=None) < 0.03
    assert 1 - res.uncertainty.mean() == pytest.approx(np.mean(res.classification.cat.codes == truth), abs=0.03)


def test_a_count_beyond_what_the_test_finds_is_met_by_likelihood():
    for rng in map(np.random.default_rng, range(25)):
        X, truth, posterior = latent_classes(rng, high=0.73)

        error = ssmbc.metrics.class_error(truth, fit(X, n_classes=3).classification)

        assert error < np.mean(posterior.argmax(axis=1) != truth) + 0.08


@pytest.mark.parametrize("n_classes", [2, 3, 5, 8])
@pytest.mark.parametrize("kind", ["yes or no", "numbers with gaps", "words"])
def test_a_forced_count_is_met_where_nothing_supports_it(kind, n_classes):
    res = fit(ONE_POPULATION[kind](np.random.default_rng(0)), n_classes=n_classes)

    assert res.classification.nunique() == n_classes


@pytest.mark.parametrize("seed", range(10))
def test_a_forced_count_is_met_on_a_few_coarse_columns(seed):
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=(120, 1))
    flags = np.column_stack([3 * trait + rng.normal(size=(120, 2)), rng.normal(size=120)]) > 0

    assert fit(flags, n_classes=6).classification.nunique() == 6
    assert fit(np.column_stack([flags[:, 0], (3 * trait).round()]), n_classes=6).classification.nunique() == 6


def test_the_evidence_is_about_the_classes_that_the_fit_has():
    X, *_ = latent_classes(np.random.default_rng(0))

    res = fit(X)

    found = res.candidates.loc[res.classes]
    assert found["size"].tolist() == res.classification.value_counts()[res.classes].tolist()
    assert (found["distance"] > 2).all()
    assert (found["p_value"] <= 0.03).all()
    assert "labeled rows" not in " ".join(res.summary().notes)


def test_the_order_of_rows_and_columns_changes_nothing():
    rng = np.random.default_rng(0)
    X, truth, _ = latent_classes(rng)
    table = pd.DataFrame(with_gaps(np.column_stack([X, rng.normal(2 * truth)]), rng))

    res, shuffled = fit(table), fit(table.sample(frac=1, random_state=0).iloc[:, ::-1])

    assert len(res.classes) == 3
    assert adjusted_rand_score(res.classification, shuffled.classification.sort_index()) == 1


@pytest.mark.parametrize("rows", [True, False])
def test_a_saved_fit_classifies_rows_with_gaps_alike(rows, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(with_gaps(one_trait(rng) + 3 * (np.arange(400)[:, None] % 2) * np.resize([1, -1], 8), rng))
    res, table = fit(table), table.add_prefix("x")

    res.save(tmp_path / "fit.ssmbc", rows=rows)

    assert len(res.classes) == 2
    assert ssmbc.load(tmp_path / "fit.ssmbc").predict_proba(table).equals(res.predict_proba(table))
    assert_allclose(res.predict_proba(table), res.posterior, atol=1e-9)


def test_a_table_with_a_category_and_a_point_mass_is_described():
    rng = np.random.default_rng(0)
    side = np.arange(300) % 2
    spend = np.where(rng.random(300) < 0.4, 0, rng.lognormal(size=300))
    res = fit({"a": rng.normal(8 * side), "b": np.where(side, "left", "right"), "c": spend})

    assert res.features.at["xc", "family"] == "inflated"
    assert_allclose(res.profiles.loc["xc", "mean"], pd.Series(spend).groupby(res.classification).mean(), rtol=1e-3)
    assert "xb" in str(res.summary())
