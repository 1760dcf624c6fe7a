"""Files of each format give back what their writer said of them. The scripts in saved/ made both."""

import numpy as np
import pandas as pd
import pytest
from mixture_data import as_table, draw
from saved_files import V1, V1_NAMES, V2, V2_ALONE_NAMES, V2_NAMES, reloaded
from scipy.stats import norm

import ssmbc
from ssmbc._api.fit import METHODS

STEMS = [V1 / name for name in V1_NAMES] + [V2 / name for name in V2_NAMES]
STORED = {
    "posterior": lambda res: res.posterior,
    "doubtful": lambda res: res.doubtful_labels()["probability"],
    "evidence": lambda res: res.evidence.assign(nearest=res.evidence["nearest"].cat.codes),
    "bic_path": lambda res: res.bic_path.astype(float),
    "criteria": lambda res: [res.loglik, res.df, res.bic, res.icl],
    "outliers": lambda res: res.outliers,
    "params": lambda res: res.params if hasattr(res, "bic") else res.params.iloc[:, -1],
}


def assert_says_the_same(res, call, new, expected):
    """The class of a row with gaps is exempt, since the voters of those versions were too sure of it."""
    found = getattr(res, call)(new)
    if call in ("predict", "predict_proba"):
        is_whole = ~np.isnan(res._model.read_features(new)).any(axis=1)
        assert is_whole.sum() >= min(len(new), 12)
        found, expected = found[is_whole], expected[is_whole]
    if call == "predict":
        assert found.astype(str).tolist() == expected.tolist()
    else:
        np.testing.assert_allclose(np.asarray(found, float), expected, rtol=1e-12, atol=1e-3, err_msg=call)


@pytest.mark.parametrize("is_saved_again", [False, True], ids=["as written", "saved again"])
@pytest.mark.parametrize("stem", STEMS, ids=lambda stem: f"{stem.parent.name} {stem.name}")
def test_a_file_gives_back_all_that_it_stores_and_predicts_the_same(stem, is_saved_again, path):
    expected, new = dict(np.load(f"{stem}.npz")), pd.read_csv(f"{stem}.new.csv")

    res = ssmbc.load(f"{stem}.ssmbc")
    res = reloaded(res, path) if is_saved_again else res

    assert list(map(repr, res.classes)) == expected.pop("classes").tolist()
    assert list(map(repr, res.classification.index)) == expected.pop("index").tolist()
    for call, values in expected.items():
        if call in STORED:
            np.testing.assert_allclose(np.asarray(STORED[call](res), float), values, rtol=1e-12, err_msg=call)
        else:
            assert_says_the_same(res, call, new, values)
    assert res.summary().facts["Rows"] == 180


@pytest.mark.parametrize("name", V2_ALONE_NAMES)
def test_a_model_that_was_saved_alone_predicts_the_same(name):
    model, new = ssmbc.load(V2 / f"{name}.alone.ssmbc"), pd.read_csv(V2 / f"{name}.new.csv")

    for call, values in np.load(V2 / f"{name}.npz").items():
        if call.startswith(("predict", "score")):
            assert_says_the_same(model, call, new, values)


@pytest.mark.parametrize("file", ["in_a_row", "in_a_row.alone"])
def test_an_old_file_integrates_gaps_out(file):
    res, x3 = ssmbc.load(V2 / f"{file}.ssmbc"), np.linspace(-1, 4, 11)
    density = norm.pdf(x3[:, None], [0, 1.5, 3])  # of the three classes that its rows were drawn from

    posterior = res.predict_proba(pd.DataFrame({"x1": np.nan, "x2": np.nan, "x3": x3}))

    assert res.estimator.model_.ensemble is not None
    assert np.abs(posterior - density / density.sum(axis=1, keepdims=True)).mean(axis=None) < 0.07


def test_the_files_of_version_2_cover_what_it_adds():
    fits = {name: ssmbc.load(V2 / f"{name}.ssmbc") for name in V2_NAMES}

    assert fits["boundary"].estimator.model_.ensemble.block_coefficients.any()
    assert [fits[name].adjustment.index[-1] for name in ("shifted", "annotation")] == ["unlabeled", "query"]
    assert (fits["study"].adjustment_scale != 1).any(axis=None)
    assert fits["annotation"].new_classes == ["new_1"]
    assert fits["curves"].estimator.model_.relations.knots is not None
    assert {type(res) for res in fits.values()} == {method.results for method in METHODS.values()}
    assert "screened" in set(ssmbc.load(V2 / "screened.alone.ssmbc").features["family"])


@pytest.mark.parametrize("method", ["3smbc", "kmf", "mpckm", "clwc"])
def test_the_files_that_came_with_that_version_load_and_refit(method):
    res = ssmbc.load(V1 / f"{method}.ssmbc")

    found = res.predict_proba(pd.read_csv(V1 / "new_rows.csv"))
    pd.testing.assert_frame_equal(found, pd.read_csv(V1 / f"{method}.csv"), check_names=False, atol=1e-6)
    assert res.bootstrap(1, n_jobs=1, random_state=0).found["a"] == 1


def test_the_files_cover_each_variant_of_the_mixture():
    fits = [res for name in V1_NAMES if hasattr(res := ssmbc.load(V1 / f"{name}.ssmbc"), "bic")]
    features, models = pd.concat([res.features for res in fits]), [res.estimator.model_ for res in fits]

    assert set(features["transform"]) == {"none", "square root", "log", "asinh", "square"}
    assert set(features["family"]) == {"continuous", "count", "inflated", "binary", "categorical", "redundant"}
    assert {res.estimator.model for res in fits} == {"auto", "diagonal", "thesis"}
    assert any(model.ensemble is not None for model in models)
    assert any(len(model.transformation.parent) for model in models)
    assert any(np.isfinite(model.mixture.nu) for model in models)


@pytest.mark.parametrize("rows", [True, False])
def test_a_file_that_lacks_the_detectable_size_allows_for_a_search_on_a_sample(rows, path):
    res = ssmbc.fit("type ~ .", as_table(*draw((6000, 6000), fraction=1 / 3)[:2]), random_state=0)
    recorded = res.detectable_size
    res.estimator.detectable_size_ = None

    assert reloaded(res, path, rows=rows).detectable_size == pytest.approx(recorded, rel=0.2)
