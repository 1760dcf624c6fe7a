"""Depth makes no class, and a fit to counts does all that any fit does."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array, csc_matrix
from sklearn.metrics import adjusted_rand_score as ari

import ssmbc
from ssmbc.datasets import make_cells
from ssmbc.exceptions import FeatureError, FileError

IS_SHALLOW = np.arange(800) >= 400


def draw(share=0.2, hidden=("c4",), labeled=~IS_SHALLOW, seed=0, n_features=1000):
    depth = np.where(IS_SHALLOW, share, 1)
    cells = make_cells(800, n_features, (1, 1, 1, 1), nonzero=0.4, depth=depth, random_state=seed)
    cells.obs["type"] = ssmbc.hide_labels(cells.obs["class"], 0.3, hidden, random_state=seed).where(labeled)
    return cells


def fit(data, formula="type ~ .", **options):
    return ssmbc.fit(formula, data, **{"random_state": 0, "n_jobs": 1} | options)


def as_table(cells):
    return cells.to_df().join(cells.obs["type"])


def logarithms(cells):
    counts = cells.to_df()
    return np.log1p(1000 * counts.div(counts.sum(axis=1), axis=0))


@pytest.fixture(scope="module")
def cells():
    return draw()


@pytest.fixture(scope="module")
def res(cells):
    return fit(cells)


@pytest.mark.parametrize("hidden", [(), ("c4",)])
@pytest.mark.parametrize("labeled", [IS_SHALLOW, ~IS_SHALLOW])
def test_depth_makes_no_class_and_hides_none(hidden, labeled):
    cells = draw(0.2, hidden, labeled, seed=1)

    res = fit(cells)

    assert len(res.new_classes) == len(hidden)
    assert ari(res.classification, cells.obs["class"]) > 0.97
    assert res.outliers.sum() <= 2
    assert not res.labels_are_random


def test_depth_makes_no_class_where_nothing_is_labeled(cells):
    assert ari(fit(cells, "~ .").classification, cells.obs["class"]) > 0.97
    assert len(fit(cells[cells.obs["class"] == "c1"], "~ .").classes) == 1


def test_real_cells_with_a_twentieth_of_the_reads(data_dir):
    table = pd.read_csv(data_dir / "suite/scrna_mixology.csv.gz").drop(columns=["id", "group"], errors="ignore")
    truth, rng = table.pop("class"), np.random.default_rng(3)
    is_shallow = rng.random(len(table)) < 0.5
    thinned = pd.DataFrame(rng.binomial(table.astype(int), np.where(is_shallow, 0.05, 1)[:, None]))

    res = fit(thinned.assign(type=ssmbc.hide_labels(truth, 0.3, random_state=0).mask(is_shallow)))

    assert ari(res.classification, truth) > 0.98


def gate(table, truth, seed):
    """Labels for a fifth of each class, all from the half that has most of the class's best gene."""
    z = (table - table.mean()) / table.std()
    best = z.groupby(truth, observed=True).mean().idxmax(axis=1)
    score = pd.Series(z.to_numpy()[np.arange(len(z)), z.columns.get_indexer(best[truth])], z.index)
    is_high = score.groupby(truth, observed=True).rank(method="first", pct=True) > 1 / 2
    return truth.where(is_high & (np.random.default_rng(seed).random(len(z)) < 0.4))


def test_a_gate_on_a_gene_is_seen_though_no_axis_shows_it():
    cells = draw(share=1, hidden=())
    counts, truth = cells.to_df(), cells.obs["class"]

    gated = fit(counts.assign(type=gate(logarithms(cells), truth, 0)))

    assert not gated.labels_are_random
    assert fit(counts.assign(type=ssmbc.hide_labels(truth, 0.2, random_state=0))).labels_are_random


@pytest.mark.parametrize("name", ["scrna_pancreas_2studies", "scrna_pbmc68k_reduced"])
def test_a_gate_on_a_gene_makes_no_class_of_real_cells(data_dir, name):
    table = pd.read_csv(data_dir / f"suite/{name}.csv.gz").drop(columns=["id", "group"], errors="ignore")
    truth = table.pop("class")

    n_invented = sum(bool(fit(table.assign(type=gate(table, truth, seed))).new_classes) for seed in range(8))

    assert n_invented <= 1


def test_the_summary_says_what_was_done(res):
    text = " ".join(str(res.summary()).split())

    assert "Depth: 1,000 columns of counts are modeled relative to each row's total" in text
    assert set(res.features["family"]) == {"reads"}


def test_the_genes_set_the_classes_apart(cells, res):
    strongest = res.params.loc["new_1", "effect"].nlargest(20).index

    assert (cells.var["marks"][strongest] == "c4").all()
    assert (res.relevance.loc["new_1", strongest] > 0.8).all()


