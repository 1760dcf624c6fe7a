import warnings
from itertools import combinations

import numpy as np
import pytest
from mixture_data import as_table, draw, fit
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score

import ssmbc
from ssmbc import MPCKMeans
from ssmbc.exceptions import ConvergenceWarning, OptionError

each_metric = pytest.mark.parametrize(
    ("metric", "per_cluster"), [("diagonal", False), ("diagonal", True), ("full", False), ("full", True)]
)


def make_problem(seed, source):
    """Overlapping blobs with random constraints, so that links of both kinds get broken; and every implied pair."""
    rng = np.random.default_rng(seed)
    X = make_blobs(70, 3, centers=3, cluster_std=3, random_state=seed)[0] * [1, 30, 0.1] + [5, 0, -2]
    y = np.full(70, -1)
    groups, apart, given, loose = [], [], {}, []
    if source != "pairs":
        y[:24] = rng.permutation(np.arange(24) % 4)
        groups = [list(np.flatnonzero(y == code)) for code in range(4)]
        apart = list(combinations(groups, 2))
    if source != "labels":
        # Two chains with a cannot-link between them, then a chain that a cannot-link contradicts.
        given["must_link"] = [(30, 31), (31, 32), (32, 33), (40, 41), (41, 42), (50, 51), (51, 52), (52, 53)]
        given["cannot_link"] = [(30, 41), (50, 53), (60, 61), (60, 32)]
        chains = [[30, 31, 32, 33], [40, 41, 42]]
        groups, loose = groups + chains, [(50, 51), (51, 52), (52, 53)]
        apart += [chains, ([50], [53]), ([60], [61]), ([60], chains[0])]
    must = [pair for group in groups for pair in combinations(group, 2)] + loose
    return X, y, given, must, [(i, j) for first, second in apart for i in first for j in second]


