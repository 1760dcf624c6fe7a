"""The profile of classes and the contrast of two sets of rows, against pandas."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc._data.numeric.columns import survey_columns
from ssmbc._describe.contrast import contrast_rows
from ssmbc._describe.profile import describe_classes, profile_classes
from ssmbc._runtime.threads import Threads


def shifted(n, n_features, n_classes):
    """Class c lies 3 sd up on the c-th column from the end."""
    classes, X = np.arange(n) % n_classes, np.random.default_rng(0).normal(size=(n, n_features))
    X[np.arange(n), -1 - classes] += 3
    return X, classes


def effect_of(rows, others):
    return (rows.mean() - others.mean()) / np.sqrt((rows.var() + others.var()) / 2)


@pytest.mark.parametrize("shape", [(150, 600, 3), (60_000, 10, 4), (2400, 60, 60)])
def test_a_profile_is_right_for_wide_and_long_tables_and_many_classes(shape):
    X, classes = shifted(*shape)
    X[np.random.default_rng(1).random(X.shape) < 0.05] = np.nan
    table, posterior = pd.DataFrame(X), np.eye(shape[2])[classes]

    profile = describe_classes(X, posterior)

    assert_allclose(profile.mean, table.groupby(classes).mean(), atol=1e-10)
    assert_allclose(profile.sd, table.groupby(classes).std())
    assert_allclose(profile.effect[1], effect_of(table[classes == 1], table[classes != 1]), atol=1e-10)
    assert_array_equal(profile.relevance >= 0.8, np.eye(shape[2], shape[1])[:, ::-1])
    assert profile.background_mean[0, -1] == pytest.approx(table[classes > 0].iloc[:, -1].mean())


@pytest.mark.parametrize("shape", [(150, 600, 3), (120_000, 10, 4)])
def test_threads_change_no_bit(shape):
    X, classes = shifted(*shape)
    posterior = 0.9 * np.eye(shape[2])[classes] + 0.1 / shape[2]

    with Threads(2) as threads:
        threaded = profile_classes(X, posterior, np.ones(len(X)), survey_columns(X, {}, True, threads), threads)

    assert_array_equal(astuple(threaded), astuple(describe_classes(X, posterior)))


def test_an_effect_is_against_all_other_rows_and_not_the_background():
    classes = np.arange(400) % 4
    X = np.random.default_rng(0).normal(size=(400, 1)) + np.c_[[0, 0, 2, 12]][classes]

    profile = describe_classes(X, np.eye(4)[classes])

    assert profile.background_mean[2, 0] < profile.mean[2, 0] < X[classes != 2].mean()
    assert profile.effect[2, 0] < 0


def test_a_few_far_values_make_no_column_relevant():
    X, classes = shifted(600, 20, 3)
    X[[0, 3], :10] = np.c_[[-9, 9]]

    assert describe_classes(X, np.eye(3)[classes]).relevance[:, :10].max() < 0.5


def test_a_contrast_counts_each_row_by_its_weight():
    X, classes = shifted(300, 4, 3)
    times = np.random.default_rng(1).integers(0, 3, 300)
    weights = [times * (classes == c) for c in (0, 1)]
    rows, others = (pd.DataFrame(X.repeat(weight, axis=0)) for weight in weights)

    contrast = contrast_rows(X, *weights, np.zeros(4, dtype=bool), Threads())

    assert_allclose(contrast, [rows.mean(), others.mean(), effect_of(rows, others)])


def test_a_contrast_of_categories_has_an_effect_and_no_means():
    first = np.arange(600) < 300
    X = np.column_stack([np.arange(600) % 3, np.where(first, np.arange(600) % 3, 2 * (np.arange(600) % 2))]) * 1.0
    shares = np.array([[100.5, 100.5, 100.5], [150.5, 0.5, 150.5]]) / 301.5

    contrast = contrast_rows(X, first, ~first, np.ones(2, dtype=bool), Threads())

    assert np.isnan([contrast.mean, contrast.other_mean]).all()
    assert_allclose(contrast.effect, [0, np.sqrt(-8 * np.log(np.sqrt(shares.prod(axis=0)).sum()))], atol=1e-6)
