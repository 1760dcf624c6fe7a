"""An AnnData in and out, in Python and in the command."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score as ari

import ssmbc
from ssmbc._api.command.main import main
from ssmbc.exceptions import FeatureError, InputError, OptionError


@pytest.fixture
def adata(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = ssmbc.datasets.make_cells(240, 500, (1, 1, 1), nonzero=0.5, random_state=0)
    truth = cells.obs["class"].cat.rename_categories({"c1": "CD4+/CD25 T"})
    cells.obs["class"], cells.obs["donor"] = truth, pd.Categorical(np.arange(240) % 12)
    cells.obs["type"] = ssmbc.hide_labels(truth, 0.3, ["c3"], random_state=0).astype("category")
    return cells


def fit(data, formula="type ~ .", **options):
    return ssmbc.fit(formula, data, **{"random_state": 0, "n_jobs": 1} | options)


def write(adata, path="in.h5ad"):
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(path)


def run(*words):
    return main(["fit", "in.h5ad", "--formula", "type ~ .", "--seed", "0", *words])


def test_the_dot_is_the_variables_and_the_object_is_left_as_it_is(adata):
    before = adata.copy()

    res = fit(adata, groups="donor")
    res.predict(adata), res.annotate(adata), res.markers()

    assert res.relevance.columns.isin(adata.var_names).all()
    assert res.classification.index.equals(adata.obs_names)
    assert ari(res.classification, adata.obs["class"]) == 1
    assert (adata.obs.equals(before.obs), (adata.X != before.X).nnz, list(adata.obsm)) == (True, 0, [])


@pytest.mark.parametrize("form", ["csc", "dense", "layer", "backed", "backed view", "backed dense"])
def test_the_counts_may_be_held_in_any_form(adata, form):
    other, layer = adata.copy(), "counts" if form == "layer" else None
    other.layers["counts"] = adata.X
    other.X = adata.X.toarray() if "dense" in form else adata.X.log1p() if layer else adata.X.tocsc()
    if "backed" in form:
        write(other)
        other = anndata.read_h5ad("in.h5ad", backed="r")
    other = other[:, :] if "view" in form else other

    res, expected = fit(other, layer=layer), fit(adata)

    assert_array_equal(res.posterior, expected.posterior)
    assert_array_equal(res.predict_proba(other), expected.predict_proba(adata))


def test_obsm_and_obs_give_features_too(adata):
    rng = np.random.default_rng(0)
    adata.obsm["X_pca"] = rng.normal(size=(240, 3)) + 9 * np.eye(3)[adata.obs["class"].cat.codes]
    adata.obsm["proteins"] = pd.DataFrame(adata.obsm["X_pca"], adata.obs_names, ["CD3", "CD4", "CD19"])
    adata.obs["age"] = rng.normal(size=240)

    res, named = fit(adata, "type ~ . + age", layer="X_pca"), fit(adata, "type ~ . - CD4", layer="proteins")

    assert list(res.relevance) == ["X_pca_1", "X_pca_2", "X_pca_3", "age"]
    assert list(named.relevance) == ["CD3", "CD19"]
    assert ari(res.predict(adata), adata.obs["class"]) == 1


def test_a_gene_may_have_the_name_of_the_label_or_of_another_column(adata):
    expected = fit(adata[:, 1:])
    adata.var_names = ["type", "donor", *adata.var_names[2:]]

    res = fit(adata)

    assert_array_equal(res.posterior, expected.posterior)
    assert_array_equal(res.predict_proba(adata), res.predict_proba(adata.to_df()))


def test_new_cells_are_matched_by_their_genes(adata):
    res = fit(adata)

    assert_allclose(res.predict_proba(adata[:, ::-1]), res.predict_proba(adata), atol=1e-9)
    assert res.predict(adata[:0]).empty
    with pytest.raises(FeatureError, match="no column 'g1'"):
        res.predict(adata[:, 1:])


def test_what_is_wrong_with_an_anndata_gets_its_remedy(adata):
    adata.layers["counts"] = adata.X
    res, bare = fit(adata, layer="counts"), anndata.AnnData(obs=adata.obs)

    with pytest.raises(OptionError, match="Did you mean 'counts'"):
        fit(adata, layer="count")
    with pytest.raises(OptionError, match="layer='counts' is no key"):
        res.predict(bare)
    with pytest.raises(OptionError, match="no X"):
        fit(bare)
    with pytest.raises(OptionError, match="is none"):
        fit(adata.obs, layer="counts")
    with pytest.raises(InputError, match="Wrap it in an anndata"):
        fit(adata.X)
    adata.var_names = ["g2", *adata.var_names[1:]]
    for call in fit, res.predict:
        with pytest.raises(FeatureError, match=r"named 'g2'. Call its var_names_make_unique"):
            call(adata)


def test_write_to_replaces_earlier_results_and_can_be_saved(adata):
    res = fit(adata)
    res.write_to(adata)

    res.rename({"new_1": "c3"}).write_to(adata)
    write(adata)

    saved = anndata.read_h5ad("in.h5ad")
    assert list(saved.obs)[3:] == [
        f"ssmbc_{name}" for name in [*res.to_frame().columns[:4], "p_CD4+|CD25 T", "p_c2", "p_c3"]
    ]
    assert saved.obs["ssmbc_class"].tolist() == adata.obs["class"].tolist()
    assert_array_equal(saved.obsm["ssmbc_posterior"], res.posterior)


def test_write_to_matches_cells_by_name(adata):
    res, some = fit(adata[:200]), adata[150::-3].copy()

    res.write_to(some)

    assert some.obs["ssmbc_class"].tolist() == res.classification[some.obs_names].tolist()
    with pytest.raises(InputError, match="no cell 'cell201'"):
        res.write_to(adata)
    assert "ssmbc_class" not in adata.obs


def test_evaluate_takes_an_anndata(adata):
    adata.layers["counts"], adata.X = adata.X, adata.X.log1p()
    methods = {"ours": "3smbc", "object": ssmbc.SubspaceMixture(), "peer": LogisticRegression()}

    scores = ssmbc.evaluate("class ~ .", adata, methods, repeats=1, layer="counts", n_jobs=1, random_state=0).scores

    assert scores["recovered"].tolist() == [1, 1, 0]


def test_the_command_writes_a_copy_or_only_obs(adata):
    adata.layers["counts"], adata.X = adata.X, adata.X.log1p()
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(240, 2))
    write(adata)
    res = fit(adata, layer="counts")

    assert (
        run("--layer", "counts", "--out", "out.h5ad", "--report", "r.html", "--embedding", "X_umap", "--save", "f") == 0
    )
    assert run("--layer", "counts", "--out", "out.h5ad") == run("--layer", "counts", "--out", "out.csv") == 0
    assert main(["predict", "f", "in.h5ad", "--out", "new.h5ad"]) == 0

    out, table, new = anndata.read_h5ad("out.h5ad"), pd.read_csv("out.csv"), anndata.read_h5ad("new.h5ad")
    assert ((out.X != adata.X).nnz, out.obs[list(adata.obs)].astype(str).equals(adata.obs.astype(str))) == (0, True)
    assert out.obs["ssmbc_class"].tolist() == table["ssmbc_class"].tolist() == res.classification.tolist()
    assert list(table)[:5] == ["obs_names", "class", "donor", "type", "ssmbc_class"]
    assert_allclose(new.obsm["ssmbc_posterior"], res.predict_proba(adata))


def test_the_command_goes_on_from_a_saved_fit_and_loses_no_label(adata, capsys):
    adata.obs["n"] = adata.X.sum(axis=1).A.ravel()
    write(adata)
    run("--depth", "n", "--out", "out.h5ad", "--save", "f")
    edited = anndata.read_h5ad("out.h5ad")
    edited.obs["type"] = edited.obs["type"].fillna(edited.obs["type"].cat.categories[1])
    write(edited, "out.h5ad")

    assert main(["fit", "in.h5ad", "--from", "f", "--rename", "new_1=c3", "--out", "next.csv"]) == 0
    assert pd.read_csv("next.csv")["ssmbc_class"].tolist() == adata.obs["class"].tolist()
    assert "relative to each row's 'n'" in " ".join(capsys.readouterr().out.split("Notes:")[-1].split())
    assert run("--out", "out.h5ad") == 1
    assert "holds labels that the input lacks" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--layer", "raw"], "--layer raw is no key"),
        (["--report", "r.html", "--embedding", "umap"], "--embedding umap is no key"),
        (["--out", "other.h5ad"], "not an earlier output"),
        (["--out", "in.h5ad"], "would overwrite the input"),
    ],
)
def test_the_command_names_what_is_wrong(adata, words, cause, capsys):
    write(adata), write(adata, "other.h5ad")

    assert run(*words) == 1
    assert cause in capsys.readouterr().err


def test_the_command_makes_no_h5ad_of_a_csv(adata, capsys):
    adata.obs.to_csv("t.csv")

    assert main(["fit", "t.csv", "--formula", "type ~ donor", "--out", "out.h5ad"]) == 1
    assert "needs an h5ad file" in capsys.readouterr().err
