"""The models that search. Each starts a fit, settles it after a move, and names the classes of the best one."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from operator import attrgetter
from typing import ClassVar

import numpy as np

from ssmbc._data.dataset import FEWEST_ROWS
from ssmbc._data.encoded import Encoded
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.rule import Wanted
from ssmbc._methods.mixture.classes import (
    FREE_SWEEPS,
    FoundClasses,
    are_held,
    confirm_rows,
    copy_components,
    give_components,
    has_firm_edges,
    without_pseudo_labels,
)
from ssmbc._methods.mixture.discovering import assign_groups
from ssmbc._methods.mixture.latent.search import FIRST_ROUNDS, ROUGH_GAIN, Effort, maximize_afresh
from ssmbc._methods.mixture.model.adapt import choose_owners, choose_tails, choose_transformations
from ssmbc._methods.mixture.model.em import (
    NEW,
    START_SWEEPS,
    Fit,
    Problem,
    Rules,
    number_new_components,
)
from ssmbc._methods.mixture.model.transformation import plain_transformation, residualize
from ssmbc._methods.mixture.search.moves import make_splits, weigh_split
from ssmbc._methods.mixture.search.resuming import resume_components
from ssmbc._methods.mixture.search.rounds import count_new, search
from ssmbc._methods.mixture.search.thesis import search_as_published
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

ROUGH_TOL = 1e-3  # per row, for EM within the search: less settles each step further, and takes longer
THESIS_SLACK = 100  # times the tolerance: that model's theta and lambda creep along a ridge after the classes settle
MOST_ROUNDS = 3  # of choosing a transformation: more settle a start from few labels further, and cost time
SETTLED = 0.02  # of the rows: if more change their class in such a round, another follows. Less suits few labels
COUNT_EFFORT = Effort(6, FIRST_ROUNDS, ROUGH_GAIN)  # for a forced count: fewer starts miss a class more often

by_score = attrgetter("score")


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters, checked, and what a fit runs on."""

    variant: type["Diagonal"]
    search: str
    wanted: Wanted
    max_iter: int
    tol: float
    n_candidates: int
    families: Mapping[int, str]
    threads: Threads
    tick: Callable[[], object]  # called after each step of the search
    rng: np.random.Generator  # for the sample of a long table


@dataclass(frozen=True)
class Diagonal:
    """One normal component for each class, on independent columns. Any component that the BIC wants is a class."""

    data: Encoded
    settings: Settings

    is_robust: ClassVar[bool] = False  # whether it takes gaps and every family, and sees through copies
    makes_class: ClassVar[bool] = True  # whether a further component is a new class
    sweeps: ClassVar[int] = 30  # after a move
    patience: ClassVar[int] = 1  # rounds of splits that may go on without a gain

    @property
    def fewest_new(self) -> int:
        """The fewest components without a known class."""
        return self.settings.wanted.fewest

    @property
    def most_new(self) -> int:
        """And the most."""
        return self.settings.wanted.most

    def tick(self) -> None:
        """Count a step of the search."""
        self.settings.tick()

    def rules(self, tol: float) -> Rules:
        """What the M-step may do."""
        return Rules(tol=tol, fewest_new=self.fewest_new)

    def steps(self) -> Iterator[Fit]:
        """Each step of the search. If the thesis's cannot reach a count that was asked for, the usual one follows."""
        settings, n_known = self.settings, self.data.labels.n_classes
        owner = np.arange(n_known) if n_known else np.array([NEW])
        shares = self.data.labels.shares() if n_known else np.ones((len(self.data), 1))
        if settings.search == "thesis":
            problem = self._plain_problem(settings.tol)
            for fit in search_as_published(problem, shares, owner, settings.n_candidates, settings.max_iter, self):
                yield fit
            if count_new(fit) >= self.fewest_new:
                return
        starts = self.starts(self._plain_problem(ROUGH_TOL), shares, owner)
        fit = max(settings.threads.map(self.settle, starts), key=by_score)
        yield fit
        yield from search(fit, self.data.standardized, self)

    def starts(self, plain: Problem, shares: Floats, owner: Ints) -> list[Fit]:
        """A component for each class, from its labeled rows; and again from a discriminant's guesses for all rows."""
        from_labels = plain.fit(plain.blank(owner), shares.copy(), START_SWEEPS)
        if len(owner) == 1 or self.data.labeled.all():
            return [from_labels]
        resp = np.where(self.data.labeled[:, None], shares * (self.data.guess + 1e-9), self.data.guess)
        resp /= resp.sum(axis=1, keepdims=True)
        return [from_labels, _start_from(plain, owner, resp)]

    def settle(self, fit: Fit) -> Fit:
        """The fit after some more sweeps."""
        return fit.problem.resume(fit.mixture, self.sweeps)

    def finish(self, fit: Fit) -> Fit:
        """The fit run to convergence."""
        problem = fit.problem.but(rules=replace(fit.problem.rules, tol=self.rules(self.settings.tol).tol))
        return problem.resume(fit.mixture, self.settings.max_iter)

    def name_classes(self, fit: Fit) -> FoundClasses:
        """The finished fit with its new classes. It stays unfinished if EM would starve one that was asked for."""
        finished = self.finish(fit)
        is_starved = count_new(finished) < min(self.fewest_new, count_new(fit))
        fit = number_new_components(replace(fit, converged=True) if is_starved else finished)
        new = np.flatnonzero(fit.mixture.owner <= NEW)
        candidates = [Candidate(np.flatnonzero(fit.component == k), np.nan, "bic", True) for k in new]
        return FoundClasses(fit, candidates, representatives=np.arange(len(self.data)))

    def _plain_problem(self, tol: float) -> Problem:
        """The rows with no transform and no regression."""
        residuals = residualize(self.data, plain_transformation(self.data.columns))
        return Problem(residuals, self.data.labels, self.data.weight, self.rules(tol), self.settings.threads)


