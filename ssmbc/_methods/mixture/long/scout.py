"""Two scores for any row: how badly it fits the classes, and how much better it fits a given group of rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ssmbc._data.encoded import Encoded
from ssmbc._discovery.regions import NEIGHBORS
from ssmbc._methods.mixture.model.em import NEW, Fit, Mixture, Rules
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._numerics.moments import column_moments
from ssmbc._stream.table import Rows
from ssmbc._typing import Floats, Ints

NEGLIGIBLE = 1e-30  # a sweep does not resolve a smaller posterior
_AXES = {"owner": 0, "weight": 0, "mean": 1, "var": 1, "rho": 0, "log_level": 0}  # along which components lie


class Extent(NamedTuple):
    """The rows whose odds for a ``bump`` reach the ``bar``."""

    bump: Mixture
    bar: float


class Sighting(NamedTuple):
    """Some rows under a scout's model. Neither score looks at a label."""

    sample: Encoded
    fit: Fit

    def misfit(self) -> Floats:
        """Minus the log density within the row's component, however small. A missing value counts as a typical one."""
        mixture, x, gaps = self.fit.mixture, self.fit.problem.x, np.flatnonzero(self.fit.problem.residuals.gaps)
        misfit = self.fit.out.resp @ np.log(mixture.weight) - self.fit.out.density
        misfit[gaps] += np.isnan(x[gaps]) @ (mixture.weight @ (1 + np.log(2 * np.pi * mixture.var[0])) / 2)
        return misfit

    def odds(self, *bumps: Mixture) -> Floats:
        """Bumps x rows: the log of each one's density over the model's. It is -inf where another is far likelier."""
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(bump, name) for bump in bumps], axis=axis) for name, axis in _AXES.items()
        }
        mixture = replace(bumps[0], **joined, own=np.ones((len(bumps), bumps[0].own.shape[1]), dtype=np.uint8))
        out = self.fit.problem.but(rules=Rules()).resume(mixture, 0).out
        shares = np.log(out.resp.T * len(bumps), where=out.resp.T > NEGLIGIBLE, out=np.full(out.resp.T.shape, -np.inf))
        return shares + (out.density - self.fit.out.density)

    def bump(self, rows: Ints, has_own_spread: bool = False) -> Mixture:
        """One component on these rows. Unless it has its own spread, it takes that of the model's nearest."""
        problem, nearest = self.fit.problem, np.bincount(self.fit.component[rows]).argmax()
        local = problem.but(
            residuals=problem.residuals.take(rows),
            labels=problem.labels.take(rows),
            weight=problem.weight[rows],
            rules=Rules(),
        )
        bump, var = local.fit(local.blank(np.array([NEW])), np.ones((len(rows), 1)), 1).mixture, self.fit.mixture.var
        bump.nu = self.fit.mixture.nu
        if has_own_spread:
            return replace(bump, var=(len(rows) * bump.var + NEIGHBORS * var[0, nearest]) / (len(rows) + NEIGHBORS))
        values = np.where(np.isnan(local.x), column_moments(local.x)[0], local.x)
        center = np.where(np.isnan(local.x).all(axis=0), self.fit.mixture.mean[0, nearest], np.median(values, axis=0))
        return replace(bump, mean=center[None, None], var=var[:1, [nearest]].copy())


@dataclass(frozen=True)
class Scout:
    """A model less the components that may have formed on a few rows of a rare class."""

    model: Model

    @classmethod
    def of(cls, model: Model, n_searched: int) -> "Scout":
        """It keeps each class's main component, and those that many of the searched rows speak for."""
        weight, class_of = model.mixture.weight, model.class_of
        is_main = np.where(class_of[:, None] == class_of, weight, -1).argmax(axis=1) == np.arange(len(weight))
        kept = np.flatnonzero(is_main | (model.core & (weight * n_searched >= 3 * NEIGHBORS)))
        return cls(replace(model.take(kept), ensemble=None, factors=None))

    def look(self, rows: Rows) -> Sighting:
        """Wild values count as they are, since a class may lie that far out."""
        X = self.model.adjusted(rows.X, rows.covariates, rows.labeled)
        return Sighting(*self.model._expect(X, keep_wild=True))
