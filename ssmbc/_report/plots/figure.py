"""Figures that grow around their panels, so that no label is cut off and no panel is squeezed."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

Axes: TypeAlias = "matplotlib.axes.Axes"
Figure: TypeAlias = "matplotlib.figure.Figure"
Drawn = TypeVar("Drawn", Axes, Figure)

PAD = 0.08  # inches, as all sizes here
TITLE_ROOM = 0.25  # for a title that the user adds
# Text is measured at one resolution, and hinting makes it up to this much larger at another.
SLACK = 1.08
_UNFINISHED = "ssmbc-unfinished"
_is_detached = ContextVar("is_detached", default=False)


@contextmanager
def detached_figures() -> Iterator[None]:
    """Make figures that pyplot does not know of: they open no window, and need no closing."""
    token = _is_detached.set(True)
    try:
        yield
    finally:
        _is_detached.reset(token)


def new_panels(count: int, n_columns: int, width: float, height: float) -> list["Axes"]:
    """A new figure's Axes, each of this size without its labels. End the drawing with ``finish``."""
    n_rows = -(-count // n_columns)
    if _is_detached.get():
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = FigureCanvasAgg(Figure()).figure
    else:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("none")
    figure.set(size_inches=(n_columns * width, n_rows * height), gid=_UNFINISHED)
    figure.subplots_adjust(0, 0, 1, 1, 0, 0)
    grid = figure.add_gridspec(n_rows, n_columns)
    panels = [figure.add_subplot(grid[at]) for at in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return panels


def new_triangle(n: int, size: float) -> list["Axes"]:
    """The square panels on and below the diagonal of an n × n grid, column by column. They share their scales."""
    panels: Any = np.reshape(np.array(new_panels(n * n, n, size, size)), (n, n))
    for row, column in np.ndindex(n, n):
        if column > row:
            panels[row, column].remove()
        elif column < row:
            panels[row, column].sharex(panels[column, column])
            panels[row, column].sharey(panels[row, row])
    return [panels[row, column] for column in range(n) for row in range(column, n)]


def axes_for(ax: "Axes | None", width: float, height: float) -> "Axes":
    """The caller's Axes, or the one panel of a new figure."""
    return new_panels(1, 1, width, height)[0] if ax is None else ax


def finish(drawn: Drawn) -> Drawn:
    """``drawn``, with room for its labels. A figure of the caller's keeps its size, and any layout that it has."""
    from matplotlib.figure import Figure, SubplotParams

    figure = drawn.figure
    if not isinstance(figure, Figure):
        return drawn
    if figure.get_gid() == _UNFINISHED:
        figure.set_gid(None)
        _grow(figure)
    elif (
        figure.get_layout_engine() is None
        and vars(figure.subplotpars) == vars(SubplotParams())
        and all((grid := ax.get_gridspec()) and not grid.locally_modified_subplot_params() for ax in figure.axes)
    ):
        figure.set_layout_engine("tight")
    return drawn


def _grow(figure: "Figure") -> None:
    """Give every panel the margins that the neediest one wants, and the figure's legend a strip to the right.

    Panels that share their scales have labels only on the outside, and so stand close together."""
    panels: list[Any] = figure.axes
    counts, size = np.array(panels[0].get_gridspec().get_geometry()[::-1]), panels[0].bbox.size / figure.dpi
    overhangs = np.array([ax.get_tightbbox().get_points() - ax.bbox.get_points() for ax in panels]) / figure.dpi
    before, after = PAD + SLACK * (overhangs * [[-1], [1]]).max(axis=0)
    is_shared = len(panels[0].get_shared_x_axes().get_siblings(panels[0])) > 1
    gap = np.full(2, 2 * PAD) if is_shared else before + after
    end = before + counts * (size + gap) - gap
    total = end + after
    for legend in figure.legends:
        width, height = 2 * PAD + SLACK * np.array(legend.get_window_extent().size) / figure.dpi
        total = np.array([total[0] + width, max(total[1], height)])
    total[1] += TITLE_ROOM
    figure.set_size_inches(total)
    figure.subplots_adjust(*(before / total), *(end / total), *(gap / size))
