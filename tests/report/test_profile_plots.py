"""The plots "profiles", "pairs" and "contours" show the numbers that they claim to."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ssmbc
from ssmbc._report.plots import style
from ssmbc._report.plots.figure import detached_figures
from ssmbc.exceptions import OptionError

IRIS = ssmbc.datasets.load_iris()
PAIR = ["sepal_length", "petal_length"]
MIXED = IRIS.assign(
    wide=(IRIS["sepal_width"] > 3).astype(int),
    site=np.array(["$a$", "b", "c"])[np.digitize(IRIS["petal_width"], [1, 1.6])],
    sepal_length=IRIS["sepal_length"].mask(IRIS.index % 9 == 0),
)


@pytest.fixture(autouse=True)
def _detached():
    with detached_figures():
        yield


@pytest.fixture(scope="module")
def mixed():
    return ssmbc.fit("species ~ sepal_length + site + petal_length + wide", MIXED, random_state=0)


def lines_of(ax, code):
    return [line for line in ax.lines if line.get_color() == style.color_of(code)]


def squared_distances(points, mean, covariance):
    return np.sum((points - np.asarray(mean)) @ np.linalg.inv(covariance) * (points - np.asarray(mean)), axis=1)


def test_the_profile_plot_has_the_probabilities_and_then_the_standardized_means(mixed):
    ax = mixed.plot("profiles")
    ax.figure.canvas.draw()
    names = [label.get_text() for label in ax.get_xticklabels()]
    heights = lines_of(ax, 1)[0].get_ydata()
    heights = heights[~np.isnan(heights)]
    own = MIXED[MIXED["species"] == mixed.classes[1]]

    assert names == ["wide = 1", "site = $a$", "site = b", "site = c", *PAIR]
    assert not any(label.get_parse_math() for label in ax.get_xticklabels())
    assert_allclose(heights[:4], [own["wide"].mean(), 0, *own["site"].value_counts(normalize=True)[["b", "c"]]])
    on_the_right = np.interp(heights[4:], ax.get_ylim(), ax.child_axes[0].get_ylim())
    assert_allclose(on_the_right, (own[PAIR].mean() - MIXED[PAIR].mean()) / MIXED[PAIR].std(ddof=0))


def test_a_wide_table_shows_its_telling_features():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 300))).add_prefix("x").assign(y=np.arange(80) % 2)
    table["x250"] += 5 * table["y"]
    names = [label.get_text() for label in ssmbc.fit("y ~ .", table).plot("profiles").get_xticklabels()]

    assert len(names) == 40
    assert "x250" in names


@pytest.mark.parametrize("model", ["EII", "VVV"])
def test_the_ellipses_are_the_models(model):
    res = ssmbc.fit("species ~ .", IRIS, "gaussian", models=[model])
    ax = res.plot("pairs", features=PAIR)

    for code, name in enumerate(res.classes):
        for line, chi_square in zip(lines_of(ax, code), [1.386, 5.991], strict=True):
            normal = res.means.loc[name, PAIR], res.covariances[name].loc[PAIR, PAIR]
            assert_allclose(squared_distances(line.get_xydata(), *normal), chi_square, rtol=0.04)


def test_a_hard_method_has_its_rows_ellipses_and_no_contours():
    res = ssmbc.fit("species ~ .", IRIS, "clwc", n_clusters=3, random_state=0)
    rows = IRIS.loc[res.classification == res.classes[0], PAIR]
    outline = lines_of(res.plot("pairs", features=PAIR), 0)[1].get_xydata()

    assert_allclose(squared_distances(outline, rows.mean(), rows.cov(ddof=0)), 5.991, rtol=1e-3)
    with pytest.raises(OptionError, match="no density"):
        res.plot("contours")


def test_the_scatter_matrix_has_a_panel_for_each_pair():
    figure = ssmbc.fit("~ . - species", IRIS, "gaussian", n_classes=1).plot("pairs")

    assert len(figure.axes) == 6
    assert [ax.get_xlabel() for ax in figure.axes if ax.get_xlabel()] == list(IRIS.columns[:3])
    assert [ax.get_ylabel() for ax in figure.axes if ax.get_ylabel()] == list(IRIS.columns[1:4])


@pytest.mark.parametrize("merged", [{}, {"setosa": "virginica"}])
def test_each_contour_follows_the_density_and_holds_its_share(merged):
    res = ssmbc.fit(f"species ~ {' + '.join(PAIR)}", IRIS, "gaussian", models=["VVV"])
    ax = (res.rename(merged) if merged else res).plot("contours")
    densities = res.score_samples(res.simulate(20_000, random_state=1))
    contours = [one for one in ax.collections if hasattr(one, "levels")]

    for contour, share in zip(contours, [0.25, 0.5, 0.75, 0.95], strict=True):
        along = res.score_samples(pd.DataFrame(np.vstack(contour.allsegs[0]), columns=PAIR))
        assert (densities > along.median()).mean() == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("what", ["pairs", "contours"])
def test_only_numbers_come_in_pairs(mixed, what):
    ax = mixed.plot(what)

    assert [ax.get_xlabel(), ax.get_ylabel()] == PAIR
    with pytest.raises(OptionError, match="'site' has levels"):
        mixed.plot(what, features=["site", "petal_length"])
    with pytest.raises(OptionError, match="two different features"):
        ssmbc.fit("species ~ petal_length + site", MIXED).plot(what)
