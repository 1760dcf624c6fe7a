"""A column of a few numbers is still numbers in new rows, and a mirrored copy of a column changes nothing."""

import numpy as np
import pytest
from mixture_data import as_table, draw, fit
from numpy.testing import assert_allclose, assert_array_equal


@pytest.mark.parametrize("doses", [[[0.3], [0.7]], [[0.01, 0.1], [1.1, 10.1]]])
def test_a_column_of_few_numbers_is_still_numbers_in_new_rows(doses):
    X, y, truth = draw((100, 100), n_known=2, n_features=2, shift=0)
    X[:, 1] = np.array(doses)[truth, np.arange(200) % len(doses[0])]
    res, table = fit(X, y), as_table(X)

    for changed in (table.astype({"x1": "float32"}), table.assign(x1=1.05 * table["x1"])):
        assert_array_equal(res.predict(changed), np.array(["A", "B"])[truth])
        assert not res.predict_outliers(changed).any()
    assert res.predict_outliers(table.assign(x1=1e9)).all()


def test_the_third_word_of_a_column_that_had_two_counts_as_missing():
    X, y, truth = draw(shift=2.5)
    res = fit(as_table(X).assign(side=np.where(truth == 0, "left", "right")), y)

    unseen, missing = (as_table(X).assign(side=side) for side in ("middle", None))

    assert_allclose(res.predict_proba(unseen), res.predict_proba(missing))
    assert_array_equal(res.predict_outliers(unseen), res.predict_outliers(missing))


def test_it_does_not_matter_which_of_two_mirrored_columns_comes_first():
    X, y, _ = draw(shift=3.0)
    skewed = np.exp(X[:, 0])

    first, second = (fit(np.c_[X[:, 1:], sign * skewed, -sign * skewed], y) for sign in (1, -1))

    assert_allclose(first.posterior, second.posterior, atol=1e-9)
