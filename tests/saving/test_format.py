"""The declaration, and the check of every array against it."""

import json

import numpy as np
import pandas as pd
import pytest
from saved_files import DATA, V1, as_npy, quick_fit, read_arrays, read_members, rewrite, write_members

import ssmbc
from ssmbc._api.fit import METHODS
from ssmbc._saving import entries_of, format
from ssmbc._saving.entry import Entry
from ssmbc.exceptions import FileError

NAMES = ["boundary_gaps", "parents", "families", "copies", "thesis", "uncertain", "kmf", "mpckm_full", "mpckm_auto"]
NAMES += ["index_multi", "index_categorical", "index_dates"]
# Counts have no upper limit, so a large one is no fault.
COUNTS = (
    "n_iter",
    "df",
    "bic_path.n_classes",
    "bic_path.n_components",
    "bic_path.df",
    "design.constants.n_rows",
    "design.n_unchosen",
)


def alterations(array):
    """The array cut short along each axis, in other dtypes, and with an integer out of any range."""
    for axis in np.flatnonzero(array.shape):
        yield "cut", np.delete(array, -1, axis)
    if array.shape != (1,):  # KMF's metric on one feature is the same as a vector and as a matrix
        yield "another axis", array[..., None]
    others = {"f": ["f4", "i8"], "i": ["i4", "f8"], "u": ["i8"], "b": ["u1"], "U": ["S"], "M": ["i8"]}
    for dtype in others[array.dtype.kind]:
        with np.errstate(all="ignore"):
            yield "dtype", array.astype(dtype)
    if array.dtype.kind in "iu" and array.size:
        limits = np.iinfo(array.dtype)
        for what, value in {"high": min(limits.max, 10**6), "low": max(limits.min, -(10**6)) or 2}.items():
            altered = array.copy()
            altered.flat[array.size // 2] = value
            yield what, altered


def undetected(source, path):
    """The alterations of one array with which the file still loads."""
    members = read_members(source)
    for member, array in read_arrays(source).items():
        for what, altered in alterations(array):
            write_members(path, members | {member: as_npy(altered)})
            try:
                ssmbc.load(path)
            except FileError:
                continue
            yield member.removeprefix("arrays/").removesuffix(".npy"), what, array


@pytest.mark.parametrize("name", NAMES)
def test_any_altered_array_of_version_1_is_refused(name, path):
    res = ssmbc.load(V1 / f"{name}.ssmbc")
    counts = [res.bic_path[column] for column in ("n_classes", "n_components", "df")] if hasattr(res, "bic") else []

    for member, what, array in undetected(V1 / f"{name}.ssmbc", path):
        assert what == "high", (member, what)
        assert any(np.array_equal(array, count) for count in counts), (member, what)


@pytest.mark.parametrize(
    ("name", "rows"),
    [("boundary_gaps", True), ("parents", False), ("kmf", True), ("mpckm_full", False), ("index_multi", True)],
)
def test_any_altered_array_is_refused(name, rows, path):
    ssmbc.load(V1 / f"{name}.ssmbc").save(source := path.with_name("whole"), rows=rows)

    missed = {(member, what) for member, what, _ in undetected(source, path)}

    assert missed <= {(member, "high") for member in COUNTS}


def test_a_missing_array_is_refused(path):
    ssmbc.load(V1 / "boundary.ssmbc").save(path)
    members = read_members(path)

    for gone in members:
        write_members(path, {name: content for name, content in members.items() if name != gone})
        with pytest.raises(FileError):
            ssmbc.load(path)


@pytest.mark.parametrize(
    ("name", "member", "change"),
    [
        ("parents", "model.view.order", np.zeros_like),
        ("parents", "model.view.order", np.flip),
        ("parents", "model.view.first_parent", np.flip),
        ("parents", "model.class_of", np.zeros_like),
        ("parents", "model.core", np.zeros_like),
        ("parents", "labels", lambda labels: labels + 1),
        ("families", "model.columns.family", np.flip),
        ("families", "model.columns.first_level", lambda first: np.append(first[:1], first[2:].repeat([2, 1, 1]))),
        ("families", "data.X", lambda X: X + 4),
        ("kmf", "stage_sizes", np.ones_like),
        ("kmf", "stage_subspaces", np.ones_like),
    ],
)
def test_arrays_that_contradict_each_other_are_refused(name, member, change, path):
    ssmbc.load(V1 / f"{name}.ssmbc").save(path)
    altered = change(read_arrays(path)[f"arrays/{member}.npy"])
    rewrite(path, f"arrays/{member}.npy", lambda _: as_npy(altered))

    with pytest.raises(FileError):
        ssmbc.load(path)


@pytest.mark.parametrize(
    ("name", "constant", "value", "call"),
    [
        ("transforms", "model.columns.bend", 3.0, "score_samples"),
        ("transforms", "model.columns.farthest", 2.0, "score_samples"),
        ("tails", "model.outlier_chance", 100.0, "predict_outliers"),
        ("tails", "model.lightest_tails", 1.0, "predict_outliers"),
        ("boundary", "model.boundary.reach", 0.5, "predict_proba"),
        ("boundary", "model.boundary.sharpness", 9.0, "predict_proba"),
        ("boundary", "model.boundary.floors", 9.0, "predict_proba"),
    ],
)
def test_a_prediction_takes_its_constants_from_the_file(name, constant, value, call, path):
    res, new = ssmbc.load(V1 / f"{name}.ssmbc"), pd.read_csv(V1 / f"{name}.new.csv")
    res.save(path)
    held = read_arrays(path)[f"arrays/{constant}.npy"]
    rewrite(path, f"arrays/{constant}.npy", lambda _: as_npy(np.full_like(held, value)))

    assert not getattr(ssmbc.load(path), call)(new).equals(getattr(res, call)(new))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_declares_all_that_it_fits(method, path):
    res = ssmbc.fit("class ~ .", DATA, method, random_state=0)
    res.save(path)

    fitted = {name for name, value in vars(res.estimator).items() if name.endswith("_") and value is not None}
    assert {name for name in fitted if getattr(ssmbc.load(path).estimator, name) is not None} == fitted
    assert all(entry.per_row for entry in entries_of(method).values() if "rows" in entry.shape.split())


def test_one_line_adds_an_array_to_new_files_and_old(path, monkeypatch):
    monkeypatch.setitem(format.METHODS["clwc"], "prior", Entry(float, "clusters features", default=0.5))
    monkeypatch.setitem(format.METHODS["clwc"], "remarks", Entry(str, "rows", optional=True, per_row=True))
    res = quick_fit()
    res.estimator.prior_, res.estimator.remarks_ = np.ones((3, 5)), ["né", ""] * 45
    res.save(path)

    new, old = ssmbc.load(path).estimator, ssmbc.load(V1 / "clwc.ssmbc").estimator

    assert (new.prior_.tolist(), new.remarks_.tolist()) == ([[1] * 5] * 3, ["né", ""] * 45)
    assert (old.prior_.tolist(), old.remarks_) == ([[0.5] * 3] * 3, None)
    res.save(path, rows=False)
    assert "remarks" in json.loads(read_members(path)["manifest.json"])["left_out"]
