"""What a fit says of its classes is true: the relevant features, the nearest class, and what could have been seen."""

import numpy as np
import pandas as pd
import pytest
from mixture_data import as_table, draw, fit

import ssmbc
from ssmbc._describe.profile import describe_classes
from ssmbc._report.plots.figure import detached_figures

METHODS = {"3smbc": {}, "kmf": {}, "mpckm": {}, "clwc": {"n_clusters": 4}, "gaussian": {"n_classes": 4}}
MARKERS = ["CD3", "CD5", "CD19", "CD20", "CD14", "CD11c", "CD11b"]


def design(levels, size=60):
    """Each row's class, and its level of each factor."""
    cells = np.array(list(np.ndindex(levels)))
    truth = np.arange(len(cells)).repeat(size)
    return truth, cells[truth]


@pytest.mark.parametrize("method", METHODS)
def test_both_factors_of_a_square_design_are_relevant_to_every_class(method):
    truth, factors = design((2, 2))
    X = np.random.default_rng(0).normal(size=(len(truth), 5)) + 7 * np.pad(factors, [(0, 0), (0, 3)])

    res = fit(X, truth, method=method, **METHODS[method])

    assert (res.relevance >= 0.8).to_numpy().tolist() == [[True, True, False, False, False]] * 4
    assert res.params["background_mean"].notna().tolist() == [False, False, True, True, True] * 4


@pytest.mark.parametrize("levels", [(2, 3), (2, 2, 2)])
@pytest.mark.parametrize("kind", [bool, str])
def test_flags_and_categories_that_split_the_classes_evenly_are_relevant(levels, kind):
    truth, factors = design(levels)
    table = as_table(np.column_stack([factors, np.random.default_rng(0).integers(0, 2, (len(truth), 2))]))
    table = table.astype({name: kind if table[name].max() == 1 else str for name in table})

    assert (fit(table, truth).relevance >= 0.8).all().tolist() == [True] * len(levels) + [False] * 2


def test_a_class_without_values_breaks_no_tie_and_a_majority_stays_the_background():
    truth = np.arange(500) % 5
    means = np.array([[0, 0, 5, 5, np.nan], [0, 0, 0, 5, 5]]).T

    relevance = describe_classes(
        np.random.default_rng(0).normal(size=(500, 2)) + means[truth], np.eye(5)[truth]
    ).relevance

    assert (relevance.T >= 0.8).tolist() == [[True] * 4 + [False], [False] * 3 + [True] * 2]


def blood(sizes, seed=0):
    """T cells, B cells, broad monocytes, and unlabeled B cells that have more CD5 than T cells do."""
    means = [[6, 8, 0, 0, 0, 0, 0], [0, 0, 6, 6, 0, 0, 0], [0, 3, 0, 0, 12, 12, 12], [0, 16, 6, 6, 0, 0, 0]]
    rng, truth = np.random.default_rng(seed), np.arange(4).repeat(sizes)
    table = pd.DataFrame(rng.normal(np.array(means)[truth], np.c_[[1, 1, 4, 1]][truth]), columns=MARKERS)
    labels = np.array(["T", "B", "mono", None])[truth]
    return table.assign(type=np.where(rng.random(len(truth)) < 0.3, labels, None)), truth == 3


def assert_is_described_against_its_parent(res, is_subtype):
    name = res.candidate_membership[is_subtype].mode()[0]
    assert res.candidates.at[name, "nearest"] == res.contrast(name).attrs["other"] == "B"
    assert res.candidates.at[name, "distance"] == pytest.approx(16, rel=0.2)
    assert "sd from B, beside which it stands out by high CD5." in " ".join(res.findings)


@pytest.mark.parametrize("method", METHODS)
def test_a_subtype_is_described_against_its_parent(method):
    table, is_subtype = blood((150, 150, 150, 50))
    options = METHODS[method] | ({"models": "VVI"} if method == "gaussian" else {})

    res = ssmbc.fit("type ~ .", table, method=method, random_state=0, **options)

    assert_is_described_against_its_parent(res, is_subtype)


