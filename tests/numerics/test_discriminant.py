"""The linear discriminant and its axes."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ssmbc._numerics.discriminant import class_axes, class_moments, discriminant
from ssmbc._numerics.embedding import Embedding


def test_the_discriminant_is_scikit_learns():
    classes = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 4)) + np.eye(3, 4)[classes]

    slopes, intercepts = discriminant(*class_moments(Embedding(X, np.zeros((4, 4))), np.eye(3)[classes]), shrink=0)

    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X, classes).decision_function(X)  # it divides by n
    assert_allclose(np.diff(X @ slopes + intercepts), np.diff(expected) * 87 / 90, atol=1e-6)


def test_the_axes_put_the_classes_first_keep_plain_noise_and_mute_a_thin_direction():
    classes = np.arange(2000) % 2
    X = np.random.default_rng(0).normal(size=(2000, 3)) * [0.05, 1, 1]
    X[:, 2] += 6 * classes - 3

    seen = X @ class_axes(Embedding(X, np.zeros((3, 3))), classes)

    telling, noise, thin = seen[classes == 0].std(axis=0)
    assert abs(np.corrcoef(seen[:, 0], X[:, 2])[0, 1]) > 0.99
    assert telling > noise > telling / 3 > 5 * thin
