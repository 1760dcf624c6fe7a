"""Naming, merging and splitting classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from curation_data import METHODS, assert_coherent, cells, fit, hide, text

import ssmbc
from ssmbc.exceptions import FileError, InputError, OptionError

TABLE = cells()
# C and D share a label, and B has none.
LUMPED = hide(TABLE.replace({"type": {"D": "C"}}), ["B"])


@pytest.fixture(scope="module")
def res():
    return fit(hide(TABLE, ["C", "D"]))


@pytest.fixture(scope="module")
def curated():
    return fit(LUMPED).rename({"new_1": "B"}).split("C", 2).rename({"C_1": "Cee", "C_2": "D"})


@pytest.mark.parametrize("method", METHODS)
def test_naming_changes_only_the_name_and_fits_nothing(method, monkeypatch):
    res = fit(hide(TABLE, ["C", "D"]), method, n=4)
    monkeypatch.setattr(type(res.estimator), "fit", None)
    names = {"new_2": "D", "A": "Z"}

    named = res.rename(names)
    monkeypatch.undo()

    assert (named.known_classes, named.new_classes) == (["Z", "B", "D"], ["new_1"])
    assert res.classes == ["A", "B", "new_1", "new_2"]
    assert text(named.classification).equals(text(res.classification).replace(names))
    pd.testing.assert_frame_equal(named.posterior, res.posterior.rename(columns=names)[named.classes])
    pd.testing.assert_frame_equal(named.params.sort_index(), res.params.rename(index=names, level=0).sort_index())
    assert text(named.predict(TABLE)).equals(text(res.predict(TABLE)).replace(names))
    assert named.candidates.loc["new_1", "p_value"] == pytest.approx(
        res.candidates.loc["new_1", "p_value"], nan_ok=True
    )
    assert "D" not in named.candidates.index
    assert_coherent(named)


@pytest.mark.parametrize("method", METHODS)
def test_a_merged_class_has_the_sum_of_the_probabilities_and_the_moments_of_its_rows(method):
    res = fit(hide(TABLE, ["C", "D"]), method, n=4)

    merged = res.rename({"new_1": "A"})

    assert merged.classes == ["A", "B", "new_2"]
    np.testing.assert_allclose(merged.posterior["A"], res.posterior["A"] + res.posterior["new_1"])
    both = TABLE[TABLE["type"].isin(["A", "C"])]
    assert merged.params.loc[("A", "x2"), "mean"] == pytest.approx(both["x2"].mean(), abs=0.05)
    assert merged.params.loc[("A", "x2"), "sd"] == pytest.approx(both["x2"].std(), rel=0.05)
    assert_coherent(merged)


@pytest.mark.parametrize("method", METHODS)
def test_a_split_finds_the_parts_for_any_method(method):
    table = TABLE.assign(x2=TABLE["x2"] + 30 * TABLE["type"].isin(["C", "D"]))
    res = fit(hide(table.replace({"type": {"D": "C"}})), method, n=3)

    parted = res.split("C", 2)

    expected = table["type"].replace({"C": "C_1", "D": "C_2"})
    assert parted.known_classes == ["A", "B", "C_1", "C_2"]
    assert (
        text(parted.classification).tolist() == text(parted.predict(table, reject=False)).tolist() == expected.tolist()
    )
    assert_coherent(parted)


def test_where_classes_overlap_no_decision_moves_a_row_between_others():
    table = cells(shift=1.5, sizes=(200, 200, 200))
    res = fit(hide(table))
    before = text(res.classification), text(res.predict(table))

    parted, merged = res.split("B", 3), res.rename({"B": "C"})

    for found, expected in zip((parted.classification, parted.predict(table)), before, strict=True):
        assert text(found).str.replace(r"_\d", "", regex=True).equals(expected)
    assert text(merged.classification).equals(before[0].replace("B", "C"))
    assert (parted.classification != parted.posterior.idxmax(axis=1)).any()
    assert parted.classification.value_counts()[["B_1", "B_2", "B_3"]].is_monotonic_decreasing
    np.testing.assert_allclose(parted.predict_proba(table).filter(like="B_").sum(axis=1), res.predict_proba(table)["B"])
    own = [parted.posterior.at[row, name] for row, name in parted.classification.items()]
    np.testing.assert_allclose(parted.uncertainty, 1 - np.array(own), atol=1e-12)


def test_a_split_takes_gaps_categories_and_covariates():
    lab = np.arange(len(TABLE)) % 2
    table = LUMPED.assign(lab=lab, x3=(LUMPED["x3"] + 8 * lab).mask(np.arange(len(TABLE)) % 7 == 0))
    table["layer"] = np.where(TABLE["type"] == "D", "deep", "upper")

    parted = fit(table, adjust="C(lab)").split("C")

    expected = TABLE["type"].replace({"B": "new_1", "C": "C_1", "D": "C_2"})
    assert (text(parted.classification) == expected).all()
    assert (text(parted.predict(table, reject=False)) == expected).all()


def test_a_split_can_be_split_again_or_undone():
    res = fit(hide(TABLE.replace({"type": {"C": "B", "D": "B"}})))

    twice = res.split("B", 2).split("B_1", 2)
    undone = twice.rename(dict.fromkeys(["B_1_1", "B_1_2", "B_2"], "B"))

    assert pd.crosstab(twice.classification, TABLE["type"]).astype(bool).sum().tolist() == [1, 1, 1, 1]
    assert text(undone.classification).equals(text(res.classification))
    assert undone.held_out_confusion.to_numpy().trace() == res.held_out_confusion.to_numpy().trace()


def test_a_part_can_have_the_name_of_the_class_that_was_split():
    named = fit(LUMPED).split("C").rename({"new_1": "B", "C_1": "C", "C_2": "D"})

    updated = named.update({"cell299": "C"})

    assert text(named.classification).tolist() == TABLE["type"].tolist()
    assert text(updated.classification).tolist() == [*TABLE["type"][:-1], "C"]
    assert "C (whole)" in named.classification_at(0.9).cat.categories


def test_all_names_change_at_once_and_numbers_go_by_their_text(res):
    numbered = fit(hide(TABLE.assign(type=TABLE["type"].map({"A": 1, "B": 2, "C": 3, "D": 4})), [4]))

    assert text(res.rename({"A": "B", "B": "A"}).classification).equals(
        text(res.classification).replace({"A": "B", "B": "A"})
    )
    assert res.rename({"new_1": "new_1"}).new_classes == ["new_1", "new_2"]
    assert numbered.rename({"new_1": "3", "1": " one "}).classes == ["one", 2, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda res: res.rename({"new_7": "C"}), "'new_7' is no class"),
        (lambda res: res.rename({"lead_1": "C"}), "'lead_1' is no class. To make a class of a lead"),
        (lambda res: res.rename({"new_1": "a"}), "'A' and 'a'"),
        (lambda res: res.rename({"new_1": "Sst", "new_2": "SST"}), "'SST' and 'Sst'"),
        (lambda res: res.rename({"new_1": None}), "None, which is no name"),
        (lambda res: res.rename({"new_1": ["C"]}), "no name"),
        (lambda res: res.rename("new_1"), "mapping"),
        (lambda res: res.rename(pd.Series(["C", "D"], ["new_1", "new_1"])), "'new_1' two names, 'C' and 'D'"),
        (lambda res: res.split("Q", 2), "'Q' is no class"),
        (lambda res: res.split("A", 1), "n=1"),
        (lambda res: res.split("A", 80), "90 rows of 'A' cannot be split into 80"),
    ],
)
def test_a_decision_that_cannot_be_made_is_refused_by_name(res, call, message):
    with pytest.raises(InputError, match=message):
        call(res)


def test_the_summary_and_the_report_list_the_decisions_as_the_users(curated, tmp_path):
    tables = {table.title: table.frame for table in curated.summary().tables}
    curated.rename({"A": "<b>x</b>"}).report(tmp_path / "page.html")

    assert tables["Classes"]["Status"].tolist() == ["known", "user's", "user's", "user's"]
    assert tables["The user's decisions"].to_numpy().tolist() == [
        ["named", "new_1", "B"],
        ["split", "C", "C_1, C_2"],
        ["named", "C_1", "Cee"],
        ["named", "C_2", "D"],
    ]
    assert not curated.candidates["accepted"].any()
    assert curated.evidence.empty
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "split C into C_1, C_2" in page
    assert "<b>x</b>" not in page


@pytest.mark.parametrize("rows", [True, False])
def test_decisions_are_saved(curated, tmp_path, rows):
    curated.save(tmp_path / "fit.ssmbc", rows=rows)

    loaded = ssmbc.load(tmp_path / "fit.ssmbc")

    assert loaded.classes == ["A", "Cee", "D", "B"]
    pd.testing.assert_frame_equal(loaded.predict_proba(TABLE), curated.predict_proba(TABLE))
    pd.testing.assert_frame_equal(loaded.params, curated.params)
    assert "split C into C_1, C_2" in " ".join(loaded.findings)
    assert text(loaded.rename({"Cee": "C"}).predict(TABLE, reject=False)).tolist() == TABLE["type"].tolist()
    if rows:
        assert str(loaded.summary()) == str(curated.summary())
        assert loaded.update({"cell0": "A"}).classes == curated.classes
    else:
        assert b"cell17" not in (tmp_path / "fit.ssmbc").read_bytes()
        with pytest.raises(FileError, match="rows=False"):
            loaded.split("A")


def test_a_part_of_one_individual_is_not_saved_without_the_rows(tmp_path):
    animal = np.where(TABLE["type"] == "D", -1, np.arange(len(TABLE)) % 20)
    parted = fit(LUMPED.assign(animal=animal), groups="animal").split("C")

    parted.save(tmp_path / "whole.ssmbc")
    with pytest.raises(FileError, match="the class 'C_2'"):
        parted.save(tmp_path / "alone.ssmbc", rows=False)
    with pytest.raises(FileError, match="a part of the class 'C'"):
        parted.rename({"C_2": "A"}).save(tmp_path / "alone.ssmbc", rows=False)


def test_decisions_hold_in_an_annotation_that_has_a_new_class_of_its_own(curated, tmp_path):
    query = cells((90, 80, 70, 60, 70), seed=1)
    query["x5"] += 3

    annotation = curated.annotate(query)
    annotation.save(tmp_path / "query.ssmbc", rows=False)

    expected = query["type"].replace({"C": "Cee", "E": "new_2"})
    assert (text(annotation.classification) == expected).all()
    assert (text(ssmbc.load(tmp_path / "query.ssmbc").predict(query, reject=False)) == expected).all()
    assert annotation.rename({"new_2": "E"}).known_classes == [*curated.classes, "E"]
    assert_coherent(annotation)


@pytest.mark.parametrize("method", ["3smbc", "gaussian", "mpckm"])
def test_decisions_hold_in_the_bootstrap(method):
    decided = fit(hide(TABLE, ["C", "D"]), method, n=4).rename({"new_1": "A", "new_2": "D"})

    boot = decided.bootstrap(5, n_jobs=1, random_state=0)

    assert boot.stability.index.tolist() == ["A", "B", "D"]
    assert (boot.stability > 0.95).all()
    assert boot.n_new_classes[0] >= 0.8
    interval = boot.conf_int().loc[("mean", "A", "x2")]
    assert interval["lower"] - 0.5 < TABLE.query("type in ['A', 'C']")["x2"].mean() < interval["upper"] + 0.5
    assert decided.held_out_accuracy > 0.95


def test_simulated_rows_have_the_users_classes(curated):
    drawn = curated.simulate(800, random_state=0)

    means = drawn.groupby("type", observed=True).mean()
    assert means.idxmax(axis=1).to_dict() == {"A": "x0", "B": "x1", "Cee": "x2", "D": "x3"}


def test_a_methods_own_parameters_keep_a_line_for_each_fitted_class():
    res = fit(hide(TABLE, ["C", "D"]), "gaussian", n=4)

    merged = res.rename({"new_1": "A", "new_2": "D"})

    assert merged.means.index.tolist() == list(merged.covariances) == ["A", "B", "A (2)", "D"]
    np.testing.assert_array_equal(merged.means, res.means)


def test_curated_results_pickle_and_plot(curated):
    again = pickle.loads(pickle.dumps(curated))

    assert again.predict(TABLE).equals(curated.predict(TABLE))
    assert {"Cee", "D"} <= {label.get_text() for label in again.plot("relevance").get_yticklabels()}


def test_names_and_merges_hold_for_partitions(curated):
    dd = pytest.importorskip("dask.dataframe")
    parts = dd.from_pandas(hide(TABLE, ["C", "D"]).reset_index(drop=True), npartitions=3)

    named = fit(parts).rename({"new_1": "C"}).rename({"new_2": "A"})

    assert text(named.classification.compute()).tolist() == TABLE["type"].replace("D", "A").tolist()
    assert named.summary().tables[0].frame["Assigned"].tolist() == [150, 80, 70]
    assert text(curated.predict(parts, reject=False).compute()).tolist() == TABLE["type"].replace("C", "Cee").tolist()
    with pytest.raises(OptionError, match="cannot save them, split, update"):
        named.split("A")
