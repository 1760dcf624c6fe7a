"""A model that is saved without its rows holds nothing of one individual."""

import pickle
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from saved_files import V2, read_members, reloaded
from scipy.spatial.distance import cdist
from study_data import batch, fit

import ssmbc
from ssmbc.exceptions import FileError

METHODS = {"3smbc": {}, "gaussian": {}, "kmf": {}, "mpckm": {}, "clwc": {"n_clusters": 3}}


def repeated(table, noise, times=3):
    """Each row as a patient who was measured several times."""
    table = table.loc[table.index.repeat(times)].reset_index(names="patient")
    numbers = table.filter(like="x")
    return table.assign(**numbers + noise * np.random.default_rng(0).normal(size=numbers.shape))


def text_of(path):
    return b"".join(read_members(path).values()).replace(b"\0", b"")


@pytest.mark.parametrize(
    ("noise", "options"), [(0.005, {}), (0.005, {"groups": "patient"}), (0.2, {"groups": "patient"})]
)
def test_no_anchor_is_a_patient(noise, options, path):
    table = repeated(batch((40, 40, 40), apart=1.5).assign(gender=np.resize(["f", "m"], 120)), noise)

    model = reloaded(fit(table, "type ~ . - patient", **options), path, rows=False).estimator.model_

    boundary, means = model.ensemble, table.groupby("patient").mean(numeric_only=True).assign(gender=0).to_numpy()
    assert not model.transformation.transform.any()
    patients = (model.columns.scaled(means).z[:, boundary.used] - boundary.center) / boundary.scale
    assert np.mean(cdist(boundary.anchors, patients).min(axis=1) < 0.02) < 0.05


def test_no_stored_extreme_is_a_patients_value(path):
    table = batch().assign(x5=lambda rows: np.exp(rows.x5))
    table.iloc[0, :5], table.iloc[1, :6] = table.iloc[:, :5].min() - 0.5, table.iloc[:, :6].max() + 0.5
    table = repeated(table, 0)

    model = reloaded(fit(table, "type ~ . - patient"), path, rows=False)

    columns = model.estimator.model_.columns
    stored = [columns.center + columns.scale * columns.low, model._rows.ranges.low, model._rows.ranges.high]
    assert cdist(stored, table.filter(like="x")).min() > 0.2


@pytest.mark.parametrize("form", ["row", "replicates", "group", "dask"])
def test_a_category_of_one_unit_is_withheld(form, path):
    table = batch().assign(town=np.resize(["Ely", "Rye"], 240), note=None)
    table.loc[7, ["town", "note"]] = "Little Snoring", "left-handed"
    table = (
        table.assign(patient=table.index)
        if form in ("row", "dask")
        else repeated(table, 0.002 if form == "replicates" else 1)
    )
    options = {"groups": "patient"} if form == "group" else {}
    res = fit(dd.from_pandas(table, npartitions=2) if form == "dask" else table, "type ~ . - patient", **options)

    model = reloaded(res, path, rows=False)

    assert b"Snoring" not in text_of(path)
    assert b"handed" not in text_of(path)
    is_other = table.patient != 7
    pd.testing.assert_frame_equal(model.predict_proba(table[is_other]), res.predict_proba(table[is_other]))
    pd.testing.assert_frame_equal(
        model.predict_proba(table[~is_other]), res.predict_proba(table[~is_other].assign(town=None))
    )
    assert set(model.simulate(2000, 0)["town"].dropna()) == {"Ely", "Rye"}


def test_a_constant_that_many_share_is_kept(path):
    model = reloaded(fit(batch().assign(rig="east")), path, rows=False)

    assert model.left_out == {"rig": "constant"}
    assert set(model.simulate(3, 0)["rig"]) == {"east"}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("noise", "options"), [(0.002, {}), (1, {"groups": "patient"})])
def test_a_class_of_one_patient_is_refused(method, noise, options, path):
    table = repeated(batch((50, 50, 1), apart=12), noise, times=4)
    res = fit(table, "type ~ . - patient", method=method, **METHODS[method], **options)

    with pytest.raises(FileError, match="'C' rests on fewer than 3"):
        res.save(path, rows=False)


