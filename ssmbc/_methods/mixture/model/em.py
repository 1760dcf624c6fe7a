"""Running the compiled EM: from posteriors or from parameters, on one thread or several."""

from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ssmbc._data.dataset import LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._ext.em import _em
from ssmbc._methods.mixture.model.transformation import Residuals
from ssmbc._runtime.threads import Threads, use_simd
from ssmbc._typing import Bools, Floats, Ints

NEW = -1  # the owner of a component that belongs to no known class
START_SWEEPS = 2  # from rough posteriors: the first sets the switches, and the second fits under them
MOST_RATE = 1 - 1e-6  # of labels: at 1, no unlabeled row could be of the class
UNEVEN_GAPS = 3.5  # standard errors: with less, a column whose gaps fall at random is more often set aside
BURST_CELLS = 100_000_000  # compiled code returns after about this much work, so that Ctrl-C is seen
ROW_CELLS = 30  # a row's density and posterior in one component cost about as much as so many of its values
THREADED_CELLS = 2_000_000  # a sweep smaller than this is not worth spreading over threads


@dataclass(frozen=True)
class Rules:
    """What the M-step may do. The compiled engine reads these fields."""

    thesis: bool = False
    plain: bool = False  # maximum likelihood with every switch on, for ``engine`` and ``iterate`` alone
    tol: float = 1e-5  # EM stops when the score per row changes by less
    least_mass: float = 1.5  # a component with fewer rows is dropped
    model_labels: bool = False  # whether having a label is evidence, and a label can be wrong
    least_error: float = 1e-3  # the share of wrong labels is estimated between these two
    most_error: float = 0.05
    fewest_new: int = 0  # components without a known class that are kept, however few rows they hold


@dataclass
class Mixture:
    """The parameters of K components over F numeric and D discrete columns, on the scale of a transformation.

    A row with the residuals r and the label y has the density  sum_k weight_k L(y | owner_k) prod_j f_kj(r_j).
    f_kj is the component's own distribution if the switch own[k, j] is 1. If not, it is the column's background, which
    all such components share. With a finite nu, the numeric columns are a t distribution (Peel and McLachlan 2000).
    Where labels are modeled, L is 1 - rate_c for no label, rate_c (1 - error) for the right one, and an even share of
    rate_c error for each wrong one. A new class is labeled only by mistake. A row with a known
    spread has all its variances multiplied by that."""

    owner: Ints  # K: a known class, or NEW; once new classes are told apart, they are NEW, NEW - 1, ...
    weight: Floats  # K
    mean: Floats  # 1 x K x F; the thesis model has theta, then lambda
    var: Floats  # as mean; for t components, the squared scale
    rho: Floats  # K x F for the thesis model, else K x 0
    log_level: Floats  # K x levels
    own: NDArray[np.uint8]  # K x (F + D) switches
    rate: Floats  # C: the share of each known class that is labeled
    error: float  # the share of labels that are wrong
    nu: float  # degrees of freedom; inf for normal components

    def take(self, components: Ints) -> "Mixture":
        """A copy with these components."""
        names = ("owner", "weight", "rho", "log_level", "own")
        mean, var = self.mean.take(components, axis=1), self.var.take(components, axis=1)
        taken = {name: getattr(self, name)[components] for name in names}
        return replace(self, mean=mean, var=var, rate=self.rate.copy(), **taken)

    def copy(self) -> "Mixture":
        """A copy that EM may overwrite."""
        return self.take(np.arange(len(self.owner)))


@dataclass(frozen=True)
class Outputs:
    """What a sweep leaves for each row; em_types.h describes each array."""

    resp: Floats
    density: Floats
    distance: Floats
    precision: Floats  # the weight that a t distribution gives the row: (nu + p) / (nu + distance)


@dataclass(frozen=True)
class Fit:
    """A mixture with its posteriors and its score: -BIC / 2, where the BIC also charges for choosing the switches."""

    problem: "Problem"
    mixture: Mixture
    out: Outputs
    loglik: float
    df: int
    score: float
    n_iter: int
    converged: bool

    @property
    def size(self) -> int:
        """The number of components."""
        return len(self.mixture.owner)

    @property
    def bic(self) -> float:
        """Lower is better."""
        return -2 * self.score

    @cached_property
    def component(self) -> Ints:
        """Each row's most probable component."""
        return self.out.resp.argmax(axis=1)


