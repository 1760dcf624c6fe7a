"""What a likelihood adds to the results of a classification."""

from functools import cached_property

import numpy as np
import pandas as pd

from ssmbc._data import as_pandas
from ssmbc._data.filling import fill_table
from ssmbc._data.inverse import restore_table
from ssmbc._describe.impute import Imputer, fit_imputer
from ssmbc._describe.normals import Normals
from ssmbc._methods.common.lazy import by_partition
from ssmbc._methods.common.results import Results
from ssmbc._report import list_names
from ssmbc._report.plots.fitted import Sampler
from ssmbc._runtime.options import check_count
from ssmbc._runtime.threads import single_blas_thread
from ssmbc._typing import Floats, Seed


class LikelihoodResults(Results):
    """A fit of a mixture, which gives each row a probability of each class, and a density."""

    # The estimator has loglik_, df_, bic_, icl_, posterior_ and outliers_, and the methods predict_proba,
    # predict_outliers, score_samples and sample. A subclass that takes missing values overrides _read_rows.

    @property
    def loglik(self) -> float:
        """The log-likelihood, in the user's units."""
        return float(self.estimator.loglik_)

    @property
    def df(self) -> int:
        """The number of free parameters."""
        return int(self.estimator.df_)

    @property
    def bic(self) -> float:
        """The criterion that chose the model. Lower is better; mclust's has the other sign."""
        return float(self.estimator.bic_)

    @property
    def icl(self) -> float:
        """The BIC plus a price for uncertain rows. Lower is better."""
        return float(self.estimator.icl_)

    @cached_property
    def outliers(self) -> pd.Series:
        """Whether each row fits no class. Such a row still has its best class in ``classification``."""
        self._require_rows()
        return pd.Series(self.estimator.outliers_, self.model_data.index, name="outlier", copy=True)

    @by_partition
    def score_samples(self, newdata: pd.DataFrame) -> pd.Series:
        """The log density of each new row, in the user's units. A method that takes missing values integrates them."""
        newdata = as_pandas(newdata)
        X = self._read_rows(newdata)
        scores = self.estimator.score_samples(X, **self._read_covariates(newdata)) if len(X) else []
        return pd.Series(scores, newdata.index, dtype=np.float64, name="log_density")

    @by_partition
    def predict_outliers(self, newdata: pd.DataFrame) -> pd.Series:
        """Whether each new row fits no class, judged as in ``outliers``."""
        newdata = as_pandas(newdata)
        X = self._read_rows(newdata)
        outliers = self.estimator.predict_outliers(X, **self._read_covariates(newdata)) if len(X) else []
        return pd.Series(outliers, newdata.index, bool, name="outlier")

    def simulate(self, n: int, random_state: Seed = None) -> pd.DataFrame:
        """``n`` rows drawn from the fitted mixture: the features in the user's units, then each row's class.

        A term such as ``log(x)`` comes back as the column ``x``, and constant columns keep their value. With no label
        column in the formula, the classes are in ``class``.
        """
        check_count("n", n, 0)
        X, codes = self.estimator.sample(n, random_state)
        table, label = restore_table(self.model_data.design, X), self.model_data.design.label
        if label is None:
            label = "class"
            while label in table:
                label = f"{label}_"
        return pd.concat([table, pd.Series(self._class_values(codes), name=label)], axis=1)

    def impute(self, data: pd.DataFrame | None = None) -> pd.DataFrame:
        """The table, with each missing feature value replaced by its expectation given the rest of its row.

        Parameters
        ----------
        data : DataFrame, optional
            It is not changed, and its other columns are kept. By default the features of the fitted rows, as in
            ``simulate``.

        Returns
        -------
        DataFrame
            A category gets its most probable level. A row's own label plays no part.
        """
        design = self.model_data.design
        if data is None:
            self._require_rows()
            return restore_table(design, self._fill(self.model_data.unadjusted, None)).set_axis(self.model_data.index)
        data = as_pandas(data)
        return fill_table(data, design, self._fill(design.transform(data), data))

    def _fill(self, X: Floats, table: pd.DataFrame | None) -> Floats:
        """``X`` is made from ``table``, or is the fitted rows for None."""
        with single_blas_thread():
            return self._imputer.fill(X) if np.isnan(X).any() else X

    @cached_property
    def _imputer(self) -> Imputer | Normals:
        """The fit keeps only the correlations that classifying needs, so each component gets all of them here."""
        component = self._numbered_components[1]
        return fit_imputer(self.model_data.X, component, self.model_data.design.is_categorical)

    def _sampler(self) -> Sampler | None:
        return self.estimator.sample

    def _posterior(self) -> Floats:
        self._require_rows()
        return self.estimator.posterior_

    def _probabilities(self, X: Floats) -> Floats:
        return self.estimator.predict_proba(X)

    def _model_facts(self) -> dict[str, object]:
        """What names the model in the summary."""
        return {}

    def _facts(self) -> dict[str, object]:
        scores = {
            "Log-likelihood": f"{self.loglik:.1f}",
            "Parameters (df)": self.df,
            "BIC": f"{self.bic:.1f}",
            "ICL": f"{self.icl:.1f}",
        }
        return super()._facts() | self._model_facts() | scores

    def _describe_outliers(self) -> list[str]:
        """The note on them, if there are any."""
        if not self.has_rows or not self.outliers.any():
            return []
        rows = list_names(self.outliers.index[self.outliers.to_numpy()])
        return [f"Rows that fit no class, and count with their best one (see .outliers): {rows}."]
