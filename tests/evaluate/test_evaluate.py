import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wilcoxon
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, rand_score
from sklearn.naive_bayes import GaussianNB
from sklearn.semi_supervised import SelfTrainingClassifier

import ssmbc
from ssmbc.exceptions import InputError


def run(data, methods, **options):
    return ssmbc.evaluate("type ~ .", data, methods, **{"repeats": 3, "random_state": 0, "n_jobs": 1} | options)


@pytest.fixture
def spy():
    """A clusterer that keeps the labels it was shown and the classes it gave: the label, or else a coin's side."""

    class Spy(ClusterMixin, BaseEstimator):
        def fit_predict(self, X, y):
            found = np.where(y >= 0, y, np.where(X[:, 1] > 0, 9, y.max()))
            self.calls.append((y, found))
            return found

    Spy.calls = []
    return Spy()


def test_scores_match_scikit_learn_on_what_the_method_returned(cells, spy):
    scores = run(cells, spy).scores
    for (y, found), score in zip(spy.calls, scores.itertuples(), strict=True):
        truth, is_hidden = cells["type"].to_numpy(), cells["type"].isin(score.hidden).to_numpy()
        assert score.adjusted_rand == pytest.approx(adjusted_rand_score(truth, found))
        assert score.rand_unlabeled == pytest.approx(rand_score(truth[y < 0], found[y < 0]))
        assert score.recovered == np.mean(found[is_hidden] == 9)
        assert score.false_new == np.mean(found[(y < 0) & ~is_hidden] == 9)
        assert (score.n_classes, score.n_new_classes) == (3, 1)
        assert Counter(truth[y >= 0]) == dict.fromkeys({"B", "HT", "MT"} - set(score.hidden), 8)


def test_methods_share_their_splits_and_classes_take_turns(cells, spy):
    scores = run(cells, {"a": spy, "b": spy}, repeats=6).scores
    shown = [y.tolist() for y, _ in spy.calls]
    assert shown[::2] == shown[1::2]
    assert len(set(map(tuple, shown))) == 6
    assert Counter(scores["hidden"]) == {("B",): 4, ("HT",): 4, ("MT",): 4}


def test_a_setting_scores_the_same_alone_or_in_a_grid(cells):
    grid = run(cells, ["clwc", "mpckm"], fraction=[0.1, 0.3], n_hidden=[0, 1], repeats=2).scores
    alone = run(cells, "mpckm", fraction=0.3, repeats=2).scores
    assert len(grid) == 16
    pd.testing.assert_frame_equal(grid.iloc[[13, 15]].reset_index(drop=True), alone)


def test_the_mixture_finds_a_hidden_class_and_invents_none(cells):
    table = run(cells, "3smbc", n_hidden=[0, 1]).table
    assert table["n_new_classes"].tolist() == [0, 1]
    assert table["right_count"].tolist() == table["adjusted_rand_unlabeled"].tolist() == [1, 1]


def test_every_kind_of_method_runs(cells):
    methods = {
        "kmf": {"n_jobs": 1},
        "diagonal": {"model": "diagonal"},
        "full": {"method": "mpckm", "metric": "full", "n_clusters": 3},
        "instance": ssmbc.MPCKMeans(3),
        "k-means": KMeans(3, n_init=5),
        "bayes": GaussianNB(),
        "self": SelfTrainingClassifier(GaussianNB()),
    }
    scores = run(cells, methods, hidden="HT", repeats=1).scores.set_index("method")
    assert scores.index.tolist() == list(methods)
    assert scores.loc[["bayes", "self"], "n_classes"].tolist() == [2, 2]
    assert scores.loc[["bayes", "self"], "recovered"].tolist() == [0, 0]
    assert (scores.loc[["diagonal", "full", "instance", "k-means"], "recovered"] > 0.9).all()


def test_clwc_gets_the_true_number_and_the_summary_says_so(cells):
    result = run(cells, ["clwc", {"method": "clwc", "n_clusters": 4}])
    assert result.scores.groupby("method")["n_classes"].max().to_dict() == {"clwc": 3, "clwc, n_clusters=4": 4}
    assert result.summary().notes[1] == "Given the true number of classes, which CLWC cannot choose: clwc."


def test_p_values_are_paired_by_repeat(cells, spy):
    result = run(cells, [spy, KMeans(3)], repeats=7)
    paired = result.scores.pivot(index="repeat", columns="method", values="adjusted_rand_unlabeled")
    expected = wilcoxon(paired["Spy"], paired["KMeans"]).pvalue
    assert result.table["p_value"].tolist() == pytest.approx([expected, np.nan], nan_ok=True)
    difference = (paired["Spy"] - paired["KMeans"]).mean()
    assert result.tests().iloc[0, 2:].tolist() == ["Spy", "KMeans", difference, expected]
    with pytest.raises(InputError, match="Did you mean 'jaccard'"):
        result.tests("jacard")


@pytest.mark.parametrize(
    "labels", [{"B": 0, "HT": 1, "MT": 2, "": -1}, {"B": "new_1", "HT": "new_2", "MT": "x", "": "?"}]
)
def test_rows_without_a_label_are_fitted_but_not_scored(labels, cells, spy):
    cells.iloc[:30, -1] = ""
    result = run(cells.assign(type=cells["type"].map(labels)), [spy, "3smbc"])
    assert all(len(y) == 120 and (y[:30] < 0).all() for y, _ in spy.calls)
    assert result.table["adjusted_rand"].iloc[1] == 1
    assert "no label (30)" in str(result.summary())


