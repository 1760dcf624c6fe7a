import numpy as np
import pandas as pd
import pytest

import ssmbc
from ssmbc._data import Labels
from ssmbc._methods.common.bootstrap import _quantiles, make_resampler
from ssmbc._methods.common.resample import draw_counts, jaccard_indices, match_classes
from ssmbc.exceptions import OptionError

FULL, IS_RELEVANT = ssmbc.datasets.make_subspace_clusters(240, 10, 4, 2, return_relevance=True, random_state=1)
DATA = FULL.assign(**{"class": ssmbc.hide_labels(FULL["class"], 0.3, ["c3", "c4"], random_state=0)})


@pytest.fixture(scope="module")
def res():
    return ssmbc.fit("class ~ .", DATA, model="diagonal", n_classes=4, random_state=0)


@pytest.fixture(scope="module")
def boot(res):
    return res.bootstrap(120, n_jobs=1, random_state=0)


def test_standard_errors_are_the_textbook_ones_although_the_new_classes_swap_names(res, boot):
    intervals = boot.conf_int()
    textbook = res.params["sd"] / np.sqrt(60)

    assert (intervals.loc["mean", "se"] / textbook).between(0.75, 1.3).all()
    assert (intervals.loc["sd", "se"] / textbook).median() == pytest.approx(0.5**0.5, rel=0.15)
    np.testing.assert_allclose(intervals.loc["proportion", "se"], np.sqrt(0.25 * 0.75 / 240), rtol=0.25)
    assert ((intervals["upper"] - intervals["lower"]) / intervals["se"]).median() == pytest.approx(3.92, rel=0.1)
    assert intervals["estimate"].between(intervals["lower"], intervals["upper"]).all()
    assert (boot.conf_int(0.5)["upper"] < intervals["upper"]).all()


def test_separate_classes_are_stable_and_noise_is_seldom_selected(res, boot):
    true_class = FULL["class"].groupby(res.classification, observed=True).agg(lambda names: names.mode()[0])
    is_relevant = IS_RELEVANT.loc[true_class].to_numpy()

    assert boot.stability.index.tolist() == res.classes
    assert boot.stability.min() > 0.9
    assert boot.n_new_classes.to_dict() == {2: 1}
    assert boot.relevance.to_numpy()[is_relevant].min() > 0.95
    assert boot.relevance.to_numpy()[:, ~is_relevant.any(axis=0)].mean() < 0.05


def test_classes_forced_on_one_blob_are_unstable():
    blob = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 8)))

    boot = ssmbc.fit("~ .", blob, "mpckm", n_clusters=5, random_state=0).bootstrap(10, n_jobs=1, random_state=0)

    assert boot.stability.max() < 0.6
    assert boot.summary().as_text().count("<- unstable") == 5


@pytest.mark.parametrize("options", [{}, {"method": "clwc", "n_clusters": 4}])
def test_a_row_counts_as_often_as_it_is_drawn(options):
    res = ssmbc.fit("class ~ .", FULL, random_state=0, **options)
    refit = make_resampler(res._rows)
    counts = draw_counts(refit.units, res.model_data.labels, np.full(len(FULL), True), np.random.default_rng(7))
    resample = FULL.loc[FULL.index.repeat(counts)].groupby("class")

    draw = refit(7)

    np.testing.assert_allclose(draw.mean, resample.mean(), atol=1e-6)
    np.testing.assert_allclose(draw.sd, resample.std(), rtol=0.01)
    np.testing.assert_allclose(draw.proportion, resample.size() / 240)


def test_copies_drawn_of_a_row_do_not_pay_for_new_classes():
    blob = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 10)))

    boot = ssmbc.fit("~ .", blob, model="diagonal").bootstrap(30, n_jobs=1, random_state=0)

    assert boot.n_new_classes[1] >= 0.9


def test_copies_of_rows_do_not_narrow_the_intervals():
    once, thrice = (
        ssmbc.fit("class ~ x1 + x2", pd.concat([FULL] * copies)).bootstrap(3, n_jobs=1, random_state=0).conf_int()
        for copies in (1, 3)
    )

    pd.testing.assert_frame_equal(thrice, once)


def test_no_resample_loses_a_class_with_one_label_or_one_vote():
    codes, votes = np.append(np.arange(9), np.full(31, -1)), np.zeros((40, 10))
    votes[9, [0, 9]] = 0.9, 0.1
    labels = Labels(codes, list(range(10)), {}, votes)

    draws = [draw_counts(np.arange(40), labels, np.full(40, True), np.random.default_rng(seed)) for seed in range(20)]

    assert all(counts[:10].all() for counts in draws)


def test_new_classes_pair_off_and_never_match_a_known_one():
    ours, theirs = np.array([0, 0, 1, 1, 1, 2, 2, 2, 3]), np.array([0, 0, 2, 2, 1, 1, 1, 1, 0])

    match, jaccard = match_classes(jaccard_indices(ours, theirs, 4, 3), n_known=1)

    assert match[:3].tolist() == [0, 2, 1]
    assert jaccard.tolist() == pytest.approx([2 / 3, 2 / 3, 3 / 4, 0])


def test_quantiles_skip_the_resamples_that_lack_the_class():
    draws = np.random.default_rng(0).normal(size=(50, 4))
    draws[:20, 1] = draws[:, 3] = np.nan

    found = _quantiles(draws, [0.01, 0.1, 0.975])

    np.testing.assert_allclose(found[:, :3], np.nanquantile(draws[:, :3], [0.01, 0.1, 0.975], 0, method="weibull"))
    assert np.isnan(found[:, 3]).all()


def test_the_summary_shows_the_intervals(boot):
    classes, counts, features = (table.frame for table in boot.summary(max_features=1).tables)
    first = features.iloc[0]
    interval = boot.conf_int().loc[("mean", first["Class"], first["Feature"]), ["lower", "upper"]]

    assert classes["Stability"].tolist() == boot.stability.tolist()
    assert counts.iloc[0].tolist() == [2, 1, "<- as fitted"]
    assert list(map(float, first["Mean interval"].strip("[]").split(","))) == pytest.approx(interval.tolist(), abs=0.01)


def test_gaps_and_categories_are_resampled():
    data = DATA.assign(x1=DATA["x1"].shift(30), site=np.where(FULL["class"] == "c1", "north", "south"))

    boot = ssmbc.fit("class ~ .", data, random_state=0).bootstrap(3, n_jobs=1, random_state=0)

    assert boot.relevance.loc["c1", "site"] == 1
    assert boot.conf_int().loc["mean"].dropna().index.unique("feature").tolist() == FULL.columns[:-1].tolist()
    assert "site" in boot.summary().as_text()


def test_a_dask_cluster_gives_the_same_bits(res, on_dask):
    here, there = res.bootstrap(6, n_jobs=1, random_state=3), on_dask(lambda: res.bootstrap(6, random_state=3))

    pd.testing.assert_frame_equal(there.conf_int(), here.conf_int(), check_exact=True)
    pd.testing.assert_frame_equal(there.relevance, here.relevance, check_exact=True)
    assert not here.conf_int().equals(res.bootstrap(6, n_jobs=1, random_state=4).conf_int())


def test_impossible_arguments_are_refused(res, boot):
    with pytest.raises(OptionError, match="n=0"):
        res.bootstrap(0)
    with pytest.raises(OptionError, match="alpha=95"):
        boot.conf_int(95)
