import warnings

import numpy as np
import pytest
from scipy import stats
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import load_wine, make_blobs
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import adjusted_rand_score, davies_bouldin_score, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import check_estimator

from ssmbc import CLWC, KMF, MPCKMeans, metrics
from ssmbc._methods.kmf.voting import hold_vote, propose_partitions, read_indices
from ssmbc.exceptions import ConvergenceWarning, OptionError


def fit(X, y=None, **options):
    return KMF(**{"n_jobs": 1, "random_state": 0} | options).fit(X, y)


def make_subspaces(seed=0):
    """Four classes of falling size, each tight on three features of its own. The last two are known, as 7 and 3."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(4), [90, 80, 70, 60])
    X = rng.normal(size=(len(truth), 15))
    for code in range(4):
        X[truth == code, 3 * code : 3 * code + 3] = rng.normal(5, 0.3, (np.sum(truth == code), 3))
    return X, np.where(np.arange(len(X)) % 4 == 0, np.array([-1, -1, 7, 3])[truth], -1), truth


def make_partly_labeled_wine():
    X, truth = load_wine(return_X_y=True)
    return X, np.where((np.arange(len(X)) % 4 == 0) & (truth > 0), truth, -1)


def test_scikit_learn_conventions():
    results = check_estimator(KMF(n_jobs=1), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("own_subspaces", [False, True])
def test_known_classes_keep_their_codes_and_hidden_ones_follow_largest_first(own_subspaces):
    X, y, truth = make_subspaces()
    model = fit(X, y, own_subspaces=own_subspaces)
    np.testing.assert_array_equal(model.labels_, np.array([8, 9, 7, 3])[truth])
    np.testing.assert_array_equal(model.predict(make_subspaces(seed=1)[0]), model.labels_)
    assert model.classes_.tolist() == [3, 7, 8, 9]
    for subspace, code in zip(model.subspaces_, (3, 2, 0, 1), strict=True):
        assert subspace[3 * code : 3 * code + 3].all()
        assert not subspace.all()


def test_repeating_phase_2_selects_again_for_the_rows_that_remain():
    X, y, _ = make_subspaces()
    once, repeated = (fit(X, y, selector=SelectKBest(k=3), own_subspaces=own) for own in (False, True))
    assert once.round_sizes_.tolist() == [170]
    assert repeated.round_sizes_.tolist() in ([170, 80], [170, 90])
    np.testing.assert_array_equal(once.subspaces_[2], once.subspaces_[3])
    assert [np.flatnonzero(subspace).tolist() for subspace in repeated.subspaces_[2:]] == [[0, 1, 2], [3, 4, 5]]


def test_the_thesis_rules_repeat_phase_2_until_the_rest_is_one_class():
    X, truth = make_blobs(200, 6, centers=4, random_state=1)
    parts = {"selector": SelectKBest(k=6), "clusterer": KMeans(4)}
    model = fit(X, np.where(truth < 1, truth, -1), rules="thesis", own_subspaces=True, **parts)
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert model.round_sizes_.tolist() == [150, 100, 50]


@pytest.mark.parametrize("overlap", [False, True])
def test_a_repeated_row_goes_to_its_label_or_else_to_the_nearest_centroid(overlap):
    X, truth = make_blobs(300, 4, centers=3, cluster_std=4, random_state=2)
    y = np.where(np.arange(300) % 3 == 0, truth, -1)
    model = fit(X, y, selector=SelectKBest(k=2), clusterer=KMeans(2), overlap=overlap)
    scaled = stats.zscore(X)
    repeated = np.flatnonzero(model.claims_.sum(axis=1) > 1)
    for row in repeated:
        distances = {
            code: np.mean((scaled[row] - scaled[model.claims_[:, code]].mean(axis=0))[model.subspaces_[code]] ** 2)
            for code in np.flatnonzero(model.claims_[row])
        }
        assert model.labels_[row] == (y[row] if y[row] in distances else min(distances, key=distances.get))
        assert model.memberships_[row].sum() == (len(distances) if overlap else 1)
    assert min(np.sum(y[repeated] >= 0), np.sum(y[repeated] < 0)) > 5


def test_the_thesis_rules_make_new_classes_of_all_unclaimed_rows():
    X, y = make_partly_labeled_wine()
    model = fit(X, y, rules="thesis")
    np.testing.assert_array_equal(model.labels_ > 2, ~model.claims_.any(axis=1))
    assert len(model.classes_) - 2 in model.votes_[0]


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "two modes", "only clear rows labeled"])
def test_no_class_is_invented(kind):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, truth, centers = make_blobs(400, 5, centers=4, random_state=seed, return_centers=True)
        is_labeled, noise = rng.random(400) < 0.15, X - centers[truth]
        if kind == "heavy tails":
            X = centers[truth] + noise * np.sqrt(3 / rng.chisquare(3, (400, 1)))
        elif kind == "two modes":
            truth %= 3
        elif kind == "only clear rows labeled":
            is_labeled = stats.rankdata((noise**2).sum(axis=1)) <= 80
        assert fit(X, np.where(is_labeled, truth, -1)).classes_.tolist() == np.unique(truth).tolist()


@pytest.mark.parametrize("n_known", [0, 1, 4])
def test_no_known_class_one_or_all(n_known):
    X, truth = make_blobs(200, 6, centers=4, random_state=1)
    model = fit(X, np.where(truth < n_known, truth, -1))
    assert (model.n_known_classes_, adjusted_rand_score(truth, model.labels_)) == (n_known, 1)


def test_one_unlabeled_cloud_is_one_class():
    assert fit(np.random.default_rng(0).normal(size=(200, 3))).classes_.tolist() == [0]


@pytest.mark.parametrize("most", [0, 1])
def test_max_new_classes(most):
    X, y, _ = make_subspaces()
    assert len(set(fit(X, y, max_new_classes=most).labels_)) == 2 + most


def test_more_features_than_rows():
    X, truth = make_blobs(60, 20, centers=3, random_state=0)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(60, 580))])
    model = fit(X, np.where((truth < 2) & (np.arange(60) < 30), truth, -1))
    np.testing.assert_array_equal(model.labels_, truth)
    assert model.subspaces_.sum(axis=1).max() < 100


def test_copies_of_rows_change_nothing():
    X, y = make_partly_labeled_wine()
    labeled_once = np.concatenate([np.full(len(y), -1), y])
    np.testing.assert_array_equal(fit(np.tile(X, (2, 1)), labeled_once).labels_, np.tile(fit(X, y).labels_, 2))


def test_threads_and_constant_columns():
    X, y = make_partly_labeled_wine()
    X = np.column_stack([X, np.full(len(X), 0.1)])
    one, two = fit(X, y), fit(X, y, n_jobs=2)
    np.testing.assert_array_equal(one.centers_, two.centers_)
    assert not one.subspaces_[:, -1].any()


@pytest.mark.parametrize(
    "parts",
    [
        {"selector": SelectKBest(k=3)},
        {"clusterer": CLWC()},
        {"clusterer": GaussianMixture(4)},
        {"leftover_clusterer": KMeans()},
        {"leftover_clusterer": GaussianMixture()},
        {"leftover_clusterer": DBSCAN(1.0)},
        {"indices": ["c_index", silhouette_score]},
    ],
    ids=lambda parts: "-".join(parts),
)
def test_each_part_can_be_replaced(parts):
    X, truth = make_blobs(200, 6, centers=4, random_state=1)
    model = fit(X, np.where((truth < 2) & (np.arange(200) < 60), truth, -1), **parts)
    assert adjusted_rand_score(truth, model.labels_) > 0.95
    assert not any(hasattr(part, "n_features_in_") for part in parts.values())


def test_the_given_parts_decide():
    X, y, _ = make_subspaces()

    def most_clusters(X, labels):
        return labels.max()

    model = fit(
        X,
        y,
        selector=SelectKBest(k=3),
        clusterer=MPCKMeans(3),
        indices=[most_clusters],
        max_new_classes=6,
        rules="thesis",
    )
    assert model.subspaces_.sum(axis=1).tolist() == [3] * len(model.classes_)
    assert model.stage_sizes_.tolist() == [3, 3, 6]
    assert (model.index_names_.tolist(), model.votes_.tolist()) == (["most_clusters"], [[6]])


def test_votes_match_scikit_learn_and_calinski_harabasz_breaks_a_tie():
    X = make_blobs(120, centers=[[0, 0], [0, 7], [60, 0], [60, 7]], random_state=0)[0]
    partitions = propose_partitions(X, None, 5)
    winner, votes = hold_vote(X, partitions, read_indices(["silhouette", metrics.davies_bouldin]), 1)
    assert votes[0] == 2 + np.argmax([silhouette_score(X, labels) for labels in partitions]) == 2
    assert votes[1] == 2 + np.argmin([davies_bouldin_score(X, labels) for labels in partitions]) == winner.max() + 1
    winner, votes = hold_vote(X, partitions, ["silhouette", "calinski_harabasz"], 1)
    assert (votes.tolist(), winner.max() + 1) == ([2, 4], 4)


def test_a_clusterer_that_does_not_converge_warns_once():
    X, y = make_partly_labeled_wine()
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = fit(X, y, clusterer=MPCKMeans(max_iter=1))
    assert [warning.category for warning in caught] == [ConvergenceWarning]
    assert not model.converged_


@pytest.mark.parametrize(
    "option",
    [
        {"rules": "paper"},
        {"overlap": "no"},
        {"alpha": -1},
        {"max_new_classes": -1},
        {"indices": ["silhouete"]},
        {"indices": []},
        {"selector": "cfs"},
        {"selector": SelectKBest(k=0)},
        {"clusterer": KMeans},
    ],
    ids=str,
)
def test_an_impossible_option_is_named(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        fit(*make_partly_labeled_wine(), **option)
