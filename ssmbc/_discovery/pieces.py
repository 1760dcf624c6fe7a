"""Small clusters for the rule to start from, and the columns that show them, for a method that brings neither."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.special import chdtrc

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.kmeans import refine_clusters
from ssmbc._numerics.moments import column_moments, complete
from ssmbc._numerics.sampling import split_by
from ssmbc._typing import Floats, Ints

CHANCE_COLUMNS = 0.2  # of noise that are expected to pass for telling: fewer drop weak features too
FEWEST_COLUMNS = 5  # kept if they look like noise: among many, the known classes' axes would fit the labeled rows alone
ROUNDS = 2  # of choosing columns and clustering on them, each of which shows the other more clearly


def find_pieces(values: Floats, codes: Ints) -> tuple[Floats, Ints, Ints]:
    """Return the standardized columns that tell any rows apart, each row's cluster, and which columns those are."""
    pieces = _cluster(complete(values, np.zeros(len(values), dtype=np.int64)), codes)
    z = complete(values, pieces)
    used = np.empty(0, dtype=np.int64)
    for _ in range(ROUNDS):
        telling = _telling_columns(z, pieces, codes)
        if np.array_equal(telling, used):
            break
        used = telling
        pieces = _cluster(z[:, used], codes)
    return z[:, used], pieces, used


def _cluster(z: Floats, codes: Ints) -> Ints:
    """Return Ward's clusters, more than the rows are likely to have classes.

    Steps of k-means follow, since a piece that straddles a valley would join two classes."""
    count = min(int(np.sqrt(len(z))) + codes.max() + 1, len(z) // FEWEST_ROWS)
    if count < 2:
        return np.zeros(len(z), dtype=np.int64)
    points = embed(z)[0].points
    return refine_clusters(points, fcluster(ward(points), count, "maxclust"))


def _telling_columns(z: Floats, pieces: Ints, codes: Ints) -> Ints:
    """Return the columns in which the pieces or the known classes lie farther out than by chance.

    Many columns of noise would swamp a distance. The best of those are not chosen by the labels, which would set the
    labeled rows apart from the others."""
    center, scale = column_moments(z)
    z = (z - center) / scale
    level = CHANCE_COLUMNS / z.shape[1]
    p_values = _test_means(z, split_by(pieces, np.arange(len(z))))
    is_telling = p_values <= max(level, np.sort(p_values)[:FEWEST_COLUMNS].max())
    if codes.max() >= 0:
        is_telling |= _test_means(z, split_by(codes, np.flatnonzero(codes >= 0))) <= level
    return np.flatnonzero(is_telling)


def _test_means(z: Floats, groups: list[Ints]) -> Floats:
    """Return each standardized column's p-value that the groups' means are 0: by the farthest, or by all together."""
    chi_squared = np.array([len(rows) * z[rows].mean(axis=0, dtype=float) ** 2 for rows in groups])
    by_farthest = len(groups) * chdtrc(1, chi_squared.max(axis=0))
    return np.minimum(by_farthest, chdtrc(len(groups), chi_squared.sum(axis=0)))
