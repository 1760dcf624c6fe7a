"""Classes too rare for the search to see: islands that show among the rows that fit worst.

Those rows are cut off from the rest by being chosen, so they only say where to look. A further pass brings back all the
rows that lie in that direction, and the test asks for a valley among them."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, cycle, islice
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from ssmbc._adjust.adjustment import find_batches
from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.dependence import Blocks
from ssmbc._data.units import find_units
from ssmbc._describe.misfit import UNKNOWN_CHANCE
from ssmbc._discovery.blocks import review
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.islands import chance_of_island
from ssmbc._discovery.nearest_class import nearest_classes
from ssmbc._methods.mixture.long.null_model import CandidateRegion, NullFit, NullModel
from ssmbc._methods.mixture.long.search import RARE_SHARE
from ssmbc._methods.mixture.model.em import Mixture
from ssmbc._methods.mixture.model.fitted import LIGHTEST_TAILS
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.moments import column_moments, complete, standardize
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.outliers import outlier_score
from ssmbc._numerics.sampling import evenly
from ssmbc._numerics.separation import Separation, separate
from ssmbc._runtime.threads import Threads
from ssmbc._stream.table import Table, TableRows, TopRows, merge_tops
from ssmbc._typing import Bools, Floats, Ints

WORST_ROWS = 500  # more see a class behind more outliers, and cost time as their square
SEEDS = 6  # groups that are tried among them
TESTED_ROWS = 400  # on each side of a valley
GROWTH_STEPS = 4
STRAY_LABELS = 0.1  # of the usual rate: a group with more is a part of a known class
PROMISING = 0.05  # the p-value of a valley that earns a pass: more spends passes on mere tails


class RareCandidate(NamedTuple):
    """A group with a valley around it. It is a class if its ``p_value`` is within alpha, and else a lead."""

    rows: TableRows  # all that it has in the table, but for labeled ones and outliers
    p_value: float
    ground: str
    nearest: int  # a class
    distance: float
    region: CandidateRegion


class RareClassSearch(NamedTuple):
    """What the search for rare classes needs besides a table."""

    null_model: NullModel
    typical: TableRows  # a sample with rows of every class
    n_held: int
    alpha: float

    def find(self, table: Table, worst: TableRows, threads: Threads) -> list[RareCandidate]:
        """The islands that the ``worst`` rows of a table point to, strongest first. No two share a row."""
        if not (components := list(self._propose(worst, len(table)))):
            return []
        # A class that fills the census has so many held rows that it was seen among them.
        most = max(5 * TESTED_ROWS, self.n_held // 20, 4 * FEWEST_ROWS * len(table) // self.n_held)
        censuses = table.fold(partial(_count, self.null_model, components, most), merge_tops, threads)
        weighed = (
            self._weigh(census.rows, component, len(table))
            for census, component in zip(censuses, components, strict=True)
        )
        found: list[RareCandidate] = []
        for island in sorted(filter(None, weighed), key=lambda island: island.p_value):
            if not any(island.rows.overlaps(other.rows) for other in found):
                found.append(island)
        return found

    def _propose(self, worst: TableRows, n_rows: int) -> Iterator[Mixture]:
        if len(worst) < FEWEST_ROWS:
            return
        pool = worst.join(self.typical.take(~self.typical.position.isin(worst.position)))
        null, is_tried = self.null_model.evaluate(pool), np.zeros(len(pool), dtype=bool)
        for seed in _list_seeds(null, len(worst), is_tried):
            region, group, rest = _grow(null, null.component_at(seed), n_rows)
            if not is_tried[group].all() and _lacks_labels(pool, group, rest):
                is_tried[group] = True
                if _separate(null, group, rest[:TESTED_ROWS]).p_value <= PROMISING:
                    yield region.component
            is_tried[seed] = True

    def _weigh(self, census: TableRows, component: Mixture, n_rows: int) -> RareCandidate | None:
        null, labeled = self.null_model.evaluate(pool := census.join(self.typical)), census.labeled
        region, group, rest = _grow(null, component, n_rows, len(census))
        if not _lacks_labels(census, group, rest):
            return None
        own, facing = _thin_out(census, group, rest)
        if min(len(own), len(facing)) < FEWEST_ROWS:
            return None
        valley = _separate(null, own, facing)
        if (p_valley := SEEDS * valley.p_value) > RARE_SHARE * self.alpha:
            return None
        others = len(census) + np.flatnonzero(~self.typical.position.isin(census.position[group]))
        host = _find_host(null, group, others)
        distance = _separate(null, own, others[null.fit.component[others] == host]).distance
        n_distinct = round(len(group) * len(own) / min(len(group), TESTED_ROWS))
        chance = bdtr(min(labeled[group].sum(), n_distinct), n_distinct, labeled.mean())
        p_value = chance_of_island(valley._replace(distance=distance, p_value=p_valley), np.empty(0), chance)
        found = Candidate(np.arange(len(own)), p_value, "apart", p_value <= RARE_SHARE * self.alpha)
        found = self._review(found, pool.take(np.append(own, others)), labeled.mean())
        group = group[_is_central(null, region.component, group) & ~labeled[group]]
        p_value = min(found.p_value / RARE_SHARE, 1)
        return RareCandidate(census.take(group), p_value, found.ground, *self._nearest_class(null, own, others), region)

    def _nearest_class(self, null: NullFit, own: Ints, others: Ints) -> tuple[int, float]:
        model = self.null_model.model
        group_of = np.append(np.full(len(own), model.n_classes), model.class_of[null.fit.component[others]])
        points = _points(null, np.append(own, others))
        (nearest,), (distance,) = nearest_classes(points, group_of, model.n_classes, group_of[:1])
        return nearest, distance

    def _review(self, found: Candidate, rows: TableRows, label_rate: float) -> Candidate:
        """The candidate among these rows, tested by groups and by batches, with labels as scarce as in the table."""
        groups, covariates = rows.groups, rows.covariates
        batches = None if covariates is None else find_batches(covariates)[1]
        blocks = Blocks(
            np.arange(len(rows)),
            None if groups is None else np.unique(groups, return_inverse=True)[1],
            batches if batches is not None and batches.any() else None,
        )
        null, labeled = self.null_model.evaluate(rows), np.flatnonzero(rows.labeled)
        is_kept = np.isin(blocks.units, labeled[evenly(len(labeled), int(label_rate * len(rows)) + 1)])
        classes = self.null_model.model.class_of[null.fit.component]
        embedding = embed(complete(_points(null, blocks.units), classes))[0]
        return review(embedding, classes, is_kept, [found], blocks, RARE_SHARE * self.alpha)[0]


def _count(null_model: NullModel, components: list[Mixture], most: int, rows: TableRows) -> list[TopRows]:
    null = null_model.evaluate(rows)
    return [TopRows.of(rows, null.log_ratio(component)[0], most) for component in components]


def _list_seeds(null: NullFit, n_worst: int, is_tried: Bools) -> Iterator[Ints]:
    """Neighbors among the first rows: the worst row's, then in turn the tightest for their misfit, and the farthest."""
    mixture, best = null.fit.mixture, null.fit.component[:n_worst]
    points = complete(_points(null, np.arange(n_worst)), 0 * best)
    neighbors = nearest(points, points, 2 * FEWEST_ROWS - 1)
    misfit = np.nan_to_num((null.fit.problem.x[:n_worst] - mixture.mean[0, best]) / np.sqrt(mixture.var[0, best]))
    shared = np.median(misfit[neighbors], axis=1, keepdims=True)
    far = np.square(shared).sum(axis=(1, 2))
    scatter = np.median(np.square(misfit[neighbors] - shared).sum(axis=2), axis=1)
    rankings = chain([-np.arange(n_worst)], cycle([far / (scatter + misfit.shape[1] + 1) ** 2, far]))
    for merit in islice(rankings, SEEDS):
        if len(fresh := np.flatnonzero(is_tried[neighbors].mean(axis=1) < 0.5)):
            yield neighbors[fresh[merit[fresh].argmax()]]


