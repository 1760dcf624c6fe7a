"""The shapes of data that lead mixtures to invent a class. benchmarks/accuracy.py measures the rates."""

import runpy
from pathlib import Path

import pytest
from mixture_data import assert_recovers, fit

shapes = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "_shapes.py"))


@pytest.mark.parametrize("shape", shapes["SHAPES"])
@pytest.mark.parametrize("hidden_share", [0, 0.2])
def test_a_class_is_found_if_and_only_if_it_is_there(shape, hidden_share):
    X, y, truth = shapes["draw_shape"](shape, hidden_share, seed=0, n_rows=300)

    assert_recovers(fit(X, y), truth, errors=0.04)
