"""From a formula and a DataFrame to the arrays that the estimators take."""

from ssmbc._data.design import Design
from ssmbc._data.labels import Labels, Markers, read_labels
from ssmbc._data.model_data import ModelData, read_model_data
from ssmbc._data.wording import did_you_mean

__all__ = ["Design", "Labels", "Markers", "ModelData", "did_you_mean", "read_labels", "read_model_data"]
