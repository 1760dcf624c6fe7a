"""The fit to the rows that are held in memory: search a sample of them, and then run EM on all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ssmbc._data.numeric.columns import Survey, row_blocks
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.geometry import evenly
from ssmbc._discovery.regions import NEIGHBORS
from ssmbc._discovery.rule import detectable_size
from ssmbc._discovery.separation import split_by
from ssmbc._methods.mixture.classes import STAND_INS, Named, add_stand_ins, classes_of
from ssmbc._methods.mixture.fit import find_classes
from ssmbc._methods.mixture.long.table import Rows
from ssmbc._methods.mixture.model.em import Fit, Rules, Space
from ssmbc._methods.mixture.model.sample import LabelCodes, Sample
from ssmbc._methods.mixture.model.view import Projection, View, project
from ssmbc._methods.mixture.outcome import Found, Outcome, conclude
from ssmbc._methods.mixture.prepare import prepare
from ssmbc._methods.mixture.variants import Diagonal, Options
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

SAMPLE_ROWS = 2500  # a table of twice as many is searched on about so many: more see smaller classes, in more time
RARE_SHARE = 0.2  # of alpha, for the classes that are too rare for the search
RARE_ROWS = 1000  # the most that are held of such a class


class Rare(NamedTuple):
    """A class that the search did not see: some or all of its unlabeled rows, and the chance of such a group."""

    rows: Rows
    p_value: float


@dataclass(frozen=True)
class Held:
    """Rows of a table, how many each ``stands_for``, and the rare classes among them."""

    rows: Rows
    stands_for: Floats
    rare: tuple[Rare, ...] = ()

    def add(self, rare: Rare, is_held: bool) -> "Held":
        """With a class, given all its rows among the held ones if it ``is_held``, and else all in the table."""
        if is_held:
            return replace(self, rare=(*self.rare, rare))
        kept, others = rare.rows.take(evenly(len(rare.rows), RARE_ROWS)), ~self.rows.position.isin(rare.rows.position)
        stands_for = np.append(self.stands_for[others], np.full(len(kept), len(rare.rows) / len(kept)))
        return Held(self.rows.take(others).join(kept), stands_for, (*self.rare, rare._replace(rows=kept)))


class HeldFit(NamedTuple):
    """The outcome for the held rows, and what a pass needs besides."""

    outcome: Outcome
    searched: Ints  # among the held rows
    is_sampled: bool  # whether the search left any out
    survey: Survey
    rules: Rules


def fit_held(
    held: Held, kind: type[Diagonal], options: Options, threads: Threads, tick: Callable[[], object], seed: int
) -> HeldFit:
    """As ``fit_mixture``, with the rare classes that ``held`` names."""
    rows, groups = held.rows, held.rows.study.groups
    study = rows.study._replace(groups=None if groups is None else pd.factorize(groups)[0])
    table = prepare(rows.X, rows.labels, rows.weight, study, kind.is_robust, options.families, threads)
    whole, fitted = table.sample, np.arange(len(rows))[table.rows.rows]
    members = [np.flatnonzero(rows.position[fitted].isin(rare.rows.position)) for rare in held.rare]
    order = table.order[~np.isin(table.order, np.concatenate([fitted[:0], *members]))]
    searched = draw_sample(order, np.minimum(whole.labels.code, whole.labels.n_classes), np.random.default_rng(seed))
    is_all = len(searched) == len(whole)

    wanted, share = options.wanted, 1 if is_all else 1 - RARE_SHARE
    fewest, most = max(wanted.fewest - len(members), int(not whole.labels.n_classes)), wanted.most - len(members)
    wanted = wanted._replace(alpha=share * wanted.alpha, fewest=fewest, most=most)
    variant = kind(whole.take(searched), replace(options, wanted=wanted), threads, tick)
    found = find_classes(variant, table.blocks.take(searched))
    if not is_all:
        named = found.named
        candidates = [one._replace(p_value=np.minimum(one.p_value / share, 1)) for one in named.candidates]
        fit = _lift(named.fit, whole, members, variant)
        named = named._replace(fit=_undo_sampling(fit, held.stands_for[fitted]), candidates=candidates)
        for rare, own in zip(held.rare, members, strict=True):
            named, searched = _add_class(named, searched, own[evenly(len(own), STAND_INS)], rare.p_value)
        found = Found(named, found.path, None)
    outcome = conclude(table, found, searched, whole.take(searched))
    return HeldFit(outcome, fitted[searched], not is_all, table.survey, found.named.fit.space.rules)


def draw_sample(order: Ints, label: Ints, rng: np.random.Generator) -> Ints:
    """The rows to search, in ``order``: all, or evenly spaced ones that keep enough of each class's labeled rows."""
    n_classes = label.max() + 1
    size = max(SAMPLE_ROWS, 4 * NEIGHBORS * n_classes)
    if len(order) <= 2 * size:
        return order
    n_labeled, kept = int(np.count_nonzero(label[order] >= 0)), np.zeros(len(order), dtype=bool)
    labeled, unlabeled = _share_places(size, n_labeled, len(order))
    for places in split_by(label[order], np.arange(len(order))):
        share = labeled * len(places) / n_labeled if label[order[places[0]]] >= 0 else unlabeled
        count = min(max(round(share), NEIGHBORS), len(places))
        kept[places[((np.arange(count) + rng.random()) * len(places) / count).astype(np.int64)]] = True
    return order[kept]


