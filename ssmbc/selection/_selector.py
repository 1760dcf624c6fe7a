"""The scikit-learn selector: validate, then run one search with one criterion."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ssmbc._data import Markers, read_labels
from ssmbc._data.labels import as_list
from ssmbc._data.levels import read_levels, recode
from ssmbc._data.row_order import refuse_shuffled_index
from ssmbc._data.units import find_units
from ssmbc._runtime.options import check_choice, check_count, check_share
from ssmbc._runtime.seeding import seeded_clone
from ssmbc._typing import Bools, Floats, Ints, Seed
from ssmbc.exceptions import FeatureError, LabelError, OptionError
from ssmbc.selection._cache import CachedMerits, Criterion
from ssmbc.selection._cfs import CorrelationFilter
from ssmbc.selection._classifier import as_targets
from ssmbc.selection._fast_wrappers import make_wrapper
from ssmbc.selection._folds import wrapper_folds
from ssmbc.selection._search import search_backward, search_forward, search_genetic

SEARCHES = ("forward", "backward", "genetic")
SCORINGS = ("accuracy", "balanced_accuracy")


class FeatureSelector(SelectorMixin, BaseEstimator):
    """Choose the subset of features that best tells the classes apart.

    Parameters
    ----------
    criterion : "cfs" or a scikit-learn classifier
        "cfs" is a filter: it wants features that are correlated with the class and not with each other. A classifier
        makes a wrapper: a subset is worth that classifier's cross-validated score. ``GaussianNB`` and ridge
        ``LogisticRegression``, alone or after a ``StandardScaler``, run in compiled code.
    search : "forward", "backward" or "genetic"
        Add the best feature while that raises the merit; remove the worst while that does not lower it; or evolve a
        population of subsets.
    cv : int or a scikit-learn splitter
        The wrapper's folds, the same for every subset. A number gives stratified, unshuffled folds, at most as many as
        the second largest class has rows. If that is one, the score is measured on the training rows.
    scoring : "accuracy" or "balanced_accuracy"
        The wrapper's score.
    population_size, n_generations : int
        The size and length of the genetic search.
    crossover, mutation : float
        The chance that two parents swap tails, and that a child's feature flips in or out.
    unlabeled : value or list of values, optional
        The labels of rows to ignore, beside missing ones. By default "?", and -1 when it is the only negative label
        and two classes remain without it. A word such as "unknown" is an error until this says what it means.
    n_jobs : int or None
        Workers that score subsets through joblib. None is every core, or one inside a worker process. The result does
        not depend on it, or on joblib's backend.
    random_state : int, Generator, RandomState or None
        Seeds the genetic search, and a classifier that has no seed of its own.

    Attributes
    ----------
    support_ : bool ndarray of shape (n_features,)
        The chosen features: at least one, and a constant one only if all are constant.
    merit_ : float
        Their merit. A wrapper's is the best of many tries, so it overstates the accuracy on new rows.
    n_evaluations_ : int
        How many distinct subsets were scored.
    """

    def __init__(
        self,
        criterion: str | BaseEstimator = "cfs",
        search: str = "forward",
        *,
        cv: Any = 5,
        scoring: str = "accuracy",
        population_size: int = 20,
        n_generations: int = 20,
        crossover: float = 0.6,
        mutation: float = 0.033,
        unlabeled: Markers = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.criterion = criterion
        self.search = search
        self.cv = cv
        self.scoring = scoring
        self.population_size = population_size
        self.n_generations = n_generations
        self.crossover = crossover
        self.mutation = mutation
        self.unlabeled = unlabeled
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search on the labeled rows of ``X`` (n_samples, n_features).

        Rows with the same value in ``groups`` stay in one fold of a wrapper, and so do copies and near copies of a row.
        """
        self._check_options()
        refuse_shuffled_index(X, y, "y")
        refuse_shuffled_index(X, groups, "groups")
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
        codes, targets = encode_classes(y, len(values), self.unlabeled)
        self._check_values(values)
        if groups is not None and np.shape(groups) != codes.shape:
            raise OptionError(f"groups has shape {np.shape(groups)}, but X has {len(codes)} rows. Give one per row.")
        labeled = values[codes >= 0]
        varying = np.flatnonzero(np.fmax.reduce(labeled) > np.fmin.reduce(labeled))
        usable = varying if len(varying) else np.array([0])
        rng = np.random.default_rng(self.random_state)
        merits = CachedMerits(self._make_criterion(values[:, usable], codes, targets, groups, rng), self.n_jobs)
        if self.search == "genetic":
            settings = self.population_size, self.n_generations, self.crossover, self.mutation
            chosen = search_genetic(merits, len(usable), rng, *settings)
        else:
            chosen = (search_forward if self.search == "forward" else search_backward)(merits, len(usable))
        self.support_ = np.isin(np.arange(values.shape[1]), usable[chosen])
        self.merit_ = float(merits([chosen])[0])
        self.n_evaluations_ = len(merits.known)
        return self

    def _make_criterion(
        self, X: Floats, codes: Ints, targets: np.ndarray, groups: ArrayLike | None, rng: np.random.Generator
    ) -> Criterion:
        is_labeled = codes >= 0
        X, y = X[is_labeled], codes[is_labeled]
        if isinstance(self.criterion, str):
            return CorrelationFilter(X, y)
        shared = None if groups is None else pd.factorize(np.asarray(groups)[is_labeled], use_na_sentinel=False)[0]
        folds = wrapper_folds(self.cv, y, find_units(X, shared, y), shared)
        classifier = seeded_clone(self.criterion, int(rng.integers(2**31)))
        return make_wrapper(classifier, X, y, targets, folds, balanced=self.scoring == "balanced_accuracy")

    def _check_options(self) -> None:
        is_wrapper = isinstance(self.criterion, BaseEstimator) and is_classifier(self.criterion)
        if not is_wrapper and self.criterion != "cfs":
            raise OptionError(f"criterion={self.criterion!r} is unknown. Use 'cfs' or a classifier, like GaussianNB().")
        check_choice("search", self.search, SEARCHES)
        check_choice("scoring", self.scoring, SCORINGS)
        check_count("population_size", self.population_size, 2)
        check_count("n_generations", self.n_generations, 0)
        check_share("crossover", self.crossover)
        check_share("mutation", self.mutation)

    def _check_values(self, X: Floats) -> None:
        is_wrong = np.isinf(X) if get_tags(self).input_tags.allow_nan else ~np.isfinite(X)
        if is_wrong.any():
            row, column = np.argwhere(is_wrong)[0].tolist()
            name = getattr(self, "feature_names_in_", range(X.shape[1]))[column]
            if np.isinf(X[row, column]):
                raise FeatureError(f"Column {name!r} holds inf in row {row}. Correct the value, or drop the column.")
            raise FeatureError(
                f"Column {name!r} holds NaN in row {row}, which {type(self.criterion).__name__} cannot take. "
                "Put an imputer before the selector, or use criterion='cfs'."
            )

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        # A pipeline may hold an imputer, which its tags do not show.
        tags.input_tags.allow_nan = (
            isinstance(self.criterion, str | Pipeline) or get_tags(self.criterion).input_tags.allow_nan
        )
        return tags


