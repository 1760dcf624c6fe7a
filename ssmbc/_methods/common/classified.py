"""A fit's classes and rows, in the user's names, units and index."""

from collections.abc import Hashable
from functools import cached_property
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data import ModelData
from ssmbc._describe.directions import Discriminants, name_column
from ssmbc._describe.profile import ClassProfile, describe_classes
from ssmbc._methods.common.saved import Tally
from ssmbc._runtime.options import check_count
from ssmbc._saving import NO_ROWS
from ssmbc._typing import Bools, Floats, Ints

PROFILE_COLUMNS = ("mean", "sd", "background_mean", "background_sd", "effect", "relevance")


class Classified:
    """What every part of ``Results`` builds on."""

    def __init__(self, model_data: ModelData, estimator: Any) -> None:
        self.model_data = model_data
        self.estimator = estimator
        self.known_classes = list(model_data.labels.classes)
        self.new_classes = self._free_names("new", len(estimator.classes_) - len(self.known_classes))

    @property
    def classes(self) -> list[Hashable]:
        """The known classes, then the new ones."""
        return [*self.known_classes, *self.new_classes]

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self.model_data.design.formula

    @property
    def nobs(self) -> int:
        """The number of rows, labeled or not."""
        return int(self._tally.sizes.sum())

    @property
    def has_rows(self) -> bool:
        """False for a model that was saved with ``rows=False``."""
        return self.model_data.X is not NO_ROWS

    @property
    def converged(self) -> bool:
        """False if the fit stopped at its iteration limit."""
        return bool(self.estimator.converged_)

    @property
    def left_out(self) -> dict[Hashable, str]:
        """The features that the fit ignores, each with the reason: ``"constant"`` or ``"all missing"``."""
        return self.model_data.design.left_out

    @cached_property
    def classification(self) -> pd.Series:
        """Each row's class, as a categorical Series on the data's index."""
        return self._class_series(self.estimator.labels_, self.model_data.index)

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """Each row's probability of each class (mclust's ``z``). A hard method gives 0 and 1."""
        return pd.DataFrame(self._posterior(), self.model_data.index, self._class_index(), copy=True)

    @cached_property
    def uncertainty(self) -> pd.Series:
        """One minus each row's largest posterior. Zero for a row that its label fixes."""
        values = np.maximum(1 - self._posterior().max(axis=1), 0)
        return pd.Series(values, self.model_data.index, name="uncertainty")

    @cached_property
    def relevance(self) -> pd.DataFrame:
        """Classes × features: how sure it is that the class stands apart on the feature. From 0.8, call it relevant."""
        return pd.DataFrame(self._profile.relevance, self._class_index(), self.model_data.design.names, copy=True)

    @cached_property
    def params(self) -> pd.DataFrame:
        """Each class on each feature beside that feature's background, in the user's units.

        ``effect`` is the signed, unit-free distance of the class from the rest. The background is NaN where no two
        classes share a distribution, and a categorical feature has no mean or sd.
        """
        arrays = {name: getattr(self._profile, name) for name in PROFILE_COLUMNS} | self._method_params()
        levels = [self._class_index(), self.model_data.design.names]
        codes = np.indices(list(map(len, levels))).reshape(2, -1)
        index = pd.MultiIndex(levels, codes, names=["class", "feature"])
        return pd.DataFrame({name: np.ravel(values) for name, values in arrays.items()}, index)

    def to_frame(self) -> pd.DataFrame:
        """Each row's ``class``, ``labeled``, ``uncertainty``, ``outlier`` and ``p_<class>``, on the data's index.

        Classes are text, so that the table writes to CSV and Parquet as it is. A row with an uncertain label counts as
        labeled. A method that does not judge outliers has none.
        """
        names, posterior = [str(name) for name in self.classes], self._posterior()
        columns = {
            "class": pd.array(names, dtype="str").take(self.estimator.labels_),
            "labeled": self._is_labeled(),
            "uncertainty": self.uncertainty.to_numpy(),
            "outlier": getattr(self.estimator, "outliers_", False),
        }
        columns |= {f"p_{name}": posterior[:, code] for code, name in enumerate(names)}
        return pd.DataFrame(columns, self.model_data.index)

    def doubtful_labels(self) -> pd.DataFrame:
        """The labeled rows that the fit would put in another class, worst first, on those rows' index.

        The columns are ``label``, ``suggested``, and the ``probability`` of the suggested class.
        """
        codes = self.model_data.labels.codes
        labeled = np.flatnonzero(codes >= 0)
        posterior = self._label_posterior()[labeled]
        own, best = posterior[np.arange(len(labeled)), codes[labeled]], posterior.max(axis=1)
        doubted = np.flatnonzero(best > own)
        doubted = doubted[np.lexsort((own[doubted], -best[doubted]))]
        columns = {
            "label": self._class_values(codes[labeled[doubted]]),
            "suggested": self._class_values(posterior[doubted].argmax(axis=1)),
            "probability": best[doubted],
        }
        return pd.DataFrame(columns, self.model_data.index[labeled[doubted]])

    def directions(self, n: int = 2) -> pd.DataFrame:
        """Features × directions: up to ``n`` axes that best part the classes (Fisher's), in the features' units.

        ``data[features] @ res.directions()`` places the rows, with a standard deviation of about 1 within a class. With
        K classes, the first K - 1 directions part them, and the rest show their spread. At most 40 features take part,
        and the others have 0. A categorical feature that does has a row for each of its commonest levels.
        """
        check_count("n", n, 1)
        found, features = self._discriminants, self.model_data.design.features
        weights = found.directions[:, :n] / found.points.sd[:, None]
        unused = np.setdiff1d(np.arange(len(features)), found.points.feature)
        feature, level = (
            np.append(found.points.feature, unused),
            np.append(found.points.level, np.full(len(unused), -1)),
        )
        order = np.lexsort((level, feature))
        names = [name_column(features[feature[at]], level[at]) for at in order]
        columns = pd.Index([f"direction_{number + 1}" for number in range(weights.shape[1])], name="direction")
        index = pd.Index(names, name="feature", tupleize_cols=False)
        return pd.DataFrame(np.pad(weights, [(0, len(unused)), (0, 0)])[order], index, columns)

    def _require_rows(self) -> None:
        if not self.has_rows:
            NO_ROWS.refuse()

    def _free_names(self, stem: str, n: int) -> list[str]:
        """``stem_1``, ``stem_2``, ..., less those that a label has."""
        taken = {str(name).casefold() for name in self.known_classes}
        return list(islice((name for number in count(1) if (name := f"{stem}_{number}") not in taken), n))

    def _class_index(self) -> pd.Index:
        return pd.Index(self.classes, name="class", tupleize_cols=False)

    def _class_values(self, codes: Ints) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, self._class_index().rename(None))

    def _class_series(self, codes: Ints, index: pd.Index) -> pd.Series:
        return pd.Series(self._class_values(codes), index, name=self.model_data.design.label)

    def _is_labeled(self) -> Bools:
        """Which rows have a label, certain or not."""
        labels = self.model_data.labels
        return (labels.codes >= 0) | (labels.probabilities is not None and labels.probabilities.any(axis=1))

    def _posterior(self) -> Floats:
        self._require_rows()
        return np.eye(len(self.classes))[self.estimator.labels_]

    def _label_posterior(self) -> Floats:
        """The posterior, allowing that a label may be wrong."""
        return self._posterior()

    @cached_property
    def _tally(self) -> Tally:
        codes, n_classes = self.model_data.labels.codes, len(self.classes)
        return Tally(*(np.bincount(part, minlength=n_classes) for part in (self.estimator.labels_, codes[codes >= 0])))

    @cached_property
    def _profile(self) -> ClassProfile:
        return describe_classes(self.model_data.X, self._posterior())

    @cached_property
    def _discriminants(self) -> Discriminants:
        self._require_rows()
        data = self.model_data
        return Discriminants.of(data.X, self.estimator.labels_, self._profile, data.design.is_categorical)

    def _method_params(self) -> dict[str, np.ndarray]:
        """The method's own columns of ``params``, each of shape (n_classes, n_features)."""
        return {}
