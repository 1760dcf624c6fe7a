from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sklearn_metrics

from ssmbc.exceptions import InputError, LabelError
from ssmbc.metrics import external_indices, pair_counts

TRUTH = np.array([0, 0, 0, 0, 0, 1, 1, 1, 2, 2])
FOUND = np.array([0, 0, 0, 1, 1, 1, 2, 2, 0, 3])
WORKED_EXAMPLE = {
    "adjusted_rand": 0.212500,
    "hamann": 0.377778,
    "czekanowski": 0.416667,
    "kulczynski": 0.428571,
    "mcconnaughey": -0.142857,
    "peirce": 0.242857,
    "wallace1": 0.357143,
    "wallace2": 0.500000,
    "gamma": 0.218092,
    "sokal1": 0.609677,
    "fager": 0.288947,
    "sokal2": 0.151515,
    "sokal3": 0.333553,
    "gower": 0.815789,
    "roger": 0.525424,
    "kruskal": 0.485714,
    "pearson": 0.000559579,
    "rand": 0.688889,
    "jaccard": 0.263158,
    "folkes": 0.422577,
    "russel": 0.111111,
}


def test_the_worked_example_has_its_21_values_in_order():
    indices = external_indices(TRUTH, FOUND)

    assert pair_counts(TRUTH, FOUND) == (5, 9, 5, 26)
    assert list(indices.index) == list(WORKED_EXAMPLE)
    assert indices.to_dict() == pytest.approx(WORKED_EXAMPLE, rel=5e-6)


def test_only_four_indices_depend_on_the_order_of_the_arguments():
    swapped = {"peirce": 0.195853, "wallace1": 0.5, "wallace2": 0.357143, "fager": 0.264463}

    assert external_indices(FOUND, TRUTH).to_dict() == pytest.approx(WORKED_EXAMPLE | swapped, rel=5e-6)


@pytest.mark.parametrize(("n_classes", "n_clusters"), [(2, 2), (4, 7), (3, 60), (50, 60)])
def test_counts_and_indices_match_enumeration_and_scikit_learn(n_classes, n_clusters):
    rng = np.random.default_rng(n_clusters)
    truth, found = rng.integers(n_classes, size=90), rng.integers(n_clusters, size=90)
    i, j = np.triu_indices(90, k=1)
    same_class, same_cluster = truth[i] == truth[j], found[i] == found[j]

    counts, indices = pair_counts(truth, found), external_indices(truth, found)

    assert counts.together_in_both == np.sum(same_class & same_cluster)
    assert counts.together_in_truth_only == np.sum(same_class & ~same_cluster)
    assert counts.together_in_found_only == np.sum(~same_class & same_cluster)
    assert counts.apart_in_both == np.sum(~same_class & ~same_cluster)
    assert indices["gamma"] == pytest.approx(np.corrcoef(same_class, same_cluster)[0, 1])
    assert indices["adjusted_rand"] == pytest.approx(sklearn_metrics.adjusted_rand_score(truth, found))
    assert indices["rand"] == pytest.approx(sklearn_metrics.rand_score(truth, found))
    assert indices["folkes"] == pytest.approx(sklearn_metrics.fowlkes_mallows_score(truth, found))


@pytest.mark.parametrize("n_rows", [471, 46_342, 110_219, 10_000_000])
def test_nothing_overflows(n_rows):
    half, third = n_rows // 2, n_rows // 3
    truth, found = np.arange(n_rows) < half, np.arange(n_rows) < third
    cells = [third, half - third, n_rows - half]
    a = sum(size * (size - 1) // 2 for size in cells)
    b, c, d = cells[0] * cells[1], cells[1] * cells[2], cells[0] * cells[2]

    assert pair_counts(truth, found) == (a, b, c, d)
    pearson = Fraction(a * d - b * c, (a + b) * (a + c) * (b + d) * (c + d))
    assert external_indices(truth, found)["pearson"] == float(pearson)


def test_a_cluster_for_each_row_needs_no_square_table():
    rows = np.arange(300_000)

    assert pair_counts(rows, rows // 2)[:3] == (0, 0, 150_000)


@pytest.mark.parametrize("labels", [[7] * 6, list(range(6)), [0, 0, 1, 1, 1, 2]])
def test_identical_partitions_score_one(labels):
    assert (external_indices(labels, labels).drop(["fager", "pearson", "russel"]) == 1).all()


def test_one_cluster_against_singletons_scores_the_worst_defined_values():
    indices = external_indices([0] * 4, range(4))

    assert indices[indices != 0].to_dict() == {"hamann": -1, "mcconnaughey": -1, "fager": -0.5 / np.sqrt(6)}
    assert external_indices(range(4), [0] * 4)["fager"] == 0


@pytest.mark.parametrize(
    "truth",
    [
        TRUTH.astype(np.uint8),
        TRUTH - 1,
        TRUTH / 2,
        TRUTH + 2**62,
        TRUTH * 400,
        TRUTH * 10**9,
        TRUTH.astype(np.uint64) + (2**63 - 1),
        np.repeat(TRUTH, 2)[::2],
        TRUTH.astype(">i4"),
        TRUTH.astype(np.float16),
        TRUTH.astype(str),
        TRUTH.astype(bytes),
        TRUTH[:, None],
        TRUTH.astype("datetime64[D]"),
        pd.DataFrame({"type": TRUTH}),
        pd.Series(TRUTH, dtype="Int64", index=list("abcdefghij")),
        pd.Categorical(TRUTH, categories=[5, 2, 1, 0]),
        pd.Categorical(["MC"] * 4 + ["MC "] + ["mc"] * 3 + ["nan"] * 2),
        ["MC", "MC ", " MC", "MC", "MC", 1, 1, 1.0, "1", "1"],
        [("a", label) for label in TRUTH],
    ],
)
def test_labels_of_any_type_give_the_same_counts(truth):
    assert pair_counts(truth, FOUND) == (5, 9, 5, 26)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, "", " ", "?"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_missing_label_is_refused_by_row(missing, dtype):
    found = pd.Series(["a", missing, "b"], index=["x", "y", "z"], dtype=dtype)

    with pytest.raises(LabelError, match=r"found has no label .* row 'y'"):
        pair_counts([0, 0, 1], found)


@pytest.mark.parametrize(
    ("truth", "found", "message"),
    [
        ([0, 1], [0, 1, 1], "truth has 2 rows, but found has 3"),
        ([0], [0], "at least 2 rows"),
        ([], [], "at least 2 rows"),
        (np.eye(2), [0, 1], r"shape \(2, 2\)"),
        ([[0, 1], [1, 0]], [0, 1], "a list in each row"),
        ("type", [0, 1], "truth is a str"),
        (np.ma.masked_equal([0, 9], 9), [0, 1], "no label"),
        (pd.Series(TRUTH), pd.Series(FOUND)[::-1], r"found\.loc\[truth\.index\]"),
    ],
)
def test_what_is_not_two_partitions_of_the_same_rows_is_refused(truth, found, message):
    with pytest.raises(InputError, match=message):
        pair_counts(truth, found)
