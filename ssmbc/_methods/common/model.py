"""A fitted estimator, as the results read it. What differs between the methods is said here, or in a subclass."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from ssmbc._data import ModelData
from ssmbc._data.model_data import require_complete
from ssmbc._describe.impute import Filler
from ssmbc._describe.misfit import measure_misfit
from ssmbc._describe.profile import ClassProfile, describe_classes
from ssmbc._methods.common.names import ClassNames
from ssmbc._methods.common.resample import Refit, refit_repeated
from ssmbc._report.plots.fitted import Sampler
from ssmbc._runtime.threads import single_blas_thread
from ssmbc._saving import Omitted
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import OptionError


class Training(NamedTuple):
    """An estimator that is not fitted, the rows with its labels, and the fit's class for each of their classes."""

    estimator: Any
    data: ModelData
    class_of: Ints


class FittedModel:
    """An estimator, the design that makes its input, and the names of its classes.

    As it stands, it serves a method that gives each row a single class. Wherever a method below takes ``data``, that
    is the fitted rows.
    """

    refit: Refit = staticmethod(refit_repeated)
    follows_test = True  # whether the test of a new class, where one was made, decided which there are
    has_probabilities = False  # whether its posterior is more than 0 and 1
    drops_wild = False  # whether a value far from all others of its feature counts as missing
    sampler: Sampler | None = None  # draws rows, if the model has a density
    outliers: Bools | bool = False  # whether each fitted row fits no class

    def __init__(self, estimator: Any, data: ModelData) -> None:
        self.estimator = estimator
        self.design = data.design
        self.names = ClassNames.of(data.labels.classes, len(estimator.classes_))
        self.class_of_component = np.arange(len(estimator.classes_))

    @property
    def fitted(self) -> "FittedModel":
        """The model whose classes are the estimator's own, before anything that the user has decided."""
        return self

    def read_features(self, table: pd.DataFrame) -> Floats:
        """The matrix that the estimator takes for a table."""
        X = self.design.transform(table)
        require_complete(self.design, X, table.index, type(self.estimator).__name__)
        return X

    def read_covariates(self, table: pd.DataFrame) -> dict[str, Floats | None]:
        """The keyword arguments that the estimator takes beside that matrix."""
        return {}

    def judge(self, X: Floats, profile: ClassProfile, covariates: Floats | None = None) -> tuple[Floats, Floats]:
        """The class probabilities, and each row's misfit, which is over 1 where its class's model rules it out."""
        return np.eye(len(self.names.all))[self.estimator.predict(X)], measure_misfit(X, profile)

    def classify(
        self, X: Floats, profile: ClassProfile, covariates: Floats | None = None
    ) -> tuple[Ints, Floats, Floats]:
        """Each row's class, and then what ``judge`` returns."""
        probabilities, misfit = self.judge(X, profile, covariates)
        return probabilities.argmax(axis=1), probabilities, misfit

    def remove_effects(self, X: Floats, covariates: Floats | None) -> Floats:
        """New rows as they would be under the conditions at which the classes are described."""
        return X

    def fill(
        self, X: Floats, imputer: Filler, covariates: Floats | None = None, is_labeled: Bools | None = None
    ) -> Floats:
        """``X`` with each gap at its expectation. Only fitted rows come with ``is_labeled``."""
        with single_blas_thread():
            return imputer.fill(X)

    def adjust(self, data: ModelData, is_labeled: Bools) -> ModelData:
        """The rows as the classes were fitted to them."""
        return data

    def label_codes(self, data: ModelData) -> Ints:
        """Each row's certain label, as a position in ``names.with_parents``, or -1."""
        return data.labels.codes

    def allowed_classes(self) -> Bools:
        """For each of those labels, the classes that it allows."""
        return np.eye(len(self.names.all), dtype=bool)

    def assigned(self) -> Ints:
        """Each row's class."""
        return self.estimator.labels_

    def posterior(self) -> Floats:
        """Each row's probability of each class, given the labels."""
        return np.eye(len(self.names.all))[self.estimator.labels_]

    def label_posterior(self, data: ModelData) -> Floats:
        """The posterior, allowing that a label may be wrong."""
        return self.posterior()

    def component_of_row(self, data: ModelData, classes: Ints) -> Ints:
        """Each row's most probable component among those of its class."""
        return classes

    def held_out(self) -> Ints | None:
        """Each labeled row's class without its label, or -1, if the fit made folds of its own."""
        return None

    def evidence(self) -> pd.DataFrame | None:
        """A line for each new class, with its nearest class and the distance, if the fit recorded them."""
        return None

    def candidates(self) -> pd.DataFrame | None:
        """A line for each new class and then for each lead, if the fit tested any."""
        return self.estimator.candidates_

    def candidate_of_row(self) -> Ints:
        """Each row's line among the candidates, or -1. With no test, those are the new classes."""
        if self.estimator.candidates_ is None:
            return np.maximum(self.assigned() - len(self.names.known), -1)
        return self.estimator.candidate_of_

    def candidate_parents(self) -> list[Hashable | None]:
        """The parent of each of the first candidates, as far as any has one."""
        return []

    def profile(self, data: ModelData) -> ClassProfile:
        """The description of each class on each feature."""
        return describe_classes(data.X, self.posterior(), data.weights)

    def levels(self) -> dict[int, Floats]:
        """The values of each feature that the model takes for a flag, an ordinal scale or a category."""
        return {}

    def measure_baseline_distance(self, data: ModelData) -> float | None:
        """How far the rows lie from rows drawn from the model, for a method that can annotate a query without them."""
        return None

    @property
    def shows_progress(self) -> bool:
        """False if the user switched the progress bar off."""
        return self.estimator.get_params(deep=False).get("progress", True)

    def unfitted(self) -> Any:
        """A copy of the estimator for a refit, with one thread, no seed and no progress bar."""
        estimator = clone(self.estimator).set_params(n_jobs=1, random_state=None)
        options = estimator.get_params()
        for name, value in options.items():
            if isinstance(value, Omitted):
                raise OptionError(
                    f"The option {name} (a {value.description}) was left out when this fit was saved, and a refit "
                    f"needs it. Put it back with res.estimator.set_params({name}=...)."
                )
        return estimator.set_params(progress=False) if "progress" in options else estimator

    def warm_start(self, data: ModelData, classes: Ints) -> dict[str, Ints]:
        """The keyword arguments with which a further fit to these rows, which have these classes, can build on this."""
        return {}

    def training(self, data: ModelData) -> Training:
        """What a refit to these rows starts from."""
        return Training(self.unfitted(), data, np.arange(len(self.names.known)))


class LikelihoodModel(FittedModel):
    """A mixture. Its estimator has ``posterior_``, ``outliers_``, ``predict_proba`` and ``sample``."""

    has_probabilities = True

    def __init__(self, estimator: Any, data: ModelData) -> None:
        super().__init__(estimator, data)
        self.sampler = estimator.sample
        self.outliers = estimator.outliers_

    def judge(self, X: Floats, profile: ClassProfile, covariates: Floats | None = None) -> tuple[Floats, Floats]:
        return self.estimator.predict_proba(X), measure_misfit(X, profile)

    def posterior(self) -> Floats:
        return self.estimator.posterior_
