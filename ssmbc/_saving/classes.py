"""The only classes that a file can name. A change to their fields, or to fitted attributes, changes the format."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from ssmbc._data import Design, Labels, ModelData
from ssmbc._data.design import Constant, Feature
from ssmbc._data.numeric.columns import Columns
from ssmbc._data.numeric.copies import Relations
from ssmbc._data.terms import Term
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.constrained.clwc_estimator import CLWC
from ssmbc._methods.constrained.mpckm_estimator import MPCKMeans
from ssmbc._methods.kmf.estimator import KMF
from ssmbc._methods.mixture.boundary import Boundary
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.model.em import Mixture
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.model.view import View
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
