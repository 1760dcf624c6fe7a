"""Rows with gaps: as right as a fit without those columns, and no surer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from study_data import batch, fit

import ssmbc
from ssmbc._methods.mixture.model.factors import Factors, fit_factors

WINE = ssmbc.datasets.load_wine().rename(columns={"cultivar": "type"}).sample(frac=1, random_state=0)


def score(posterior, truth):
    """The accuracy, and how far the mean top probability exceeds it."""
    right = np.mean(posterior.idxmax(axis=1).astype(str) == truth.astype(str))
    return right, posterior.max(axis=1).mean() - right


def test_the_factor_model_conditions_as_a_normal_with_its_whole_covariance_does():
    rng = np.random.default_rng(0)
    sizes, means, loadings, noise = (
        np.array([1e9, 3e9]),
        rng.normal(size=(2, 6)),
        rng.normal(size=(6, 2)),
        rng.random(6),
    )
    factors = Factors(np.arange(6), np.zeros(6), np.ones(6), sizes, means, loadings, noise)
    rows, covariance = rng.uniform(-2, 2, (5, 6)), loadings @ loadings.T + np.diag(noise)
    is_gap = np.tri(5, 6, dtype=bool)

    chances, scores = factors.condition(np.where(is_gap, np.nan, rows))

    for row, gap, chance, own in zip(rows, is_gap, chances, scores, strict=True):
        seen = covariance[np.ix_(~gap, ~gap)]
        density = sizes * [multivariate_normal(mean[~gap], seen).pdf(row[~gap]) for mean in means]
        expected = means[:, gap] + (row - means)[:, ~gap] @ np.linalg.solve(seen, covariance[np.ix_(~gap, gap)])
        assert_allclose(chance, density / density.sum(), atol=1e-5)
        assert_allclose(factors.expect(np.arange(2), own)[:, gap], expected, atol=1e-5)


def test_the_factor_model_finds_the_means_and_the_covariance():
    rng, component = np.random.default_rng(0), np.arange(4000) % 2
    mixing = rng.normal(size=(4, 4))
    points = rng.normal(size=(4000, 4)) @ mixing + np.outer(component, [3, 0, -2, 0])

    factors = fit_factors(points, np.arange(4), component, 2)

    covariance = (factors.loadings @ factors.loadings.T + np.diag(factors.noise)) * np.outer(*[factors.scale] * 2)
    assert_allclose(covariance, mixing.T @ mixing, atol=0.06 * np.square(mixing).sum(axis=0).max())
    assert_allclose(factors.expect(np.arange(2), np.zeros((2, 4))), [[0, 0, 0, 0], [3, 0, -2, 0]], atol=0.15)


def test_many_columns_of_noise_are_no_evidence():
    rng = np.random.default_rng(0)
    factors = fit_factors(rng.normal(size=(60, 400)), np.arange(400), np.arange(60) % 2, 2)

    assert factors.condition(rng.normal(size=(100, 400))).chances.max(axis=1).mean() < 0.6


@pytest.mark.parametrize("how", ["predict", "alone", "annotate"])
def test_wine_without_its_best_columns(how, tmp_path):
    gone = ["alcohol", "flavanoids", "color_intensity", "proline", "od280_od315"]
    scores = []
    for train, test in ((WINE[::2], WINE[1::2]), (WINE[1::2], WINE[::2])):
        res, query = fit(train), test.assign(**dict.fromkeys(gone, np.nan))
        if how == "alone":
            res.save(tmp_path / "model", rows=False)
            res = ssmbc.load(tmp_path / "model")
        right, too_sure = score(
            res.annotate(query).posterior if how == "annotate" else res.predict_proba(query), test.type
        )
        scores.append((score(fit(train.drop(columns=gone)).predict_proba(test), test.type)[0] - right, too_sure))

    assert (np.mean(scores, axis=0) < [0.05, 0.08]).all()


def test_classes_whose_markers_are_gone_are_equally_likely():
    new = batch(seed=1).assign(x0=np.nan, x1=np.nan)

    posterior = fit(batch((200, 200, 200), apart=3)).predict_proba(new).groupby(new.type).mean()

    assert_allclose(posterior, [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]], atol=0.1)


def test_a_copy_of_a_missing_column_stands_in_for_it():
    table, new = (
        rows.assign(inches=rows.x0 / 2.54)[["type", "x0", "inches", "x4"]] for rows in (batch(), batch(seed=1))
    )
    res = fit(table[table.type != "C"])
    kept = res.features.index[res.features["family"] != "redundant"].drop("x4").item()

    right, _ = score(res.predict_proba(new[:160].assign(**{kept: np.nan})), new.type[:160])

    assert right > 0.98


def test_a_class_that_differs_in_spread_is_still_told_by_it():
    def widen(table):
        return table[["type", "x0", "x3", "x4", "x5"]].apply(
            lambda column: column * np.where(table.type == "A", 4, 1) if column.name > "x2" else column
        )

    new = widen(batch((300, 300, 0), seed=1))

    assert score(fit(widen(batch((200, 200, 0)))).predict_proba(new.assign(x0=np.nan)), new.type)[0] > 0.9


def test_a_row_is_judged_alike_alone_and_among_others():
    res = fit(WINE)
    new = WINE.drop(columns="type")[:30]
    new = new.mask(np.random.default_rng(0).random(new.shape) < np.linspace(0, 1, 30)[:, None])

    alone = pd.concat([res.predict_proba(new[row : row + 1]) for row in range(30)])

    assert_allclose(alone, res.predict_proba(new), atol=1e-5)
    assert_allclose(alone.iloc[-1], WINE.type.value_counts(normalize=True)[alone.columns], atol=0.01)
