"""The transforms and their choice, against plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc._data.numeric.columns import encode, survey_columns
from ssmbc._data.numeric.transforms import NAMES, apply_transforms, choose_transforms, plain_floor, undo_transforms
from ssmbc._ext.columns import _transforms
from ssmbc._runtime.threads import Threads

pytestmark = pytest.mark.usefixtures("each_kernel_path")
KINDS = range(len(NAMES))


def forward(kind, z, low, origin):
    """The values and the log slopes, as saved files mean them."""
    inside, bend = np.maximum(z, low), 1.5
    base, log_size = 1 + inside / origin, np.log1p(np.abs(z) / bend)
    return [
        (z, 0 * z),
        (2 * origin * (np.sqrt(base) - 1) + (z - inside) / np.sqrt(base), -np.log(base) / 2),
        (origin * np.log(base) + (z - inside) / base, -np.log(base)),
        (bend * np.arcsinh(z / bend), -np.log1p((z / bend) ** 2) / 2),
        (np.where(z > 0, z + z * z / (2 * bend), -bend * log_size), np.sign(z) * log_size),
    ][kind]


def table(n=301, repeats=7):
    rng = np.random.default_rng(0)
    group, size = rng.integers(3, size=n), (n, repeats)
    shapes = [rng.normal(size=size), rng.gamma(4, size=size), rng.lognormal(size=size), rng.standard_t(2, size)]
    X = np.hstack([*shapes, -rng.lognormal(sigma=0.7, size=size), rng.negative_binomial(3, 0.1, size)])
    X[:, ::repeats] += 3 * group[:, None]
    X[rng.random(X.shape) < 0.05] = np.nan
    columns = encode(survey_columns(X, {}, True, Threads()))
    return columns.scaled(X).z, columns, group


@pytest.mark.parametrize("kind", KINDS)
def test_a_transform_matches_its_twin_and_has_an_inverse(kind):
    z, columns, _ = table()
    z[0] = columns.low - 3
    choices, values = np.full(z.shape[1], kind), z.copy()

    jacobian = apply_transforms(values, choices, columns)

    expected, log_slope = forward(kind, z, columns.low, columns.origin)
    assert_allclose(values, expected, rtol=1e-11, atol=1e-12)
    assert_allclose(jacobian, np.nansum(log_slope, axis=1), atol=1e-11)
    undo_transforms(values, choices, columns)
    assert_allclose(values, z, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_a_transform_has_the_slope_that_it_claims(kind):
    z = np.linspace(-6, 9, 61)[:, None] + 0.01
    columns = replace(table()[1], low=np.array([-2.0]), origin=np.array([2.5]))
    above, below = z + 1e-6, z - 1e-6

    log_slope, *_ = (apply_transforms(values, np.array([kind]), columns) for values in (z, above, below))

    assert_allclose((above - below)[:, 0] / 2e-6, np.exp(log_slope), rtol=1e-6)


def test_the_choice_is_the_best_bic_of_a_normal_per_group():
    z, columns, group = table()
    weight = np.random.default_rng(1).uniform(0.5, 2, len(z))
    group[:20] = -1
    shares, seen = (group == np.arange(3)[:, None]) * weight, ~np.isnan(z)
    scores, floors = [], []
    for kind in KINDS:
        values, log_slope = map(np.nan_to_num, forward(kind, z, columns.low, columns.origin))
        steepest = np.quantile(log_slope, 0.98, axis=0, method="higher") * (columns.step > 0)
        floors.append(plain_floor(columns) * np.exp(2 * steepest))
        n = shares @ seen
        scatter = shares @ values**2 - (shares @ values) ** 2 / n
        var = np.maximum((scatter + 2 * scatter.sum(axis=0) / n.sum(axis=0)) / (n + 2), floors[-1])
        loglik = shares.sum(axis=0) @ log_slope - 0.5 * (n * np.log(var) + scatter / var).sum(axis=0)
        scores.append(loglik - 0.5 * np.log(shares.sum()) * (kind > 0))

    choices, floor, gain = choose_transforms(z, columns, group, weight)

    assert set(choices) == set(KINDS)
    assert_array_equal(choices, np.argmax(scores, axis=0))
    assert_allclose(floor, np.choose(choices, floors), rtol=1e-9)
    assert gain == pytest.approx((np.max(scores, axis=0) - scores[0]).sum())


def test_the_kernels_check_their_shapes():
    z, ones, codes = np.zeros((4, 3)), np.ones(3), np.zeros(3, dtype=np.int64)

    with pytest.raises(ValueError, match="each row"):
        _transforms.apply(z, codes, ones, ones, 1.5, np.zeros(3))
    with pytest.raises(ValueError, match="no transform number 5"):
        _transforms.apply(z, codes + 5, ones, ones, 1.5, np.zeros(4))
    with pytest.raises(ValueError, match="each row"):
        _transforms.score(z, codes, ones, ones, ones, 1.5, np.ones((5, 3)), np.ones((5, 3)))
