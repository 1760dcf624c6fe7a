"""Classify a partly labeled table, find the classes nobody labeled, and see which features set each apart."""

from importlib.metadata import version

from ssmbc import datasets, metrics, neurons, selection
from ssmbc._api.fit import fit
from ssmbc._api.load import load
from ssmbc._data.hide_labels import hide_labels
from ssmbc._evaluate import Evaluation, evaluate
from ssmbc._methods.constrained.clwc_estimator import CLWC
from ssmbc._methods.constrained.mpckm_estimator import MPCKMeans
from ssmbc._methods.kmf.estimator import KMF
from ssmbc._methods.mixture.estimator import SubspaceMixture

__all__ = [
    "CLWC",
    "KMF",
    "Evaluation",
    "MPCKMeans",
    "SubspaceMixture",
    "datasets",
    "evaluate",
    "fit",
    "hide_labels",
    "load",
    "metrics",
    "neurons",
    "selection",
]
__version__ = version("ssmbc")
