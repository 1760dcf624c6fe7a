import numpy as np
import pandas as pd
import pytest

import ssmbc
from ssmbc._describe import suggest
from ssmbc.exceptions import OptionError

FULL = ssmbc.datasets.make_subspace_clusters(200, 8, 4, 3, random_state=0).rename(index="cell{}".format)
DATA = FULL.assign(**{"class": ssmbc.hide_labels(FULL["class"], 0.3, ["c3", "c4"], random_state=0)})


@pytest.fixture(scope="module")
def res():
    return ssmbc.fit("class ~ .", DATA, random_state=0)


def test_each_new_class_is_first_shown_by_a_typical_member(res):
    first = res.suggest_labels(2)
    density = res.score_samples(DATA).groupby(res.classification, observed=True).rank(pct=True)

    assert first["reason"].tolist() == ["typical of new_1", "typical of new_2"]
    assert set(FULL.loc[first.index, "class"]) == {"c3", "c4"}
    assert (density[first.index] > 0.5).all()


def test_suggestions_are_distinct_unlabeled_rows_and_a_shorter_list_starts_a_longer_one(res):
    everything = res.suggest_labels(1000)

    assert sorted(everything.index) == sorted(DATA.index[DATA["class"].isna()])
    assert DATA.index[everything["position"]].equals(everything.index)
    assert everything["class"].tolist() == res.classification[everything.index].tolist()
    for n in (0, 1, 12):
        pd.testing.assert_frame_equal(res.suggest_labels(n), everything[:n], check_dtype=False)


def test_the_choice_is_the_greedy_one():
    rng = np.random.default_rng(0)
    distance, to_label, (weight, appeal) = rng.random((40, 40)), 1 - rng.random(40) / 2, rng.random((2, 40))
    chosen = []

    def cost(rows):
        return weight @ np.column_stack([to_label, distance[:, rows]]).min(axis=1)

    for candidates in (range(3), *[range(40)] * 5):
        chosen.append(max(candidates, key=lambda row: appeal[row] * (cost(chosen) - cost([*chosen, row]))))

    rows, is_from_core = suggest.cover_rows(distance, to_label, weight, appeal, [np.arange(40) < 3], 6)
    assert rows.tolist() == chosen
    assert is_from_core.tolist() == [True] + [False] * 5


def test_a_strand_with_no_label_is_asked_for_however_near_a_labeled_one_it_lies():
    rng = np.random.default_rng(0)
    along, is_inner = np.tile(np.linspace(0, 2 * np.pi, 300, endpoint=False), 2), np.arange(600) < 300
    radius = np.where(is_inner, 1, 1.25) + rng.normal(0, 0.005, 600)
    labels = np.where(is_inner & (np.arange(600) % 30 == 0), "ring", None)
    data = pd.DataFrame({"x": radius * np.cos(along), "y": radius * np.sin(along), "type": labels})
    res = ssmbc.fit("type ~ .", data, "clwc", n_clusters=1, random_state=0)

    assert not is_inner[res.suggest_labels(5)["position"]].any()


def test_rows_between_two_classes_are_favored():
    rng = np.random.default_rng(0)
    truth = pd.Series(np.repeat(["a", "b"], 150))
    data = pd.DataFrame({"x": rng.normal(3.0 * (truth == "b")), "y": rng.normal(size=300)})
    res = ssmbc.fit("type ~ .", data.assign(type=ssmbc.hide_labels(truth, 0.1, random_state=0)), max_new_classes=0)

    found = res.suggest_labels(20)

    assert found["uncertainty"].mean() > 1.5 * res.uncertainty.mean()
    assert found.nlargest(1, "uncertainty")["reason"].item() in ("between a and b", "between b and a")


def test_copies_and_rows_with_votes_are_not_suggested():
    data = pd.concat([DATA] * 2, ignore_index=True)
    votes = pd.DataFrame({"c1": 1, "c2": 1}, data.index[np.tile(FULL["class"] == "c1", 2)])

    found = ssmbc.fit("class ~ .", data, label_probabilities=votes, random_state=0).suggest_labels(60)

    assert (found["position"] % 200).is_unique
    assert not found.index.isin(votes.index).any()


def test_a_long_table_is_sampled_and_can_still_be_listed_whole(res, monkeypatch):
    monkeypatch.setattr(suggest, "MOST_ROWS", 50)

    assert sorted(res.suggest_labels(200).index) == sorted(DATA.index[DATA["class"].isna()])


def test_no_labels_all_labels_and_a_hard_method():
    assert len(ssmbc.fit("~ . - class", FULL, random_state=0).suggest_labels(5)) == 5
    assert ssmbc.fit("class ~ .", FULL, random_state=0).suggest_labels(5).empty
    hard = ssmbc.fit("class ~ .", DATA, "clwc", n_clusters=4, random_state=0)
    assert hard.suggest_labels(1)["reason"].item() == "typical of new_1"
    with pytest.raises(OptionError, match="n=-1"):
        hard.suggest_labels(-1)
