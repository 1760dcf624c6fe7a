"""What MPCKMeans and CLWC promise alike."""

from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from ssmbc import CLWC, MPCKMeans
from ssmbc.exceptions import FeatureError, LabelError

METHODS = {
    "mpckm": MPCKMeans,
    "mpckm-full-per-cluster": partial(MPCKMeans, metric="full", per_cluster=True),
    "clwc": partial(CLWC, n_init=2),
}


@pytest.fixture(params=METHODS)
def method(request):
    return partial(METHODS[request.param], random_state=0)


def make_partly_labeled():
    """Four blobs of falling size. The last two are known, as classes 7 and 3."""
    X, truth = make_blobs([60, 50, 40, 30], 5, random_state=1)
    return X, np.where(np.arange(len(X)) % 4 == 0, np.array([-1, -1, 7, 3])[truth], -1), truth


@pytest.mark.parametrize("estimator", [MPCKMeans(max_clusters=4), CLWC(2, n_init=1)], ids=["mpckm", "clwc"])
def test_scikit_learn_conventions(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_known_classes_keep_their_codes_and_new_ones_follow_largest_first(method):
    X, y, truth = make_partly_labeled()
    model = method(4).fit(X, y)
    np.testing.assert_array_equal(model.labels_, np.array([8, 9, 7, 3])[truth])
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.classes_.tolist() == model.cluster_labels_.tolist() == [3, 7, 8, 9]
    np.testing.assert_allclose(model.cluster_centers_, [X[truth == code].mean(axis=0) for code in (3, 2, 0, 1)])


def test_units_and_constant_columns_change_nothing(method):
    X, truth = load_wine(return_X_y=True)
    X = X[:, :5]
    y = np.where((np.arange(len(X)) % 4 == 0) & (truth > 0), truth, -1)
    changed = np.column_stack([X * [1e-9, 1e9, 1, -1, 1] + [0, 0, 1e9, 0, 0], np.full(len(X), 0.1)])
    plain, other = method(3).fit(X, y), method(3).fit(changed, y)
    np.testing.assert_array_equal(other.labels_, plain.labels_)
    np.testing.assert_array_equal(other.predict(changed), plain.predict(X))


def test_threads_give_the_same_bits(method):
    X, truth = make_blobs(30_000, 20, centers=6, cluster_std=6, random_state=0)
    y = np.where(np.arange(len(X)) % 9 == 0, truth, -1)
    one, two = (method(6, n_jobs=n_jobs, tol=1e-2).fit(X, y) for n_jobs in (1, 2))
    assert one.objective_ == two.objective_
    np.testing.assert_array_equal(one.cluster_centers_, two.cluster_centers_)


def test_a_chain_of_100000_must_links_holds(method):
    X = np.random.default_rng(0).normal(size=(100_101, 2))
    X[100_001:] += 12
    chain = np.column_stack([np.arange(100_000), np.arange(1, 100_001)])
    labels = method(2).fit_predict(X, must_link=chain)
    assert labels.tolist() == [0] * 100_001 + [1] * 100


def test_pairs_choose_between_two_equally_good_partitions(method):
    corners = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (30, 1))
    X = corners + np.random.default_rng(0).normal(0, 0.05, corners.shape)
    for axis, must in enumerate([[(0, 1), (2, 3), (4, 5), (6, 7)], [(0, 2), (1, 3), (4, 6), (5, 7)]]):
        labels = method(2).fit_predict(X, must_link=must, cannot_link={(0, 3), (4, 7)})
        assert adjusted_rand_score(corners[:, axis], labels) == 1


def test_a_flag_does_not_outvote_the_other_features(method):
    X, truth = make_blobs(200, 4, centers=2, random_state=3)
    flag = np.random.default_rng(0).integers(0, 2, len(X))
    assert adjusted_rand_score(truth, method(2, n_init=10).fit_predict(np.column_stack([X, flag]))) == 1


def test_fewer_clusters_than_classes(method):
    X, truth = make_blobs(90, 2, centers=[[0, 0], [1, 0], [40, 40]], random_state=0)
    model = method(2).fit(X, truth)
    assert model.classes_.tolist() == [0, 1, 2]
    assert len(set(model.labels_)) == model.n_clusters_ == 2


def test_clusters_that_no_row_can_fill_are_dropped(method):
    X = np.repeat([[0.0, 1], [5, 2]], 10, axis=0)
    model = method(4).fit(X)
    assert model.n_clusters_ == 2
    assert sorted(np.bincount(model.labels_)) == [10, 10]
    assert method(3).fit(np.ones((5, 2))).labels_.tolist() == [0] * 5


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([(0, 10)], r"\(0, 10\)"),
        ([(-1, 2)], r"\(-1, 2\)"),
        ([(0.5, 2)], "0.5"),
        ([0, 1], "shape"),
        ([("a", "b")], "pairs"),
    ],
)
def test_a_wrong_pair_is_named(method, pairs, message):
    with pytest.raises(LabelError, match=f"cannot_link.*{message}"):
        method(2).fit(np.eye(10), cannot_link=pairs)


def test_limits_are_refused(method):
    with pytest.raises(LabelError, match="limit is 1,000"):
        method(2).fit(np.zeros((1001, 1)), np.arange(1001))
    with pytest.raises(FeatureError, match="column 1"):
        method(2).fit(np.eye(3) * [1, 1e200, 1])
