import datetime
import decimal
import json
import os
import pickle
import uuid
from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from saved_files import DATA, FULL, V1, N, as_npy, quick_fit, read_members, reloaded, rewrite
from sklearn.cluster import KMeans
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB

import ssmbc
from ssmbc._data import Covariates, Feature, Term
from ssmbc._saving import Omitted
from ssmbc.exceptions import FileError, FormulaError, OptionError


@pytest.mark.parametrize(
    "options",
    [
        {"model": "auto"},
        {"model": "diagonal"},
        {"model": "thesis", "search": "thesis"},
        {"method": "kmf", "clusterer": ssmbc.MPCKMeans(3), "selector": ssmbc.selection.FeatureSelector()},
        {"method": "mpckm", "n_clusters": 3, "metric": "full"},
        {"method": "clwc", "n_clusters": 3},
    ],
    ids=lambda options: next(iter(options.values())),
)
def test_a_loaded_fit_does_all_that_the_saved_one_did(options, path):
    res = ssmbc.fit("class ~ . - x1 + scale(x1)", DATA, random_state=np.random.default_rng(0), **options)

    loaded = reloaded(res, path)

    assert type(loaded) is type(res)
    assert loaded.summary().as_text() == res.summary().as_text()
    for ask in (
        lambda fit: fit.params,
        lambda fit: fit.posterior,
        lambda fit: fit.predict_proba(FULL.iloc[:, :5] * 0.9),
        lambda fit: fit.suggest_labels(3),
        lambda fit: fit.bootstrap(2, n_jobs=1, random_state=0).conf_int(),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(res), check_exact=True)


def test_a_messy_table_and_uncertain_labels_survive(path):
    rng = np.random.default_rng(0)
    data = DATA.assign(x2=DATA["x2"].shift(3), site=rng.choice(["北", "s"], N), rig=1, empty=None, copy=DATA["x3"])
    votes = pd.DataFrame({"c1": 3, "c2": 1}, DATA.index[DATA["class"].isna() & (FULL["class"] == "c1")][:4])
    res = ssmbc.fit("class ~ .", data.rename(columns={"x4": 4}), label_probabilities=votes, families={4: "continuous"})

    loaded = reloaded(res, path)

    assert loaded.summary().as_text() == res.summary().as_text()
    pd.testing.assert_frame_equal(loaded.simulate(20, 0), res.simulate(20, 0), check_exact=True)
    pd.testing.assert_frame_equal(loaded.bic_path, res.bic_path)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"cell {row // 2}" for row in range(N)], name="id"),
        pd.Index([None, 1.5, (1, "a"), np.nan, pd.NA, pd.NaT, b"\xff", np.inf, 10**30] * 10, dtype=object),
        pd.Index([decimal.Decimal("1.10"), uuid.UUID(int=7), datetime.date(2020, 1, 2)] * 30),
        pd.Index([*range(N - 1), None], dtype="Int32"),
        pd.Index(np.arange(N, dtype=np.float32)),
        pd.RangeIndex(5, 5 + 2 * N, 2),
        pd.MultiIndex.from_product([["a", "b", None], range(30)], names=["rig", None]),
        pd.CategoricalIndex(["z", "a"] * 45, ["z", "a"], ordered=True),
        pd.date_range("2020-03-01", periods=N, tz="Europe/Madrid"),
        pd.date_range("2020-03-01", periods=N, unit="s")[np.arange(N) // 2],
        pd.period_range("2020-01", periods=N, freq="Q"),
        pd.to_timedelta(np.arange(N) ** 2, "s"),
        pd.interval_range(0, N),
    ],
    ids=lambda index: str(index.dtype),
)
def test_any_index_comes_back(index, path):
    pd.testing.assert_index_equal(reloaded(quick_fit(DATA.set_axis(index)), path).classification.index, index, True)


@pytest.mark.parametrize(
    "names", [(3, 7), (False, True), (0.5, 1.5), (pd.Interval(0, 1), pd.Interval(1, 2)), (("a", 1), ("b", 2))]
)
def test_labels_keep_their_type(names, path):
    labels = [dict(zip(["c1", "c2"], names, strict=True)).get(label) for label in DATA["class"]]

    loaded = reloaded(quick_fit(DATA.assign(**{"class": pd.Series(labels, dtype=object)})), path)

    assert [(name, type(name)) for name in loaded.known_classes] == [(name, type(name)) for name in names]


