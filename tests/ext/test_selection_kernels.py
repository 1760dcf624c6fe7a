"""The wrappers' kernels refuse arrays that do not fit together, since they index without bounds checks."""

import numpy as np
import pytest

from ssmbc._ext.selection._logistic import ROW_MULTIPLE, predict_logistic
from ssmbc._ext.selection._naive_bayes import predict_naive_bayes

N_ROWS = 4 * ROW_MULTIPLE
Y = np.arange(N_ROWS) % 2


def naive_bayes_arguments():
    """Two folds and three features, each of which is the class."""
    return {
        "X": np.tile(Y * 1.0, (3, 1)),
        "columns": np.array([0, 1, 2]),
        "subsets": np.array([0, 1, 3]),
        "means": np.tile([[0.0], [1.0]], (2, 1, 3)),
        "variances": np.ones((2, 2, 3)),
        "log_priors": np.zeros((2, 2)),
        "smoothing": np.zeros((2, 3)),
        "bounds": np.array([0, 2, N_ROWS]),
        "predicted": np.full((2, N_ROWS), -1),
    }


def logistic_arguments(n_features=2):
    return {
        "X": np.vstack([np.tile(Y - 0.5, (n_features, 1)), np.ones(N_ROWS)]),
        "columns": np.arange(n_features + 1),
        "targets": Y[None] * 1.0,
        "weights": np.ones((2, N_ROWS)),
        "penalties": np.tile([*[1.0] * n_features, 0], (2, 1)),
        "test_rows": np.arange(N_ROWS),
        "bounds": np.array([0, 2, N_ROWS]),
        "predicted": np.full(N_ROWS, -1),
    }


KERNELS = {
    "naive_bayes": (predict_naive_bayes, naive_bayes_arguments),
    "logistic": (lambda **arguments: predict_logistic(**arguments, simd=True), logistic_arguments),
    "logistic_diagonal": (
        lambda **arguments: predict_logistic(**arguments, simd=False),
        lambda: logistic_arguments(600),
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_sound_arguments_give_the_classes(name):
    kernel, make = KERNELS[name]
    arguments = make()
    kernel(**arguments)
    assert (arguments["predicted"] == Y).all()


@pytest.mark.parametrize("name", KERNELS)
def test_any_axis_that_is_empty_or_too_short_is_refused(name):
    kernel, make = KERNELS[name]
    for key, array in make().items():
        for axis, length in enumerate(array.shape):
            is_free = name != "naive_bayes" and key == "columns"  # any number of columns will do
            for cut in {0} if is_free else {0, length - 1}:
                with pytest.raises(ValueError, match="The kernel needs"):
                    kernel(**make() | {key: array.take(range(cut), axis)})


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("value", [-1, 10_000])
def test_a_position_out_of_range_is_refused(name, value):
    kernel, make = KERNELS[name]
    for key in make().keys() & {"columns", "subsets", "bounds", "test_rows"}:
        arguments = make()
        arguments[key][1] = value
        with pytest.raises(ValueError, match=key):
            kernel(**arguments)


def test_rows_that_are_not_padded_are_refused():
    arguments = logistic_arguments()
    ragged = {key: arguments[key][:, 1:].copy() for key in ("X", "targets", "weights")}
    with pytest.raises(ValueError, match="padded"):
        predict_logistic(**arguments | ragged, simd=False)
