"""Passes over a table in memory, and the sample of it that is held."""

from operator import add

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc._data.dataset import LabelCodes
from ssmbc._runtime.threads import Threads
from ssmbc._stream.plan import SamplingPlan
from ssmbc._stream.sample import StratifiedSample
from ssmbc._stream.table import TableRows, TopRows

CODES = np.repeat([-1, 0, 1], [900_000, 100_000, 7])


def as_table(codes):
    position = pd.RangeIndex(len(codes))
    X = np.random.default_rng(0).normal(size=(len(codes), 2))
    return TableRows(X, LabelCodes(codes, np.empty((0, 2))), np.ones(len(X)), position=position, index=position)


@pytest.fixture(scope="module")
def table():
    return as_table(CODES)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_pass_joins_arrays_of_any_length_in_the_order_of_the_table(table, n_jobs):
    with Threads(n_jobs) as threads:
        n_rows, (every, labeled) = table.collect(lambda rows: (len(rows), [rows.X, rows.X[rows.labeled]]), add, threads)

    assert n_rows == len(table)
    assert_array_equal(every, table.X)
    assert_array_equal(labeled, table.X[CODES >= 0])


def test_the_top_rows_of_the_chunks_are_those_of_the_table(table):
    top = table.fold(lambda rows: TopRows.of(rows, rows.X[:, 0].round(1), 30), TopRows.merge, Threads())

    assert_array_equal(top.rows.position, np.argsort(-table.X[:, 0].round(1), kind="stable")[:30])


def test_the_sample_keeps_a_scarce_label_and_its_weights_give_the_counts_of_the_table(table):
    sample = StratifiedSample.draw(table, np.random.default_rng(0))

    assert len(sample.rows) < len(table) / 2
    assert np.count_nonzero(sample.rows.labels.code == 1) == 7
    assert_allclose(np.bincount(sample.rows.labels.strata, sample.stands_for), [900_000, 100_000, 7], rtol=0.02)


def test_a_stratum_joins_the_sample_once_and_stands_for_itself(table):
    sample = StratifiedSample.draw(table, np.random.default_rng(0)).with_stratum(table.take(slice(1000)))

    assert sample.rows.position.is_unique
    assert sample.stands_for[sample.rows.position < 1000].tolist() == [1] * 1000


@pytest.mark.parametrize("n_labeled", [0, 3, 5000, 10_000])
def test_a_short_table_is_held_whole(n_labeled):
    table = as_table(np.repeat([-1, 0], [10_000 - n_labeled, n_labeled]))

    assert StratifiedSample.draw(table, np.random.default_rng(0)).rows is table


def test_the_draw_does_not_depend_on_the_cuts():
    plan = SamplingPlan.of(np.bincount(CODES + 1), 10, np.random.default_rng(0))

    assert_array_equal(plan.draw(CODES), np.append(plan.draw(CODES[:777]), 777 + plan.draw(CODES[777:], 777)))
