"""The rates at which classes are labeled: all alike, unless the labels themselves say otherwise."""

import numpy as np
from scipy.special import betaln, logit, xlogy

from ssmbc._typing import Bools, Floats, Ints

OWN_RATE = 0.1  # the prior chance that a class is labeled at a rate of its own: more misses more small classes


def find_strata(classes: Ints, shares: Floats, weight: Floats) -> Ints:
    """Return for each row 0 if its guessed class shares a rate, and else a number for that class.

    The rates are judged on the rows with this ``weight``, which leaves out a region that is being tested."""
    labeled = shares.any(axis=1)
    members = np.eye(shares.shape[1])[classes]
    n_labeled, n_unlabeled = (weight * labeled) @ members, (weight * ~labeled) @ members
    has_own_rate = _has_own_rate(n_labeled, n_unlabeled) | _is_quota(shares.sum(axis=0), n_unlabeled)
    return np.where(has_own_rate, has_own_rate.cumsum(), 0)[classes]


def label_rates(n_labeled: Floats, n_unlabeled: Floats) -> Floats:
    """Return each class's rate of labels: the common one, unless its counts show one of its own."""
    sizes = n_labeled + n_unlabeled
    own = _has_own_rate(n_labeled, n_unlabeled)
    common_rate = n_labeled[~own].sum() / max(sizes[~own].sum(), 1e-9)
    return np.where(own, n_labeled / np.maximum(sizes, 1e-9), common_rate)


def _has_own_rate(n_labeled: Floats, n_unlabeled: Floats) -> Bools:
    """Return which classes more probably have a rate of their own, with a uniform prior, than the common rate.

    The common rate is the likeliest among the classes' rates and the table's."""
    sizes = n_labeled + n_unlabeled
    if np.count_nonzero(sizes) < 2:
        return np.zeros(len(sizes), dtype=bool)
    rates = np.append(n_labeled / np.maximum(sizes, 1e-9), n_labeled.sum() / sizes.sum())[:, None]
    if_common = xlogy(n_labeled, rates) + xlogy(n_unlabeled, 1 - rates)  # rates x classes
    if_own = betaln(n_labeled + 1, n_unlabeled + 1) + logit(OWN_RATE)
    likeliest = np.logaddexp(if_common, if_own).sum(axis=1).argmax()
    return if_own > if_common[likeliest]


def _is_quota(n_labeled: Floats, n_unlabeled: Floats) -> bool:
    """Return whether the labels were more probably dealt to the classes in equal shares than by their sizes."""
    sizes = n_labeled + n_unlabeled
    log_ratio = -xlogy(n_labeled, sizes / sizes.mean()).sum()
    return bool(log_ratio + logit(OWN_RATE) > 0)
