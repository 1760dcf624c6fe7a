from collections import Counter

import numpy as np
import pandas as pd
import pytest

from ssmbc.exceptions import InputError, OptionError
from ssmbc.neurons import consensus, threshold_table, vote_shares

COUNTS = pd.DataFrame(
    {"CB": [6, 3, 0, 5, 0], "LB": [1, 4, 1, 0, 0], "MT": [3, 3, 9, 5, 0]}, index=["a", "b", "c", "tie", "none"]
)


def as_list(labels):
    return labels.astype(object).fillna("").tolist()


@pytest.fixture
def experts():
    """Sixty cells by nine experts, who sometimes give no vote."""
    choices = np.random.default_rng(0).choice(["CB", "LB", "MT", None], (60, 9), p=[0.4, 0.2, 0.3, 0.1])
    return pd.DataFrame(choices, columns=list("ABCDEFGHI"))


def test_the_threshold_is_inclusive_and_a_tie_is_no_label():
    assert as_list(consensus(COUNTS, 6)) == ["CB", "", "MT", "", ""]
    assert as_list(consensus(COUNTS, 4)) == ["CB", "LB", "MT", "", ""]
    assert consensus(COUNTS, 4).index.equals(COUNTS.index)


@pytest.mark.parametrize("merge", [{"B": ["CB", "LB"]}, {"CB": "B", "LB": "B"}])
def test_merged_votes_add_up_before_the_threshold(merge):
    assert as_list(consensus(COUNTS, 7, merge)) == ["B", "B", "MT", "", ""]


def test_one_column_per_expert_matches_counting_by_hand(experts):
    leaders = [Counter(row.dropna()).most_common(1)[0] for _, row in experts.iterrows()]
    assert as_list(consensus(experts, 5)) == [name if count >= 5 else "" for name, count in leaders]


def test_blanks_question_marks_and_stray_spaces_change_nothing(experts):
    messy = experts.assign(A=experts["A"].fillna("?"), B=experts["B"].fillna(" "), C=experts["C"] + " ")
    pd.testing.assert_frame_equal(vote_shares(messy), vote_shares(experts))


def test_numbers_that_could_be_experts_codes_need_a_layout():
    codes = pd.DataFrame(np.tile(np.random.default_rng(0).integers(1, 4, (30, 1)), 5))
    with pytest.raises(InputError, match="layout="):
        consensus(codes, 3)
    assert consensus(codes, 3, layout="experts").tolist() == codes[0].tolist()


def test_threshold_table_counts_what_consensus_keeps(experts):
    table = threshold_table(experts)
    assert table.index.tolist() == [5, 6, 7, 8, 9]
    for threshold, row in table.iterrows():
        labels = consensus(experts, threshold)
        assert row.tolist() == [
            *((labels == name).sum() for name in ("CB", "LB", "MT")),
            60 - labels.count(),
            labels.count(),
        ]


def test_shares_sum_to_one_unless_nobody_voted():
    shares = vote_shares(COUNTS, {"B": ["CB", "LB"]})
    assert shares.loc["a"].to_dict() == {"B": 0.7, "MT": 0.3}
    assert shares.sum(axis=1).tolist() == [1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("votes", "culprit"),
    [
        (COUNTS.reset_index(names="cell"), "'cell' holds text"),
        (COUNTS / 10, "Give counts, not shares"),
        (COUNTS.assign(LB=-1), "'LB' holds -1"),
        (COUNTS.assign(cell_id=[11, 52, 13, 74, 15]), "'cell_id' is named like an identifier"),
        (COUNTS.set_axis(["CB", "CB", "MT"], axis=1), "duplicate"),
        (COUNTS.iloc[:0], "no votes"),
        (COUNTS.to_numpy(), "DataFrame"),
    ],
)
def test_a_table_that_is_not_votes_is_refused(votes, culprit):
    with pytest.raises(InputError, match=culprit):
        consensus(votes, 5)


def test_a_column_of_names_is_not_taken_for_an_expert(experts):
    with pytest.raises(InputError, match="'cell'"):
        consensus(experts.assign(cell=[f"c{row}" for row in range(60)]), 5)


@pytest.mark.parametrize(
    ("threshold", "merge", "culprit"),
    [(0.5, None, "threshold"), (5, {"B": ["CB", "lb"]}, "Did you mean 'LB'"), (5, {"B": ["CB"], "C": ["CB"]}, "both")],
)
def test_a_wrong_option_is_named(threshold, merge, culprit):
    with pytest.raises(OptionError, match=culprit):
        consensus(COUNTS, threshold, merge)


def test_real_votes(data_dir):
    cells = pd.read_csv(data_dir / "neurons" / "gardener_votes.csv", index_col="id")
    votes = cells.filter(like="votes_").rename(columns=lambda name: name.removeprefix("votes_"))
    assert threshold_table(votes, [22, 26])["labeled"].tolist() == [28, 14]
    labels = consensus(votes, 22).dropna()
    assert labels.tolist() == cells.loc[labels.index, "class"].tolist()


def test_a_word_for_no_vote_can_be_named():
    votes = pd.DataFrame({"first": ["B", "unknown"], "second": ["B", "unknown"], "third": ["MT", "MT"]})
    assert vote_shares(votes, unlabeled="unknown")["MT"].tolist() == [1 / 3, 1]
