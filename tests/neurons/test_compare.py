import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, ward
from scipy.stats import wilcoxon
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC

from ssmbc._describe.wilcoxon import paired_p_value
from ssmbc.exceptions import OptionError
from ssmbc.neurons import classify, compare
from ssmbc.neurons._ward import WardClassifier

MODEL = ["classifier", "selection", "search"]


@pytest.fixture
def blurred(cells):
    """The same cells, with types that overlap."""
    return (cells.iloc[:, :5] + np.random.default_rng(1).normal(0, 6, (120, 5))).assign(type=cells["type"])


def test_the_default_grid(cells):
    cells = cells.replace({"HT": None})
    result = compare("type ~ .", cells, searches=["forward", "backward"], cv=2, random_state=0, n_jobs=1)
    counts = result.table.groupby("classifier").size().to_dict()
    assert counts == {"naive_bayes": 5, "logistic": 5, "tree": 3, "knn": 3, "mlp": 3, "ward": 5}
    assert result.best[["accuracy", "n_features"]].tolist() == [1, 1]
    assert "Wrappers around tree, knn, mlp" in str(result.summary())


def test_logistic_regression_is_wrapped_for_many_types_only_on_request(cells):
    def selections(given):
        return set(compare("type ~ .", cells, "logistic", given, "forward", 2, n_jobs=1).table["selection"])

    assert "wrapper" in selections(["wrapper"]) - selections("auto")


def test_each_model_scores_as_classify_does_on_the_same_folds(blurred):
    common = {"cv": 3, "random_state": 5, "n_jobs": 1}
    result = compare("type ~ .", blurred, ["naive_bayes", "tree"], searches="genetic", baselines=False, **common)
    assert len(result.table) == 5
    for (classifier, selection, _), scores in result.scores.groupby(MODEL):
        alone = classify("type ~ .", blurred, classifier, selection, search="genetic", **common)
        assert scores["accuracy"].tolist() == alone.fold_accuracy.tolist()


def test_p_values_are_wilcoxons_against_the_best(blurred):
    classifiers = {"guess": DummyClassifier(), "svm": SVC()}
    result = compare("type ~ .", blurred, classifiers, None, baselines=False, random_state=0, n_jobs=1)
    right = (result.scores.pivot(index="fold", columns="classifier", values="accuracy") * 12).round()
    assert result.table["classifier"].tolist() == ["svm", "guess"]
    assert result.table["p_value"].iloc[1] == pytest.approx(wilcoxon(right["guess"], right["svm"]).pvalue)
    assert result.summary().tables[0].frame[""].tolist() == ["*", ""]


def test_p_values_of_equal_and_missing_scores():
    assert paired_p_value([0.1 + 0.2] * 9, [0.3] * 9) == 1
    assert paired_p_value([1, 2, 3, 4, 5, 6, np.nan], [0] * 7) == 2 / 2**6
    assert np.isnan(paired_p_value([np.nan], [1]))


def test_wards_centroids_are_scipys_whatever_the_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 4))
    clusters = fcluster(ward(X), 3, "maxclust")
    expected = np.sort([X[clusters == cluster].mean(axis=0) for cluster in (1, 2, 3)], axis=0)
    np.testing.assert_allclose(np.sort(WardClassifier().fit(X, rng.integers(3, size=50)).centroids_, axis=0), expected)


def test_ward_keeps_the_features_that_correlate_with_a_component():
    rng = np.random.default_rng(0)
    X = np.hstack([np.repeat(rng.normal(size=(400, 6)), [3, 4, 5, 6, 7, 8], axis=1), np.zeros((400, 4))])
    X += rng.normal(0, 0.2, X.shape)
    model = WardClassifier("pca_features").fit(X / X.std(axis=0), np.arange(400) % 2)
    assert model.columns_.tolist() == list(range(33))


def test_a_dask_cluster_gives_the_same_scores(blurred, on_dask):
    def scores(n_jobs):
        grid = ["naive_bayes", "tree"], "auto", "genetic"
        return compare("type ~ .", blurred, *grid, cv=2, random_state=0, n_jobs=n_jobs).scores

    pd.testing.assert_frame_equal(on_dask(lambda: scores(None)), scores(1), check_exact=True)


@pytest.mark.parametrize(
    ("option", "culprit"),
    [
        ({"classifiers": []}, "empty"),
        ({"classifiers": [SVC(), SVC(C=2)]}, "same name"),
        ({"searches": ["best"]}, "best"),
    ],
)
def test_a_wrong_grid_is_refused(option, culprit, cells):
    with pytest.raises(OptionError, match=culprit):
        compare("type ~ .", cells, **option)
