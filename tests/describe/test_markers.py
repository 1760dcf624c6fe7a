"""Markers, against brute force and scikit-learn, and their plots."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

import ssmbc
from ssmbc._describe.markers import contrast_classes
from ssmbc.exceptions import OptionError


@pytest.fixture(scope="module")
def adata():
    return ssmbc.datasets.make_cells(300, 3500, random_state=0)


@pytest.fixture(scope="module")
def res(adata):
    return ssmbc.fit("class ~ .", adata, random_state=0)


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_figure_is_that_of_brute_force(is_weighted):
    rng = np.random.default_rng(0)
    X = rng.poisson([0.3, 2, 9, 2], (90, 4)) - np.array([0, 0, 0, 2.0])
    X[rng.random(X.shape) < 0.1] = np.nan
    codes, totals = rng.integers(3, size=90), rng.integers(1, 4, 90) * 1.0
    weight = rng.integers(0, 4, 90) * 1.0 if is_weighted else np.ones(90)

    found = contrast_classes(csr_array(X), totals, codes, 3, weight if is_weighted else None)

    for code, j in np.ndindex(3, 4):
        seen = ~np.isnan(X[:, j])
        x, w, inside = (X[:, j] / totals)[seen], weight[seen], codes[seen] == code
        means, shares = ([np.average(v[rows], weights=w[rows]) for rows in (inside, ~inside)] for v in (x, x != 0))
        assert found.auc[code, j] == pytest.approx(roc_auc_score(inside, x, sample_weight=w))
        assert_allclose([found.share_nonzero[code, j], found.other_share_nonzero[code, j]], shares)
        assert_allclose(found.log2_fold_change[code, j], np.log2(means[0] / means[1]) if j < 3 else np.nan)


def test_a_gene_that_only_one_class_has_gets_a_finite_fold_change():
    found = contrast_classes(csr_array([[4.0], [2], [0], [0], [0], [0]]), None, np.array([0, 0, 1, 1, 1, 1]), 2, None)

    assert found.log2_fold_change[0, 0] == pytest.approx(np.log2(3 / (2 / 4)))
    assert [found.best(code, 5).tolist() for code in (0, 1)] == [[0], []]


def test_the_markers_are_the_true_ones_best_first(adata, res):
    markers = res.markers(8)

    assert list(markers) == ["log2_fold_change", "share_nonzero", "other_share_nonzero", "auc"]
    assert [(adata.var["marks"][gene], name) for name, gene in markers.index] == [(c, c) for c, _ in markers.index]
    assert markers.groupby(level="class")["auc"].is_monotonic_decreasing.all()
    assert markers["log2_fold_change"].median() == pytest.approx(np.log2(5), abs=0.3)
    assert len(markers) == 32


def test_a_gene_that_was_not_chosen_can_be_a_marker(res):
    assert not res.markers(100).index.get_level_values("feature").isin(res.relevance.columns).all()


def test_markers_follow_decisions_and_not_later_changes_to_the_counts(adata, res):
    mine = adata.copy()
    merged = ssmbc.fit("class ~ .", mine, random_state=0).rename({"c3": "other", "c4": "other"})
    mine.X.data[:] = 1

    markers = merged.markers(5)

    pd.testing.assert_frame_equal(markers.loc["c1"], res.markers(5).loc["c1"])
    assert set(adata.var["marks"][markers.loc["other"].index]) <= {"c3", "c4"}


def test_any_table_has_markers(cells):
    markers = ssmbc.fit("type ~ .", cells.assign(layer=["a", "b"] * 60), "3smbc").markers(1)

    assert (markers.loc["MT"].index[0], markers.loc["HT"].index[0]) == ("axon_length", "dend_tips")


def test_the_dots_show_the_shares_of_any_genes(adata, res):
    genes = [adata.var_names.difference(res.relevance.columns)[0], res.markers(1).index[0][1]]
    shares = (adata[:, genes].to_df() > 0).groupby(adata.obs["class"], observed=True).mean().to_numpy().ravel()

    ax = res.plot("markers", features=genes)

    sizes = ax.collections[0].get_sizes()
    assert_allclose(sizes / sizes.max(), shares / shares.max())
    assert [text.get_text() for text in ax.get_xticklabels()] == genes
    with pytest.raises(OptionError, match="'nope', which is no numeric feature"):
        res.plot("markers", features="nope")


def test_rows_are_drawn_on_the_users_embedding(adata, res):
    xy = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), adata.obs_names)

    for embedding in xy.to_numpy(), xy[::-1]:
        first_class = res.plot("classification", embedding=embedding).collections[0]
        assert_array_equal(first_class.get_offsets(), xy[res.classification == "c1"].iloc[:, :2])


@pytest.mark.parametrize(
    ("what", "embedding", "words"),
    [
        ("classification", np.ones((7, 2)), "each of the 300 rows"),
        ("classification", "X_umap", "obsm"),
        ("classification", pd.DataFrame(np.ones((300, 2))), "index"),
        ("classification", np.full((300, 2), "a"), "numbers"),
        ("relevance", np.ones((300, 2)), "belongs to"),
    ],
)
def test_an_embedding_that_does_not_fit_is_refused(res, what, embedding, words):
    with pytest.raises(OptionError, match=words):
        res.plot(what, embedding=embedding)


def test_the_report_on_counts_has_markers_in_place_of_densities(res, tmp_path):
    res.report(tmp_path / "r.html", embedding=np.random.default_rng(0).normal(size=(300, 2)))

    page = (tmp_path / "r.html").read_text(encoding="utf-8")

    assert all(words in page for words in ("Markers, best first", "A larger dot", "Embedding 1"))
    assert "the values of all rows" not in page
