"""The greedy search over the number of components."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from ssmbc._data.numeric.linear import discriminant_posteriors, standardized
from ssmbc._methods.mixture.model.adapt import choose_parents, choose_tails, choose_transforms
from ssmbc._methods.mixture.model.em import NEW, THREADED_CELLS, Fit, Rules, Space
from ssmbc._methods.mixture.model.table import Sample
from ssmbc._methods.mixture.model.view import View
from ssmbc._methods.mixture.search.seeds import CutMemory, propose_seeds, worst_rows
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

Item = TypeVar("Item")

MOST_LEVELS = 100
PATIENCE = 2  # levels without a gain before the search stops
TRIAL_SWEEPS = 3
SHORTLIST = 4
FINALISTS = 2
LEAST_GAIN = 0.1
LARGE_SEED = 0.12  # of all rows
CLEAR_GAIN = 0.5  # per row, from the transforms


@dataclass(frozen=True)
class Settings:
    """What to fit and how far to search."""

    rules: Rules
    adaptive: bool  # whether transforms, parents and tails are fitted
    as_published: bool  # whether the search is the thesis's Algorithm 5.1
    max_iter: int
    n_candidates: int
    most_components: int
    most_new: int  # classes
    rows_per_weight: float  # in naming, weights count for no fewer rows than the table has, as a resample must
    threads: Threads
    tick: Callable[[], object]  # called after each step of the search


@dataclass
class Path:
    """The steps of a search."""

    steps: list[Fit] = field(default_factory=list)
    finished: bool = True  # False if the search ran into its bound


def best_of(fits: Sequence[Fit], count: int = 1) -> list[Fit]:
    """The highest-scoring fits, best first, without those that repeat an earlier score."""
    chosen: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: -fit.score):
        if len(chosen) < count and not (chosen and chosen[-1].score - fit.score < LEAST_GAIN):
            chosen.append(fit)
    return chosen


def give_component(fit: Fit, rows: Ints, owner: int, sweeps: int) -> Fit:
    """EM after moving ``rows`` to a component of their own, which starts with the switches of the one they leave."""
    components = np.append(np.arange(fit.size), fit.out.resp[rows].sum(axis=0).argmax())
    mixture = fit.space.blank(fit.mixture.owner[components]) if fit.space.rules.thesis else fit.mixture.take(components)
    mixture.owner[-1] = owner
    resp = np.zeros((len(fit.out.resp), fit.size + 1))
    resp[:, :-1] = fit.out.resp
    resp[rows] = 0
    resp[rows, -1] = 1
    return fit.space.fit(mixture, resp, sweeps, fit.out.precision)


class Search:
    """The moves of a search on one sample of rows."""

    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.sample, self.settings = sample, settings
        self.plain = self.space(sample.plain)

    def space(self, view: View) -> Space:
        """The sample under ``view``."""
        threads = self.settings.threads
        return Space(self.sample, self.sample.project(view, threads), self.settings.rules, threads)

    def each(self, move: Callable[[Item], Fit], items: Sequence[Item]) -> list[Fit]:
        """``move`` of each item. Threads take whole moves, unless the sweeps are big enough to spread themselves."""
        if self.plain.cells < THREADED_CELLS // 15 or (self.plain.cells > THREADED_CELLS and len(self.sample) > 2048):
            return [move(item) for item in items]
        return self.settings.threads.map(move, items)

    def run(self) -> Path:
        """Add components while that pays, then delete them while that pays."""
        path = Path([self.start()])
        self.grow(path, PATIENCE)
        self.prune(path)
        return path

    def run_thesis(self) -> Path:
        """The thesis's Algorithm 5.1: seed with the worst-fitting rows, restart every component, stop at no gain."""
        resp, owner = self._labeled_start()
        path = Path([self.settle(self.plain.fit(self.plain.blank(owner), resp.copy(), self.settings.max_iter))])
        while len(owner) < self.settings.most_components and len(rows := self._candidates(path.steps[-1], resp)):
            resp, owner = np.column_stack([resp, np.isin(np.arange(len(resp)), rows)]), np.append(owner, NEW)
            fit = self.settle(self.plain.fit(self.plain.blank(owner), resp.copy(), self.settings.max_iter))
            path.steps.append(fit)
            self.settings.tick()
            if fit.score <= path.steps[-2].score + LEAST_GAIN and self.is_complete(path.steps[-2]):
                break
            if len(path.steps) > MOST_LEVELS + self.settings.rules.fewest_new:
                path.finished = False
                break
        return path

    def is_complete(self, fit: Fit) -> bool:
        """Whether the fit has as many new components as were asked for."""
        return self._shortfall(fit) == 0

    def _shortfall(self, fit: Fit) -> int:
        """How many more new components are needed. One that is no row's best does not count."""
        wanted = self.settings.rules.fewest_new
        return wanted and max(
            wanted - len(np.setdiff1d(fit.out.resp.argmax(axis=1), np.flatnonzero(fit.mixture.owner >= 0))), 0
        )

    def best(self, path: Path) -> Fit:
        """The step to keep."""
        return best_of([fit for fit in path.steps if self.is_complete(fit)] or path.steps[-1:])[0]

    def start(self) -> Fit:
        """One component per known class: from the labeled rows and, if adaptive, from a linear discriminant."""
        resp, owner = self._labeled_start()
        if len(self.sample.labels.soft):  # settle the uncertain labels before the unlabeled rows have a say
            labeled = self.sample.labels.code >= 0
            alone = self.plain.under(self.plain.rules, weight=self.sample.weight * labeled)
            settled = alone.fit(alone.blank(owner), resp.copy(), self.settings.max_iter)
            resp = settled.out.resp @ np.eye(len(owner))[settled.mixture.owner] * labeled[:, None]
        fits = [self.plain.fit(self.plain.blank(owner), resp.copy(), self.settings.max_iter)]
        if self.settings.adaptive and len(owner) > 1:
            z = standardized(self.sample.points(self.sample.plain, slice(None)))
            resp = np.where(resp.any(axis=1, keepdims=True), resp, discriminant_posteriors(z, resp, 0.05))
            for space in self._adapted(self.plain, resp, np.ones(len(resp))):
                fits.append(space.fit(space.blank(owner), resp.copy(), self.settings.max_iter))
        return best_of(self.each(self.settle, fits))[0]

    def grow(self, path: Path, patience: int) -> None:
        """Extend the path by one component at a time."""
        current, misses, memory = self.best(path), 0, CutMemory()
        for _ in range(MOST_LEVELS + self.settings.rules.fewest_new):
            best = self.best(path)
            grown = self.add_component(current, memory) if current.size < self.settings.most_components else None
            if grown is None:
                return
            path.steps.append(current := grown)
            self.settings.tick()
            misses = 0 if current.score > best.score + LEAST_GAIN or not self.is_complete(best) else misses + 1
            if misses >= patience:
                return
        path.finished = False

    def prune(self, path: Path) -> None:
        """Extend the path by deleting components of its best step, or taking them from their class."""
        best, rules = self.best(path), self.settings.rules
        for _ in range(2 * best.size):
            owner, resp = best.mixture.owner, best.out.resp
            spare = (owner[:, None] == owner).sum(axis=1) > np.where(owner <= NEW, rules.fewest_new, 1)
            if best.size == 1 or not spare.any():
                return
            trials = self.each(partial(self._without, best), np.flatnonzero(spare).tolist())
            if rules.model_labels and rules.reassign and rules.allow_new:
                expected = best.mixture.rate[owner.clip(0)] * resp.sum(axis=0)
                scarce = spare & (owner >= 0) & ((self.sample.labels.code >= 0) @ resp < 0.5 * expected)
                trials += self.each(partial(self._disowned, best), np.flatnonzero(scarce).tolist())
            other = self.settle(best_of(trials)[0])
            if other.score <= best.score + LEAST_GAIN or not self.is_complete(other):
                return
            path.steps.append(best := other)
            self.settings.tick()

    def add_component(self, fit: Fit, memory: CutMemory) -> Fit | None:
        """The best fit found with one more component; None if no seed survives."""
        seeds = propose_seeds(fit, self.settings.n_candidates, memory.worth_cutting(fit))
        trials = self.each(lambda seed: self._seeded(fit, seed[1]), seeds)
        for (component, _), trial in zip(seeds, trials, strict=True):
            memory.record(component, trial.score - fit.score if trial.size > fit.size else -np.inf)
        most_missing = max(self._shortfall(fit) - 1, 0)

        def grown(fits: list[Fit]) -> list[Fit]:
            return [other for other in fits if other.size > fit.size and self._shortfall(other) <= most_missing]

        unsettled = trials = best_of(grown(trials), SHORTLIST)
        if self.settings.adaptive:  # a stale view would hide what a split gains
            trials = trials + best_of(grown(self._without_parents(fit, seeds)), FINALISTS)
            trials = best_of(self.each(partial(self._readapted, sweeps=TRIAL_SWEEPS), trials), SHORTLIST)
        for first in range(0, len(trials), FINALISTS):
            if finalists := grown(self.each(self.settle, trials[first : first + FINALISTS])):
                return best_of(finalists)[0]
        if self.is_complete(fit):
            return None
        # The data hold no further class, but one was asked for: stop EM before it starves the component.
        unsettled = unsettled or best_of(grown([self._seeded(fit, rows, 1) for _, rows in seeds]))
        return replace(unsettled[0], converged=True) if unsettled else None

    def _without_parents(self, fit: Fit, seeds: list[tuple[int, Ints]]) -> list[Fit]:
        """Trials of the large seeds on independent columns, since parents can explain a class away as correlation."""
        large = [rows for _, rows in seeds if len(rows) > LARGE_SEED * len(self.sample)]
        if not large or not len(fit.space.view.parent):
            return []
        loose = replace(fit, space=self.space(fit.space.view.without_parents()))
        return self.each(partial(self._seeded, loose), large)

    def _disowned(self, fit: Fit, component: int) -> Fit:
        owner = np.where(np.arange(fit.size) == component, NEW, fit.mixture.owner)
        return fit.space.resume(replace(fit.mixture, owner=owner), TRIAL_SWEEPS)

    def _without(self, fit: Fit, component: int) -> Fit:
        return fit.space.resume(fit.mixture.take(np.delete(np.arange(fit.size), component)), TRIAL_SWEEPS)

    def settle(self, fit: Fit) -> Fit:
        """Run EM to convergence, then refit the view and the tails while that gains."""
        if not fit.converged and fit.n_iter < self.settings.max_iter:
            fit = fit.space.resume(fit.mixture, self.settings.max_iter)
        for _ in range(3 if self.settings.adaptive else 0):
            adapted = self._readapted(fit, self.settings.max_iter)
            gain, fit = adapted.score - fit.score, adapted
            if gain < 1 + 1e-3 * len(self.sample):
                break
        return fit

    def _readapted(self, fit: Fit, sweeps: int) -> Fit:
        nu, out = choose_tails(fit), fit.out
        refits = [
            space.fit(replace(fit.mixture.copy(), nu=nu), out.resp.copy(), sweeps, out.precision)
            for space in self._adapted(fit.space, out.resp, out.precision)
            if space is not fit.space or nu != fit.mixture.nu
        ]
        return best_of([fit, *refits])[0]

    def _adapted(self, space: Space, resp: Floats, precision: Floats) -> list[Space]:
        """The views to try. A transform can bend a straight relation, so weak ones compete with none."""
        transformed, gain = choose_transforms(self.sample, resp, precision)
        views = [transformed, self.sample.plain] if 0 < gain < CLEAR_GAIN * len(resp) else [transformed]
        views = [choose_parents(self.sample, view, resp, precision) for view in views]
        return [next((old for old in (space, self.plain) if v.same_as(old.view)), None) or self.space(v) for v in views]

    def _seeded(self, fit: Fit, rows: Ints, sweeps: int = TRIAL_SWEEPS) -> Fit:
        """A few sweeps after giving ``rows`` a component: of their own class if they hold their share of labels."""
        old, labeled = fit.mixture, self.sample.labels.code[rows] >= 0
        source = fit.out.resp[rows].sum(axis=0).argmax()
        owner, rules = old.owner[source], self.settings.rules
        typical = owner != NEW and rules.model_labels and labeled.mean() > old.rate[owner] / 3
        if rules.allow_new and not (typical and self.is_complete(fit)):
            owner, rows = NEW, rows[~labeled]
        return give_component(fit, rows, owner, sweeps) if len(rows) > 1 else fit

    def _labeled_start(self) -> tuple[Floats, Ints]:
        labels = self.sample.labels
        if labels.n_classes == 0:
            return np.ones((len(self.sample), 1)), np.array([NEW])
        return labels.shares(), np.arange(labels.n_classes)

    def _candidates(self, fit: Fit, seeded: Floats) -> Ints:
        """The worst-fitting rows that no new component was seeded with."""
        taken = seeded[:, max(self.sample.labels.n_classes, 1) :].sum(axis=1) > 0
        worst = worst_rows(fit, self.settings.n_candidates + int(taken.sum()))
        return worst[~taken[worst]][: self.settings.n_candidates]
