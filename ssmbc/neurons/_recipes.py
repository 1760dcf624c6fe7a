"""The classifiers and selections that have names, as scikit-learn estimators."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from ssmbc._data import did_you_mean
from ssmbc._runtime.options import check_choice
from ssmbc._runtime.seeding import seeded_clone
from ssmbc._typing import Floats
from ssmbc.exceptions import OptionError
from ssmbc.selection import FeatureSelector
from ssmbc.selection._naive_bayes import RoundedGaussianNB
from ssmbc.selection._selector import SEARCHES


class NearestNeighbors(KNeighborsClassifier):
    """Asks fewer neighbors when there are so few training cells that all would vote."""

    def fit(self, X: Floats, y: ArrayLike) -> Self:
        self.n_neighbors: int = min(self.n_neighbors, (len(X) + 1) // 2)
        return super().fit(X, y)


CLASSIFIERS = {
    "naive_bayes": RoundedGaussianNB(),
    "tree": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2),
    "knn": NearestNeighbors(5),
    # A finer tolerance gains little accuracy, and leaves L-BFGS creeping along ReLU's kinks for thousands of steps.
    "mlp": MLPClassifier((32,), solver="lbfgs", alpha=1.0, tol=5e-3, max_iter=10_000),
    "logistic": LogisticRegression(max_iter=1000),
}


def make_classifier(classifier: Any, seed: int) -> BaseEstimator:
    """A seeded, unfitted classifier from a name or from the user's own."""
    if isinstance(classifier, str):
        if classifier in CLASSIFIERS:
            return seeded_clone(CLASSIFIERS[classifier], seed)
    elif isinstance(classifier, BaseEstimator) and is_classifier(classifier):
        return seeded_clone(classifier, seed)
    raise OptionError(
        f"classifier={classifier!r} is unknown.{did_you_mean(classifier, CLASSIFIERS)} "
        f"Use one of {', '.join(CLASSIFIERS)}, or an instance of a scikit-learn classifier."
    )


def make_selector(selection: Any, search: str, classifier: BaseEstimator, seed: int) -> BaseEstimator | None:
    """A seeded, unfitted selector, or None. Those made here use one worker, since the folds run in parallel."""
    check_choice("search", search, SEARCHES)
    if selection in (None, "none"):
        return None
    if selection in ("filter", "wrapper"):
        return FeatureSelector("cfs" if selection == "filter" else classifier, search, n_jobs=1, random_state=seed)
    if isinstance(selection, BaseEstimator) and hasattr(selection, "get_support"):
        return seeded_clone(selection, seed)
    raise OptionError(
        f"selection={selection!r} is unknown. Use None, 'filter', 'wrapper', or an instance of a scikit-learn selector."
    )
