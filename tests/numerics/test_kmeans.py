"""k-means, against scikit-learn's."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from ssmbc._numerics.kmeans import STEPS, k_means, refine_clusters


def test_it_finds_clear_clusters_in_any_order_of_the_rows():
    points, truth = make_blobs([20, 50, 80, 30], 5, cluster_std=0.5, random_state=0)

    assert adjusted_rand_score(k_means(points, 4), truth) == 1
    assert adjusted_rand_score(k_means(points[::-1], 9)[::-1], k_means(points, 9)) == 1


def test_its_steps_are_lloyds():
    points, start = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 4
    means = np.array([points[start == k].mean(axis=0) for k in range(4)])

    expected = KMeans(4, init=means, max_iter=STEPS - 1, tol=0).fit(points).labels_  # it then assigns once more

    assert (refine_clusters(points, start) == expected).all()


def test_equal_rows_are_not_parted():
    points = np.repeat([[0.1, 0.3], [2.7, 1.1]], 7, axis=0)

    assert adjusted_rand_score(k_means(points, 5), np.arange(14) // 7) == 1