def unpack(model):
    """Each row's cluster, and each cluster's metric as a matrix."""
    matrices = [metric if metric.ndim == 2 else np.diag(metric) for metric in model.metrics_]
    return np.searchsorted(model.cluster_labels_, model.labels_), matrices * (model.n_clusters_ // len(matrices))


def loop_objective(model, X, clusters, must, cannot):
    matrices = unpack(model)[1]

    def norm(vector, h):
        return vector @ matrices[h] @ vector

    log_dets = [np.linalg.slogdet(matrix)[1] for matrix in matrices]
    total = sum(norm(x - model.cluster_centers_[h], h) - log_dets[h] for x, h in zip(X, clusters, strict=True))
    for i, j in must:
        if clusters[i] != clusters[j]:
            total += model.must_link_weight * (norm(X[i] - X[j], clusters[i]) + norm(X[i] - X[j], clusters[j])) / 2
    for i, j in cannot:
        if (h := clusters[i]) == clusters[j]:
            total += model.cannot_link_weight * (norm(model.spans_[h], h) - norm(X[i] - X[j], h))
    return total


def fit_softly(X, y, given, metric, per_cluster, **options):
    options |= {"must_link_weight": 0.06, "cannot_link_weight": 0.004, "tol": 0, "random_state": 0}
    return MPCKMeans(3, metric=metric, per_cluster=per_cluster, **options).fit(X, y, **given)


@each_metric
@pytest.mark.parametrize("source", ["labels", "pairs", "both"])
@pytest.mark.usefixtures("each_kernel_path")
def test_objective_equals_a_loop_over_pairs(source, metric, per_cluster):
    broken_must = broken_cannot = 0
    for seed in range(3):
        X, y, given, must, cannot = make_problem(seed, source)
        model = fit_softly(X, y, given, metric, per_cluster)
        clusters = unpack(model)[0]
        assert model.objective_ == pytest.approx(loop_objective(model, X, clusters, must, cannot), rel=1e-10)
        broken_must += sum(clusters[i] != clusters[j] for i, j in must)
        broken_cannot += sum(clusters[i] == clusters[j] for i, j in cannot)
    assert min(broken_must, broken_cannot) > 0


@each_metric
def test_no_single_row_can_move_to_lower_the_objective(metric, per_cluster):
    X, y, given, must, cannot = make_problem(3, "both")
    model = fit_softly(X, y, given, metric, per_cluster)
    for row in range(len(X)):
        for shift in (1, 2):
            moved = unpack(model)[0]
            moved[row] = (moved[row] + shift) % 3
            assert loop_objective(model, X, moved, must, cannot) > model.objective_


@each_metric
def test_metric_is_the_inverse_of_the_scatter_with_broken_links(metric, per_cluster):
    X, y, given, must, cannot = make_problem(4, "both")
    model = fit_softly(X, y, given, metric, per_cluster)
    clusters, matrices = unpack(model)
    with pytest.warns(ConvergenceWarning):  # The last update used the spans of the iteration before.
        spans = fit_softly(X, y, given, metric, per_cluster, max_iter=model.n_iter_ - 1).spans_
    scatter, repulsion = np.zeros((2, 3, 3, 3))
    for h in range(3):
        offsets = X[clusters == h] - X[clusters == h].mean(axis=0)
        scatter[h] = offsets.T @ offsets
    for i, j in must:
        if clusters[i] != clusters[j]:
            scatter[clusters[[i, j]]] += model.must_link_weight / 2 * np.outer(X[i] - X[j], X[i] - X[j])
    for i, j in cannot:
        if (h := clusters[i]) == clusters[j]:
            span = spans[h]
            repulsion[h] += model.cannot_link_weight * (np.outer(span, span) - np.outer(X[i] - X[j], X[i] - X[j]))

    for members in [[0], [1], [2]] if per_cluster else [[0, 1, 2]]:
        push = repulsion[members].sum(axis=0)
        if metric == "full":
            units = np.outer(X.std(axis=0), X.std(axis=0))
            values, vectors = np.linalg.eigh(push / units)
            push = vectors @ np.diag(values.clip(0)) @ vectors.T * units
        covariance = (scatter[members].sum(axis=0) + push) / np.isin(clusters, members).sum()
        expected = np.linalg.inv(covariance) if metric == "full" else np.diag(1 / np.diag(covariance))
        np.testing.assert_allclose(matrices[members[0]], expected, rtol=1e-7)


@each_metric
def test_a_broken_cannot_link_is_never_a_reward(metric, per_cluster):
    X, y, given, _, cannot = make_problem(5, "both")
    X[:, 1] += 300 * X[:, 0]
    model = fit_softly(X, y, given, metric, per_cluster)
    gaps = np.array([X[i] - X[j] for i, j in cannot])
    for span, matrix in zip(model.spans_, unpack(model)[1], strict=True):
        assert span @ matrix @ span >= ((gaps @ matrix) * gaps).sum(axis=1).max()


@each_metric
@pytest.mark.usefixtures("each_kernel_path")
def test_predict_repeats_the_labels_of_free_rows(metric, per_cluster):
    X, y, given, _, _ = make_problem(6, "labels")
    model = fit_softly(X, y, given, metric, per_cluster)
    np.testing.assert_array_equal(model.predict(X)[y < 0], model.labels_[y < 0])


def test_a_full_metric_separates_parallel_bands_that_a_diagonal_one_cannot():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 2
    along = rng.normal(0, 10, 300)
    X = np.column_stack([along, along + 3 * truth + rng.normal(0, 0.3, 300)])
    y = np.where(np.arange(300) < 200, truth, -1)
    scores = {
        metric: adjusted_rand_score(truth[200:], MPCKMeans(2, metric=metric, random_state=0).fit_predict(X, y)[200:])
        for metric in ("diagonal", "full")
    }
    assert scores["full"] > 0.95 > 0.5 > scores["diagonal"]


def test_the_thesis_rule_keeps_the_last_count_before_the_objective_stops_falling():
    X, truth = load_wine(return_X_y=True)
    y = np.where((np.arange(len(X)) % 5 == 0) & (truth < 2), truth, -1)
    model = MPCKMeans("thesis", max_clusters=60, random_state=0).fit(X, y)
    counts, objectives = model.objective_path_.T
    assert counts.tolist() == list(range(2, model.n_clusters_ + 2))
    assert (np.diff(objectives[:-1]) < 0).all()
    assert objectives[-1] >= objectives[-2] == model.objective_
    assert MPCKMeans("thesis", max_clusters=3, random_state=0).fit(X, y).n_clusters_ == 3


def test_a_cannot_link_inside_a_chain_fits():
    X, truth = make_blobs(60, 2, centers=[[0, 0], [9, 9]], shuffle=False, random_state=0)
    chain = [(i, i + 1) for i in range(59)]
    labels = MPCKMeans(2, random_state=0).fit_predict(X, must_link=chain, cannot_link=[(0, 59)])
    assert labels[0] != labels[59]
    assert adjusted_rand_score(truth, labels) > 0.9


def test_labels_overrule_a_pair_of_labeled_rows():
    X, y, *_ = make_problem(0, "labels")
    same, other = np.flatnonzero(y == 0)[:2], np.flatnonzero(y == 1)[0]
    plain = MPCKMeans(4, random_state=0).fit(X, y)
    paired = MPCKMeans(4, random_state=0).fit(X, y, must_link=[(same[0], other)], cannot_link=[same])
    assert paired.objective_ == plain.objective_


def test_hitting_max_iter_warns_once():
    X = np.random.default_rng(0).normal(size=(300, 4))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = MPCKMeans("thesis", max_iter=2, n_init=2, random_state=0).fit(X)
    assert [warning.category for warning in caught] == [ConvergenceWarning]
    assert (model.n_iter_, model.converged_) == (2, False)


@pytest.mark.parametrize(
    "option",
    [
        {"metric": "diag"},
        {"n_clusters": 0},
        {"n_clusters": 2.5},
        {"n_clusters": 11},
        {"per_cluster": "no"},
        {"must_link_weight": -1},
        {"alpha": 2},
        {"max_clusters": 0},
        {"tol": np.nan},
        {"max_iter": 0},
    ],
)
def test_an_impossible_option_is_named(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        MPCKMeans(**option).fit(np.eye(10))


def test_full_metrics_on_too_many_features_are_refused():
    with pytest.raises(OptionError, match='metric="diagonal"'):
        MPCKMeans(2, metric="full").fit(np.eye(4, 5000))


@pytest.mark.parametrize("metric", ["diagonal", "full"])
def test_a_small_new_class_does_not_split_a_large_neighbor(metric, tmp_path):
    """Of 2,900 rows that lie 4.2 sd from its 24, the nearest center would give it about 50, and then ever more."""
    X, y, truth = draw((2900, 100, 24), n_features=6, shift=0, fraction=0.5)
    X[truth == 1, 2:4] += 7
    X[truth == 2, :2] += 3

    res = fit(X, y, method="mpckm", metric=metric, labeling="random")
    res.save(tmp_path / "fit")

    is_new = res.classification == "new_1"
    assert is_new[truth == 2].sum() >= 15
    assert is_new[truth == 0].sum() <= 6
    predicted = ssmbc.load(tmp_path / "fit").predict(as_table(X), reject=False)
    assert (predicted == "new_1")[truth == 0].sum() <= 6