def test_the_form_and_the_order_of_the_counts_change_nothing(cells, res):
    shuffled = as_table(cells).sample(frac=1, random_state=0).iloc[:, ::-1]

    assert fit(as_table(cells), n_jobs=2).posterior.equals(res.posterior)
    assert ari(fit(shuffled).classification[cells.obs_names], res.classification) == 1


@pytest.mark.parametrize("form", [coo_array, csc_matrix, lambda X: X.toarray()])
def test_the_estimator_takes_raw_counts(form):
    cells = draw(n_features=3200)
    X, y = form(cells.X), cells.obs["type"].astype("category").cat.codes.to_numpy()

    estimator = ssmbc.SubspaceMixture(random_state=0).fit(X, y)

    assert_array_equal(cells.var_names[estimator.columns_], (res := fit(cells)).relevance.columns)
    assert_allclose(estimator.posterior_, res.posterior, atol=1e-9)
    assert_allclose(estimator.predict_proba(X), res.predict_proba(cells), atol=1e-9)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "csr_64"])
@pytest.mark.parametrize("model", ["auto", "diagonal"])
def test_the_estimator_takes_every_sparse_layout(layout, model):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = (rng.random((40, 3)) + y[:, None]) * (rng.random((40, 3)) < 0.7)
    sparse = coo_array(X).asformat(layout[:3])
    if layout == "csr_64":
        sparse.indices, sparse.indptr = sparse.indices.astype(np.int64), sparse.indptr.astype(np.int64)

    found, expected = (ssmbc.SubspaceMixture(model).fit(each, y).predict_proba(each) for each in (sparse, X))

    assert_array_equal(found, expected)


def test_a_sparse_table_of_other_numbers_is_fitted_as_a_dense_one(cells):
    logs = cells[:200, :300].copy()
    logs.X = logs.X.sqrt()

    assert fit(logs).posterior.equals(fit(as_table(logs)).posterior)


@pytest.mark.parametrize("rows", [True, False])
def test_a_shallow_query_is_predicted_and_annotated(cells, rows, tmp_path):
    fit(cells[~IS_SHALLOW], "class ~ .").save(tmp_path / "fit", rows=rows)
    reference, query = ssmbc.load(tmp_path / "fit"), cells[IS_SHALLOW]

    annotated = reference.annotate(query[:, 100:])

    assert not annotated.new_classes
    for classes in reference.predict(query), annotated.classification:
        assert np.mean(classes.astype(str) == query.obs["class"].astype(str)) > 0.97


def test_a_row_with_more_noise_than_its_depth_explains_fits_no_class(cells, res):
    table, rng = as_table(cells), np.random.default_rng(0)
    genes = table.columns[:-1]
    shallow = pd.DataFrame(rng.binomial(table[genes].astype(int), 0.1), columns=genes)
    table.iloc[:3, :-1] = rng.permuted(table.iloc[:3, :-1].to_numpy(), axis=1)

    assert (res.predict(table[:3]) == "unknown").all()
    assert (res.predict(shallow) == "unknown").sum() <= 1
    assert np.flatnonzero(fit(table).outliers)[:3].tolist() == [0, 1, 2]


def test_fitted_rows_fit_their_classes_when_they_come_again():
    cells = make_cells(300, 2500, nonzero=0.1, random_state=0)

    res = fit(cells, "class ~ .")

    assert_array_equal(res.predict_outliers(cells), res.outliers)
    assert "unknown" not in res.predict(cells).cat.categories


@pytest.mark.parametrize("gaps", ["columns", "cells", "all but three columns"])
def test_a_query_that_lacks_many_genes_is_annotated_as_it_is_predicted(gaps):
    cells, rng = draw(share=1), np.random.default_rng(0)
    reference, query = fit(cells[:400], "class ~ ."), cells[400:].to_df()
    is_gap = {"columns": rng.random(1000) < 0.5, "cells": rng.random(query.shape) < 0.5}.get(gaps, np.arange(1000) > 2)
    query = query.mask(np.broadcast_to(is_gap, query.shape))

    annotated = reference.annotate(query)

    found, predicted = annotated.classification, reference.predict(query, reject=False)
    right = [np.mean(each.astype(str) == cells.obs["class"][400:].astype(str)) for each in (found, predicted)]
    assert not annotated.new_classes
    assert right[0] >= right[1] - 0.03
    assert annotated.estimator.model_.axes.n_spare == reference.estimator.model_.axes.n_spare


