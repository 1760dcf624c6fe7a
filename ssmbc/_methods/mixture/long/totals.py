"""A pass over a long table: what the fit says of each row, and what that adds up to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ssmbc._data.numeric.columns import Survey, encode
from ssmbc._describe.sums import Members, Sums, effects, in_user_units, sum_classes
from ssmbc._methods.mixture.evidence import chance_unlabeled
from ssmbc._methods.mixture.long.held import HeldFit
from ssmbc._methods.mixture.long.rare import WORST_ROWS
from ssmbc._methods.mixture.long.scout import Extent, Scout, Sighting
from ssmbc._methods.mixture.model.em import Problem, Rules
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.search.path import record_step
from ssmbc._runtime.threads import Threads
from ssmbc._stream.table import Rows, Top
from ssmbc._typing import Bools, Floats, Ints

ROUNDING = 1e-3  # more than the odds of a row differ from one sweep to another


class Said(NamedTuple):
    """What a fit says of some rows of its own table. The fields are those of ``Outcome``."""

    posterior: Floats
    questioned: Floats
    outliers: Bools
    candidate_of: Ints


class Totals(NamedTuple):
    """What some rows add up to."""

    weight: float
    loglik: float
    entropy: float
    n_outliers: int
    n_missing: Ints  # per column
    sizes: Ints  # per class
    n_labeled: Floats  # per known class
    members: Ints  # 2 x candidates: rows, and labeled rows
    sums: Sums
    worst: Top

    def add(self, other: "Totals") -> "Totals":
        """The totals of both."""
        plain: dict[str, Any] = {name: getattr(self, name) + getattr(other, name) for name in self._fields[:-2]}
        return Totals(**plain, sums=Sums(*map(np.add, self.sums, other.sums)), worst=self.worst.merge(other.worst))


@dataclass(frozen=True)
class Judge:
    """All that is needed to speak of a chunk. It holds no row."""

    model: Model
    scout: Scout
    leads: list[Extent]  # each takes the rows that no class or earlier lead has
    survey: Survey
    rules: Rules

    @classmethod
    def of(cls, fit: HeldFit, held: Rows, n_rows: int) -> "Judge":
        """For a table of ``n_rows``. Each lead is drawn to take as many of the searched rows as it was found with."""
        model, member = fit.outcome.model, fit.outcome.candidate_of[fit.searched]
        scout, leads, n_new = Scout.of(model, len(member)), [], len(fit.outcome.evidence.size)
        seen, is_free = scout.look(held.take(fit.searched)), (member < 0) | (member >= n_new)
        for lead in range(n_new, len(fit.outcome.candidates.size)):
            odds = seen.odds(bump := seen.bump(rows := np.flatnonzero(member == lead), has_own_spread=True))[0]
            leads.append(Extent(bump, bar := np.sort(odds[is_free])[-len(rows)] - ROUNDING))
            is_free &= odds < bar
        n_distinct = round(model.n_rows * n_rows / len(held))
        return cls(replace(model, n_rows=n_distinct), scout, leads, fit.survey, fit.rules)

    def look(self, rows: Rows) -> tuple[Sighting, Sighting]:
        """The rows under the scout, and under the whole model, for which wild values are missing."""
        seen = self.scout.look(rows)
        if seen.sample.scaled.wild.any():
            return seen, Sighting(*self.model._expect(seen.sample.X))
        if seen.fit.size < len(self.model.class_of):
            return seen, seen._replace(fit=seen.fit.problem.resume(self.model.mixture, 0))
        return seen, seen

    def say(self, rows: Rows, looks: tuple[Sighting, Sighting] | None = None) -> Said:
        """As for the rows of a table that is held whole."""
        seen, whole = looks or self.look(rows)
        (posterior, outliers, _), labeled = self.model.weigh(*whole), rows.labeled
        questioned = self.model.question(posterior[labeled], rows.labels.take(np.flatnonzero(labeled)).shares())
        self.model.condition(posterior, rows.labels)
        return Said(posterior, questioned, outliers, self.name_candidates(posterior.argmax(axis=1), seen))

    def name_candidates(self, classes: Ints, seen: Sighting) -> Ints:
        """Each row's position among the new classes and then the leads, or -1."""
        n_known = len(self.model.label_rate)
        member = np.maximum(classes - n_known, -1)
        odds = seen.odds(*(lead.bump for lead in self.leads)) if self.leads else np.empty(0)
        for number, (own, lead) in enumerate(zip(odds, self.leads, strict=True), self.model.n_classes - n_known):
            member[(member < 0) & (own >= lead.bar)] = number
        return member

    def count_members(self, member: Ints, labeled: Bools) -> Ints:
        """The rows of each candidate, and its labeled rows."""
        count = self.model.n_classes - len(self.model.label_rate) + len(self.leads)
        return np.array([np.bincount(rows + 1, minlength=count + 1)[1:] for rows in (member, member[labeled])])

    def add_up(self, rows: Rows, keep: Callable[[Rows, Said], None] | None = None) -> Totals:
        """The totals of a chunk. What is said of its rows goes to ``keep``, if that is given."""
        seen, whole = looks = self.look(rows)
        said = self.say(rows, looks)
        if keep is not None:
            keep(rows, said)
        X, classes = seen.sample.X, said.posterior.argmax(axis=1)
        members = Members(said.posterior, classes, rows.weight)
        return Totals(
            rows.weight.sum(),
            *self._score(rows, whole.fit.problem),
            int(said.outliers.sum()),
            np.isnan(X).sum(axis=0) if np.isnan(X.min()) else np.zeros(X.shape[1], dtype=np.int64),
            np.bincount(classes, minlength=self.model.n_classes),
            rows.labels.totals(),
            self.count_members(said.candidate_of, rows.labeled),
            sum_classes(X, members, self.survey, encode(self.survey), None, Threads()),
            Top.of(rows, seen.misfit(), WORST_ROWS),
        )

    def restate(self, outcome: Outcome, totals: Totals) -> Outcome:
        """The outcome of the held rows, with the sizes, moments and likelihood of the whole table."""
        n_rows, last = self.model.n_rows, next(step for step in outcome.path if step.selected)
        scale = n_rows / totals.weight
        loglik, penalty = scale * totals.loglik, last.bic + 2 * last.loglik + last.df * np.log(n_rows / last.nobs)
        bic = penalty - 2 * loglik
        whole = last._replace(loglik=loglik, bic=bic, icl=bic + 2 * scale * totals.entropy, nobs=n_rows)
        path = [whole if step.selected else step for step in outcome.path]
        sums = Sums(*(scale * part for part in totals.sums))
        mean, sd = in_user_units(sums.tame, self.survey)
        profile = replace(outcome.profile, mean=mean, sd=sd, effect=effects(sums, encode(self.survey)))
        distinct = n_rows / totals.sizes.sum()
        chance = chance_unlabeled(distinct * totals.sizes, distinct * totals.n_labeled, outcome.evidence.nearest)
        outcome = replace(outcome, model=self.model, path=path, profile=profile)
        return with_members(replace(outcome, evidence=outcome.evidence._replace(p_unlabeled=chance)), totals.members)

    def _score(self, rows: Rows, blind: Problem) -> tuple[float, float]:
        """The log-likelihood of a chunk with its labels, and the entropy of its classes."""
        if not rows.weight.any():
            return 0.0, 0.0
        problem = blind.but(labels=rows.labels, weight=rows.weight, rules=self.rules)
        step = record_step(problem.resume(self.model.mixture, 0))
        return step.loglik, (step.icl - step.bic) / 2


def with_members(outcome: Outcome, members: Ints) -> Outcome:
    """The outcome with these counts of each candidate's rows and labeled rows."""
    evidence = outcome.evidence._replace(size=members[0, : len(outcome.evidence.size)])
    return replace(
        outcome, evidence=evidence, candidates=outcome.candidates._replace(size=members[0], n_labeled=members[1])
    )
