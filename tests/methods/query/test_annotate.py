"""``res.annotate``."""

import joblib
import numpy as np
import pandas as pd
import pytest
from study_data import SHIFT, accuracy, agreement, batch, fit, hide

import ssmbc
from ssmbc.exceptions import FeatureError, InputError, OptionError

QUERY = batch((120, 40, 60), seed=1, shift=SHIFT, scale=1.5).rename(index="cell {}".format)


@pytest.fixture(scope="module", params=["whole", "alone"])
def reference(request, tmp_path_factory):
    """A fit that knows A and B, with or without its rows."""
    res, path = fit(batch((100, 100, 0))), tmp_path_factory.mktemp("reference") / "fit"
    res.save(path, rows=request.param == "whole")
    return ssmbc.load(path)


def test_known_classes_keep_their_names_and_a_new_one_is_found(reference):
    reference.predict(QUERY)  # which fills its caches
    before = joblib.hash(reference.estimator.model_), str(reference.summary())

    res = reference.annotate(QUERY)

    assert res.classes == ["A", "B", "new_1"]
    assert res.classification.index.equals(QUERY.index)
    assert accuracy(QUERY.replace({"type": {"C": "new_1"}}), res.classification) > 0.98
    assert res.relevance.loc["new_1", "x2"] > 0.9
    np.testing.assert_allclose(res.adjustment_scale.loc["query"], 1.5, rtol=0.2)
    pd.testing.assert_frame_equal(res.params.loc[["A", "B"]], reference.params, check_index_type=False)
    assert (joblib.hash(reference.estimator.model_), str(reference.summary())) == before


@pytest.mark.parametrize("sizes", [(100, 20, 0), (0, 100, 0), (8, 8, 0)])
def test_a_shift_alone_makes_no_class(reference, sizes):
    query = batch(sizes, seed=1, shift=SHIFT)

    res = reference.annotate(query)

    assert res.new_classes == []
    assert accuracy(query, res.classification) > 0.98
    assert ("single class" in str(res.summary())) == (sizes[0] == 0)


@pytest.mark.parametrize("n_rows", [1, 3, 200])
def test_the_references_own_batch_is_classified_as_by_predict(reference, n_rows):
    query = batch((100, 100, 0), seed=5).sample(n_rows, random_state=0)

    res = reference.annotate(query)

    pd.testing.assert_series_equal(res.classification, reference.predict(query, reject=False))
    assert np.abs(res.adjustment).max(axis=None) < 3 * np.sqrt(2 / 200)  # standard errors of a difference in means


@pytest.mark.parametrize("scale", [1000, [1000, 1, 1, 0.01, 1, 1]])
def test_other_units_are_a_scale_like_any_other(reference, scale):
    query = batch((100, 60, 0), seed=1, shift=1, scale=np.array(scale))

    res = reference.annotate(query)

    assert accuracy(query, res.classification) > 0.98
    assert res.adjustment_scale.loc["query", "x0"] == pytest.approx(1000, rel=0.1)


def test_other_units_are_seen_in_a_column_that_parts_no_classes(reference):
    res = reference.annotate(batch((80, 80, 0), seed=1, scale=np.array([1, 1, 1, 1000, 1, 1])))

    assert res.adjustment_scale.loc["query", "x3"] == pytest.approx(1000, rel=0.2)


def test_absent_columns_count_as_missing_and_are_listed(reference):
    query = QUERY.drop(columns=["x3", "x5"])

    res = reference.annotate(query)

    assert agreement(query, res) > 0.95
    assert "lacks these features, which count as missing: x3, x5" in " ".join(str(res.summary()).split())
    assert (res.predict(query, reject=False) == res.classification).mean() > 0.98


def test_a_query_of_one_row_many_times_is_that_row(reference):
    assert set(reference.annotate(batch().iloc[[0] * 50]).classification) == {"A"}


def test_a_query_with_nothing_to_read_is_refused(reference):
    with pytest.raises(FeatureError, match="no value of any feature"):
        reference.annotate(QUERY.add_prefix("other_"))
    with pytest.raises(InputError, match="no rows"):
        reference.annotate(QUERY[:0])


def test_an_annotation_is_saved_and_annotates_in_turn(reference, tmp_path):
    res = reference.annotate(QUERY)
    res.save(tmp_path / "fit")
    third = batch(seed=7, shift=-SHIFT)

    loaded = ssmbc.load(tmp_path / "fit")

    pd.testing.assert_frame_equal(loaded.predict_proba(QUERY), res.predict_proba(QUERY), check_exact=True)
    assert str(loaded.summary()) == str(res.summary())
    assert loaded.annotate(third).known_classes == ["A", "B", "new_1"]
    assert agreement(third, loaded.annotate(third)) > 0.98
    with pytest.raises(OptionError, match="one table"):
        res.bootstrap()


