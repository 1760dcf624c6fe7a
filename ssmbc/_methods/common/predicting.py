"""What a fit says of new rows."""

import numpy as np
import pandas as pd

from ssmbc._data import as_pandas
from ssmbc._methods.common.classified import Classified
from ssmbc._typing import Floats


class Predicting(Classified):
    """The part of ``Results`` that classifies new rows."""

    def predict(self, newdata: pd.DataFrame) -> pd.Series:
        """The class of each new row. Columns are matched by name, and any labels in ``newdata`` are ignored."""
        newdata = as_pandas(newdata)
        return self._class_series(self._predict_proba(newdata).argmax(axis=1), newdata.index)

    def predict_proba(self, newdata: pd.DataFrame) -> pd.DataFrame:
        """Each new row's probability of each class."""
        newdata = as_pandas(newdata)
        return pd.DataFrame(self._predict_proba(newdata), newdata.index, self._class_index(), copy=False)

    def _read_rows(self, newdata: pd.DataFrame) -> Floats:
        X = self.model_data.design.transform(newdata)
        self.model_data.require_complete(X, newdata.index, type(self.estimator).__name__)
        return X

    def _predict_proba(self, newdata: pd.DataFrame) -> Floats:
        X = self._read_rows(newdata)
        return np.eye(len(self.classes))[self.estimator.predict(X) if len(X) else []]
