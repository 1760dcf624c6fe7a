import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib import colors
from matplotlib.text import Text
from scipy import ndimage, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import ssmbc
from ssmbc._describe.directions import find_directions
from ssmbc._report.plots import style
from ssmbc._report.plots.figure import detached_figures
from ssmbc.exceptions import OptionError

plt.switch_backend("agg")

PLOTS = ["bic", "relevance", "classification", "uncertainty", "directions", "density", "profiles", "pairs", "contours"]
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


def cut_off(figure, dpi=100):
    """The text that is drawn past the figure's edge."""
    figure.set_dpi(dpi)
    drawn, draw = [], Text.draw
    with pytest.MonkeyPatch.context() as patch:
        figure.canvas.draw()
        patch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
        figure.canvas.draw()
    shown = [text for text in drawn if text.get_visible() and text.get_text()]
    assert shown
    return [text.get_text() for text in shown if figure.bbox.count_contains(text.get_window_extent().get_points()) < 2]


def fit_quickly(data):
    return ssmbc.fit("class ~ .", data, "clwc", n_clusters=data["class"].nunique(), n_init=1, random_state=0)


def spectra(names, smooth=True):
    """Three classes of 40 rows, of which b is raised in the columns 30 to 39."""
    noise = np.random.default_rng(0).normal(size=(120, len(names)))
    values = ndimage.gaussian_filter1d(noise, 4, axis=1) * 4 if smooth else noise
    values[40:80, 30:40] += 6
    return pd.DataFrame(values, columns=names).assign(**{"class": np.repeat(["a", "b", "c"], 40)})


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

    directions, _ = find_directions(stats.zscore(X), y, np.zeros(4, bool))

    fishers = LinearDiscriminantAnalysis().fit_transform(X, y)[:, 0]
    assert abs(np.corrcoef(stats.zscore(X) @ directions[:, 0], fishers)[0, 1]) > 0.999


def curves_of(ax):
    return [line.get_data() for line in ax.lines if len(line.get_xdata())]


def test_the_fitted_density_lies_over_the_histogram_and_is_the_sum_of_the_classes(res):
    feature = res.params["effect"].abs().idxmax()[1]

    ax = res.plot("density", features=feature)

    total, *parts = curves_of(ax)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights == pytest.approx(np.histogram(DATA[feature], edges, density=True)[0])
    assert np.trapezoid(*total[::-1]) == pytest.approx(1, abs=0.01)
    for name, (grid, density) in zip(res.classes, parts, strict=True):
        mean, sd = res.params.loc[(name, feature), ["mean", "sd"]]
        assert np.trapezoid(density, grid) == pytest.approx(1 / 3, abs=0.02)
        assert np.average(grid, weights=density) == pytest.approx(mean, abs=0.25 * sd)


def test_the_density_is_the_models_and_not_the_rows_own():
    x = np.random.default_rng(0).normal(np.repeat([-3, 3], 200))
    res = ssmbc.fit("~ x", pd.DataFrame({"x": x}), "gaussian", n_classes=1)

    grid, density = curves_of(res.plot("density"))[0]

    np.testing.assert_allclose(density, stats.norm.pdf(grid, x.mean(), x.std()), atol=0.006)


def test_the_rows_are_drawn_on_the_directions_with_an_arrow_for_each_feature_named(res):
    ax = res.plot("directions", features=["x2", "x5"])

    drawn, expected = (
        np.vstack([group.get_offsets() for group in points(ax)]),
        DATA.drop(columns="class") @ res.directions(),
    )
    np.testing.assert_allclose(np.sort(drawn, axis=0), np.sort(expected - expected.mean(), axis=0), atol=1e-8)
    for arrow in ax.texts:
        np.testing.assert_allclose(np.subtract(arrow.xyann, arrow.xy), 0.42 * expected.corrwith(DATA[arrow.get_text()]))
    assert sorted(texts(ax.texts)) == ["x2", "x5"]


def test_twelve_long_names_keep_their_colors_and_stay_text_inside_the_figure():
    data = ssmbc.datasets.make_subspace_clusters(120, 2000, 12, 3, random_state=0)
    data["class"] = r"_a very long name that is no $\math$ " + data["class"] + r" $\nor$"
    res = ssmbc.fit("class ~ .", data.rename(columns=lambda name: name.replace("x", r"$\axon$ " * 9)), model="diagonal")

    scatter, heat, density = (res.plot(what) for what in ("classification", "relevance", "density"))

    legend = scatter.get_legend()
    palette = [colors.to_hex(handle.get_color()) for handle in legend.legend_handles[:12]]
    assert len(set(palette)) == 12
    assert [colors.to_hex(line.get_color()) for line in heat.lines[-12:]] == palette
    assert [colors.to_hex(line.get_color()) for line in density.legends[0].legend_handles[:12]] == palette
    assert texts(legend.get_texts())[:12] == texts(heat.get_yticklabels())
    assert heat.images[0].get_array().shape[1] <= 40
    assert [cut_off(figure) for figure in (scatter.figure, heat.figure, density)] == [[], [], []]