def test_with_nothing_hidden_there_is_nothing_to_recover(cells):
    result = run(cells, ["mpckm", "clwc"], fraction=1, n_hidden=0, repeats=1)
    assert result.table[["adjusted_rand_unlabeled", "recovered"]].isna().all(axis=None)
    assert "by hidden class" not in str(result.summary())


def test_fits_that_stop_early_are_counted(cells):
    result = pickle.loads(pickle.dumps(run(cells, {"method": "clwc", "max_iter": 1})))
    assert "iteration limit: clwc, max_iter=1 (3)" in result.summary().notes[-1]


def test_a_dask_cluster_gives_the_same_scores(cells, on_dask):
    def scores(n_jobs):
        return run(cells, ["3smbc", "kmf", "mpckm", "clwc"], repeats=2, n_jobs=n_jobs).scores

    pd.testing.assert_frame_equal(on_dask(lambda: scores(None)), scores(1), check_exact=True)


@pytest.mark.parametrize(
    ("methods", "options", "culprit"),
    [
        ("mpkm", {}, "Did you mean 'mpckm'"),
        ({"mpckm": {"metrik": "full"}}, {}, "Did you mean 'metric'"),
        ({"3smbc": {"label_probabilities": pd.DataFrame()}}, {}, "give the hidden labels away"),
        (KMeans, {}, "instance"),
        ({"3smbc": {"groups": "type"}}, {}, "evaluate itself"),
        (GaussianNB(), {"fraction": 0}, "needs labels"),
        ("clwc", {"fraction": 20}, "fraction"),
        ("clwc", {"n_hidden": 4}, "n_hidden"),
        ("clwc", {"repeats": 0}, "repeats"),
        ("clwc", {"hidden": "mt"}, "Did you mean 'MT'"),
        ("clwc", {"hidden": "MT", "n_hidden": 1}, "not both"),
    ],
)
def test_a_wrong_option_is_named(methods, options, culprit, cells):
    with pytest.raises(InputError, match=culprit):
        run(cells, methods, **options)


@pytest.mark.parametrize("method", ["mpckm", KMeans(3)])
@pytest.mark.parametrize("layer", [["upper", "lower", "middle"], [0.5, 1.5, np.nan]])
def test_what_a_method_cannot_take_is_named(method, layer, cells):
    with pytest.raises(InputError, match="'layer'"):
        run(cells.assign(layer=layer * 40), method)


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_copies_keep_or_lose_their_labels_together(jitter, cells, spy):
    tripled = pd.concat([cells] * 3)
    tripled.iloc[:, :5] += np.random.default_rng(0).normal(0, jitter, (360, 5))
    result = run(tripled, spy, n_hidden=0)
    for y, _ in spy.calls:
        assert np.bincount((y >= 0).reshape(3, 120).sum(axis=0)).tolist() == [96, 0, 0, 24]
    assert "copies and near copies" in result.summary().notes[1]


def test_groups_keep_or_lose_their_labels_together(cells, spy):
    result = run(cells.assign(mouse=np.arange(120) // 12), spy, groups="mouse", n_hidden=0)
    for y, _ in spy.calls:
        assert sorted((y >= 0).reshape(10, 12).sum(axis=1)) == [0] * 8 + [12] * 2
    assert result.summary().facts["Features"] == 5


def test_every_visible_class_keeps_a_label_however_groups_mix_them(cells, spy):
    # MT, the largest class, lies in one group, whose few B cells count it among B's.
    types, groups = np.repeat(["B", "HT", "MT"], [20, 40, 60]), np.arange(120).clip(max=60)
    groups[:5] = 60
    run(cells.assign(type=types), spy, groups=groups, n_hidden=0, fraction=0.1)
    assert all(set(y[y >= 0]) == {0, 1, 2} for y, _ in spy.calls)


def test_class_weight_names_the_users_labels_even_if_one_is_hidden(cells):
    data = cells[["soma_area"]].assign(type=cells["type"].map({"B": 1, "HT": 2, "MT": 3}))
    favored = {"first": LogisticRegression(class_weight={1: 1000, 3: 2})}
    assert run(data, favored, hidden=3).scores["n_classes"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("families", [None, {5: "categorical"}])
def test_our_estimator_takes_categories(families, cells):
    class Mine(ssmbc.SubspaceMixture):
        pass

    data = cells.assign(layer=np.repeat(["upper", "lower", "middle"], 40))
    scores = run(data, ["3smbc", Mine(families=families)], repeats=1).scores
    assert scores["adjusted_rand"].tolist() == [1, 1]


def test_a_recoded_label_is_refused(cells):
    with pytest.raises(InputError, match="- code"):
        run(cells.assign(code=cells["type"].str.lower()), "3smbc")


def test_a_code_for_not_measured_is_a_gap(cells):
    cells.iloc[::10, 0] = np.nan
    coded = run(cells.fillna(-999), "3smbc", missing=[-999], repeats=1)
    pd.testing.assert_frame_equal(coded.scores, run(cells, "3smbc", repeats=1).scores)


def test_a_formula_without_labels_is_refused(cells):
    with pytest.raises(InputError, match="at least two classes"):
        ssmbc.evaluate("~ . - type", cells)
