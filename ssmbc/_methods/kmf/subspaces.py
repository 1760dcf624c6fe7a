"""Steps 4.1.2 and 4.2.2: the features that set a group of rows apart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator

from ssmbc._runtime.seeding import seeded_clone
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import OptionError

MAX_ROWS_PER_SIDE = 2000  # of the members and of their rivals: more show weaker features, and take longer
MAX_SEARCHED_ROWS, MAX_SEARCHED_FEATURES = 150, 100  # to widen: more let the selector add finer features, and cost time
FALSE_DISCOVERY_RATE = 0.1  # among the features that widen a subspace: more lets in noise

FeatureTest = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class SubspaceFinder:
    """Chooses features with a scikit-learn selector.

    A wrapper stops at the few features that tell a class from the other *labeled* rows, and in those a hidden class may
    lie right on top of it. To ``widen`` is to add every feature on which the group differs from all the other rows.
    The selector can then be spared most rows, and all but the most promising features: among thousands, a genetic
    search keeps a random half.
    """

    selector: BaseEstimator
    widen: bool
    rng: np.random.Generator

    def find(self, X: Floats, is_member: Bools, is_rival: Bools, test: FeatureTest) -> Bools:
        """The subspace that tells the members from their rivals: every feature, if there is no rival."""
        if not is_rival.any():
            return np.ones(X.shape[1], dtype=bool)
        members, rivals = self._sample(is_member), self._sample(is_rival)
        chosen = np.zeros(X.shape[1], dtype=bool)
        searched = np.arange(X.shape[1])
        if self.widen:
            p_values = np.nan_to_num(test(X[members], X[self._sample(~is_member)]), nan=1.0)
            chosen = stats.false_discovery_control(p_values) < FALSE_DISCOVERY_RATE
            gaps = np.abs(X[members].mean(axis=0) - X[rivals].mean(axis=0))
            searched = np.sort(np.argsort(-gaps)[:MAX_SEARCHED_FEATURES])
            members, rivals = members[:MAX_SEARCHED_ROWS], rivals[:MAX_SEARCHED_ROWS]
        if not chosen[searched].all():
            rows = np.concatenate([members, rivals])
            selector = seeded_clone(self.selector, int(self.rng.integers(2**31)))
            chosen[searched] |= selector.fit(X[rows][:, searched], is_member[rows].astype(np.int64)).get_support()
        if not chosen.any():
            raise OptionError(f"selector={self.selector!r} chose no feature. Use one that keeps at least one.")
        return chosen

    def _sample(self, is_eligible: Bools) -> Ints:
        """In random order, since a selector's folds may follow the order of the rows."""
        return self.rng.permutation(np.flatnonzero(is_eligible))[:MAX_ROWS_PER_SIDE]


def is_tighter(members: Floats, others: Floats) -> Floats:
    """Each feature's p-value that the members vary less than all the rows do (chi-squared): the test for one class."""
    total = np.concatenate([members, others]).var(axis=0)
    ratios = np.divide(members.var(axis=0), total, out=np.ones_like(total), where=total > 0)
    return stats.chi2.cdf(len(members) * ratios, len(members) - 1)


def is_different(members: Floats, others: Floats) -> Floats:
    """Each feature's p-value that the two differ in any way (Kolmogorov-Smirnov): the test for a mix of classes."""
    return stats.ks_2samp(members, others, axis=0, method="asymp").pvalue
