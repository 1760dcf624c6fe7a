"""``save(path, rows=False)``."""

import pickle

import numpy as np
import pandas as pd
import pytest
from saved_files import DATA, FULL, V1, N, quick_fit, read_arrays, read_members, reloaded

import ssmbc
from ssmbc.exceptions import FileError

NAMED = DATA.set_axis([f"patient_{row}" for row in range(N)])
NEW = FULL.iloc[:, :5] * 0.9
OPTIONS = {
    "auto": {},
    "diagonal": {"model": "diagonal"},
    "thesis": {"model": "thesis"},
    "kmf": {"method": "kmf"},
    "mpckm": {"method": "mpckm", "n_clusters": 3, "metric": "full"},
    "clwc": {"method": "clwc", "n_clusters": 3},
}


@pytest.fixture(scope="module", params=OPTIONS)
def fits(request, tmp_path_factory):
    """A whole fit, its model as loaded, and the model's file."""
    res = ssmbc.fit("class ~ . - x1 + scale(x1)", NAMED, random_state=0, **OPTIONS[request.param])
    path = tmp_path_factory.mktemp("alone") / "model.ssmbc"
    return res, reloaded(res, path, rows=False), path


def test_it_predicts_and_describes_as_the_whole_fit_does(fits):
    res, model, path = fits
    asks = [lambda fit: fit.predict_proba(NEW), lambda fit: fit.params, lambda fit: fit.relevance]
    asks += [lambda fit: fit.predict(NEW * 4).to_frame()]
    if hasattr(res, "bic"):
        asks += [lambda fit: fit.evidence, lambda fit: fit.bic_path, lambda fit: fit.simulate(9, 0)]
        asks += [lambda fit: pd.concat([fit.score_samples(NEW), fit.predict_outliers(NEW * 3)], axis=1)]

    for kept in (model, pickle.loads(pickle.dumps(model)), reloaded(model, path.with_name("again"), rows=False)):
        assert (kept.has_rows, kept.classes, kept.nobs, repr(kept)) == (False, res.classes, N, repr(res))
        for ask in asks:
            pd.testing.assert_frame_equal(ask(kept), ask(res), check_exact=True)


@pytest.mark.parametrize("max_features", [1, None])
def test_its_summary_agrees_with_the_whole_fits(fits, max_features):
    whole, alone = (fit.summary(max_features) for fit in fits[:2])
    frames = {table.title: table.frame for table in whole.tables}

    assert alone.facts.items() <= whole.facts.items()
    assert "saved without its rows" in alone.as_text()
    assert len(alone.tables) > 2
    for table in alone.tables:
        pd.testing.assert_frame_equal(table.frame, frames[table.title][table.frame.columns])


def test_its_file_holds_no_row_and_no_index_value(fits):
    res, _, path = fits
    X, arrays = res.model_data.X, read_arrays(path).values()
    numbers = np.concatenate([array.ravel() for array in arrays if array.dtype.kind == "f"])

    assert b"patient" not in b"".join(read_members(path).values()).replace(b"\0", b"")
    assert not any(N in array.shape for array in arrays)
    for rows in (X, (X - X.mean(axis=0)) / X.std(axis=0), 2 * (X - X.mean(axis=0))):
        assert not np.isclose(rows[..., None], numbers, rtol=1e-9, atol=0).any(axis=2).all(axis=1).any()


def test_its_file_does_not_grow_with_the_rows(path):
    sizes = []
    for n_rows in (100, 5000):
        table = ssmbc.datasets.make_subspace_clusters(n_rows, 5, 3, 2, random_state=0)
        quick_fit(table.set_axis(table.index.astype(str)), "class ~ . + scale(x1):x2").save(path, rows=False)
        sizes.append(path.stat().st_size)

    assert sizes[1] < sizes[0] + 20


def test_whatever_needs_the_rows_says_so(fits):
    _, model, path = fits
    names = ["classification", "posterior", "uncertainty", "outliers", "memberships", "genuine_clusters"]
    calls = [lambda name=name: getattr(model, name) for name in names if hasattr(type(model), name)]
    calls += [model.to_frame, model.doubtful_labels, model.suggest_labels, model.bootstrap, model.plot]
    calls += [lambda: model.save(path.with_name("whole")), lambda: np.asarray(model.estimator.labels_)]

    for call in calls:
        with pytest.raises(FileError, match=r"needs the fitted rows.*rows=False"):
            call()


@pytest.mark.parametrize("name", ["families", "uncertain", "copies", "components", "expressions"])
def test_a_messy_fit_stands_alone_too(name, path):
    res, new = ssmbc.load(V1 / f"{name}.ssmbc"), pd.read_csv(V1 / f"{name}.new.csv")

    model = reloaded(res, path, rows=False)

    pd.testing.assert_frame_equal(model.predict_proba(new), res.predict_proba(new), check_exact=True)
    assert model.summary().facts.items() <= res.summary().facts.items()


def test_a_boundary_keeps_no_row(path):
    table = ssmbc.load(V1 / "boundary.ssmbc").model_data
    table = pd.DataFrame(table.X).add_prefix("x").assign(type=table.labels.codes)
    res = ssmbc.fit("type ~ .", table, random_state=0)
    boundary = res.estimator.model_.ensemble

    model = reloaded(res, path, rows=False)

    pd.testing.assert_frame_equal(model.predict_proba(table), res.predict_proba(table), check_exact=True)
    points = (res.model_data.X - res.model_data.X.mean(axis=0)) / res.model_data.X.std(axis=0)
    assert np.abs(points[:, None, boundary.used] - boundary.anchors).max(axis=2).min() > 1e-3


def test_a_model_that_would_give_a_row_away_is_refused(path):
    lone = DATA.copy()
    lone.iloc[0, :5] += 1000
    kmf = ssmbc.load(V1 / "kmf.ssmbc")
    kmf.estimator.centers_[-1] = (kmf.model_data.X[7] - kmf.estimator.origin_) / kmf.estimator.scale_
    fits = {
        "drew its ensemble through single rows": ssmbc.load(V1 / "boundary.ssmbc"),
        "'c0' rests on fewer than 3": quick_fit(lone.assign(**{"class": ["c0", *DATA["class"][1:]]})),
        "clusters rests on fewer than 3": kmf,
    }

    for cause, res in fits.items():
        with pytest.raises(FileError, match=cause):
            res.save(path, rows=False)
    assert not path.exists()