def test_rows_of_weight_zero_hide_nobody(path):
    table = batch((80, 80, 10)).assign(w=np.arange(170) <= 160)

    with pytest.raises(FileError, match="'C' rests on fewer than 3"):
        fit(table.astype({"w": float}), weights="w").save(path, rows=False)


def test_a_component_of_one_animal_is_left_out(path):
    table = batch((120, 120, 0)).assign(mouse=np.arange(240) // 20)
    table.loc[table.mouse == 0, "x5"] += 15
    res = fit(table, groups="mouse")

    model = reloaded(res, path, rows=False)

    assert res.simulate(2000, 0)["x5"].gt(10).mean() > 0.05
    assert model.simulate(2000, 0)["x5"].gt(10).mean() < 0.005
    assert (model.predict(table[20:]) == table.type[20:]).all()


@pytest.mark.parametrize("name", ["Aa", "Zz"], ids=["first level", "last level"])
def test_a_covariate_with_a_category_of_one_row_is_refused(name, path):
    table = batch().assign(site=[name, *np.resize(["Ely", "Rye"], 239)])

    with pytest.raises(FileError, match=r"site.* has a category of a single row"):
        fit(table, adjust="C(site)").save(path, rows=False)


def test_an_old_boundary_is_shared_only_if_no_rows_depend_on_each_other(path):
    res = ssmbc.load(V2 / "boundary.ssmbc")
    res.save(path, rows=False)
    res = type(res)(replace(res.model_data, groups=np.arange(180) // 3), res.estimator)

    with pytest.raises(FileError, match="earlier version"):
        res.save(path, rows=False)


def test_an_annotation_is_held_to_its_references_rows(path):
    table = batch((100, 100, 6)).assign(mouse=np.arange(206) // 20, rig="east", town=np.resize(["Ely", "Rye"], 206))
    table.loc[7, "town"] = "Little Snoring"
    query = table[100:140].assign(town="Ely")

    with pytest.raises(FileError, match="'C' rests on fewer than 3"):
        fit(table, groups="mouse").annotate(query).save(path, rows=False)
    annotation = fit(table[:200], groups="mouse").annotate(query)
    model = reloaded(annotation, path, rows=False)

    assert b"Snoring" not in text_of(path)
    pd.testing.assert_frame_equal(model.predict_proba(table[8:]), annotation.predict_proba(table[8:]))
    for kept in (reloaded(annotation, path), pickle.loads(pickle.dumps(annotation))):
        with pytest.raises(FileError, match="Call annotate again"):
            kept.save(path, rows=False)


def test_an_annotation_of_one_patient_is_refused(path):
    with pytest.raises(FileError, match="the query rests on fewer than 3"):
        fit(batch()).annotate(repeated(batch(seed=1)[:1], 0.002)).save(path, rows=False)


@pytest.mark.parametrize("form", ["auto", "latent", "annotation"])
def test_a_level_that_is_one_persons_number_is_withheld(form, path):
    table = batch().assign(kids=np.resize([0.0, 1, 2, 3, 1], 240), dose=0.0)
    table.loc[7, ["kids", "dose"]], table.loc[8, "kids"] = (7.25, 13.75), 1.125
    options = {"model": "latent", "n_starts": 4} if form == "latent" else {"families": {"kids": "ordinal"}}
    res, others = fit(table, **options), table.drop(index=[7, 8])
    res = res.annotate(others) if form == "annotation" else res

    model = reloaded(res, path, rows=False)

    assert not any(np.float64(secret).tobytes() in b"".join(read_members(path).values()) for secret in (7.25, 13.75))
    assert set(model.simulate(20_000, 0)["kids"]) == {0, 1, 1.5, 2, 3, 3.75}
    assert model.profiles.loc["kids"].index.tolist() == [0, 1, 2, 3]
    pd.testing.assert_frame_equal(model.predict_proba(others), res.predict_proba(others))
