"""The subspace mixtures on arrays. ``fit.py`` is the place to start reading."""

from ssmbc._drivers.mixture.columns import FAMILIES
from ssmbc._drivers.mixture.fit import Options, fit_mixture
from ssmbc._drivers.mixture.model import Model
from ssmbc._drivers.mixture.profile import RELEVANT_FROM, ClassProfile, describe_classes
from ssmbc._drivers.mixture.simulate import simulate
from ssmbc._drivers.mixture.table import Labels
from ssmbc._drivers.mixture.transforms import NAMES as TRANSFORM_NAMES

__all__ = [
    "FAMILIES",
    "RELEVANT_FROM",
    "TRANSFORM_NAMES",
    "ClassProfile",
    "Labels",
    "Model",
    "Options",
    "describe_classes",
    "fit_mixture",
    "simulate",
]
