"""The loops over an embedding of points, against plain NumPy in double precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp, softmax

from ssmbc._ext.cloud import _cloud


def arguments(points, resp, own_shapes):
    (n, width), count = points.shape, len(resp)
    first, second = np.triu_indices(width)
    terms = np.column_stack([np.ones(n), points, *[points[:, first] * points[:, second]] * own_shapes])
    tiles = np.pad(terms, [(0, -n % _cloud.TILE_ROWS), (0, 0)]).reshape(-1, _cloud.TILE_ROWS, terms.shape[1])
    return {
        "terms": tiles.swapaxes(1, 2).astype(np.float32, order="C"),
        "total": points.T @ points,
        "floor": 0.01 * np.eye(width),
        "resp": resp.astype(np.float32, order="C"),
        "size": np.empty(count),
        "mean": np.empty((count, width)),
        "cov": np.empty((count if own_shapes else 1, width, width)),
    }


def moments(points, resp, own_shapes):
    (n, width), size = points.shape, resp.sum(axis=1)
    mean = resp @ points / size[:, None]
    scatter = np.array([(points - center).T * r @ (points - center) for center, r in zip(mean, resp, strict=True)])
    pooled = scatter.sum(axis=0, keepdims=True) / n
    cov = (scatter + (width + 2) * pooled) / (size + width + 2)[:, None, None] if own_shapes else pooled
    return size, mean, cov + 0.01 * np.eye(width)


@pytest.mark.parametrize("simd", [True, False])
@pytest.mark.parametrize("own_shapes", [True, False])
@pytest.mark.parametrize(("n", "width", "spread"), [(20, 1, 1), (128, 3, 1), (500, 11, 0.5), (700, 9, 5)])
def test_a_mixture_follows_its_equations(n, width, spread, own_shapes, simd):
    rng, truth = np.random.default_rng(0), np.arange(n) * 4 // n
    points = stats.zscore(rng.normal(size=(n, width)) + spread * rng.normal(size=(4, width))[truth])
    resp = np.eye(4)[np.roll(truth, 2)].T
    given = arguments(points, resp, own_shapes)
    for _ in range(7):
        size, mean, cov = moments(points, resp, own_shapes)
        log_p = [stats.multivariate_normal.logpdf(points, mean[k], cov[k * own_shapes]) for k in range(4)]
        resp = softmax(log_p := log_p + np.log(size / n)[:, None], axis=0)

    loglik = _cloud.run_gaussians(**given, sweeps=7, simd=simd)

    assert_allclose(given["resp"], resp, atol=1e-4)
    for name, expected in zip(("size", "mean", "cov"), moments(points, resp, own_shapes), strict=True):
        assert_allclose(given[name], expected, rtol=1e-4, atol=1e-4)
    expected = logsumexp(log_p, axis=0).sum() + n * width / 2 * np.log(2 * np.pi) if own_shapes else np.nan
    assert_allclose(loglik, expected, atol=0.02)


def test_an_array_that_is_cut_short_is_refused():
    given = arguments(np.random.default_rng(0).normal(size=(65, 3)), np.eye(2)[np.arange(65) % 2].T, True)
    for name, array in given.items():
        for axis in range(array.ndim):
            with pytest.raises(ValueError, match="The kernel needs"):
                _cloud.run_gaussians(**given | {name: np.delete(array, -1, axis).copy()}, sweeps=1, simd=True)


@pytest.mark.parametrize("simd", [True, False])
@pytest.mark.parametrize("n", [1, 7, 64, 1003])
def test_the_odds_give_the_likelihood_ratio_of_any_labels(n, simd):
    rng = np.random.default_rng(0)
    chance = rng.uniform(-0.2, 1.2, (4, n)).clip(1e-9, 0.9999).astype(np.float32)
    labels, slope, base = rng.random(n) < 0.3, np.empty_like(chance[1:]), np.empty(3)

    _cloud.label_odds(chance[1:], chance[0], slope, base, simd)

    loglik = stats.bernoulli.logpmf(labels, chance.astype(float)).sum(axis=1)
    assert_allclose(base + slope.astype(float) @ labels, loglik[1:] - loglik[0], atol=2e-4)
    with pytest.raises(ValueError, match="The kernel needs"):
        _cloud.label_odds(chance, chance[0], slope, base, simd)


def test_a_run_of_ties_is_spread_over_the_nearer_step():
    ordered, variance = np.array([[0, 0, 0, 2, 3, 3], [1, 2, 3, 4, 5, 6], [7] * 6], dtype=np.float32), np.empty(3)

    _cloud.rounding_variance(ordered, variance)

    assert_allclose(variance, [(2 * 2**2 + 1 * 1**2) / 12 / 6, 0, 0])
