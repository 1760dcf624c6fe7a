"""``profiles`` and ``entropy`` against pandas and SciPy, and the probabilities in contrasts and intervals."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import ssmbc
from ssmbc._report.page import render_page
from ssmbc._stream import plan

SAVED = Path(__file__).parents[2] / "saved"
WITH_LEVELS = ["flag", "truth", "site", "grade"]


def survey(n=400, seed=0, shares=(0.6, 0.4)):
    """Overlapping classes on mixed columns with gaps, a third of them labeled, and weights."""
    rng = np.random.default_rng(seed)
    k = rng.choice(len(shares), n, p=shares)
    table = pd.DataFrame(
        {
            "x": rng.normal(2 * k, 1),
            "flag": (rng.random(n) < np.where(k, 0.8, 0.3)).astype(int),
            "truth": rng.random(n) < np.where(k, 0.2, 0.6),
            "site": np.where(rng.random(n) < 0.6, np.where(k, "south", "north"), "west"),
            "grade": rng.binomial(3, np.where(k, 0.7, 0.4)) + 0.5,
            "far": rng.normal(1e9, 1, n),
            "w": rng.choice([0, 1, 2, 5], n),
            "type": pd.Series(np.array(list("abcd"))[k]).where(rng.random(n) < 1 / 3),
        }
    )
    return table.assign(x=table["x"].mask(rng.random(n) < 0.1), site=table["site"].mask(rng.random(n) < 0.1))


def fit(table, formula="type ~ .", **options):
    return ssmbc.fit(formula, table, weights="w", families={"grade": "ordinal"}, random_state=0, n_jobs=1, **options)


def assert_described(res, table, posterior=None, weight=1.0, with_levels=WITH_LEVELS):
    weights = (res.posterior if posterior is None else posterior).mul(weight, axis=0)
    for feature, lines in res.profiles.groupby("feature", sort=False):
        values = table[feature].dropna()
        shares = weights.loc[values.index] / weights.loc[values.index].sum()
        if feature in with_levels:
            expected = shares.groupby(values).sum()
        else:
            centered = values - values.median()
            mean = centered @ shares
            sd = np.sqrt(centered**2 @ shares - mean**2)
            expected = pd.DataFrame([mean + values.median(), sd], ["mean", "sd"])
        assert lines.index.get_level_values("level").tolist() == expected.index.tolist()
        assert_allclose(lines, expected, rtol=1e-9, atol=1e-6)


def entropy_of(posterior, weight=None):
    return 1 - np.average(stats.entropy(posterior, axis=1, base=posterior.shape[1]), weights=weight)


def alone(res, folder):
    res.save(folder / "model.ssmbc", rows=False)
    return ssmbc.load(folder / "model.ssmbc")


@pytest.fixture(scope="module")
def table():
    return survey()


@pytest.fixture(scope="module")
def res(table):
    return fit(table)


def test_profiles_are_weighted_shares_and_moments_of_the_observed_values(res, table):
    assert res.profiles.index.names == ["feature", "level"]
    assert res.profiles.index.unique("feature").tolist() == ["x", *WITH_LEVELS, "far"]
    assert res.profiles.columns.tolist() == res.classes
    assert_described(res, table, weight=table["w"])
    assert res.profiles.xs(1, level="level").index.tolist() == ["flag", "truth"]


def test_the_entropy_is_scipys(res, table):
    assert 0.3 < res.entropy < 0.95
    assert res.entropy == pytest.approx(entropy_of(res.posterior, table["w"]))
    assert np.isnan(ssmbc.fit("~ x + far", table, n_classes=1).entropy)


def test_only_a_mixture_with_no_labels_has_its_entropy_in_the_summary(res, table):
    blind = ssmbc.fit("~ x + far", table.dropna(subset="x"), "gaussian", n_classes=2)

    assert blind.summary().facts["Entropy"] == f"{entropy_of(blind.posterior):.3f}"
    assert "Entropy" not in res.summary().facts


def test_booleans_stay_booleans(table, tmp_path):
    model = alone(ssmbc.fit("type ~ x + truth", table, random_state=0), tmp_path)

    assert list(map(repr, model.profiles.loc["truth"].index)) == ["False", "True"]


@pytest.mark.parametrize("method", ["gaussian", "kmf", "mpckm", "clwc"])
def test_every_method_has_profiles(table, method):
    complete = table.dropna(subset="x")
    res = ssmbc.fit("type ~ x + flag + grade", complete, method, random_state=0)

    assert_described(res, complete, with_levels=["flag"])


def test_a_declared_family_decides_between_levels_and_moments(table):
    res = ssmbc.fit("type ~ x + flag + w", table, families={"flag": "continuous", "w": "categorical"}, random_state=0)

    assert_described(res, table, with_levels=["w"])


def test_a_diagonal_mixtures_profiles_are_its_own_estimates():
    res = ssmbc.fit("~ . - species", ssmbc.datasets.load_iris(), "gaussian", models=["VVI"], n_classes=3, tol=1e-10)

    assert_allclose(res.profiles.xs("mean", level="level").T, res.means, atol=1e-4)
    assert_allclose(
        res.profiles.xs("sd", level="level").T ** 2, list(map(np.diag, res.covariances.values())), atol=1e-4
    )


def test_a_wild_value_counts_where_the_model_counts_it(table):
    wild = table.dropna(subset=["x", "type"]).copy()
    wild.loc[wild.index[0], "x"] = 1e6

    assert_described(ssmbc.fit("type ~ x + far", wild, "gaussian"), wild)
    assert_described(ssmbc.fit("type ~ x + far", wild, random_state=0), wild.replace({"x": {1e6: np.nan}}))


def test_profiles_follow_decisions_with_and_without_the_rows(res, table, tmp_path):
    split = res.split("a", 2)
    for curated in (split, split.rename({"a_2": "b"})):
        model = alone(curated, tmp_path)
        renamed = model.rename({"a_1": "first"})

        assert_described(curated, table, weight=table["w"])
        assert_frame_equal(model.profiles, curated.profiles)
        assert_allclose(renamed.profiles["first"], curated.profiles["a_1"])
        assert renamed.entropy == curated.entropy == pytest.approx(entropy_of(curated.posterior, table["w"]))


def test_a_model_alone_has_no_level_of_one_individual(table, tmp_path):
    rare = table.assign(w=1)
    rare.loc[0, "site"], rare.loc[1, "grade"] = "secret", 4.5
    res = fit(rare)
    model = alone(res, tmp_path)

    assert {"secret", 4.5} <= set(res.profiles.index.unique("level"))
    assert_described(model, rare.replace({"site": {"secret": None}, "grade": {4.5: np.nan}}), res.posterior)
    assert model.entropy == res.entropy


def test_an_annotation_describes_the_query_but_no_single_row_of_it(tmp_path):
    reference, query = (survey(seed=seed, shares=(0.4, 0.3, 0.3)).drop(columns="w") for seed in (0, 1))
    for rows in (reference, query):
        rows["x"] += 50 * rows.index.isin(rows.index[rows["type"] == "c"])
    reference = reference[(reference["type"] != "c") == ~(reference["x"] > 25)].dropna(subset=["type", "x"])
    query = query.dropna(subset="x")
    query = pd.concat([query[query["x"] < 25], query[query["x"] > 25].head(1)]).drop(columns="flag")
    annotation = ssmbc.fit("type ~ .", reference, random_state=0).annotate(query)
    model = alone(annotation, tmp_path)

    assert (annotation.classification == "c").sum() == 1
    assert_allclose(
        annotation.profiles.loc["truth", "a"].iloc[1], np.average(query["truth"], 0, annotation.posterior["a"])
    )
    assert annotation.profiles.loc["flag"].isna().all(axis=None)
    assert annotation.profiles.loc["x", "c"].notna().all()
    assert model.profiles["c"].isna().all()
    assert_allclose(model.profiles["a"], annotation.profiles["a"])


def test_a_dask_fit_describes_all_its_rows(monkeypatch):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(plan, "HELD_ROWS", 6000)
    table = survey(20_000, shares=(0.4, 0.3, 0.1, 0.2))
    table["x"] = table["x"].fillna(0)
    table["far"] += 12 * np.random.default_rng(0).choice(4, 20_000, p=(0.4, 0.3, 0.1, 0.2))
    table["type"] = table["type"].where(table["type"] < "c")
    with dask.config.set(scheduler="synchronous"):
        res = fit(dd.from_pandas(table, npartitions=3))
        merged = res.rename({"new_2": "a"})

        assert res.entropy == pytest.approx(entropy_of(res.posterior.compute(), table["w"]))
        for described in (res, merged):
            assert_described(described, table, described.posterior.compute(), table["w"])


@pytest.mark.parametrize("name", ["v1/families", "v2/families"])
def test_an_old_file_gives_the_profiles_of_its_rows(name):
    res = ssmbc.load(SAVED / f"{name}.ssmbc")
    design, X = res.model_data.design, res.model_data.X
    j = design.is_categorical.argmax()

    expected = res.posterior.groupby(X[:, j]).sum()
    assert_allclose(res.profiles.loc[design.names[j]], expected / expected.sum(), atol=1e-9)


def test_an_old_model_alone_gives_its_moments_and_no_probability():
    model = ssmbc.load(SAVED / "v2" / "families.alone.ssmbc")
    design = model.model_data.design

    assert_allclose(model.profiles.xs("mean", level="level").T.to_numpy().ravel(), model.params["mean"].dropna())
    assert model.profiles.loc[design.names[design.is_categorical]].isna().all(axis=None)
    assert np.isnan(model.entropy)


def test_a_contrast_has_the_probabilities_of_categories(res, table):
    shares = pd.crosstab(table["site"], res.classification, table["w"], aggfunc="sum", normalize="columns")
    contrast, levels = res.contrast("b", "a"), res.contrast("b", "a", by_level=True)

    assert contrast.at["site", "level"] == "south"
    assert_allclose(
        contrast.loc["site", ["probability", "other_probability"]].tolist(), shares.loc["south", ["b", "a"]]
    )
    assert contrast["level"].drop("site").isna().all()
    assert_allclose(levels.loc["site"], shares[["b", "a"]])
    assert levels.index.unique("feature").tolist() == WITH_LEVELS


def test_the_intervals_of_probabilities_are_binomial_where_the_classes_are_known(table):
    labeled = table.dropna(subset=["type", "site"])
    boot = ssmbc.fit("type ~ x + site + flag", labeled, random_state=0).bootstrap(100, n_jobs=1, random_state=0)
    intervals = boot.conf_int().loc["probability"].loc["a"]
    rows = labeled[labeled["type"] == "a"]

    for name, is_at in {"site = north": rows["site"] == "north", "flag = 1": rows["flag"] == 1}.items():
        line = intervals.loc[name]
        assert line["estimate"] == pytest.approx(is_at.mean())
        assert line["se"] == pytest.approx(stats.sem(is_at), rel=0.25)
        assert line["lower"] < line["estimate"] < line["upper"]
    shown = boot.summary().tables[-1].frame.set_index(["Class", "Level"])
    assert_allclose(shown.loc[("a", "site = north")], intervals.loc["site = north", ["estimate", "lower", "upper"]])


def test_the_summary_and_the_report_show_the_probabilities(res, tmp_path):
    relevant = next(table for table in alone(res, tmp_path).summary(None).tables if table.topic == "features")
    line = relevant.frame.set_index(["Class", "Feature"]).loc[("b", "site = south")]
    chance = res.profiles.at[("site", "south"), "b"]

    assert line["Mean"] == f"{chance:.0%}"
    assert ".profiles" in relevant.note
    assert f">{chance:.2f}<" in render_page(res).partition("Profiles")[2]
