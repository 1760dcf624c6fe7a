"""What the rule for a new class says of a rare island, which it sees beside the sample that was searched."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._adjust.adjustment import find_batches
from ssmbc._data.units import find_units
from ssmbc._discovery.nearest_class import nearest_classes
from ssmbc._discovery.regions import NEIGHBORS
from ssmbc._discovery.rule import Wanted
from ssmbc._methods.mixture.discovering import discover_classes
from ssmbc._methods.mixture.long.null_model import CandidateRegion, NullFit, NullModel, add_components
from ssmbc._methods.mixture.long.rare import Island
from ssmbc._methods.mixture.long.search import RARE_SHARE
from ssmbc._numerics.sampling import evenly, stratified_sample
from ssmbc._stream.sample import StratifiedSample
from ssmbc._stream.table import TableRows

ISLAND_ROWS = 60  # the most unlabeled ones that join the searched rows: more swamp the true labels


class RareCandidate(NamedTuple):
    """An island that the rule took for a class, or for a lead."""

    rows: TableRows  # its unlabeled ones
    p_value: float
    ground: str
    accepted: bool
    nearest: int  # a class
    distance: float
    region: CandidateRegion


def judge_island(
    island: Island, null_model: NullModel, typical: TableRows, held: StratifiedSample, wanted: Wanted
) -> RareCandidate | None:
    """Return the candidate that the rule makes of the island, if any.

    The sample has more of the island than of its surroundings, which would give even a tail a valley. So the valley
    must have shown in the table, and that test spends the rare classes' share of alpha."""
    p_valley = island.p_value / RARE_SHARE
    if p_valley > wanted.alpha or island.rows.labeled.all():
        return None
    own, others = _balance_labels(island.rows, typical.without(island.rows), held)
    rows = own.join(others)
    null = _evaluate(null_model, rows)
    fit = add_components(null.fit, [np.arange(len(own))], null.sample.weight)
    unbounded = wanted._replace(fewest=int(not rows.labels.n_classes), most=len(rows))
    found = discover_classes(null.sample, fit, unbounded, reach=np.inf)[0].candidates  # clipping would draw it near
    matches = [one for one in found if np.mean(one.rows < len(own)) > 1 / 2]
    if not matches:
        return None

    best = max(matches, key=lambda one: len(one.rows))
    n_classes = null_model.model.n_classes
    group_of = null_model.model.class_of[null.fit.component]
    group_of[: len(own)] = n_classes
    (nearest,), (distance,) = nearest_classes(null.points(np.arange(len(rows))), group_of, n_classes, group_of[:1])
    p_value = max(best.p_value, p_valley)
    unlabeled = island.rows.take(~island.rows.labeled)
    return RareCandidate(unlabeled, p_value, best.ground, best.accepted, nearest, distance, island.region)


def _balance_labels(island: TableRows, others: TableRows, held: StratifiedSample) -> tuple[TableRows, TableRows]:
    """Return samples of both, in which the odds of a label are the same multiple of those in the table.

    The search drew labeled rows more often than others, and beside them a whole island would seem to lack labels."""
    unlabeled, labeled = np.flatnonzero(~island.labeled), np.flatnonzero(island.labeled)
    kept = unlabeled[evenly(len(unlabeled), ISLAND_ROWS)]
    if not others.labeled.any():
        return island.take(kept), others
    in_table = held.stands_for[held.rows.labeled].sum() / held.stands_for[~held.rows.labeled].sum()
    in_others = others.labeled.sum() / max((~others.labeled).sum(), 1)
    thinning = len(unlabeled) / len(kept)
    multiple = min(thinning, in_others / in_table)
    kept = np.append(kept, labeled[evenly(len(labeled), round(len(labeled) * multiple / thinning))])
    shares = np.full(others.labels.strata.max() + 1, multiple * in_table / in_others)
    shares[0] = 1
    sample = stratified_sample(others.labels.strata, 0, NEIGHBORS, lambda sizes, _: shares * sizes)
    return island.take(kept), others.take(sample)


def _evaluate(null_model: NullModel, rows: TableRows) -> NullFit:
    """Return the E-step of the rows, which keep their labels and all that says how they depend on each other."""
    null = null_model.evaluate(rows)
    batches = None if rows.covariates is None else find_batches(rows.covariates)[1]
    sample = replace(
        null.sample,
        labels=rows.labels,
        units=find_units(rows.X),
        groups=None if rows.groups is None else pd.factorize(rows.groups)[0],
        batches=batches if batches is not None and batches.any() else None,
    )
    return null._replace(sample=sample)