def test_one_animal_of_a_query_is_no_class():
    res = fit(batch((100, 100, 0))).annotate(QUERY.assign(mouse=np.arange(220) // 80), groups="mouse")

    assert res.new_classes == []
    assert "one group" in res.candidates["reason"].iloc[0]


def test_the_references_covariates_are_taken_out_first():
    def aged(table):
        age = np.random.default_rng(len(table)).uniform(0, 40, len(table))
        return table.assign(age=age, x0=table.x0 + age / 2)

    query = aged(batch((100, 50, 50), seed=1, shift=SHIFT))

    res = fit(hide(aged(batch())), adjust="age").annotate(query)

    assert accuracy(query, res.classification) > 0.98
    assert list(res.adjustment.index) == ["age", "query"]
    np.testing.assert_allclose(res.adjustment.loc["query"], SHIFT, atol=0.5)


def test_a_shift_does_not_take_a_skewed_column_below_its_floor():
    def skewed(table, factor):
        return table.assign(x5=factor * np.exp(1.5 * table.x5))

    query = skewed(batch(seed=1, shift=[2, 2, 2, 2, 2, 0]), 4)

    res = fit(skewed(batch(), 1)).annotate(query)

    assert res.new_classes == []
    assert res.outliers.mean() < 0.02


def test_real_cells_from_another_lab(data_dir):
    cells = pd.read_csv(data_dir / "suite/scrna_pancreas_2studies.csv.gz").rename(columns={"class": "type"})
    first, query = (rows.drop(columns=["id", "group"], errors="ignore") for _, rows in cells.groupby("group"))

    res = fit(first[first["type"] != "beta"]).annotate(query)

    assert res.new_classes == ["new_1"]
    assert accuracy(query.replace({"type": {"beta": "new_1"}}), res.classification) > 0.95


def test_classes_that_the_query_cannot_part_keep_even_odds():
    query = batch((200, 200, 200), seed=1)

    posterior = fit(batch(apart=3)).annotate(query[["x2", "x3", "x4"]]).posterior

    assert posterior[:400].max(axis=1).mean() < 0.6


def test_the_querys_own_mix_is_used_where_it_shows():
    res, query = fit(batch((300, 300, 0), apart=2)), batch((400, 20, 0), seed=1, apart=2)

    assert accuracy(query, res.annotate(query).classification) > accuracy(query, res.predict(query)) + 0.02


@pytest.mark.parametrize("known", [(100, 100, 0), (100, 0, 0)])
def test_a_query_of_one_new_class_is_not_surely_a_known_one(known, tmp_path):
    query = batch((0, 0, 100), seed=1)

    res = fit(batch(known)).annotate(query)
    res.save(tmp_path / "fit")

    for posterior in (res.posterior, ssmbc.load(tmp_path / "fit").predict_proba(query)):
        assert posterior[res.known_classes].max(axis=None) < 0.7
    assert "could as well be another class" in " ".join(res.findings)


@pytest.mark.parametrize(("sizes", "shift"), [((0, 100, 0), 0), ((100, 60, 0), 3 * SHIFT)])
def test_a_query_that_is_in_place_or_shows_its_shift_is_sure(reference, sizes, shift):
    posterior = reference.annotate(batch(sizes, seed=1, shift=shift)).posterior

    assert posterior.max(axis=1).mean() > 0.97
    np.testing.assert_allclose(posterior.sum(axis=1), 1)


def test_a_reference_with_covariates_and_no_number_to_adjust():
    table = batch()
    answers = (table[["x0", "x1", "x2"]] > 3).replace({True: "yes", False: "no"})
    table = answers.assign(type=table.type, age=table.x3, site=np.where(table.x4 > 0, "n", "s"))

    res = fit(table, adjust="age + C(site)").annotate(table)

    assert accuracy(table, res.classification) > 0.98
    assert accuracy(table, res.predict(table)) > 0.98
    assert set(res.adjustment.index) == {"age", "C(site)[T.s]", "query"}


def test_some_of_the_references_classes_are_not_taken_for_a_shift(data_dir):
    beans = (
        pd.read_csv(data_dir / "suite/dry_bean.csv.gz").rename(columns={"class": "type"}).sample(1500, random_state=2)
    )
    query = beans[750:].query("type in ['DERMASON', 'SIRA', 'SEKER']")

    res = fit(beans[:750]).annotate(query)

    assert res.new_classes == []
    assert accuracy(query, res.classification) > 0.9


def test_a_touching_class_is_found_in_a_query_that_has_not_moved():
    query = batch((150, 150, 150), seed=1)
    query.loc[query["type"] == "C", ["x1", "x2"]] += [6, -2.8]  # 3.2 from B

    res = fit(batch((150, 150, 0))).annotate(query)

    assert res.new_classes == ["new_1"]
    assert agreement(query, res) > 0.8


@pytest.mark.parametrize(("labeling", "of_query"), [("random", "auto"), ("picked", "picked")])
def test_only_a_caution_about_the_references_labels_holds_for_its_query(labeling, of_query):
    assert fit(batch(), labeling=labeling).annotate(batch(seed=1)).estimator.labeling == of_query