@pytest.mark.parametrize("sizes", [(150, 150, 150, 50), (4000, 4000, 4000, 25)], ids=["short", "long"])
@pytest.mark.parametrize("alpha", [0.03, 1e-12], ids=["class", "lead"])
def test_a_rare_subtype_or_a_lead_is_too(sizes, alpha):
    table, is_subtype = blood(sizes)

    res = ssmbc.fit("type ~ .", table, alpha=alpha, random_state=0)

    assert_is_described_against_its_parent(res, is_subtype)
    assert res.evidence["nearest"].tolist() == ["B"] * (alpha > 0.01)


def test_the_report_of_a_query_needs_neither_every_feature_nor_the_nearest_class(tmp_path):
    reference = ssmbc.fit("type ~ .", blood((100, 100, 100, 0))[0], random_state=0)
    res = reference.annotate(blood((100, 0, 100, 50), seed=1)[0].drop(columns=["type", "CD14"]))

    res.report(tmp_path / "report.html")

    assert "higher CD5 (" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_category_is_named_only_if_the_nearest_class_lacks_it():
    table, is_subtype = blood((150, 150, 150, 50))
    table["organ"] = np.where(table["CD19"] + table["CD20"] > 8, "spleen", "blood")
    table["chain"] = np.where(is_subtype, "kappa", np.resize(["kappa", "lambda", "none"], len(table)))

    assert "stands out by high CD5, its chain." in ssmbc.fit("type ~ .", table, random_state=0).findings[0]


@pytest.mark.parametrize("method", ["3smbc", "mpckm"])
def test_a_feature_that_differs_in_spread_has_no_direction(method, tmp_path):
    X, y, truth = draw((200, 200), n_known=1, n_features=6)
    X[truth == 0, :2] -= 7
    X[truth == 1, 5] *= 3

    res = fit(X, y, method=method)
    res.report(tmp_path / "report.html")
    with detached_figures():
        signs = [line for line in res.plot("relevance").lines if line.get_marker() in "+_"]

    assert res.relevance.at["new_1", "x5"] > 0.8
    assert "x5" not in res.findings[0]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [f"er x{j} (" in page for j in (2, 3, 5)] == [True, True, False]
    assert {x for line in signs for x in line.get_xdata()} == {2, 3}


def near_class(size, layout):
    """Two known classes and a hidden one of about ``size`` rows that is too near for a valley, and the groups."""
    if layout == "long":
        return *draw((15_000, 15_000, size), n_features=6, shift=3)[:2], None
    if layout == "copies":
        X, y, _ = draw((150, 150, size // 10), n_features=6, shift=2)
        return X.repeat(10, axis=0), y.repeat(10), None
    X, y, _ = draw((600, 600, size), n_features=6, shift=1.3)
    return X, y, np.arange(len(X)) // 10


@pytest.mark.parametrize(("method", "layout"), [("mpckm", "long"), ("kmf", "copies"), ("mpckm", "groups")])
def test_a_near_class_is_missed_well_below_the_detectable_size_and_found_well_above_it(method, layout, tmp_path):
    def fitted(size):
        X, y, groups = near_class(round(size), layout)
        return fit(X, y, method=method, groups=groups, labeling="random")

    res = fitted(0)
    res.save(tmp_path / "fit")

    assert [len(fitted(factor * res.detectable_size).new_classes) for factor in (0.25, 2)] == [0, 1]
    assert ssmbc.load(tmp_path / "fit").detectable_size == res.detectable_size


def test_a_gaussian_mixture_is_tested_on_the_same_sample():
    X, y, _ = near_class(0, "long")

    assert fit(X, y, method="gaussian", models="EII").detectable_size == fit(X, y, method="mpckm").detectable_size


def test_groups_that_hold_every_class_leave_the_detectable_size_as_it_is():
    X, y, _ = draw((200, 200))
    groups = np.arange(len(X)) % 200 // 20

    sizes = [fit(X, y, method="mpckm", groups=given).detectable_size for given in (None, groups)]

    assert sizes[0] == sizes[1]
