import numpy as np
import pandas as pd
import pytest

import ssmbc
from ssmbc._api.fit import METHODS

FULL = ssmbc.datasets.make_subspace_clusters(90, 5, 3, 2, random_state=0).rename(index="cell {}".format)
CODES = FULL["class"].astype(str).map({"c1": 1, "c2": 2}).astype("Int64")
DATA = FULL.assign(**{"class": CODES.where(np.arange(90) % 2 == 0)})


@pytest.mark.parametrize("method", METHODS)
def test_the_table_of_rows_writes_to_csv_and_parquet_as_it_is(method, tmp_path):
    res = ssmbc.fit("class ~ .", DATA, method, random_state=0, **({"n_clusters": 3} if method == "clwc" else {}))

    frame = res.to_frame()

    assert list(frame) == ["class", "labeled", "uncertainty", "outlier", *(f"p_{name}" for name in res.classes)]
    assert frame["class"].tolist() == list(map(str, res.classification))
    assert frame["labeled"].equals(DATA["class"].notna())
    assert frame["uncertainty"].equals(res.uncertainty)
    np.testing.assert_array_equal(frame.iloc[:, 4:], res.posterior)
    frame.to_csv(tmp_path / "rows.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "rows.csv", index_col=0, dtype={"class": "str"}), frame)
    pytest.importorskip("pyarrow")
    frame.to_parquet(tmp_path / "rows.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "rows.parquet"), frame)


def test_it_marks_outliers_and_uncertain_labels_on_a_repeated_index():
    data = DATA.reset_index(drop=True)
    data.loc[3, "x1"] = 1e6
    voted = np.flatnonzero(data["class"].isna() & (CODES == 1).fillna(False).to_numpy(bool))[-1]

    res = ssmbc.fit("class ~ .", data, label_probabilities=pd.DataFrame({1: 3, 2: 1}, [voted]), random_state=0)
    repeated = ssmbc.fit("class ~ .", data.set_axis(data.index // 2), random_state=0).to_frame()

    assert np.flatnonzero(res.to_frame()["labeled"] & data["class"].isna()).tolist() == [voted]
    assert repeated["outlier"].iloc[3]
    assert repeated.index.equals(data.index // 2)
