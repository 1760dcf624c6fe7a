"""The Gaussian kernels against NumPy twins, and each M-step against a general optimizer."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import linkage
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from ssmbc._ext.gaussian._gaussian import MODELS, GaussianEngine, Splits, Tiles, best_after
from ssmbc._ext.gaussian._tree import agglomerate
from ssmbc._numerics.gaussian_em.kernel import tile

both_paths = pytest.mark.parametrize("simd", [True, False])


def make_tiles(X, weight=None, labels=None, simd=True):
    weight = np.ones(len(X)) if weight is None else weight
    return Tiles(tile(X), tile(weight), None if labels is None else tile(labels, -1.0), X.var(axis=0) + 1, simd)


def flat(matrices, model):
    return np.array([np.diag(matrix) if model[2] == "I" else matrix.ravel() for matrix in matrices])


def sums_of(X, shares, model):
    """``shares`` is rows x (components + 1)."""
    counts = shares.sum(axis=0)
    centers = (shares.T @ X / np.maximum(counts, 1e-300)[:, None])[:-1]
    scatters = [(own * (X - center).T) @ (X - center) for own, center in zip(shares.T, centers, strict=False)]
    return counts, centers, flat(scatters, model)


def three_classes(d=3):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [40, 25, 35])
    mixing = (np.diag(np.linspace(2, 0.5, d)) + 0.3 * rng.normal(size=(3, d, d))) * [[[1]], [[2]], [[0.7]]]
    return np.einsum("ni,nij->nj", rng.normal(size=(100, d)), mixing[labels]) + labels[:, None], labels


@both_paths
@pytest.mark.parametrize("model", ["VVI", "VVV"])
@pytest.mark.parametrize(("n", "d", "n_components", "noise"), [(31, 1, 1, 0), (64, 5, 3, 0.1), (97, 9, 2, 0)])
def test_a_sweep_is_its_twin(simd, model, n, d, n_components, noise):
    rng = np.random.default_rng(n)
    X, weight, labels = rng.normal(size=(n, d)), rng.random(n), rng.integers(-3, n_components, n).clip(-1)
    proportions = np.append(rng.dirichlet([5] * n_components) * (1 - noise), noise)
    means, matrices = (
        rng.normal(size=(n_components, d)),
        [np.cov(rng.normal(size=(d, 3 * d + 2))) for _ in proportions[1:]],
    )
    matrices = [np.atleast_2d(matrix) * (np.eye(d) if model == "VVI" else 1) for matrix in matrices]
    densities = [multivariate_normal(*part).logpdf(X) for part in zip(means, matrices, strict=True)]
    with np.errstate(divide="ignore"):
        free = np.column_stack([*densities, np.full(n, -9.0)]) + np.log(proportions)
    scores = np.where((labels[:, None] < 0) | (labels[:, None] == np.arange(n_components + 1)), free, -np.inf)
    total = logsumexp(scores, axis=1)
    engine = GaussianEngine(make_tiles(X, weight, labels, simd), model, n_components, -9.0)

    engine.set_parameters(proportions, means, flat(matrices, model))
    engine.sweep()

    assert_allclose(engine.loglik, weight @ total)
    assert_allclose(engine.entropy, weight @ (total - scores.max(axis=1)), atol=1e-10)
    expected = sums_of(X, np.exp(scores - total[:, None]) * weight[:, None], model)
    for ours, twin in zip(engine.statistics(), expected, strict=True):
        assert_allclose(ours, twin, atol=1e-10)
    assert_allclose(engine.log_joint().T[:n], free.clip(-1e300))


def best_loglik(model, X, labels):
    """By BFGS over the logs of the volumes and shapes and the angles of the axes, each shared as the name says."""
    counts, _, scatters = sums_of(X, np.eye(4)[labels], "VVV")
    copies = [{"I": 0, "E": 1, "V": 3}[letter] for letter in model]
    ends = np.cumsum(np.multiply(copies, [1, 2, 3]))

    def cost(values):
        parts = zip(np.split(values, ends[:2]), copies, [1, 2, 3], strict=True)
        logs, shapes, angles = (np.resize(part, (3, size)) if n else np.zeros((3, size)) for part, n, size in parts)
        spreads = np.exp(logs + np.column_stack([shapes, -shapes.sum(axis=1)]))
        axes = expm(np.cross(np.eye(3), angles[:, None]))
        along = np.einsum("kai,kij,kaj->ka", axes, scatters.reshape(3, 3, 3), axes)
        return counts[:3] @ np.log(2 * np.pi * spreads).sum(axis=1) + (along / spreads).sum()

    start = np.concatenate([np.zeros(ends[0]), np.tile([1.0, 0], copies[1]), np.zeros(3 * copies[2])])
    return counts[:3] @ np.log(counts[:3] / 100) - minimize(cost, start, tol=1e-3).fun / 2


@pytest.mark.parametrize("model", MODELS)
def test_each_m_step_reaches_the_maximum_under_its_constraints(model):
    X, labels = three_classes()
    expected = best_loglik(model, X, labels)

    for simd in (True, False):
        engine = GaussianEngine(make_tiles(X, None, labels, simd), model, 3)
        engine.start(*sums_of(X, np.eye(4)[labels], model), 1e-10)
        assert engine.loglik == pytest.approx(expected, abs=1e-4)


@both_paths
@pytest.mark.parametrize("model", MODELS)
def test_no_step_lowers_the_likelihood(simd, model):
    X, labels = three_classes(d=6)
    engine, path = GaussianEngine(make_tiles(X, simd=simd), model, 3), []
    engine.start(*sums_of(X, np.eye(4)[np.roll(labels, 15)], model), 0)

    for _ in range(8):  # later, VVV collapses
        path.append(engine.loglik)
        engine.run(1, 0)

    assert np.diff(path).min() > -1e-8
    assert path[-1] > path[0] + 1


@pytest.mark.parametrize("model", ["VVI", "VVV"])
def test_the_prior_adds_its_sums(model):
    X, labels = three_classes()
    counts, centers, scatters = sums = sums_of(X, np.eye(4)[labels], model)
    engine, extra, n = GaussianEngine(make_tiles(X), model, 3), flat([np.eye(3) + 0.5], model)[0], counts[:3, None]
    engine.set_prior(extra, 7.0, 2.0)

    engine.start(*sums, 0)

    pull = 2 * n / (2 + n) * flat([np.outer(center, center) for center in centers], model)
    assert_allclose(engine.parameters()[1], centers * n / (n + 2))
    assert_allclose(engine.parameters()[2], (scatters + extra + pull) / (n + 7))


def test_regularization_pulls_toward_the_pooled_covariance_and_adds_the_ridge():
    X, labels = three_classes()
    own = np.array([np.cov(X[labels == k].T, ddof=0).ravel() for k in range(3)])
    pooled, ridge = np.bincount(labels) / len(X) @ own, (np.eye(3) + 0.5).ravel()

    for pooled_rows, expected in ((0, own), (1e12, [pooled] * 3)):
        engine = GaussianEngine(make_tiles(X), "VVV", 3)
        engine.regularize(ridge, pooled_rows)
        engine.start(*sums_of(X, np.eye(4)[labels], "VVV"), 0)
        assert_allclose(engine.parameters()[2], expected + ridge)


@both_paths
@pytest.mark.parametrize("d", [1, 6])
def test_the_short_way_gives_the_usual_fit_of_a_shared_covariance(simd, d):
    X, labels = three_classes(d)
    counts, centers, scatters = sums_of(X, np.eye(4)[np.roll(labels, 15)], "EEE")
    usual, short = (GaussianEngine(make_tiles(X, simd=simd), "EEE", 3) for _ in range(2))

    usual.start(counts, centers, scatters, 0)
    short.start_pooled(counts, centers, (X.T @ X / len(X)).ravel(), 0)
    usual.run(5, 0)
    short.run(5, 0)

    assert short.loglik == pytest.approx(usual.loglik)
    for ours, expected in zip(short.parameters(), usual.parameters(), strict=True):
        assert_allclose(ours, expected)
    assert_allclose(softmax(short.log_joint(), axis=0), softmax(usual.log_joint(), axis=0), atol=1e-10)
    with pytest.raises(ValueError, match="no scatters"):
        short.statistics()


@pytest.mark.parametrize("model", MODELS)
def test_an_empty_component_and_one_tied_value_are_singular(model):
    X, labels = three_classes()

    for rows, shares in ((X, np.eye(4)[labels % 2]), (np.eye(3)[labels], np.eye(4)[labels])):
        engine = GaussianEngine(make_tiles(rows), model, 3)
        engine.start(*sums_of(rows, shares, model), 1e-6)
        engine.run(5, 1e-6)
        assert np.isnan(engine.loglik)


@pytest.mark.parametrize(("given", "model"), [("VVV", "VVV"), ("VVV", "VVI"), ("VVI", "VVI")])
def test_a_split_keeps_the_moments_and_cuts_across_the_long_axes(given, model):
    X = np.random.default_rng(0).normal(size=(200, 3)) @ [[9, 3, 0], [-1, 3, 0], [0, 0, 0.5]]
    tiles = Tiles(tile(X), tile(np.ones(200)), None, np.ones(3), True)
    sums = sums_of(X, np.eye(2)[np.zeros(200, dtype=int)], given)
    values, vectors = np.linalg.eigh(np.cov(X.T, ddof=0) * (np.eye(3) if given == "VVI" else 1))
    engines = list(GaussianEngine(tiles, model, 2).start_splits(Splits(tiles, *sums, 2), 0))

    assert len(engines) == 2
    for way, engine in enumerate(engines):
        proportions, means, covariances = engine.parameters()
        shift = (means[1] - means[0]) / 2
        assert_allclose(proportions, [0.5, 0.5, 0])
        assert_allclose(means.mean(axis=0), X.mean(axis=0))
        assert_allclose(covariances + flat([np.outer(shift, shift)], model), flat([np.cov(X.T, ddof=0)] * 2, model))
        assert_allclose(abs(shift), abs(vectors[:, 2 - way]) * np.sqrt(values[2 - way] * 2 / np.pi), atol=1e-3)


def test_the_best_engines_are_those_that_lead_after_the_same_steps():
    X, labels = three_classes()
    tiles = make_tiles(X)
    splits = Splits(tiles, *sums_of(X, np.eye(4)[labels], "VVV"), 3)
    each = list(GaussianEngine(tiles, "VVV", 4).start_splits(splits, 0))
    for engine in each:
        engine.run(2, 0)

    best = best_after(GaussianEngine(tiles, "VVV", 4).start_splits(splits, 0), 5, 4, 3, 0)  # max_iter leaves two steps

    assert [engine.loglik for engine in best] == sorted((engine.loglik for engine in each), reverse=True)[:4]


@pytest.mark.parametrize("model", ["VVI", "VVV"])
@pytest.mark.parametrize(("of_pooled", "of_table"), [(0.01, 0), (0.2, 0), (0.7, 0), (0, 0.03), (0, 0.2)])
def test_a_narrow_component_has_an_eigenvalue_under_the_bound(model, of_pooled, of_table):
    X, labels = three_classes()
    engine = GaussianEngine(make_tiles(X), model, 3)
    engine.start(*sums_of(X, np.eye(4)[labels], model), 0)
    proportions, _, cells = engine.parameters()
    matrices = cells.reshape(3, 3, 3) if model == "VVV" else cells[:, :, None] * np.eye(3)
    bound = of_pooled * np.tensordot(proportions[:3], matrices, 1) + of_table * np.diag(X.var(axis=0) + 1)

    assert engine.narrow(of_pooled, of_table) == np.flatnonzero(np.linalg.eigvalsh(matrices - bound)[:, 0] < 0).tolist()


@both_paths
@pytest.mark.parametrize(("n", "d"), [(1, 2), (2, 1), (25, 3)])
def test_with_no_ridge_the_tree_is_wards(simd, n, d):
    X = np.random.default_rng(n).normal(size=(n + 1, d))
    first_rows, expected = list(range(n + 1)), []
    for pair in linkage(X, "ward")[:, :2].astype(int):
        expected.append(sorted(first_rows[cluster] for cluster in pair))
        first_rows.append(expected[-1][0])

    assert agglomerate(X, 0, simd).tolist() == expected


@both_paths
@pytest.mark.parametrize(("n", "d"), [(1, 2), (2, 1), (25, 3)])
def test_the_tree_is_its_twin(simd, n, d):
    X = np.random.default_rng(n).normal(size=(n, d))
    clusters, expected = {row: [row] for row in range(n)}, []

    def cost(rows):
        return len(rows) * np.log((np.square(X[rows] - X[rows].mean(axis=0)).sum() + 0.7) / len(rows))

    def price(pair):
        first, second = (clusters[name] for name in pair)
        return cost(first + second) - cost(first) - cost(second)

    while len(clusters) > 1:
        expected.append(list(min(combinations(clusters, 2), key=price)))
        clusters[expected[-1][0]] += clusters.pop(expected[-1][1])

    assert agglomerate(X, 0.7, simd).tolist() == expected


def test_wrong_shapes_are_refused():
    X, labels = three_classes()
    tiles, (counts, centers, scatters) = make_tiles(X), sums_of(X, np.eye(4)[labels], "VVV")
    engine, splits = GaussianEngine(tiles, "VVV", 3), Splits(tiles, counts, centers, scatters, 2)
    calls = [
        lambda: Tiles(tile(X), tile(np.ones(10)), None, np.ones(3), True),
        lambda: Tiles(tile(X), tile(np.ones(100)), tile(np.ones(10)), np.ones(3), True),
        lambda: Tiles(tile(X), tile(np.ones(100)), None, np.ones(2), True),
        lambda: GaussianEngine(tiles, "VIV", 3),
        lambda: GaussianEngine(tiles, "VVV", 0),
        lambda: Splits(tiles, counts[:3], centers, scatters, 2),
        lambda: Splits(tiles, counts, centers, scatters, 4),
        engine.statistics,
        lambda: engine.set_prior(np.ones(3), 1, 1),
        lambda: engine.start(counts[:3], centers, scatters, 0),
        lambda: engine.start(counts, centers, centers, 0),
        lambda: engine.start(counts, centers, scatters, 0, np.eye(3)),
        lambda: next(engine.start_splits(splits, 0)),
        lambda: engine.narrow(0, 0),
        engine.sweep,
        engine.log_joint,
        lambda: engine.set_parameters(counts, centers, centers),
        lambda: engine.regularize(np.ones(3), 1),
        lambda: engine.start_pooled(counts, centers, scatters[0], 0),
        lambda: GaussianEngine(tiles, "EEE", 3).start_pooled(counts, centers, centers[0], 0),
        lambda: GaussianEngine(tiles, "EEE", 3).start_pooled(counts[:3], centers, scatters[0], 0),
        lambda: agglomerate(X[:0], 1, True),
        lambda: agglomerate(X * np.nan, 1, True),
    ]

    for call in calls:
        with pytest.raises(ValueError, match=r"must|Give|needs|no "):
            call()
