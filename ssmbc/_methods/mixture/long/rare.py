"""Classes too rare for the search to see: islands that show among the rows that fit worst.

Those rows are cut off from the rest by being chosen, so they only say where to look. A further pass brings back all the
rows that lie in that direction, and the test asks for a valley among them."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, cycle, islice
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, chdtri

from ssmbc._adjust.adjustment import find_batches
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.dependence import Blocks
from ssmbc._data.units import find_units
from ssmbc._discovery.blocks import review
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.islands import chance_of_island
from ssmbc._discovery.nearest_class import nearest_classes
from ssmbc._methods.mixture.long.held import RARE_SHARE
from ssmbc._methods.mixture.long.scout import Extent, Scout, Sighting
from ssmbc._methods.mixture.model.em import Mixture
from ssmbc._methods.mixture.model.fitted import WIDE
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.moments import column_moments, complete, standardize
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import evenly
from ssmbc._numerics.separation import Separation, separate
from ssmbc._runtime.threads import Threads
from ssmbc._stream.table import Rows, Table, Top, merge_tops
from ssmbc._typing import Bools, Floats, Ints

WORST_ROWS = 500  # more see a class behind more outliers, and cost time as their square
SEEDS = 6  # groups that are tried among them
TESTED_ROWS = 400  # on each side of a valley
GROWTH_STEPS = 4
STRAY_LABELS = 0.1  # of the usual rate: a group with more is a part of a known class
PROMISING = 0.05  # the p-value of a valley that earns a pass: more spends passes on mere tails


class Island(NamedTuple):
    """A group with a valley around it. It is a class if its ``p_value`` is within alpha, and else a lead."""

    rows: Rows  # all that it has in the table, but for labeled ones and outliers
    p_value: float
    ground: str
    nearest: int  # a class
    distance: float
    extent: Extent


class Hunt(NamedTuple):
    """What the search for rare classes needs besides a table."""

    scout: Scout
    typical: Rows  # a sample with rows of every class
    n_held: int
    alpha: float

    def find(self, table: Table, worst: Rows, threads: Threads) -> list[Island]:
        """The islands that the ``worst`` rows of a table point to, strongest first. No two share a row."""
        if not (bumps := list(self._propose(worst, len(table)))):
            return []
        # A class that fills the census has so many held rows that it was seen among them.
        most = max(5 * TESTED_ROWS, self.n_held // 20, 4 * FEWEST_ROWS * len(table) // self.n_held)
        censuses = table.fold(partial(_count, self.scout, bumps, most), merge_tops, threads)
        weighed = (self._weigh(census.rows, bump, len(table)) for census, bump in zip(censuses, bumps, strict=True))
        found: list[Island] = []
        for island in sorted(filter(None, weighed), key=lambda island: island.p_value):
            if not any(island.rows.overlaps(other.rows) for other in found):
                found.append(island)
        return found

    def _propose(self, worst: Rows, n_rows: int) -> Iterator[Mixture]:
        if len(worst) < FEWEST_ROWS:
            return
        pool = worst.join(self.typical.take(~self.typical.position.isin(worst.position)))
        seen, is_tried = self.scout.look(pool), np.zeros(len(pool), dtype=bool)
        for seed in _list_seeds(seen, len(worst), is_tried):
            extent, group, rest = _grow(seen, seen.bump(seed), n_rows)
            if not is_tried[group].all() and _lacks_labels(pool, group, rest):
                is_tried[group] = True
                if _separate(seen, group, rest[:TESTED_ROWS]).p_value <= PROMISING:
                    yield extent.bump
            is_tried[seed] = True

    def _weigh(self, census: Rows, bump: Mixture, n_rows: int) -> Island | None:
        seen, labeled = self.scout.look(pool := census.join(self.typical)), census.labeled
        extent, group, rest = _grow(seen, bump, n_rows, len(census))
        if not _lacks_labels(census, group, rest):
            return None
        own, facing = _thin_out(census, group, rest)
        if min(len(own), len(facing)) < FEWEST_ROWS:
            return None
        valley = _separate(seen, own, facing)
        if (p_valley := SEEDS * valley.p_value) > RARE_SHARE * self.alpha:
            return None
        others = len(census) + np.flatnonzero(~self.typical.position.isin(census.position[group]))
        host = _find_host(seen, group, others)
        distance = _separate(seen, own, others[seen.fit.component[others] == host]).distance
        n_distinct = round(len(group) * len(own) / min(len(group), TESTED_ROWS))
        chance = bdtr(min(labeled[group].sum(), n_distinct), n_distinct, labeled.mean())
        p_value = chance_of_island(valley._replace(distance=distance, p_value=p_valley), np.empty(0), chance)
        found = Candidate(np.arange(len(own)), p_value, "apart", p_value <= RARE_SHARE * self.alpha)
        found = self._review(found, pool.take(np.append(own, others)), labeled.mean())
        group = group[_is_central(seen, extent.bump, group) & ~labeled[group]]
        p_value = min(found.p_value / RARE_SHARE, 1)
        return Island(census.take(group), p_value, found.ground, *self._nearest_class(seen, own, others), extent)

    def _nearest_class(self, seen: Sighting, own: Ints, others: Ints) -> tuple[int, float]:
        model = self.scout.model
        group_of = np.append(np.full(len(own), model.n_classes), model.class_of[seen.fit.component[others]])
        points = _points(seen, np.append(own, others))
        (nearest,), (distance,) = nearest_classes(points, group_of, model.n_classes, group_of[:1])
        return nearest, distance

    def _review(self, found: Candidate, rows: Rows, label_rate: float) -> Candidate:
        """The candidate among these rows, tested by groups and by batches, with labels as scarce as in the table."""
        groups, covariates = rows.groups, rows.covariates
        batches = None if covariates is None else find_batches(covariates)[1]
        blocks = Blocks(
            np.arange(len(rows)),
            None if groups is None else np.unique(groups, return_inverse=True)[1],
            batches if batches is not None and batches.any() else None,
        )
        seen, labeled = self.scout.look(rows), np.flatnonzero(rows.labeled)
        is_kept = np.isin(blocks.units, labeled[evenly(len(labeled), int(label_rate * len(rows)) + 1)])
        classes = self.scout.model.class_of[seen.fit.component]
        embedding = embed(complete(_points(seen, blocks.units), classes))[0]
        return review(embedding, classes, is_kept, [found], blocks, RARE_SHARE * self.alpha)[0]


def _count(scout: Scout, bumps: list[Mixture], most: int, rows: Rows) -> list[Top]:
    seen = scout.look(rows)
    return [Top.of(rows, seen.odds(bump)[0], most) for bump in bumps]


def _list_seeds(seen: Sighting, n_worst: int, is_tried: Bools) -> Iterator[Ints]:
    """Neighbors among the first rows: the worst row's, then in turn the tightest for their misfit, and the farthest."""
    mixture, best = seen.fit.mixture, seen.fit.component[:n_worst]
    points = complete(_points(seen, np.arange(n_worst)), 0 * best)
    neighbors = nearest(points, points, 2 * FEWEST_ROWS - 1)
    misfit = np.nan_to_num((seen.fit.problem.x[:n_worst] - mixture.mean[0, best]) / np.sqrt(mixture.var[0, best]))
    shared = np.median(misfit[neighbors], axis=1, keepdims=True)
    far = np.square(shared).sum(axis=(1, 2))
    scatter = np.median(np.square(misfit[neighbors] - shared).sum(axis=2), axis=1)
    rankings = chain([-np.arange(n_worst)], cycle([far / (scatter + misfit.shape[1] + 1) ** 2, far]))
    for merit in islice(rankings, SEEDS):
        if len(fresh := np.flatnonzero(is_tried[neighbors].mean(axis=1) < 0.5)):
            yield neighbors[fresh[merit[fresh].argmax()]]