def test_a_value_that_cannot_be_saved_is_named_and_nothing_is_written(path):
    with pytest.raises(FileError, match="type frozenset"):
        quick_fit(DATA.set_axis([frozenset([row]) for row in range(N)])).save(path)
    assert not list(path.parent.iterdir())


def test_foreign_parts_are_left_out_until_they_are_put_back(path):
    parts = {"selector": SelectKBest(k=2), "leftover_clusterer": KMeans(n_init=1)}
    res = ssmbc.fit("class ~ .", DATA, "kmf", random_state=0, **parts)

    loaded = reloaded(res, path)

    assert loaded.predict(DATA).tolist() == res.predict(DATA).tolist()
    with pytest.raises(OptionError, match=r"set_params\(leftover_clusterer="):
        loaded.bootstrap(1)
    loaded.estimator.set_params(**parts)
    assert loaded.bootstrap(1, random_state=0).stability.equals(res.bootstrap(1, random_state=0).stability)


@pytest.mark.parametrize("term", ["I(-x1^2 / 3)", "np.tanh(x1):abs(x2)", "np.where(x1 > 0, x1, 0)"])
def test_arithmetic_and_documented_functions_are_saved(term, path):
    res = quick_fit(formula=f"class ~ . + {term}")

    np.testing.assert_array_equal(reloaded(res, path).model_data.design.transform(DATA), res.model_data.X)


@pytest.mark.parametrize("term", ["I(x1.abs())", "I(x1 * len('ab'))", "np.array(x1)", "I(x1[:])"])
def test_other_code_is_not_saved(term, path):
    with pytest.raises(FormulaError, match="Add the term to the data as a column"):
        quick_fit(formula=f"class ~ . + {term}").save(path)
    assert not path.exists()


def test_other_code_is_not_loaded(path):
    quick_fit(formula="class ~ . + abs(x1)").save(path)
    rewrite(path, "manifest.json", lambda text: text.replace(b"abs(Q(", b"print(Q("))

    with pytest.raises(FormulaError, match="print"):
        ssmbc.load(path)


def test_only_listed_tags_and_plain_arrays_are_loaded(path):
    quick_fit().save(path)
    rewrite(path, "manifest.json", lambda text: text.replace(b'"dict"', b'"Counter"'))
    with pytest.raises(FileError, match="Counter"):
        ssmbc.load(path)

    quick_fit().save(path)
    rewrite(path, "arrays/data.X.npy", lambda _: as_npy(np.array([{}], dtype=object)))
    with pytest.raises(FileError, match="allow_pickle"):
        ssmbc.load(path)


def test_a_cut_damaged_or_foreign_file_is_refused(path):
    res = quick_fit()
    res.save(path)
    whole = path.read_bytes()
    at = whole.index(res.model_data.X[40].tobytes())
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    cuts = [whole[:size] for size in np.linspace(0, len(whole) - 1, 30, dtype=int)]
    np.savez(other_zip := BytesIO(), x=[1])

    for content in (*cuts, flipped, pickle.dumps(res), other_zip.getvalue()):
        path.write_bytes(content)
        with pytest.raises(FileError, match="cut off, damaged, or not"):
            ssmbc.load(path)
    with pytest.raises(FileNotFoundError):
        ssmbc.load(path.with_name("absent"))


@pytest.mark.parametrize("news", [{"format_version": 99}, {"method": "later"}])
def test_a_newer_format_or_method_asks_for_an_upgrade(news, path):
    quick_fit().save(path)
    rewrite(path, "manifest.json", lambda text: json.dumps(json.loads(text) | news | {"values": 0}))

    with pytest.raises(FileError, match=r"(version 99|later).*Upgrade"):
        ssmbc.load(path)


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    quick_fit(DATA[:60]).save(path)
    old = path.read_bytes()

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        quick_fit().save(path)

    assert [(file.name, file.read_bytes()) for file in path.parent.iterdir()] == [(path.name, old)]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_keeps_a_files_permissions_and_links(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)

    quick_fit().save(link)

    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert ssmbc.load(path).nobs == N


