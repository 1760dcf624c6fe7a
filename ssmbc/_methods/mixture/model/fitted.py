"""A fitted mixture, and what it says about any rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtri

from ssmbc._adjust.adjustment import Adjustment
from ssmbc._classify.ensemble import Ensemble
from ssmbc._data.dataset import FEWEST_ROWS, Dataset, LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Columns
from ssmbc._data.numeric.relations import Relations
from ssmbc._describe.misfit import UNKNOWN_CHANCE
from ssmbc._methods.mixture.model.em import Fit, Mixture, Problem, Rules
from ssmbc._methods.mixture.model.factors import Factors
from ssmbc._methods.mixture.model.gaps import fill_gaps
from ssmbc._methods.mixture.model.transformation import Transformation, residualize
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
    misfit: Floats  # the squared distance from the classes, over what their own rows hardly ever reach


@dataclass(frozen=True)
class Model:
    """Everything needed to classify, score and simulate rows. It holds only arrays and numbers."""

    columns: Columns
    relations: Relations
    transformation: Transformation
    mixture: Mixture
    is_thesis: bool  # whether each component mixes two normals on each column, as published
    class_of: Ints  # per component: the known classes, then the new ones
    core: Bools  # per component: False if it only holds outliers
    label_rate: Floats  # per known class; 0 where the lack of a label is no evidence
    ensemble: Ensemble | None
    n_rows: int  # distinct rows in the fit
    adjustment: Adjustment | None = None  # the methods but ``adjusted`` take rows that it has been applied to
    factors: Factors | None = None  # for rows with gaps, if the model takes any
    chance_misplaced: float = 0.0  # that a query's shift has laid its rows on a class that is not theirs
    outlier_chance: float = OUTLIER_CHANCE
    lightest_tails: float = LIGHTEST_TAILS

    @property
    def n_classes(self) -> int:
        """Known and new classes."""
        return int(self.class_of.max()) + 1

    @property
    def sizes(self) -> Floats:
        """The fitted rows that each class is expected to have."""
        return self.n_rows * self.mixture.weight @ np.eye(self.n_classes)[self.class_of]

    def take(self, components: Ints) -> "Model":
        """The model with some of its components, in their order."""
        factors = self.factors and self.factors.take(components[components < len(self.factors.sizes)])
        mixture, class_of, core = self.mixture.take(components), self.class_of[components], self.core[components]
        return replace(self, mixture=mixture, class_of=class_of, core=core, factors=factors)

    def adjusted(self, X: Floats, covariates: Floats | None = None, labeled: Bools | None = None) -> Floats:
        """The rows as they would be under the reference's conditions. Only fitted rows say which are ``labeled``."""
        return X if self.adjustment is None else self.adjustment.remove(X, self.conditions(X, covariates, labeled))

    def conditions(self, X: Floats, covariates: Floats | None = None, labeled: Bools | None = None) -> Floats:
        """All that the adjustment reads. A missing number counts as its mean, and a missing batch as the likeliest."""
        if (adjustment := self.adjustment) is None:
            return np.empty((len(X), 0))
        if covariates is None and labeled is None:
            covariates = np.full((len(X), adjustment.n_declared), np.nan)
        known = adjustment.complete(covariates, np.full(len(X), np.nan) if labeled is None else ~labeled)
        if not len(gappy := np.flatnonzero(np.isnan(known).any(axis=1))):
            return known
        X, given, best, known = X[gappy], known[gappy], np.full(len(gappy), -np.inf), known.copy()
        known[gappy] = np.where(np.isnan(given), adjustment.usual[0], given)
        choices = np.unique(np.where(np.isnan(given).any(axis=0), adjustment.usual, 0), axis=0)
        for usual in choices if len(choices) > 1 else ():
            tried = np.where(np.isnan(given), usual, given)
            density = self.log_density(adjustment.remove(X, tried), Threads()) + adjustment.jacobian(X, tried)
            known[gappy[density > best]], best = tried[density > best], np.fmax(density, best)
        return known

    def judge(self, X: Floats, threads: Threads) -> Verdict:
        """Each row's class probabilities, and whether it fits no class. Wild values count as missing."""
        verdict = Verdict(np.empty((len(X), self.n_classes)), np.empty(len(X), dtype=bool), np.empty(len(X)))

        def fill(rows: slice) -> None:
            for whole, part in zip(verdict, self.weigh(*self._expect(X[rows])), strict=True):
                whole[rows] = part

        threads.map(fill, _blocks(*X.shape))
        return verdict

    def weigh(self, sample: Encoded, fit: Fit) -> Verdict:
        """As ``judge``, for a block of rows that has had its E-step."""
        probabilities = self.allow_for_misplacing(self._classify(sample, fit.out.resp))
        if not self.core.all():
            fit = fit.problem.resume(self.mixture.take(np.flatnonzero(self.core)), 0)
        tails, wild = max(self.mixture.nu, self.lightest_tails), sample.scaled.wild
        outlier = (self._misfit(fit, self.outlier_chance / self.n_rows, tails) > 1) | wild
        misfit = self._misfit(fit, UNKNOWN_CHANCE, self.mixture.nu)
        if wild.any():  # one of very many columns may be wild by chance
            misfit[wild] = self._misfit(
                self._expect(sample.X[wild], keep_wild=True)[1], UNKNOWN_CHANCE, self.mixture.nu
            )
        return Verdict(probabilities, outlier, misfit)

    def allow_for_misplacing(self, probabilities: Floats) -> Floats:
        """The probabilities, changed in place. If a query is misplaced, no known class is likelier than another.

        A single known class shares that chance with the classes that nobody has seen, which have no column."""
        if self.chance_misplaced:
            known = probabilities[:, : len(self.label_rate)]
            even = known.sum(axis=1, keepdims=True) / max(known.shape[1], 2)
            known += self.chance_misplaced * (even - known)
        return probabilities

    def log_density(self, X: Floats, threads: Threads) -> Floats:
        """Each row's log density, in the user's units."""

        def score(rows: slice) -> Floats:
            fit = self._expect(X[rows], keep_wild=True)[1]
            return fit.out.density + fit.problem.residuals.jacobian

        return np.concatenate(threads.map(score, _blocks(*X.shape)))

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

        return np.concatenate(threads.map(choose, _blocks(*X.shape)))

    def _classify(self, sample: Encoded, resp: Floats) -> Floats:
        """The class probabilities of rows with these probabilities of the components. An empty row keeps the prior."""
        probabilities, is_gap = resp @ np.eye(self.n_classes)[self.class_of], np.isnan(sample.X)
        has_gap = is_gap[:, np.append(self.columns.numeric, self.columns.discrete)].any(axis=1)
        if self.ensemble is not None and not has_gap.all():
            whole = np.flatnonzero(~has_gap)
            points = (sample.take(whole) if has_gap.any() else sample).points(
                self.transformation.transform, self.ensemble.used
            )
            probabilities[whole] = self.ensemble.vote(points, probabilities[whole])
        if self.factors is not None and has_gap.any():
            gappy = np.flatnonzero(has_gap & ~is_gap.all(axis=1))
            for block in _blocks(len(gappy), self.factors.means.size):
                rows = gappy[block]
                probabilities[rows] = self._integrate(sample.take(rows), resp[rows], self.factors)
        return probabilities

    def _integrate(self, sample: Encoded, resp: Floats, factors: Factors) -> Floats:
        """The mean of what the mixture and the ensemble say of each row's filled versions.

        The components that an annotation adds come last, and keep the probability that the mixture gives them."""
        fitted, added = np.split(resp, [len(factors.sizes)], axis=1)
        fitted_classes, added_classes = np.split(np.eye(self.n_classes)[self.class_of], [len(factors.sizes)])
        filled = fill_gaps(factors, sample, self.transformation.transform, _normalized(fitted + 1e-300))

        said: Floats = self.take(np.arange(len(factors.sizes)))._expect(filled.X)[1].out.resp @ fitted_classes
        if self.ensemble is not None:
            said = self.ensemble.vote(filled.points[:, np.searchsorted(factors.used, self.ensemble.used)], said)
        mean = np.add.reduceat(filled.chance[:, None] * said, np.searchsorted(filled.rows, np.arange(len(resp))))
        return fitted.sum(axis=1, keepdims=True) * mean + added @ added_classes

    def _expect(self, X: Floats, keep_wild: bool = False) -> tuple[Encoded, Fit]:
        sample = Encoded.of(Dataset.unlabeled(X, len(self.label_rate)), self.columns, keep_wild)
        rules = Rules(thesis=self.is_thesis)
        problem = Problem(residualize(sample, self.transformation), sample.labels, sample.weight, rules, Threads())
        return sample, problem.resume(self.mixture, 0)

    def _misfit(self, fit: Fit, chance: float, tails: float) -> Floats:
        """Each row's squared distance, over the one that is exceeded with this ``chance``."""
        distance = _thesis_distance(fit) if fit.problem.rules.thesis else fit.out.distance
        counts = np.maximum(fit.problem.residuals.count_observed(), 1)
        dims, position = np.arange(counts.min(), counts.max() + 1), counts - counts.min()
        return distance / (chdtri(dims, chance) if np.isinf(tails) else dims / fdtri(tails, dims, chance))[position]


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
    return ((fit.problem.x - mean[best]) ** 2 / var[best]).sum(axis=1)


def _normalized(weights: Floats) -> Floats:
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _blocks(n_rows: int, width: int) -> list[slice]:
    height = min(max(64, BLOCK_CELLS // width), 4096)
    return [slice(start, start + height) for start in range(0, n_rows, height)]
