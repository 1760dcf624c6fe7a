"""A fitted mixture, and what it says about any rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtri

from ssmbc._data.numeric.columns import Columns
from ssmbc._data.numeric.relations import Relations
from ssmbc._discovery.boundary import Boundary
from ssmbc._discovery.regions import FEWEST_ROWS
from ssmbc._methods.mixture.model.em import Fit, Mixture, Rules, Space
from ssmbc._methods.mixture.model.sample import LabelCodes, Sample
from ssmbc._methods.mixture.model.view import View, project
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Bools, Floats, Ints

BLOCK_CELLS = 1 << 19
OUTLIER_CHANCE = 0.01  # of calling any row of a table an outlier, if the model is right
LIGHTEST_TAILS = 15.0  # outliers are judged by tails no heavier than this, since outliers are what made them heavy
WIDE = 4.0  # times the variance of its class's main component: a smaller one that is so wide only holds outliers
LEAST_DOUBT = 0.01  # the error rate at which labels are questioned, if the estimate is lower


class Verdict(NamedTuple):
    """What the features of some rows say."""

    probabilities: Floats  # rows x classes
    outlier: Bools


@dataclass(frozen=True)
class Model:
    """Everything needed to classify, score and simulate rows. It holds only arrays and numbers."""

    columns: Columns
    relations: Relations
    view: View
    mixture: Mixture
    class_of: Ints  # per component: the known classes, then the new ones
    core: Bools  # per component: False if it only holds outliers
    label_rate: Floats  # per known class; 0 where the lack of a label is no evidence
    boundary: Boundary | None
    n_rows: int  # distinct rows in the fit
    outlier_chance: float = OUTLIER_CHANCE
    lightest_tails: float = LIGHTEST_TAILS

    @property
    def n_classes(self) -> int:
        """Known and new classes."""
        return int(self.class_of.max()) + 1

    def judge(self, X: Floats, threads: Threads) -> Verdict:
        """Each row's class probabilities, and whether it fits no class. Wild values count as missing."""
        verdict = Verdict(np.empty((len(X), self.n_classes)), np.empty(len(X), dtype=bool))
        membership = np.eye(self.n_classes)[self.class_of]

        def fill(rows: slice) -> None:
            sample, fit = self._expect(X[rows])
            verdict.probabilities[rows] = fit.out.resp @ membership
            if self.boundary is not None:
                self.boundary.redraw(
                    sample.points(self.view.transform, self.boundary.used), verdict.probabilities[rows]
                )
            if not self.core.all():
                fit = fit.space.resume(self.mixture.take(np.flatnonzero(self.core)), 0)
            verdict.outlier[rows] = self._is_far(fit) | sample.scaled.wild

        threads.map(fill, _blocks(X))
        return verdict

    def log_density(self, X: Floats, threads: Threads) -> Floats:
        """Each row's log density, in the user's units."""

        def score(rows: slice) -> Floats:
            fit = self._expect(X[rows], keep_wild=True)[1]
            return fit.out.density + fit.space.projection.jacobian

        return np.concatenate(threads.map(score, _blocks(X)))

    def question(self, probabilities: Floats, shares: Floats) -> Floats:
        """The class probabilities of labeled rows, given their label ``shares``, if a label can be wrong."""
        n_known, error = len(self.label_rate), max(self.mixture.error, LEAST_DOUBT)
        stray = error / max(n_known - 1, 1)
        chance = np.full_like(probabilities, stray)
        chance[:, :n_known] += (1 - error - stray) * shares
        return _normalized(chance * probabilities)

    def condition(self, probabilities: Floats, labels: LabelCodes) -> None:
        """Take the labels, and their absence, into the class probabilities, in place. No label is overruled."""
        n_known, labeled = labels.n_classes, np.flatnonzero(labels.code >= 0)
        allowed = (probabilities[labeled, :n_known] + 1e-300) * labels.take(labeled).shares()
        probabilities[:, :n_known] *= 1 - self.label_rate
        probabilities[labeled] = 0
        probabilities[labeled, :n_known] = allowed
        _normalized(probabilities)

    def components(self, X: Floats, classes: Ints, threads: Threads) -> Ints:
        """Each row's most probable component among those of its class."""

        def choose(rows: slice) -> Ints:
            return np.where(self.class_of == classes[rows, None], self._expect(X[rows])[1].out.resp, -1).argmax(axis=1)

        return np.concatenate(threads.map(choose, _blocks(X)))

    def _expect(self, X: Floats, keep_wild: bool = False) -> tuple[Sample, Fit]:
        sample = Sample(X, self.columns, LabelCodes.none(len(X), len(self.label_rate)), np.ones(len(X)), keep_wild)
        rules = Rules(thesis=len(self.mixture.mean) == 2)
        space = Space(project(sample, self.view), sample.labels, sample.weight, rules, Threads())
        return sample, space.resume(self.mixture, 0)

    def _is_far(self, fit: Fit) -> Bools:
        nu = self.mixture.nu
        distance = _thesis_distance(fit) if fit.space.rules.thesis else fit.out.distance
        dims, position = np.unique(np.maximum(fit.space.projection.count_observed(), 1), return_inverse=True)
        chance, tails = self.outlier_chance / self.n_rows, max(nu, self.lightest_tails)
        limit = chdtri(dims, chance) if np.isinf(nu) else dims / fdtri(tails, dims, chance)
        return distance > limit[position]


def find_core(fit: Fit, class_of: Ints) -> Bools:
    """Which components describe their class, and do not merely hold its outliers by being tiny or very wide."""
    rows, var = fit.out.resp.sum(axis=0), fit.mixture.var[0]
    main = np.where(class_of[:, None] == class_of, rows, -1).argmax(axis=1)
    wide = (np.log(var / var[main]).sum(axis=1) > np.log(WIDE) * var.shape[1]) & (rows < 0.5 * rows[main])
    return (main == np.arange(len(main))) | ~(wide | (rows < FEWEST_ROWS - 0.5))


def _thesis_distance(fit: Fit) -> Floats:
    """The squared distance from the best component, by its mean and variance on each column."""
    mixture, best = fit.mixture, fit.out.resp.argmax(axis=1)
    share = np.array([mixture.rho, 1 - mixture.rho])
    mean = (share * mixture.mean).sum(axis=0)
    var = (share * (mixture.var + (mixture.mean - mean) ** 2)).sum(axis=0)
    return ((fit.space.x - mean[best]) ** 2 / var[best]).sum(axis=1)


def _normalized(weights: Floats) -> Floats:
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _blocks(X: Floats) -> list[slice]:
    height = min(max(64, BLOCK_CELLS // X.shape[1]), 4096)
    return [slice(start, start + height) for start in range(0, len(X), height)]
