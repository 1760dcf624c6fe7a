"""A Gaussian mixture in a file."""

import numpy as np

from ssmbc._methods.common.saved import Saved
from ssmbc._methods.gaussian.estimator import ParsimoniousMixture
from ssmbc._methods.gaussian.mixture import GaussianParameters


def _is_sound(estimator: ParsimoniousMixture) -> bool:
    mixture = estimator.mixture_
    is_finite = all(np.isfinite(values).all() for values in mixture)
    if not is_finite or mixture.means.shape[1] != estimator.varies_.sum() or mixture.proportions[-1] < 0:
        return False
    if estimator.model_name_ not in estimator.models_ or len(estimator.classes_) not in estimator.counts_:
        return False
    mixture.judge(mixture.means)  # raises a ValueError if a covariance is singular
    return True


SAVED = Saved("gaussian", ParsimoniousMixture, {"mixture_": GaussianParameters}, _is_sound)
