import datetime
import decimal
import json
import os
import pickle
import typing
import uuid
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.feature_selection import SelectKBest

import ssmbc
from ssmbc._saving.classes import RECORDS
from ssmbc.exceptions import FileError, FormulaError, OptionError

FULL = ssmbc.datasets.make_subspace_clusters(90, 5, 3, 2, random_state=0)
DATA = FULL.assign(**{"class": ssmbc.hide_labels(FULL["class"], 0.4, "c3", random_state=0)})
N = len(DATA)


def quick_fit(data=DATA, formula="class ~ ."):
    return ssmbc.fit(formula, data, "clwc", n_clusters=3, n_init=1, random_state=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.ssmbc"


def reloaded(res, path):
    res.save(path)
    return ssmbc.load(str(path))


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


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


def test_every_record_that_a_listed_one_can_hold_is_listed():
    hints = [hint for record in RECORDS.values() for hint in typing.get_type_hints(record).values()]
    for hint in hints:
        hints += typing.get_args(hint)

    ours = {hint for hint in hints if isinstance(hint, type) and hint.__module__.startswith("ssmbc")}

    assert ours <= set(RECORDS.values())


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
        pd.CategoricalIndex(["z", "a"] * 45, ["z", "m", "a"], ordered=True),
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


def test_only_listed_classes_and_plain_arrays_are_loaded(path):
    quick_fit().save(path)
    rewrite(path, "manifest.json", lambda text: text.replace(b'"Design"', b'"Counter"'))
    with pytest.raises(FileError, match="Counter"):
        ssmbc.load(path)

    quick_fit().save(path)
    np.save(pickled := BytesIO(), np.array([{}], dtype=object))
    rewrite(path, "arrays/0.npy", lambda _: pickled.getvalue())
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


def test_a_newer_format_asks_for_an_upgrade(path):
    quick_fit().save(path)
    rewrite(path, "manifest.json", lambda text: json.dumps(json.loads(text) | {"format_version": 99, "data": 0}))

    with pytest.raises(FileError, match=r"version 99.*Upgrade"):
        ssmbc.load(path)


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    path.write_text("old")

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        quick_fit().save(path)

    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [(path.name, "old")]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_keeps_a_files_permissions_and_links(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)

    quick_fit().save(link)

    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert ssmbc.load(path).nobs == N


@pytest.mark.parametrize("method", ["3smbc", "kmf", "mpckm", "clwc"])
def test_files_of_format_version_1_still_load(method):
    """While that version is unreleased, saved/regenerate.py rewrites them."""
    folder = Path(__file__).parents[1] / "saved" / "v1"

    res = ssmbc.load(folder / f"{method}.ssmbc")

    found = res.predict_proba(pd.read_csv(folder / "new_rows.csv"))
    pd.testing.assert_frame_equal(found, pd.read_csv(folder / f"{method}.csv"), check_names=False, atol=1e-6)
    assert res.summary().facts["Rows"] == 120
