"""The search for components: rounds of splits, then of merges."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import ClassVar, Protocol

import numpy as np

from ssmbc._methods.mixture.model.em import NEW, Fit
from ssmbc._methods.mixture.search.moves import TRIAL_SWEEPS, Pair, make_merges, make_splits, weigh_merge, weigh_split
from ssmbc._typing import Floats

SHAPE_PRICE = 0.25  # per row of the smaller half and per round: less spends more time on shape that changes no class
MOST_ROUNDS = 100  # of splits: a bound on the time, which a search seldom comes near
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

    @property
    def tick(self) -> Callable[[], object]:
        """Called after each step."""

    def settle(self, fit: Fit) -> Fit:
        """The fit, improved in whatever the model has besides its components."""


def search(fit: Fit, points: Floats, model: Searcher, only: list[int] | None = None) -> Iterator[Fit]:
    """Each step after ``fit``. ``points`` are the rows in standard deviations, for the directions of cuts.

    Given ``only`` some components, there is one round of splits, on those."""
    for step in islice(
        _split(fit, points, model, only or list(range(fit.size))), 1 if only else MOST_ROUNDS + model.fewest_new
    ):
        fit = max(fit, step, key=lambda one: merit(one, model))
        yield step
    while (merged := _merge(fit, model)) is not None:
        yield (fit := merged)


def merit(fit: Fit, model: Searcher) -> tuple[int, float]:
    """What makes a step the best: the components that were asked for, and then its score."""
    return min(count_new(fit), model.fewest_new), fit.score


def count_new(fit: Fit) -> int:
    """The components without a known class that are some row's best."""
    return int((fit.mixture.owner[np.unique(fit.component)] <= NEW).sum())


def _split(fit: Fit, points: Floats, model: Searcher, untried: list[int]) -> Iterator[Fit]:
    best, misses = fit.score, 0
    for depth in range(len(points)):
        room = model.most_new - (fit.mixture.owner <= NEW).sum() if model.makes_class else len(untried)
        if room <= 0:
            return
        is_short = count_new(fit) < model.fewest_new
        pairs = fit.problem.threads.map(partial(weigh_split, fit, points, model.makes_class), untried)
        ranked = sorted(((k, two) for k, two in zip(untried, pairs, strict=True) if two), key=lambda one: -one[1].gain)
        price = 0 if model.makes_class else SHAPE_PRICE * depth
        splits = [(k, pair) for k, pair in ranked if pair.gain > price * pair.resp.sum(axis=0).min()]
        # A split that nearly pays may do so once the whole fit has settled around it.
        is_near = not depth and any(pair.gain > -NEAR * pair.price for _, pair in ranked[:1])
        if not splits and (is_short or is_near or misses < model.patience):
            splits = ranked[:1]
        if not (splits := splits[:room]):
            return
        settled = model.settle(grown := make_splits(fit, dict(splits), model.makes_class, 1))
        if is_short and count_new(settled) <= count_new(fit):
            settled = _force_split(fit, ranked, grown)
        misses = 0 if settled.score > best or is_short else misses + 1
        if settled.size <= fit.size or misses > model.patience:
            return
        is_intact = settled.size == fit.size + len(splits) and not model.makes_class
        untried = [*dict(splits), *range(fit.size, settled.size)] if is_intact else list(range(settled.size))
        best = max(best, settled.score)
        model.tick()
        yield (fit := settled)


def _force_split(fit: Fit, ranked: list[tuple[int, Pair]], grown: Fit) -> Fit:
    """The data hold no further class, but one was asked for: stop EM before it starves the component."""
    trials = (make_splits(fit, {k: pair._replace(resp=pair.cut)}, True, 1) for k, pair in ranked)
    return next((trial for trial in trials if count_new(trial) > count_new(fit)), grown)


def _merge(fit: Fit, model: Searcher) -> Fit | None:
    """The fit after each component that does not pay has joined its nearest partner; None if that gains nothing.

    The partner is of its class, or of any if it holds no label and its class has another component."""
    owner, mean, var = fit.mixture.owner, fit.mixture.mean[0], fit.mixture.var[0]
    n_labels = np.bincount(fit.component[fit.problem.labels.code >= 0], minlength=fit.size)
    is_kin, pairs = owner[:, None] == owner, set()
    is_spare = (n_labels == 0) & ((is_kin @ n_labels > 0) | (model.makes_class & (owner <= NEW)))
    for k in range(fit.size):
        if len(others := np.flatnonzero((is_kin[k] | is_spare[k]) & (np.arange(fit.size) != k))):
            other = others[((mean[others] - mean[k]) ** 2 / (var[others] + var[k])).sum(axis=1).argmin()]
            pairs.add((min(k, other), max(k, other)) if is_kin[k, other] else (other, k))
    gains = fit.problem.threads.map(lambda pair: weigh_merge(fit, *pair, model.makes_class), ordered := sorted(pairs))
    merges: list[tuple[int, int]] = []
    for gain, pair in sorted(zip(gains, ordered, strict=True)):
        if gain < 0 and not np.isin(pair, merges).any():
            merges.append(pair)
    if not (merges := merges[: max(count_new(fit) - model.fewest_new, 0)] if model.makes_class else merges):
        return None
    merged = model.settle(make_merges(fit, merges, TRIAL_SWEEPS))
    return merged if merged.score > fit.score else None
