"""Pass one seed on to the scikit-learn estimators that a method is built from."""

from sklearn.base import BaseEstimator, clone


def seeded_clone(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """An unfitted copy in which every ``random_state`` left at None, nested ones too, is ``seed``."""
    copy = clone(estimator)
    unseeded = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    return copy.set_params(**dict.fromkeys(unseeded, seed))
