import pickle

import numpy as np
import pytest

from ssmbc import CLWC, KMF, MPCKMeans
from ssmbc.exceptions import FeatureError, LabelError

each_estimator = pytest.mark.parametrize("estimator", [MPCKMeans, CLWC, KMF])
LABELS = np.arange(120) % 3


@each_estimator
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_named_by_column_and_row(cells, estimator, value):
    X = cells.drop(columns="type")
    fitted = estimator(random_state=0).fit(X, LABELS)
    X.loc["c7", "dend_tips"] = value
    for call in (fitted.predict, estimator().fit):
        with pytest.raises(FeatureError, match=r"'dend_tips'.*row 'c7'"):
            call(X)


@each_estimator
def test_text_and_extreme_columns_are_named(cells, estimator):
    with pytest.raises(FeatureError, match="'type'"):
        estimator().fit(cells, LABELS)
    X = cells.drop(columns="type").assign(soma_area=cells["soma_area"] * 1e200)
    with pytest.raises(FeatureError, match="column 'soma_area' are too large"):
        estimator().fit(X, LABELS)
    with pytest.raises(FeatureError) as caught:
        estimator().fit(X.to_numpy(), LABELS)
    assert "column 4 are too large" in str(pickle.loads(pickle.dumps(caught.value)))


def test_contradicting_links_are_named_by_index(cells):
    with pytest.raises(LabelError, match="'c2' and 'c5'"):
        CLWC(2).fit(cells.drop(columns="type"), must_link=[(2, 5)], cannot_link=[(2, 5)])
