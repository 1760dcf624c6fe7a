"""A long table: fit the rows that are held, then pass over all rows, to add them up and to look for rare classes."""

from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data.lottery import Lottery
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.mixture.fit import fit_mixture
from ssmbc._methods.mixture.long.held import SAMPLE_ROWS, Held, HeldFit, Rare, fit_held
from ssmbc._methods.mixture.long.rare import WORST_ROWS, Hunt, Island
from ssmbc._methods.mixture.long.table import Rows, Table, Top
from ssmbc._methods.mixture.long.totals import Judge, Said, Totals, with_members
from ssmbc._methods.mixture.model.sample import LabelCodes
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.study.adjust import Study
from ssmbc._methods.mixture.variants import Diagonal, Options
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints


class LongFit(NamedTuple):
    """The ``outcome`` speaks of the ``held`` rows where it has a value for each row, and else of the whole table."""

    outcome: Outcome
    held: Rows
    judge: Judge
    totals: Totals | None = None
    worst: Rows | None = None  # the rows that fit worst


def fit_in_memory(
    X: Floats,
    labels: LabelCodes,
    weight: Floats,
    study: Study,
    kind: type[Diagonal],
    options: Options,
    threads: Threads,
    tick: Callable[[], object],
    rng: np.random.Generator,
) -> Outcome:
    """As ``fit_mixture``, for a table of any length."""
    if len(X) <= 2 * SAMPLE_ROWS:
        return fit_mixture(X, labels, weight, study, kind, options, threads, tick)
    table = Rows(X, labels, weight, study, *[pd.RangeIndex(len(X))] * 2)
    codes = np.where(weight > 0, np.minimum(labels.code, labels.n_classes), -1)
    lottery = Lottery.plan(np.bincount(codes + 1), X.shape[1], rng)
    is_held, drawn = lottery.chances.min() == 1, lottery.draw(codes)
    held, sheet = Held(table if is_held else table.take(drawn), 1 / lottery.chances[codes[drawn] + 1]), _Sheet(table)
    del codes
    search = partial(fit_held, kind=kind, options=options, threads=threads, tick=tick, seed=lottery.seed)
    fit = fit_table(None if is_held else table, held, search, options, threads, sheet.begin)
    return fit.outcome if is_held else order_by_size(sheet.fill(fit))


def fit_table(
    table: Table | None,
    held: Held,
    search: Callable[[Held], HeldFit],
    options: Options,
    threads: Threads,
    keeper: Callable[[Judge], Callable[[Rows, Said], None] | None] = lambda judge: None,
) -> LongFit:
    """Fit again with each rare class that turns up, among the held rows or in the ``table`` if there is more to it."""

    def look_at_held(last: LongFit) -> LongFit:
        outcome, worst = _scan_held(last.outcome, last.judge, last.held, threads)
        return last._replace(outcome=outcome, worst=worst)

    def look_at_table(last: LongFit) -> LongFit:
        totals = table.fold(partial(last.judge.add_up, keep=keeper(last.judge)), Totals.add, threads)
        return last._replace(outcome=last.judge.restate(last.outcome, totals), totals=totals, worst=totals.worst.rows)

    wanted, looks = options.wanted, [look_at_held] if table is None else [look_at_held, look_at_table]
    while True:
        fit = search(held)
        first = last = LongFit(fit.outcome, held.rows, Judge.of(fit, held.rows, len(table or held.rows)))
        n_earned = np.count_nonzero(fit.outcome.candidates.ground[: len(fit.outcome.evidence.size)] != "asked")
        room = wanted.most - n_earned if fit.is_sampled else 0
        hunt = Hunt(first.judge.scout, held.rows.take(fit.searched), len(held.rows), wanted.alpha)
        for look, rows in zip(looks, [held.rows, table], strict=False):
            last = look(last)
            islands = hunt.find(rows, last.worst, threads) if room else []
            if classes := [Rare(*island[:2]) for island in islands if island.p_value <= wanted.alpha][:room]:
                break
        else:
            if leads := [island for island in islands if not _is_listed(island.rows, last)]:
                return reduce(lambda last, look: look(last), looks, _add_leads(first, leads))
            return last
        for rare in classes:
            held = held.add(rare, is_held=rows is not table)


