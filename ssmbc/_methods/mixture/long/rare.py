"""Where a class may lie that is too rare for the search to see: islands that show among the rows that fit worst.

Those rows are cut off from the rest by being chosen, so they only say where to look. A further pass brings back all the
rows that lie in that direction. A group is proposed if a valley shows among those, and ``_discovery`` decides on it."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, cycle, islice
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.units import find_units
from ssmbc._describe.misfit import UNKNOWN_CHANCE
from ssmbc._methods.mixture.long.null_model import CandidateRegion, NullFit, NullModel
from ssmbc._methods.mixture.model.em import Mixture
from ssmbc._methods.mixture.model.fitted import LIGHTEST_TAILS
from ssmbc._numerics.embedding import embed
from ssmbc._numerics.moments import column_moments, complete, standardize
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.outliers import outlier_score
from ssmbc._numerics.sampling import evenly
from ssmbc._numerics.separation import separate
from ssmbc._runtime.threads import Threads
from ssmbc._stream.table import Table, TableRows, TopRows, merge_tops
from ssmbc._typing import Bools, Ints

WORST_ROWS = 500  # more see a class behind more outliers, and cost time as their square
SEEDS = 6  # groups that are tried among them
TESTED_ROWS = 400  # on each side of a valley
GROWTH_STEPS = 4
PROMISING = 0.05  # the p-value of a valley that earns a pass: more spends passes on mere tails


class Island(NamedTuple):
    """A group with a valley around it."""

    rows: TableRows  # all that it has in the table, but for outliers
    region: CandidateRegion
    p_value: float  # of the valley, allowing for the other groups that were tried


def propose_islands(
    null_model: NullModel, table: Table, worst: TableRows, typical: TableRows, n_held: int, threads: Threads
) -> list[Island]:
    """Return the islands that the ``worst`` rows of a table point to, clearest first. No two share a row.

    The ``typical`` rows are a sample of the ``n_held`` ones."""
    if not (components := list(_find_directions(null_model, worst, typical, len(table)))):
        return []
    # A class that fills the census has so many held rows that it was seen among them.
    most = max(5 * TESTED_ROWS, n_held // 20, 4 * FEWEST_ROWS * len(table) // n_held)
    censuses = table.fold(partial(_count, null_model, components, most), merge_tops, threads)
    outlined = (
        _outline(null_model, census.rows, component, len(table))
        for census, component in zip(censuses, components, strict=True)
    )
    found: list[Island] = []
    for island in sorted(filter(None, outlined), key=lambda island: island.p_value):
        if not any(island.rows.overlaps(other.rows) for other in found):
            found.append(island)
    return found


def _find_directions(null_model: NullModel, worst: TableRows, typical: TableRows, n_rows: int) -> Iterator[Mixture]:
    """Yield a component for each group of the worst rows that seems to be parted from the others."""
    if len(worst) < FEWEST_ROWS:
        return
    null = null_model.evaluate(worst.join(typical.without(worst)))
    is_tried = np.zeros(len(null.sample), dtype=bool)
    for seed in _list_seeds(null, len(worst), is_tried):
        region, group, rest = _grow(null, null.component_at(seed), n_rows)
        if not is_tried[group].all() and min(len(group), len(rest)) >= FEWEST_ROWS:
            is_tried[group] = True
            if _test_valley(null, group, rest[:TESTED_ROWS]) <= PROMISING:
                yield region.component
        is_tried[seed] = True


def _outline(null_model: NullModel, census: TableRows, component: Mixture, n_rows: int) -> Island | None:
    """Return the group that a component settles on, among all the rows that lie in its direction."""
    null = null_model.evaluate(census)
    region, group, rest = _grow(null, component, n_rows)
    if min(len(group), len(rest)) < FEWEST_ROWS:
        return None
    own, facing = _thin_out(census, group, rest)
    if min(len(own), len(facing)) < FEWEST_ROWS:
        return None
    central = group[_is_central(null, region.component, group)]
    return Island(census.take(central), region, SEEDS * _test_valley(null, own, facing))


def _count(null_model: NullModel, components: list[Mixture], most: int, rows: TableRows) -> list[TopRows]:
    null = null_model.evaluate(rows)
    return [TopRows.of(rows, null.log_ratio(component)[0], most) for component in components]


def _list_seeds(null: NullFit, n_worst: int, is_tried: Bools) -> Iterator[Ints]:
    """Neighbors among the first rows: the worst row's, then in turn the tightest for their misfit, and the farthest."""
    mixture, best = null.fit.mixture, null.fit.component[:n_worst]
    points = complete(null.points(np.arange(n_worst)), 0 * best)
    neighbors = nearest(points, points, 2 * FEWEST_ROWS - 1)
    misfit = np.nan_to_num((null.fit.problem.x[:n_worst] - mixture.mean[0, best]) / np.sqrt(mixture.var[0, best]))
    shared = np.median(misfit[neighbors], axis=1, keepdims=True)
    far = np.square(shared).sum(axis=(1, 2))
    scatter = np.median(np.square(misfit[neighbors] - shared).sum(axis=2), axis=1)
    rankings = chain([-np.arange(n_worst)], cycle([far / (scatter + misfit.shape[1] + 1) ** 2, far]))
    for merit in islice(rankings, SEEDS):
        if len(fresh := np.flatnonzero(is_tried[neighbors].mean(axis=1) < 0.5)):
            yield neighbors[fresh[merit[fresh].argmax()]]


