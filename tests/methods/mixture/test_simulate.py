import numpy as np
import pandas as pd
import pytest

import ssmbc
from ssmbc.exceptions import OptionError

FULL = ssmbc.datasets.make_subspace_clusters(450, 6, 3, 3, random_state=0)
DATA = FULL.assign(**{"class": ssmbc.hide_labels(FULL["class"], 0.3, "c3", random_state=0)})


@pytest.mark.parametrize("model", ["auto", "diagonal", "thesis"])
def test_simulated_classes_have_the_moments_of_the_data(model):
    res = ssmbc.fit("class ~ .", DATA, model=model, tol=1e-4, random_state=0)
    real = DATA.drop(columns="class").groupby(res.classification, observed=True)

    rows = res.simulate(6000, random_state=0)

    simulated = rows.groupby("class", observed=True)
    assert rows.columns.tolist() == DATA.columns.tolist()
    assert rows["class"].cat.categories.tolist() == ["c1", "c2", "new_1"]
    np.testing.assert_allclose(simulated.size() / 6000, 1 / 3, atol=0.03)
    np.testing.assert_allclose((simulated.mean() - real.mean()) / real.std(), 0, atol=0.3)
    np.testing.assert_allclose(simulated.std() / real.std(), 1, atol=0.25)
    pd.testing.assert_frame_equal(res.simulate(6000, random_state=0), rows)


def test_every_kind_of_column_comes_back_in_its_place():
    rng = np.random.default_rng(0)
    extra = {
        "rig": 7,
        "site": np.where(FULL["class"] == "c1", "north", rng.choice(["south", "west"], 450)),
        "lab": "A",
        "spines": rng.poisson(4, 450),
        "notes": np.nan,
        "flag": rng.random(450) < 0.2,
        "total": FULL["x1"] + 2 * FULL["x2"],
    }
    data = FULL.drop(columns="class").assign(**extra).join(DATA["class"])

    rows = ssmbc.fit("class ~ .", data, random_state=0).simulate(2000, random_state=0)

    assert rows.columns.tolist() == data.columns.tolist()
    assert (set(rows["rig"]), set(rows["lab"]), set(rows["flag"])) == ({7}, {"A"}, {0, 1})
    assert rows["notes"].isna().all()
    assert (rows.loc[rows["class"] == "c1", "site"] == "north").mean() > 0.95
    assert set(rows["spines"]) <= set(range(30))
    np.testing.assert_allclose(rows["total"], rows["x1"] + 2 * rows["x2"], atol=1e-8)


@pytest.mark.parametrize(
    "term", ["log(y)", "np.log10(y)", "log1p(y)", "scale(log2(y + 1))", "center(scale(sqrt(y)))", "C(y)"]
)
def test_an_invertible_term_gives_its_column(term):
    y = np.exp(np.random.default_rng(0).normal(3, 0.4, 450))
    res = ssmbc.fit(f"class ~ . - y + {term}", DATA.assign(y=y // 10 if term == "C(y)" else y), random_state=0)

    rows = res.simulate(50, random_state=0)

    np.testing.assert_allclose(res.model_data.design.transform(rows), res.estimator.sample(50, 0)[0], atol=1e-9)


def test_other_terms_stand_under_their_text():
    res = ssmbc.fit("class ~ x1 + abs(x2) + x3:x4 + log(x1 + 9)", DATA, random_state=0)

    assert res.simulate(0).columns.tolist() == ["x1", "abs(x2)", "x3:x4", "log(x1 + 9)", "class"]


def test_a_clustering_names_its_class_column_without_a_clash():
    assert ssmbc.fit("~ x1 + x2", DATA).simulate(3).columns.tolist() == ["x1", "x2", "class"]
    assert ssmbc.fit("~ x1 + class", FULL).simulate(3).columns.tolist() == ["x1", "class", "class_"]


@pytest.mark.parametrize("n", [-1, 2.5, None])
def test_the_number_of_rows_must_be_a_count(n):
    with pytest.raises(OptionError, match="n="):
        ssmbc.fit("class ~ x1", FULL).simulate(n)
