"""The mixture without any rare class: how badly a row fits it, and how much better the row fits a further component."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ssmbc._data.encoded import Encoded
from ssmbc._describe.misfit import UNKNOWN_CHANCE
from ssmbc._methods.mixture.model.em import NEW, Fit, Mixture, Rules
from ssmbc._methods.mixture.model.fitted import Model, main_components, squared_distance
from ssmbc._numerics.moments import column_moments
from ssmbc._numerics.outliers import outlier_score
from ssmbc._stream.table import TableRows
from ssmbc._typing import Floats, Ints

COMMON_ROWS = 30  # of the searched ones: a smaller component may have formed on a rare class, and would hide it
PRIOR_ROWS = 10  # the weight of the host's variances in a lead's: with less, a small lead fits its own rows alone
NEGLIGIBLE = 1e-30  # a sweep does not resolve a smaller posterior


class CandidateRegion(NamedTuple):
    """The rows whose log density ratio for a ``component``, against the null model, reaches the ``threshold``."""

    component: Mixture
    threshold: float


class NullFit(NamedTuple):
    """Some rows after an E-step of the null model, which looks at no label."""

    sample: Encoded
    fit: Fit

    def outlier_score(self) -> Floats:
        """Return each row's outlier score. Unusual levels add to the distance here, since they too may mark a class."""
        distance = squared_distance(self.fit) + _level_deviance(self.fit)
        n_observed = self.fit.problem.residuals.count_observed()
        return outlier_score(distance, n_observed, UNKNOWN_CHANCE, self.fit.mixture.nu)

    def log_ratio(self, *components: Mixture) -> Floats:
        """Return components x rows: the log of each one's density over the model's; -inf if another is far likelier."""
        out = self.fit.problem.but(rules=Rules()).resume(_join(components), 0).out
        posterior = out.resp.T
        log_ratio = np.full(posterior.shape, -np.inf)
        np.log(posterior * len(components), where=posterior > NEGLIGIBLE, out=log_ratio)  # their weights are equal
        return log_ratio + (out.density - self.fit.out.density)

    def component_at(self, rows: Ints) -> Mixture:
        """Return a component at the median of these rows, with the variances of the one that holds most of them."""
        mixture, host = self.fit.mixture, self._host(rows)
        x = self.fit.problem.x[rows]
        median = np.median(np.where(np.isnan(x), column_moments(x)[0], x), axis=0)
        center = np.where(np.isnan(x).all(axis=0), mixture.mean[0, host], median)
        return replace(self._estimate(rows), mean=center[None, None], var=mixture.var[:1, [host]].copy())

    def component_of(self, rows: Ints) -> Mixture:
        """Return the component that fits these rows, with variances shrunk toward those of the one that holds them."""
        own, host_var = self._estimate(rows), self.fit.mixture.var[0, self._host(rows)]
        return replace(own, var=(len(rows) * own.var + PRIOR_ROWS * host_var) / (len(rows) + PRIOR_ROWS))

    def points(self, rows: Ints) -> Floats:
        """Return these rows on every coordinate, with the model's transforms."""
        sample = self.sample.take(rows)
        return sample.points(self.fit.problem.transformation.transform, sample.coordinates())

    def _host(self, rows: Ints) -> int:
        return int(np.bincount(self.fit.component[rows]).argmax())

    def _estimate(self, rows: Ints) -> Mixture:
        """Return the M-step of one component on these rows, with the model's tails."""
        local = self.fit.problem.take(rows, rules=Rules())
        component = local.fit(local.blank(np.array([NEW])), np.ones((len(rows), 1)), 1).mixture
        return replace(component, nu=self.fit.mixture.nu)


@dataclass(frozen=True)
class NullModel:
    """A model less the components that may have formed on a few rows of a rare class."""

    model: Model

    @classmethod
    def of(cls, model: Model, n_searched: int) -> "NullModel":
        """Return the model with each class's main component, and those that many of the searched rows speak for."""
        weight = model.mixture.weight
        is_kept = model.core & (weight * n_searched >= COMMON_ROWS)
        is_kept[main_components(weight, model.class_of)] = True
        return cls(replace(model.take(np.flatnonzero(is_kept)), ensemble=None, factors=None))

    def evaluate(self, rows: TableRows) -> NullFit:
        """Return the E-step of these rows. Wild values count as they are, since a class may lie that far out."""
        X = self.model.adjusted(rows.X, rows.covariates, rows.labeled)
        return NullFit(*self.model._expect(X, keep_wild=True))


def add_components(fit: Fit, members: list[Ints], weight: Floats) -> Fit:
    """Return the fit with a new class of one component for each set of ``members``, after a single sweep."""
    hosts = [fit.component[rows[0]] for rows in members]
    mixture = fit.mixture.take(np.append(np.arange(fit.size), hosts))
    last_owner = min(fit.mixture.owner.min(), 0)  # new classes count down from -1
    mixture.owner[fit.size :] = last_owner - 1 - np.arange(len(members))
    resp = np.pad(fit.out.resp, [(0, 0), (0, len(members))])
    precision = fit.out.precision.copy()
    for component, rows in enumerate(members, fit.size):
        resp[rows] = np.eye(resp.shape[1])[component]
        precision[rows] = 1
    grown = fit.problem.but(weight=weight).fit(mixture, resp, 1, precision)
    return replace(grown, n_iter=fit.n_iter, converged=fit.converged)


def _level_deviance(fit: Fit) -> Floats:
    """Return 2 log(p(commonest level) / p(level)) in each row's component, summed over its discrete columns.

    For a normal, the same ratio of the density at the mode to that at the row is the squared distance."""
    residuals, log_level = fit.problem.residuals, fit.mixture.log_level
    commonest = np.maximum.reduceat(log_level, residuals.first_level[:-1], axis=1)
    deviance = 2 * (np.repeat(commonest, np.diff(residuals.first_level), axis=1) - log_level)
    deviance = np.pad(deviance, [(0, 0), (0, 1)])  # a missing level, -1, adds nothing
    return deviance[fit.component[:, None], residuals.levels].sum(axis=1)


def _join(components: tuple[Mixture, ...]) -> Mixture:
    """Return one mixture of these components, which share no parameter."""
    return replace(
        components[0],
        owner=np.full(len(components), NEW),
        weight=np.ones(len(components)),
        mean=np.hstack([one.mean for one in components]),
        var=np.hstack([one.var for one in components]),
        rho=np.vstack([one.rho for one in components]),
        log_level=np.vstack([one.log_level for one in components]),
        own=np.vstack([np.ones_like(one.own) for one in components]),
    )
