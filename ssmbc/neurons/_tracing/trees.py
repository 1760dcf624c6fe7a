"""A reader's sections -> the branches of the axon and of the dendrites."""

from dataclasses import dataclass, field

import numpy as np
from neurom.core.morphology import Section
from neurom.morphmath import section_length

from ssmbc._typing import Floats
from ssmbc.exceptions import FileError

# The type codes of the INCF's SWC standard. MorphIO gives them to the sections of every format.
UNDEFINED, SOMA, AXON, DENDRITE, APICAL, UNSPECIFIED_NEURITE, GLIA = 0, 1, 2, 3, 4, 6, 7
_PART_BY_TYPE = {AXON: "axon", DENDRITE: "dend", APICAL: "dend"}


@dataclass(eq=False)
class Branch:
    """The stretch between two forks or ends of one part, as rows of x, y, z and radius."""

    points: Floats
    is_tip: bool
    children: list["Branch"] = field(default_factory=list)


def find_branches(sections: list[Section]) -> dict[str, list[Branch]]:
    """The branches of each part that has any. Parents come first, in ``sections`` and among the branches."""
    lines = {section.id: _line(section) for section in sections}
    parts = _find_parts(sections)
    for section in sections:
        _refuse_doubtful_type(section, parts[section.id])
    branches = {
        part: _join([section for section in sections if parts[section.id] == part], lines) for part in ("axon", "dend")
    }
    return {part: found for part, found in branches.items() if found}


def _line(section: Section) -> Floats:
    """The section's points, from the end of its parent."""
    start = [] if section.parent is None else [section.parent.points[-1:]]
    return np.concatenate([*start, section.points], dtype=float)


def _find_parts(sections: list[Section]) -> dict[int, str | None]:
    """Each section's part. One of another type, as for a fork or an end, takes the part before it, or else after it."""
    parts = {section.id: _PART_BY_TYPE.get(section.type.value) for section in sections}
    links = [(section.id, section.parent.id) for section in sections if section.parent is not None]
    backward = [(parent, child) for child, parent in reversed(links)]
    for taker, giver in links + backward + links:
        parts[taker] = parts[taker] or parts[giver]
    return parts


def _refuse_doubtful_type(section: Section, part: str | None) -> None:
    """Raise where the standard's meaning of a type code would have a neurite left out, or glia counted."""
    if section.type.value == UNSPECIFIED_NEURITE and not part and section.length > 0:
        raise FileError(
            "a tree has type 6, an unspecified neurite. Give it type 2 (axon), 3 (dendrite) or 0 (neither)."
        )
    if section.type.value == GLIA and part and not section.children:
        raise FileError("a neurite ends in type 7, a glial process. Give those points the type 2 or 3, or remove them.")


def _join(sections: list[Section], lines: dict[int, Floats]) -> list[Branch]:
    """Join one part's sections wherever it does not fork: at a single child, or where the other part leaves it."""
    has_length = {section.id: section_length(lines[section.id]) > 0 for section in sections}
    # What follows each section within the part. A section without length stands aside for its children.
    following: dict[int, list[Section]] = {}
    for section in reversed(sections):
        own = [child for child in section.children if child.id in has_length]
        following[section.id] = [s for child in own for s in ([child] if has_length[child.id] else following[child.id])]

    stems = [section for section in sections if section.parent is None or section.parent.id not in has_length]
    # Each first section of a branch, and the list of its parent's children.
    pending: list[tuple[Section, list[Branch]]] = [(s, []) for s in stems if has_length[s.id] or following[s.id]]
    branches = []
    while pending:
        section, siblings = pending.pop()
        pieces = [lines[section.id]]
        while len(following[section.id]) == 1:
            (section,) = following[section.id]
            pieces.append(lines[section.id])
        is_tip = not following[section.id] and all(child.id in has_length for child in section.children)
        branch = Branch(np.concatenate(pieces), is_tip)
        branches.append(branch)
        siblings.append(branch)
        pending += [(child, branch.children) for child in following[section.id]]
    return branches
