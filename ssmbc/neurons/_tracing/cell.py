"""One file -> one row of measures."""

import re
from pathlib import Path

import morphio
import numpy as np
from neurom.core.morphology import Section

from ssmbc.exceptions import FileError
from ssmbc.neurons._tracing import SUFFIXES
from ssmbc.neurons._tracing.branching import measure_branching
from ssmbc.neurons._tracing.shape import Segments, measure_shape
from ssmbc.neurons._tracing.soma import Soma, measure_soma
from ssmbc.neurons._tracing.swc import read_swc
from ssmbc.neurons._tracing.trees import find_branches

# In µm (Guerra 2012, section 7.2.1).
SHOLL_WIDTHS = {"axon": 100, "dend": 50}
# The smallest cell that has every part.
_WHOLE_CELL = "1 2 0 0 0 1 -1\n2 2 0 1 0 1 1\n3 3 0 0 0 1 -1\n4 3 1 0 0 1 3\n"


def measure_cell(path: Path) -> dict[str, float] | str:
    """The measures of the parts that the cell has, or what is wrong with its file."""
    try:
        return _measure(*_read(path))
    except OSError as error:
        return f"{error.strerror}."
    except (FileError, morphio.MorphioError, RuntimeError) as error:
        return " ".join(re.sub(r"\x1b\[[\d;]*m|:error", "", str(error)).replace(f"{path}:", "line ").split())


def column_names() -> list[str]:
    """The names of all measures, whichever parts the cells at hand have."""
    sphere = Soma(np.zeros((1, 3)), np.ones(1), np.array([-1]))
    return list(_measure(sphere, _parse_swc(_WHOLE_CELL)))


def _measure(soma: Soma, trees: morphio.Morphology) -> dict[str, float]:
    if not (np.isfinite(trees.points).all() and np.isfinite(soma.points).all()):
        raise FileError("a point has a coordinate that is not a finite number.")
    branches_by_part = find_branches([Section(section) for section in trees.iter()])
    if not branches_by_part:
        raise FileError("no tree in it is marked as an axon or a dendrite (in SWC, type 2, 3 or 4).")
    has_soma = len(soma.points) > 0
    center = soma.center if has_soma else np.mean([section.points[0] for section in trees.root_sections], axis=0)
    parts = {}
    for part, branches in branches_by_part.items():
        segments = Segments([branch.points for branch in branches], center)
        parts[part] = measure_branching(branches) | measure_shape(segments, SHOLL_WIDTHS[part])
    # A cell has one axon, so that count would tell only how often the tracing broke off.
    parts.get("axon", {}).pop("n_stems", None)
    if has_soma:
        parts["soma"] = measure_soma(soma)
    return {f"{part}_{name}": value for part, measures in parts.items() for name, value in measures.items()}


def _read(path: Path) -> tuple[Soma, morphio.Morphology]:
    """The soma and the trees."""
    path.open("rb").close()  # raises the system's own error if the file is missing or locked
    if path.suffix.lower() not in SUFFIXES:
        raise FileError(f"its name ends in none of {', '.join(SUFFIXES)}.")
    if path.suffix.lower() == ".swc":
        soma, text = read_swc(path)
        return soma, _parse_swc(text)
    cell = morphio.Morphology(str(path), warning_handler=morphio.WarningHandlerCollector())
    points = cell.soma.points.astype(float)
    # In these formats, points that are not in one line are a contour, however thick the pen.
    is_contour = len(points) > 2 and np.linalg.matrix_rank(points - points[0]) > 1
    radii = np.zeros(len(points)) if is_contour else cell.soma.diameters.astype(float) / 2
    return Soma(points, radii, np.arange(len(points)) - 1), cell


def _parse_swc(text: str) -> morphio.Morphology:
    mixed_trees = morphio.Option.allow_unifurcated_section_change
    return morphio.Morphology(text, "swc", mixed_trees, morphio.WarningHandlerCollector())
