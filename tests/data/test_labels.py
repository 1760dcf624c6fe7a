import re

import numpy as np
import pandas as pd
import pytest

from ssmbc._data import read_labels, read_model_data
from ssmbc.exceptions import LabelError


def read(values, dtype=None, **options):
    return read_labels(pd.Series(values, dtype=dtype, name="type"), **options)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        *((["b", marker, "a", "b"], object) for marker in (np.nan, None, pd.NA, "", " ", "\xa0", "?", " ? ", -1, "-1")),
        (["b", None, "a", "b "], "string"),
        (["b", None, "a", "b "], "category"),
        ([2, -1, 0, 2], "int8"),
        ([2, None, 0, 2], "Int64"),
        ([2, None, 0, "2"], object),
        ([10, "?", 2, 10], object),
        ([2.0, np.nan, 1.0, 2.0], "float32"),
        ([2.5, -1.0, 1.0, 2.5], "Float64"),
        ([True, None, False, True], "boolean"),
        ([True, np.nan, False, True], object),
    ],
)
def test_every_way_of_writing_labels_gives_the_same_codes(values, dtype):
    labels = read(values, dtype)

    assert labels.codes.tolist() == [1, -1, 0, 1]
    assert labels.codes.dtype == np.int64
    assert labels.classes == [values[2], values[0]]
    assert [type(name) for name in labels.classes] == [type(values[2]), type(values[0])]
    assert sum(labels.unlabeled_counts.values()) == 1


def test_each_marker_is_counted():
    assert read(["a", "?", "?", None, "", "b"]).unlabeled_counts == {"missing": 2, "'?'": 2}
    assert read(["a", "?", "tbd"], unlabeled=["tbd", "x", None]).unlabeled_counts == {"'tbd'": 1, "'x'": 0}


def test_a_categorical_keeps_its_order_and_loses_unused_levels():
    assert read(pd.Categorical(["a", "z"], categories=["z", "unused", "a"])).classes == ["z", "a"]


def test_labels_that_differ_in_case_are_refused_unless_categorical():
    with pytest.raises(LabelError, match="'MC' and 'mc'"):
        read(["MC", "mc", "LBC"])
    with pytest.raises(LabelError, match="'Unknown' and 'unknown'"):
        read(["MC", "Unknown"], unlabeled="unknown")
    assert read(["hid", "hId"], "category").classes == ["hId", "hid"]


@pytest.mark.parametrize("slip", ["MC.", "M C", "M\xa0C", "MC\u200b", "\uff2d\uff23"])
def test_a_slip_of_the_keyboard_makes_no_second_class(slip):
    with pytest.raises(LabelError, match="differ only in"):
        read(["MC", slip, "LBC"])


@pytest.mark.parametrize("knockout", ["-/-", "- / -", "\N{MINUS SIGN}/\N{MINUS SIGN}"])
@pytest.mark.parametrize("others", [["+/+", "+/-"], ["wild type"]])
def test_a_genotype_is_a_class(knockout, others):
    assert set(read([knockout, *others, None] * 3).classes) == {knockout, *others}


def test_signs_that_carry_meaning_tell_classes_apart():
    assert len(read(["CD4+", "CD4-", "CD4", "2/3", "23", "2.3"] * 3).classes) == 6


@pytest.mark.parametrize("values", [[-1, 0, 2, None], [-1, -2, 3], [-1, 1, 1], [-1.0, 1.0], ["-1", "+1"]])
def test_an_ambiguous_minus_one_needs_a_decision(values):
    with pytest.raises(LabelError, match=r"unlabeled=\['?-1'?\] if .* unlabeled=\[\] if"):
        read(values)

    assert read(values, unlabeled=[]).codes[0] >= 0
    assert read(values, unlabeled=[-1]).codes[0] == -1
    assert read(values, unlabeled=-1).codes[0] == -1


