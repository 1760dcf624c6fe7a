"""A fitted mixture, and what it says about any rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import Adjustment
from ssmbc._classify.ensemble import Ensemble
from ssmbc._data.counts.axes import Axes
from ssmbc._data.dataset import FEWEST_ROWS, Dataset, LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Columns
from ssmbc._data.numeric.relations import Relations
from ssmbc._describe.misfit import UNKNOWN_CHANCE
from ssmbc._methods.mixture.model.em import Fit, Mixture, Problem, Rules
from ssmbc._methods.mixture.model.factors import Factors
from ssmbc._methods.mixture.model.gaps import fill_gaps
from ssmbc._methods.mixture.model.transformation import Transformation, residualize
from ssmbc._numerics.outliers import outlier_score
from ssmbc._runtime.threads import Threads
from ssmbc._stream.table import chunks
from ssmbc._typing import Bools, Floats, Ints

OUTLIER_CHANCE = 0.01  # of calling any row of a table an outlier, if the model is right
LIGHTEST_TAILS = 15.0  # outliers are judged by tails no heavier than this, since outliers are what made them heavy
WIDE = 4.0  # times the variance of its class's main component: a minor one that is so wide only holds outliers
MINOR = 0.5  # of the rows of its class's main component: one with more describes the class, however wide it is
LEAST_ERROR = 0.01  # the error rate at which labels are questioned, if the estimate is lower


class Prediction(NamedTuple):
    """What the features of some rows say."""

    probabilities: Floats  # rows x classes
    outlier: Bools
    misfit: Floats  # the outlier score at UNKNOWN_CHANCE


@dataclass(frozen=True)
class Model:
    """Everything needed to classify, score and simulate rows. It holds only arrays and numbers.

    ``place``, ``through``, ``remove_effects`` and ``judge_new`` take rows of the table. The others take what ``place``
    gives."""

    columns: Columns
    relations: Relations
    transformation: Transformation
    mixture: Mixture
    is_thesis: bool  # whether each component mixes two normals on each column, as published
    class_of: Ints  # per component: the known classes, then the new ones
    core: Bools  # per component: False if it only holds outliers
    ensemble: Ensemble | None
    n_rows: int  # distinct rows in the fit
    adjustment: Adjustment | None = None  # the methods but ``adjusted`` take rows that it has been applied to
    factors: Factors | None = None  # for rows with gaps, if the model takes any
    chance_misplaced: float = 0.0  # that a query's shift has laid its rows on a class that is not theirs
    outlier_chance: float = OUTLIER_CHANCE
    lightest_tails: float = LIGHTEST_TAILS
    axes: Axes | None = None  # that stand in for the table's reads

    @property
    def n_classes(self) -> int:
        """Known and new classes."""
        return int(self.class_of.max()) + 1

    @property
    def n_known(self) -> int:
        """The classes that have labels, which come first."""
        return len(self.mixture.rate)

    @property
    def sizes(self) -> Floats:
        """The fitted rows that each class is expected to have."""
        return self.n_rows * self.mixture.weight @ np.eye(self.n_classes)[self.class_of]

    def take(self, components: Ints) -> "Model":
        """The model with some of its components, in their order."""
        factors = self.factors and self.factors.take(components[components < len(self.factors.sizes)])
        class_of, core = self.class_of[components], self.core[components]
        return replace(self, mixture=self.mixture.take(components), class_of=class_of, core=core, factors=factors)

    @property
    def table_columns(self) -> Ints:
        """The table's column behind each modeled one. Any axes come after these."""
        return np.arange(len(self.columns.family)) if self.axes is None else self.axes.others

    @property
    def width(self) -> int:
        """The number of the table's columns."""
        return len(self.columns.family) if self.axes is None else self.axes.n_columns

    def place(self, X: Floats, are_fitted: bool = False) -> Floats:
        """The modeled columns of some new rows, or of fitted ones."""
        return X if self.axes is None else self.axes.place(X, are_fitted)

    def through(self, X: Floats, move: Callable[[Floats], Floats]) -> Floats:
        """Rows of the table, after a ``move`` of their modeled columns."""
        if self.axes is None:
            return move(X)
        placed = self.axes.place(X)
        moved = self.axes.lift(move(placed) - placed)
        moved += X
        return moved

    def remove_effects(self, X: Floats, covariates: Floats | None = None, labeled: Bools | None = None) -> Floats:
        """As ``adjusted``, for rows of the table."""
        if self.adjustment is None:
            return X
        return self.through(X, lambda placed: self.adjusted(placed, covariates, labeled))

    def adjusted(self, X: Floats, covariates: Floats | None = None, labeled: Bools | None = None) -> Floats:
        """The rows as they would be under the reference's conditions. Only fitted rows say which are ``labeled``."""
        return X if self.adjustment is None else self.adjustment.remove(X, self.conditions(X, covariates, labeled))

    def conditions(self, X: Floats, covariates: Floats | None = None, labeled: Bools | None = None) -> Floats:
        """All that the adjustment reads. A missing number counts as its mean, and a missing batch as the likeliest."""
        adjustment = self.adjustment
        if adjustment is None:
            return np.empty((len(X), 0))
        if covariates is None and labeled is None:
            covariates = np.full((len(X), adjustment.n_declared), np.nan)
        given = adjustment.complete(covariates, np.full(len(X), np.nan) if labeled is None else ~labeled)
        gappy = np.flatnonzero(np.isnan(given).any(axis=1))
        if not len(gappy):
            return given
        filled = given.copy()
        filled[gappy] = self._fill_conditions(X[gappy], given[gappy], adjustment)
        return filled

    def judge(self, X: Floats, threads: Threads) -> Prediction:
        """Each row's class probabilities, and whether it fits no class. Wild values count as missing."""
        prediction = Prediction(np.empty((len(X), self.n_classes)), np.empty(len(X), dtype=bool), np.empty(len(X)))

        def fill(rows: slice) -> None:
            for whole, part in zip(prediction, self.predict(*self._expect(X[rows])), strict=True):
                whole[rows] = part

        threads.map(fill, chunks(*X.shape))
        return prediction

    def judge_new(self, X: Floats, covariates: Floats | None, threads: Threads) -> Prediction:
        """As ``judge``, for rows of the table that may or may not have been fitted.

        A fitted row lies far out on the axes that it helped to draw. So a row is far only if it would be as such."""
        judged = self.judge(self.adjusted(self.place(X), covariates), threads)
        if self.axes is not None and (is_far := judged.outlier | (judged.misfit > 1)).any():
            placed = self.place(X[is_far], are_fitted=True)
            again = self.judge(self.adjusted(placed, None if covariates is None else covariates[is_far]), threads)
            judged.outlier[is_far], judged.misfit[is_far] = again.outlier, again.misfit
        return judged

    def predict(self, sample: Encoded, fit: Fit) -> Prediction:
        """As ``judge``, for a chunk of rows that has had its E-step."""
        probabilities = self.allow_for_misplacing(self._classify(sample, fit.out.resp))
        if not self.core.all():
            fit = fit.problem.resume(self.mixture.take(np.flatnonzero(self.core)), 0)
        nu, is_wild = self.mixture.nu, sample.scaled.wild
        chance_per_row = self.outlier_chance / self.n_rows  # as by Bonferroni
        is_far = _outlier_score(fit, chance_per_row, max(nu, self.lightest_tails)) > 1
        misfit = _outlier_score(fit, UNKNOWN_CHANCE, nu)
        if is_wild.any():  # one of very many columns may be wild by chance, so such a value is weighed with the rest
            _, with_wild = self._expect(sample.X[is_wild], keep_wild=True)
            misfit[is_wild] = _outlier_score(with_wild, UNKNOWN_CHANCE, nu)
        return Prediction(probabilities, is_far | is_wild | (sample.surplus > 1), np.fmax(misfit, sample.surplus))

    def allow_for_misplacing(self, probabilities: Floats) -> Floats:
        """The probabilities, changed in place. If a query is misplaced, no known class is likelier than another.

        A single known class shares that chance with the classes that nobody has seen, which have no column."""
        if self.chance_misplaced:
            known = probabilities[:, : self.n_known]
            even = known.sum(axis=1, keepdims=True) / max(known.shape[1], 2)
            known += self.chance_misplaced * (even - known)
        return probabilities

    def log_density(self, X: Floats, threads: Threads) -> Floats:
        """Each row's log density, in the user's units."""

        def score(rows: slice) -> Floats:
            fit = self._expect(X[rows], keep_wild=True)[1]
            return fit.out.density + fit.problem.residuals.jacobian

        return np.concatenate(threads.map(score, chunks(*X.shape)))

    def question(self, probabilities: Floats, shares: Floats) -> Floats:
        """The class probabilities of labeled rows, given their label ``shares``, if a label can be wrong."""
        error = max(self.mixture.error, LEAST_ERROR)
        stray = error / max(self.n_known - 1, 1)  # the chance of each wrong label
        chance = np.full_like(probabilities, stray)  # of the row's label, in each class
        chance[:, : self.n_known] += (1 - error - stray) * shares
        return _normalized(chance * probabilities)

    def condition(self, probabilities: Floats, labels: LabelCodes) -> None:
        """Take the labels into the class probabilities, in place. None is overruled, and its lack is no evidence."""
        n_known = labels.n_classes
        labeled = np.flatnonzero(labels.code >= 0)
        allowed = (probabilities[labeled, :n_known] + 1e-300) * labels.take(labeled).shares()
        probabilities[labeled] = 0
        probabilities[labeled, :n_known] = allowed
        _normalized(probabilities)

    def components(self, X: Floats, classes: Ints, threads: Threads) -> Ints:
        """Each row's most probable component among those of its class."""

        def choose(rows: slice) -> Ints:
            _, fit = self._expect(X[rows])
            return np.where(self.class_of == classes[rows, None], fit.out.resp, -1).argmax(axis=1)

        return np.concatenate(threads.map(choose, chunks(*X.shape)))

    def _fill_conditions(self, X: Floats, given: Floats, adjustment: Adjustment) -> Floats:
        """The ``given`` conditions, with each row's gaps filled from the batch in which its density is highest."""
        is_gap = np.isnan(given)
        filled = np.where(is_gap, adjustment.usual[0], given)
        batches = np.unique(np.where(is_gap.any(axis=0), adjustment.usual, 0), axis=0)
        if len(batches) == 1:
            return filled
        best = np.full(len(X), -np.inf)
        for batch in batches:
            tried = np.where(is_gap, batch, given)
            density = self.log_density(adjustment.remove(X, tried), Threads()) + adjustment.jacobian(X, tried)
            filled[density > best] = tried[density > best]
            best = np.fmax(density, best)
        return filled

    def _classify(self, sample: Encoded, resp: Floats) -> Floats:
        """The class probabilities of rows with these probabilities of the components. An empty row keeps the prior."""
        probabilities = resp @ np.eye(self.n_classes)[self.class_of]
        is_gap = np.isnan(sample.X)
        has_gap = is_gap[:, np.append(self.columns.numeric, self.columns.discrete)].any(axis=1)
        if self.ensemble is not None and not has_gap.all():
            whole = np.flatnonzero(~has_gap)
            complete = sample.take(whole) if has_gap.any() else sample
            points = complete.points(self.transformation.transform, self.ensemble.used)
            probabilities[whole] = self.ensemble.vote(points, probabilities[whole])
        if self.factors is not None and has_gap.any():
            gappy = np.flatnonzero(has_gap & ~is_gap.all(axis=1))
            for block in chunks(len(gappy), self.factors.means.size):
                rows = gappy[block]
                probabilities[rows] = self._integrate(sample.take(rows), resp[rows], self.factors)
        return probabilities

    def _integrate(self, sample: Encoded, resp: Floats, factors: Factors) -> Floats:
        """The mean of what the mixture and the ensemble say of each row's filled versions.

        The components that an annotation adds come last, and keep the probability that the mixture gives them."""
        n_fitted = len(factors.sizes)
        fitted, added = np.split(resp, [n_fitted], axis=1)
        fitted_classes, added_classes = np.split(np.eye(self.n_classes)[self.class_of], [n_fitted])
        filled = fill_gaps(factors, sample, self.transformation.transform, _normalized(fitted + 1e-300))

        _, fit = self.take(np.arange(n_fitted))._expect(filled.X)
        probabilities: Floats = fit.out.resp @ fitted_classes
        if self.ensemble is not None:
            points = filled.points[:, np.searchsorted(factors.used, self.ensemble.used)]
            probabilities = self.ensemble.vote(points, probabilities)
        first_version = np.searchsorted(filled.rows, np.arange(len(resp)))
        mean = np.add.reduceat(filled.chance[:, None] * probabilities, first_version)
        return fitted.sum(axis=1, keepdims=True) * mean + added @ added_classes

    def _expect(self, X: Floats, keep_wild: bool = False) -> tuple[Encoded, Fit]:
        """The rows as the model encodes them, and their E-step without labels."""
        sample = Encoded.of(Dataset.unlabeled(X, self.n_known), self.columns, keep_wild)
        rules = Rules(thesis=self.is_thesis)
        problem = Problem(residualize(sample, self.transformation), sample.labels, sample.weight, rules, Threads())
        return sample, problem.resume(self.mixture, 0)


