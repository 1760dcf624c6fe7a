"""How many classes the new rows make. A lack of labels cannot part them, so the known classes set the scale.

Two groups are two classes if a valley parts them, and they lie further apart than the halves of a flat class, and than
the pieces of any known one. That distance grows as sqrt(usual size of a class / size of the smaller group), and shrinks
as the root of the number of usual classes that the new rows would fill."""

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._discovery.islands import scale_for_size
from ssmbc._discovery.weighing import Known
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.kmeans import k_means
from ssmbc._numerics.moments import group_means, indicators
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import SEPARATE, Agglomeration, Separation
from ssmbc._typing import Floats, Ints

MOST_EXPECTED = 4  # classes, by the number of new rows: more cuts small pieces off a very large class
CUTS = 5  # clusters of k-means that cut across the method's pieces, which may hold two classes: more take longer


def part_new_rows(known: Known) -> list[Ints]:
    """Return the classes among the rows of the groups that have passed."""
    new = np.flatnonzero(~known.counted)
    embedding = embed(known.z[new])[0]
    cells = (known.pieces[new] * (known.classes.max() + 1) + known.classes[new]) * CUTS + _cut(known.z[new])
    # A few rows show no distance, and would bridge two classes. They go to the nearest cell that has more.
    members = indicators(cells)
    sizes = members.sum(axis=0)
    is_large = sizes >= min(FEWEST_ROWS, sizes.max())
    closest = nearest(embedding.points, group_means(embedding.points, members[:, is_large]), 1)[:, 0]
    cells = np.where(members @ is_large, members[:, is_large].argmax(axis=1), closest)

    n_expected = np.clip(len(new) / known.usual_size, 1, MOST_EXPECTED)

    def is_one(apart: Separation, size: int) -> bool:
        scale = scale_for_size(size, known.usual_size) ** 2 / np.sqrt(n_expected)
        if apart.p_value > known.valley_level or apart.distance < SEPARATE * max(scale, 1):
            return True
        return apart.distance < scale * known.widest_link

    groups = Agglomeration(embedding, split_by(cells, np.arange(len(new)))).join(is_one)
    return [new[rows] for rows in groups.members.values()]


def _cut(z: Floats) -> Ints:
    """Return the clusters of k-means on the columns with many values. A step, as between the sexes, is no valley."""
    is_smooth = np.count_nonzero(np.diff(np.sort(z, axis=0), axis=0), axis=0) >= 2 * FEWEST_ROWS
    if not is_smooth.any():
        return np.zeros(len(z), dtype=np.int64)
    return k_means(embed(z[:, is_smooth])[0].points, min(CUTS, len(z) // FEWEST_ROWS))
