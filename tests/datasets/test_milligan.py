import numpy as np
import pytest
from scipy import stats

from ssmbc.datasets import make_milligan
from ssmbc.exceptions import OptionError


def boxes(data):
    by_class = data.groupby("class")
    return by_class.min(), by_class.max()


def test_outliers_and_noise_are_added_to_the_table():
    data = make_milligan(100, 2, 3, n_outliers=5, n_noise=2, random_state=0)

    assert list(data) == ["x1", "x2", "noise1", "noise2", "class"]
    assert data["class"].isna().sum() == 5
    assert list(data.index) == list(range(105))
    assert not data["class"][-5:].isna().all()


@pytest.mark.parametrize(
    ("first_share", "sizes"), [(None, [13, 13, 12, 12]), (0.1, [5, 15, 15, 15]), (0.6, [30, 7, 7, 6])]
)
def test_class_sizes_follow_the_density_level(first_share, sizes):
    data = make_milligan(50, 4, 4, first_share=first_share, random_state=0)

    assert data["class"].value_counts().sort_index().tolist() == sizes


@pytest.mark.parametrize("seed", range(5))
def test_boxes_stand_apart_on_the_first_feature(seed):
    low, high = boxes(make_milligan(20_000, 3, 4, random_state=seed))
    sides = (high - low).to_numpy()
    gaps = (low["x1"].to_numpy()[1:] - high["x1"].to_numpy()[:-1]) / ((sides[1:, 0] + sides[:-1, 0]) / 3)

    assert ((sides > 9.9) & (sides < 40)).all()
    assert ((gaps > 0.25) & (gaps < 0.76)).all()
    assert high[["x2", "x3"]].max(axis=None) <= max(0.67 * high["x1"].max(), 40)


def test_a_class_is_normal_and_cut_off_at_one_and_a_half_sd():
    x = make_milligan(20_000, 2, 1, random_state=0)["x2"]
    standardized = 3 * (x - x.min()) / (x.max() - x.min()) - 1.5

    assert stats.kstest(standardized, stats.truncnorm(-1.5, 1.5).cdf).pvalue > 0.01


def test_outliers_lie_in_no_box():
    data = make_milligan(3000, 1, 3, n_outliers=500, random_state=0)
    low, high = boxes(data)
    outliers = data.loc[data["class"].isna(), ["x1"]].to_numpy()

    assert not ((outliers >= low["x1"].to_numpy()) & (outliers <= high["x1"].to_numpy())).any()


def test_noise_spans_the_first_feature_in_every_class():
    data = make_milligan(9000, 2, 3, n_noise=1, random_state=0)
    low, high = boxes(data)

    np.testing.assert_allclose(low["noise1"], data["x1"].min(), atol=0.5)
    np.testing.assert_allclose(high["noise1"], data["x1"].max(), atol=0.5)


def test_the_seed_fixes_the_table():
    first, again, other = (make_milligan(n_outliers=3, n_noise=1, random_state=seed) for seed in (1, 1, 2))

    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    "options",
    [
        {"n_samples": 2},
        {"n_features": 0},
        {"n_classes": 0},
        {"n_outliers": 0.05},
        {"n_noise": -1},
        {"first_share": 60},
        {"first_share": 0.001},
        {"first_share": 0.99},
        {"first_share": 0.5, "n_classes": 1},
    ],
)
def test_an_impossible_option_is_named(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        make_milligan(**options)
