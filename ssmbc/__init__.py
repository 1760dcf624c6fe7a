"""Classify a partly labeled table, find the classes nobody labeled, and see which features set each apart."""

from importlib.metadata import version

from ssmbc import datasets, metrics, neurons, selection
from ssmbc._estimators.clwc import CLWC
from ssmbc._estimators.kmf import KMF
from ssmbc._estimators.mixture import SubspaceMixture
from ssmbc._estimators.mpckm import MPCKMeans
from ssmbc._evaluate import Evaluation, evaluate
from ssmbc._fit import fit
from ssmbc._hide_labels import hide_labels
from ssmbc._load import load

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
