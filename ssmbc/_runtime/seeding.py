"""From a ``random_state`` to random numbers, and to the seeds of the estimators that a method is built from."""

import numpy as np
from sklearn.base import BaseEstimator, clone

from ssmbc._typing import Seed
from ssmbc.exceptions import OptionError


def make_rng(random_state: Seed, purpose: str = "fit") -> np.random.Generator:
    """A generator that is independent of ``default_rng(random_state)``, and of those made for other purposes.

    People give one seed to everything. With a shared stream, a random sample of rows would repeat the draws that gave
    the rows their classes, or that hid their labels.
    """
    try:
        entropy = np.random.default_rng(random_state).integers(2**32, size=4).tolist()
    except (TypeError, ValueError) as error:
        raise OptionError(
            f"random_state={random_state!r} is not possible. Use a whole number of at least 0, a Generator or None."
        ) from error
    return np.random.default_rng([*entropy, *purpose.encode()])


def seeded_clone(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """An unfitted copy in which every ``random_state`` left at None, nested ones too, is ``seed``."""
    copy = clone(estimator)
    unseeded = [name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None]
    return copy.set_params(**dict.fromkeys(unseeded, seed))
