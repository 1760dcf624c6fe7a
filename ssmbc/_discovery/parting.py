"""How many classes the new rows make. A lack of labels cannot part them, so the known classes set the scale.

Two groups are two classes if a valley parts them, and they lie further apart than the halves of a flat class, and than
the pieces of any known one. A group that is smaller than the usual class must lie further off."""

from functools import cache

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._discovery.islands import find_islands, measure_links, scale_for_size
from ssmbc._discovery.weighing import Known
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.kmeans import k_means
from ssmbc._numerics.sampling import split_by
from ssmbc._numerics.separation import SEPARATE, Agglomeration, Separation
from ssmbc._typing import Ints

CUTS = 5  # clusters of k-means that cut across the method's pieces, which may hold two classes: more take longer


def part_new_rows(known: Known, pieces: Ints, level: float) -> list[Ints]:
    """Return the classes among the rows of the groups that have passed. Valleys are tested at this ``level``."""
    new, old = np.flatnonzero(~known.counted), np.flatnonzero(known.counted)
    embedding = embed(known.z[new])[0]
    cuts = k_means(embedding.points, min(CUTS, len(new) // FEWEST_ROWS))
    cells = (pieces[new] * (known.classes.max() + 1) + known.classes[new]) * CUTS + cuts

    @cache
    def widest_link() -> float:
        return measure_links(find_islands(known.embedding, pieces, old, level), known.shares).max(initial=0)

    def is_one(apart: Separation, size: int) -> bool:
        least = SEPARATE * scale_for_size(size, known.usual_size)
        return size < FEWEST_ROWS or apart.p_value > level or apart.distance < least or apart.distance < widest_link()

    groups = Agglomeration(embedding, split_by(cells, np.arange(len(new)))).join(is_one)
    return [new[rows] for rows in groups.members.values()]
