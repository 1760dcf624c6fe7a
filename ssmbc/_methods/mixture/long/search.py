"""The search for classes in a long table, which sees only a sample of the rows that are held."""

from dataclasses import replace

import numpy as np

from ssmbc._data.encoded import Encoded
from ssmbc._data.preparing import order_rows
from ssmbc._discovery.regions import NEIGHBORS
from ssmbc._methods.mixture.classes import FoundClasses
from ssmbc._methods.mixture.fit import find_classes
from ssmbc._methods.mixture.variants import Settings
from ssmbc._numerics.sampling import balancing_labels, stratified_sample
from ssmbc._typing import Ints

SAMPLE_ROWS = 2500  # that the first search sees: more show smaller classes, in more time
LONG_TABLE = 2 * SAMPLE_ROWS  # a table with no more rows is searched whole
CLASS_ROWS = 4 * NEIGHBORS  # the sample has so many for each known class, so that a class of their size shows in it
# Alpha is shared, as by Bonferroni, between the first search, a second one, and the search for rare classes.
FIRST_SHARE, SECOND_SHARE, RARE_SHARE = 0.5, 0.3, 0.2
SECOND_SIZE = 3  # times that of the first sample
NEAR = 0.4  # the p-value of a lead that earns the second search: more finds a few more classes, and is often slower


def search_sample(data: Encoded, rows: Ints, settings: Settings, seed: int) -> tuple[FoundClasses, Ints]:
    """Return the classes in a sample of these ``rows``, and that sample. A lead that comes near earns a larger one."""
    size = max(SAMPLE_ROWS, CLASS_ROWS * data.labels.n_classes)
    if len(rows) <= 2 * size:
        return find_classes(data.take(rows), settings), rows
    order = order_rows(data.X, data.columns, data.labels.strata, settings.threads)
    rows = order[np.isin(order, rows)]  # so that the sample is spread evenly over their values
    alpha, rng = settings.wanted.alpha, np.random.default_rng(seed)
    for n_rows, share in (size, FIRST_SHARE), (SECOND_SIZE * size, SECOND_SHARE):
        searched = rows[stratified_sample(data.labels.strata[rows], n_rows, NEIGHBORS, balancing_labels, rng.random)]
        stage = replace(settings, wanted=settings.wanted._replace(alpha=share * alpha))
        found = find_classes(data.take(searched), stage)
        candidates = [one._replace(p_value=np.minimum(one.p_value / share, 1)) for one in found.candidates]
        if not any(alpha < one.p_value <= NEAR and one.ground != "asked" for one in candidates):
            break
    return found._replace(candidates=candidates), searched
