"""The search for components: rounds of splits, then of merges."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import ClassVar, Protocol

import numpy as np

from ssmbc._methods.mixture.model.em import NEW, Fit, component_distances
from ssmbc._methods.mixture.search.moves import Split, make_merges, make_splits, weigh_merge, weigh_split
from ssmbc._typing import Floats

SHAPE_PRICE = 0.25  # per row of the smaller half and per round: less spends more time on shape that changes no class
NEAR = 0.6  # of its price, by which a first split may fall short and still be tried: more finds more, in more time


class Searcher(Protocol):
    """What a search needs of a model."""

    makes_class: ClassVar[bool]  # whether a further component is a new class
    patience: ClassVar[int]  # rounds that may go on without a gain

    @property
    def fewest_new(self) -> int:
        """The fewest components without a known class."""

    @property
    def most_new(self) -> int:
        """And the most."""

    def tick(self) -> None:
        """Count a step of the search."""

    def settle(self, fit: Fit) -> Fit:
        """The fit, improved in whatever the model has besides its components."""


def search(fit: Fit, points: Floats, model: Searcher, only: list[int] | None = None) -> Iterator[Fit]:
    """Each step after ``fit``. ``points`` are the rows in standard deviations, for the directions of cuts.

    Given ``only`` some components, there is a single round of splits, on those."""
    rounds = _split(fit, points, model, list(range(fit.size)) if only is None else only)
    for step in rounds if only is None else islice(rounds, 1):
        fit = max(fit, step, key=partial(merit, model=model))
        yield step
    while (merged := _merge(fit, model)) is not None:
        fit = merged
        yield fit


def merit(fit: Fit, model: Searcher) -> tuple[int, float]:
    """What makes a step the best: the components that were asked for, and then its score."""
    return min(count_new(fit), model.fewest_new), fit.score


def count_new(fit: Fit) -> int:
    """The components without a known class that are some row's best."""
    return int((fit.mixture.owner[np.unique(fit.component)] <= NEW).sum())


def _split(fit: Fit, points: Floats, model: Searcher, untried: list[int]) -> Iterator[Fit]:
    """The fit after each round of splits, until they gain nothing or no further class is allowed."""
    best_score, misses = fit.score, 0
    for depth in range(len(points)):
        room = model.most_new - (fit.mixture.owner <= NEW).sum() if model.makes_class else len(untried)
        if room <= 0:
            return
        weighed = fit.problem.threads.map(partial(weigh_split, fit, points, model.makes_class), untried)
        ranked = sorted(filter(None, weighed), key=lambda split: -split.gain)
        needs_class = count_new(fit) < model.fewest_new
        splits = _choose_splits(ranked, depth, model, must_try=needs_class or misses < model.patience)[:room]
        if not splits:
            return

        grown = make_splits(fit, splits, model.makes_class)
        settled = model.settle(grown)
        if needs_class and count_new(settled) <= count_new(fit):
            settled = _force_split(fit, ranked) or grown
        misses = 0 if settled.score > best_score or needs_class else misses + 1
        if settled.size <= fit.size or misses > model.patience:
            return

        untried = list(range(settled.size))
        if settled.size == fit.size + len(splits) and not model.makes_class:  # only the halves have changed much
            untried = [split.component for split in splits] + untried[fit.size :]
        fit, best_score = settled, max(best_score, settled.score)
        model.tick()
        yield fit


def _choose_splits(ranked: list[Split], depth: int, model: Searcher, must_try: bool) -> list[Split]:
    """The splits that pay, best first. If there are none, the best may still pay once the whole fit has settled.

    Within a class, each round asks for more: the first splits find its parts, and later ones only refine its shape."""
    price = 0 if model.makes_class else SHAPE_PRICE * depth
    paying = [split for split in ranked if split.gain > price * split.resp.sum(axis=0).min()]
    if paying or not ranked:
        return paying
    is_near = depth == 0 and ranked[0].gain > -NEAR * ranked[0].price
    return ranked[:1] if must_try or is_near else []


def _force_split(fit: Fit, ranked: list[Split]) -> Fit | None:
    """The data hold no further class, but one was asked for: take a cut as it is, before EM starves a half."""
    trials = (make_splits(fit, [split._replace(resp=split.cut)], makes_class=True) for split in ranked)
    return next((trial for trial in trials if count_new(trial) > count_new(fit)), None)


def _merge(fit: Fit, model: Searcher) -> Fit | None:
    """The fit after each component that does not pay has joined its partner; None if that gains nothing."""
    pairs = _pair_components(fit, model.makes_class)
    gains = fit.problem.threads.map(lambda pair: weigh_merge(fit, *pair, model.makes_class), pairs)
    merges: list[tuple[int, int]] = []
    for gain, pair in sorted(zip(gains, pairs, strict=True)):
        if gain < 0 and not np.isin(pair, merges).any():
            merges.append(pair)
    if model.makes_class:
        merges = merges[: max(count_new(fit) - model.fewest_new, 0)]
    if not merges:
        return None
    merged = model.settle(make_merges(fit, merges))
    return merged if merged.score > fit.score else None


def _pair_components(fit: Fit, makes_class: bool) -> list[tuple[int, int]]:
    """Each component with its nearest partner, the one that would stay first.

    The partner is of its own class. A component without labels may join any, unless it is the last of a known class."""
    owner = fit.mixture.owner
    n_labels = np.bincount(fit.component[fit.problem.labels.code >= 0], minlength=fit.size)
    is_same_class = owner[:, None] == owner
    is_spare = (n_labels == 0) & ((is_same_class @ n_labels > 0) | (makes_class & (owner <= NEW)))
    pairs = set()
    for k in range(fit.size):
        others = np.flatnonzero((is_same_class[k] | is_spare[k]) & (np.arange(fit.size) != k))
        if len(others):
            other = others[component_distances(fit.mixture, k)[others].argmin()]
            pairs.add((min(k, other), max(k, other)) if is_same_class[k, other] else (other, k))
    return sorted(pairs)
