"""The search for components: rounds of splits, then of merges."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Protocol

import numpy as np

from ssmbc._methods.mixture.model.em import NEW, Fit
from ssmbc._methods.mixture.search.moves import TRIAL_SWEEPS, make_merges, make_splits, weigh_merge, weigh_split
from ssmbc._typing import Floats

SHAPE_PRICE = 2.0  # per row of the smaller half and per round: less spends more time on shape that changes no class


class Searcher(Protocol):
    """What a search needs of a model."""

    makes_class: bool  # whether a further component is a new class
    fewest_new: int  # such components
    most_new: int
    tick: Callable[[], object]

    def settle(self, fit: Fit) -> Fit:
        """The fit, improved in whatever the model has besides its components."""


def search(fit: Fit, points: Floats, model: Searcher, most_depth: int = 100) -> Iterator[Fit]:
    """Each step after ``fit``. ``points`` are the rows in standard deviations, for the directions of cuts."""
    for fit in islice(_split(fit, points, model), most_depth + model.fewest_new):  # noqa: B020
        yield fit
    while (merged := _merge(fit, model)) is not None:
        yield (fit := merged)


def count_new(fit: Fit) -> int:
    """The components without a known class that are some row's best."""
    return int((fit.mixture.owner[np.unique(fit.component)] <= NEW).sum())


def _split(fit: Fit, points: Floats, model: Searcher) -> Iterator[Fit]:
    untried, threads = list(range(fit.size)), fit.space.threads
    for depth in range(len(points)):
        room = model.most_new - (fit.mixture.owner <= NEW).sum() if model.makes_class else len(untried)
        is_short = count_new(fit) < model.fewest_new
        untried = list(range(fit.size)) if is_short else untried if room > 0 else []
        pairs = threads.map(lambda k, fit=fit: weigh_split(fit, k, points, model.makes_class), untried)
        ranked = sorted(
            ((k, pair) for k, pair in zip(untried, pairs, strict=True) if pair), key=lambda one: -one[1].gain
        )
        price = 0 if model.makes_class else SHAPE_PRICE * depth
        splits = [(k, pair) for k, pair in ranked if pair.gain > price * pair.resp.sum(axis=0).min()]
        if not (splits := (splits or ranked[:is_short])[:room]):
            return
        grown = make_splits(fit, dict(splits), model.makes_class, 1)
        settled = model.settle(grown)
        if is_short:  # if the data hold no further class, stop EM before it starves the one that was asked for
            settled = settled if count_new(settled) > count_new(fit) else grown
        if count_new(settled) <= count_new(fit) if is_short else settled.score <= fit.score or settled.size <= fit.size:
            return
        is_intact = settled.size == fit.size + len(splits)
        untried = [*dict(splits), *range(fit.size, settled.size)] if is_intact else list(range(settled.size))
        model.tick()
        yield (fit := settled)


def _merge(fit: Fit, model: Searcher) -> Fit | None:
    """The fit after each component that does not pay has joined its nearest partner; None if that gains nothing."""
    owner, mean, var = fit.mixture.owner, fit.mixture.mean[0], fit.mixture.var[0]
    may_join = (owner[:, None] == owner) | (model.makes_class & (owner[:, None] <= NEW))
    np.fill_diagonal(may_join, False)
    pairs = set()
    for k in np.flatnonzero(may_join.any(axis=1)):
        others = np.flatnonzero(may_join[k])
        other = others[((mean[others] - mean[k]) ** 2 / (var[others] + var[k])).sum(axis=1).argmin()]
        pairs.add((min(k, other), max(k, other)))
    gains = fit.space.threads.map(lambda pair: weigh_merge(fit, *pair, model.makes_class), ordered := sorted(pairs))
    merges: list[tuple[int, int]] = []
    for gain, pair in sorted(zip(gains, ordered, strict=True)):
        if gain < 0 and not np.isin(pair, merges).any():
            merges.append(pair)
    if not (merges := merges[: max(count_new(fit) - model.fewest_new, 0)] if model.makes_class else merges):
        return None
    merged = model.settle(make_merges(fit, merges, TRIAL_SWEEPS))
    return merged if merged.score > fit.score else None