def encode_classes(y: ArrayLike | None, n_rows: int, unlabeled: Markers) -> tuple[Ints, np.ndarray]:
    """Each row's position among the sorted classes, or -1 if it has no label; and those classes."""
    if y is None:
        raise LabelError("FeatureSelector requires y to be passed, but the target y is None. Give the classes.")
    labels = column_or_1d(np.asarray(y, dtype=object) if isinstance(y, list) else np.asarray(y), warn=True)
    if len(labels) != n_rows:
        raise LabelError(f"y has {len(labels)} labels, but X has {n_rows} rows. Give one label for each row.")
    column = pd.Series(y if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) else labels, name="y")
    codes, levels = read_levels(column)
    numbers = [float(label) for label in levels if isinstance(label, int | float)]
    if not all(number.is_integer() for number in numbers):
        raise LabelError("Unknown label type: y holds continuous numbers, not classes. Give a class for each row.")
    if unlabeled is not None:
        ignored = recode(np.arange(len(levels)), levels, as_list(unlabeled))
        classes = [level for level, at in zip(levels, ignored, strict=True) if at < 0]
    elif len(numbers) < len(levels):
        classes = read_labels(column).classes
    else:
        has_marker = len(levels) > 2 and [number for number in numbers if number < 0] == [-1]
        classes = [level for level in levels if not has_marker or level != -1]
    codes = recode(codes, levels, classes)
    if codes.max() < 1:
        raise LabelError(f"y has {codes.max() + 1} class(es) among its labeled rows. Label rows of at least two.")
    return codes, as_targets(classes)
