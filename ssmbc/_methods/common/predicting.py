"""What a fit says of new rows, and when it declines to."""

from functools import cached_property

import numpy as np
import pandas as pd

from ssmbc._data import as_pandas
from ssmbc._data.ranges import MOST_VALUES, Ranges, measure_ranges, refuse_other_units
from ssmbc._data.units import find_units
from ssmbc._describe.misfit import measure_misfit
from ssmbc._methods.common.classified import Classified
from ssmbc._methods.common.lazy import by_partition
from ssmbc._numerics.sampling import evenly
from ssmbc._runtime.options import check_choice
from ssmbc._typing import Bools, Floats

GAUGED_ROWS = 2000  # of the fitted ones, which show what is usual: more make the first prediction slower
# A class's tails are heavier than its model's, so this share of the fitted rows, times a margin for rows that were not
# fitted to, sets the misfit that is still known. Less of either calls more held-out rows unknown.
KNOWN_SHARE, MARGIN = 0.995, 1.25
FEW_ROWS = 120  # a fit to so few or fewer finds other rows up to twice as far as its own


class Predicting(Classified):
    """The part of ``Results`` that classifies new rows."""

    @by_partition
    def predict(self, newdata: pd.DataFrame, reject: bool = True) -> pd.Series:
        """The class of each new row. Columns are matched by name, and any labels in ``newdata`` are ignored.

        A row that fits no class is ``"unknown"``, or ``"unknown_1"`` if a class has that name, and a column in other
        units is an error. With ``reject=False``, every row gets its best class.
        """
        newdata = as_pandas(newdata)
        probabilities, misfit = self._judge(newdata, reject)
        classes = self._class_series(probabilities.argmax(axis=1), newdata.index)
        if reject and (misfit > 1).any() and (is_unknown := misfit > self._most_misfit).any():
            return classes.cat.add_categories([self._unknown]).mask(is_unknown, self._unknown)
        return classes

    @by_partition
    def predict_proba(self, newdata: pd.DataFrame, reject: bool = True) -> pd.DataFrame:
        """Each new row's probability of each class. A column in other units is an error, unless ``reject=False``."""
        newdata = as_pandas(newdata)
        return pd.DataFrame(self._judge(newdata, reject)[0], newdata.index, self._class_index(), copy=False)

    @property
    def _unknown(self) -> str:
        is_taken = "unknown" in {str(name).casefold() for name in self.classes}
        return self._free_names("unknown", 1)[0] if is_taken else "unknown"

    def _judge(self, newdata: pd.DataFrame, reject: bool) -> tuple[Floats, Floats]:
        """The class probabilities, and each row's misfit, which is over 1 where its class's model rules it out."""
        check_choice("reject", reject, (True, False))
        X = self._read_rows(newdata)
        if not len(X):
            return np.empty((0, len(self.classes))), np.empty(0)
        if reject:
            some = slice(None, None, len(X) // MOST_VALUES + 1)

            def is_unknown(converted: Floats) -> Bools:
                return self._judge_rows(converted, **self._read_covariates(newdata.iloc[some]))[1] > self._most_misfit

            refuse_other_units(X[some], self._ranges, self.model_data.design, is_unknown)
        return self._judge_rows(X, **self._read_covariates(newdata))

    def _judge_rows(self, X: Floats, covariates: Floats | None = None) -> tuple[Floats, Floats]:
        return self._probabilities(X), measure_misfit(X, self._profile)

    def _probabilities(self, X: Floats) -> Floats:
        return np.eye(len(self.classes))[self.estimator.predict(X)]

    def _read_rows(self, newdata: pd.DataFrame) -> Floats:
        X = self.model_data.design.transform(newdata)
        self.model_data.require_complete(X, newdata.index, type(self.estimator).__name__)
        return X

    def _read_covariates(self, newdata: pd.DataFrame) -> dict[str, Floats | None]:
        """What the estimator takes beside the rows."""
        return {}

    @cached_property
    def _ranges(self) -> Ranges:
        data = self.model_data
        rows = evenly(len(data.X), GAUGED_ROWS)
        X, groups = data.unadjusted[rows], None if data.groups is None else data.groups[rows]
        return measure_ranges(X, find_units(X, groups))

    @cached_property
    def _most_misfit(self) -> float:
        data = self.model_data
        rows = evenly(len(data.X), GAUGED_ROWS)
        covariates = None if data.covariates is None else data.covariates[rows]
        misfit = np.sort(self._judge_rows(data.unadjusted[rows], covariates)[1])
        return max(MARGIN * misfit[int(KNOWN_SHARE * (len(rows) - 1))], 1.0) * min(1 + FEW_ROWS / len(rows), 2)