def _grow(null: NullFit, component: Mixture, n_rows: int) -> tuple[CandidateRegion, Ints, Ints]:
    """Move the component to the rows that it would take. Returns those, and the others that face them.

    They come from the nearest on, less the outliers that lie farther off than most rows. The table has ``n_rows``."""
    size = FEWEST_ROWS
    for _ in range(GROWTH_STEPS):
        region, log_ratio = CandidateRegion(component, np.log(n_rows / size)), null.log_ratio(component)[0]
        if not (size := len(group := np.flatnonzero(log_ratio >= region.threshold))):
            break
        component = null.component_at(group)
    rest, likeness = np.argsort(-log_ratio, kind="stable")[size:], log_ratio + null.fit.out.density
    return region, group, rest[likeness[rest] >= np.median(likeness)]


def _is_central(null: NullFit, component: Mixture, group: Ints) -> Bools:
    """Which rows of a group are not outliers that came along, and would widen its class."""
    squares = np.nan_to_num((null.fit.problem.x[group] - component.mean[0]) ** 2 / component.var[0])
    distance, dims = squares.sum(axis=1), max(squares.shape[1], 1)
    spread = max(np.median(distance) / dims, 1)  # the group may be wider than its component
    return outlier_score(distance / spread, dims, UNKNOWN_CHANCE, max(component.nu, LIGHTEST_TAILS)) <= 1


def _thin_out(census: TableRows, group: Ints, rest: Ints) -> tuple[Ints, Ints]:
    """The group and the nearest of the rest, both thinned at the same rate, with one row for each unit."""
    own = group[evenly(len(group), TESTED_ROWS)]
    facing = rest[: TESTED_ROWS * len(group) // len(own)]
    both = np.append(own, facing[evenly(len(facing), len(facing) * len(own) // len(group) + 1)])
    first = np.unique(find_units(census.X[both]), return_index=True)[1]
    return both[first[first < len(own)]], both[first[first >= len(own)]]


def _test_valley(null: NullFit, first: Ints, second: Ints) -> float:
    """Return the p-value of one mode in both sets of rows.

    Values are clipped beyond the far fences of both sides. Any nearer, and a mere tail would pile up at the clip."""
    values = null.points(np.append(first, second))
    z = np.nan_to_num(standardize(values, *column_moments(values), np.inf))
    low, high = np.swapaxes([np.quantile(side, [0.25, 0.75], axis=0) for side in np.split(z, [len(first)])], 0, 1)
    z = z.clip((4 * low - 3 * high).min(axis=0), (4 * high - 3 * low).max(axis=0))
    embedding = embed(standardize(z, *column_moments(z), np.inf))[0]
    return separate(embedding, *np.split(np.arange(len(z)), [len(first)])).p_value
