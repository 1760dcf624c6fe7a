"""Least squares within groups."""

import numpy as np
import pytest
import statsmodels.api as sm

from ssmbc._adjust.regression import least_squares


@pytest.mark.parametrize("is_weighted", [False, True])
def test_it_is_a_regression_on_one_copy_of_each_row_for_each_group(is_weighted):
    rng = np.random.default_rng(0)
    values, design, posterior = rng.normal(size=(50, 4)), rng.normal(size=(50, 2)), rng.dirichlet(np.ones(3), 50)
    precision = rng.random((50, 4)) if is_weighted else np.ones((50, 4))
    terms = np.hstack([design.repeat(3, axis=0), np.tile(np.eye(3), (50, 1))])

    effects, means, wald = least_squares(values, design, posterior, precision if is_weighted else None)

    for column in range(4):
        known = sm.WLS(values[:, column].repeat(3), terms, (posterior * precision[:, [column]]).ravel()).fit()
        np.testing.assert_allclose(np.append(effects[:, column], means[:, column]), known.params, atol=1e-6)
        test = known.wald_test(np.eye(2, 5), cov_p=known.normalized_cov_params, use_f=False, scalar=True)
        assert wald[column] == pytest.approx(test.statistic, rel=1e-5)
