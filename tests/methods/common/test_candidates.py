from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mixture_data import as_table, draw, fit

import ssmbc
from ssmbc._discovery.candidate import GROUNDS
from ssmbc._report import findings
from ssmbc._report.plots.figure import detached_figures
from ssmbc.exceptions import FileError, OptionError

X, Y, TRUTH = draw((100, 100, 60))
FEATURES = as_table(X).set_axis(["same"] * len(X))


@pytest.fixture(scope="module")
def res():
    return fit(FEATURES, Y, labeling="random")


@pytest.fixture(scope="module")
def capped():
    """Two hidden classes, of which only one may be named."""
    X, y, truth = draw((100, 100, 60, 40))
    return fit(X, y, max_new_classes=1), X, y, truth


def test_the_table_counts_the_rows_of_each_candidate(res):
    candidates, members = res.candidates, res.candidate_membership

    assert candidates.columns.tolist() == ["size", "n_labeled", "p_value", "nearest", "distance", "accepted", "reason"]
    assert candidates.index.tolist() == ["new_1", *(f"lead_{at}" for at in range(1, len(candidates)))]
    assert candidates["accepted"].tolist() == [True] + [False] * (len(candidates) - 1)
    assert candidates["p_value"].is_monotonic_increasing
    assert candidates["size"].to_dict() == members.value_counts().to_dict()
    assert candidates["n_labeled"].to_dict() == members[Y >= 0].value_counts().to_dict()
    assert members.index.equals(FEATURES.index)
    np.testing.assert_array_equal(members == "new_1", TRUTH == 2)
    assert "no label in 60 rows, where the known classes would have about 12" in candidates.at["new_1", "reason"]


def test_every_ground_has_its_words():
    assert set(GROUNDS) <= set(findings._REASONS)


def test_the_summary_tells_what_was_found_and_what_could_not_be_seen(res):
    text = " ".join(res.summary().as_text().split())

    assert res.findings[0].startswith("Found 1 new class. new_1 has 60 rows (p")
    contrast = res.contrast("new_1").head(3)["effect"]
    assert res.findings[0].endswith(", ".join(f"{'high' if d > 0 else 'low'} {x}" for x, d in contrast.items()) + ".")
    assert f"labels on 20% of the known classes' rows, a class of fewer than {res.detectable_size:.0f} rows" in text
    assert "Held-out accuracy is 100.0%" in text
    assert all(paragraph in text for paragraph in res.findings)


def test_the_detectable_size_falls_with_more_labels_and_a_larger_alpha(res):
    assert fit(*draw((100, 100, 60), fraction=0.5)[:2], labeling="random").detectable_size < res.detectable_size
    assert fit(X, Y, alpha=0.2, labeling="random").detectable_size < res.detectable_size
    assert 0.8**res.detectable_size < 0.03
    assert fit(X, np.full(len(X), -1)).detectable_size == np.inf


def test_a_lead_that_came_near_is_told_and_its_suggested_rows_settle_it(capped):
    res, X, y, truth = capped
    lead = np.bincount(truth[res.candidate_membership == "lead_1"]).argmax()
    asked = res.suggest_labels(5).query("reason == 'typical of lead_1'")["position"]

    assert "left no room" in res.candidates.at["lead_1", "reason"]
    assert "max_new_classes=1" in res.findings[0]
    assert "came near. lead_1 has" in res.findings[1]
    assert truth[asked].tolist() == [lead] * 3
    settled = fit(X, np.where(np.isin(np.arange(len(y)), asked), lead, y))
    assert settled.classification[truth == lead].tolist() == ["ABCD"[lead]] * (truth == lead).sum()


def test_with_one_known_class_a_shift_is_owned_up_to():
    res = fit(*draw((100, 60), n_known=1)[:2])

    assert res.new_classes == ["new_1"]
    assert res.candidates["reason"].str.contains("new class from a shift of that class").all()
    assert "shift of that class" in res.findings[0]


@pytest.mark.parametrize(
    ("n_known", "fraction", "options", "headline"),
    [
        (2, 1, {}, "Every row has a label"),
        (2, 0.2, {}, "No new class was found."),
        (2, 0.2, {"max_new_classes": 0}, "max_new_classes=0 allows no new class."),
        (0, 0, {}, "Found 2 classes."),
        (0, 0, {"n_classes": 3}, "Found 3 classes, as many as n_classes=3 allows."),
    ],
)
def test_the_first_sentence_fits_the_case(n_known, fraction, options, headline):
    res = fit(*draw((60, 60), n_known, fraction=fraction)[:2], **options)

    assert res.findings[0].startswith(headline)
    assert res.candidates["accepted"].sum() == len(res.new_classes)


