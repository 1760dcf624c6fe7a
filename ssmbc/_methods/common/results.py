"""The results that every method shares."""

import os
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from itertools import count, islice
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from ssmbc._data import Markers, ModelData, as_pandas, did_you_mean
from ssmbc._describe.profile import ClassProfile, describe_classes
from ssmbc._describe.suggest import suggest_rows
from ssmbc._methods.common.bootstrap import Bootstrap
from ssmbc._methods.common.resample import Resampler
from ssmbc._methods.common.saved import PROFILE, TALLY, Saved, Tally, read_digest
from ssmbc._report import Summary, Table, fit_tables, model_tables
from ssmbc._report.plots.density import plot_density
from ssmbc._report.plots.fitted import Fitted
from ssmbc._report.plots.heat import plot_relevance
from ssmbc._report.plots.scatter import plot_classification, plot_uncertainty
from ssmbc._runtime.options import check_choice, check_count
from ssmbc._runtime.tasks import run_fits
from ssmbc._saving import NO_ROWS, Contents, write_file
from ssmbc._typing import Bools, Floats, Ints, Seed
from ssmbc.exceptions import FileError, OptionError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PLOTS: dict[str, Callable[..., "Axes | Figure"]] = {
    "classification": plot_classification,
    "uncertainty": plot_uncertainty,
    "relevance": plot_relevance,
    "density": plot_density,
}
PROFILE_COLUMNS = ("mean", "sd", "background_mean", "background_sd", "effect", "relevance")


