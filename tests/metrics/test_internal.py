import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn import metrics as sklearn_metrics
from sklearn.datasets import load_iris

from ssmbc import metrics
from ssmbc._runtime.seeding import make_rng
from ssmbc.exceptions import FeatureError, InputError, LabelError, OptionError
from ssmbc.metrics import _centroids as centroids
from ssmbc.metrics import _pairs as pairs

NAMES = ["silhouette", "calinski_harabasz", "davies_bouldin", "c_index", "gamma"]
IRIS, SPECIES = load_iris(return_X_y=True)


def draw(n_rows, n_features, n_clusters, decimals=12):
    rng = np.random.default_rng(n_rows)
    labels = rng.permutation(np.r_[np.arange(n_clusters), rng.integers(n_clusters, size=n_rows - n_clusters)])
    X = rng.normal(size=(n_clusters, n_features))[labels] + rng.normal(size=(n_rows, n_features))
    return X.round(decimals), labels


def brute_force(X, labels):
    """Not through pdist, which on ARM fuses its multiply-adds and so finds other ties."""
    i, j = np.triu_indices(len(X), k=1)
    distances, is_within = np.sqrt(sum((column[i] - column[j]) ** 2 for column in X.T)), labels[i] == labels[j]
    within, between, ordered = distances[is_within], distances[~is_within], np.sort(distances)
    least, most = ordered[: len(within)].sum(), ordered[-len(within) :].sum()
    signs = np.sign(between - within[:, None])
    return {"c_index": (within.sum() - least) / (most - least), "gamma": signs.sum() / np.abs(signs).sum()}


@pytest.mark.usefixtures("each_kernel_path")
@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("shape", [(5, 2, 2), (31, 1, 2), (32, 2, 3), (33, 7, 4), (64, 40, 2), (65, 3, 40), (97, 5, 6)])
def test_c_index_and_gamma_match_brute_force_with_and_without_ties(shape, decimals):
    X, labels = draw(*shape, decimals)
    expected = brute_force(X, labels)

    assert metrics.gamma(X, labels) == expected["gamma"]
    assert metrics.c_index(X, labels) == pytest.approx(expected["c_index"], abs=1e-13)


@pytest.mark.usefixtures("each_kernel_path")
@pytest.mark.parametrize("shape", [(5, 2, 2), (33, 1, 4), (64, 40, 2), (65, 3, 40), (700, 9, 6)])
def test_the_other_three_match_scikit_learn(shape):
    X, labels = draw(*shape)

    assert metrics.silhouette(X, labels) == pytest.approx(sklearn_metrics.silhouette_score(X, labels))
    assert metrics.calinski_harabasz(X, labels) == pytest.approx(sklearn_metrics.calinski_harabasz_score(X, labels))
    assert metrics.davies_bouldin(X, labels) == pytest.approx(sklearn_metrics.davies_bouldin_score(X, labels))


@pytest.mark.usefixtures("each_kernel_path")
def test_iris_has_the_values_of_fpc():
    """From cluster.stats of fpc 2.2-10, and Davies-Bouldin from scikit-learn."""
    expected = dict(zip(NAMES, [0.5034774407, 487.3308763749, 0.7513707095, 0.0467615102, 0.8794725535], strict=True))

    assert metrics.internal_indices(IRIS, SPECIES).to_dict() == pytest.approx(expected, abs=1e-10)
    assert metrics.gamma(np.round(10 * IRIS), SPECIES) == (25_893_410 - 1_652_945) / (25_893_410 + 1_652_945)


@pytest.mark.parametrize("labels", [SPECIES * 400 - 1, SPECIES * 10**9, np.array(["b", "c", "a"])[SPECIES]])
def test_the_names_of_the_clusters_do_not_matter(labels):
    expected = metrics.internal_indices(IRIS, SPECIES)

    np.testing.assert_allclose(metrics.internal_indices(IRIS, labels), expected, rtol=1e-12)


def test_four_points_on_a_line():
    assert metrics.gamma([0, 1, 2, 4], list("aabb")) == 2 / 3
    assert metrics.c_index([0, 1, 2, 4], list("aabb")) == pytest.approx(0.2)


def test_each_index_alone_equals_its_value_among_the_five():
    X, labels = draw(200, 4, 3)

    assert metrics.internal_indices(X, labels).to_dict() == {name: getattr(metrics, name)(X, labels) for name in NAMES}


@pytest.mark.usefixtures("each_kernel_path")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("decimals", [0, 12])
def test_tasks_threads_and_kernel_paths_change_no_bit(monkeypatch, n_jobs, decimals):
    X, labels = draw(301, 6, 5, decimals)
    with monkeypatch.context() as patch:
        patch.setenv("SSMBC_PORTABLE", "1")
        in_one_task = metrics.internal_indices(X, labels, n_jobs=1)
    monkeypatch.setattr(pairs, "DIFFERENCES_PER_TASK", 1)
    monkeypatch.setattr(pairs, "KEYS_PER_TASK", 1000)
    monkeypatch.setattr(pairs, "KEYS_WORTH_SHARING", 100)

    assert metrics.internal_indices(X, labels, n_jobs=n_jobs).equals(in_one_task)


