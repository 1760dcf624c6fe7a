"""Which tables hold reads, their values at a common depth, and the choice among many columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array, csr_array
from scipy.special import digamma
from scipy.stats import binom, poisson
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

from ssmbc._data import read_model_data
from ssmbc._data.counts.axes import Axes
from ssmbc._data.counts.choosing import choose_in_array
from ssmbc._data.counts.sparse import compact_copy
from ssmbc._data.counts.thinning import expect_counts, thin
from ssmbc._data.dataset import Dataset
from ssmbc.datasets import make_cells
from ssmbc.exceptions import FeatureError, OptionError

RNG = np.random.default_rng(0)
CELLS = make_cells(200, 600, nonzero=0.5, random_state=0)
COUNTS = CELLS.to_df().astype(int)


def values(counts, ratio):
    X = np.array([counts], float)
    thin(X, np.arange(X.size), np.array([ratio], float))
    return X[0]


def read(table, **options):
    return read_model_data("~ .", table, **options)


@pytest.mark.parametrize("ratio", [0.001, 0.2, 0.9, 1.0])
def test_a_value_is_the_mean_harmonic_number_over_all_thinnings(ratio):
    counts, left = np.array([0, 1, 2, 7, 32, 33, 100, 3000]), np.arange(3001)
    harmonic = digamma(left + 1) - digamma(1)

    assert_allclose(values(counts, ratio), binom.pmf(left, counts[:, None], ratio) @ harmonic, atol=1e-4)


@pytest.mark.parametrize("mean", [0.01, 0.5, 4, 60])
def test_the_mean_value_does_not_depend_on_depth(mean):
    counts = np.arange(8000)
    means = [poisson.pmf(counts, mean / ratio) @ values(counts, ratio) for ratio in (0.01, 0.3, 1, 1.9)]

    assert_allclose(means, means[0], rtol=1e-3)
    assert expect_counts(np.array(means[:1]), 0.5) == pytest.approx(2 * mean, rel=1e-3)


@pytest.mark.parametrize("mean", [0.02, 300])
def test_a_very_shallow_row_is_right_for_rare_and_for_common_genes(mean):
    counts = np.arange(2000)
    deep, shallow = (poisson.pmf(counts, mean / ratio) @ values(counts, ratio) for ratio in (1, 8))

    assert shallow == pytest.approx(deep, rel=0.01)


def test_a_fraction_lies_between_its_neighbors():
    low, middle, high = values([2, 2.25, 3], 0.5)

    assert middle == pytest.approx(0.75 * low + 0.25 * high)


DEPTHS = RNG.lognormal(0, 0.4, (200, 1))
READS = {
    "cells": COUNTS.to_numpy(),
    "equal rates": RNG.poisson(3 * DEPTHS, (200, 300)),
    "bulk": RNG.poisson(RNG.lognormal(7, 1.5, 500) * DEPTHS[:24]),
    "a few genes with most reads": COUNTS.to_numpy()
    + np.pad(RNG.poisson(RNG.lognormal(8, 2, (200, 4))), [(0, 0), (0, 596)]),
    "very shallow": RNG.poisson(RNG.lognormal(-3.5, 1.5, 900) * DEPTHS),
}
NO_READS = {
    "pixels": np.tile(load_digits().data[:300], 4) * 15,
    "gray pixels": (RNG.normal(130, 25, (200, 400)) * DEPTHS**0.3).clip(0, 255).round(),
    "scores": (RNG.normal(size=(200, 1)) + RNG.normal(3, 1, (200, 150))).round().clip(1, 5),
    "flags": RNG.random((200, 300)) < 0.1 * DEPTHS,
    "genotypes": RNG.binomial(2, RNG.uniform(0.02, 0.5, 400) * DEPTHS.clip(0, 1.5)),
    "independent counts": RNG.poisson(RNG.lognormal(0, 1, 300), (200, 300)),
    "a few counts": COUNTS.to_numpy()[:, :60],
    "rounded amounts": (RNG.lognormal(0, 1, (200, 300)) * DEPTHS * (RNG.random((200, 300)) < 0.6)).round(1),
}
NO_READS |= {f"{name} as shares": NO_READS[name] / NO_READS[name].sum(axis=1)[:, None] for name in ("pixels", "flags")}
NO_READS |= {f"logarithms of {name}": np.log1p(NO_READS[name]) for name in ("pixels", "independent counts")}
NO_READS["amounts"] = RNG.lognormal(0, 1.5, (200, 300)) * DEPTHS
NO_READS["amounts that a factor spreads"] = np.exp(
    RNG.normal(size=(200, 1)) * RNG.normal(size=300) + RNG.normal(0, 0.5, (200, 300))
)
NO_READS["scores of rare symptoms"] = (RNG.normal(size=(200, 1)) + RNG.normal(-0.3, 1, (200, 150))).round().clip(0, 4)
NO_READS["amounts as shares"] = NO_READS["amounts"] / NO_READS["amounts"].sum(axis=1)[:, None]
NO_READS["amounts with zeros"] = NO_READS["amounts"] * (RNG.random((200, 300)) < 0.2 * DEPTHS)
UNSCALED = (
    "pixels",
    "gray pixels",
    "scores",
    "flags",
    "genotypes",
    "independent counts",
    "amounts",
    "amounts with zeros",
)
NO_READS |= {f"scaled {name}": scale(NO_READS[name]) for name in (*UNSCALED, "scores of rare symptoms")}


@pytest.mark.parametrize("name", [*READS, *NO_READS])
def test_reads_are_told_from_pixels_and_scores(name):
    X = (READS | NO_READS)[name].astype(float)

    data = read(pd.DataFrame(X), missing=[])

    assert (data.design.reads is not None) == (choose_in_array(X, {}, "auto") is not None) == (name in READS)
    assert np.array_equal(data.X, X[:, np.ptp(X, axis=0) > 0]) == (name not in READS)


@pytest.mark.parametrize("dtype", ["float32", "uint16", "Int64", object, str, pd.SparseDtype(int, 0)])
def test_counts_are_the_same_however_they_are_held(dtype):
    assert_array_equal(read(COUNTS.astype(dtype)).X, read(COUNTS).X)


def test_other_columns_stay_as_they_are_and_add_nothing_to_the_total():
    others = {"age": RNG.normal(50, 9, 200), "sex": RNG.choice(["f", "m"], 200), "litter": RNG.poisson(400, 200)}

    data = read(COUNTS.assign(**others), families={"litter": "count"})

    assert_array_equal(data.X[:, :-3], read(COUNTS).X)
    assert_array_equal(data.X[:, [-3, -1]].T, [others["age"], others["litter"]])
    assert_allclose(data.variables.libraries.totals, COUNTS.sum(axis=1))


def test_a_column_gives_the_totals_of_some_of_the_genes():
    whole = read(COUNTS)

    some = read(COUNTS[whole.design.names[:20]].assign(n=COUNTS.sum(axis=1)), depth="n")

    assert_allclose(some.X, whole.X[:, :20])


def test_a_total_allows_for_missing_values_and_absent_columns():
    design, totals = read(COUNTS).design, COUNTS.sum(axis=1)
    gappy = COUNTS.mask(RNG.random(COUNTS.shape) < 0.3)

    assert np.median(read(gappy).variables.libraries.totals / totals) == pytest.approx(1, abs=0.02)
    assert np.median(design.as_table(CELLS[:, ::2])[1].libraries.totals / totals) == pytest.approx(1, abs=0.03)


def test_a_row_with_no_read_has_no_value():
    X = read(COUNTS.mul(np.arange(200) > 0, axis=0)).X

    assert np.isnan(X[0]).all()
    assert not np.isnan(X[1:]).any()


@pytest.mark.parametrize(
    ("table", "depth", "error", "words"),
    [
        (COUNTS - 0.5, True, OptionError, "raw counts"),
        (COUNTS, "totl", OptionError, "name of the column"),
        (COUNTS, [1, 2], OptionError, "<list>"),
        (COUNTS.assign(n=0), "n", FeatureError, "0 in every row"),
        (COUNTS.assign(n=-1.0), "n", FeatureError, "'n' gives the depth, but is -1.0 in row"),
    ],
)
def test_a_depth_that_cannot_be_is_refused(table, depth, error, words):
    with pytest.raises(error, match=words):
        read(table, depth=depth)


def test_a_row_counter_among_the_genes_is_still_refused():
    with pytest.raises(FeatureError, match="'row' counts the rows"):
        read(make_cells(100, 3200, random_state=0).to_df().assign(row=np.arange(100)))


def test_the_markers_of_a_small_class_are_chosen():
    cells = make_cells(3000, 8000, (0.6, 0.38, 0.02), random_state=1)

    data = read(cells)

    assert (data.X.shape, data.design.n_unchosen, len(data.variables.names)) == ((3000, 1000), 7000, 8000)
    assert cells.var["marks"][data.design.names].value_counts()["c3"] >= 30


def test_a_gene_that_the_formula_names_is_kept():
    cells = make_cells(100, 3200, random_state=0)
    left_out = cells.var_names.difference(read(cells).design.names)
    name = cells[:, left_out].to_df().std().idxmax()

    assert name in read_model_data(f"~ . + {name}", cells).design.names


def test_a_compact_copy_adds_up_duplicates_and_shares_nothing():
    given = csr_array((np.array([1, 2, 0], "f"), np.array([1, 1, 0]), np.array([0, 2, 3])), (2, 2))

    copy = compact_copy(given)

    assert (copy.toarray().tolist(), copy.nnz, given.nnz) == ([[0, 3], [0, 0]], 1, 3)
    assert_array_equal(compact_copy(coo_array(given)).toarray(), copy.toarray())


def learn(X):
    return Axes.learn(X, np.ones(len(X)), dict.fromkeys(range(X.shape[1]), "reads"))


def test_the_axes_span_the_classes_and_the_spread_follows_the_depth():
    depth = np.repeat([1, 0.25], 300)
    X = read(cells := make_cells(600, 800, nonzero=0.4, depth=depth, random_state=0)).X

    axes = learn(X)

    means = (
        pd.DataFrame((X - axes.center) / axes.scale).groupby(cells.obs["class"].cat.codes.to_numpy()).mean().to_numpy()
    )
    assert np.linalg.norm(means @ axes.loadings[:, :3]) > 0.95 * np.linalg.norm(means)
    assert_allclose(axes.loadings.T @ axes.loadings, np.eye(axes.loadings.shape[1]), atol=1e-9)
    for deep, shallow in (
        np.split(1 / axes.place(X)[:, -2], 2),
        np.split(axes.place_rows(Dataset.unlabeled(X)).depths, 2),
    ):
        assert 2.5 < np.median(deep) / np.median(shallow) < 4.5


def test_fitted_rows_are_placed_as_far_out_as_new_ones():
    fitted, new = np.split(read(make_cells(400, 2500, nonzero=0.1, random_state=0)).X, 2)
    axes = learn(fitted)

    plain, shrunk, unseen = (axes.place(*given)[:, 1].std() for given in [[fitted], [fitted, True], [new]])

    assert plain / unseen > 1.25
    assert shrunk / unseen == pytest.approx(1, abs=0.15)


def test_a_row_with_gaps_is_placed_by_least_squares():
    X = read(COUNTS).X
    axes, is_seen = learn(X), RNG.random(X.shape[1]) < 0.5
    z = (X[0] - axes.center) / axes.scale

    placed = axes.place(np.where(is_seen, X[:1], np.nan))

    assert_allclose(placed[0, :-2], np.linalg.lstsq(axes.loadings[is_seen], z[is_seen])[0], rtol=0.01, atol=0.02)
