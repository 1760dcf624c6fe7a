"""The Gaussian mixtures as a scikit-learn estimator."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like
from sklearn.utils.validation import check_is_fitted, validate_data

from ssmbc._discovery.partition import Inquiry
from ssmbc._discovery.rule import LABELINGS
from ssmbc._methods.common.enumeration import CRITERIA, Enumerated, tabulate_lines
from ssmbc._methods.common.estimator import (
    SemiSupervisedClusterer,
    encode_labels,
    extend_classes,
    list_candidates,
    read_groups,
    read_sample_weight,
    treats_as_random,
)
from ssmbc._methods.common.resample import as_evidence
from ssmbc._methods.gaussian.em import GaussianFit
from ssmbc._methods.gaussian.models import count_parameters, read_models
from ssmbc._methods.gaussian.rows import CenteredRows
from ssmbc._methods.gaussian.search import TOL, GridSearch, Options, restate
from ssmbc._numerics.gaussian_em.kernel import tile_blocks
from ssmbc._runtime.convergence import warn_unconverged
from ssmbc._runtime.options import check_amount, check_choice, check_count, check_share
from ssmbc._runtime.progress import progress_bar
from ssmbc._runtime.seeding import make_rng
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Bools, Floats, Ints, Seed
from ssmbc.exceptions import FeatureError, LabelError, OptionError

DEFAULT_COUNTS = range(1, 10)
MOST_COUNTS = 1000  # in n_classes; a longer list would take hours, and is a slip


class ParsimoniousMixture(SemiSupervisedClusterer):
    """Normal components that may share volume, shape or orientation, chosen by BIC as in R's mclust.

    Each class is one component. With no labels this is the model of ``Mclust``, with some that of ``MclustSSC``, and
    with all that of EDDA.

    Parameters
    ----------
    models : list of str, optional
        mclust's names, such as ``["EEE", "VVV"]``. By default all 14, or ``E`` and ``V`` for one feature.
    n_classes : int or list of int, optional
        The numbers of classes to try, known and new. By default 1 to 9 with no labels, and otherwise the known ones.
    criterion : {"bic", "icl", "aic", "sabic"}
        What chooses the model and the number of classes. The lowest wins.
    alpha : float
        The level of the test for a class, which judges each unlabeled component and changes nothing in the fit.
    labeling : {"auto", "random", "picked"}
        How the labeled rows were chosen, as in ``SubspaceMixture``.
    prior : bool
        Whether to use the conjugate prior of Fraley and Raftery (2007), which keeps components from collapsing.
    noise : bool
        Whether to add a uniform component, which takes the rows that fit no class.
    max_iter : int
        The most steps in one run of EM.
    tol : float
        A run stops when a step changes the log-likelihood per row by less. The best few go on to a thousandth of it.
    n_jobs : int, optional
        Threads. None uses every core, or one inside a worker process. The result does not depend on it.
    random_state : int, Generator or RandomState, optional
        Draws the rows that give the starts when there are more than 2,000. Shorter tables need no random numbers.
    progress : bool
        Whether a long fit shows a bar on a terminal or in a notebook.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's class. Known classes keep their codes, and new ones follow, largest first.
    classes_ : ndarray of shape (n_classes,)
        The codes, in the order of the columns of ``posterior_``. The first ``n_known_classes_`` have labels.
    posterior_ : ndarray of shape (n_samples, n_classes)
        Class probabilities, given the label and that the row is no noise.
    outliers_ : ndarray of shape (n_samples,)
        Whether each row is more likely noise than not.
    model_name_ : str
    proportions_, means_, covariances_ : ndarray
        By class. The proportions leave out the noise's.
    bic_table_, icl_table_ : DataFrame
        Numbers of classes × models. Lower is better, and a singular fit is NaN.
    enumeration_ : DataFrame
        A line for the best model with each number of classes that has a sound fit.
    candidates_, candidate_of_, detectable_size_, labels_are_random_ : as in ``SubspaceMixture``, computed on first use.
        An unlabeled component that does not pass the test for a class has the ground "component".
    loglik_, df_, bic_, icl_ : float
    varies_ : ndarray of shape (n_features,)
        False for a constant feature, which the likelihood leaves out. ``constants_`` has its value.
    n_iter_ : int
    converged_ : bool
        False if the chosen fit stopped at ``max_iter``.
    """

    def __init__(
        self,
        models: Iterable[str] | None = None,
        *,
        n_classes: int | Iterable[int] | None = None,
        criterion: str = "bic",
        alpha: float = 0.03,
        labeling: str = "auto",
        prior: bool = False,
        noise: bool = False,
        max_iter: int = 1000,
        tol: float = TOL,
        n_jobs: int | None = None,
        random_state: Seed = None,
        progress: bool = True,
    ) -> None:
        self.models = models
        self.n_classes = n_classes
        self.criterion = criterion
        self.alpha = alpha
        self.labeling = labeling
        self.prior = prior
        self.noise = noise
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit every model with every number of classes, and keep the fit with the lowest ``criterion``.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
        y : array of shape (n_samples,), optional
            Classes from 0, and -1 for an unlabeled row.
        groups : array of shape (n_samples,), optional
            Rows that depend on each other, such as one animal's. A class must be more than their quirk.
        sample_weight : array of shape (n_samples,), optional
            Only their proportions count. A row of weight 0 is classified, but not fitted.
        """
        rows = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        codes, known = encode_labels(y, len(rows))
        units = read_groups(groups, len(rows))
        weight = read_sample_weight(sample_weight, len(rows))
        if len(unseen := np.setdiff1d(np.arange(len(known)), codes[weight > 0])):
            raise LabelError(f"Every row labeled {known[unseen[0]]} has a weight of 0.")
        self._fit_weighted(rows, y, weight)

        fitted = _with_weight(weight)
        inquiry = Inquiry.of(rows[fitted], codes[fitted], None)
        inquiry = Inquiry(np.arange(len(rows))[fitted][inquiry.searched], inquiry.values, codes, units)
        self._question = inquiry, codes, self.alpha, self.labeling
        for name in (
            "_answer",
            "candidates_",
            "candidate_of_",
            "detectable_size_",
            "labels_are_random_",
            "enumeration_",
        ):
            self.__dict__.pop(name, None)
        if not self.converged_:
            warn_unconverged(f"The fit stopped at max_iter={self.max_iter} before it converged.")
        return self

    def _fit_weighted(self, X: Floats, y: ArrayLike | None, weight: Floats, is_resample: bool = False) -> None:
        """``fit`` to checked rows. A resample gets the prior if no other fit is sound, and no enumeration."""
        codes, known = encode_labels(y, len(X))
        fitted = _with_weight(weight)
        options = self._options(X.shape[1], len(known), int(np.count_nonzero(codes[fitted] < 0)))
        low = X[fitted].min(axis=0)
        self.varies_ = low < X[fitted].max(axis=0)
        self.constants_ = low[~self.varies_]
        X = self._varying(X)
        with single_blas_thread(), Threads(self.n_jobs) as threads:
            rows = CenteredRows(X[fitted], codes[fitted], as_evidence(weight[fitted]))
            search = GridSearch(rows, options, make_rng(self.random_state), threads)
            with progress_bar(self.progress, "Fitting", len(options.counts), "count") as bar:
                best = search.run(bar.update)
            if best is None and is_resample:
                search = GridSearch(rows, options._replace(prior=True), make_rng(self.random_state), threads)
                best = search.run()
            scores, leaders = search.scores, [fits[0] for _, fits in sorted(search.fits.items())]
            del search  # its tiles are a copy of the table
        if best is None:
            raise FeatureError(
                f"Every fit is singular: n_samples={len(rows.X)} rows are too few, too tied or too nearly collinear "
                "for these models and classes. Try fewer classes, simpler models such as EII, or prior=True."
            )
        self._lines = [] if is_resample else [(_describe(fit, rows), fit.model) for fit in leaders]
        mixture = best.mixture._replace(means=best.mixture.means + rows.center)
        self.posterior_, noise, _ = mixture.judge(X, codes)
        order = _largest_first(self.posterior_, len(known))
        self.mixture_ = mixture.take(order)
        self.model_name_ = best.model
        self.outliers_ = noise > 0.5
        self.n_known_classes_ = len(known)
        self.classes_ = extend_classes(known, best.n_components)
        self.labels_ = self.classes_[self.posterior_.argmax(axis=1)]
        self.loglik_ = best.loglik
        self.df_ = best.df
        self.bic_ = best.bic
        self.icl_ = best.icl
        self.n_iter_ = best.n_iter
        self.converged_ = best.converged
        grid = [[scores.get((count, model), (np.nan, np.nan)) for model in options.models] for count in options.counts]
        self.counts_ = np.array(options.counts)
        self.models_ = np.array(options.models)
        self.criteria_ = np.array(grid)

    @cached_property
    def enumeration_(self) -> pd.DataFrame:
        """The best model with each number of classes."""
        lines, models = zip(*self._lines, strict=True)
        return tabulate_lines(lines).assign(model=models)

    @cached_property
    def candidates_(self) -> pd.DataFrame:
        """The unlabeled components in their order, then the leads."""
        return self._answer[0]

    @cached_property
    def candidate_of_(self) -> Ints:
        """Each row's position in ``candidates_``, or -1."""
        return self._answer[1]

    @cached_property
    def detectable_size_(self) -> float:
        """The fewest rows that a class needs for its lack of labels to pass the test."""
        return self._answer[2]

    @cached_property
    def labels_are_random_(self) -> bool:
        """Whether the test took the labeled rows for a random sample of each class."""
        return self._answer[3]

    @cached_property
    def _answer(self) -> tuple[Any, Any, float, bool]:
        """The test can take longer than the whole grid, so it waits until it is wanted."""
        inquiry, codes, alpha, labeling = self._question
        verdict = inquiry.judge(alpha, labeling, None, self.n_jobs)
        listed = list_candidates(verdict, self.posterior_.argmax(axis=1), codes, len(self.classes_), "component")
        return *listed, verdict.detectable_size, treats_as_random(labeling, codes >= 0, verdict.labels_are_random)

    @property
    def bic_table_(self) -> pd.DataFrame:
        """The BIC of each number of classes and model."""
        return self.criterion_table("bic")

    @property
    def icl_table_(self) -> pd.DataFrame:
        """The ICL of the same fits."""
        return self.criterion_table("icl")

    def criterion_table(self, criterion: str) -> pd.DataFrame:
        """Any of "bic", "icl", "aic" and "sabic", for the same fits."""
        check_choice("criterion", criterion, CRITERIA)
        n = np.exp((self.bic_ + 2 * self.loglik_) / self.df_)
        values = restate(criterion, self.criteria_[..., 0], self.criteria_[..., 1], self._df_table, n)
        index = pd.Index(self.counts_, name="n_classes")
        columns = pd.Index(self.models_.tolist(), name="model")
        return pd.DataFrame(values, index, columns, copy=True)

    @property
    def _df_table(self) -> Ints:
        d = int(self.varies_.sum())
        of_noise = self.df_ - count_parameters(self.model_name_, len(self.classes_), d)
        return of_noise + np.array([[count_parameters(model, k, d) for model in self.models_] for k in self.counts_])

    @property
    def proportions_(self) -> Floats:
        """Each class's share of the rows."""
        return self.mixture_.proportions[:-1].copy()

    @property
    def means_(self) -> Floats:
        """Classes × features."""
        return self._with_constants(self.mixture_.means)

    @property
    def covariances_(self) -> Floats:
        """Classes × features × features."""
        covariances = np.zeros((len(self.classes_), len(self.varies_), len(self.varies_)))
        covariances[:, np.outer(self.varies_, self.varies_)] = self.mixture_.matrices.reshape(len(covariances), -1)
        return covariances

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's probability of each of ``classes_``."""
        return self._judge(X)[0]

    def predict(self, X: ArrayLike) -> Ints:
        """Each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_outliers(self, X: ArrayLike) -> Bools:
        """Whether each row is more likely noise than not. Without ``noise``, none is."""
        return self._judge(X)[1] > 0.5

    def score_samples(self, X: ArrayLike) -> Floats:
        """Each row's log density."""
        return self._judge(X)[2]

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> tuple[Floats, Ints]:
        """Rows drawn from the classes, with no noise, and the class of each."""
        check_is_fitted(self)
        check_count("n_samples", n_samples, 0)
        X, components = self.mixture_.draw(np.full(n_samples, -1), make_rng(random_state, "sample"))
        return self._with_constants(X), self.classes_[components]

    def _judge(self, X: ArrayLike) -> tuple[Floats, Floats, Floats]:
        check_is_fitted(self)
        return self.mixture_.judge(self._varying(validate_data(self, X, reset=False, dtype=np.float64)))

    def _varying(self, X: Floats) -> Floats:
        return X if self.varies_.all() else X[:, self.varies_]

    def _with_constants(self, values: Floats) -> Floats:
        whole = np.empty((len(values), len(self.varies_)))
        whole[:, self.varies_] = values
        whole[:, ~self.varies_] = self.constants_
        return whole

    def _options(self, n_features: int, n_known: int, n_unlabeled: int) -> Options:
        check_choice("criterion", self.criterion, CRITERIA)
        check_share("alpha", self.alpha)
        check_choice("labeling", self.labeling, LABELINGS)
        check_choice("prior", self.prior, (False, True))
        check_choice("noise", self.noise, (False, True))
        check_count("max_iter", self.max_iter, 1)
        check_amount("tol", self.tol)
        return Options(
            models=read_models(self.models, n_features),
            counts=_read_counts(self.n_classes, n_known, n_unlabeled),
            prior=bool(self.prior),
            noise=bool(self.noise and n_unlabeled),
            max_iter=self.max_iter,
            tol=self.tol,
            criterion=self.criterion,
        )


