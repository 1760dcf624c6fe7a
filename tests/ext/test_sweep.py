"""The compiled E-step and M-step against their NumPy twins."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp, softmax

from ssmbc._data.dataset import LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import encode, survey_columns
from ssmbc._ext.columns import _classes
from ssmbc._methods.mixture.model.em import NEW, Problem, Rules
from ssmbc._methods.mixture.model.transformation import plain_transformation, residualize
from ssmbc._runtime.threads import Threads, use_simd

pytestmark = pytest.mark.usefixtures("each_kernel_path")

OWNER = np.array([0, 1, NEW])
CLOSE = {"rtol": 1e-5, "atol": 1e-6}  # the M-step skips negligible posteriors


def draw(n_rows=203, n_features=11):
    """Three overlapping classes, with labels on some rows of the first two."""
    rng = np.random.default_rng(0)
    truth = np.arange(n_rows) % 3
    X = rng.normal(size=(n_rows, n_features)) + 2.5 * (np.arange(n_features) == truth[:, None])
    code = np.where((rng.random(n_rows) < 0.3) & (truth < 2), truth, -1)
    return rng, X, LabelCodes(code, np.empty((0, 2))), truth


def survey(X, families=None):
    return encode(survey_columns(X, families or {}, True, Threads()))


def make_problem(X, labels=None, weight=None, columns=None, transformation=None, **rules):
    labels, weight = labels or LabelCodes.none(len(X)), np.ones(len(X)) if weight is None else weight
    sample = Encoded(X, labels, weight, columns=columns or survey(X))
    residuals = residualize(sample, replace(plain_transformation(sample.columns), **transformation or {}))
    return Problem(residuals, labels, weight, Rules(**rules), Threads())


def start(problem, truth, nu=np.inf):
    return problem.fit(problem.blank(OWNER, nu), 0.97 * np.eye(3)[truth] + 0.01, 1).mixture


def allowed_by(labels):
    return (labels.code[:, None] < 0) | (labels.code[:, None] == OWNER)


def check_step(problem, mixture, log_others):
    """Compare one iteration with the twins, given the N x K log chances of all but the numeric columns."""
    weight = problem.weight
    log_p, precision = twins.log_densities(problem.x, mixture.mean[0], mixture.var[0], mixture.nu)
    log_p += np.log(mixture.weight) + log_others
    resp, density = softmax(log_p, axis=1), logsumexp(log_p, axis=1)

    expected, after = problem.resume(mixture, 0), problem.resume(mixture, 1).mixture

    assert_allclose(expected.out.resp, resp, atol=1e-10)
    assert_allclose(expected.out.density, density, atol=1e-9)
    assert_allclose(expected.out.precision, (resp * precision).sum(axis=1))
    assert expected.loglik - problem.jacobian == pytest.approx(weight @ density)
    resp *= weight[:, None]
    mean, var = twins.fit_normals(problem.x, resp, precision, after.own[:, : problem.x.shape[1]] > 0)
    assert_allclose(after.weight, resp.sum(axis=0) / weight.sum(), **CLOSE)
    assert_allclose(after.mean[0], mean, **CLOSE)
    assert_allclose(after.var[0], var, **CLOSE)
    return resp, after


@pytest.mark.parametrize("shape", [(31, 1), (203, 11), (4500, 4), (70, 1100)])
def test_the_thesis_sweep_follows_its_equations(shape):
    rng, X, labels, truth = draw(*shape)
    problem = make_problem(X, labels, thesis=True)
    mixture = start(problem, truth)
    mixture.rho[:] = rng.uniform(0.1, 0.9, mixture.rho.shape)
    given = (problem.x, allowed_by(labels), mixture.weight, mixture.rho, mixture.mean, mixture.var)
    resp = twins.thesis_sweep(*given).resp
    count = np.repeat(resp.sum(axis=0)[:, None], shape[1], axis=1)
    prior = twins.prior_variance(count, resp.T @ problem.x**2 - (resp.T @ problem.x) ** 2 / count)
    twin = twins.thesis_sweep(*given, prior_rows=2, prior_var=prior)

    expected, after = problem.resume(mixture, 0), problem.resume(mixture, 1).mixture

    assert expected.loglik - problem.jacobian == pytest.approx(twin.loglik, rel=1e-12)
    assert expected.df == 2 + 5 * 3 * shape[1]
    assert -2 * expected.score == pytest.approx(-2 * expected.loglik + expected.df * np.log(shape[0]))
    assert_allclose(expected.out.resp, twin.resp, atol=1e-10)
    for name in ("weight", "rho", "mean", "var"):
        assert_allclose(getattr(after, name), getattr(twin, name), **CLOSE, err_msg=name)


@pytest.mark.parametrize("shape", [(64, 1), (203, 11), (4500, 17)])
@pytest.mark.parametrize("nu", [np.inf, 5.0])
@pytest.mark.parametrize("missing", [0, 0.25])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_diagonal_sweep_follows_its_equations(shape, nu, missing, weighted):
    rng, X, labels, truth = draw(*shape)
    X[rng.random(shape) < missing] = np.nan
    problem = make_problem(X, labels, rng.uniform(0, 3, len(X)) if weighted else None)

    _, after = check_step(problem, start(problem, truth, nu), np.where(allowed_by(labels), 0, -np.inf))

    assert 0 < after.own.mean() < 1


@pytest.mark.parametrize("shift", [1e2, 1e5])
def test_a_distant_component_loses_no_digits(shift):
    _, X, _, truth = draw()
    X[:40, 5], truth = X[:40, 5] + shift, np.where(np.arange(len(X)) < 40, 2, truth % 2)
    problem = make_problem(X)
    mixture = problem.fit(problem.blank(np.full(3, NEW)), np.eye(3)[truth], 1).mixture

    log_p = stats.norm.logpdf(problem.x[:, None], mixture.mean[0], np.sqrt(mixture.var[0])).sum(axis=2)

    assert_allclose(
        problem.resume(mixture, 0).out.density, logsumexp(log_p + np.log(mixture.weight), axis=1), atol=1e-4
    )


def test_a_row_of_weight_three_counts_as_three_rows():
    rng, X, labels, truth = draw()
    weight = rng.integers(0, 4, len(X))
    rows = np.repeat(np.arange(len(X)), weight)
    weighted = make_problem(X, labels, weight.astype(float), model_labels=True, tol=0)
    repeated = make_problem(X[rows], labels.take(rows), columns=survey(X), model_labels=True, tol=0)

    one, other = (problem.resume(start(weighted, truth, 8.0), 5) for problem in (weighted, repeated))

    assert one.score == pytest.approx(other.score)
    assert_allclose(one.out.resp[rows], other.out.resp, atol=1e-9)


def test_discrete_columns_multiply_the_density_by_their_shares():
    rng, X, labels, truth = draw()
    telling = np.where(rng.random(len(X)) < 0.7, truth == 2, rng.integers(0, 4, len(X)))
    levels = np.column_stack([telling, rng.integers(0, 2, len(X))])
    levels[rng.random(levels.shape) < 0.1] = -1
    X = np.hstack([X, np.where(levels < 0, np.nan, levels)])
    problem = make_problem(X, labels, columns=survey(X, {11: "categorical"}))
    mixture = start(problem, truth)
    tables = np.split(mixture.log_level, [4], axis=1)
    log_levels = sum((table[:, level] * (level >= 0)).T for table, level in zip(tables, levels.T, strict=True))

    resp, after = check_step(problem, mixture, np.where(allowed_by(labels), log_levels, -np.inf))

    assert_array_equal(after.own[:, 11:].T, [[0, 0, 1], [0, 0, 0]])
    shares = [twins.fit_shares(levels[:, d], resp, after.own[:, 11 + d] > 0) for d in range(2)]
    assert_allclose(np.exp(after.log_level), np.hstack(shares), **CLOSE)


def test_an_uncertain_label_weighs_the_classes_that_it_names():
    rng, X, labels, truth = draw()
    shares = labels.shares()
    shares[:40] = rng.dirichlet([1, 1], 40)
    problem = make_problem(X, LabelCodes.from_shares(shares))
    chance = np.where(shares.any(axis=1, keepdims=True), np.column_stack([shares, np.zeros(len(X))]), 1)

    with np.errstate(divide="ignore"):
        check_step(problem, start(problem, truth), np.log(chance))


def test_modeled_labels_are_given_at_a_rate_and_are_sometimes_wrong():
    rng, X, labels, truth = draw()
    shares = labels.shares()
    shares[:20] = rng.dirichlet([1, 1], 20)
    problem = make_problem(X, LabelCodes.from_shares(shares), model_labels=True)
    mixture = replace(start(problem, truth), rate=np.array([0.2, 0.4]), error=0.01)
    gives = np.array([[0.2 * 0.99, 0.2 * 0.01], [0.4 * 0.01, 0.4 * 0.99], [0.3 * 0.01 / 2, 0.3 * 0.01 / 2]])

    check_step(problem, mixture, np.log(np.where(shares.any(axis=1)[:, None], shares @ gives.T, 1 - gives.sum(axis=1))))


def chain_problem(X, **options):
    """Column 2 is the parent of column 0, which is the parent of column 1."""
    transformation = {
        "order": np.array([2, 0, 1, 3]),
        "first_parent": np.array([0, 1, 2, 2, 2]),
        "parent": np.array([2, 0]),
    }
    slopes = np.zeros((4, 4))
    slopes[0, 2], slopes[1, 0] = 0.8, -1.5
    return make_problem(X, transformation=transformation | {"slope": np.array([0.8, -1.5])}, **options), np.linalg.inv(
        np.eye(4) - slopes
    )


@pytest.mark.parametrize("nu", [np.inf, 5.0])
def test_missing_parents_along_a_chain_give_the_exact_marginal_density(nu):
    _, X, _, truth = draw(n_features=4)
    gaps = np.array(list(product([False, True], repeat=4)))[:-1]
    X[: len(gaps)][gaps] = np.nan
    problem, mixing = chain_problem(X)
    mixture, z = start(problem, truth, nu), survey(X).scaled(X).z
    log_pdf = stats.multivariate_normal.logpdf if np.isinf(nu) else partial(stats.multivariate_t.logpdf, df=nu)

    found = problem.resume(mixture, 0).out.density

    for row, seen in enumerate(~gaps):
        parts = [
            log_pdf(z[row, seen], mixing[seen] @ mean, mixing[seen] * var @ mixing[seen].T)
            for mean, var in zip(mixture.mean[0], mixture.var[0], strict=True)
        ]
        assert found[row] == pytest.approx(logsumexp(parts, b=mixture.weight))


def test_missing_parents_do_not_bias_their_children():
    rng = np.random.default_rng(0)
    mixing = chain_problem(few := rng.normal(size=(10, 4)))[1]
    mean, sd = np.array([1.0, -2.0, 3.0, 0.0]), np.array([0.5, 1.0, 2.0, 1.0])
    z = rng.normal(mean, sd, (20_000, 4)) @ mixing.T
    z[rng.random(z.shape) < 0.3] = np.nan
    problem = chain_problem(z, columns=replace(survey(few), center=np.zeros(4), scale=np.ones(4)), tol=0)[0]

    mixture = problem.fit(problem.blank(np.array([NEW])), np.ones((len(z), 1)), 10).mixture

    assert_allclose((mixture.mean[0, 0] - mean) / sd, 0, atol=0.03)
    assert_allclose(np.sqrt(mixture.var[0, 0]), sd, rtol=0.03)


def test_the_score_is_the_extended_bic():
    _, X, labels, truth = draw()
    X[:, 4] += 8 * truth
    problem = make_problem(X, labels)

    fit = problem.resume(start(problem, truth), 20)

    own = fit.mixture.own > 0
    assert set(own.sum(axis=0)) == {0, 1, 3}
    assert fit.df == twins.diagonal_df(own)
    assert -2 * fit.score == pytest.approx(twins.diagonal_bic(fit.loglik, own, len(X)))


def switch_criteria(x, resp):
    """Every set of switches on one column that leaves no lone component as the background, and its BIC."""
    sets = np.array([on for on in product([False, True], repeat=resp.shape[1]) if on.count(False) != 1])
    mean, var = twins.fit_normals(np.repeat(x, len(sets), axis=1), resp, 1.0, sets.T)
    logliks = np.einsum("nk,nks->s", resp, stats.norm.logpdf(x[:, :, None], mean, np.sqrt(var)))
    return sets, np.array([twins.diagonal_bic(ll, on[:, None], len(x)) for ll, on in zip(logliks, sets, strict=True)])


def even_split_criterion(x, resp, on):
    """The least BIC if, beside the background of these switches, as many other components share a distribution."""
    n_pooled, criteria = np.count_nonzero(~on), [np.inf]
    for rival in map(np.array, product([False, True], repeat=len(on))):
        if 2 <= n_pooled <= rival.sum() and on[rival].all():
            mean, var = np.array(twins.fit_normals(np.repeat(x, 2, axis=1), resp, 1.0, np.c_[on, ~rival]))
            mean, var = (np.where(rival, both[:, 1], both[:, 0]) for both in (mean, var))
            loglik = (resp * stats.norm.logpdf(x, mean, np.sqrt(var))).sum()
            criteria.append(twins.diagonal_bic(loglik, on[:, None], len(x)) - 2 * (rival.sum() - 1) * np.log(len(x)))
    return min(criteria)


@pytest.mark.parametrize("K", [2, 3, 4, 5])
def test_switches_and_their_probabilities_match_brute_force(K):
    rng = np.random.default_rng(K)
    excess, misses = [], []
    for _ in range(30):
        truth = np.repeat(np.arange(K), rng.integers(10, 60, K))
        x = rng.normal(rng.choice([0, 0, 0.7, 3], K)[truth], rng.choice([1, 1, 1, 2], K)[truth])
        problem, resp, n = make_problem(x[:, None]), np.eye(K)[truth], len(x)
        sets, bic = switch_criteria(problem.x, resp)
        even = even_split_criterion(problem.x, resp, sets[bic.argmin()])
        sums = np.stack([resp.T @ problem.x**power for power in range(3)], axis=1)
        own, relevance, no_levels = np.empty((K, 1), np.uint8), np.empty((K, 1)), (np.empty((K, 0)), np.array([0]))

        stepped = bic[(sets == problem.fit(problem.blank(np.full(K, NEW)), resp, 1).mixture.own.T).all(axis=1)].item()
        _classes.weigh(sums, problem.transformation.floor, *no_levels, n, np.zeros(1), own, relevance, use_simd())

        excess.append(stepped - bic.min())
        if even < bic.min():
            bic[sets.all(axis=1)] = even
        assert bic[(sets == own.T).all(axis=1)].item() == pytest.approx(bic.min(), abs=2)
        exact = [softmax([-bic[on].min() / 2, -bic[~on].min() / 2])[0] for on in sets.T]
        misses.append(np.abs(relevance[:, 0] - exact).max())
    assert np.mean(np.array(excess) < 1e-9) >= (1 if K < 4 else 0.8)
    assert np.mean(np.array(misses) < 1e-6) >= (1 if K < 4 else 0.8)


@pytest.mark.parametrize("width", [3, 9, 31])
def test_orphans_inherit_from_several_parents(width):
    rng, X, _, truth = draw(150, width)
    X[40:][rng.random((110, width)) < 0.2] = np.nan
    order = rng.permutation(width)
    slopes = np.zeros((width, width))
    slopes[np.ix_(order, order)] = np.tril(rng.normal(0, 0.4, slopes.shape) * (rng.random(slopes.shape) < 0.5), -1)
    children, parents = np.nonzero(slopes)
    transformation = {
        "order": order,
        "first_parent": np.searchsorted(children, np.arange(width + 1)),
        "parent": parents.copy(),
    }
    problem = make_problem(X, transformation=transformation | {"slope": slopes[children, parents]})
    mixture, missing = start(problem, truth), np.isnan(problem.x)[:, None]
    mean, var = np.zeros((2, len(X), 3, width))
    for j in order:
        mean[..., j] = mixture.mean[0, :, j] + (mean * missing) @ slopes[j]
        var[..., j] = mixture.var[0, :, j] + (var * missing) @ slopes[j] ** 2
    log_p = twins.log_densities(problem.x, mean, var)[0] + np.log(mixture.weight)
    share = ~missing * mixture.var[0] / var
    value = np.nan_to_num(mixture.mean[0] + (problem.x[:, None] - mean) * np.sqrt(share))
    sums = np.einsum("nk,snkf->skf", softmax(log_p, axis=1), np.array([share, share * value]))

    expected, after = problem.resume(mixture, 0), problem.resume(mixture, 1).mixture

    assert_allclose(expected.out.density, logsumexp(log_p, axis=1), atol=1e-9)
    count, first = np.where(after.own, sums, (sums * (after.own == 0)).sum(axis=1, keepdims=True))
    assert_allclose(after.mean[0], first / count, **CLOSE)


def test_a_rate_counts_the_labels_of_its_class_wherever_they_lie():
    rng, X, _, truth = draw(600, 3)
    code = np.where(rng.random(len(X)) < np.array([0.2, 0.6, 0.6])[truth], np.minimum(truth, 1), -1)
    problem = make_problem(X + 50 * np.eye(3)[truth], LabelCodes(code, np.empty((0, 2))), model_labels=True)
    labeled = np.bincount(code[code >= 0])
    rows = labeled + np.bincount(truth[code < 0])[:2]

    mixture = problem.resume(problem.fit(problem.blank(OWNER), np.eye(3)[truth], 1).mixture, 1).mixture

    assert_allclose(mixture.rate, (labeled + 30 * labeled.sum() / rows.sum()) / (rows + 30), rtol=1e-4)


@pytest.mark.parametrize("nu", [np.inf, 5.0])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_spread_multiplies_every_variance_of_its_row(nu, gaps):
    rng, X, labels, truth = draw(203, 11)
    X[rng.random(X.shape) < gaps] = np.nan
    spread = rng.lognormal(0.5, 1, len(X))
    plain = make_problem(X, labels)
    problem = plain.but(residuals=plain.residuals._replace(spread=spread))
    mixture = start(problem, truth, nu)
    log_p, precision = twins.log_densities(problem.x, mixture.mean[0], spread[:, None, None] * mixture.var[0], nu)
    log_p = np.where(allowed_by(labels), log_p + np.log(mixture.weight), -np.inf)
    resp = softmax(log_p, axis=1)

    expected, after = problem.resume(mixture, 0), problem.resume(mixture, 1).mixture

    assert_allclose(expected.out.resp, resp, atol=1e-10)
    assert_allclose(expected.out.density, logsumexp(log_p, axis=1), atol=1e-9)
    mean, var = twins.fit_normals(problem.x, resp, precision, after.own > 0, spread)
    assert_allclose(after.mean[0], mean, **CLOSE)
    assert_allclose(after.var[0], var, **CLOSE)
