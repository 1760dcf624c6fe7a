"""Fitting again with further labels."""

import numpy as np
import pandas as pd
import pytest
from curation_data import METHODS, assert_coherent, cells, fit, hide, text

import ssmbc
from ssmbc.exceptions import FileError, LabelError, OptionError

TABLE = cells()
TYPE = TABLE["type"]
PARTLY = hide(TABLE, ["C", "D"])
FREE = TYPE[PARTLY["type"].isna()]


@pytest.fixture(scope="module")
def res():
    return fit(PARTLY)


@pytest.mark.parametrize("method", METHODS)
def test_a_new_class_takes_its_rows_label_and_the_other_keeps_its_name(method):
    first = fit(PARTLY, method, n=4)

    second = first.update(TYPE[TYPE == "C"][:3])

    assert second.classes == ["A", "B", "C", "new_2"]
    assert text(second.classification).tolist() == TYPE.replace("D", "new_2").tolist()
    assert second.to_frame()["labeled"].sum() == PARTLY["type"].count() + 3
    assert first.new_classes == ["new_1", "new_2"]
    assert_coherent(second)


def test_a_class_that_takes_a_label_is_held_at_the_other_classes_rate():
    types = pd.Series(np.repeat(list("ABC"), [200, 200, 400]))
    X = np.random.default_rng(0).normal(size=(800, 4)) + 8 * (types.to_numpy()[:, None] == list("ABCD"))
    first = fit(pd.DataFrame(X).add_prefix("x").assign(type=types.where((types.index % 5 == 0) & (types != "C"))))

    second = first.update(types[-3:])

    assert second.classes == ["A", "B", "C"]
    assert np.bincount(second._fitted_data.labels.codes + 1)[1:] / [200, 200, 400] == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("method", METHODS)
def test_decisions_last_through_several_updates(method):
    res = fit(PARTLY, method, n=4).rename({"new_1": "A", "new_2": "D"})

    for start in range(3):
        res = res.update(FREE[FREE == "B"][start::20])

    assert res.classes == ["A", "B", "D"]
    assert text(res.classification).tolist() == TYPE.replace("C", "A").tolist()
    assert "merged A, new_1 into A" in " ".join(res.findings)
    assert_coherent(res)


def test_a_split_lasts_and_its_labels_mean_either_part():
    lumped = hide(TABLE.replace({"type": {"D": "C"}}))
    parted = fit(lumped, n_classes=3).split("C")

    updated = parted.update({"cell299": "C", "cell200": "C_1"})

    assert text(updated.classification).tolist() == TYPE.replace({"C": "C_1", "D": "C_2"}).tolist()
    assert_coherent(updated)


def test_pseudo_labels_make_no_row_certain():
    table = cells(shift=3.0, sizes=(200, 200, 200))
    named = fit(hide(table, ["C"])).rename({"new_1": "C"})

    updated = named.update({})

    free = hide(table, ["C"])["type"].isna()
    assert (updated.uncertainty[free] > 1e-9).all()
    assert (updated.classification == updated.predict(table, reject=False))[free].mean() > 0.99
    assert "stood in for labels" in " ".join(updated.findings)
    assert updated.summary().tables[0].frame["Labeled"].tolist() == [50, 50, 0]


def test_later_labels_can_take_rows_from_a_class_that_was_named_too_soon(res):
    hasty = res.rename({"new_1": "C", "new_2": "C"})
    blind = fit(TABLE.assign(type=None), n_classes=1).rename({"new_1": "A"})

    assert text(hasty.update(TYPE[TYPE == "D"][:3]).classification).tolist() == TYPE.tolist()
    assert (text(blind.update(TYPE[TYPE != "A"][::10]).classification) == TYPE).mean() > 0.98


def test_a_few_labels_of_another_class_undo_no_decision(res):
    decided, labels = res.rename({"new_1": "A", "new_2": "D"}), pd.Series("B", ["cell170", "cell171", "cell299"])

    updated = decided.update(labels)

    expected = text(decided.classification).mask(TABLE.index.isin(labels.index), "B")
    assert text(updated.classification).equals(expected)


