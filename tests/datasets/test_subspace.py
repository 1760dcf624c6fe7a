import numpy as np
import pandas as pd
import pytest

from ssmbc.datasets import make_subspace_clusters
from ssmbc.exceptions import OptionError


@pytest.mark.parametrize(
    ("n_samples", "n_features", "sizes", "n_noise"),
    [(400, 25, [10] * 4, 5), (400, 50, [10] * 4, 30), (120, 30, [3, 12, 25], 2), (125, 25, [10] * 5, 5)],
)
def test_subspaces_have_the_requested_sizes(n_samples, n_features, sizes, n_noise):
    for seed in range(5):
        data, relevance = make_subspace_clusters(
            n_samples, n_features, len(sizes), sizes, n_noise=n_noise, return_relevance=True, random_state=seed
        )

        assert data.shape == (n_samples, n_features + 1)
        assert set(data["class"].value_counts()) == {n_samples // len(sizes)}
        assert relevance.sum(axis=1).tolist() == sizes
        assert (~relevance.any()).sum() == n_noise


@pytest.mark.parametrize(("noise", "mean", "sd"), [("normal", 0, 1), ("uniform", 0.5, 12**-0.5)])
def test_the_reported_relevance_is_where_the_classes_differ_from_noise(noise, mean, sd):
    data, relevance = make_subspace_clusters(20_000, noise=noise, return_relevance=True, random_state=0)
    means, sds = (data.groupby("class").agg(statistic).to_numpy() for statistic in ("mean", "std"))
    is_relevant = relevance.to_numpy()

    np.testing.assert_allclose(means[~is_relevant], mean, atol=0.06)
    np.testing.assert_allclose(sds[~is_relevant], sd, atol=0.06)
    np.testing.assert_allclose(means[is_relevant], 5.5, atol=4.53)
    np.testing.assert_allclose(sds[is_relevant], 0.35, atol=0.17)


def test_a_seed_fixes_the_table():
    pd.testing.assert_frame_equal(make_subspace_clusters(random_state=1), make_subspace_clusters(random_state=1))
    assert not make_subspace_clusters(random_state=1).equals(make_subspace_clusters(random_state=2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": "pink"}, "noise="),
        ({"n_classes": 0}, "n_classes"),
        ({"n_relevant": [1, 2]}, "each of 4 classes"),
        ({"n_relevant": 0.5}, "a count"),
        ({"n_noise": 20}, "do not fit"),
        ({"n_relevant": 2, "n_noise": 5}, "at least 17"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(OptionError, match=message):
        make_subspace_clusters(**options)