def _grow(seen: Sighting, bump: Mixture, n_rows: int, n_counted: int | None = None) -> tuple[Extent, Ints, Ints]:
    """Move the bump to the rows that it would take as a component. Returns those, and the others that face them.

    They come from the nearest on, less the outliers that lie farther off than most rows. Only the first ``n_counted``
    rows take part, of a table of ``n_rows``."""
    size = FEWEST_ROWS
    for _ in range(GROWTH_STEPS):
        extent, odds = Extent(bump, np.log(n_rows / size)), seen.odds(bump)[0, :n_counted]
        if not (size := len(group := np.flatnonzero(odds >= extent.bar))):
            break
        bump = seen.bump(group)
    rest, likeness = np.argsort(-odds, kind="stable")[size:], odds + seen.fit.out.density[:n_counted]
    return extent, group, rest[likeness[rest] >= np.median(likeness)]


def _find_host(seen: Sighting, group: Ints, others: Ints) -> int:
    """Of the components that some of the ``others`` show: the one with most of the group's rows, or else of theirs."""
    own, shown = (np.bincount(seen.fit.component[rows], minlength=seen.fit.size) for rows in (group, others))
    return int(np.lexsort((shown, own, shown >= FEWEST_ROWS))[-1])


def _is_central(seen: Sighting, bump: Mixture, group: Ints) -> Bools:
    """Which rows of a group are not outliers that came along, and would widen its class."""
    squares = np.nan_to_num((seen.fit.problem.x[group] - bump.mean[0]) ** 2 / bump.var[0])
    distance, dims = squares.sum(axis=1), max(squares.shape[1], 1)
    return distance <= max(np.median(distance), dims) * max(chdtri(dims, 1e-4) / dims, WIDE)


def _lacks_labels(rows: Rows, group: Ints, rest: Ints) -> bool:
    """Whether the group is large enough, and has no more labels than stray ones would give it."""
    labeled = rows.labeled
    if min(int(np.count_nonzero(~labeled[group])), len(rest)) < FEWEST_ROWS:
        return False
    return bool(labeled[group].mean() <= STRAY_LABELS * labeled[rest].mean())


def _thin_out(census: Rows, group: Ints, rest: Ints) -> tuple[Ints, Ints]:
    """The group and the nearest of the rest, both thinned at the same rate, with one row for each unit."""
    own = group[evenly(len(group), TESTED_ROWS)]
    facing = rest[: TESTED_ROWS * len(group) // len(own)]
    both = np.append(own, facing[evenly(len(facing), len(facing) * len(own) // len(group) + 1)])
    first = np.unique(find_units(census.X[both]), return_index=True)[1]
    return both[first[first < len(own)]], both[first[first >= len(own)]]


def _separate(seen: Sighting, first: Ints, second: Ints) -> Separation:
    """Values are clipped beyond the far fences of both sides. Any nearer, and a mere tail would pile up at the clip."""
    values = _points(seen, np.append(first, second))
    z = np.nan_to_num(standardize(values, *column_moments(values), np.inf))
    low, high = np.swapaxes([np.quantile(side, [0.25, 0.75], axis=0) for side in np.split(z, [len(first)])], 0, 1)
    z = z.clip((4 * low - 3 * high).min(axis=0), (4 * high - 3 * low).max(axis=0))
    embedding = embed(standardize(z, *column_moments(z), np.inf))[0]
    return separate(embedding, *np.split(np.arange(len(z)), [len(first)]))


def _points(seen: Sighting, rows: Ints) -> Floats:
    sample = seen.sample.take(rows)
    return sample.points(seen.fit.problem.transformation.transform, sample.coordinates())
