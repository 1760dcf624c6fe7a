"""From a formula and a DataFrame to the arrays that the estimators take."""

from ssmbc._data.compute import Feature
from ssmbc._data.convert import as_pandas
from ssmbc._data.covariates import Covariates
from ssmbc._data.design import Constant, Design
from ssmbc._data.factors import Term
from ssmbc._data.labels import Labels, Markers, read_labels
from ssmbc._data.missing import Missing
from ssmbc._data.model_data import ModelData, read_model_data
from ssmbc._data.wording import did_you_mean

__all__ = [
    "Constant",
    "Covariates",
    "Design",
    "Feature",
    "Labels",
    "Markers",
    "Missing",
    "ModelData",
    "Term",
    "as_pandas",
    "did_you_mean",
    "read_labels",
    "read_model_data",
]
