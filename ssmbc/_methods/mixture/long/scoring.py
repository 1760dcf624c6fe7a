"""A pass over a long table: the classes of each chunk's rows, and what they add up to."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.dataset import is_informed
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey, encode
from ssmbc._describe.sums import Members, Sums, effects, in_user_units, sum_classes
from ssmbc._methods.mixture.evidence import chance_unlabeled
from ssmbc._methods.mixture.long.extend import HeldFit
from ssmbc._methods.mixture.long.null_model import CandidateRegion, NullFit, NullModel
from ssmbc._methods.mixture.long.rare import WORST_ROWS
from ssmbc._methods.mixture.model.em import Fit, Problem, Rules
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.search.path import Step, record_step
from ssmbc._runtime.threads import Threads
from ssmbc._stream.table import TableRows, TopRows
from ssmbc._typing import Bools, Floats, Ints

ROUNDING = 1e-3  # more than a row's log density ratio differs from one sweep to another


class RowResults(NamedTuple):
    """The fields of an ``Outcome`` that a pass gives for the rows of the fitted table."""

    posterior: Floats
    questioned: Floats
    outliers: Bools
    candidate_of: Ints

    def compact(self) -> "RowResults":
        """Return the same in half the room or less, with probabilities in single precision."""
        dtypes = (np.float32, np.float32, bool, np.int16)
        return RowResults._make(values.astype(dtype) for values, dtype in zip(self, dtypes, strict=True))


class Totals(NamedTuple):
    """What some rows add up to."""

    weight: float
    loglik: float
    entropy: float
    posterior_entropy: float  # Shannon's, weighted, where the ICL's has only each row's top probability
    informed_weight: float  # of the rows that count for it: those with a value or a label
    n_unlabeled: int
    expected_right: float  # of those: the sum of their top probabilities
    n_outliers: int
    n_missing: Ints  # per column
    sizes: Ints  # per class
    n_labeled: Floats  # per known class
    members: Ints  # 2 x candidates: rows, and labeled rows
    sums: Sums
    worst: TopRows

    def add(self, other: "Totals") -> "Totals":
        """Return the totals of both."""
        numbers = {name: getattr(self, name) + getattr(other, name) for name in self._fields[:-2]}
        sums = Sums._make(map(np.add, self.sums, other.sums))
        return Totals(**numbers, sums=sums, worst=self.worst.merge(other.worst))


@dataclass(frozen=True)
class ChunkScorer:
    """All that is needed to classify a chunk of the fitted table, and to add it up. It holds no row."""

    model: Model
    null_model: NullModel
    leads: list[CandidateRegion]  # each takes the rows that no new class or earlier lead has
    survey: Survey
    rules: Rules

    @classmethod
    def of(cls, fit: HeldFit, held: TableRows, n_rows: int) -> "ChunkScorer":
        """Return the scorer for a table of ``n_rows``. A lead's region has as many searched rows as the lead had."""
        model, n_new = fit.outcome.model, len(fit.outcome.evidence.size)
        null_model = NullModel.of(model, len(fit.searched))
        null = null_model.evaluate(held.take(fit.searched))
        candidate_of = fit.outcome.candidate_of[fit.searched]
        is_free = (candidate_of < 0) | (candidate_of >= n_new)
        leads = []
        for lead in range(n_new, len(fit.outcome.candidates.size)):
            rows = np.flatnonzero(candidate_of == lead)
            component = null.component_of(rows)
            log_ratio = null.log_ratio(component)[0]
            threshold = np.sort(log_ratio[is_free])[-len(rows)] - ROUNDING
            leads.append(CandidateRegion(component, threshold))
            is_free &= log_ratio < threshold
        n_distinct = round(model.n_rows * n_rows / len(held))
        return cls(replace(model, n_rows=n_distinct), null_model, leads, fit.survey, fit.rules)

    def classify(self, rows: TableRows) -> RowResults:
        """Return the classes of some rows of the table, given their labels."""
        null = self.null_model.evaluate(rows)
        return self._classify(rows, null, *self._expect(null))

    def score(self, rows: TableRows) -> tuple[Totals, RowResults]:
        """Return what a chunk adds up to, and the classes of its rows."""
        null = self.null_model.evaluate(rows)
        sample, fit = self._expect(null)
        results = self._classify(rows, null, sample, fit)
        X, classes = sample.X, results.posterior.argmax(axis=1)
        loglik, entropy = self._loglik_and_entropy(rows, fit.problem)
        members = Members(results.posterior, classes, rows.weight)
        has_gap = np.isnan(X.min())
        informed = rows.weight * is_informed(X, rows.labeled) if has_gap else rows.weight
        totals = Totals(
            weight=rows.weight.sum(),
            loglik=loglik,
            entropy=entropy,
            posterior_entropy=-np.einsum("i,ik,ik", informed, results.posterior, np.log(results.posterior + 1e-300)),
            informed_weight=informed.sum(),
            n_unlabeled=int(np.count_nonzero(~rows.labeled)),
            expected_right=results.posterior.max(axis=1)[~rows.labeled].sum(),
            n_outliers=int(results.outliers.sum()),
            n_missing=np.isnan(X).sum(axis=0) if has_gap else np.zeros(X.shape[1], dtype=np.int64),
            sizes=np.bincount(classes, minlength=self.model.n_classes),
            n_labeled=rows.labels.totals(),
            members=self.count_members(results.candidate_of, rows.labeled),
            sums=sum_classes(X, members, self.survey, encode(self.survey), None, Threads()),
            worst=TopRows.of(rows, null.outlier_score(), WORST_ROWS),
        )
        return totals, results.compact()

    def find_leads(self, null: NullFit) -> Ints:
        """Return the first lead whose region has each row, or -1."""
        if not self.leads:
            return np.full(len(null.sample), -1)
        log_ratio = null.log_ratio(*(lead.component for lead in self.leads))
        is_inside = log_ratio >= [[lead.threshold] for lead in self.leads]
        return np.where(is_inside.any(axis=0), is_inside.argmax(axis=0), -1)

    def name_candidates(self, posterior: Floats, lead_of: Ints) -> Ints:
        """Return each row's position among the new classes and then the leads, or -1."""
        new_class = posterior.argmax(axis=1) - self.model.n_known
        return np.select([new_class >= 0, lead_of >= 0], [new_class, self._n_new + lead_of], -1)

    def count_members(self, candidate_of: Ints, labeled: Bools) -> Ints:
        """Return the rows of each candidate, and its labeled rows."""
        n_codes = 1 + self._n_new + len(self.leads)
        codes = candidate_of + 1
        return np.array([np.bincount(rows, minlength=n_codes)[1:] for rows in (codes, codes[labeled])])

    def restate(self, outcome: Outcome, totals: Totals) -> Outcome:
        """Return the outcome of the held rows with the sizes, moments and likelihood of the whole table."""
        n_rows = self.model.n_rows
        scale = n_rows / totals.weight  # the weights are to add up to the distinct rows
        path = [_restate_step(step, totals, n_rows) if step.selected else step for step in outcome.path]

        sums = Sums._make(scale * part for part in totals.sums)
        mean, sd = in_user_units(sums.tame, self.survey)
        profile = replace(outcome.profile, mean=mean, sd=sd, effect=effects(sums, encode(self.survey)))

        distinct = n_rows / totals.sizes.sum()
        chance = chance_unlabeled(distinct * totals.sizes, distinct * totals.n_labeled, outcome.evidence.nearest)
        evidence = outcome.evidence._replace(p_unlabeled=chance)
        outcome = replace(outcome, model=self.model, path=path, profile=profile, evidence=evidence)
        return with_members(outcome, totals.members)

    @property
    def _n_new(self) -> int:
        return self.model.n_classes - self.model.n_known

    def _expect(self, null: NullFit) -> tuple[Encoded, Fit]:
        """Return the E-step of the whole model, for which wild values are missing. It repeats no work of ``null``."""
        if null.sample.scaled.wild.any():
            return self.model._expect(null.sample.X)
        if null.fit.size < len(self.model.class_of):
            return null.sample, null.fit.problem.resume(self.model.mixture, 0)
        return null

    def _classify(self, rows: TableRows, null: NullFit, sample: Encoded, fit: Fit) -> RowResults:
        posterior, outliers, _ = self.model.predict(sample, fit)
        questioned = self.model.question(posterior[rows.labeled], rows.labels.take(rows.labeled).shares())
        self.model.condition(posterior, rows.labels)
        return RowResults(posterior, questioned, outliers, self.name_candidates(posterior, self.find_leads(null)))

    def _loglik_and_entropy(self, rows: TableRows, unlabeled: Problem) -> tuple[float, float]:
        """Return the log-likelihood of a chunk with its labels, and the entropy that the ICL adds for it."""
        if not rows.weight.any():
            return 0.0, 0.0
        problem = unlabeled.but(labels=rows.labels, weight=rows.weight, rules=self.rules)
        step = record_step(problem.resume(self.model.mixture, 0))
        return step.loglik, (step.icl - step.bic) / 2


def _restate_step(step: Step, totals: Totals, n_rows: int) -> Step:
    """Return a step for all ``n_rows``. In BIC = penalty - 2 loglik, each parameter now costs the log of those."""
    scale = n_rows / totals.weight
    loglik = scale * totals.loglik
    penalty = step.bic + 2 * step.loglik + step.df * np.log(n_rows / step.nobs)
    bic = penalty - 2 * loglik
    return step._replace(loglik=loglik, bic=bic, icl=bic + 2 * scale * totals.entropy, nobs=n_rows)


def with_members(outcome: Outcome, members: Ints) -> Outcome:
    """Return the outcome with these counts of each candidate's rows and labeled rows."""
    size, n_labeled = members
    evidence = outcome.evidence._replace(size=size[: len(outcome.evidence.size)])
    return replace(outcome, evidence=evidence, candidates=outcome.candidates._replace(size=size, n_labeled=n_labeled))
