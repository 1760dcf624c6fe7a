"""The evidence that decided, as arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.nearest_class import nearest_classes
from ssmbc._typing import Bools, Floats, Ints


class Candidates(NamedTuple):
    """An entry for each new class, in the order of the classes, and then for each lead, strongest first."""

    size: Ints
    n_labeled: Ints
    p_value: Floats
    nearest: Ints  # a class; its own if there is no other
    distance: Floats
    ground: NDArray[np.str_]


def report(
    values: Floats, searched: Ints, candidates: list[Candidate], classes: Ints, labeled: Bools, n_known: int
) -> tuple[Candidates, Ints]:
    """The table of candidates, and each row's position in it or -1, once every row has its class.

    The rows of ``values``, which ``candidates`` name, are the ``searched`` rows. The accepted are in class order."""
    membership, seen = np.maximum(classes - n_known, -1), classes[searched]
    kept = [candidate for candidate in candidates if candidate.accepted]
    n_classes = n_known + len(kept)
    for lead in candidates[len(kept) :]:
        if (is_free := membership[searched[lead.rows]] < 0).sum() > len(lead.rows) / 2:
            membership[searched[lead.rows[is_free]]] = len(kept)
            kept.append(lead)
    code = np.where(membership[searched] >= 0, n_known + membership[searched], seen)
    nearest, distance = nearest_classes(values, code, n_classes, n_known + np.arange(len(kept)))
    size, n_labeled = (
        np.bincount(membership[rows] + 1, minlength=len(kept) + 1)[1:] for rows in (slice(None), labeled)
    )
    p_value, ground = np.array([one.p_value for one in kept], float), np.array([one.ground for one in kept], str)
    return Candidates(size, n_labeled, p_value, nearest, distance, ground), membership