class Problem:
    """What EM runs on: rows under one transformation, with their labels and weights."""

    def __init__(self, residuals: Residuals, labels: LabelCodes, weight: Floats, rules: Rules, threads: Threads):
        self.residuals, self.labels, self.weight, self.rules, self.threads = residuals, labels, weight, rules, threads
        self.transformation, self.x = residuals.transformation, residuals.x
        self.total_weight = float(weight.sum())
        self.jacobian = float(weight @ residuals.jacobian)
        self.rows = _em.Rows(
            x=residuals.x,
            gaps=residuals.gaps,
            floor=self.transformation.floor,
            order=self.transformation.order,
            first_parent=self.transformation.first_parent,
            parent=self.transformation.parent,
            slope=self.transformation.slope,
            levels=residuals.levels,
            first_level=residuals.first_level,
            label=labels.code,
            soft=labels.soft,
            weight=weight,
            plain=rules.plain,
            spread=None if rules.plain else residuals.spread,
        )

    def but(self, **changes: Any) -> "Problem":
        """The same problem with other ``residuals``, ``labels``, ``weight`` or ``rules``."""
        parts = {name: getattr(self, name) for name in ("residuals", "labels", "weight", "rules", "threads")}
        return Problem(**parts | changes)

    def take(self, rows: Ints, **changes: Any) -> "Problem":
        """The problem of some of the rows, with any other ``changes``."""
        taken = {"residuals": self.residuals.take(rows), "labels": self.labels.take(rows), "weight": self.weight[rows]}
        return self.but(**taken | changes)

    def blank(self, owner: Ints, nu: float = np.inf) -> Mixture:
        """Components that have yet to be fitted. The thesis model's lambda starts from all rows, and its rho at 1/2."""
        K, F = len(owner), self.x.shape[1]
        mean, var, rho = np.zeros((1, K, F)), np.ones((1, K, F)), np.empty((K, 0))
        if self.rules.thesis:
            mean, var, rho = np.zeros((2, K, F)), np.ones((2, K, F)), np.full((K, F), 0.5)
            mean[1], var[1] = self.x.mean(axis=0), np.maximum(self.x.var(axis=0), self.transformation.floor)
        rate = self.weight @ (self.labels.code >= 0) / self.total_weight
        return Mixture(
            owner=owner.copy(),
            weight=np.empty(K),
            mean=mean,
            var=var,
            rho=rho,
            log_level=np.zeros((K, self.residuals.first_level[-1])),
            own=np.zeros((K, F + self.residuals.levels.shape[1]), dtype=np.uint8),
            rate=np.full(self.labels.n_classes, min(max(rate, 1 - MOST_RATE), MOST_RATE)),
            error=self.rules.least_error,
            nu=nu,
        )

    def fit(self, mixture: Mixture, resp: Floats, sweeps: int, precision: Floats | None = None) -> Fit:
        """EM from posteriors. It overwrites ``mixture`` and ``resp``, and drops components that lose their rows."""
        done = 0
        while True:
            out = self.outputs(resp, precision)
            engine = self.engine(mixture, out)
            self.iterate(engine, mixture, sweeps - done)
            done += engine.n_iter
            if engine.dying < 0 or done >= sweeps:
                return self._result(engine, mixture, out, done)
            kept = np.delete(np.arange(len(mixture.owner)), engine.dying)
            mixture, resp, precision = mixture.take(kept), resp.take(kept, axis=1), out.precision

    def resume(self, mixture: Mixture, sweeps: int) -> Fit:
        """An E-step from a copy of these parameters, then at most ``sweeps`` iterations."""
        mixture = mixture.copy()
        mixture.weight /= mixture.weight.sum()
        out = self.outputs(np.empty((len(self.x), len(mixture.owner))), None)
        engine = self.engine(mixture, out, fitted=True)
        self.iterate(engine, mixture, sweeps)
        if engine.dying >= 0 and 0 < engine.n_iter < sweeps:
            return self.fit(mixture, out.resp, sweeps - engine.n_iter, out.precision)
        return self._result(engine, mixture, out, engine.n_iter)

    def engine(self, mixture: Mixture, out: Outputs, fitted: bool = False) -> _em.Engine:
        """An engine that holds the sums of ``out``'s posteriors or, if ``fitted``, of those that it computes."""
        engine = _em.Engine(self.rows, mixture, out, self.rules, use_simd())
        if fitted:
            engine.prepare()
        self._sweep(engine, len(mixture.owner))
        return engine

    def work(self, n_components: int) -> int:
        """Roughly how many cells one iteration visits. The M-step compares each pair of components in each column."""
        n_rows, n_numeric = self.x.shape
        e_step = n_rows * (n_numeric + self.residuals.levels.shape[1] + ROW_CELLS)
        m_step = n_components * (n_numeric + self.residuals.first_level[-1])
        return (e_step + m_step) * n_components

    def outputs(self, resp: Floats, precision: Floats | None) -> Outputs:
        """Room for what a sweep leaves, around these posteriors."""
        n = len(resp)
        return Outputs(resp, np.empty(n), np.empty(n), np.ones(n) if precision is None else precision.copy())

    def _is_spread(self, engine: _em.Engine, work: int) -> bool:
        """Whether a sweep is made in parts: for other threads to help, or for Ctrl-C to be seen between them."""
        return engine.n_chunks > 1 and work >= (THREADED_CELLS if self.threads.count > 1 else BURST_CELLS)

    def _sweep(self, engine: _em.Engine, n_components: int) -> None:
        if not self._is_spread(engine, work := self.work(n_components)):
            engine.sweep(0, engine.n_chunks)
        else:
            parts = min(max(self.threads.count, work // BURST_CELLS), engine.n_chunks)
            bounds = [engine.n_chunks * part // parts for part in range(parts + 1)]
            self.threads.map(lambda chunks: engine.sweep(*chunks), pairwise(bounds))
        engine.collect()

    def iterate(self, engine: _em.Engine, mixture: Mixture, sweeps: int) -> None:
        """Run the engine until it is done, or has made so many iterations in all."""
        work = self.work(len(mixture.owner))
        while engine.n_iter < sweeps and not (engine.n_iter and engine.done):
            if self.threads.closing:
                raise CancelledError
            if not self._is_spread(engine, work):
                engine.run(min(sweeps - engine.n_iter, 1 + BURST_CELLS // work))
            else:
                engine.maximize()
                self._sweep(engine, len(mixture.owner))

    def _result(self, engine: _em.Engine, mixture: Mixture, out: Outputs, n_iter: int) -> Fit:
        """The fit, whose criteria also count the transformation's parameters, and one for heavy tails."""
        n, tails = self.total_weight, int(mixture.nu < np.inf)
        score = engine.score + self.jacobian - self.transformation.penalty(n) - 0.5 * tails * np.log(n)
        mixture.error = engine.error
        df = engine.df + self.transformation.df + tails
        return Fit(self, mixture, out, engine.loglik + self.jacobian, df, score, n_iter, engine.converged)


def relevant_coordinates(data: Encoded, fit: Fit) -> Ints:
    """The coordinates of the columns that have a switch on, a parent or a child; or of all, if none has.

    Many columns of noise would swamp a distance. So would one that was measured for the labeled rows and not for the
    others, or the reverse: however its gaps were filled, it would set the two apart."""
    columns = data.columns
    is_relevant = np.zeros(len(columns.family), dtype=bool)
    is_relevant[np.append(columns.numeric, columns.discrete)[fit.mixture.own.any(axis=0)]] = True
    is_relevant[columns.numeric[fit.problem.transformation.is_related]] = True
    is_fair = ~_follows_labels(np.isnan(data.X), data.labeled)
    return data.coordinates(next((mask for mask in (is_relevant & is_fair, is_fair) if mask.any()), None))


def _follows_labels(is_gap: Bools, labeled: Bools) -> Bools:
    """Which columns have gaps in the labeled and the unlabeled rows at rates that differ beyond chance."""
    centered = labeled - labeled.mean()
    rate = is_gap.mean(axis=0)
    return np.square(centered @ is_gap) > UNEVEN_GAPS**2 * rate * (1 - rate) * (centered @ centered) + 1e-9


def classes_of(mixture: Mixture) -> Ints:
    """Each component's class, the new ones last."""
    return np.where(mixture.owner >= 0, mixture.owner, len(mixture.rate) + NEW - mixture.owner)


def number_new_components(fit: Fit) -> Fit:
    """The fit with each component that has no known class as a class of its own."""
    owner = fit.mixture.owner
    numbered = np.where(owner <= NEW, NEW * np.cumsum(owner <= NEW, dtype=int), owner)
    return replace(fit, mixture=replace(fit.mixture, owner=numbered))


def component_distances(mixture: Mixture, component: int) -> Floats:
    """The squared distance of each component's mean from this one's, in units of their two variances together."""
    mean, var = mixture.mean[0], mixture.var[0]
    return ((mean - mean[component]) ** 2 / (var + var[component])).sum(axis=1)
