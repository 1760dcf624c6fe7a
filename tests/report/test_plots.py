import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import ssmbc
from ssmbc._describe.directions import find_directions
from ssmbc.exceptions import OptionError

plt = pytest.importorskip("matplotlib.pyplot")
colors = pytest.importorskip("matplotlib.colors")
plt.switch_backend("agg")

PLOTS = ["bic", "relevance", "classification", "uncertainty", "density"]
FULL = ssmbc.datasets.make_subspace_clusters(240, 8, 3, 2, random_state=0)
DATA = FULL.assign(**{"class": ssmbc.hide_labels(FULL["class"], 0.25, "c3", random_state=0)})


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def res():
    return ssmbc.fit("class ~ .", DATA, random_state=0)


def texts(artists):
    return [artist.get_text() for artist in artists]


def points(ax):
    return [collection for collection in ax.collections if len(collection.get_offsets())]


@pytest.mark.parametrize("what", PLOTS)
def test_a_plot_goes_on_the_given_axes(res, what):
    figure, (ax, other) = plt.subplots(2)

    assert res.plot(what, ax=ax) is ax
    assert ax.has_data()
    assert not other.has_data()
    assert plt.get_fignums() == [figure.number]


def test_the_search_is_drawn_with_the_chosen_step(res):
    lines = {line.get_label(): line.get_ydata().tolist() for line in res.plot("bic").lines}

    assert lines == {"BIC": res.bic_path["bic"].tolist(), "ICL": res.bic_path["icl"].tolist(), "chosen": [res.bic]}


def test_the_heat_map_is_the_relevance(res):
    ax = res.plot("relevance")

    np.testing.assert_array_equal(ax.images[0].get_array(), res.relevance)
    assert (texts(ax.get_yticklabels()), texts(ax.get_xticklabels())) == (res.classes, res.relevance.columns.tolist())


def test_rows_are_drawn_where_they_lie_with_the_labeled_ones_edged(res):
    groups = points(res.plot("classification", features=["x2", "x5"]))

    is_labeled = DATA["class"].notna()
    expected = DATA[["x2", "x5"]].groupby([res.classification, is_labeled], observed=True)
    for group, ((_, has_label), rows) in zip(groups, expected, strict=True):
        np.testing.assert_array_equal(group.get_offsets(), rows)
        assert (group.get_linewidths()[0] > 0) == has_label
    assert len(groups[-1].get_paths()[0].vertices) == 4


def test_a_points_size_follows_its_uncertainty():
    res = ssmbc.fit("class ~ x1", DATA.assign(x1=DATA["x1"] + np.random.default_rng(0).normal(0, 4, 240)))

    sizes = np.concatenate([group.get_sizes() for group in points(res.plot("uncertainty"))])

    assert np.corrcoef(np.sort(sizes), np.sort(res.uncertainty))[0, 1] == pytest.approx(1)


def test_the_first_direction_is_fishers():
    X, y = ssmbc.datasets.load_iris().iloc[:, :4].to_numpy(), np.repeat([0, 1, 2], 50)

    directions, _ = find_directions(stats.zscore(X), y)

    fishers = LinearDiscriminantAnalysis().fit_transform(X, y)[:, 0]
    assert abs(np.corrcoef(stats.zscore(X) @ directions[:, 0], fishers)[0, 1]) > 0.999


def test_a_density_has_its_classs_moments(res):
    name, feature = res.params["effect"].abs().idxmax()

    curves = [line.get_data() for line in res.plot("density", features=feature).lines if len(line.get_xdata())]

    grid, density = curves[res.classes.index(name) if len(curves) == 3 else 0]
    mean, sd = res.params.loc[(name, feature), ["mean", "sd"]]
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=0.01)
    assert np.trapezoid(grid * density, grid) == pytest.approx(mean, abs=0.05 * sd)