def test_a_class_that_was_only_asked_for_is_not_passed_off_as_found():
    res = fit(*draw((60, 60))[:2], n_classes=3)

    assert res.findings[0].endswith("a part of another: new_1.")
    assert "not shown to be a class" in res.summary().as_text()


def test_a_query_that_lacks_a_class_and_all_labels_is_described():
    res = fit(X[:200], Y[:200]).annotate(as_table(X[:100]))

    assert "No row here has a label" in res.findings[-1]
    with detached_figures():
        assert all(res.plot(what).figure.axes[0].has_data() for what in ("density", "directions", "relevance"))
    with pytest.raises(OptionError, match="'B' has no row here"):
        res.contrast("B")


def test_a_contrast_is_the_difference_of_the_rows_means(res):
    ours, theirs = FEATURES[TRUTH == 2], FEATURES[TRUTH == 0]
    effect = (ours.mean() - theirs.mean()) / np.sqrt((ours.var() + theirs.var()) / 2)

    found = res.contrast("new_1", "A")

    assert found.index.tolist() == effect.abs().sort_values(ascending=False).index.tolist()
    np.testing.assert_allclose(found, pd.concat([ours.mean(), theirs.mean(), effect], axis=1).loc[found.index])
    assert res.contrast("new_1").attrs["other"] == res.candidates.at["new_1", "nearest"]


def test_a_lead_is_compared_with_a_class_without_its_own_rows(capped):
    res, X, _, _ = capped
    is_lead = res.candidate_membership == "lead_1"
    host = res.classification[is_lead].mode()[0]

    found = res.contrast(host, "lead_1").sort_index()

    np.testing.assert_allclose(found["mean"], X[(res.classification == host) & ~is_lead].mean(axis=0))
    np.testing.assert_allclose(found["other_mean"], X[is_lead].mean(axis=0))


def test_a_known_class_is_compared_with_its_nearest_and_numbers_name_classes():
    label = np.repeat([10, 20, 30], 40)
    x = np.random.default_rng(0).normal(np.repeat([0, 20, 5], 40))
    res = ssmbc.fit("type ~ x", pd.DataFrame({"x": x, "type": label}))

    assert [res.contrast(name).attrs["other"] for name in (10, "20", 30)] == [30, 30, 10]
    with pytest.raises(OptionError, match="40 is no class or lead"):
        res.contrast(40)
    with pytest.raises(OptionError, match="only 10"):
        res.contrast(10, 10)


def test_a_lead_takes_no_name_that_a_label_has():
    X, y, _ = draw((100, 100, 60, 40))
    data = as_table(X).assign(type=np.array(["lead_1", "new_1", None])[y])

    assert ssmbc.fit("type ~ .", data, max_new_classes=1).candidates.index[:2].tolist() == ["new_2", "lead_2"]


def test_a_class_of_two_clouds_has_two_components():
    X, y, truth = draw((80, 40, 60), n_known=3)
    res = fit(X, np.where(y > 0, y - 1, y))

    assert res.components.to_numpy().tolist() == [["A", 80, 16], ["A", 40, 8], ["B", 60, 12]]
    np.testing.assert_array_equal(res.component_membership, res.components.index[truth])


def test_a_file_keeps_it_all_and_one_without_rows_says_what_it_lacks(res, tmp_path):
    res.save(tmp_path / "whole")
    res.save(tmp_path / "model", rows=False)
    whole, model = ssmbc.load(tmp_path / "whole"), ssmbc.load(tmp_path / "model")

    for name in ("candidates", "candidate_membership", "components", "component_membership", "held_out_confusion"):
        assert getattr(whole, name).equals(getattr(res, name))
        if name != "candidates":
            with pytest.raises(FileError, match="rows=False"):
                getattr(model, name)
    for call in (lambda: model.contrast("A"), model.suggest_labels, model.directions):
        with pytest.raises(FileError, match="rows=False"):
            call()
    assert model.candidates.equals(res.candidates)
    assert (whole.findings, model.findings) == (res.findings, res.findings[:-1])


@pytest.mark.parametrize("name", ["components", "kmf", "mpckm", "clwc"])
def test_a_file_of_version_1_has_its_new_classes_as_untested_candidates(name, tmp_path):
    res = ssmbc.load(Path(__file__).parents[2] / "saved" / "v1" / f"{name}.ssmbc")
    res.save(tmp_path / "model", rows=False)

    (candidate,) = res.candidates.itertuples()
    assert (candidate.Index, candidate.accepted, candidate.size) == ("new_1", True, sum(res.classification == "new_1"))
    assert np.isnan(candidate.p_value)
    assert res.contrast("new_1").attrs["other"] == candidate.nearest
    assert res.candidate_membership.notna().equals(res.classification == "new_1")
    assert "alpha" not in " ".join(res.findings)
    assert ssmbc.load(tmp_path / "model").candidates["size"].equals(res.candidates["size"])
