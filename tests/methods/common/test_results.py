import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import ssmbc
from ssmbc._methods.mixture.tables import tabulate_search
from ssmbc.exceptions import ConvergenceWarning, FeatureError, OptionError

FULL, IS_RELEVANT = ssmbc.datasets.make_subspace_clusters(300, 12, 4, 3, return_relevance=True, random_state=1)
FULL.index = [f"cell{row}" for row in range(len(FULL))]
TRUTH = FULL["class"].replace({"c4": "new_1"})
DATA = FULL.assign(**{"class": ssmbc.hide_labels(FULL["class"], 0.4, "c4", random_state=0)})
FEATURES = DATA.columns.drop("class")


@pytest.fixture(scope="module")
def res():
    return ssmbc.fit("class ~ .", DATA, random_state=0)


def table(summary, title):
    return next(found.frame for found in summary.tables if found.title.startswith(title))


def test_classification_and_uncertainty_follow_from_the_posterior(res):
    np.testing.assert_allclose(res.posterior.sum(axis=1), 1)
    np.testing.assert_allclose(res.uncertainty, 1 - res.posterior.max(axis=1), atol=1e-12)
    assert res.classification.tolist() == res.posterior.idxmax(axis=1).tolist() == TRUTH.tolist()
    assert res.classification.name == "class"


def test_params_are_the_moments_of_each_class_in_the_users_units(res):
    by_class = DATA[FEATURES].groupby(TRUTH)
    means, sds = (res.params[name].unstack().loc[res.classes, FEATURES].to_numpy() for name in ("mean", "sd"))
    is_relevant = IS_RELEVANT.to_numpy()

    np.testing.assert_allclose(means[is_relevant], by_class.mean().to_numpy()[is_relevant], atol=0.02)
    np.testing.assert_allclose(sds[is_relevant], by_class.std().to_numpy()[is_relevant], rtol=0.15)
    assert (res.relevance.to_numpy()[is_relevant] >= 0.8).all()
    assert res.params.loc[("c2", "x3"), "relevance"] == res.relevance.loc["c2", "x3"]


def test_the_scalars_are_those_of_the_selected_step(res):
    (chosen,) = res.bic_path[res.bic_path["selected"]].itertuples()

    assert (res.loglik, res.df, res.bic, res.icl) == pytest.approx((chosen.loglik, chosen.df, chosen.bic, chosen.icl))
    assert (chosen.n_classes, res.nobs, res.converged) == (4, 300, True)


def test_the_evidence_names_the_new_class_and_its_nearest(res):
    evidence = res.evidence.loc["new_1"]

    assert evidence["size"] == 75
    assert evidence["nearest"] in res.known_classes
    assert evidence["bic_gain"] > 0
    assert evidence["p_unlabeled"] < 1e-6


@pytest.mark.parametrize("method", ["predict", "predict_proba", "score_samples", "predict_outliers"])
def test_new_rows_are_read_by_name_in_any_number(res, method):
    predict = getattr(res, method)
    everything = predict(DATA)

    for rows in (slice(None), slice(5, 6), slice(0)):
        found = predict(DATA[FEATURES[::-1]].assign(extra="?").iloc[rows])
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(everything.iloc[rows]))
    with pytest.raises(FeatureError, match="no column 'x2'"):
        predict(DATA.drop(columns="x2"))


def test_results_with_expressions_survive_pickling_and_changes_to_the_table():
    data = DATA.copy()
    res = ssmbc.fit("class ~ . - x1 + scale(x1)", data, random_state=0)
    text = res.summary().as_text()
    data.loc[:, FEATURES] = 0.0

    restored = pickle.loads(pickle.dumps(res))

    assert restored.summary().as_text() == text
    assert restored.predict(DATA).tolist() == TRUTH.tolist()


def test_a_wrong_label_and_a_wild_row_are_named():
    data = DATA.copy()
    wrong, wild = data.index[data["class"] == "c1"][3], data.index[data["class"].isna()][0]
    data.loc[wrong, "class"] = "c2"
    data.loc[wild, "x1"] = 1e6

    res = ssmbc.fit("class ~ .", data, random_state=0)

    assert res.doubtful_labels().to_dict("index") == {
        wrong: {"label": "c2", "suggested": "c1", "probability": pytest.approx(1, abs=0.01)}
    }
    assert res.classification[wrong] == "c2"
    assert res.outliers[wild]
    assert res.predict_outliers(data.loc[[wild, wrong]]).tolist() == [True, False]
    assert table(res.summary(), "Labels")["Row"].tolist() == [wrong]
    assert any(wild in note for note in res.summary().notes)