class Thesis(Diagonal):
    """3SMBC as published."""

    patience = 2  # a component mixes two normals on each column, so the first splits may gain nothing

    def rules(self, tol: float) -> Rules:
        """It stops sooner, but no sooner than a step of the search."""
        return Rules(thesis=True, tol=min(THESIS_SLACK * tol, max(tol, ROUGH_TOL)), fewest_new=self.fewest_new)

    def starts(self, plain: Problem, shares: Floats, owner: Ints) -> list[Fit]:
        """From the labeled rows alone."""
        return [plain.fit(plain.blank(owner), shares.copy(), START_SWEEPS)]


class Adaptive(Diagonal):
    """The diagonal model on a better scale, with a model of the labels and any number of components to a class.

    Its search never looks at where labels are lacking: that is left for the test of a new class."""

    is_robust = True
    makes_class = False
    sweeps = 6
    patience = 0
    fewest_new = 0  # its components are no classes, so the rule sees to the bounds on those
    most_new = sys.maxsize

    def rules(self, tol: float) -> Rules:
        """Having a label is evidence, and a label can be wrong."""
        return Rules(tol=tol, model_labels=self.data.labels.n_classes > 0, fewest_new=1)

    def steps(self) -> Iterator[Fit]:
        """An earlier fit's components need no search. Only those of a class that it lacked are tried for a split."""
        if self.data.components is None or not self.data.labels.n_classes:
            yield from super().steps()
        else:
            owner, resp = resume_components(self.data, self.data.components)
            fit = self.settle(_start_from(self._plain_problem(ROUGH_TOL), owner, resp))
            yield fit
            added = np.isin(fit.mixture.owner, owner[len(np.unique(self.data.components)) :])
            if added.any():
                yield from search(fit, self.data.standardized, self, np.flatnonzero(added).tolist())

    def starts(self, plain: Problem, shares: Floats, owner: Ints) -> list[Fit]:
        """With no labels, two components are a start too: the transform that suits one can hide the second."""
        starts = super().starts(plain, shares, owner)
        split = None if self.data.labels.n_classes else weigh_split(starts[0], self.data.standardized, False, 0)
        if split is None or split.gain <= 0:
            return starts
        return [*starts, plain.resume(make_splits(starts[0], [split], False).mixture, Diagonal.sweeps)]

    def settle(self, fit: Fit) -> Fit:
        """The better of the fit and its refit with the transforms, parents and tails that its posteriors suggest."""
        for _ in range(MOST_ROUNDS):
            mixture, out = replace(fit.mixture, owner=choose_owners(fit), nu=choose_tails(fit)), fit.out
            classes = fit.mixture.owner[fit.component]
            for transformation in choose_transformations(self.data, out.resp, out.precision):
                problem = fit.problem.but(residuals=residualize(self.data, transformation))
                fit = max(fit, problem.fit(mixture.copy(), out.resp.copy(), self.sweeps, out.precision), key=by_score)
                del problem  # it holds a copy of the table
            if np.mean(fit.mixture.owner[fit.component] != classes) <= SETTLED:
                break
        return fit

    def name_classes(self, fit: Fit) -> FoundClasses:
        """Ask the rule which groups are classes, and give those components of their own."""
        data = self.data
        (candidates, is_random), representatives, classes = assign_groups(data, fit, self.settings.wanted)
        if not data.labels.n_classes:
            if classes.max() < 1:  # the whole table is one class
                return FoundClasses(self.finish(fit), candidates, representatives, labels_are_random=is_random)
            free, kept = self._fit_freely(fit, classes, candidates)
            if any(one.ground == "asked" for one in kept):
                free, kept = self._meet_count(free, kept)
            return FoundClasses(free, kept, representatives, labels_are_random=is_random)
        if classes.max() < 0:
            return FoundClasses(self.finish(fit), candidates, representatives, data.labels, is_random)

        pinned = self._pin_classes(fit, classes, representatives)
        new_components = np.flatnonzero(np.isin(pinned.mixture.owner, classes)).tolist()
        pinned = self.finish(max([pinned, *search(pinned, data.standardized, self, new_components)], key=by_score))

        # The parameters are those under the pseudo-labels, but the likelihood counts only the true ones.
        scored = without_pseudo_labels(pinned, fit.problem, sweeps=0)
        scored = replace(scored, n_iter=pinned.n_iter, converged=pinned.converged)
        return FoundClasses(scored, candidates, representatives, pinned.problem.labels, is_random)

    def _pin_classes(self, fit: Fit, classes: Ints, representatives: Ints) -> Fit:
        """A fit that pseudo-labels hold to the new classes, once a few sweeps without them have corrected the edges."""
        pinned = self.settle(give_components(fit, classes, representatives))
        if has_firm_edges(self.data.labels, classes):
            return pinned
        free = without_pseudo_labels(pinned, fit.problem, FREE_SWEEPS)
        confirmed = confirm_rows(free, classes)
        if (confirmed == classes).all():
            return pinned
        return self.settle(give_components(fit, confirmed, representatives))

    def _fit_freely(self, fit: Fit, classes: Ints, candidates: list[Candidate]) -> tuple[Fit, list[Candidate]]:
        """The mixture that EM reaches from the rule's ``classes`` with no label to hold them, and their candidates.

        It starts from the fit's components, and again from the plain scale, since the fit may have taken the gaps
        between classes for skew and tails. A class that EM gives up is none. If it was asked for, EM stops early."""
        codes, fewest = np.arange(classes.max() + 1), self.settings.wanted.fewest
        plain, resp = self._plain_problem(ROUGH_TOL), (classes[:, None] == codes).astype(float)
        first_step = plain.fit(plain.blank(NEW - codes), resp, 1)
        copied = fit.problem.fit(*copy_components(fit, classes), START_SWEEPS, fit.out.precision)
        starts = [self.settle(start) for start in (plain.resume(first_step.mixture, Diagonal.sweeps), copied)]
        best = max(starts, key=by_score)
        refined = search(best, self.data.standardized, self, list(range(best.size)))
        finished = self.finish(max([best, *refined], key=by_score))

        is_held = are_held(finished, classes)
        if is_held.all():
            return finished, candidates
        if is_held.sum() < fewest:
            best = max([*starts, first_step], key=lambda start: (are_held(start, classes).sum(), start.score))
            return replace(best, converged=True), candidates
        if is_held.sum() <= 1:
            return self.finish(fit), [Candidate(np.arange(len(classes)), np.nan, "whole", accepted=True)]
        kept = [*compress(candidates, is_held), *candidates[len(codes) :]]
        return self._fit_freely(fit, np.append(np.where(is_held, is_held.cumsum() - 1, -1), -1)[classes], kept)

    def _meet_count(self, fit: Fit, candidates: list[Candidate]) -> tuple[Fit, list[Candidate]]:
        """The better of this fit and one with a component for each class. Where no test has chosen, the BIC does."""
        count = sum(one.accepted for one in candidates)
        plain = self._plain_problem(ROUGH_TOL)
        resp = maximize_afresh(plain, count, COUNT_EFFORT, np.random.default_rng(0)).out.resp
        rival = self.finish(self.settle(plain.fit(plain.blank(NEW - np.arange(count)), resp, Diagonal.sweeps)))
        sizes = np.bincount(rival.component)
        if rival.score <= fit.score or np.sum(sizes >= FEWEST_ROWS) < count:
            return fit, candidates
        return rival, [Candidate(np.flatnonzero(rival.component == k), np.nan, "asked", True) for k in range(count)]


def _start_from(plain: Problem, owner: Ints, resp: Floats) -> Fit:
    """A fit that keeps ``resp`` as its posteriors, so that they choose the transformation. Any refit beats it."""
    fit = plain.fit(plain.blank(owner), resp.copy(), 1)
    return replace(fit, out=replace(fit.out, resp=resp), score=-np.inf)
