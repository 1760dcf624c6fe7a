"""A long table: search a sample, then carry the result to every row and look for rare classes."""

from collections.abc import Callable

import numpy as np

from ssmbc._discovery.geometry import evenly
from ssmbc._methods.mixture.classes import STAND_INS, Named, add_stand_ins
from ssmbc._methods.mixture.fit import find_classes
from ssmbc._methods.mixture.long.rare import draw_sample, find_rare, lift
from ssmbc._methods.mixture.model.sample import LabelCodes, Sample
from ssmbc._methods.mixture.outcome import Found, Outcome, conclude
from ssmbc._methods.mixture.prepare import prepare
from ssmbc._methods.mixture.study.adjust import Study
from ssmbc._methods.mixture.variants import Diagonal, Options
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints


def fit_long(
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
    """As ``fit_mixture``."""
    table = prepare(X, labels, weight, study, kind.is_robust, options.families, threads)
    searched = draw_sample(table.order, np.minimum(table.sample.labels.code, labels.n_classes), rng)
    variant = kind(table.sample.take(searched), options, threads, tick)
    found = find_classes(variant, table.blocks.take(searched))
    if len(searched) < len(table.sample):
        named, searched = _carry_to_all(found.named, table.sample, searched, variant)
        found = Found(named, found.path, None)
    return conclude(table, found, searched, table.sample.take(searched))


def _carry_to_all(named: Named, whole: Sample, searched: Ints, variant: Diagonal) -> tuple[Named, Ints]:
    """The fit to every row, with the rare classes that the sample missed; and the sample with some of their rows."""
    options, n_new = variant.options, sum(candidate.accepted for candidate in named.candidates)
    fit = lift(named.fit, whole, options.max_iter, variant.rules(options.tol).tol)
    candidates, anchors, speakers = list(named.candidates), named.anchors, np.arange(len(searched))[named.speakers]
    while n_new < options.wanted.most and (rare := find_rare(fit, whole, options.wanted)):
        fit, rows = rare[0].space.resume(rare[0].mixture, options.max_iter), np.setdiff1d(rare[1].rows, searched)
        added = len(searched) + np.arange(min(len(rows), STAND_INS))
        searched, speakers = np.append(searched, rows[evenly(len(rows), STAND_INS)]), np.append(speakers, added)
        members = np.flatnonzero(np.isin(searched, rare[1].rows))
        candidates.insert(n_new, rare[1]._replace(rows=members))
        if anchors is not None:
            code = np.append(anchors.code, np.full(len(added), -1))
            code[members] = -1
            anchors = add_stand_ins(
                LabelCodes(code, anchors.soft if anchors.n_classes else np.empty((0, 1))), [members]
            )
        n_new += 1
        variant.tick()
    return Named(fit, candidates, anchors, speakers), searched
