from itertools import permutations

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from ssmbc import CLWC
from ssmbc.exceptions import LabelError, OptionError


def weighted_distances(model, X):
    return (model.weights_ * (X[:, None, :] - model.cluster_centers_) ** 2).sum(axis=2)


@pytest.mark.usefixtures("each_kernel_path")
@pytest.mark.parametrize("seed", range(3))
def test_the_fit_is_a_fixed_point_of_the_papers_updates(seed):
    X, truth = make_blobs(150, 4, centers=4, cluster_std=5, random_state=seed)
    X *= [1, 100, 0.01, 3]
    y = np.where((np.arange(150) < 40) & (truth < 3), truth, -1)
    model = CLWC(4, tol=0, random_state=seed).fit(X, y)

    variances = np.array([X[model.labels_ == h].var(axis=0) for h in range(4)])
    np.testing.assert_allclose(model.weights_, variances.prod(axis=1, keepdims=True) ** 0.25 / variances)
    distances = weighted_distances(model, X)
    assert model.objective_ == pytest.approx(distances[np.arange(150), model.labels_].sum())
    np.testing.assert_array_equal(model.labels_[y < 0], distances[y < 0].argmin(axis=1))
    np.testing.assert_array_equal(model.labels_[y >= 0], y[y >= 0])
    costs = np.array([distances[y == code].sum(axis=0) for code in range(3)])
    assert min(permutations(range(4), 3), key=lambda homes: costs[range(3), homes].sum()) == (0, 1, 2)


def test_pairs_are_kept_against_the_geometry():
    rng = np.random.default_rng(0)
    X = make_blobs(120, 3, centers=3, random_state=0)[0]
    must, cannot = rng.permutation(120)[:60].reshape(2, 15, 2)
    cannot = np.concatenate([cannot, np.column_stack([must[:-1, 0], must[1:, 1]])])
    labels = CLWC(3, random_state=0).fit_predict(X, must_link=must, cannot_link=cannot)
    assert (labels[must[:, 0]] == labels[must[:, 1]]).all()
    assert (labels[cannot[:, 0]] != labels[cannot[:, 1]]).all()


def test_a_cannot_linked_pair_takes_the_cheapest_two_clusters():
    X = np.concatenate([np.linspace(-1, 1, 20), np.linspace(9, 11, 20), [0, 3]])[:, None]
    for pair in [(40, 41), (41, 40)]:
        labels = CLWC(2, random_state=0).fit_predict(X, cannot_link=[pair])
        assert labels[40] == labels[0] != labels[41] == labels[20]


def test_a_contradiction_names_the_pair():
    X = np.eye(8)
    with pytest.raises(LabelError, match=r"\(2, 5\).*a cannot-link"):
        CLWC(2).fit(X, must_link=[(2, 3), (3, 4), (4, 5)], cannot_link=[(0, 1), (2, 5)])
    with pytest.raises(LabelError, match=r"\(1, 6\).*their labels"):
        CLWC(2).fit(X, [-1, 0, -1, -1, -1, -1, 1, -1], must_link=[(1, 3), (3, 6)])
    with pytest.raises(LabelError, match=r"\(0, 1\)"):
        CLWC(2).fit(X, [0, 0, 1, 1, -1, -1, -1, -1], cannot_link=[(0, 1)])


def test_cannot_links_that_need_more_clusters_warn():
    with pytest.warns(UserWarning, match="1 of the cannot-links with 2 clusters"):
        CLWC(2, random_state=0).fit(np.eye(6), cannot_link=[(0, 1), (1, 2), (0, 2)])


def test_the_default_is_one_cluster_per_known_class():
    X, truth = make_blobs(90, 2, centers=3, random_state=0)
    assert set(CLWC().fit_predict(X, np.where(truth < 2, truth, -1))) == {0, 1}
    with pytest.raises(OptionError, match="n_clusters"):
        CLWC().fit(X)