def test_a_query_has_classes_that_lie_off_the_axes_of_its_reference():
    cells = make_cells(1000, 1000, (1, 1, 1, 1), nonzero=0.4, random_state=2)
    in_reference = (np.arange(1000) < 500) & cells.obs["class"].isin(["c1", "c2"]).to_numpy()

    annotated = fit(cells[in_reference], "class ~ .").annotate(cells[500:])

    assert ari(annotated.classification, cells.obs["class"][500:]) > 0.97
    for name in annotated.new_classes:
        strongest = [*annotated.markers(5).loc[name].index, *annotated.params.loc[name, "effect"].nlargest(5).index]
        assert cells.var["marks"][strongest].nunique(dropna=False) == 1
    assert ari(annotated.annotate(cells[:500]).classification, cells.obs["class"][:500]) > 0.97


def test_depth_makes_no_class_of_logarithms(cells, res):
    from_logs = fit(logarithms(cells).join(cells.obs["type"]))

    assert from_logs.posterior.equals(res.posterior)
    assert from_logs.markers().equals(res.markers())
    assert "1,000 columns of normalized values were turned back into counts" in " ".join(
        str(from_logs.summary()).split()
    )


@pytest.mark.parametrize("rows", [slice(None), slice(-1, None)])
def test_counts_and_logarithms_stand_for_each_other_in_new_rows(cells, res, rows, tmp_path):
    fit(logarithms(cells).join(cells.obs["type"])).save(tmp_path / "fit")
    from_logs, query = ssmbc.load(tmp_path / "fit"), cells[rows]
    logged = query.copy()
    logged.X = csc_matrix(logarithms(query) / np.log(2))

    for reference, given in (res, logarithms(query)), (res, logged), (from_logs, query), (from_logs, logged):
        assert_allclose(reference.predict_proba(given), res.predict_proba(query), atol=1e-9)
        assert reference.annotate(given).classification.equals(res.annotate(query).classification)


@pytest.mark.parametrize("call", ["predict", "annotate"])
def test_new_rows_that_show_no_counts(cells, res, call):
    deep = cells[~IS_SHALLOW]
    logs, blur = logarithms(deep), np.random.default_rng(0).uniform(0.7, 1.3, 1000)
    from_logs, as_numbers = (fit(logs.join(deep.obs["type"]), depth=depth) for depth in ("auto", False))

    assert ari(from_logs.predict(logs * blur), from_logs.classification) > 0.97
    for reference, query in (
        (res, logs * blur),
        (from_logs, logs - logs.mean()),
        (from_logs, np.expm1(logs) * blur * 99),
    ):
        with pytest.raises(FeatureError, match="The fit was to counts, but 'g"):
            getattr(reference, call)(query)
    for query in deep, cells[IS_SHALLOW], cells[-1:]:
        with pytest.raises(FeatureError, match="seem to hold raw counts, and the fit was to logarithms"):
            getattr(as_numbers, call)(query)


def test_logarithms_are_simulated_and_filled_in_as_logarithms(cells, tmp_path):
    whole = logarithms(cells).iloc[:, :300]
    is_gap = np.random.default_rng(0).random(whole.shape) < 0.1
    fit(whole.mask(is_gap).join(cells.obs["type"])).save(tmp_path / "fit")
    res = ssmbc.load(tmp_path / "fit")

    drawn = res.simulate(500, random_state=0)[whole.columns]

    assert np.expm1(drawn).mean(axis=None) == pytest.approx(np.expm1(whole).mean(axis=None), rel=0.3)
    for filled in res.impute(), res.impute(whole.mask(is_gap)):
        assert ari(res.predict(filled), res.classification) > 0.95
        filled = filled[whole.columns].to_numpy()
        assert_allclose(filled[~is_gap], whole.to_numpy()[~is_gap], rtol=1e-6)
        assert np.expm1(filled[is_gap]).mean() == pytest.approx(np.expm1(whole.to_numpy()[is_gap]).mean(), rel=0.25)


def test_a_narrow_panel_of_counts_is_refused_by_its_logarithms_and_other_units_are_not():
    rng, codes = np.random.default_rng(0), np.arange(300) % 2
    counts = pd.DataFrame(rng.poisson(rng.lognormal(3 + 2 * (np.arange(8) % 2 == codes[:, None]), 0.5)))
    reference = fit(np.log1p(counts).assign(type=codes))

    assert ari(reference.annotate((100 * np.log1p(counts)).round()).classification, codes) > 0.97
    with pytest.raises(FeatureError, match="seem to hold raw counts"):
        reference.annotate(counts)