def test_two_labels_of_a_known_class_give_it_a_new_one_but_strays_do_not():
    table = cells((400, 400, 200))
    partly = hide(table, ["C"], 0.1)
    res, typical = fit(partly), ["cell800", "cell801", "cell802"]
    strays = pd.concat([table["type"][:400:2], pd.Series("A", typical[:2])])

    assert res.update(pd.Series("A", typical)).classes == ["A", "B"]
    assert res.update(strays).classes == ["A", "B", "new_1"]


def test_a_name_is_never_given_to_another_group():
    table = cells((90, 80, 70, 60))
    res = fit(hide(table, ["C", "D"]), max_new_classes=1)
    found = table["type"][res.classification == "new_1"].mode()[0]

    assert res.rename({"new_1": found}).update({}).new_classes == ["new_2"]


def test_a_label_corrects_the_earlier_one_and_a_missing_value_does_not(res):
    first, second = PARTLY.index[PARTLY["type"] == "A"][:2]

    updated = res.update(pd.Series(["B", None], [first, second]))

    assert updated.classification[[first, second]].tolist() == ["B", "A"]
    assert updated.doubtful_labels().index.tolist() == [first]
    assert updated.to_frame()["labeled"].equals(res.to_frame()["labeled"])


def test_a_former_name_means_the_present_one(res):
    updated = res.rename({"A": "X", "B": "X"}).rename({"X": "Y"}).update(FREE[FREE == "B"][:3])

    assert updated.classes == ["Y", "new_1", "new_2"]
    assert text(updated.classification).equals(text(res.classification).replace({"A": "Y", "B": "Y"}))


def test_a_name_that_was_corrected_is_free_for_another_class(res):
    updated = res.rename({"new_1": "D"}).rename({"D": "C"}).update(TYPE[250:270])

    assert text(updated.classification).tolist() == TYPE.tolist()


def test_a_merge_by_labels_is_listed_and_so_is_a_class_that_they_empty(res):
    merged = res.update({"cell200": "A", "cell201": "A", "cell202": "A"})
    emptied = res.rename({"new_1": "C"}).update(pd.Series("X", TYPE.index[TYPE == "C"]))

    assert "merged A, new_1 into A" in " ".join(merged.findings)
    assert "no row to C" in " ".join(emptied.findings)


def test_pseudo_labels_alone_are_no_random_sample():
    updated = fit(TABLE.assign(type=None)).rename({"new_1": "A"}).update({})

    assert not updated.labels_are_random
    assert "random sample" not in " ".join(updated.findings)


def test_a_saved_fit_whose_seed_was_a_generator_takes_a_label_of_any_kind(tmp_path):
    fit(PARTLY, random_state=np.random.default_rng(0)).save(tmp_path / "fit.ssmbc")

    updated = ssmbc.load(tmp_path / "fit.ssmbc").update(pd.Series([("D", 1)], ["cell260"]))

    assert updated.classification[240:].tolist() == [("D", 1)] * 60


def test_a_label_of_weight_0_is_not_held_out():
    table = hide(TABLE, ["D"]).assign(w=np.arange(len(TABLE)) != 299)
    table.loc[["cell298", "cell299"], "type"] = "D"

    assert fit(table.astype({"w": float}), weights="w").held_out_confusion.loc["D"].sum() == 0


def test_a_class_that_only_its_pseudo_labels_make_large_is_not_saved_without_the_rows(tmp_path):
    parted = fit(hide(cells((50, 45, 40, 35), seed=49)), "mpckm").split("D", 4)

    updated = parted.update({"cell0": "D_4"})

    assert updated.classification.value_counts()["D_4"] < 3 <= np.count_nonzero(updated.estimator.labels_ == 6)
    with pytest.raises(FileError, match="the class 'D_4'"):
        updated.save(tmp_path / "fit.ssmbc", rows=False)


