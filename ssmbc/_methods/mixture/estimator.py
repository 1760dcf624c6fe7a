"""3SMBC as a scikit-learn estimator."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ssmbc._data.counts.choosing import Choice, choose_in_array
from ssmbc._data.dataset import Dataset, LabelCodes
from ssmbc._data.numeric.columns import FAMILIES, READS
from ssmbc._data.numeric.transforms import NAMES as TRANSFORM_NAMES
from ssmbc._discovery.rule import LABELINGS, Wanted
from ssmbc._methods.common.enumeration import CRITERIA
from ssmbc._methods.common.estimator import (
    SemiSupervisedClusterer,
    encode_labels,
    extend_classes,
    read_groups,
    read_sample_weight,
    treats_as_random,
)
from ssmbc._methods.mixture.fit import fit_mixture
from ssmbc._methods.mixture.latent.fit import fit_latent
from ssmbc._methods.mixture.latent.patterns import check_families
from ssmbc._methods.mixture.latent.search import N_STARTS
from ssmbc._methods.mixture.long.fit import fit_long_table
from ssmbc._methods.mixture.long.search import LONG_TABLE
from ssmbc._methods.mixture.model.fitted import Prediction
from ssmbc._methods.mixture.model.simulate import simulate
from ssmbc._methods.mixture.on_axes import fit_on_axes
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.search.path import Step
from ssmbc._methods.mixture.variants import Adaptive, Diagonal, Settings, Thesis
from ssmbc._runtime.convergence import warn_unconverged
from ssmbc._runtime.options import check_amount, check_choice, check_count, check_share
from ssmbc._runtime.progress import progress_bar
from ssmbc._runtime.seeding import make_rng
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Bools, Floats, Ints, Seed
from ssmbc.exceptions import FeatureError, LabelError, OptionError

# The latent model searches in its own way, in latent/. It is the diagonal model with every switch on.
VARIANTS: dict[str, type[Diagonal]] = {"auto": Adaptive, "diagonal": Diagonal, "thesis": Thesis, "latent": Diagonal}
MIXED_MODELS = ("auto", "latent")  # those that take missing values and categories
SEARCHES = ("auto", "thesis")
LATENT_COUNTS = 9  # numbers of classes that the latent model tries, if none is given


class SubspaceMixture(SemiSupervisedClusterer):
    """A mixture in which each class differs from a shared background on a few features, fitted to partly labeled rows.

    Parameters
    ----------
    model : {"auto", "diagonal", "thesis", "latent"}
        ``"diagonal"`` has one normal component per class and independent features. ``"auto"`` adds what real data
        needs, wherever the BIC prefers it, and makes a new class earn its name. ``"thesis"`` is 3SMBC as published.
        ``"latent"`` is latent class and latent profile analysis, by plain maximum likelihood.
    alpha : float
        The most chance that the default model gives a new class to a table that has none. It is a bound if the labels
        are a random sample, or if there are none.
    labeling : {"auto", "random", "picked"}
        How the labeled rows were chosen. ``"auto"`` is safe however that was. ``"random"`` declares a random sample of
        each class, and gains power. ``"picked"`` gives the lack of labels no weight.
    search : {"auto", "thesis"}
        ``"thesis"`` is the thesis's Algorithm 5.1, which seeds each new component with the worst-fitting rows.
    max_new_classes : int, optional
        At most this many new classes; 0 for none.
    n_classes : int or sequence of int, optional
        Exactly this many classes, known and new, whatever the evidence. Of several counts, the largest that the
        evidence supports is taken, or else the smallest. The latent model fits each, by default 1 to 9 or nine from
        the number of known classes, and takes the best by ``criterion``.
    criterion : {"bic", "icl", "aic", "sabic"}, optional
        The column of ``enumeration_`` by which the latent model chooses; by default the BIC.
    n_starts : int, optional
        The latent model's starts for each number of classes; by default 50.
    max_iter : int
        The most sweeps in one run of EM. The latent model counts rounds of three.
    tol : float
        EM stops when the criterion per row changes by less. 0 runs exactly ``max_iter`` sweeps. The latent model stops
        when a round changes the whole log-likelihood by less.
    n_candidates : int
        With ``search="thesis"``, how many of the worst-fitting rows seed a component: the thesis's CTh.
    families : dict, optional
        Column positions, mapped to "continuous", "count", "inflated", "binary", "ordinal" or "categorical". Other
        columns are recognized from their values, and never as categorical. "reads" are counts that are at a common
        depth already, as ``ssmbc.fit`` passes them.
    depth : "auto" or bool
        Whether ``X`` holds reads, which are modeled relative to their row's total. ``"auto"`` takes a wide table of
        counts whose totals vary for that, be they raw, normalized, logarithms or scaled.
    n_jobs : int, optional
        Threads. None uses every core, or one inside a worker process. The result does not depend on it.
    random_state : int, Generator or RandomState, optional
        Draws the sample that is searched when there are more than 5,000 rows. Shorter tables need no random numbers,
        except for the latent model's starts.
    progress : bool
        Whether a long fit shows a bar on a terminal or in a notebook.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's class. Known classes keep their codes, and new ones follow, largest first.
    classes_ : ndarray of shape (n_classes,)
        The codes, in the order of the columns of ``posterior_``. The first ``n_known_classes_`` have labels.
    columns_ : ndarray
        The columns of ``X`` that were kept: all, unless it is very wide, and is sparse or holds reads. ``profile_``,
        ``families_``, ``sample`` and the like speak of these, with reads at the common depth.
    posterior_, label_posterior_ : ndarray of shape (n_samples, n_classes)
        Class probabilities given the labels as they stand, and allowing that a label may be wrong.
    outliers_ : ndarray of shape (n_samples,)
        Whether each row fits no class.
    profile_ : ClassProfile
        Each class's ``mean``, ``sd``, ``effect`` and ``relevance`` on each feature, and the background's.
    loglik_, df_, bic_, icl_ : float
        The BIC is -2 ``loglik_`` + ``df_`` log n, plus twice the log of the number of ways to choose the features of
        each class and their parents, of which the latent model has none. A lower BIC or ICL is better.
    bic_path_, evidence_ : DataFrame
        The steps of the search, and the case for each new class.
    enumeration_ : DataFrame or None
        The latent model's criteria for each number of classes, and ``n_at_best``: the starts that reached ``loglik``.
    candidates_ : DataFrame or None
        Each group that was weighed as a new class: the new classes in their order, then the leads. The latent model
        weighs none.
    candidate_of_, held_out_ : ndarray of shape (n_samples,)
        A row's position in ``candidates_``; and the position in ``classes_`` that a labeled row gets without its label,
        which only the default model has. Both are -1 for none.
    detectable_size_ : float
        The fewest rows that their lack of labels alone would have named, given any sample, replicates and groups. It
        holds only if the labels are random.
    labels_are_random_ : bool
        Whether the fit took the labeled rows for a random sample of each class.
    model_ : Model
        The fitted parameters, on the scale on which they were fitted.
    n_iter_ : int
        The sweeps in the last run of EM.
    converged_ : bool
        False if that run stopped at its limit.
    """

    _choice: Choice | None = None  # of the columns of a table that is sparse or holds reads

    def __init__(
        self,
        model: str = "auto",
        *,
        alpha: float = 0.03,
        labeling: str = "auto",
        search: str = "auto",
        max_new_classes: int | None = None,
        n_classes: int | Iterable[int] | None = None,
        criterion: str | None = None,
        n_starts: int | None = None,
        max_iter: int = 300,
        tol: float = 1e-5,
        n_candidates: int = 5,
        families: Mapping[int, str] | None = None,
        depth: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.alpha = alpha
        self.labeling = labeling
        self.search = search
        self.max_new_classes = max_new_classes
        self.n_classes = n_classes
        self.criterion = criterion
        self.n_starts = n_starts
        self.max_iter = max_iter
        self.tol = tol
        self.n_candidates = n_candidates
        self.families = families
        self.depth = depth
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        label_probabilities: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        *,
        label_sets: ArrayLike | None = None,
        components: ArrayLike | None = None,
    ) -> Self:
        """Classify the rows, and find the classes that have no label.

        Parameters
        ----------
        X : array or sparse array of shape (n_samples, n_features)
            The default and the latent model take NaN for a missing value.
        y : array of shape (n_samples,), optional
            Classes from 0, and -1 for an unlabeled row.
        label_probabilities : array of shape (n_samples, n_known_classes), optional
            Weights on the classes 0, 1, ... for rows that ``y`` leaves unlabeled. A row of zeros says nothing.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts beside the others; their scale changes nothing. A row of weight 0 is classified but
            not fitted to.
        groups : array of shape (n_samples,), optional
            Rows with the same value belong together, as those of one animal do. A new class must span several.
        covariates : array of shape (n_samples, n_covariates), optional
            Numbers that shift the features. A column of 0 and 1 marks a batch, which may scale them too.
        label_sets : boolean array of shape (n_samples, n_known_classes), optional
            For rows without a label, the known classes that each may be of, unless it is of a new one. A row of False
            says nothing. The default model's ensemble learns from them, and the test of a new class does not see them.
        components : array of shape (n_samples,), optional
            Each row's component, from 0, in an earlier fit to these rows with fewer labels. The default model then
            starts from them, and does not search for others.
        """
        X = self._validate(X, reset=True)
        weight = read_sample_weight(sample_weight, len(X))
        labels, known = _read_labels(y, label_probabilities, weight)
        table = Dataset(X, labels, weight, read_groups(groups, len(X)), _read_covariates(covariates, len(X), True))
        table = replace(table, components=read_groups(components, len(X)), label_sets=_read_sets(label_sets, labels))
        on_axes = partial(fit_on_axes, fit_mixture if len(X) <= LONG_TABLE else fit_long_table)
        recipe = self._enumerate if self.model == "latent" else on_axes
        self._keep(self._search(partial(recipe, table), table), known, labels)
        return self

    def _keep(self, outcome: Outcome, known: Ints, labels: LabelCodes) -> None:
        self.model_, self.profile_ = outcome.model, outcome.profile
        self.n_known_classes_, self.classes_ = len(known), extend_classes(known, outcome.model.n_classes)
        self.posterior_, self.outliers_ = outcome.posterior, outcome.outliers
        self.labels_ = self.classes_[outcome.posterior.argmax(axis=1)]
        self._questioned: tuple[Ints, Floats] | Floats = np.flatnonzero(labels.code >= 0), outcome.questioned
        self.bic_path_ = _as_frame(Step._make(map(np.array, zip(*outcome.path, strict=True))), "step")
        self.evidence_ = _as_frame(outcome.evidence)
        self.enumeration_ = outcome.enumeration
        self.candidates_ = None if self.model == "latent" else _as_frame(outcome.candidates)
        self.candidate_of_ = None if self.model == "latent" else outcome.candidate_of
        self.held_out_ = outcome.held_out
        self.detectable_size_ = outcome.detectable_size
        verdict = outcome.labels_are_random if self.model == "auto" else None
        self.labels_are_random_ = treats_as_random(self.labeling, labels.code >= 0, verdict)
        chosen = next(step for step in outcome.path if step.selected)
        self.loglik_, self.df_, self.bic_, self.icl_ = chosen.loglik, chosen.df, chosen.bic, chosen.icl
        self.n_iter_, self.converged_ = outcome.n_iter, outcome.converged

    @property
    def label_posterior_(self) -> Floats:
        """Made on first use, since it takes as much room as ``posterior_``."""
        if isinstance(self._questioned, tuple):
            (rows, values), whole = self._questioned, self.posterior_.copy()
            whole[rows], self._questioned = values, whole
        return self._questioned

    @label_posterior_.setter
    def label_posterior_(self, values: Floats) -> None:
        self._questioned = values

    @property
    def columns_(self) -> Ints:
        """The columns of ``X`` that were kept."""
        return np.arange(self.n_features_in_) if self._choice is None else self._choice.kept

    @property
    def families_(self) -> list[str]:
        """Each column's family, or why it is left out: "constant", "redundant" (others determine it) or "screened"."""
        families, own = np.full(self.model_.width, READS, dtype=object), self.model_.table_columns
        families[own] = self.model_.columns.family[: len(own)]
        return families.tolist()

    @property
    def transforms_(self) -> list[str]:
        """Each column's transform: "none", "square root", "log", "asinh" (heavy tails) or "square" (left skew)."""
        return [TRANSFORM_NAMES[int(number)] for number in self._per_column(self.model_.transformation.transform, 0)]

    @property
    def steps_(self) -> Floats:
        """The step that each column is rounded to; 0 for none."""
        return self._per_column(self.model_.columns.step * self.model_.columns.scale, 0.0)

    @property
    def tail_df_(self) -> float:
        """The degrees of freedom of the t components; infinite for normal ones."""
        return self.model_.mixture.nu

    @property
    def components_per_class_(self) -> Ints:
        """How many components each class is made of."""
        return np.bincount(self.model_.class_of)

    @property
    def rho_(self) -> Floats | None:
        """The thesis model's ρ, classes x features; None for the other models."""
        if self.model != "thesis":
            return None
        return self._per_column(self.model_.mixture.rho[np.argsort(self.model_.class_of)], 0.0)

    def predict_proba(self, X: ArrayLike, covariates: ArrayLike | None = None) -> Floats:
        """Each row's probability of each of ``classes_``. A row whose batch is not given is taken for the likeliest."""
        return self._judge(X, covariates).probabilities

    def predict(self, X: ArrayLike, covariates: ArrayLike | None = None) -> Ints:
        """Each row's most probable class."""
        best = self.predict_proba(X, covariates).argmax(axis=1)
        return self.classes_[best]

    def predict_outliers(self, X: ArrayLike, covariates: ArrayLike | None = None) -> Bools:
        """Whether each row fits no class, judged as in ``outliers_``."""
        return self._judge(X, covariates).outlier

    def score_samples(self, X: ArrayLike, covariates: ArrayLike | None = None) -> Floats:
        """Each row's log density, in the units of ``X``. Reads have that of their principal axes."""
        X, model = self._validate(X, reset=False), self.model_
        with single_blas_thread(), Threads(self.n_jobs) as threads:
            X = model.place(X)
            given = model.conditions(X, _read_covariates(covariates, len(X), False))
            if model.adjustment is None:
                return model.log_density(X, threads)
            return model.log_density(model.adjustment.remove(X, given), threads) + model.adjustment.jacobian(X, given)

    def _judge(self, X: ArrayLike, covariates: ArrayLike | None) -> Prediction:
        X, model = self._validate(X, reset=False), self.model_
        with single_blas_thread(), Threads(self.n_jobs) as threads:
            return model.judge_new(X, _read_covariates(covariates, len(X), False), threads)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> tuple[Floats, Ints]:
        """Rows drawn from the fitted mixture, and their classes."""
        check_is_fitted(self)
        check_count("n_samples", n_samples, 0)
        rng, axes = np.random.default_rng(random_state), self.model_.axes
        X, classes = simulate(self.model_, n_samples, rng)
        return X if axes is None else axes.draw(X, rng), self.classes_[classes]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.model in MIXED_MODELS
        tags.input_tags.sparse = True
        return tags

    def _search(self, recipe: Callable[[Settings], Outcome], table: Dataset) -> Outcome:
        """Run ``recipe``, and again for the next lower of ``n_classes`` if its number of classes is not among them."""
        counts = _read_counts(self.n_classes, table.labels.n_classes)
        outcome = self._run(recipe, table, counts)
        if counts and outcome.model.n_classes not in counts:
            outcome = self._run(recipe, table, [max(count for count in counts if count < outcome.model.n_classes)])
        if not outcome.converged:
            warn_unconverged(f"The fit stopped at max_iter={self.max_iter} before it converged.")
        return outcome

    def _run(self, recipe: Callable[[Settings], Outcome], table: Dataset, counts: list[int]) -> Outcome:
        """The fit with a number of classes from the least to the greatest of ``counts``, or any number for none."""
        n_unlabeled = int(np.count_nonzero(table.weight[~table.labeled]))
        fewest, most = self._count_new_classes(table.labels.n_classes, n_unlabeled, counts)
        with single_blas_thread(), Threads(self.n_jobs) as threads, progress_bar(self.progress, "Searching") as bar:
            settings = Settings(
                variant=VARIANTS[self.model],
                search=self.search,
                wanted=Wanted(self.alpha, fewest, most, self.labeling),
                max_iter=self.max_iter,
                tol=self.tol,
                n_candidates=self.n_candidates,
                families=self._declare_families(),
                threads=threads,
                tick=bar.update,
                rng=make_rng(self.random_state),
            )
            outcome = recipe(settings)
        if (found := outcome.model.n_classes) < min(counts, default=0):
            raise OptionError(f"n_classes={self.n_classes}, but the rows could be split into only {found} classes.")
        return outcome

    def _enumerate(self, table: Dataset, settings: Settings) -> Outcome:
        """The latent model's recipe."""
        if table.covariates is not None:
            raise OptionError('model="latent" takes no covariates. Leave out adjust=, or use the default model.')
        check_families(settings.families, range(table.X.shape[1]))
        n_known, wanted = table.labels.n_classes, settings.wanted
        first, n_unlabeled = max(n_known, 1), int(np.count_nonzero(table.weight[~table.labeled]))
        most = n_known + min(wanted.most, max(n_unlabeled // 2, wanted.fewest))
        asked = _read_counts(self.n_classes, n_known) or range(first, first + LATENT_COUNTS)
        counts = [count for count in asked if count <= most]
        return fit_latent(table, settings, counts, self.n_starts or N_STARTS, self.criterion or "bic")

    def _validate(self, X: ArrayLike, reset: bool) -> Floats:
        if not reset:
            check_is_fitted(self)
        finite = "allow-nan" if self.model in MIXED_MODELS else True
        fewest = 2 if reset else 1
        layout: dict[str, Any] = {"accept_sparse": "csr"} if issparse(X) else {"dtype": np.float64, "order": "C"}
        X = validate_data(self, X, reset=reset, ensure_all_finite=finite, ensure_min_samples=fewest, **layout)
        if reset:
            self._check_parameters(self.n_features_in_)
            self._choice = choose_in_array(X, dict(self.families or {}), self.depth)
        return cast(Floats, X) if self._choice is None else self._choice.transform(X)

    def _declare_families(self) -> dict[int, str]:
        """Those of the kept columns."""
        declared = dict(self.families or {})
        if self._choice is None:
            return declared
        kept = {at: declared[j] for at, j in enumerate(self._choice.kept.tolist()) if j in declared}
        return kept | dict.fromkeys(self._choice.reads.tolist(), READS)

    def _per_column(self, values: Floats | Ints, default: float) -> Floats:
        model, numeric = self.model_, self.model_.columns.numeric
        out, is_own = np.full((*values.shape[:-1], model.width), default), numeric < len(model.table_columns)
        out[..., model.table_columns[numeric[is_own]]] = values[..., is_own]
        return out

    def _check_parameters(self, n_features: int) -> None:
        check_choice("model", self.model, tuple(VARIANTS))
        check_choice("labeling", self.labeling, LABELINGS)
        check_choice("search", self.search, SEARCHES)
        check_choice("depth", self.depth, ("auto", True, False))
        check_count("max_iter", self.max_iter, 1)
        check_count("n_candidates", self.n_candidates, 2)
        check_amount("tol", self.tol)
        check_share("alpha", self.alpha)
        self._check_latent_options()
        for column, family in dict(self.families or {}).items():
            if family not in (*FAMILIES, READS) or column not in range(n_features):
                raise OptionError(
                    f"families holds {column!r}: {family!r}. Map column positions to one of {list(FAMILIES)}."
                )
            if family not in ("continuous", READS) and self.model not in MIXED_MODELS:
                raise FeatureError(f'Column {column} is {family}, which only model="auto" takes.')

    def _check_latent_options(self) -> None:
        if self.model == "latent" and self.search != "auto":
            raise OptionError(f'search={self.search!r} does not work with model="latent", which has random starts.')
        for name, value in {"criterion": self.criterion, "n_starts": self.n_starts}.items():
            if value is not None and self.model != "latent":
                raise OptionError(f'{name}={value!r} belongs to model="latent", and this is model="{self.model}".')
        if self.criterion is not None:
            check_choice("criterion", self.criterion, CRITERIA)
        if self.n_starts is not None:
            check_count("n_starts", self.n_starts, 1)

    def _count_new_classes(self, n_known: int, n_unlabeled: int, counts: list[int]) -> tuple[int, int]:
        """The fewest and the most new classes that the parameters allow."""
        fewest, most = int(n_known == 0), n_unlabeled
        if self.max_new_classes is not None:
            check_count("max_new_classes", self.max_new_classes, fewest)
            most = min(most, self.max_new_classes)
        if not counts:
            return fewest, most
        wanted = counts[0] - n_known
        if wanted > min(most, max(n_unlabeled // 2, fewest)):
            limit = f"max_new_classes={most}" if wanted > most == self.max_new_classes else None
            raise OptionError(
                f"n_classes={self.n_classes} needs {wanted} new classes, more than "
                f"{limit or f'n_samples={n_unlabeled} unlabeled rows'} can give."
            )
        return wanted, min(counts[-1] - n_known, most)


def _as_frame(columns: Any, index_name: str | None = None) -> pd.DataFrame:
    """A named tuple of arrays as a table."""
    return pd.DataFrame(columns._asdict(), pd.RangeIndex(len(columns[0]), name=index_name), copy=False)


def _read_counts(n_classes: int | Iterable[int] | None, n_known: int) -> list[int]:
    """The numbers of classes to choose from, in rising order; none if any will do."""
    if n_classes is None:
        return []
    given: Any = n_classes
    counts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for count in counts or [given]:
        check_count("n_classes", count, 1)
    if max(counts) < n_known:
        raise OptionError(f"n_classes={n_classes}, but the labels already name {n_known} classes.")
    return sorted(count for count in counts if count >= n_known)


def _read_covariates(covariates: ArrayLike | None, n_rows: int, is_complete: bool) -> Floats | None:
    if covariates is None:
        return None
    if np.shape(covariates)[:1] != (n_rows,):
        raise OptionError(f"covariates has shape {np.shape(covariates)}, but X has {n_rows} rows. Give each a row.")
    rows, finite = np.reshape(covariates, (n_rows, -1)), is_complete or "allow-nan"
    return check_array(rows, dtype=np.float64, ensure_all_finite=finite, input_name="covariates")


def _read_sets(label_sets: ArrayLike | None, labels: LabelCodes) -> Bools | None:
    shape = (len(labels.code), labels.n_classes)
    if label_sets is not None and np.shape(label_sets) != shape:
        raise LabelError(f"label_sets needs a row for each row of X and a column for each known class: {shape}.")
    return None if label_sets is None else np.asarray(label_sets, dtype=bool)


def _read_labels(y: ArrayLike | None, probabilities: ArrayLike | None, weight: Floats) -> tuple[LabelCodes, Ints]:
    """The labels, and the known classes that their codes stand for."""
    codes, known = encode_labels(y, len(weight))
    labels = LabelCodes(codes, np.empty((0, len(known))))
    if probabilities is not None:
        shares = np.array(probabilities, dtype=np.float64)
        if shares.ndim != 2 or len(shares) != len(weight) or shares.shape[1] <= known.max(initial=-1):
            raise LabelError("label_probabilities needs a row for each row of X, and a column for each class from 0.")
        if not (np.isfinite(shares) & (shares >= 0)).all():
            raise LabelError("label_probabilities must hold finite numbers of 0 or more.")
        shares[codes >= 0] = np.eye(shares.shape[1])[known[codes[codes >= 0]]]
        known = np.flatnonzero(shares.any(axis=0))
        labels = LabelCodes.from_shares(shares[:, known])
    if len(unseen := known[labels.take(np.flatnonzero(weight)).totals() == 0]):
        raise LabelError(f"Every row labeled {unseen[0]} has a weight of 0.")
    return labels, known