def main_components(sizes: Floats, class_of: Ints) -> Ints:
    """For each component, the one of its class with the largest of these ``sizes``."""
    return np.where(class_of[:, None] == class_of, sizes, -1).argmax(axis=1)


def find_core(fit: Fit, class_of: Ints) -> Bools:
    """Which components describe their class, and do not merely hold its outliers by being tiny or very wide."""
    sizes, var = fit.out.resp.sum(axis=0), fit.mixture.var[0]
    main = main_components(sizes, class_of)
    is_wide = np.log(var / var[main]).sum(axis=1) > np.log(WIDE) * var.shape[1]  # in the geometric mean
    is_minor = sizes < MINOR * sizes[main]
    is_tiny = sizes.round() < FEWEST_ROWS
    return (main == np.arange(len(main))) | ~(is_tiny | (is_wide & is_minor))


def squared_distance(fit: Fit) -> Floats:
    """Each row's squared Mahalanobis distance on its observed numbers, averaged over its components' posteriors.

    A component of the thesis mixes two normals on each column. There the best one counts, by its mean and variance."""
    if not fit.problem.rules.thesis:
        return fit.out.distance
    mixture, best = fit.mixture, fit.component
    share = np.array([mixture.rho, 1 - mixture.rho])
    mean = (share * mixture.mean).sum(axis=0)
    var = (share * (mixture.var + (mixture.mean - mean) ** 2)).sum(axis=0)
    return ((fit.problem.x - mean[best]) ** 2 / var[best]).sum(axis=1)


def _outlier_score(fit: Fit, chance: float, nu: float) -> Floats:
    return outlier_score(squared_distance(fit), fit.problem.residuals.count_observed(), chance, nu)


def _normalized(weights: Floats) -> Floats:
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
