import pandas as pd
import pytest

from ssmbc.exceptions import OptionError
from ssmbc.neurons import assign_parts, relevance_by_part

NAMES = ["a_length", "a_tips", "d_length", "radius"]


def test_the_words_of_a_name_decide_by_default():
    expected = {
        "axon_length": "axon",
        "totalAxonLength": "axon",
        "axon above soma": "axon",
        "dend_tips": "dendrite",
        '"apical" height': "dendrite",
        "d.length": "dendrite",
        "Soma radius": "soma",
        "EMD axon dendrite": "other",
        "taxon": "other",
        "somatostatin": "other",
        7: "other",
    }
    assert assign_parts(expected).to_dict() == expected


@pytest.mark.parametrize(
    "parts",
    [
        {"axon": "a_*", "dendrite": "d_*"},
        {"axon": "^a_", "dendrite": ["d_length"]},
        {"axon": "a_*", "dendrite": "*_*"},
        {"a_length": "axon", "a_tips": "axon", "d_length": "dendrite"},
        pd.Series({"a_length": "axon", "a_tips": "axon", "d_length": "dendrite"}),
    ],
)
def test_mappings_and_patterns(parts):
    assert assign_parts(NAMES, parts).tolist() == ["axon", "axon", "dendrite", "other"]


def test_a_pattern_that_matches_nothing_is_refused():
    with pytest.raises(OptionError, match="Did you mean 'radius'"):
        assign_parts(NAMES, {"soma": "raduis"})


def test_relevance_is_counted_by_part():
    relevance = pd.DataFrame([[1, 0.8, 0.1, 0], [0, 0.79, 0.9, 1]], ["MT", "B"], NAMES)
    counts = relevance_by_part(relevance, {"axon": "a_*", "dendrite": "d_*", "soma": "radius"})
    assert counts.to_dict("index") == {
        "MT": {"axon": 2, "dendrite": 0, "soma": 0},
        "B": {"axon": 0, "dendrite": 1, "soma": 1},
    }
