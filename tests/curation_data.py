"""Tables and checks for the tests of decisions and hierarchies."""

import numpy as np
import pandas as pd

import ssmbc

METHODS = ["3smbc", "gaussian", "kmf", "mpckm", "clwc"]
FAMILIES = {"all": ["AB", "CD"], "AB": ["A", "B"], "CD": ["C", "D"]}
PARENT = {"A": "AB", "B": "AB", "C": "CD", "D": "CD"}


def cells(sizes=(90, 80, 70, 60), shift=8.0, seed=0):
    """Classes A, B, ... on an index of text. Each is shifted on a feature of its own."""
    code = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(code), 6)) + shift * (np.arange(6) == code[:, None])
    index = [f"cell{row}" for row in range(len(code))]
    return pd.DataFrame(X, index).add_prefix("x").assign(type=np.array(list("ABCDEF"))[code])


def hide(table, hidden=(), fraction=0.25):
    return table.assign(type=ssmbc.hide_labels(table["type"], fraction, hidden, random_state=0).astype(object))


def mix_depths(table, hidden=(), fraction=0.25, coarse=0.3):
    """Some rows have their type, and a share of the others its parent, those of a hidden type too."""
    is_coarse = np.random.default_rng(1).random(len(table)) < coarse
    fine = hide(table, hidden, fraction)["type"]
    return table.assign(type=fine.where(fine.notna(), table["type"].map(PARENT).where(is_coarse)))


def fit(table, method="3smbc", n=None, **options):
    """With labels, CLWC and the Gaussian mixture seek no class by themselves, so they are told that there are ``n``."""
    options |= {"clwc": {"n_clusters": n}, "gaussian": {"n_classes": n}}.get(method, {})
    return ssmbc.fit("type ~ .", table, method, **{"random_state": 0, "n_jobs": 1} | options)


def text(series):
    return series.astype(str)


def assert_coherent(res):
    """Every table speaks of the same classes, and agrees with the rows."""
    sizes = res.classification.value_counts()
    assert res.posterior.columns.tolist() == res.relevance.index.tolist() == res.classes
    assert res.params.index.get_level_values("class").unique().tolist() == res.classes
    np.testing.assert_allclose(res.posterior.sum(axis=1), 1, atol=1e-5)
    assert res.components.groupby("class", observed=False)["size"].sum().to_dict() == sizes.to_dict()
    assert (res.components["class"][res.component_membership].to_numpy() == res.classification.to_numpy()).all()
    assert sorted(res.candidates.index[res.candidates["accepted"]]) == sorted(res.new_classes)
    assert res.candidates["size"].to_dict() == res.candidate_membership.value_counts().to_dict()
    assert res.candidates["nearest"].isin(res.classes).all()
    assert res.suggest_labels(3)["class"].isin(res.classes).all()
    assert all(res.contrast(name).attrs["other"] in res.classes for name in res.classes)
    assert all(str(name) in str(res.summary()) for name in res.classes)