def test_twelve_long_names_keep_their_colors_and_stay_text_inside_the_figure():
    data = ssmbc.datasets.make_subspace_clusters(120, 2000, 12, 3, random_state=0)
    data["class"] = r"_a very long name that is no $\math$ " + data["class"] + r" $\nor$"
    res = ssmbc.fit("class ~ .", data.rename(columns=lambda name: name.replace("x", r"$\axon$ " * 9)), model="diagonal")

    scatter, heat, density = (res.plot(what) for what in ("classification", "relevance", "density"))

    legend = scatter.get_legend()
    palette = [colors.to_hex(handle.get_facecolor()[0]) for handle in legend.legend_handles[:12]]
    assert len(set(palette)) == 12
    assert [colors.to_hex(line.get_color()) for line in heat.lines[-12:]] == palette
    assert [colors.to_hex(line.get_color()) for line in density.legends[0].legend_handles[:12]] == palette
    assert texts(legend.get_texts())[:12] == texts(heat.get_yticklabels())
    assert heat.images[0].get_array().shape[1] <= 40
    for figure in (scatter.figure, heat.figure, density):
        figure.draw_without_rendering()
        assert figure.bbox_inches.padded(0.05).count_contains(figure.get_tightbbox().get_points()) == 2


@pytest.mark.parametrize("what", PLOTS[1:])
def test_gaps_categories_and_a_wild_value_are_drawn(what):
    data = DATA.assign(x1=DATA["x1"].shift(30), site=np.where(FULL["class"] == "c1", "north", "south"))
    data.loc[50, "x1"] = 1e6

    figure = ssmbc.fit("class ~ .", data, random_state=0).plot(what).figure

    assert all(np.ptp(ax.get_xlim()) < 200 for ax in figure.axes)
    if what in ("classification", "uncertainty"):
        assert np.isfinite(np.vstack([group.get_offsets() for group in points(figure.axes[0])])).sum() == 2 * 240


def test_a_hard_method_has_all_plots_but_the_bic():
    res = ssmbc.fit("class ~ .", DATA, "clwc", n_clusters=3, random_state=0)

    assert all(res.plot(what).figure.axes[0].has_data() for what in PLOTS[1:])
    with pytest.raises(OptionError, match="no BIC"):
        res.plot("bic")


@pytest.mark.parametrize(
    ("what", "features", "message"),
    [("BIC", None, "Did you mean 'bic'"), ("density", "x11", "Did you mean 'x1'"), ("uncertainty", [], "1 to 2")],
)
def test_a_mistake_is_named_and_opens_no_figure(res, what, features, message):
    with pytest.raises(OptionError, match=message):
        res.plot(what, features=features)
    assert not plt.get_fignums()


def test_the_studies_plot_their_scores(cells):
    evaluation = ssmbc.evaluate("type ~ .", cells, methods=["clwc"], fraction=[0.1, 0.3], repeats=2, n_jobs=1)
    comparison = ssmbc.neurons.compare("type ~ soma_area", cells, ["naive_bayes"], [None], cv=3, n_jobs=1)
    classification = ssmbc.neurons.classify("type ~ dend_tips", cells, cv=3)

    for ax, scores, means in (
        (evaluation.plot("adjusted_rand"), evaluation.scores["adjusted_rand"], evaluation.table["adjusted_rand"]),
        (comparison.plot(), comparison.scores["accuracy"], comparison.table["accuracy"]),
    ):
        drawn = [group.get_offsets()[:, 0] for group in points(ax)]
        np.testing.assert_allclose(np.sort(np.concatenate(drawn[::2])), np.sort(scores))
        np.testing.assert_allclose(np.sort(np.concatenate(drawn[1::2])), np.sort(means))
    counts = {text.get_position()[::-1]: int(text.get_text()) for text in classification.plot().texts}
    assert counts == pd.DataFrame(classification.confusion.to_numpy()).stack().loc[lambda n: n > 0].to_dict()


def test_matplotlib_is_not_imported_until_it_is_needed():
    code = "import sys, ssmbc; sys.exit('matplotlib' in sys.modules)"

    assert subprocess.run([sys.executable, "-Pc", code], check=False).returncode == 0
