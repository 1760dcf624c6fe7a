"""The anchors of the ensemble's kernels. A model that is shared holds them, so each is the mean of several units."""

import numpy as np

from ssmbc._data.dependence import Blocks
from ssmbc._data.units import NEAR_COPY, PROBES, SEVERAL, join_groups
from ssmbc._numerics.moments import indicators
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Floats, Ints

MOST_ANCHORS = 300  # more follow a finer boundary, and cost time as their square


def place_anchors(z: Floats, stretch: Floats, starts: Ints, classes: Ints, blocks: Blocks) -> Floats:
    """For some of the rows ``starts``, the mean of the nearest rows that are of different units and no near copies.

    There is at most one anchor for every SEVERAL distinct rows, so that nobody can solve for the rows."""
    points = z[:, stretch > 0] * stretch[stretch > 0].astype(np.float32)
    lengths, member = np.einsum("ij,ij->i", points, points), indicators(classes)
    within_ss = lengths.sum() - np.square(member.T @ points).sum(axis=1) @ (1 / member.sum(axis=0))
    near = np.float32(NEAR_COPY * 2 * within_ss / len(z))  # that share of the squared distance within a class

    def distances_from(rows: Ints) -> Floats:
        return -2 * points[rows] @ points.T + lengths + lengths[rows, None]

    # Replicates are a clump with nothing around it. In a table that is merely dense, a wider circle holds more rows.
    probed = distances_from(starts[evenly(len(starts), PROBES)])
    n_near, n_around = (max(np.median((probed <= limit).sum(axis=1)), 1) for limit in (near, 2 * near))
    n_replicates = n_near if n_near == n_around else 1
    n_distinct = min(int(len(z) / n_replicates), len(np.unique(blocks.units)))
    first = starts[evenly(len(starts), np.clip(n_distinct // SEVERAL, 1, MOST_ANCHORS))]

    units = join_groups(blocks.units, blocks.groups)
    if len(np.unique(units)) < SEVERAL:  # no mean could hide a group, so the model is never saved without its rows
        units = blocks.units
    members, from_first = [first], distances_from(first)
    while len(members) < SEVERAL:
        from_last = from_first if len(members) == 1 else distances_from(members[-1])
        from_first[(from_last <= near) | (units == units[members[-1], None])] = np.inf
        members.append(from_first.argmin(axis=1))
    distinct_sets = np.unique(np.sort(np.column_stack(members)), axis=0)
    return z[distinct_sets].mean(axis=1, dtype=float)
