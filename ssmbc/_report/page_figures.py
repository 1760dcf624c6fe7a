"""A fit's plots as images that lie inside the page."""

import io
import threading
import warnings
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from ssmbc._describe.directions import rank_features
from ssmbc._report.plots.figure import detached_figures
from ssmbc.exceptions import OptionError

# The topic and the caption of each plot.
PLOTS = {
    "classification": (
        "classes",
        "Each point is a row, seen from where the classes lie farthest apart. Classes that overlap here may still "
        "differ in other directions.",
    ),
    "relevance": ("features", "Where each class stands apart from the others."),
    "markers": (
        "features",
        "The features that are highest in each class. A larger dot means that more of its rows have any, and a darker "
        "one a higher mean.",
    ),
    "profiles": (
        "features",
        "Each class's probability of each answer or category, and its mean on each number.",
    ),
    "density": ("features", "The most telling features: the values of all rows, and each class's part of them."),
    "bic": ("method", "The fits that were compared. The criterion weighs how well a model fits against its size."),
}
ON_EMBEDDING = "Each point is a row, on the coordinates that came with the data. The classes do not depend on those."
MOST_PANELS = 6
POINTS_DPI = 150  # of a scatter's points, which are pixels: a shape for each would take a megabyte
# Text stays text, so that the browser sets any script in a font that has it. The salt fixes the ids in the file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "ssmbc", "font.sans-serif": ["DejaVu Sans", "Verdana"]}
_settings_lock = threading.Lock()  # matplotlib's settings and the warning filters belong to the whole process


def draw_figures(results: Any, embedding: Any = None) -> defaultdict[str, list[tuple[str, float, str]]]:
    """By topic, the data URL, the width in inches and the caption of each plot that the fit has.

    They look the same whatever style the user has set."""
    import matplotlib.style

    images = defaultdict(list)
    is_one_step = hasattr(results, "bic_path") and len(results.bic_path) == 1
    skipped = {"density" if shows_markers(results) else "markers", None if shows_profiles(results) else "profiles"}
    with _settings_lock, matplotlib.style.context(["default", STYLE]), detached_figures(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        for what, (topic, caption) in PLOTS.items():
            is_drawn = not is_one_step if what == "bic" else results._rows.has_sample
            if what == "classification" and embedding is not None:
                figure = results.plot(what, embedding=embedding).figure
                images[topic].append((_as_url(figure), figure.get_figwidth(), ON_EMBEDDING))
            elif is_drawn and what not in skipped:
                with suppress(OptionError):  # a method with no likelihood has no BIC
                    figure = results.plot(what, features=_choose_features(results, what)).figure
                    images[topic].append((_as_url(figure), figure.get_figwidth(), caption))
    return images


def shows_profiles(results: Any) -> bool:
    """Whether a reader would look for them: in a table with categories, or in a fit with no labels."""
    is_wanted = results.model_data.design.is_categorical.any() or not results._rows.tally.n_labeled.any()
    return bool(is_wanted) and not shows_markers(results)


def shows_markers(results: Any) -> bool:
    """Whether the table holds reads or is sparse, so that a density would show little but its zeros."""
    design = results.model_data.design
    return design.reads is not None or design.n_unchosen > 0


def _choose_features(results: Any, what: str) -> list[Hashable] | None:
    """Left to itself, the density plot has a panel for each class, which is slow to draw and small on a phone."""
    if what != "density" or len(results.classes) <= MOST_PANELS:
        return None
    return results.relevance.columns[rank_features(results._rows.profile)[:MOST_PANELS]].tolist()


def _as_url(figure: Any) -> str:
    from matplotlib.collections import PathCollection

    for ax in figure.axes:
        for collection in ax.collections:
            collection.set_rasterized(isinstance(collection, PathCollection))
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=POINTS_DPI, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    drawing = svg.getvalue()
    return "data:image/svg+xml," + quote(drawing[drawing.index(b"<svg") :], safe=" /=:;,+()")
