"""The results that every method shares."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from ssmbc._data import Design, Markers, ModelData, did_you_mean
from ssmbc._data.cells import write_results
from ssmbc._describe.marginals import Marginals
from ssmbc._describe.markers import Contrasts
from ssmbc._describe.spread import find_spread_labels
from ssmbc._methods.common import by_feature, by_row, held_out, predicting
from ssmbc._methods.common.bootstrap import Bootstrap, run_bootstrap
from ssmbc._methods.common.candidates import WeighedGroups, candidate_membership
from ssmbc._methods.common.individuals import (
    Individuals,
    refuse_small_classes,
    refuse_too_few,
    without_rare_categories,
    without_rare_levels,
)
from ssmbc._methods.common.model import FittedModel
from ssmbc._methods.common.names import ClassNames
from ssmbc._methods.common.rows import Digest, RowsInMemory, RowSource
from ssmbc._methods.common.saved import Saved
from ssmbc._methods.curation import decisions
from ssmbc._methods.curation.model import CuratedModel, curate_source
from ssmbc._methods.curation.refit import update
from ssmbc._methods.curation.saved import write_curation
from ssmbc._methods.curation.state import Curation, distinct_names
from ssmbc._report import Summary, Table, findings, fit_tables
from ssmbc._report.decisions import describe_decisions, tabulate_decisions
from ssmbc._report.page import write_report
from ssmbc._report.plots.density import plot_density
from ssmbc._report.plots.fitted import Fitted, read_embedding
from ssmbc._report.plots.heat import plot_relevance
from ssmbc._report.plots.markers import plot_markers
from ssmbc._report.plots.pairs import plot_contours, plot_pairs
from ssmbc._report.plots.profiles import plot_profiles
from ssmbc._report.plots.scatter import plot_classification, plot_directions, plot_uncertainty
from ssmbc._report.spread import describe_spread
from ssmbc._runtime.options import check_choice, check_count, check_share
from ssmbc._saving import Contents, write_file
from ssmbc._stream.partitions.passes import is_partitioned, map_partitions
from ssmbc._typing import Seed
from ssmbc.exceptions import OptionError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PLOTS: dict[str, Callable[..., "Axes | Figure"]] = {
    "classification": plot_classification,
    "uncertainty": plot_uncertainty,
    "directions": plot_directions,
    "relevance": plot_relevance,
    "markers": plot_markers,
    "density": plot_density,
    "profiles": plot_profiles,
    "pairs": plot_pairs,
    "contours": plot_contours,
}


class Results:
    """A fit of any method. As it stands, it serves one that gives each row a single class.

    Attributes
    ----------
    known_classes : list
        The classes that have labels, as the user wrote them.
    new_classes : list of str
        ``new_1``, ``new_2``, ..., largest first. A name that a label already has is skipped.
    estimator
        The fitted scikit-learn estimator. Its classes are the positions in ``classes``, but it knows nothing of
        ``rename``, ``split``, ``update`` or a hierarchy.
    model_data : ModelData
        The matrix, the label codes and the design of the fit.
    """

    # Results hold a model (model.py) and a source of rows (rows.py), which by default is model_data itself. Both come
    # as they were fitted, and as the user has curated them. A method's subclass sets these three, and may extend
    # _method_params, _facts, _tables and _notes.
    _title: ClassVar[str]
    _saved: ClassVar[Saved]
    _model_type: ClassVar[type[FittedModel]] = FittedModel

    def __init__(
        self, model_data: ModelData, estimator: Any, rows: RowSource | None = None, curation: Curation | None = None
    ) -> None:
        model = self._model_type(estimator, model_data)
        if rows is None:
            rows = RowsInMemory(model, model_data)
            model_data = rows.data
        self._fitted_model, self._fitted_rows, self._fitted_data = model, rows, model_data
        self._curation = curation
        if curation is not None:
            model, rows = CuratedModel(model, rows, curation), curate_source(curation, rows)
        self._model, self._rows = model, rows
        self.model_data = rows.whole().data if rows.has_rows else model_data
        self.estimator = estimator
        self.known_classes = list(self._model.names.known)
        self.new_classes = list(self._model.names.new)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {self.formula!r}: {self.nobs} rows, {len(self.known_classes)} known and "
            f"{len(self.new_classes)} new classes; see summary()>"
        )

    @property
    def classes(self) -> list[Hashable]:
        """The known classes, then the new ones."""
        return list(self._model.names.all)

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self._model.design.formula

    @property
    def nobs(self) -> int:
        """The number of rows, labeled or not."""
        return int(self._rows.tally.sizes.sum())

    @property
    def has_rows(self) -> bool:
        """False for a model that was saved with ``rows=False``."""
        return self._rows.has_rows

    @property
    def converged(self) -> bool:
        """False if the fit stopped at its iteration limit."""
        return bool(self.estimator.converged_)

    @property
    def left_out(self) -> dict[Hashable, str]:
        """The features that the fit ignores, each with the reason: ``"constant"`` or ``"all missing"``."""
        return self._model.design.left_out

    # The fitted rows

    @cached_property
    def classification(self) -> pd.Series:
        """Each row's class, as a categorical Series on the data's index."""
        return self._rows.map(by_row.classification)

    def classification_at(self, probability: float = 0.95) -> pd.Series:
        """For each row, the deepest name that has this probability: its class, a parent of that, or ``"unknown"``.

        The parents are those of ``hierarchy=``, and the classes that were split."""
        check_share("probability", probability)
        return self._rows.map(partial(by_row.classification_at, probability=probability))

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """Each row's probability of each class (mclust's ``z``). A hard method gives 0 and 1."""
        return self._rows.map(by_row.posterior)

    @cached_property
    def uncertainty(self) -> pd.Series:
        """One minus each row's probability of its class. Zero for a row that its label fixes."""
        return self._rows.map(by_row.uncertainty)

    @property
    def entropy(self) -> float:
        """1 − the posterior's mean entropy over log K: 1 if every row's class is certain, and 0 if it is a toss-up.

        The mean is weighted as the fit was, and leaves out a row with no value and no label. It is NaN for one class,
        and 1 for a method that gives no probabilities.
        """
        entropy = self._rows.entropy
        return np.nan if entropy is None else float(entropy)

    def to_frame(self) -> pd.DataFrame:
        """Each row's ``class``, ``labeled``, ``uncertainty``, ``outlier`` and ``p_<class>``, on the data's index.

        Classes are text, so that the table writes to CSV and Parquet as it is. A row with an uncertain label, or
        a parent's, counts as labeled. A method that does not judge outliers has none.
        """
        return self._rows.map(by_row.to_frame)

    def write_to(self, adata: Any) -> None:
        """Add the columns of ``to_frame`` to an AnnData's ``obs``, and ``posterior`` to its ``obsm``.

        Each name has ``ssmbc_`` in front, and ``|`` for any ``/``, which an h5ad file cannot hold there. The results
        of an earlier fit are replaced. Cells are matched by name, so they may be some of the fitted ones."""
        write_results(adata, self._rows.collect(by_row.to_frame))

    def doubtful_labels(self) -> pd.DataFrame:
        """The labeled rows that the fit would put in another class, worst first, on those rows' index.

        The columns are ``label``, ``suggested``, and the ``probability`` of the suggested class.
        """
        return self._rows.collect(by_row.doubtful_labels).sort_values("probability", ascending=False, kind="stable")

    @cached_property
    def components(self) -> pd.DataFrame:
        """The parts that the classes are made of, numbered from 1: each one's ``class``, ``size`` and ``n_labeled``."""
        counts = self._rows.collect(partial(by_row.count_components, ranks=self._rows.sample().component_ranks))
        table = counts.groupby("component").sum()
        table.insert(0, "class", self._model.names.decode(np.sort(self._model.class_of_component)))
        return table

    @cached_property
    def component_membership(self) -> pd.Series:
        """Each row's most probable component among those of its class, on the data's index."""
        return self._rows.map(partial(by_row.component_membership, ranks=self._rows.sample().component_ranks))

    # New rows

    def predict(self, newdata: Any, reject: bool = True) -> pd.Series:
        """The class of each new row. Columns and ``var_names`` are matched by name, and any labels are ignored.

        A row that fits no class is ``"unknown"``, or ``"unknown_1"`` if a class has that name, and a column in other
        units is an error. With ``reject=False``, every row gets its best class.
        """
        return self._apply(predicting.predict, newdata, reject=reject, is_partition=is_partitioned(newdata))

    def predict_proba(self, newdata: Any, reject: bool = True) -> pd.DataFrame:
        """Each new row's probability of each class. A column in other units is an error, unless ``reject=False``."""
        return self._apply(predicting.predict_proba, newdata, reject=reject)

    def _apply(self, function: Callable[..., Any], newdata: Any, **options: bool) -> Any:
        """A function of ``predicting``, for a table. Dask's workers get no fitted row, and one thread each."""
        if not is_partitioned(newdata):
            return function(self._model, self._rows, self._model.design.as_table(newdata)[0], **options)
        data, estimator = self._saved.without_rows(self._fitted_data, self.estimator)
        model, digest = self._model_type(estimator.set_params(n_jobs=1), data), Digest.of(self._fitted_rows)
        if self._curation is not None:
            model = CuratedModel(model, digest, replace(self._curation, labels=None, rows=None))
        return map_partitions(newdata, partial(function, model, digest, **options))

    # What sets a class apart

    @cached_property
    def relevance(self) -> pd.DataFrame:
        """Classes × features: how sure it is that the class stands apart on the feature. From 0.8, call it relevant."""
        return pd.DataFrame(self._rows.profile.relevance, self._model.names.index, self._model.design.names, copy=True)

    @cached_property
    def params(self) -> pd.DataFrame:
        """Each class on each feature beside that feature's background, in the user's units.

        ``effect`` is the signed, unit-free distance of the class from the rest. The background is NaN where no two
        classes share a distribution. A categorical feature has no mean or sd: its probabilities are in ``profiles``.
        """
        codes = slice(None) if self._curation is None else self._curation.origins
        own_columns = {name: values[codes] for name, values in self._method_params().items()}
        return by_feature.params(self._model, self._rows.profile, own_columns)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """Each class's distribution on each feature, by (``feature``, ``level``), with a column for each class.

        Each level of a flag, a category or an ordinal scale has its probability, and a number has the levels ``"mean"``
        and ``"sd"``. Each row counts by its weight and its ``posterior``, on the features that it has a value of.
        Nothing is smoothed, and the variance's divisor is n.
        """
        return by_feature.profiles(self._model.design, self._marginals, self._model.names.index)

    @property
    def _marginals(self) -> Marginals:
        return by_feature.recall_marginals(self._model.design, self._rows)

    def contrast(self, a: Hashable, b: Hashable | None = None, *, by_level: bool = False) -> pd.DataFrame:
        """How the rows of one class or lead differ from another's, feature by feature, strongest first.

        Parameters
        ----------
        a, b : name of a class or a lead
            ``b`` is by default the class nearest to ``a``. A class is compared with a lead without the lead's rows.
        by_level : bool
            Whether to give instead the two probabilities of every level in ``profiles``, by (``feature``, ``level``).

        Returns
        -------
        DataFrame
            The ``mean`` of ``a``, the ``other_mean`` of ``b``, and the ``effect``: their difference in pooled standard
            deviations. A categorical feature has no means, and its effect no sign. It has the ``level`` that ``a`` has
            most in excess, with its ``probability`` there and the ``other_probability`` in ``b``.
            ``attrs["other"]`` names ``b``.
        """
        check_choice("by_level", by_level, (False, True))
        return self._weighed.contrast(a, b, by_level)

    def markers(self, n: int = 10) -> pd.DataFrame:
        """Up to ``n`` features that are highest in each class, by (``class``, ``feature``), best first.

        Every numeric column takes part, also one that was not chosen for the model. Reads count as shares of their
        row's total. There is no p-value, since the classes were drawn from these features.

        Returns
        -------
        DataFrame
            The ``log2_fold_change`` of the class's mean over that of the other rows (NaN if a value is negative); the
            ``share_nonzero`` of its rows and the ``other_share_nonzero``; and the ``auc``, by which they are ranked:
            the chance that a row of the class is higher than one outside it.
        """
        check_count("n", n, 0)
        return by_feature.markers(*self._markers, self._model.names.index, n)

    @cached_property
    def _markers(self) -> tuple[list[Hashable], Contrasts]:
        return by_feature.contrast_markers(self._rows.sample())

    def directions(self, n: int = 2) -> pd.DataFrame:
        """Features × directions: up to ``n`` axes that best part the classes (Fisher's), in the features' units.

        ``data[features] @ res.directions()`` places the rows, with a standard deviation of about 1 within a class. With
        K classes, the first K - 1 directions part them, and the rest show their spread. At most 40 features take part,
        and the others have 0. A categorical feature that does has a row for each of its commonest levels.
        """
        check_count("n", n, 1)
        return by_feature.directions(self._rows.sample(), n)

    @property
    def _fitted_classes(self) -> pd.Index:
        """The estimator's own classes, under their present names, for the tables of its parameters."""
        parts = self._decided.parts[: len(self.estimator.classes_)] if self._curation else None
        return ClassNames(distinct_names(parts)).index if parts else self._model.names.index

    def _by_fitted_class(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, self._fitted_classes, self._model.design.names, copy=True)

    def _method_params(self) -> dict[str, np.ndarray]:
        """The method's own columns of ``params``, each with a line for each class of the estimator's."""
        return {}

    # New classes and leads

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """Every group that was weighed as a new class: the accepted ones, then the leads, each strongest first.

        The columns are its ``size``, ``n_labeled``, the ``p_value`` that allows for the search (NaN if no test was
        made), the ``nearest`` class, the ``distance`` to it in standard deviations, whether it was ``accepted``, and
        the ``reason``. No two share a row. With a hierarchy, ``parent`` is the deepest one that its rows' labels agree
        on, or missing. A class that the user has named, merged or split is no candidate.
        """
        return self._weighed.explained.drop(columns="ground")

    @cached_property
    def candidate_membership(self) -> pd.Series:
        """Each row's candidate, or missing, as a categorical Series on the data's index."""
        return self._rows.map(candidate_membership)

    @property
    def labels_are_random(self) -> bool:
        """Whether the fit treated the labeled rows as a random sample of each class, as declared or as it judged.

        It is False with no labels and with ``labeling="picked"``. Otherwise it is True if every row has a label, and
        for a fit that tests no class, since that makes no allowance for picked labels.
        """
        return self._weighed.search.labels_are_random if self._curation else bool(self.estimator.labels_are_random_)

    @property
    def detectable_size(self) -> float:
        """The fewest rows that a class needs for its lack of labels to name it; infinite unless labels are random.

        It follows from ``alpha`` and from the share of the known classes' rows that have a label, and allows for a
        sample that the test was run on, for copies of rows, and for labels that come by group. A smaller class is found
        only if it stands well apart.
        """
        return self._weighed.search.detectable_size

    def suggest_labels(self, n: int = 10) -> pd.DataFrame:
        """The ``n`` unlabeled rows most worth an expert's time, best first, on those rows' index.

        First come typical rows of the new classes and of the leads, whose labels would settle them. The columns are
        the row's present ``class``, its ``uncertainty``, the ``reason``, and its ``position`` in the data. The rows
        complement each other, and any first few of them are the best few. A row with an uncertain label counts as
        labeled, but one with a parent's does not.
        """
        check_count("n", n, 0)
        return self._weighed.suggest_labels(n)

    @cached_property
    def _weighed(self) -> WeighedGroups:
        return WeighedGroups(self._model, self._rows, self._fitted_rows)

    # Curating

    def rename(self, names: Mapping[Hashable, Hashable]) -> Self:
        """The results with other names for some classes. Nothing is refitted, and these results stay as they are.

        Parameters
        ----------
        names : dict
            From classes to their names, as in ``{"new_1": "Pvalb"}``. A new class that is named becomes a known one.
            Classes that end up with one name are merged, and their probabilities add. No row moves between others.
        """
        return self._curated(decisions.rename(self._decided, self._fitted_rows, names))

    def split(self, name: Hashable, n: int = 2) -> Self:
        """The results with a class cut into ``n`` known ones, ``<name>_1``, ``<name>_2``, ..., largest first.

        The default model is fitted to that class's rows alone, with no test. No other row moves. The name becomes the
        parent of the parts, so a row with that label is one of them.
        """
        return self._curated(decisions.split(self._decided, self._fitted_rows.whole(), name, n))

    def update(self, labels: pd.Series, *, unlabeled: Markers = None) -> Self:
        """Fit again, with further labels. All decisions hold, and a new class that is found again keeps its name.

        Parameters
        ----------
        labels : Series
            On part of the data's index. A label replaces the row's earlier one, and a missing value changes nothing.
            A new class takes the label that its typical rows are given.
        unlabeled : value or list of values, optional
            As in ``ssmbc.fit``. The values that the fit read as unlabeled always are.
        """
        self._model.unfitted()  # a fit that cannot be refitted says so first, since its rows would not help
        fitted = self._fitted_rows.whole()
        rows, curation = update(fitted, self._decided, labels, unlabeled)
        return type(self)(rows.data, rows.model.estimator, rows, curation)

    @property
    def _decided(self) -> Curation:
        return self._curation or Curation.none(self._model.names, self._rows)

    def _curated(self, curation: Curation) -> Self:
        return type(self)(self._fitted_data, self.estimator, self._fitted_rows, curation)

    # Refits

    @property
    def held_out_accuracy(self) -> float:
        """The share of the labeled rows that get their class with their label hidden; NaN if none can be tried.

        It takes four refits on first use. With many labels or values, the default model knows it from its fit.
        """
        counts = self.held_out_confusion.to_numpy()
        return float(counts.trace() / counts.sum()) if counts.any() else np.nan

    @property
    def expected_accuracy(self) -> float:
        """The share of the unlabeled rows that should have the right class: the mean of their top probabilities.

        Unlike the held-out accuracy, it allows that the labeled rows may be the easy ones. It is NaN if every row has a
        label, and for a method that gives no probabilities.
        """
        expected = self._rows.expected_accuracy
        return np.nan if expected is None else float(expected)

    @cached_property
    def held_out_confusion(self) -> pd.DataFrame:
        """Labels × classes: how many labeled rows get each class with their label hidden.

        A group, and the copies of a row, are hidden together. A new class that only a refit has gets a further column.
        """
        return held_out.held_out_confusion(self._rows.sample())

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
        self._model.unfitted()  # a fit that cannot be refitted says so first, since its rows would not help
        return run_bootstrap(self._rows.whole(), self.params, n, n_jobs, random_state)

    # Saving

    def save(self, path: str | os.PathLike[str], rows: bool = True) -> None:
        """Write the fit to a file for ``ssmbc.load``. The file holds no pickle.

        Parameters
        ----------
        path : str or Path
            A saved fit that is already there is replaced, and only by a complete one. Any other file is an error.
        rows : bool
            Whether the file holds the fitted rows, with their labels and index. Without them it holds nothing of one
            individual, predicts the same for the others, and keeps all that describes the classes.
        """
        check_choice("rows", rows, (True, False))
        if rows:
            contents = self._saved.write(self._fitted_rows.whole().data, self.estimator, None)
            curation = self._curation
        else:
            contents, curation = self._write_alone()
        write_file(path, contents._replace(values=contents.values | write_curation(curation, rows)))

    def _write_alone(self) -> tuple[Contents, Curation | None]:
        """The model as a file without rows holds it, and the curation for that file."""
        data, estimator, marginals = self._fitted_data, self.estimator, self._rows.marginals
        if self._rows.has_sample:
            individuals = Individuals(self._fitted_rows.sample())
            design, estimator = self._without_individuals(individuals)
            counts = individuals.count(self._rows.sample().assigned, len(self.classes))
            if self._describes_own_classes:
                for name, count in zip(self.classes, counts, strict=True):
                    refuse_too_few(count, f"the class {name!r}")
            data = replace(data, design=design)
            marginals = without_rare_levels(self._marginals, self._model_type(estimator, data), individuals, counts)
        digest, curation = Digest.of(self._fitted_rows), self._curation
        if curation is None:
            digest = replace(digest, entropy=self._rows.entropy, marginals=marginals)
        else:
            description = curation.description._replace(entropy=self._rows.entropy, marginals=marginals)
            curation = replace(curation, description=description)
        return self._saved.write(data, estimator, digest), curation

    @property
    def _describes_own_classes(self) -> bool:
        """Whether the rows of the user's classes were described apart from the estimator's."""
        return self._curation is not None

    def _without_individuals(self, individuals: Individuals) -> tuple[Design, Any]:
        """The design and the estimator, less what speaks of one individual. Raises if they cannot do without it."""
        refuse_small_classes(self._fitted_model, individuals.per_component)
        return without_rare_categories(self._model.design, individuals), self.estimator

    # Plots, the report and the summary

    def plot(
        self, what: str = "classification", ax: "Axes | None" = None, *, features: Markers = None, embedding: Any = None
    ) -> "Axes | Figure":
        """Draw the fit with matplotlib. Each class has the same color in every plot.

        Parameters
        ----------
        what : str
            "classification", "uncertainty" and "directions" are the rows by class; sized by their uncertainty; and on
            the ``directions``, with an arrow for each leading feature. "relevance" is a heat map, "markers" a dot plot,
            "density" the fitted density over the data, "profiles" a line for each class, and "pairs" a scatter matrix
            with its ellipses. A mixture also has "contours", the fitted density of two features, and "bic", the
            criterion of its search.
        ax : Axes, optional
            Where to draw. On given Axes, "density" shows one feature, and "pairs" two.
        features : name or list of names, optional
            The features to show instead of the most telling ones. The first two plots take one or two,
            "contours" two, and "directions" draws their arrows.
        embedding : array or DataFrame of rows × 2, optional
            Your own coordinates for the first two plots, such as a UMAP.

        Returns
        -------
        Axes, or the Figure if there are several
        """
        if embedding is not None and (features is not None or what not in ("classification", "uncertainty")):
            raise OptionError('embedding= belongs to the plots "classification" and "uncertainty", with no features=.')
        if what == "bic":
            if features is not None:
                raise OptionError('The plot "bic" shows no features. Leave out features=.')
            return self._plot_search(ax)
        if not isinstance(what, str) or what not in PLOTS:
            choices = [*PLOTS, "bic"]
            raise OptionError(f"what={what!r} is no plot.{did_you_mean(what, choices)} Use one of {choices}.")
        rows = self._rows.sample()
        # No decision changes the density, and it is smoothed best in the estimator's own classes.
        sampler = (rows.model.fitted if what == "contours" else rows.model).sampler
        fitted = rows.data, self.classes, rows.assigned, rows.model.posterior(), rows.profile, sampler
        places = None if embedding is None else read_embedding(embedding, rows.data.index)
        fit = Fitted(*fitted, marginals=lambda: self._marginals, markers=lambda: self._markers, embedding=places)
        return PLOTS[what](fit, ax, features)

    def report(self, path: str | os.PathLike[str], *, embedding: Any = None) -> None:
        """Write the findings, tables and plots to one HTML file that needs no network. ``plot`` explains the rest."""
        write_report(self, path, embedding)

    @property
    def findings(self) -> list[str]:
        """In plain words: what was found, what came near, what was assumed and could not be seen, and the accuracy."""
        decided = describe_decisions(self._model.names.decisions, self._model.names.with_parents)
        return [*self._describe_search(), *decided, *self._describe_spread(), *self._describe_accuracy()]

    def summary(self, max_features: int | None = 5) -> Summary:
        """A report of the fit, with up to ``max_features`` relevant features for each class (None for all)."""
        fit_tables.check_feature_limit(max_features)
        return Summary(self._title, self._facts(), self._tables(max_features), self._notes(), self.findings)

    def _plot_search(self, ax: "Axes | None") -> "Axes":
        raise OptionError(
            f'{type(self.estimator).__name__} has no likelihood, and so no BIC. Only "3smbc" and "gaussian" do.'
        )

    def _describe_search(self) -> list[str]:
        return findings.describe_search(self._weighed.explained, self._weighed.search, self._weighed.differences)

    def _describe_spread(self) -> list[str]:
        if not self._rows.has_sample or np.count_nonzero(self._rows.tally.n_labeled) < 3:
            return []
        rows, names = self._rows.sample(), self._model.names.all
        found = rows.discriminants
        codes = rows.data.labels.codes[found.rows]
        spread = find_spread_labels(found.points.values @ found.directions, found.separation, codes)
        return describe_spread({names[code]: [names[at] for at in others] for code, others in spread.items()})

    @property
    def _is_cross_validated(self) -> bool:
        """Whether the held-out classes are at hand, or quickly had."""
        return "held_out_confusion" in vars(self) or self._rows.sample().model.held_out() is not None

    def _describe_accuracy(self) -> list[str]:
        if len(self.classes) < 2 or not self._rows.tally.n_labeled.any():
            return []
        sentences = self._describe_held_out() if self._rows.has_sample else []
        if not self.labels_are_random and self._weighed.search.n_unlabeled:
            sentences.append(findings.describe_expected_accuracy(self.expected_accuracy))
        return [" ".join(sentences)] if sentences else []

    def _describe_held_out(self) -> list[str]:
        if not self._is_cross_validated:
            return [f"Held-out accuracy takes {held_out.FOLDS} more fits (see .held_out_accuracy)."]
        return findings.describe_accuracy(self.held_out_confusion)

    def _facts(self) -> dict[str, object]:
        data = self.model_data
        facts: dict[str, object] = {"Formula": " ".join(self.formula.split()), "Rows": self.nobs}
        facts["Labeled rows"] = int(self._rows.tally.n_labeled.sum())
        if self._rows.has_rows:
            if data.labels.probabilities is not None:
                facts["Uncertain labels"] = int(data.labels.probabilities.any(axis=1).sum())
            if n_coarse := int(self._rows.whole().has_parent_label.sum()):
                facts["Labels of a parent"] = n_coarse
            if data.groups is not None:
                facts["Groups"] = int(data.groups.max()) + 1
            if data.weights is not None:
                facts["Weights"] = f"{data.weights.min():.3g} to {data.weights.max():.3g}"
        return facts | {
            "Features": len(data.design.features),
            "Known classes": len(self.known_classes),
            "New classes": len(self.new_classes),
            "Converged": self.converged,
        }

    def _tables(self, max_features: int | None) -> list[Table]:
        """The class table first, then what describes the classes."""
        tables = [*self._tabulate_classes(), self._tabulate_candidates(), self._tabulate_features(max_features)]
        return tables + ([fit_tables.tabulate_doubtful_labels(self.doubtful_labels())] if self._rows.has_rows else [])

    def _tabulate_classes(self) -> list[Table]:
        (sizes, n_labeled), names, total_uncertainty = self._rows.tally, self._model.names, None
        if self._rows.has_rows:
            total_uncertainty = np.bincount(self._rows.whole().assigned, self.uncertainty, len(sizes))
        classes = fit_tables.tabulate_classes(self.relevance, names.status, sizes, n_labeled, total_uncertainty)
        return [classes, tabulate_decisions(names.decisions)] if names.decisions else [classes]

    def _tabulate_features(self, max_features: int | None) -> Table:
        design, sizes = self._model.design, self._rows.tally.sizes
        marginals = self._marginals if design.is_categorical.any() else None
        return fit_tables.tabulate_relevant_features(design, marginals, sizes, self.params, max_features)

    def _tabulate_candidates(self) -> Table:
        return findings.tabulate_candidates(self._weighed.explained, self._weighed.search)

    def _notes(self) -> list[str]:
        warning = [] if self.converged else [self._explain_stop()]
        if not self._rows.has_sample:
            return [*warning, "This model was saved without its rows, so nothing here speaks of a single row."]
        return warning + fit_tables.describe_data(self.model_data, self.nobs)

    def _explain_stop(self) -> str:
        return "The fit stopped at its iteration limit. Raise max_iter."