def test_the_summary_counts_the_classes_and_marks_the_chosen_step(res):
    classes = table(res.summary(), "Classes")
    (marked,) = (line for line in res.summary().as_text().splitlines() if "<- chosen" in line)

    assert classes[["Class", "Status", "Labeled", "Assigned"]].to_numpy().tolist() == [
        *([name, "known", 30, 75] for name in ("c1", "c2", "c3")),
        ["new_1", "new", 0, 75],
    ]
    assert f"{res.bic:.1f}" in marked
    assert "mclust" in res.summary().as_text()


def test_the_summary_lists_the_strongest_features_first(res):
    shown = table(res.summary(max_features=2), "Relevant").groupby("Class")["Feature"].agg(list)

    for name in res.classes:
        assert shown[name] == res.params.loc[name].query("relevance >= 0.8")["effect"].abs().nlargest(2).index.tolist()
    with pytest.raises(OptionError, match="max_features"):
        res.summary(max_features=-1)


@pytest.mark.parametrize(("factor", "shift"), [(1, 1e9), (1e-9, 0), (1e9, 0)])
def test_printed_means_resolve_the_sd_in_any_units(factor, shift):
    res = ssmbc.fit("class ~ .", (DATA[FEATURES] * factor + shift).join(DATA["class"]), random_state=0)

    for name, feature, mean, sd in table(res.summary(), "Relevant").iloc[:, :4].to_numpy():
        expected = res.params.loc[(name, feature)]
        assert (float(mean), float(sd)) == pytest.approx((expected["mean"], expected["sd"]), abs=expected["sd"] / 100)


def test_the_summary_says_how_the_table_was_read_and_keeps_labels_as_text():
    labels = DATA["class"].replace({"c1": "<b>x</b>", "c2": "a_b & 50%"})
    labels.iloc[np.flatnonzero(labels.isna())[:10]] = "?"
    data = DATA.assign(rig=1, notes=None, x1=DATA["x1"].shift(2), **{"class": labels})

    summary = ssmbc.fit("class ~ .", data, random_state=0).summary()
    notes = " ".join(summary.notes)

    for fact in ("missing in 200 rows, '?' in 10 rows", "constant: rig", "all missing: notes", "2 missing values"):
        assert fact in notes
    assert "<b>x</b>" in ElementTree.fromstring(summary.as_html()).itertext()
    assert r"a\_b \& 50\%" in summary.as_latex()


def test_with_no_background_the_summary_shows_the_other_classes():
    data = DATA.assign(x1=DATA["x1"] + 100 * pd.factorize(TRUTH)[0])
    others = data.loc[TRUTH != "c1", "x1"]

    shown = table(ssmbc.fit("class ~ .", data, random_state=0).summary(max_features=None), "Relevant")

    cells = shown.set_index(["Class", "Feature"]).loc[("c1", "x1"), ["Bg. mean", "Bg. SD"]]
    assert [float(cell.strip("()")) for cell in cells] == pytest.approx([others.mean(), others.std()], rel=0.01)


def test_the_summary_tells_of_copied_rows_and_columns(res):
    copied = ssmbc.fit("class ~ .", pd.concat([DATA.assign(total=DATA["x1"] + DATA["x2"])] * 3), random_state=0)
    notes = " ".join(copied.summary().notes)

    assert copied.classification.tolist() == TRUTH.tolist() * 3
    assert copied.features.loc["total", "family"] == "redundant"
    assert copied.relevance["total"].max() > 0.8
    assert "300 distinct rows" in notes
    assert "relevance: total" in notes
    assert "distinct" not in res.summary().as_text()


def test_a_search_on_a_sample_shows_the_rows_of_each_step(res):
    long = ssmbc.fit("~ . - class", ssmbc.datasets.make_subspace_clusters(6000, 4, 2, 2, random_state=0), n_jobs=1)

    assert table(long.summary(), "Search")["Rows"].tolist() == long.bic_path["nobs"].tolist()
    assert long.bic_path["nobs"].iloc[0] < long.bic_path.query("selected")["nobs"].item() == 6000
    assert "passed over" not in long.summary().as_text()
    assert "Rows" not in table(res.summary(), "Search")


def test_the_summary_explains_a_chosen_step_that_is_not_the_lowest(res):
    path = res.bic_path.assign(selected=res.bic_path["bic"] == res.bic_path["bic"].max())

    assert "passed over" in tabulate_search(path, "auto").note


def test_the_summary_says_that_a_fit_was_cut_short():
    with pytest.warns(ConvergenceWarning):
        res = ssmbc.fit("class ~ .", DATA, model="thesis", max_iter=1)

    assert not res.converged
    assert "Raise max_iter" in res.summary().notes[0]
