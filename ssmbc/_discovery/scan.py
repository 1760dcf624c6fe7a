"""The first source of candidates: regions that lack labels.

The scan tests all regions at once, and has the rows of the strongest weighed. If they are a class, it sets them aside,
and tests the other regions again."""

from functools import cache, partial

import numpy as np
from scipy.special import softmax

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.edge import redraw
from ssmbc._discovery.label_gap import GapTest
from ssmbc._discovery.labeling import OWN_RATE
from ssmbc._discovery.regions import Regions
from ssmbc._discovery.weighing import Known
from ssmbc._typing import Bools, Floats

CLEARER = 2.0  # of support, for a part to replace a group that has passed: less cuts up a class
WITHIN = 0.8  # of a region's rows: with so many in a group, it is a part of that group


def scan(known: Known, regions: Regions, level: float, fewest: int) -> tuple[list[Candidate], Known]:
    """Return disjoint groups, strongest first, and the classes with those that have passed at this ``level``.

    It goes on until one fails, and there are ``fewest``."""
    labeled, shares = known.labeled, known.shares
    probabilities = np.where(labeled[:, None], shares, known.guess)
    free = ~labeled  # the unlabeled rows that no candidate holds
    # A region that holds most labels of some class is that class, however few they are.
    holds_class = (regions.membership[:, labeled] @ shares[labeled] >= shares.sum(axis=0) / 2).any(axis=1)
    is_open = ~holds_class & _has_rows_left(regions, free, labeled)

    found: list[Candidate] = []
    while is_open.any():
        if not found or found[-1].accepted:
            test, test_within = _test_gaps(known, regions, is_open), cache(partial(_test_within, known, regions))
        elif len(found) >= fewest:
            break
        region, is_alike = _strongest(regions, test, is_open)
        redrawn = redraw(known.embedding, known.transitions, probabilities, labeled, free, region)
        union = regions.membership[is_alike].max(axis=0)
        edge = next(edge for edge in (redrawn, region, union) if np.count_nonzero(edge[free] > 0.5) >= FEWEST_ROWS)
        rows = (edge > 0.5) & free

        p_gap = test.p_value_among(is_open)
        if p_gap < OWN_RATE:  # else the second test could not raise it
            p_gap = max(p_gap, OWN_RATE * test_within().p_value_among(is_open))
        candidate = known.weigh(np.flatnonzero(rows), p_gap, level)
        if p_gap <= level and (candidate.p_value > p_gap or not candidate.accepted) and candidate.ground != "claimed":
            parts = regions.membership[is_open & (test.evidence > 0)] > 0.5
            candidate = _try_core(known, parts, candidate, p_gap, level)
            rows = np.isin(np.arange(len(rows)), candidate.rows)
        if candidate.accepted:
            known = known.with_class(candidate.rows)
            probabilities = np.column_stack([probabilities * ~rows[:, None], rows])
        else:
            candidate = candidate._replace(rows=np.flatnonzero((edge > 0.5) & (free | labeled)))
        found.append(candidate)
        free = free & ~rows
        is_open &= ~is_alike & _has_rows_left(regions, free, labeled)
    return found, known


def _test_gaps(known: Known, regions: Regions, is_open: Bools) -> GapTest:
    """Return the test under the rates of labels that show outside the region that is strongest under a single rate."""
    test = GapTest(regions, known.labeled, known.counted, known.by_design)
    strata = known.strata(_strongest(regions, test, is_open)[0])
    return test if (strata == known.by_design).all() else GapTest(regions, known.labeled, known.counted, strata)


def _test_within(known: Known, regions: Regions) -> GapTest:
    """Return the test under a rate for each class. It counts by the prior chance of such a rate.

    A class can have too few labels for the shared rate, and yet too many to show its own. Any soft region in it then
    lacks labels beside the other classes, but only a new class lacks them beside the rest of its own."""
    return GapTest(regions, known.labeled, known.counted, known.with_design(known.guess.argmax(axis=1)))


def _has_rows_left(regions: Regions, free: Bools, labeled: Bools) -> Bools:
    """Return which regions have enough ``free`` rows for a class, and have lost under half their rows to candidates."""
    membership = regions.membership
    n_free = np.count_nonzero((membership > 0.5) & free, axis=1)
    n_kept = membership @ (free | labeled).astype(np.float32)
    return (n_free >= FEWEST_ROWS) & (n_kept > membership.sum(axis=1) / 2)


def _strongest(regions: Regions, test: GapTest, is_open: Bools) -> tuple[Floats, Bools]:
    """Return the posterior mean of the open regions that are like the best one, and which those are.

    Two regions are alike if their overlap is more than half of their mean size."""
    membership = regions.membership
    sizes = membership.sum(axis=1)
    best = np.where(is_open, test.evidence, -np.inf).argmax()
    dice = 2 * (membership @ membership[best]) / (sizes + sizes[best])
    is_alike = is_open & (dice > 0.5)
    is_alike[best] = True
    return softmax(test.evidence[is_alike]) @ membership[is_alike], is_alike


def _try_core(known: Known, regions: Bools, whole: Candidate, p_gap: float, level: float) -> Candidate:
    """Return a doubted candidate, which may be a class together with rows that were only skipped, or else that class.

    Its firmest part takes its place if that passes, and either the whole does not or the part lies much further off."""
    core = np.flatnonzero(_firmest_part(known, regions, np.isin(np.arange(regions.shape[1]), whole.rows)))
    if not len(core) or (whole.accepted and known.support(core) < known.support(whole.rows) + CLEARER):
        return whole
    alone = known.weigh_part(core, level, p_gap)
    return alone if alone.accepted else whole


def _firmest_part(known: Known, regions: Bools, rows: Bools) -> Bools:
    """Return the region among the ``rows`` that has the fewest links to any other rows, or no row if there is none."""
    parts = regions & rows
    sizes = parts.sum(axis=1)
    is_part = (sizes >= WITHIN * regions.sum(axis=1)) & (sizes >= FEWEST_ROWS)
    if not is_part.any():
        return np.zeros_like(rows)
    parts, sizes = parts[is_part], sizes[is_part]
    staying = ((known.transitions @ parts.T.astype(np.float32)).T * parts).sum(axis=1) / sizes
    return parts[np.argmin((1 - staying) / (len(rows) - sizes))]