@pytest.mark.parametrize(
    "word",
    ["UNKNOWN", "Un-assigned", "not determined", "None", "null", "#N/A", "<NA>", "n.d.", "--", "—", "??", "./.", -999],
)
def test_what_people_type_for_no_label_needs_a_decision(word):
    with pytest.raises(LabelError, match=re.escape(f"unlabeled=[{word!r}] if it means unlabeled, or unlabeled=[] if")):
        read([1, word, 2, None], object)

    assert read([1, word, 2], object, unlabeled=[word]).codes.tolist() == [0, -1, 1]
    assert word in read([1, word, 2], object, unlabeled=[]).classes


@pytest.mark.parametrize("values", [["other", "mixed", "unripe"], ["+", "-"], ["Na+", "K+"], [1, 9], [98, 99, 100]])
def test_words_and_numbers_that_name_classes_pass(values):
    assert len(read(values * 3).classes) == len(values)


def test_missing_labels_turned_into_text_are_no_silent_class():
    with pytest.raises(LabelError, match=r"unlabeled=\['nan'\]"):
        read(np.array(["a", np.nan, "b"]).astype(str))


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).normal(size=5000),
        np.random.default_rng(0).normal(size=500).round(1) + 9,
        np.random.default_rng(0).integers(20, 70, size=150),
        [0.13, 0.52, 0.77, 1.9, 2.4, 3.3] + [np.nan] * 100,
        [f"cell {row}" for row in range(40)],
        [f"cell {row}" for row in range(80)] + [None] * 800,
    ],
)
def test_measurements_and_identifiers_are_no_classes(values):
    with pytest.raises(LabelError, match="'type' is not a class column"):
        read(values)


@pytest.mark.parametrize(
    ("values", "n_classes"),
    [([*range(30)] + [-1] * 300, 30), ([0.5, 1.5, 2.5] + [None] * 9, 3), ([*range(100)] * 20, 100), ([None] * 5, 0)],
)
def test_few_labels_and_many_classes_are_accepted(values, n_classes):
    assert len(read(values).classes) == n_classes


CELLS = pd.DataFrame({"x": [0.1, 0.7, 0.4, 0.2], "type": ["b", None, None, None]}, index=[*"pqrs"])


def test_votes_are_matched_by_index_and_by_class():
    votes = pd.DataFrame({"a": [1, 5, 0, 9], "none": 0, "b ": [3, 0, np.nan, 9]}, index=["r", "p", "q", "elsewhere"])

    labels = read_model_data("type ~ x", CELLS, label_probabilities=votes).labels

    assert labels.classes == ["b", "a"]
    assert labels.codes.tolist() == [0, -1, -1, -1]
    assert labels.probabilities.tolist() == [[0, 0], [0, 0], [0.75, 0.25], [0, 0]]


def test_candidate_sets_need_no_label_column_nor_a_unique_index():
    cells = CELLS.set_axis([0] * 4)
    candidates = pd.DataFrame({2: [True, True, False, False], 1: [True, False, True, False]}, index=cells.index)

    labels = read_model_data("~ x", cells, label_probabilities=candidates).labels

    assert labels.classes == [2, 1]
    assert labels.probabilities.tolist() == [[0.5, 0.5], [1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("votes", "message"),
    [
        (np.ones((4, 2)), "must be a DataFrame"),
        (pd.DataFrame({"a": [1] * 4}), "shares no index value"),
        (pd.DataFrame({"a": [1, 1]}, index=["q", "q"]), "duplicates"),
        (pd.DataFrame({"a": [-1]}, index=["q"]), "-1 in row 'q'"),
        (pd.DataFrame({"id": ["cell"]}, index=["q"]), "Column 'id'"),
        (pd.DataFrame({"a": [1], "a ": [1]}, index=["q"]), "different class"),
        (pd.DataFrame({"B": [1]}, index=["q"]), "'B' and 'b'"),
    ],
)
def test_faulty_probabilities_are_explained(votes, message):
    with pytest.raises(LabelError, match=message):
        read_model_data("type ~ x", CELLS, label_probabilities=votes)
