"""Whether a cluster of unclaimed rows is a new class, or only the rim or a second mode of a known one."""

import numpy as np
from scipy import stats

from ssmbc._methods.kmf.evidence import LEVEL, STRICT_LEVEL, is_divided, p_fewer_labels
from ssmbc._methods.kmf.genuine import GenuineCluster
from ssmbc._typing import Bools, Floats, Ints

BODY_SHARE = 0.9
"""The share of a cluster's rows, nearest to its center first, that marks out its territory."""


class NoveltyTest:
    """A new class has far too few labels for a part of a known class; or it has few, and a gap to every known class.

    Must-links pull labeled rows into their genuine cluster, which leaves any rim without labels. So labeled rows count
    where they would be without their labels.
    """

    def __init__(self, X: Floats, is_labeled: Bools, genuine: list[GenuineCluster]) -> None:
        self._X, self._is_labeled, self._genuine = X, is_labeled, genuine
        is_claimed = np.any([cluster.members for cluster in genuine], axis=0)
        self._label_rate = is_labeled.sum() / (1 + (is_labeled | is_claimed).sum())
        is_stray = ~np.any([cluster.held_out for cluster in genuine], axis=0)
        is_pulled = ~np.any([cluster.attracted for cluster in genuine], axis=0)
        self._labeled_strays = X[(is_stray | is_pulled) & is_labeled]
        self._strays_lack_labels = p_fewer_labels(is_stray, is_labeled) < LEVEL

    @property
    def min_rows(self) -> float:
        """The size from which a lack of labels says something."""
        return float(np.log(LEVEL) / np.log1p(-self._label_rate))

    def passes(self, rows: Ints, subspace: Bools) -> bool:
        """Whether these rows, which are a cluster in ``subspace``, are a new class."""
        features, is_labeled = self._X[rows][:, subspace], self._is_labeled[rows]
        center = features.mean(axis=0)
        radius = np.quantile(np.linalg.norm(features - center, axis=1), BODY_SHARE)
        n_inside = np.sum(np.linalg.norm(self._labeled_strays[:, subspace] - center, axis=1) <= radius)
        n_labels = max(n_inside, is_labeled.sum())
        p_value = stats.binom.cdf(n_labels, n_labels + np.sum(~is_labeled), self._label_rate)
        if p_value < STRICT_LEVEL and self._strays_lack_labels:
            return True
        lacks_labels = bool(n_labels == 0 or p_value < LEVEL)
        return lacks_labels and all(self._is_apart(rows, subspace, cluster) for cluster in self._genuine)

    def _is_apart(self, rows: Ints, subspace: Bools, known: GenuineCluster) -> bool:
        both = np.concatenate([rows, np.flatnonzero(known.members)])
        return is_divided(self._X[both][:, subspace | known.stage.subspace])
