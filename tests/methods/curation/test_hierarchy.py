"""Labels at mixed depth."""

import numpy as np
import pandas as pd
import pytest
from curation_data import FAMILIES, METHODS, PARENT, assert_coherent, cells, fit, hide, mix_depths, text

import ssmbc
from ssmbc.exceptions import LabelError, OptionError

TABLE = cells()
TYPE = TABLE["type"]
CLOSE = cells((200,) * 4, shift=2.0)


@pytest.fixture(scope="module")
def close():
    return fit(mix_depths(CLOSE), hierarchy=FAMILIES)


@pytest.mark.parametrize("method", METHODS)
def test_a_new_type_says_under_which_parent_it_lies(method):
    res = fit(mix_depths(TABLE, ["D"]), method, n=4, hierarchy=FAMILIES)

    assert text(res.classification).tolist() == TYPE.replace("D", "new_1").tolist()
    assert res.candidates.at["new_1", "parent"] == "CD"
    assert "under CD" in res.findings[0] or method == "gaussian"
    assert_coherent(res)


@pytest.mark.parametrize("method", METHODS)
def test_a_row_stays_under_its_label(method):
    mixed = mix_depths(CLOSE)

    res = fit(mixed, method, n=4, hierarchy=FAMILIES)

    is_coarse = mixed["type"].isin(["AB", "CD"])
    assert text(res.classification).map(PARENT)[is_coarse].tolist() == mixed["type"][is_coarse].tolist()
    assert res.to_frame()["labeled"].equals(mixed["type"].notna())


def test_a_parents_label_shares_the_probability_among_its_children(close):
    is_ab = mix_depths(CLOSE)["type"] == "AB"

    from_features = close.predict_proba(CLOSE).loc[is_ab, ["A", "B"]]

    np.testing.assert_allclose(close.posterior["A"][is_ab], from_features["A"] / from_features.sum(axis=1), atol=1e-3)


@pytest.mark.parametrize("level", [0.6, 0.95, 1.0])
def test_the_deepest_name_with_a_probability_is_that_of_a_walk_up_the_tree(close, level):
    def walk(row):
        options = [[name] for name in "ABCD"] + [["A", "B"], ["C", "D"]]
        return next(("".join(names) for names in options if row[names].sum() >= level - 1e-9), "all")

    found = text(close.classification_at(level))

    assert found.tolist() == close.posterior.apply(walk, axis=1).tolist()
    assert {"A", "AB", "all"} <= set(found)


def test_without_a_hierarchy_a_doubtful_row_is_unknown():
    res = fit(hide(CLOSE))

    expected = text(res.classification).where(res.posterior.max(axis=1) >= 0.9, "unknown")
    assert text(res.classification_at(0.9)).tolist() == expected.tolist()
    assert "parent" not in res.candidates
    with pytest.raises(OptionError, match="probability=95"):
        res.classification_at(95)


def test_a_new_type_that_no_label_places_has_no_parent():
    mixed = mix_depths(TABLE, ["D"])
    mixed.loc[TYPE == "D", "type"] = None
    mixed.loc["cell299", "type"] = "AB"

    res = fit(mixed, hierarchy=FAMILIES)

    assert res.new_classes == ["new_1"]
    assert pd.isna(res.candidates.at["new_1", "parent"])


def test_two_new_types_are_found_under_a_parent_with_no_known_one():
    res = fit(mix_depths(TABLE, ["C", "D"]), hierarchy=FAMILIES)

    assert text(res.classification).tolist() == TYPE.replace({"C": "new_1", "D": "new_2"}).tolist()
    assert res.candidates["parent"][["new_1", "new_2"]].tolist() == ["CD", "CD"]


def test_a_parent_whose_rows_no_test_finds_still_gets_a_class(tmp_path):
    table = cells((100, 100, 100), shift=1.5)
    mixed = mix_depths(table, ["C"], fraction=0.05, coarse=0.1)

    res = fit(mixed, hierarchy=FAMILIES)
    res.save(tmp_path / "fit.ssmbc")

    assert (res.classification[mixed["type"] == "CD"] == "new_1").all()
    assert res.candidates.at["new_1", "parent"] == "CD"
    assert np.isnan(res.candidates.at["new_1", "p_value"])
    assert res.update({}).new_classes == ["new_1"]
    assert res.bootstrap(3, n_jobs=1, random_state=0).stability.index.tolist() == ["A", "B", "new_1"]
    assert str(ssmbc.load(tmp_path / "fit.ssmbc").summary()) == str(res.summary())
    assert_coherent(res)


