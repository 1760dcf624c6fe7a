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
    """Return the table of candidates, and each row's position in it or -1, once every row has its class.

    The rows of ``values``, which ``candidates`` name, are the ``searched`` rows. The accepted are in class order.
    A lead is left out if the new classes and the stronger leads have taken half of its rows."""
    membership = np.maximum(classes - n_known, -1)
    kept = [candidate for candidate in candidates if candidate.accepted]
    n_new = len(kept)
    for lead in candidates[n_new:]:
        rows = searched[lead.rows]
        free = rows[membership[rows] < 0]
        if len(free) > len(rows) / 2:
            membership[free] = len(kept)
            kept.append(lead)

    is_member = membership >= 0
    group_of = np.where(is_member, n_known + membership, classes)[searched]
    nearest, distance = nearest_classes(values, group_of, n_known + n_new, n_known + np.arange(len(kept)))
    table = Candidates(
        size=np.bincount(membership[is_member], minlength=len(kept)),
        n_labeled=np.bincount(membership[is_member & labeled], minlength=len(kept)),
        p_value=np.array([one.p_value for one in kept], float),
        nearest=nearest,
        distance=distance,
        ground=np.array([one.ground for one in kept], str),
    )
    return table, membership