NAMES = [f"patient_{row:03d}" for row in range(N)]


@pytest.mark.parametrize(
    "index",
    [
        pd.CategoricalIndex(NAMES),
        pd.MultiIndex.from_arrays([NAMES, [None, "a", "b"] * 30]),
        pd.MultiIndex.from_arrays([pd.Categorical(NAMES[::-1])[::-1], range(N)]),
    ],
    ids=["categories", "levels", "categories in a level"],
)
def test_a_file_holds_nothing_of_rows_that_were_not_fitted(index, path):
    loaded = reloaded(quick_fit(DATA.set_axis(index)[:60]), path)

    content = b"".join(read_members(path).values()).replace(b"\0", b"")
    assert [name for name in NAMES if name.encode() in content] == NAMES[:60]
    assert list(map(repr, loaded.classification.index)) == list(map(repr, index[:60]))


def test_a_file_holds_no_category_of_rows_that_were_not_fitted(path):
    site = pd.Categorical(["north", "south"] * 30 + ["secret_site"] * 30)
    labels = DATA["class"].astype("category").cat.add_categories("secret_class")

    ssmbc.fit("class ~ .", DATA.assign(site=site, **{"class": labels})[:60], random_state=0).save(path)

    assert b"secret" not in b"".join(read_members(path).values()).replace(b"\0", b"")


def test_save_replaces_a_saved_fit_and_no_other_file(path):
    res = quick_fit()
    np.savez(other_zip := BytesIO(), x=[1])
    for content in (DATA.to_csv().encode(), b"x", other_zip.getvalue()):
        path.write_bytes(content)
        with pytest.raises(FileError, match=r"fit\.ssmbc exists, and is not a saved fit"):
            res.save(path)
        assert path.read_bytes() == content

    for content in (b"", (V1 / "kmf.ssmbc").read_bytes(), (V1 / "kmf.ssmbc").read_bytes()[:500]):
        path.write_bytes(content)
        assert reloaded(res, path).nobs == reloaded(res, path).nobs == N


def test_missing_codes_groups_weights_and_covariates_survive(path):
    data = DATA.assign(x1=DATA["x1"].mask(DATA.index % 9 == 0, -999), mouse=np.arange(N) // 3, w=1 + np.arange(N) % 2)
    data = data.assign(age=np.arange(N) % 7, lab=np.arange(N) % 4 == 0).eval("x2 = x2 + age + 5 * lab")
    res = ssmbc.fit("class ~ .", data, missing=[-999], groups="mouse", weights="w", adjust="age + lab", random_state=0)

    loaded, alone = reloaded(res, path), reloaded(res, path, rows=False)

    assert loaded.model_data.design == res.model_data.design
    for kept in (loaded, alone):
        pd.testing.assert_frame_equal(kept.predict_proba(data), res.predict_proba(data), check_exact=True)
        pd.testing.assert_frame_equal(kept.adjustment, res.adjustment, check_exact=True)
    for name in ("X", "measured", "groups", "weights", "covariates"):
        np.testing.assert_array_equal(getattr(loaded.model_data, name), getattr(res.model_data, name))


def test_other_code_in_a_covariate_is_not_loaded(path):
    res, term = quick_fit(), Term("abs(age)", ("age",), ("abs(Q('age'))",))
    covariates = Covariates("abs(age)", (Feature(term),), ((0,),), ("abs(age)",), (0,))
    data = replace(res.model_data, design=replace(res.model_data.design, covariates=covariates))
    type(res)(data, res.estimator).save(path)
    rewrite(path, "manifest.json", lambda text: text.replace(b"abs(Q(", b"print(Q("))

    with pytest.raises(FormulaError, match="print"):
        ssmbc.load(path)


def test_options_that_are_our_estimators_come_back(path):
    parts = {"clusterer": ssmbc.MPCKMeans(3), "selector": ssmbc.selection.FeatureSelector(GaussianNB(), cv=3)}

    options = reloaded(ssmbc.fit("class ~ .", DATA, "kmf", random_state=0, **parts), path).estimator.get_params()

    assert (options["clusterer__n_clusters"], options["selector__cv"]) == (3, 3)
    assert options["selector__criterion"] == Omitted("GaussianNB")
