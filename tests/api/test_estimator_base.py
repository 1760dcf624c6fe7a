import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

import ssmbc
from ssmbc.exceptions import LabelError

TRUTH = np.arange(90) // 30
X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)) + 9 * np.eye(3)[TRUTH])


@pytest.mark.parametrize("kind", [ssmbc.SubspaceMixture, ssmbc.KMF, ssmbc.MPCKMeans, ssmbc.CLWC])
def test_y_on_a_shuffled_index_is_refused_and_the_score_is_accuracy(kind):
    shuffled = pd.Series(TRUTH).sample(frac=1, random_state=0)
    with pytest.raises(LabelError, match="index"):
        kind().fit(X, y=shuffled)

    estimator = kind(random_state=0).fit(X, pd.Series(TRUTH, index=range(100, 190)))
    noisy = np.where(np.arange(90) % 5 == 0, 0, TRUTH)
    noisy[::2] = -1

    assert estimator.score(X, noisy) == accuracy_score(noisy[1::2], estimator.predict(X)[1::2]) < 1
    with pytest.raises(LabelError, match="labeled row"):
        estimator.score(X, np.full(90, -1))


def test_a_class_with_no_label_is_scored_against_a_new_one():
    estimator = ssmbc.MPCKMeans(n_clusters=3, random_state=0).fit(X, np.where(TRUTH == 0, -1, TRUTH))

    assert estimator.score(X, TRUTH) == 1


def test_the_summary_names_a_feature_that_matches_the_labels():
    table = X.assign(y=np.where(np.arange(90) % 2, TRUTH, -1), island=10.5 * TRUTH)

    assert "every labeled row: island" in " ".join(str(ssmbc.fit("y ~ .", table, "mpckm").summary()).split())