def size_seen_in_sample(n_searched: int, n_labeled: int, n_rows: int, alpha: float) -> float:
    """The fewest rows of a table that give its sample enough for their lack of labels to name them."""
    labeled, unlabeled = _share_places(n_searched, n_labeled, n_rows)
    fewest = detectable_size(labeled / (labeled + unlabeled), (1 - RARE_SHARE) * alpha)
    return float(np.ceil(fewest * max((n_rows - n_labeled) / unlabeled, 1)))


def _share_places(size: int, n_labeled: int, n_rows: int) -> tuple[float, float]:
    """Labeled rows get a third if they can, since the test of a new class is as strong as they are many."""
    labeled = min(n_labeled, max(size / 3, size * n_labeled / n_rows))
    return labeled, max(size - labeled, size / 3)


def _lift(fit: Fit, whole: Sample, members: list[Ints], variant: Diagonal) -> Fit:
    """The sample's fit, run on every held row, with one more class for each set of ``members``."""
    options, threads = variant.options, variant.threads
    rules = replace(fit.space.rules, tol=variant.rules(options.tol).tol, fewest_new=1)
    space = Space(_project(whole, fit.space.view, threads), whole.labels, whole.weight, rules, threads)
    if not members:
        return space.resume(fit.mixture, options.max_iter)
    seen = space.resume(fit.mixture, 0)
    mixture = fit.mixture.take(np.append(np.arange(fit.size), [seen.component[rows[0]] for rows in members]))
    mixture.owner[fit.size :] = min(fit.mixture.owner.min(), 0) - 1 - np.arange(len(members))
    resp = np.pad(seen.out.resp, [(0, 0), (0, len(members))])
    for component, rows in enumerate(members, fit.size):
        resp[rows], seen.out.precision[rows] = np.eye(len(mixture.owner))[component], 1
    return space.fit(mixture, resp, options.max_iter, seen.out.precision)


def _project(whole: Sample, view: View, threads: Threads) -> Projection:
    """As ``project``, without a second copy of the values."""
    n, columns = len(whole), whole.columns
    x, levels = np.empty((n, len(columns.numeric))), np.empty((n, len(columns.discrete)), dtype=np.int32)
    gaps, jacobian = np.empty(n, dtype=np.uint8), np.empty(n)

    def fill(rows: slice) -> None:
        _, x[rows], gaps[rows], levels[rows], _, jacobian[rows] = project(whole.take(rows), view)

    threads.map(fill, row_blocks(*whole.X.shape))
    return Projection(view, x, gaps, levels, columns.first_level, jacobian)


def _undo_sampling(fit: Fit, stands_for: Floats) -> Fit:
    """The fit with the table's shares of rows and of labels, if some rows had better chances than others."""
    if stands_for.min() == stands_for.max():
        return fit
    weight, n_known, class_of = fit.space.weight * stands_for, len(fit.mixture.rate), classes_of(fit.mixture)
    mass, labeled = weight @ fit.out.resp + 1e-9, (weight * (fit.space.labels.code >= 0)) @ fit.out.resp
    rate = (np.bincount(class_of, labeled) / np.bincount(class_of, mass))[:n_known].clip(1e-9, 1 - 1e-6)
    return replace(fit, mixture=replace(fit.mixture, weight=mass / mass.sum(), rate=rate))


def _add_class(named: Named, searched: Ints, rows: Ints, p_value: float) -> tuple[Named, Ints]:
    """The sample with these further ``rows``, which are a class and stand in for its labels."""
    added, n_new = len(searched) + np.arange(len(rows)), sum(one.accepted for one in named.candidates)
    candidates = [*named.candidates[:n_new], Candidate(added, p_value, "apart", True), *named.candidates[n_new:]]
    speakers, anchors = np.arange(len(searched))[named.speakers], named.anchors
    if anchors is not None:
        longer = LabelCodes(np.append(anchors.code, np.full(len(rows), -1)), anchors.soft)
        anchors = add_stand_ins(longer, [added] if anchors.n_classes else [speakers, added])
    return Named(named.fit, candidates, anchors, np.append(speakers, added)), np.append(searched, rows)
