import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import ssmbc
from ssmbc.exceptions import OptionError

IRIS = ssmbc.datasets.load_iris().set_axis([*"abcd", "type"], axis=1)


@pytest.mark.parametrize("method", ["3smbc", "gaussian", "clwc"])
def test_they_are_fishers_in_the_users_units(method):
    features = IRIS[[*"abcd"]] * [1, 1e6, 1, 1e-3]
    res = ssmbc.fit("type ~ .", features.join(IRIS["type"]), method, random_state=0)

    places = features @ res.directions()

    fishers = LinearDiscriminantAnalysis().fit_transform(IRIS[[*"abcd"]], res.classification.astype(str))
    np.testing.assert_allclose(np.abs(places - places.mean()), np.abs(fishers), atol=0.1)


def test_a_feature_that_only_cancels_anothers_noise_takes_part():
    rng, is_b = np.random.default_rng(0), np.arange(300) % 2
    size = rng.normal(0, 10, 300)
    features = pd.DataFrame({"x": size + 4 * is_b + rng.normal(size=300), "size": size, "noise": rng.normal(size=300)})

    direction = ssmbc.fit("type ~ .", features.assign(type=is_b)).directions(1).squeeze()

    assert direction.abs().tolist() == pytest.approx([1, 1, 0], abs=0.15)


def test_noise_has_no_part_in_a_wide_table():
    data, is_relevant = ssmbc.datasets.make_subspace_clusters(60, 300, 3, 2, return_relevance=True, random_state=0)

    directions = ssmbc.fit("class ~ .", data).directions()

    assert directions.index.equals(is_relevant.columns)
    assert directions[~is_relevant.any()].any(axis=1).sum() <= 2
    assert directions[is_relevant.any()].any(axis=1).all()


def test_a_category_has_a_row_for_each_level_and_there_are_no_more_directions_than_columns():
    res = ssmbc.fit("type ~ a + site", IRIS.assign(site=np.where(IRIS["c"] > 4.8, "north", "south")))

    assert res.directions(9).index.tolist() == ["a", "site = north", "site = south"]
    assert res.directions(9).columns.tolist() == ["direction_1", "direction_2", "direction_3"]
    with pytest.raises(OptionError, match="n=0"):
        res.directions(0)
