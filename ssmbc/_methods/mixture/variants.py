"""The three values of ``model=``. Each starts a fit, settles it after a move, and names the classes of the best one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ssmbc._data.dependence import choose_representatives
from ssmbc._data.encoded import Encoded
from ssmbc._discovery.candidate import Candidate
from ssmbc._discovery.rule import Wanted
from ssmbc._methods.mixture.classes import (
    FoundClasses,
    confirm_rows,
    follow_labels,
    give_components,
    has_firm_edges,
    release,
)
from ssmbc._methods.mixture.model.adapt import choose_tails, choose_transformations
from ssmbc._methods.mixture.model.em import NEW, Fit, Problem, Rules, number_new_components, relevant_coordinates
from ssmbc._methods.mixture.model.transformation import plain_transformation, residualize
from ssmbc._methods.mixture.query.newcomers import discover_across
from ssmbc._methods.mixture.search.rounds import count_new, search
from ssmbc._methods.mixture.search.thesis import search_as_published
from ssmbc._numerics.moments import complete
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

ROUGH_TOL = 1e-3  # per row, for EM within the search: less settles each step further, and takes longer
SETTLED = 0.02  # of the rows: if more change their class under a new transformation, it is chosen again. Less suits few labels
MOST_TRANSFORMATIONS = (
    3  # in a row: more settle a start from few labels further, and cost time on tables of mixed classes
)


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
    makes_class: ClassVar[bool] = True
    sweeps: ClassVar[int] = 30  # after a move
    patience: ClassVar[int] = 1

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
        """The search. If the thesis's cannot reach a count that was asked for, the usual one follows."""
        plain = self._problem(ROUGH_TOL)
        shares = plain.labels.shares() if plain.labels.n_classes else np.ones((len(self.data), 1))
        owner = np.arange(plain.labels.n_classes) if plain.labels.n_classes else np.array([NEW])
        if self.settings.search == "thesis":
            problem, settings = self._problem(self.settings.tol), self.settings
            for fit in search_as_published(problem, shares, owner, settings.n_candidates, settings.max_iter, self):
                yield fit
            if count_new(fit) >= self.fewest_new:
                return
        fit = max(
            self.settings.threads.map(self.settle, self.starts(plain, shares, owner)), key=lambda start: start.score
        )
        yield fit
        yield from search(fit, self.data.standardized, self)

    def starts(self, plain: Problem, shares: Floats, owner: Ints) -> list[Fit]:
        """A component for each class, from its labeled rows, and from a discriminant's guesses for the others too."""
        fits, labeled = [plain.fit(plain.blank(owner), shares.copy(), 2)], shares.any(axis=1, keepdims=True)
        if len(owner) > 1 and not (labeled.all() and shares.max(axis=1).all()):
            guess = self.data.guess
            resp = np.where(labeled, shares * (guess + 1e-9), guess)
            resp /= resp.sum(axis=1, keepdims=True)
            fit = plain.fit(plain.blank(owner), resp.copy(), 1)
            fits.append(replace(fit, out=replace(fit.out, resp=resp), score=-np.inf))
        return fits

    def settle(self, fit: Fit) -> Fit:
        """The fit after some more sweeps."""
        return fit.problem.resume(fit.mixture, self.sweeps)

    def finish(self, fit: Fit) -> Fit:
        """The fit run to convergence."""
        problem = fit.problem.but(rules=replace(fit.problem.rules, tol=self.rules(self.settings.tol).tol))
        return problem.resume(fit.mixture, self.settings.max_iter)

    def name_classes(self, fit: Fit) -> FoundClasses:
        """The finished fit with its new classes."""
        finished = self.finish(fit)
        is_starved = count_new(finished) < min(self.fewest_new, count_new(fit))
        fit = number_new_components(replace(fit, converged=True) if is_starved else finished)
        new = np.flatnonzero(fit.mixture.owner <= NEW)
        candidates = [Candidate(np.flatnonzero(fit.component == k), np.nan, "bic", True) for k in new]
        return FoundClasses(fit, candidates, representatives=np.arange(len(self.data)))

    def _problem(self, tol: float) -> Problem:
        residuals = residualize(self.data, plain_transformation(self.data.columns))
        return Problem(residuals, self.data.labels, self.data.weight, self.rules(tol), self.settings.threads)


class Thesis(Diagonal):
    """3SMBC as published."""

    patience = 2  # a component mixes two normals on each column, so the first splits may gain nothing

    def rules(self, tol: float) -> Rules:
        """Its theta and lambda creep along a ridge long after the classes have settled, so it stops far sooner."""
        return replace(super().rules(min(100 * tol, max(tol, ROUGH_TOL))), thesis=True)

    def starts(self, plain: Problem, shares: Floats, owner: Ints) -> list[Fit]:
        """From the labeled rows alone."""
        return [plain.fit(plain.blank(owner), shares.copy(), 2)]