def _grow(
    null: NullFit, component: Mixture, n_rows: int, n_counted: int | None = None
) -> tuple[CandidateRegion, Ints, Ints]:
    """Move the component to the rows that it would take. Returns those, and the others that face them.

    They come from the nearest on, less the outliers that lie farther off than most rows. Only the first ``n_counted``
    rows take part, of a table of ``n_rows``."""
    size = FEWEST_ROWS
    for _ in range(GROWTH_STEPS):
        region, log_ratio = CandidateRegion(component, np.log(n_rows / size)), null.log_ratio(component)[0, :n_counted]
        if not (size := len(group := np.flatnonzero(log_ratio >= region.threshold))):
            break
        component = null.component_at(group)
    rest, likeness = np.argsort(-log_ratio, kind="stable")[size:], log_ratio + null.fit.out.density[:n_counted]
    return region, group, rest[likeness[rest] >= np.median(likeness)]


def _find_host(null: NullFit, group: Ints, others: Ints) -> int:
    """Of the components that some of the ``others`` show: the one with most of the group's rows, or else of theirs."""
    own, shown = (np.bincount(null.fit.component[rows], minlength=null.fit.size) for rows in (group, others))
    return int(np.lexsort((shown, own, shown >= FEWEST_ROWS))[-1])


def _is_central(null: NullFit, component: Mixture, group: Ints) -> Bools:
    """Which rows of a group are not outliers that came along, and would widen its class."""
    squares = np.nan_to_num((null.fit.problem.x[group] - component.mean[0]) ** 2 / component.var[0])
    distance, dims = squares.sum(axis=1), max(squares.shape[1], 1)
    spread = max(np.median(distance) / dims, 1)  # the group may be wider than its component
    return outlier_score(distance / spread, dims, UNKNOWN_CHANCE, max(component.nu, LIGHTEST_TAILS)) <= 1


