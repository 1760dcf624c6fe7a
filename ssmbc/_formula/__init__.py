"""From a formula and a DataFrame to the arrays that the estimators take."""

from ssmbc._formula.design import Design
from ssmbc._formula.labels import Labels, Markers, read_labels
from ssmbc._formula.model_data import ModelData, read_model_data
from ssmbc._formula.wording import did_you_mean

__all__ = ["Design", "Labels", "Markers", "ModelData", "did_you_mean", "read_labels", "read_model_data"]