class Adaptive(Diagonal):
    """The diagonal model on a better scale, with a model of the labels and any number of components to a class.

    Its search never looks at where labels are lacking: that is left for the test of a new class."""

    is_robust, makes_class, sweeps, patience = True, False, 6, 0
    fewest_new, most_new = 0, np.iinfo(np.int32).max

    def rules(self, tol: float) -> Rules:
        """Having a label is evidence, and a label can be wrong."""
        return Rules(tol=tol, model_labels=self.data.labels.n_classes > 0, fewest_new=1)

    def settle(self, fit: Fit) -> Fit:
        """The better of the fit and its refit with the transforms, parents and tails that its posteriors suggest."""
        for _ in range(MOST_TRANSFORMATIONS):
            mixture, out = replace(fit.mixture, owner=follow_labels(fit), nu=choose_tails(fit)), fit.out
            classes = fit.mixture.owner[fit.component]
            for transformation in choose_transformations(self.data, out.resp, out.precision):
                problem = fit.problem.but(residuals=residualize(self.data, transformation))
                refit = problem.fit(mixture.copy(), out.resp.copy(), self.sweeps, out.precision)
                fit = max(fit, refit, key=lambda fit: fit.score)
                del problem, refit  # each transformation holds a copy of the table
            if np.mean(fit.mixture.owner[fit.component] != classes) <= SETTLED:
                break
        return fit

    def name_classes(self, fit: Fit) -> FoundClasses:
        """Ask the rule which groups are classes, and give those components of their own."""
        labels, (found, representatives) = self.data.labels, self._discover(fit)
        new_class = np.full(len(self.data), -1)
        for number, candidate in enumerate(one for one in found if one.accepted):
            new_class[candidate.rows] = number
        new_class[labels.code >= 0] = -1
        if new_class.max() < (0 if labels.n_classes else 1):
            return FoundClasses(self.finish(fit), found, representatives, labels)
        start = self.settle(give_components(fit, new_class, representatives))
        if not has_firm_edges(labels, new_class):
            free = release(start, fit.problem)
            if not labels.n_classes:
                fit = free = max(free, self._start_afresh(new_class), key=lambda one: one.score)
            if ((confirmed := confirm_rows(free, new_class)) != new_class).any() or fit is free:
                start = self.settle(give_components(fit, confirmed, representatives))
        new = np.flatnonzero(start.mixture.owner >= labels.n_classes).tolist()
        anchored = max([start, *search(start, self.data.standardized, self, only=new)], key=lambda step: step.score)
        anchored = self.finish(anchored)
        judged = replace(release(anchored, fit.problem, 0), n_iter=anchored.n_iter, converged=anchored.converged)
        return FoundClasses(judged, found, representatives, anchored.problem.labels)

    def _discover(self, fit: Fit) -> tuple[list[Candidate], Ints]:
        """The candidates, and the rows that spoke: one for each unit in each component, a labeled one if it can be."""
        labels, pieces = self.data.labels, fit.component
        representatives, place = choose_representatives(self.data.blocks.units, pieces, self.data.labeled)
        used = relevant_coordinates(self.data, fit)
        if (
            not labels.n_classes and fit.size == 1
        ):  # nothing ties a discrete column to another: its steps are no valleys
            used = used[used < len(self.data.columns.numeric)]
        z = complete(self.data.points(fit.problem.transformation.transform, used), pieces)
        spoken = z[representatives], labels.take(representatives).shares(), pieces[representatives]
        blocks = self.data.blocks.take(representatives)._replace(stands_for=np.bincount(place))
        found = discover_across(*spoken, self.settings.wanted, self.settings.threads, blocks)
        return [one._replace(rows=np.flatnonzero(np.isin(place, one.rows))) for one in found], representatives

    def _start_afresh(self, new_class: Ints) -> Fit:
        """A fit from the plain transformation. Without labels, the first transformation took the classes' own gaps for skew and tails."""
        plain, numbers = self._problem(ROUGH_TOL), np.arange(new_class.max() + 1)
        resp = (new_class[:, None] == numbers).astype(float)
        return self.settle(plain.fit(plain.blank(NEW - numbers), resp, Diagonal.sweeps))


VARIANTS: dict[str, type[Diagonal]] = {"auto": Adaptive, "diagonal": Diagonal, "thesis": Thesis}