def _with_weight(weight: Floats) -> slice | Ints:
    """Return the rows that are fitted. A slice of all makes no copy of the table."""
    return slice(None) if weight.all() else np.flatnonzero(weight)


def _describe(fit: GaussianFit, rows: CenteredRows) -> Enumerated:
    """Return a fit's line. Its ICL and its shares count any noise as a component, which a posterior does not."""
    mixture = fit.mixture._replace(means=fit.mixture.means + rows.center)
    posterior, _, _ = mixture.judge(rows.X, rows.labels if rows.n_known else None)
    line = Enumerated.of(fit.loglik, fit.df, posterior, rows.weight)
    return line._replace(bic=fit.bic, icl=fit.icl, smallest=mixture.proportions[:-1].min())


def _read_counts(n_classes: Any, n_known: int, n_unlabeled: int) -> list[int]:
    """Return those of the numbers of classes that the labels and the rows allow."""
    if n_classes is None:
        n_classes = n_known or DEFAULT_COUNTS
    asked = list(islice(n_classes, MOST_COUNTS + 1)) if is_list_like(n_classes) else [n_classes]
    if len(asked) > MOST_COUNTS:
        raise OptionError(f"n_classes may list at most {MOST_COUNTS:,} numbers. Try a coarser range.")
    for count in asked:
        check_count("n_classes", count, 1, "a list of them")
    if counts := sorted({int(count) for count in asked if n_known <= count <= n_known + n_unlabeled}):
        return counts
    raise OptionError(
        f"n_classes={n_classes} is not possible with {n_known} known classes and n_samples={n_unlabeled} unlabeled "
        f"rows. Use {max(n_known, 1)} to {n_known + n_unlabeled}."
    )


def _largest_first(posterior: Floats, n_known: int) -> Ints:
    """Sort the columns of the new classes in place, and return the order."""
    sizes = np.bincount(posterior.argmax(axis=1), minlength=posterior.shape[1])
    order = np.concatenate([np.arange(n_known), n_known + np.argsort(-sizes[n_known:], kind="stable")])
    for rows in tile_blocks(*posterior.shape):
        posterior[rows] = posterior[rows, order]
    return order
