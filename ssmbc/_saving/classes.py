"""The only classes that a file can name. A change to their fields, or to fitted attributes, changes the format."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from ssmbc._drivers.mixture import ClassProfile, Model
from ssmbc._drivers.mixture.boundary import Boundary
from ssmbc._drivers.mixture.columns import Columns
from ssmbc._drivers.mixture.copies import Relations
from ssmbc._drivers.mixture.em import Mixture
from ssmbc._drivers.mixture.view import View
from ssmbc._estimators.clwc import CLWC
from ssmbc._estimators.kmf import KMF
from ssmbc._estimators.mixture import SubspaceMixture
from ssmbc._estimators.mpckm import MPCKMeans
from ssmbc._formula import Design, Labels, ModelData
from ssmbc._formula.design import Constant, Feature
from ssmbc._formula.terms import Term
from ssmbc.selection import FeatureSelector


@dataclass(frozen=True)
class Omitted:
    """Stands in for an option that was code, such as a function or another library's estimator."""

    description: str


_TABLE_RECORDS = (ModelData, Labels, Design, Feature, Constant, Term)
_MIXTURE_RECORDS = (Model, Columns, Relations, View, Mixture, Boundary, ClassProfile)

RECORDS: dict[str, type] = {kind.__name__: kind for kind in (*_TABLE_RECORDS, *_MIXTURE_RECORDS, Omitted)}
"""Dataclasses and named tuples, which are saved field by field."""
ESTIMATORS: dict[str, type] = {kind.__name__: kind for kind in (SubspaceMixture, KMF, MPCKMeans, CLWC, FeatureSelector)}
"""These are saved as their parameters and their fitted attributes."""


def field_names(record: Any) -> list[str]:
    """The fields of one of the ``RECORDS``."""
    return [field.name for field in dataclasses.fields(record)] if dataclasses.is_dataclass(record) else record._fields