class Results:
    """A fit of any method. As it stands, it serves one that gives each row a single class.

    Attributes
    ----------
    known_classes : list
        The classes that have labels, as the user wrote them.
    new_classes : list of str
        ``new_1``, ``new_2``, ..., largest first. A name that a label already has is skipped.
    estimator
        The fitted scikit-learn estimator. Its classes are the positions in ``classes``.
    model_data : ModelData
        The matrix, the label codes and the design that the estimator was fitted to.
    """

    # A method's subclass sets these two, and may extend _method_params, _facts, _tables and _notes. The last three
    # may use the rows only if has_rows.
    _title: ClassVar[str]
    _saved: ClassVar[Saved]

    def __init__(self, model_data: ModelData, estimator: Any) -> None:
        self.model_data = model_data
        self.estimator = estimator
        self.known_classes = list(model_data.labels.classes)
        taken = {str(name).casefold() for name in self.known_classes}
        free_names = (name for number in count(1) if (name := f"new_{number}") not in taken)
        self.new_classes = list(islice(free_names, len(estimator.classes_) - len(self.known_classes)))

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

    def predict(self, newdata: pd.DataFrame) -> pd.Series:
        """The class of each new row. Columns are matched by name, and any labels in ``newdata`` are ignored."""
        newdata = as_pandas(newdata)
        return self._class_series(self._predict_proba(newdata).argmax(axis=1), newdata.index)

    def predict_proba(self, newdata: pd.DataFrame) -> pd.DataFrame:
        """Each new row's probability of each class."""
        newdata = as_pandas(newdata)
        return pd.DataFrame(self._predict_proba(newdata), newdata.index, self._class_index(), copy=False)

    def summary(self, max_features: int | None = 5) -> Summary:
        """A report of the fit, with up to ``max_features`` relevant features for each class (None for all)."""
        fit_tables.check_feature_limit(max_features)
        return Summary(self._title, self._facts(), self._tables(max_features), self._notes())

    def plot(
        self, what: str = "classification", ax: "Axes | None" = None, *, features: Markers = None
    ) -> "Axes | Figure":
        """Draw the fit with matplotlib. Each class has the same color in every plot.

        Parameters
        ----------
        what : {"classification", "uncertainty", "relevance", "density", "bic"}
            The rows by class, or sized by their uncertainty, in the directions that separate the classes; a heat map of
            ``relevance``; each class's density against the background; or, for a mixture, the ``bic_path``.
        ax : Axes, optional
            Where to draw. On given Axes, "density" shows one feature.
        features : name or list of names, optional
            The features to show instead of the most telling ones. The first two plots take one or two.

        Returns
        -------
        Axes, or the Figure if there are several
        """
        if what == "bic":
            if features is not None:
                raise OptionError('The plot "bic" shows no features. Leave out features=.')
            return self._plot_search(ax)
        if not isinstance(what, str) or what not in PLOTS:
            choices = [*PLOTS, "bic"]
            raise OptionError(f"what={what!r} is no plot.{did_you_mean(what, choices)} Use one of {choices}.")
        self._require_rows()
        fit = Fitted(self.model_data, self.classes, self.estimator.labels_, self._posterior(), self._profile)
        return PLOTS[what](fit, ax, features)

    def bootstrap(self, n: int = 200, n_jobs: int | None = None, random_state: Seed = None) -> Bootstrap:
        """Refit, search included, to ``n`` resamples of the rows, to see how far the result can be trusted.

        Parameters
        ----------
        n : int
        n_jobs : int, optional
            Worker processes; None is every core. The result depends neither on it nor on joblib's backend.
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        Bootstrap
            Each class's ``stability``, each feature's selection frequency, and ``conf_int()``.
        """
        check_count("n", n, 1)
        self._require_rows()
        refit = Resampler.of(self.estimator, self.model_data.X, self.model_data.labels)
        seeds = np.random.default_rng(random_state).integers(2**32, size=n).tolist()
        draws = run_fits(refit, seeds, n_jobs, getattr(self.estimator, "progress", True), "Bootstrap")
        return Bootstrap(draws, self.posterior.mean(), self.params, len(self.known_classes))

    def suggest_labels(self, n: int = 10) -> pd.DataFrame:
        """The ``n`` unlabeled rows most worth an expert's time, best first, on those rows' index.

        The columns are the row's present ``class``, its ``uncertainty``, the ``reason``, and its ``position`` in the
        data. The rows complement each other, and any first few of them are the best few. A row with an uncertain
        label counts as labeled.
        """
        check_count("n", n, 0)
        data, posterior, is_labeled = self.model_data, self._posterior(), self._is_labeled()
        rows, is_typical, rivals = suggest_rows(
            data.X, data.design.is_categorical, posterior, self._profile, is_labeled, len(self.known_classes), n
        )
        columns = {
            "class": self._class_values(self.estimator.labels_[rows]),
            "uncertainty": self.uncertainty.to_numpy()[rows],
            "reason": list(map(self._explain_suggestion, self.estimator.labels_[rows], is_typical, rivals)),
            "position": rows,
        }
        return pd.DataFrame(columns, data.index[rows])

    def save(self, path: str | os.PathLike[str], rows: bool = True) -> None:
        """Write the fit to a file for ``ssmbc.load``. The file holds no pickle.

        Parameters
        ----------
        path : str or Path
            A saved fit that is already there is replaced, and only by a complete one. Any other file is an error.
        rows : bool
            Whether the file holds the fitted rows, with their labels and index. Without them it predicts the same, and
            keeps all that describes the classes.
        """
        check_choice("rows", rows, (True, False))
        contents = self._saved.write(self.model_data, self.estimator)
        if rows:
            self._require_rows()
        else:
            self._refuse_hidden_rows()
            contents.values.update(TALLY.write(self._tally) | PROFILE.write(self._profile))
        write_file(path, contents, rows)

    @classmethod
    def _restore(cls, contents: Contents, parts: Mapping[str, type]) -> Self:
        results = cls(*cls._saved.read(contents, parts))
        if not results.has_rows:
            results._tally, results._profile = read_digest(contents.values)
        return results

    def _require_rows(self) -> None:
        if not self.has_rows:
            NO_ROWS.refuse()

    def _refuse_hidden_rows(self) -> None:
        """Raise if the model alone would give a row away."""
        cause = self._saved.find_rows(self.estimator, self.model_data.X) if self.has_rows else None
        for code in np.flatnonzero(self._tally.sizes == 1)[:1]:
            cause = f"the class {self.classes[code]!r} has a single row, which is its mean"
        if cause:
            raise FileError(
                f"This fit cannot be saved with rows=False, since {cause}. Save it with its rows, and share it only "
                "where you could share those."
            )

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {self.formula!r}: {self.nobs} rows, {len(self.known_classes)} known and "
            f"{len(self.new_classes)} new classes; see summary()>"
        )

    def _explain_suggestion(self, code: int, is_typical: bool, rival: int) -> str:
        if is_typical:
            return f"typical of {self.classes[code]}"
        if rival >= 0:
            return f"between {self.classes[code]} and {self.classes[rival]}"
        return f"in a part of {self.classes[code]} with no label"

    def _plot_search(self, ax: "Axes | None") -> "Axes":
        raise OptionError(
            f'{type(self.estimator).__name__} has no likelihood, and so no BIC. Only method="3smbc" does.'
        )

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

    def _predict_proba(self, newdata: pd.DataFrame) -> Floats:
        X = self.model_data.design.transform(newdata)
        self.model_data.require_complete(X, newdata.index, type(self.estimator).__name__)
        return np.eye(len(self.classes))[self.estimator.predict(X) if len(X) else []]

    @cached_property
    def _tally(self) -> Tally:
        codes, n_classes = self.model_data.labels.codes, len(self.classes)
        return Tally(*(np.bincount(part, minlength=n_classes) for part in (self.estimator.labels_, codes[codes >= 0])))

    @cached_property
    def _profile(self) -> ClassProfile:
        return describe_classes(self.model_data.X, self._posterior())

    def _method_params(self) -> dict[str, np.ndarray]:
        """The method's own columns of ``params``, each of shape (n_classes, n_features)."""
        return {}

    def _facts(self) -> dict[str, object]:
        labels = self.model_data.labels
        facts: dict[str, object] = {"Formula": " ".join(self.formula.split()), "Rows": self.nobs}
        facts["Labeled rows"] = int(self._tally.n_labeled.sum())
        if self.has_rows and labels.probabilities is not None:
            facts["Uncertain labels"] = int(labels.probabilities.any(axis=1).sum())
        return facts | {
            "Features": len(self.model_data.design.features),
            "Known classes": len(self.known_classes),
            "New classes": len(self.new_classes),
            "Converged": self.converged,
        }

    def _tables(self, max_features: int | None) -> list[Table]:
        """The class table first, then what describes the classes."""
        if not self.has_rows:
            classes = model_tables.tabulate_tally(self.relevance, len(self.known_classes), *self._tally)
            return [classes, model_tables.tabulate_params(self.params, max_features)]
        return [
            fit_tables.tabulate_classes(self.model_data, self.estimator.labels_, self.uncertainty, self.relevance),
            fit_tables.tabulate_relevant_features(self.model_data, self.estimator.labels_, self.params, max_features),
            fit_tables.tabulate_doubtful_labels(self.doubtful_labels()),
        ]

    def _explain_stop(self) -> str:
        return "The fit stopped at its iteration limit. Raise max_iter."

    def _notes(self) -> list[str]:
        warning = [] if self.converged else [self._explain_stop()]
        if not self.has_rows:
            return [*warning, "This model was saved without its rows, so nothing here speaks of a single row."]
        return warning + fit_tables.describe_data(self.model_data)