@pytest.mark.parametrize("what", PLOTS[1:])
def test_gaps_categories_and_a_wild_value_are_drawn(what):
    data = DATA.assign(x1=DATA["x1"].shift(30), site=np.where(FULL["class"] == "c1", "north", "south"))
    data.loc[50, "x1"] = 1e6

    figure = ssmbc.fit("class ~ .", data, random_state=0).plot(what).figure

    assert all(np.ptp(ax.get_xlim()) < 200 for ax in figure.axes)
    if what in ("classification", "uncertainty", "directions"):
        assert np.isfinite(np.vstack([group.get_offsets() for group in points(figure.axes[0])])).sum() == 2 * 240


@pytest.mark.parametrize(("n_classes", "n_features", "dpi"), [(2, 4, 60), (40, 130, 150)])
def test_wide_names_are_not_cut_off_and_stay_distinct(n_classes, n_features, dpi):
    data = ssmbc.datasets.make_subspace_clusters(10 * n_classes, n_features, n_classes, 2, random_state=0)
    data["class"] = "W" * 70 + data["class"] + "M" * 70
    res = fit_quickly(data.rename(columns=lambda name: name.replace("x", "WIDE" * 20)))

    figures = [res.plot(what).figure for what in PLOTS[1:-1]]

    assert [cut_off(figure, dpi) for figure in figures] == [[]] * 7
    assert len(set(texts(figures[0].axes[0].get_yticklabels()))) == n_classes
    assert figures[1].axes[0].bbox.width / dpi == pytest.approx(4.4)


@pytest.mark.parametrize("what", PLOTS)
def test_nothing_is_cut_off_in_a_new_figure_or_in_a_plain_one_of_the_users(res, what):
    assert cut_off(res.plot(what).figure) == []
    assert cut_off(res.plot(what, ax=plt.subplots()[1]).figure) == []


def test_the_users_own_margins_are_kept(res):
    figure, ax = plt.subplots()
    figure.subplots_adjust(left=0.4)

    res.plot(ax=ax).figure.canvas.draw()

    assert ax.get_position().x0 == 0.4


def test_forty_classes_each_have_a_look_of_their_own():
    for is_new in (False, True):
        assert len({(style.color_of(code), style.marker_of(code, is_new)) for code in range(40)}) == 40


@pytest.mark.parametrize(
    ("names", "places", "smooth"),
    [
        ([f"{400 + 2 * at} nm" for at in range(100)], 400 + 2 * np.arange(100), False),
        ([f"{4000 - 7.5 * at} cm-1" for at in range(100)], 4000 - 7.5 * np.arange(100), False),
        ([f"V{at + 1}" for at in range(100)], 1 + np.arange(100), True),
    ],
)
def test_a_spectrum_is_drawn_as_curves_with_its_relevant_band_shaded(names, places, smooth):
    data = spectra(names, smooth)

    ax = fit_quickly(data).plot("relevance")

    mean, order = ax.lines[2], np.argsort(places)
    np.testing.assert_array_equal(mean.get_xdata(), places[order])
    assert np.corrcoef(mean.get_ydata(), data[names][40:80].mean().iloc[order])[0, 1] > 0.999
    assert ax.get_xlim() == (places[0], places[-1])
    bands = [path.get_extents() for path in ax.collections[1].get_paths()]
    is_shaded = np.array([any(band.containsx(place) for band in bands) for place in places])
    assert is_shaded[30:40].all()
    assert is_shaded.sum() < 20
    assert cut_off(ax.figure) == []


@pytest.mark.parametrize("numbers", [range(100), np.cumsum(np.random.default_rng(0).integers(1, 500, 100))])
def test_numbered_features_with_no_order_keep_the_heat_map(numbers):
    assert fit_quickly(spectra([f"gene{number}" for number in numbers], smooth=False)).plot("relevance").images


def test_a_long_table_is_drawn_from_a_sample_that_keeps_its_small_class():
    sizes = [60_000, 100]
    x = np.random.default_rng(0).normal(np.repeat([0, 10], sizes))
    res = fit_quickly(pd.DataFrame({"x": x, "class": np.repeat(["common", "rare"], sizes)}))

    counts = [len(group.get_offsets()) for group in points(res.plot())]
    density = res.plot("density")

    assert counts == [pytest.approx(10_000, rel=0.05), 100]
    assert [np.average(x, weights=y) for x, y in curves_of(density)] == pytest.approx([0, 10], abs=0.3)
    assert [np.trapezoid(y, x) for x, y in curves_of(density)] == pytest.approx(np.divide(sizes, sum(sizes)), rel=0.02)
    assert len(density.collections[0].get_segments()) == 100


def test_a_detached_figure_is_unknown_to_pyplot(res):
    with detached_figures():
        figure = res.plot("density")

    assert not plt.get_fignums()
    assert cut_off(figure) == []


def test_a_hard_method_has_all_plots_but_the_bic_and_the_contours():
    res = ssmbc.fit("class ~ .", DATA, "clwc", n_clusters=3, random_state=0)

    assert all(res.plot(what).figure.axes[0].has_data() for what in PLOTS[1:-1])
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
        assert cut_off(ax.figure) == []
    assert cut_off(classification.plot().figure) == []
    counts = {text.get_position()[::-1]: int(text.get_text()) for text in classification.plot().texts}
    assert counts == pd.DataFrame(classification.confusion.to_numpy()).stack().loc[lambda n: n > 0].to_dict()
