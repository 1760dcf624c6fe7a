import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from ssmbc import metrics
from ssmbc.metrics import _silhouette


@pytest.mark.parametrize("n_clusters", [2, 7, 100])
@pytest.mark.parametrize("block_rows", [13, 2048])
@pytest.mark.parametrize(("offset", "far", "copies"), [(0, 0, 1), (1e9, 0, 1), (0, 1e8, 1), (0, 0, 5)])
def test_wide_rows_lose_no_digits(monkeypatch, n_clusters, block_rows, offset, far, copies):
    monkeypatch.setattr(_silhouette, "BLOCK_ROWS", block_rows)
    rng = np.random.default_rng(0)
    labels = rng.integers(n_clusters, size=150 // copies)
    X = rng.normal(size=(len(labels), 80)) + 0.3 * labels[:, None] + offset + far * (labels[:, None] == 1)
    X, labels = np.tile(X, (copies, 1)), np.tile(labels, copies)

    found = metrics.silhouette(X, labels, n_jobs=1)

    assert found == pytest.approx(silhouette_score(cdist(X, X), labels, metric="precomputed"), abs=1e-12)
    assert found == metrics.silhouette(X, labels, n_jobs=2)


def test_equal_wide_rows_score_zero():
    assert metrics.silhouette(np.full((6, 80), 0.1), [0, 0, 0, 1, 1, 1]) == 0
