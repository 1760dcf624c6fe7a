"""MPCKM and CLWC in a file."""

from ssmbc._methods.common.saved import Saved
from ssmbc._methods.constrained.clwc_estimator import CLWC
from ssmbc._methods.constrained.mpckm_estimator import MPCKMeans


def _has_its_metrics(estimator: MPCKMeans) -> bool:
    return len(estimator.metrics_) == (estimator.n_clusters_ if estimator.per_cluster else 1)


SAVED_MPCKM = Saved("mpckm", MPCKMeans, is_sound=_has_its_metrics)
SAVED_CLWC = Saved("clwc", CLWC)
