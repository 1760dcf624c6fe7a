"""The outlier score, against simulated classes."""

import numpy as np
import pytest

from ssmbc._numerics.outliers import outlier_score


@pytest.mark.parametrize("nu", [3, 15, np.inf])
def test_a_row_of_the_class_scores_over_1_with_the_given_chance_however_many_values_it_has(nu):
    rng = np.random.default_rng(0)
    n_observed = np.repeat([1, 2, 9], 100_000)
    rows = rng.normal(size=(len(n_observed), 9)) * (np.arange(9) < n_observed[:, None])
    if np.isfinite(nu):
        rows /= np.sqrt(rng.chisquare(nu, (len(rows), 1)) / nu)

    is_over = outlier_score(np.square(rows).sum(axis=1), n_observed, 0.02, nu) > 1

    assert is_over.reshape(3, -1).mean(axis=1) == pytest.approx(0.02, rel=0.1)


def test_a_row_with_no_value_scores_0():
    assert outlier_score(np.zeros(2), np.array([0, 3]), 0.01).tolist() == [0, 0]