def test_a_class_that_one_label_has_named_is_not_found_again_under_another_name(data_dir):
    table = pd.read_csv(data_dir / "suite" / "segment.csv.gz").sample(700, random_state=0)
    truth = table.pop("class").astype(str)
    res = fit(table.assign(type=ssmbc.hide_labels(truth, 0.2, [truth[917]], random_state=1))).update(truth[[917]])

    for _ in range(3):
        res = res.update({})
        assert (res.classification[truth == truth[917]] == truth[917]).mean() > 0.9


def test_the_order_of_the_rows_plays_no_part():
    table = hide(cells(shift=3.0, sizes=(150, 150, 150)), ["C"])

    first, second = (
        fit(rows).rename({"new_1": "C"}).update({}) for rows in (table, table.sample(frac=1, random_state=0))
    )

    pd.testing.assert_frame_equal(first.posterior, second.posterior.loc[table.index], atol=1e-4)


def test_labels_are_read_as_the_fit_read_them():
    numbers = TYPE.map({"A": 1, "B": 2, "C": 3, "D": 4})
    res = fit(TABLE.assign(type=numbers.where(PARTLY["type"].notna(), 0)), unlabeled=0)

    updated = res.update(pd.Series([3.0, "3", 0, " 2", np.nan], ["cell170", "cell171", "cell299", "cell91", "cell298"]))

    assert updated.classes == [1, 2, 3, "new_2"]


def test_many_distinct_labels_in_a_few_rows_are_classes():
    table = cells((40,) * 6)

    updated = fit(table.assign(type=None)).update(table["type"][::40])

    assert updated.classes == list("ABCDEF")
    assert (text(updated.classification) == table["type"]).all()


def test_groups_weights_covariates_and_uncertain_labels_stay():
    lab = np.arange(len(TABLE)) % 2
    table = hide(TABLE, ["C"]).assign(
        lab=lab, x5=TABLE["x5"] + 10 * lab, animal=np.arange(len(TABLE)) % 15, w=1.0 + lab
    )
    votes = pd.DataFrame({"A": 1, "B": 1}, table.index[table["type"].isna()][:10])
    res = fit(table, adjust="C(lab)", groups="animal", weights="w", label_probabilities=votes)

    updated = res.rename({"A": "Z"}).update(TYPE[TYPE == "C"][:3])

    assert text(updated.classification).tolist() == TYPE.replace("A", "Z").tolist()
    assert updated.adjustment["x5"].item() == pytest.approx(10, abs=0.5)
    facts = updated.summary().facts
    assert (facts["Groups"], facts["Weights"], facts["Uncertain labels"]) == (15, "1 to 2", 10)


def test_a_long_table_is_updated():
    table = cells((3000, 2500, 1500, 1000))

    updated = fit(hide(table, ["C", "D"], 0.05)).rename({"new_2": "D"}).update(table["type"][5500:5503])

    assert (text(updated.classification) == table["type"]).mean() > 0.999


def test_a_duplicated_index_takes_labels_only_as_a_whole():
    table = PARTLY.set_axis(np.arange(len(TABLE)) // 2)
    res, labels = fit(table), TYPE.where(np.isin(np.arange(len(TABLE)), [170, 171, 172])).set_axis(table.index)

    assert res.update(labels).classes == ["A", "B", "C", "new_2"]
    with pytest.raises(LabelError, match="several rows called 85"):
        res.update(labels.dropna())


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (pd.Series(["C", "C"], ["cell170", "cel171"]), "the row 'cel171', which is not in the data's index"),
        (pd.Series(["C", "C"]), "the row 0, which is not in the data's index. Its first row is 'cell0'"),
        (pd.Series(["C", "D"], ["cell170"] * 2), "the row 'cell170' two classes"),
        (pd.Series({"cell1": "a"}), "'A' and 'a'"),
        (pd.Series({"cell1": "unknown"}), "unlabeled="),
        (["C", "C"], "a Series"),
    ],
)
def test_labels_that_cannot_be_matched_are_refused_by_name(res, labels, message):
    with pytest.raises(LabelError, match=message):
        res.update(labels)


def test_an_annotation_cannot_be_updated(res):
    with pytest.raises(OptionError, match="annotation"):
        res.annotate(TABLE).update({"cell0": "A"})