def test_davies_bouldin_in_blocks_matches_scikit_learn(monkeypatch):
    X, labels = draw(200, 3, 25)
    monkeypatch.setattr(centroids, "CENTER_PAIRS_PER_BLOCK", 100)

    assert metrics.davies_bouldin(X, labels) == pytest.approx(sklearn_metrics.davies_bouldin_score(X, labels))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X * 2.0**600,
        lambda X: X * 2.0**-600,
        lambda X: X + 1e12,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: X.tolist(),
        lambda X: np.broadcast_to(np.asfortranarray(X), X.shape),
        lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "Float32", 2: object}).assign(constant=True),
    ],
)
def test_scale_offset_and_storage_do_not_matter(convert):
    X = np.round(10 * IRIS)

    expected = metrics.internal_indices(X, SPECIES)

    np.testing.assert_allclose(metrics.internal_indices(convert(X), SPECIES), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        ([0.1] * 3 + [0.7] * 3, [1, np.inf, 0, 0, 1]),
        ([0.1] * 6, [0, np.nan, np.nan, np.nan, np.nan]),
        ([0.0] * 6, [0, np.nan, np.nan, np.nan, np.nan]),
    ],
)
def test_clusters_without_scatter(X, expected):
    np.testing.assert_array_equal(metrics.internal_indices(X, [0, 0, 0, 1, 1, 1]), expected)


def test_equal_distances_rank_nothing():
    assert metrics.internal_indices(0.3 * np.eye(7), [0, 0, 0, 1, 1, 1, 1])[["c_index", "gamma"]].isna().all()


@pytest.mark.parametrize("X", [[-1, 0, 1, -2, 0, 2, 9], [0.1, 0.2, 0.7, 0.7, 0.1, 0.2, 9], [1, 1, 1, 1, 1, 1, 9]])
def test_coinciding_centers_are_the_worst_davies_bouldin(X):
    assert metrics.davies_bouldin(X, [0, 0, 0, 1, 1, 1, 2]) == np.inf


@pytest.mark.parametrize("name", [*NAMES, "internal_indices"])
@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1, 2]])
def test_one_cluster_and_all_singletons_are_refused(name, labels):
    with pytest.raises(LabelError, match="at least 2 clusters and fewer clusters than rows"):
        getattr(metrics, name)([0, 1, 5], labels)


@pytest.mark.parametrize("score", [metrics.gamma, metrics.c_index, metrics.internal_indices])
@pytest.mark.parametrize("sample_size", [None, metrics.MAX_RANKED_ROWS + 1])
def test_too_many_rows_to_rank_are_refused(score, sample_size):
    with pytest.raises(InputError, match="sample_size="):
        score(*draw(metrics.MAX_RANKED_ROWS + 2, 1, 2), sample_size=sample_size)


def test_a_sample_scores_the_drawn_rows_and_the_centroid_indices_all_rows():
    X, labels = draw(30_000, 3, 4)
    rows = make_rng(5, "sample").choice(len(X), 80, replace=False)

    sampled = metrics.internal_indices(X, labels, sample_size=80, random_state=5)

    assert sampled.to_dict() == pytest.approx(
        brute_force(X[rows], labels[rows])
        | {
            "silhouette": sklearn_metrics.silhouette_score(X[rows], labels[rows]),
            "calinski_harabasz": sklearn_metrics.calinski_harabasz_score(X, labels),
            "davies_bouldin": sklearn_metrics.davies_bouldin_score(X, labels),
        }
    )
    assert metrics.gamma(IRIS, SPECIES, sample_size=1000) == metrics.gamma(IRIS, SPECIES)


def test_a_sample_with_one_cluster_asks_for_more_rows():
    with pytest.raises(LabelError, match="Raise sample_size="):
        metrics.silhouette(np.arange(5000), np.arange(5000) == 0, sample_size=3, random_state=0)


@pytest.mark.parametrize("sample_size", [0, 0.5, "all"])
def test_an_impossible_sample_size_is_refused(sample_size):
    with pytest.raises(OptionError, match="sample_size="):
        metrics.gamma(IRIS, SPECIES, sample_size=sample_size)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, np.nan, 3], "'width' of X holds nan in row 'b'"),
        ([1, -np.inf, 3], "'width' of X holds -inf in row 'b'"),
        (pd.array([1, None, 3], dtype="Int64"), "'width' of X holds nan in row 'b'"),
        (np.array([1.0, pd.NA, 3.0], dtype=object), "'width' of X holds nan in row 'b'"),
        (["1", "2", "3"], "'width' of X has dtype"),
        (pd.Categorical([1, 2, 3]), "'width' of X has dtype category"),
        (pd.date_range("2020", periods=3), "'width' of X has dtype datetime"),
        ([1j, 2, 3], "'width' of X has dtype complex"),
    ],
)
def test_a_column_without_distances_is_named(column, message):
    with pytest.raises(FeatureError, match=message):
        metrics.silhouette(pd.DataFrame({"length": [1, 2, 3], "width": column}, index=list("abc")), [0, 0, 1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((3, 0)), "no columns"),
        (np.ones((3, 2, 2)), "rows by features"),
        (np.ones((4, 2)), "X has 4 rows, but labels has 3"),
        (csr_array(np.eye(3)), "toarray"),
        (pd.DataFrame(np.eye(3), index=[2, 0, 1]), "another order"),
    ],
)
def test_what_is_not_a_table_of_the_labeled_rows_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        metrics.silhouette(X, pd.Series([0, 0, 1]))
