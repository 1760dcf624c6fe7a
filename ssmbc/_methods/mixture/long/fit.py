"""A long table: fit the sample that is held, score all rows, and look for rare classes among those that fit worst."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data.dataset import Dataset
from ssmbc._discovery.report import Candidates
from ssmbc._methods.mixture.long.extend import HeldFit, fit_held
from ssmbc._methods.mixture.long.null_model import NullModel
from ssmbc._methods.mixture.long.rare import WORST_ROWS, propose_islands
from ssmbc._methods.mixture.long.scoring import ChunkScorer, RowResults, Totals, with_members
from ssmbc._methods.mixture.long.verdict import RareCandidate, judge_island
from ssmbc._methods.mixture.outcome import Outcome, order_by_size
from ssmbc._methods.mixture.variants import Settings
from ssmbc._runtime.threads import Threads
from ssmbc._stream.sample import StratifiedSample
from ssmbc._stream.table import Arrays, Table, TableRows, TopRows


class LongFit(NamedTuple):
    """A fit after a pass. The ``outcome`` has a value for each row of a table in memory, or else for each held row."""

    outcome: Outcome
    held: TableRows
    scorer: ChunkScorer
    worst: TableRows  # those with the highest outlier scores
    totals: Totals | None = None  # after a pass over the table


def fit_long_table(data: Dataset, settings: Settings) -> Outcome:
    """As ``fit_mixture``, for a long table."""
    position = pd.RangeIndex(len(data))
    by_row = {name: getattr(data, name) for name in Dataset.by_row}
    table = TableRows(labels=data.labels, position=position, index=position, **by_row)
    held = StratifiedSample.draw(table, settings.rng)
    return fit_table(None if held.rows is table else table, held, settings).outcome


def fit_table(table: Table | None, held: StratifiedSample, settings: Settings) -> LongFit:
    """Return the fit of a ``table``, which is None if the ``held`` rows are all of it and need no pass.

    Rare classes are sought among the held rows, which is cheap, and then in the table. Each starts a new fit."""
    threads = settings.threads
    n_rows = len(held.rows if table is None else table)
    rare: list[RareCandidate] = []
    while True:
        held_fit = fit_held(held, rare, settings)
        scorer = ChunkScorer.of(held_fit, held.rows, n_rows)
        seek = partial(_seek_rare, held, held_fit, scorer.null_model, settings)
        room = held_fit.room

        fit = _score_held(held_fit.outcome, scorer, held.rows, threads)
        candidates = seek(held.rows, fit.worst) if room else []
        classes = _accept(candidates, rare)[:room]
        if table is not None and not classes:
            fit = _score_table(fit, table, threads)
            if room and n_rows > len(held.rows):
                candidates = seek(table, fit.worst)
                classes = _accept(candidates, rare)[:room]
                for one in classes:
                    held = held.with_stratum(one.rows)
        if not classes:
            break
        rare += classes
        del fit  # its values for each row make way for the next

    leads = [one for one in candidates if not _is_listed(one.rows, fit)]
    if leads:
        outcome, scorer = _add_leads(held_fit.outcome, scorer, leads)
        fit = _score_held(outcome, scorer, held.rows, threads)
        if table is not None:
            fit = _score_table(fit, table, threads)
    outcome = order_by_size(fit.outcome)
    return fit._replace(outcome=outcome, scorer=replace(scorer, model=outcome.model))


def _seek_rare(
    held: StratifiedSample, fit: HeldFit, null_model: NullModel, settings: Settings, table: Table, worst: TableRows
) -> list[RareCandidate]:
    """Return the candidates that the ``worst`` rows of the table point to, strongest first.

    The rule sees too few of the labels here to judge how they were chosen, so it is told what the search found."""
    typical = held.rows.take(fit.searched)
    wanted = settings.wanted._replace(labeling="random" if fit.outcome.labels_are_random else "picked")
    islands = propose_islands(null_model, table, worst, typical, len(held.rows), settings.threads)
    judged = (judge_island(island, null_model, typical, held, wanted) for island in islands)
    return sorted(filter(None, judged), key=lambda one: one.p_value)


def _score_held(outcome: Outcome, scorer: ChunkScorer, held: TableRows, threads: Threads) -> LongFit:
    """Return the fit with the worst of the held rows, and with its leads extended from the searched rows to all."""

    def score(chunk: TableRows) -> tuple[TopRows, Arrays]:
        null = scorer.null_model.evaluate(chunk)
        return TopRows.of(chunk, null.outlier_score(), WORST_ROWS), [scorer.find_leads(null)]

    worst, (lead_of,) = held.collect(score, TopRows.merge, threads)
    candidate_of = scorer.name_candidates(outcome.posterior, lead_of)
    outcome = with_members(outcome, scorer.count_members(candidate_of, held.labeled))
    return LongFit(replace(outcome, candidate_of=candidate_of), held, scorer, worst.rows)


def _score_table(fit: LongFit, table: Table, threads: Threads) -> LongFit:
    """Return the fit of the held rows as one of the whole table, after a pass over it."""
    totals, by_row = table.collect(fit.scorer.score, Totals.add, threads)
    outcome = fit.scorer.restate(fit.outcome, totals)
    if by_row is not None:
        outcome = replace(outcome, **RowResults(*by_row)._asdict())
        if outcome.held_out is not None:
            held_out: np.ndarray = np.full(len(table), -1, dtype=np.int16)
            held_out[fit.held.position] = outcome.held_out
            outcome = replace(outcome, held_out=held_out)
    return fit._replace(outcome=outcome, worst=totals.worst.rows, totals=totals)


def _accept(candidates: list[RareCandidate], rare: list[RareCandidate]) -> list[RareCandidate]:
    """Return the candidates that pass. No row makes a second class, so the rounds come to an end."""
    passed = [one for one in candidates if one.accepted]
    return [one for one in passed if not any(one.rows.overlaps(earlier.rows) for earlier in rare)]


def _is_listed(rows: TableRows, fit: LongFit) -> bool:
    """Return whether the rows are most of a candidate that the fit has, or are mostly in its new classes."""
    shared, _ = fit.scorer.count_members(fit.scorer.classify(rows).candidate_of, rows.labeled)
    n_new = len(fit.outcome.evidence.size)
    return bool((shared > fit.outcome.candidates.size / 2).any() or shared[:n_new].sum() > len(rows) / 2)


def _add_leads(outcome: Outcome, scorer: ChunkScorer, leads: list[RareCandidate]) -> tuple[Outcome, ChunkScorer]:
    """Return both with these leads before the others, which may be wide enough to hide them."""
    uncounted = np.zeros(len(leads), dtype=np.int64)  # until the next pass
    added = Candidates(
        size=uncounted,
        n_labeled=uncounted,
        p_value=np.array([one.p_value for one in leads]),
        nearest=np.array([one.nearest for one in leads]),
        distance=np.array([one.distance for one in leads]),
        ground=np.array([one.ground for one in leads]),
    )
    n_new = len(outcome.evidence.size)
    columns = zip(outcome.candidates, added, strict=True)
    candidates = Candidates._make(np.concatenate([old[:n_new], new, old[n_new:]]) for old, new in columns)
    regions = [one.region for one in leads] + scorer.leads
    return replace(outcome, candidates=candidates), replace(scorer, leads=regions)
