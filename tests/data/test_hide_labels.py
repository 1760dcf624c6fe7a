import numpy as np
import pandas as pd
import pytest

from ssmbc import hide_labels
from ssmbc.exceptions import LabelError, OptionError

LABELS = pd.Series(["ab"] * 50 + ["cd"] * 20 + ["ef"] * 2, index=[7] * 72, name="type")


def test_each_class_keeps_its_share_and_at_least_one_row():
    partial = hide_labels(LABELS, 0.2, random_state=0)

    assert partial.value_counts().to_dict() == {"ab": 10, "cd": 4, "ef": 1}
    assert (partial.isna() | (partial == LABELS)).all()
    assert partial.index.equals(LABELS.index)
    assert partial.name == "type"


@pytest.mark.parametrize("hidden", ["cd", ["cd"], np.array(["cd"])])
def test_a_hidden_class_keeps_no_label(hidden):
    assert hide_labels(LABELS, 1, hidden).value_counts().to_dict() == {"ab": 50, "ef": 2}


def test_a_fraction_of_zero_hides_everything():
    assert hide_labels(LABELS, 0).isna().all()


@pytest.mark.parametrize(("labels", "dtype"), [([0, 0, 1, 1], "Int64"), ([True, True, False, False], "boolean")])
def test_integers_and_booleans_keep_their_kind(labels, dtype):
    partial = hide_labels(labels, 0.5, random_state=0)

    assert partial.dtype == dtype
    assert partial.isna().sum() == 2


def test_a_seed_fixes_the_rows():
    first, again, other = (hide_labels(LABELS, 0.5, random_state=seed) for seed in (0, 0, 1))

    assert first.equals(again)
    assert not first.equals(other)


def test_an_unknown_class_and_a_percentage_are_refused():
    with pytest.raises(LabelError, match="'xy'"):
        hide_labels(LABELS, 0.2, ["xy"])
    with pytest.raises(OptionError, match=r"0\.2 for 20%"):
        hide_labels(LABELS, 20)
