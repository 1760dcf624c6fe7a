"""Reads whose genes were each scaled or corrected are read as estimates of their counts, and depth makes no class."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score as ari

import ssmbc
from ssmbc._data import read_model_data
from ssmbc._data.counts.choosing import choose_in_array
from ssmbc._data.counts.scaling import quantiles
from ssmbc.datasets import make_cells
from ssmbc.exceptions import FeatureError

IS_SHALLOW = np.arange(800) >= 400
CELLS = make_cells(800, 1000, (1, 1, 1, 1), nonzero=0.3, depth=np.where(IS_SHALLOW, 0.2, 1), random_state=0)
COUNTS, TRUTH = CELLS.to_df().astype(float), CELLS.obs["class"]
COUNTS = COUNTS.loc[:, (COUNTS > 0).sum() >= 10]
LABELS = ssmbc.hide_labels(TRUTH, 0.3, ["c4"], random_state=0).mask(IS_SHALLOW)


def logarithms(counts):
    return np.log1p(1e4 * counts.div(counts.sum(axis=1), axis=0))


def standardize(table):
    return ((table - table.mean()) / table.std()).clip(-10, 10).fillna(0)


def regress_out_total(counts):
    logs, design = logarithms(counts), np.vander(counts.sum(axis=1), 2)
    return logs - design @ np.linalg.lstsq(design, logs, rcond=None)[0]


def pearson_residuals(counts):
    expected = np.outer(counts.sum(axis=1), counts.sum()) / counts.sum().sum()
    return (counts - expected) / np.sqrt(expected + expected**2 / 100)


SCALED = standardize(logarithms(COUNTS))
FORMS = {
    "scaled": SCALED,
    "rounded": SCALED.round(3),
    "not centered": logarithms(COUNTS) / logarithms(COUNTS).std(),
    "never normalized": standardize(COUNTS),
    "per kilobase": logarithms(COUNTS / np.random.default_rng(0).lognormal(0, 0.5, COUNTS.shape[1])),
    "per kilobase, never normalized": COUNTS / np.random.default_rng(0).lognormal(0, 0.5, COUNTS.shape[1]),
    "regressed": standardize(regress_out_total(COUNTS)),
    "residuals": pearson_residuals(COUNTS),
}


def read(table, **options):
    return read_model_data("~ .", table, **options)


def fit(table, **options):
    return ssmbc.fit("type ~ .", table.assign(type=LABELS), random_state=0, n_jobs=1, **options)


@pytest.fixture(scope="module")
def res():
    return fit(SCALED)


@pytest.mark.parametrize("name", FORMS)
def test_the_zeros_and_the_single_reads_of_rare_genes_come_back(name):
    data, X = read(FORMS[name]), FORMS[name].to_numpy()
    found, counts = data.variables.matrix.toarray(), COUNTS[data.variables.names].to_numpy()

    assert len(data.variables.names) > 0.97 * COUNTS.shape[1]
    assert np.mean(found[counts == 0] == 0) > 0.95
    assert np.mean(np.abs(found[(counts == 1) & (counts.mean(axis=0) < 0.5)] - 1) < 0.5) > 0.8
    for again in data.design.transform(FORMS[name]), choose_in_array(X, {}, "auto").transform(X):
        assert_allclose(again, data.X, rtol=1e-6, atol=1e-9)


def test_double_reads_show_the_logarithm():
    data = read(SCALED)

    found, counts = data.variables.matrix.toarray(), COUNTS[data.variables.names].to_numpy()

    assert np.median(found[(counts == 2) & (counts.mean(axis=0) < 0.5)]) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("name", FORMS)
def test_depth_makes_no_class_and_hides_none(name):
    res = fit(FORMS[name])

    assert len(res.new_classes) == 1
    assert ari(res.classification, TRUTH) > 0.9


def test_depth_makes_no_class_where_nothing_is_labeled():
    assert ari(ssmbc.fit("~ .", SCALED, random_state=0).classification, TRUTH) > 0.9


def test_real_cells_with_a_twentieth_of_the_reads(data_dir):
    table, rng = pd.read_csv(data_dir / "suite" / "scrna_mixology.csv.gz"), np.random.default_rng(0)
    truth, is_shallow = table.pop("class"), rng.random(len(table)) < 0.5
    counts = pd.DataFrame(rng.binomial(table.select_dtypes("number"), np.where(is_shallow, 0.05, 1)[:, None]))
    labels = ssmbc.hide_labels(truth, 0.3, random_state=0).mask(is_shallow)

    res = ssmbc.fit("type ~ .", standardize(logarithms(counts)).assign(type=labels), random_state=0)

    assert not res.new_classes
    assert ari(res.classification, truth) > 0.97


def test_the_markers_are_chosen_though_the_genes_differ_in_length():
    cells = make_cells(1500, 8000, (1, 1, 1, 1), nonzero=0.08, random_state=1)
    logs = logarithms(cells.to_df() / np.random.default_rng(1).lognormal(0, 0.7, 8000))
    labels = ssmbc.hide_labels(cells.obs["class"], 0.1, random_state=0)

    res = ssmbc.fit("type ~ .", AnnData(csr_array(logs), obs=labels.to_frame("type")), random_state=0)

    assert (res.features["family"] == "reads").sum() == 3000
    assert ari(res.classification, cells.obs["class"]) > 0.9


def test_the_order_of_rows_and_columns_changes_nothing():
    assert_allclose(read(SCALED.iloc[::-1, ::-1]).X[::-1, ::-1], read(SCALED).X, rtol=1e-5, atol=1e-9)


def test_other_columns_stay_as_they_are():
    rng = np.random.default_rng(1)
    others = {"mito": rng.random(800) / 9, "age": rng.poisson(50, 800), "voltage": rng.normal(size=800)}
    others = pd.DataFrame(others | {"male": rng.binomial(1, 0.5, 800)}, SCALED.index)

    data = read(SCALED.join(others))

    assert_array_equal(data.X[:, :-4], read(SCALED).X)
    assert_array_equal(data.X[:, -4:], others)


@pytest.mark.parametrize("name", ["scaled", "per kilobase"])
def test_genes_that_no_row_has_are_not_made_dense(name):
    data = read(FORMS[name].join(pd.DataFrame(0.0, SCALED.index, range(5000)).add_prefix("empty")))

    assert data.design.n_unchosen > 2500
    assert data.design.is_read.sum() > 0.97 * COUNTS.shape[1]


def test_a_sparse_table_gives_the_same():
    table = FORMS["per kilobase"]
    cells = AnnData(csr_array(table), obs=table[[]], var=table.T[[]])

    assert_array_equal(read(cells).X, read(table).X)


def test_depth_false_keeps_the_values_and_the_summary_says_so(res):
    assert_array_equal(read(SCALED, depth=False).X, SCALED)
    assert "scaled or corrected values gave estimates of counts" in " ".join(str(res.summary()).split())


@pytest.mark.parametrize("rows", [True, False])
def test_new_rows_are_read_alone_and_after_saving(res, rows, tmp_path):
    res.save(tmp_path / "fit", rows=rows)
    loaded, cells = ssmbc.load(tmp_path / "fit"), AnnData(SCALED)

    assert_allclose(loaded.predict_proba(cells), res.predict_proba(SCALED), atol=1e-6)
    assert_allclose(loaded.predict_proba(SCALED[-1:]), res.predict_proba(SCALED)[-1:], atol=1e-6)
    assert ari(loaded.predict(SCALED), TRUTH) > 0.9


@pytest.mark.parametrize("columns", [slice(None), slice(None, None, 2)])
def test_a_shallow_query_that_was_scaled_by_itself(columns):
    deep = standardize(logarithms(COUNTS[~IS_SHALLOW]))
    reference = ssmbc.fit("type ~ .", deep.assign(type=TRUTH), random_state=0)

    res = reference.annotate(standardize(logarithms(COUNTS[IS_SHALLOW])).iloc[:, columns])

    assert not res.new_classes
    assert np.mean(res.classification.to_numpy() == TRUTH[IS_SHALLOW].to_numpy()) > 0.85


@pytest.mark.parametrize(
    ("fitted", "new"),
    [(SCALED, COUNTS), (SCALED, logarithms(COUNTS)), (FORMS["per kilobase"], SCALED), (FORMS["per kilobase"], COUNTS)],
)
def test_new_rows_on_another_scale_are_refused(fitted, new):
    with pytest.raises(FeatureError, match="Prepare them in the same way"):
        read(fitted).design.transform(new)


def test_values_are_simulated_and_filled_in_on_their_own_scale(tmp_path):
    is_gap = np.random.default_rng(2).random(SCALED.shape) < 0.05
    fit(SCALED.mask(is_gap)).save(tmp_path / "fit")
    res = ssmbc.load(tmp_path / "fit")

    drawn, filled, own = res.simulate(800, random_state=0), res.impute(SCALED.mask(is_gap)), res.impute()

    assert drawn[SCALED.columns].mean().abs().median() < 0.25
    assert ari(res.predict(drawn), drawn["type"]) > 0.9
    assert_array_equal(filled.to_numpy()[~is_gap], SCALED.to_numpy()[~is_gap])
    assert np.mean(((filled >= SCALED.min() - 0.1) & (filled <= SCALED.max())).to_numpy(), where=is_gap) > 0.95
    assert np.median(np.abs(own[SCALED.columns] - filled)) < 0.1


def test_a_dask_table(res):
    table = dd.from_pandas(SCALED.assign(type=LABELS.astype(object)).reset_index(drop=True), 3)

    assert ari(ssmbc.fit("type ~ .", table, random_state=0).classification.compute(), res.classification) > 0.95


@pytest.mark.parametrize("share", [0.25, 0.5])
def test_quantiles_leave_out_gaps(share):
    values = np.random.default_rng(3).choice([np.nan, np.nan, *range(9)], (300, 4))

    for row, found in zip(values, quantiles(values, share), strict=True):
        seen = sorted(row[~np.isnan(row)]) or [np.nan]
        assert_array_equal(found, seen[int(share * len(seen))])
