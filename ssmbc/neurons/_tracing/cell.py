"""One file -> one row of measures."""

import re
from pathlib import Path

import morphio
import numpy as np
from neurom.core.morphology import Section

from ssmbc._typing import Floats
from ssmbc.exceptions import FileError
from ssmbc.neurons._tracing import SUFFIXES
from ssmbc.neurons._tracing.branching import measure_branching
from ssmbc.neurons._tracing.shape import Segments, measure_shape, measure_soma
from ssmbc.neurons._tracing.swc import APICAL, AXON, DENDRITE, read_swc

# Each part's type codes, and the width of its Sholl shells in µm (Guerra 2012, section 7.2.1).
PARTS = {"axon": ((AXON,), 100), "dend": ((DENDRITE, APICAL), 50)}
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
    return list(_measure(np.ones((1, 4)), _parse_swc(_WHOLE_CELL)))


def _measure(soma: Floats, trees: morphio.Morphology) -> dict[str, float]:
    sections = [Section(section) for section in trees.iter()]
    origins = soma[:, :3] if len(soma) else [section.points[0] for section in trees.root_sections]
    parts = {}
    for part, (codes, shell_width) in PARTS.items():
        own = [section for section in sections if section.type.value in codes]
        if any(section.length > 0 for section in own):
            segments = Segments.of([section.points for section in own], np.mean(origins, axis=0))
            parts[part] = measure_branching(own) | measure_shape(segments, shell_width)
    if not parts:
        raise FileError("no tree in it is marked as an axon or a dendrite (in SWC, type 2, 3 or 4).")
    # A cell has one axon, so that count would tell only how often the tracing broke off.
    parts.get("axon", {}).pop("n_stems", None)
    if len(soma):
        parts["soma"] = measure_soma(soma)
    return {f"{part}_{name}": value for part, measures in parts.items() for name, value in measures.items()}


def _read(path: Path) -> tuple[Floats, morphio.Morphology]:
    """The soma as rows of x, y, z and radius, and the trees."""
    path.open("rb").close()  # raises the system's own error if the file is missing or locked
    if path.suffix.lower() not in SUFFIXES:
        raise FileError(f"its name ends in none of {', '.join(SUFFIXES)}.")
    if path.suffix.lower() == ".swc":
        spheres, text = read_swc(path)
        return spheres, _parse_swc(text)
    cell = morphio.Morphology(str(path), warning_handler=morphio.WarningHandlerCollector())
    is_contour = len(cell.soma.points) > 2  # whose diameters are those of the pen
    return np.c_[cell.soma.points, cell.soma.diameters * (0 if is_contour else 0.5)].astype(float), cell


def _parse_swc(text: str) -> morphio.Morphology:
    mixed_trees = morphio.Option.allow_unifurcated_section_change
    return morphio.Morphology(text, "swc", mixed_trees, morphio.WarningHandlerCollector())
