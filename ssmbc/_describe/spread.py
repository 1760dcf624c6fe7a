"""Labels whose rows are spread over the classes of other labels, as a parent's are over its children."""

import numpy as np
from scipy.optimize import nnls

from ssmbc._numerics.moments import indicators
from ssmbc._numerics.neighbors import nearest_others
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._typing import Floats, Ints

MOST_ROWS, FEWEST_SAMPLED = 600, 30  # labeled rows, in all and of each label: the time grows with their square
NEIGHBORS = 5  # more reach out of a small class into the next
FEWEST_ROWS = 2 * NEIGHBORS  # of a parent: with fewer, an ordinary label is often as scattered
# A parent's rate around its children's rows, over that around its own, is 1 on average. A neighbor's is less.
LEAST_MEAN_COVER = 0.7
LEAST_COVER = 1 / 3  # of each child, since a parent's label may be used more often for one child than for another
LEAST_SHARE, FEWEST_SHARED = 0.05, 2  # a child's share and number of the parent's rows: less may be strays
MOST_LIKENESS = 1 / 3  # of some two children, as the cosine of their densities: labels given at random have 1
JITTER = 1e-3  # of the sd within classes: without it, the order of equal rows would choose their neighbors


def find_spread_labels(places: Floats, separation: Floats, codes: Ints) -> dict[int, list[int]]:
    """Return each label that looks like a parent, with its children, largest share first. They form a tree.

    ``places`` are the rows along discriminant directions that have this ``separation``. A code of -1 is no label.
    A parent's rows have the neighbors of a mix of narrower labels, some two of which lie apart."""
    rows = np.flatnonzero(codes >= 0)
    rows = rows[stratified_sample(codes[rows], MOST_ROWS, FEWEST_SAMPLED)]
    labels, sizes = np.unique(codes[rows], return_counts=True)
    if len(labels) < 3:
        return {}
    share_between = np.maximum(separation, 0) / (1 + separation)  # mutes the directions that part no classes
    overlap = _measure_overlap(places[rows] * np.sqrt(share_between), indicators(codes[rows]))
    own = overlap.diagonal()  # the less, the more widely a label's rows lie
    are_apart = overlap * overlap.T < MOST_LIKENESS**2 * np.outer(own, own)
    profiles = overlap * np.sqrt(sizes)  # a rate of more rows is known better

    spread = {}
    root = np.arange(len(labels))  # each label's highest ancestor so far, which stands for it under a wider label
    for parent in np.argsort(-own, kind="stable"):
        covered = np.flatnonzero((own > own[parent]) & (overlap[:, parent] >= LEAST_COVER * own[parent]))
        if sizes[parent] < FEWEST_ROWS or len(covered) < 2:
            continue
        mix, _ = nnls(profiles[covered].T, profiles[parent])
        is_explained = mix @ overlap[covered, parent] >= LEAST_MEAN_COVER * own[parent]
        shares = np.bincount(root[covered], weights=mix)
        n_children = np.count_nonzero(shares >= max(LEAST_SHARE, FEWEST_SHARED / sizes[parent]))
        children = np.argsort(-shares, kind="stable")[:n_children]
        if is_explained and are_apart[np.ix_(children, children)].any():
            spread[int(labels[parent])] = labels[children].tolist()
            root[np.isin(root, children)] = parent
    return spread


def _measure_overlap(points: Floats, has_label: Floats) -> Floats:
    """Return labels x labels: the chance that a neighbor of a row of the first is one given row of the second."""
    points = points + np.random.default_rng(0).normal(scale=JITTER, size=points.shape)
    neighbors, _ = nearest_others(points, np.arange(len(points)), NEIGHBORS)
    links = has_label.T @ has_label[neighbors].sum(axis=1)
    links = links + links.T
    n_other_rows = np.maximum(has_label.sum(axis=0) - np.eye(len(links)), 1)
    return links / links.sum(axis=1, keepdims=True) / n_other_rows
