import numpy as np
import pytest

from ssmbc._describe.spread import find_spread_labels
from ssmbc._report.spread import describe_spread

CORNERS = 6.0 * np.eye(4)
CHILDREN = {0: [60, 0, 0, 0], 1: [0, 60, 0, 0], 2: [0, 0, 60, 0], 3: [0, 0, 0, 60]}


def draw(counts, seed=0, centers=CORNERS, sd=1):
    """Points and codes, from the number of rows that each code has around each center."""
    around = np.concatenate([np.repeat(np.arange(len(centers)), row) for row in counts.values()])
    codes = np.repeat(list(counts), [sum(row) for row in counts.values()])
    return np.random.default_rng(seed).normal(centers[around], sd), codes


def find(points, codes):
    return find_spread_labels(points, np.ones(points.shape[1]), codes)


@pytest.mark.parametrize("seed", range(3))
def test_a_parent_is_found_with_its_largest_child_first(seed):
    assert find(*draw(CHILDREN | {7: [25, 0, 70, 0], -1: [50] * 4}, seed)) == {7: [2, 0]}


def test_a_grandparent_is_given_the_parent_and_not_its_children():
    found = find(*draw(CHILDREN | {4: [40, 40, 40, 0], 5: [60, 30, 0, 0]}))

    assert found == {5: [0, 1], 4: [5, 2]}


def test_equal_rows_in_the_order_of_their_labels():
    assert find(*draw(CHILDREN | {4: [70, 30, 0, 0]}, sd=0)) == {4: [0, 1]}


def test_a_long_tables_sample_keeps_a_rare_parent():
    counts = {code: 100 * np.array(row) for code, row in CHILDREN.items()}

    assert find(*draw(counts | {4: [20, 10, 0, 0]})) == {4: [0, 1]}


def test_directions_that_part_no_classes_are_ignored():
    points, codes = draw(CHILDREN | {4: [70, 30, 0, 0]})
    noise = np.random.default_rng(1).normal(scale=20, size=(len(points), 10))

    assert find_spread_labels(np.hstack([points, noise]), np.repeat([1, -1e-17], [4, 10]), codes) == {4: [0, 1]}


@pytest.mark.parametrize("seed", range(3))
def test_a_class_between_two_others_is_not_their_parent(seed):
    assert find(*draw(CHILDREN, seed, centers=np.array([[0.0], [2], [4], [6]]))) == {}


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param(CHILDREN, id="ordinary labels"),
        pytest.param({code: [20] * 4 for code in range(4)}, id="labels at random"),
        pytest.param(CHILDREN | {4: [60, 0, 0, 0], 5: [60, 0, 0, 0]}, id="three names for a class"),
        pytest.param(CHILDREN | {0: [60, 3, 3, 0]}, id="some wrong labels"),
        pytest.param(CHILDREN | {4: [3, 3, 0, 0]}, id="too few rows"),
        pytest.param({0: [60, 0, 0, 0], 1: [60, 60, 0, 0]}, id="two labels"),
        pytest.param(dict(enumerate(np.eye(4, dtype=int))), id="one row each"),
        pytest.param({-1: [20] * 4}, id="no label"),
    ],
)
def test_nothing_is_found(counts):
    assert find(*draw(counts)) == {}


def test_no_spread_label_gives_no_paragraph():
    assert describe_spread({}) == []


def test_the_paragraph_names_the_option():
    assert describe_spread({"MGE": ["Pvalb", "Sst"]}) == [
        "The rows labeled MGE are spread over Pvalb and Sst. "
        "If that label is their parent, say so with hierarchy={'MGE': ['Pvalb', 'Sst']}."
    ]
    assert describe_spread({1: [2, 3, 4], 5: [1, 6]}) == [
        "The rows labeled 1 are spread over 2, 3 and 4; those labeled 5 over 1 and 6. "
        "If those labels are their parents, say so with hierarchy={1: [2, 3, 4], 5: [1, 6]}."
    ]


def test_the_paragraph_stays_short():
    (text,) = describe_spread({f"p{i}": range(50) for i in range(40)})

    assert len(text) < 500
    assert "7 and 42 more" in text
    assert text.endswith("7, ...], ...}.")