def _lacks_labels(rows: TableRows, group: Ints, rest: Ints) -> bool:
    """Whether the group is large enough, and has no more labels than stray ones would give it."""
    labeled = rows.labeled
    if min(int(np.count_nonzero(~labeled[group])), len(rest)) < FEWEST_ROWS:
        return False
    return bool(labeled[group].mean() <= STRAY_LABELS * labeled[rest].mean())


def _thin_out(census: TableRows, group: Ints, rest: Ints) -> tuple[Ints, Ints]:
    """The group and the nearest of the rest, both thinned at the same rate, with one row for each unit."""
    own = group[evenly(len(group), TESTED_ROWS)]
    facing = rest[: TESTED_ROWS * len(group) // len(own)]
    both = np.append(own, facing[evenly(len(facing), len(facing) * len(own) // len(group) + 1)])
    first = np.unique(find_units(census.X[both]), return_index=True)[1]
    return both[first[first < len(own)]], both[first[first >= len(own)]]


def _separate(null: NullFit, first: Ints, second: Ints) -> Separation:
    """Values are clipped beyond the far fences of both sides. Any nearer, and a mere tail would pile up at the clip."""
    values = _points(null, np.append(first, second))
    z = np.nan_to_num(standardize(values, *column_moments(values), np.inf))
    low, high = np.swapaxes([np.quantile(side, [0.25, 0.75], axis=0) for side in np.split(z, [len(first)])], 0, 1)
    z = z.clip((4 * low - 3 * high).min(axis=0), (4 * high - 3 * low).max(axis=0))
    embedding = embed(standardize(z, *column_moments(z), np.inf))[0]
    return separate(embedding, *np.split(np.arange(len(z)), [len(first)]))


def _points(null: NullFit, rows: Ints) -> Floats:
    sample = null.sample.take(rows)
    return sample.points(null.fit.problem.transformation.transform, sample.coordinates())