def test_a_parents_label_that_the_features_contradict_is_doubted():
    mixed = mix_depths(TABLE)
    mixed.loc["cell0", "type"] = "CD"

    doubted = fit(mixed, hierarchy=FAMILIES).doubtful_labels()

    assert doubted[["label", "suggested"]].T.to_dict("list") == {"cell0": ["CD", "A"]}


def test_rows_that_have_only_a_parents_label_are_suggested():
    mixed = mix_depths(TABLE, ["D"], coarse=1.0)

    suggested = fit(mixed, hierarchy=FAMILIES).suggest_labels(5)

    assert len(suggested) == 5
    assert mixed["type"][suggested.index].isin(["AB", "CD"]).all()


def test_the_hierarchy_lasts_through_decisions_updates_and_files(tmp_path):
    res = fit(mix_depths(TABLE, ["D"]), hierarchy=FAMILIES).rename({"new_1": "Dee", "A": "Ay"})
    res.save(tmp_path / "fit.ssmbc")

    updated = ssmbc.load(tmp_path / "fit.ssmbc").update({"cell1": "CD"})

    assert updated.classification["cell1"] in ("C", "Dee")
    expected = TYPE.replace({"A": "Ay", "D": "Dee"}).drop("cell1")
    assert text(updated.classification).drop("cell1").tolist() == expected.tolist()
    assert text(updated.annotate(TABLE).classification_at(0.9)).drop("cell1").tolist() == expected.tolist()


def test_a_merge_across_parents_overrules_no_label():
    merged = fit(mix_depths(TABLE), hierarchy=FAMILIES).rename({"C": "A"})

    assert text(merged.update({}).classification).tolist() == TYPE.replace("C", "A").tolist()


def test_all_of_a_parents_classes_can_take_its_name():
    res = fit(mix_depths(TABLE), hierarchy=FAMILIES)

    updated = res.rename({"C": "CD", "D": "CD"}).update({"cell299": "D"})

    with pytest.raises(OptionError, match="'CD' is the parent of the class 'D'"):
        res.rename({"C": "CD"})
    assert text(updated.classification).tolist() == TYPE.replace({"C": "CD", "D": "CD"}).tolist()


@pytest.mark.parametrize(
    "hierarchy",
    [
        {"all": {"AB": ["A", "B"], "CD": {"C": [], "D": None}}},
        {"all": ("AB", "CD"), "AB ": {"A", "B"}, "CD": pd.Series(["C", "D", "C", "E"])},
    ],
    ids=["nested", "any collection"],
)
def test_a_tree_can_be_written_in_several_ways(close, hierarchy):
    res = fit(mix_depths(CLOSE), hierarchy=hierarchy)

    assert text(res.classification_at(0.95)).equals(text(close.classification_at(0.95)))


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ({"A": "A"}, "circle, with 'A' under 'A'"),
        ({"P": ["Q"], "Q": ["R"], "R": ["P", "A"]}, "circle"),
        ({"P": ["A"], "Q": ["A"]}, "'A' has two parents, 'P' and 'Q'"),
        ({"AB": ["a", "B"]}, "'A' and 'a'"),
        ({"AB": [["A", "B"]]}, "no name"),
        (["A", "B"], "must map each parent"),
    ],
)
def test_a_hierarchy_that_is_no_tree_of_names_is_refused(hierarchy, message):
    with pytest.raises((OptionError, LabelError), match=message):
        fit(mix_depths(TABLE), hierarchy=hierarchy)


def test_without_a_hierarchy_the_findings_name_the_option(close):
    assert (
        "The rows labeled AB are spread over" in (found := " ".join(fit(mix_depths(TABLE)).findings))
        or "labeled AB over" in found
    )
    assert "hierarchy={" in found
    assert "hierarchy" not in " ".join([*close.findings, *fit(hide(CLOSE)).findings])