def test_a_batch_is_taken_out_of_the_genes(cells):
    is_other, rng = np.arange(800) % 2 == 1, np.random.default_rng(0)
    counts = rng.binomial(cells.to_df().astype(int), np.where(is_other[:, None] & (np.arange(1000) < 300), 0.4, 1))
    table = pd.DataFrame(counts).assign(lab=is_other, type=cells.obs["type"].to_numpy())

    res = fit(table, adjust="lab")

    assert ari(res.classification, cells.obs["class"]) > 0.95
    assert res.adjustment.iloc[0, :300].mean() < 0 < res.adjustment.iloc[0, 300:].mean()
    assert ari(res.predict(table), res.classification) > 0.97


def test_a_saved_fit_is_whole(cells, res, tmp_path):
    res.save(tmp_path / "whole")
    res.save(tmp_path / "model", rows=False)

    whole, model = ssmbc.load(tmp_path / "whole"), ssmbc.load(tmp_path / "model")

    assert whole.markers().equals(res.markers())
    assert str(whole.summary()) == str(res.summary())
    assert_allclose(model.predict_proba(cells), res.predict_proba(cells), atol=1e-3)
    assert (tmp_path / "model").stat().st_size < cells.X.nnz * 4
    with pytest.raises(FileError, match="rows=False"):
        model.markers()


def test_a_split_finds_the_types_within_a_class(cells, tmp_path):
    coarse = cells.copy()
    coarse.obs["type"] = cells.obs["class"].astype(str).replace("c2", "c1")

    fit(coarse).split("c1").save(tmp_path / "fit")
    parted = ssmbc.load(tmp_path / "fit")

    assert ari(parted.classification, cells.obs["class"]) > 0.97
    assert ari(parted.predict(cells), cells.obs["class"]) > 0.97


def test_a_refit_reads_the_counts_as_the_fit_did(cells, res):
    named = res.update(cells.obs["class"][cells.obs["class"] == "c4"][:5].astype(str))

    assert np.mean(named.classification.astype(str) == cells.obs["class"].astype(str)) > 0.98
    assert res.bootstrap(2, n_jobs=1, random_state=0).stability.min() > 0.9


def test_simulated_cells_are_counts_of_their_class(cells, res):
    drawn = res.simulate(300, random_state=0)
    counts = drawn.drop(columns="type")

    assert_array_equal(counts, counts.round())
    assert counts.sum(axis=1).median() == pytest.approx(np.median(cells.X.sum(axis=1).A), rel=0.3)
    assert ari(res.predict(counts), drawn["type"]) > 0.95


def test_gaps_are_filled_with_counts_at_their_own_depth(cells):
    whole = cells.to_df().iloc[:, :200]
    is_gap = np.random.default_rng(0).random(whole.shape) < 0.1
    res = fit(whole.mask(is_gap).join(cells.obs["type"]))

    for filled in res.impute(), res.impute(whole.mask(is_gap)):
        filled = filled[whole.columns].to_numpy()
        assert_array_equal(filled[~is_gap], whole.to_numpy()[~is_gap])
        for rows in IS_SHALLOW, ~IS_SHALLOW:
            cut = is_gap & rows[:, None]
            assert filled[cut].mean() == pytest.approx(whole.to_numpy()[cut].mean(), rel=0.25)


def test_a_dask_table_of_counts(cells):
    table = as_table(cells).reset_index(drop=True).iloc[:, 600:]

    res = fit(dd.from_pandas(table, 3))

    assert ari(res.classification.compute(), fit(table).classification) > 0.97
    assert (cells.var["marks"][res.markers(3).loc["c1"].index] == "c1").all()


@pytest.mark.parametrize(("model", "share"), [("diagonal", 0.2), ("thesis", 1)])
def test_the_plain_models_get_the_axes(model, share, tmp_path):
    """The published model has no factor on a row's variances, so its cells are of one depth."""
    cells = draw(share)
    fit(cells, model=model).save(tmp_path / "fit")
    res = ssmbc.load(tmp_path / "fit")

    assert ari(res.classification, cells.obs["class"]) > 0.95
    assert ari(res.predict(cells), cells.obs["class"]) > 0.95
    assert ari(res.predict(drawn := res.simulate(200, random_state=0)), drawn["type"]) > 0.9
    assert "Depth" in str(res.summary())


@pytest.mark.parametrize("options", [{"method": "mpckm"}, {"model": "diagonal"}, {"model": "latent", "n_starts": 2}])
def test_other_methods_get_the_common_depth(cells, options):
    some = cells[:200, :300]

    res = fit(some, max_new_classes=0, **options) if "model" in options else fit(some, **options)

    assert_array_equal(res.model_data.X, fit(some).model_data.X)
    assert ari(res.predict(some, reject=False), res.classification) > 0.7