def order_by_size(outcome: Outcome) -> Outcome:
    """The outcome with its new classes from the largest in the table down. Its rows' values are changed in place."""
    model, candidates, evidence = outcome.model, outcome.candidates, outcome.evidence
    n_known, new = len(model.label_rate), np.argsort(-evidence.size, kind="stable")
    if (new == np.arange(len(new))).all():
        return outcome
    rank = np.argsort(order := np.append(np.arange(n_known), n_known + new))
    listed = np.append(new, np.arange(len(new), len(candidates.size)))
    for values in (outcome.posterior, outcome.questioned):
        values[:, n_known:] = values[:, n_known + new]
    for codes, renamed in ((outcome.candidate_of, np.argsort(listed)), (outcome.held_out, rank)):
        if codes is not None:
            codes[codes >= 0] = renamed[codes[codes >= 0]]
    return replace(
        outcome,
        model=replace(model, class_of=rank[model.class_of], boundary=model.boundary and model.boundary.take(order)),
        candidates=candidates._make(part[listed] for part in candidates._replace(nearest=rank[candidates.nearest])),
        evidence=evidence._make(part[new] for part in evidence._replace(nearest=rank[evidence.nearest])),
        profile=ClassProfile(*(part[order] if len(part) > 1 else part for part in astuple(outcome.profile))),
    )


def _scan_held(outcome: Outcome, judge: Judge, rows: Rows, threads: Threads) -> tuple[Outcome, Rows]:
    """The outcome with its leads drawn over all the held rows, and those of them that fit worst."""
    classes, member = outcome.posterior.argmax(axis=1), np.empty(len(rows), dtype=np.int64)

    def scan(chunk: Rows) -> Top:
        seen, place = judge.scout.look(chunk), chunk.position
        member[place] = judge.name_candidates(classes[place], seen)
        return Top.of(chunk, seen.misfit(), WORST_ROWS)

    worst = replace(rows, position=pd.RangeIndex(len(rows))).fold(scan, Top.merge, threads).rows.position
    members = judge.count_members(member, rows.labeled)
    return with_members(replace(outcome, candidate_of=member), members), rows.take(worst)


def _is_listed(rows: Rows, fit: LongFit) -> bool:
    """Whether the rows are most of a candidate, or mostly in a new class."""
    member = fit.judge.say(rows).candidate_of
    shared, n_new = fit.judge.count_members(member, rows.labeled)[0], len(fit.outcome.evidence.size)
    return bool((2 * shared > fit.outcome.candidates.size).any() or 2 * shared[:n_new].sum() > len(rows))


def _add_leads(fit: LongFit, islands: list[Island]) -> LongFit:
    """With these leads before the others, which may be wide enough to hide them. Their rows have yet to be counted."""
    candidates, n_new = fit.outcome.candidates, len(fit.outcome.evidence.size)
    added = zip(*((0, 0, one.p_value, one.nearest, one.distance, one.ground) for one in islands), strict=True)
    parts = (np.concatenate([old[:n_new], new, old[n_new:]]) for old, new in zip(candidates, added, strict=True))
    judge = replace(fit.judge, leads=[one.extent for one in islands] + fit.judge.leads)
    return fit._replace(outcome=replace(fit.outcome, candidates=candidates._make(parts)), judge=judge)


class _Sheet:
    """What is said of every row of a table in memory. Probabilities have single precision, which halves their room."""

    def __init__(self, table: Rows) -> None:
        self.n_rows, self.labeled = len(table), np.flatnonzero(table.labeled)

    def begin(self, judge: Judge) -> Callable[[Rows, Said], None]:
        width, self.said = judge.model.n_classes, ()  # an earlier pass makes room first
        self.said = Said(
            *(np.empty((height, width), dtype=np.float32) for height in (self.n_rows, len(self.labeled))),
            *(np.empty(self.n_rows, dtype=dtype) for dtype in (bool, np.int16)),
        )
        return self._write

    def fill(self, fit: LongFit) -> Outcome:
        held_out: Ints | None = None
        if fit.outcome.held_out is not None:
            held_out = np.full(self.n_rows, -1, dtype=np.int16)
            held_out[fit.held.position] = fit.outcome.held_out
        return replace(fit.outcome, held_out=held_out, **self.said._asdict())

    def _write(self, rows: Rows, said: Said) -> None:
        place = slice(rows.position[0], rows.position[-1] + 1)
        places = place, slice(*np.searchsorted(self.labeled, [place.start, place.stop])), place, place
        for whole, where, part in zip(self.said, places, said, strict=True):
            whole[where] = part
