"""What a likelihood adds to the results of a classification."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data import as_pandas
from ssmbc._data.filling import fill_table
from ssmbc._data.inverse import restore_table
from ssmbc._describe.impute import Filler
from ssmbc._methods.common import by_row, predicting
from ssmbc._methods.common.results import Results
from ssmbc._methods.common.rows import RowsInMemory
from ssmbc._report import list_names
from ssmbc._runtime.options import check_count
from ssmbc._typing import Seed


class LikelihoodResults(Results):
    """A fit of a mixture, which gives each row a probability of each class, and a density."""

    # The estimator has loglik_, df_, bic_ and icl_, and the methods predict_outliers and score_samples.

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
        """The Bayesian information criterion. Lower is better; mclust's has the other sign."""
        return float(self.estimator.bic_)

    @property
    def icl(self) -> float:
        """The BIC plus a price for uncertain rows. Lower is better."""
        return float(self.estimator.icl_)

    @cached_property
    def outliers(self) -> pd.Series:
        """Whether each row fits no class. Such a row still has its best class in ``classification``."""
        return self._rows.map(by_row.outliers)

    def score_samples(self, newdata: Any) -> pd.Series:
        """The log density of each new row, in the user's units. A method that takes missing values integrates them."""
        return self._apply(predicting.score_samples, newdata)

    def predict_outliers(self, newdata: Any) -> pd.Series:
        """Whether each new row fits no class, judged as in ``outliers``."""
        return self._apply(predicting.predict_outliers, newdata)

    def simulate(self, n: int, random_state: Seed = None) -> pd.DataFrame:
        """``n`` rows drawn from the fitted mixture: the features in the user's units, then each row's class.

        A term such as ``log(x)`` comes back as the column ``x``, and constant columns keep their value. With no label
        column in the formula, the classes are in ``class``.
        """
        check_count("n", n, 0)
        assert self._model.sampler is not None
        X, codes = self._model.sampler(n, random_state)
        table = restore_table(self._model.design, X)
        label = self._model.design.label
        if label is None:
            label = "class"
            while label in table:
                label = f"{label}_"
        return pd.concat([table, pd.Series(self._model.names.decode(codes), name=label)], axis=1)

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
        model = self._model
        if data is None:
            has_gaps = self.model_data.n_missing.any()
            return self._rows.map(partial(_impute_fitted, imputer=self._imputer if has_gaps else None))
        data = as_pandas(data)
        X = model.design.transform(data)
        if np.isnan(X).any():
            X = model.fill(X, self._imputer, model.read_covariates(data).get("covariates"))
        return fill_table(data, model.design, X)

    @cached_property
    def _imputer(self) -> Filler:
        """The model under which a gap's expectation is taken."""
        raise NotImplementedError

    def _model_facts(self) -> dict[str, object]:
        """What names the model in the summary."""
        raise NotImplementedError

    def _facts(self) -> dict[str, object]:
        scores = {
            "Log-likelihood": f"{self.loglik:.1f}",
            "Parameters (df)": self.df,
            "BIC": f"{self.bic:.1f}",
            "ICL": f"{self.icl:.1f}",
        }
        if not self._rows.tally.n_labeled.any() and not np.isnan(self.entropy):
            scores["Entropy"] = f"{self.entropy:.3f}"
        return super()._facts() | self._model_facts() | scores

    def _describe_outliers(self) -> list[str]:
        """The note on them, if there are any."""
        if not self._rows.has_rows or not self.outliers.any():
            return []
        rows = list_names(self.outliers.index[self.outliers.to_numpy()])
        return [f"Rows that fit no class, and count with their best one (see .outliers): {rows}."]


def _impute_fitted(rows: RowsInMemory, imputer: Filler | None) -> pd.DataFrame:
    """The features of the fitted rows, with no gap. A table that has none needs no ``imputer``."""
    data = rows.data
    X = data.unadjusted
    if imputer is not None and np.isnan(X).any():
        X = rows.model.fill(X, imputer, data.covariates, rows.is_labeled)
    variables = data.variables
    table = restore_table(data.design, X, variables and variables.libraries).set_axis(data.index)
    if data.design.reads is None or variables is None or variables.libraries is None:
        return table
    names = pd.Index(variables.names, tupleize_cols=False)
    is_shown = names.isin(table.columns)
    counts, normalization = variables.matrix[:, is_shown].toarray().astype(float), variables.libraries.normalization
    values = data.design.reads.depth_of(names[is_shown]).restore(counts, normalization)
    table.update(pd.DataFrame(values, data.index, names[is_shown]))
    return table
