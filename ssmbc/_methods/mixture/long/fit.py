"""A long table: fit the rows that are held, then pass over all rows, to add them up and to look for rare classes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._discovery.report import Candidates
from ssmbc._methods.mixture.long.held import Held, HeldFit, Rare
from ssmbc._methods.mixture.long.rare import WORST_ROWS, Hunt, Island
from ssmbc._methods.mixture.long.totals import Judge, Said, Totals, with_members
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.variants import Settings
from ssmbc._runtime.threads import Threads
from ssmbc._stream.table import Rows, Table, Top


class LongFit(NamedTuple):
    """The ``outcome`` speaks of the ``held`` rows where it has a value for each row, and else of the whole table."""

    outcome: Outcome
    held: Rows
    judge: Judge
    worst: Rows  # the rows that fit worst
    totals: Totals | None = None


Keeper = Callable[[Judge], Callable[[Rows, Said], None] | None]


def fit_table(
    table: Table | None,
    held: Held,
    search: Callable[[Held], HeldFit],
    settings: Settings,
    keeper: Keeper = lambda judge: None,
) -> LongFit:
    """Fit again with each rare class that turns up, among the held rows or in the ``table`` if there is more to it.

    Before each pass over the table, the ``keeper`` gives a function that takes what is said of each chunk."""
    wanted, threads = settings.wanted, settings.threads
    while True:
        fit = search(held)
        judge = Judge.of(fit, held.rows, len(table or held.rows))
        n_earned = np.count_nonzero(fit.outcome.candidates.ground[: len(fit.outcome.evidence.size)] != "asked")
        room = int(wanted.most - n_earned) if fit.is_sampled else 0
        hunt = Hunt(judge.scout, held.rows.take(fit.searched), len(held.rows), wanted.alpha)

        last = _scan_held(fit.outcome, judge, held.rows, threads)
        islands = hunt.find(held.rows, last.worst, threads) if room else []
        if table is not None and not _classes(islands, held, wanted.alpha):
            last = _scan_table(last, table, keeper, threads)
            islands = hunt.find(table, last.worst, threads) if room else []
        if not (classes := _classes(islands, held, wanted.alpha)[:room]):
            break
        for rare in classes:
            held = held.add(rare, is_held=last.totals is None)
    if not (leads := [island for island in islands if not _is_listed(island.rows, last)]):
        return last
    last = _scan_held(*_add_leads(fit.outcome, judge, leads), held.rows, threads)
    return last if table is None else _scan_table(last, table, keeper, threads)


def _scan_held(outcome: Outcome, judge: Judge, rows: Rows, threads: Threads) -> LongFit:
    """The fit with its leads drawn over all the held rows."""
    classes, member = outcome.posterior.argmax(axis=1), np.empty(len(rows), dtype=np.int64)

    def scan(chunk: Rows) -> Top:
        seen, place = judge.scout.look(chunk), chunk.position
        member[place] = judge.name_candidates(classes[place], seen)
        return Top.of(chunk, seen.misfit(), WORST_ROWS)

    worst = replace(rows, position=pd.RangeIndex(len(rows))).fold(scan, Top.merge, threads).rows.position
    members = judge.count_members(member, rows.labeled)
    return LongFit(with_members(replace(outcome, candidate_of=member), members), rows, judge, rows.take(worst))


def _scan_table(fit: LongFit, table: Table, keeper: Keeper, threads: Threads) -> LongFit:
    totals = table.fold(partial(fit.judge.add_up, keep=keeper(fit.judge)), Totals.add, threads)
    return fit._replace(outcome=fit.judge.restate(fit.outcome, totals), worst=totals.worst.rows, totals=totals)


def _classes(islands: list[Island], held: Held, alpha: float) -> list[Rare]:
    """The islands that pass. No row makes a second class, so the rounds come to an end."""
    fresh = (one for one in islands if not any(one.rows.overlaps(rare.rows) for rare in held.rare))
    return [Rare(island.rows, island.p_value) for island in fresh if island.p_value <= alpha]


def _is_listed(rows: Rows, fit: LongFit) -> bool:
    """Whether the rows are most of a candidate, or mostly in a new class."""
    member = fit.judge.say(rows).candidate_of
    shared, n_new = fit.judge.count_members(member, rows.labeled)[0], len(fit.outcome.evidence.size)
    return bool((2 * shared > fit.outcome.candidates.size).any() or 2 * shared[:n_new].sum() > len(rows))


def _add_leads(outcome: Outcome, judge: Judge, islands: list[Island]) -> tuple[Outcome, Judge]:
    """With these leads before the others, which may be wide enough to hide them. Their rows have yet to be counted."""
    candidates, n_new = outcome.candidates, len(outcome.evidence.size)
    added = zip(*((0, 0, one.p_value, one.nearest, one.distance, one.ground) for one in islands), strict=True)
    parts = (np.concatenate([old[:n_new], new, old[n_new:]]) for old, new in zip(candidates, added, strict=True))
    leads = [one.extent for one in islands] + judge.leads
    return replace(outcome, candidates=Candidates(*parts)), replace(judge, leads=leads)
