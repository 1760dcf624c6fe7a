"""The results that every method shares."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from ssmbc._data import Design, Markers, did_you_mean
from ssmbc._methods.common.bootstrap import Bootstrap
from ssmbc._methods.common.candidates import Weighed
from ssmbc._methods.common.held_out import CrossValidated
from ssmbc._methods.common.individuals import Individuals, refuse_too_few, without_rare_categories
from ssmbc._methods.common.mapping import Mapper
from ssmbc._methods.common.predicting import Predicting
from ssmbc._methods.common.saved import DIGEST, Saved
from ssmbc._report import Summary, Table, fit_tables
from ssmbc._report.page import write_report
from ssmbc._report.plots.density import plot_density
from ssmbc._report.plots.fitted import Fitted, Sampler
from ssmbc._report.plots.heat import plot_relevance
from ssmbc._report.plots.scatter import plot_classification, plot_directions, plot_uncertainty
from ssmbc._runtime.options import check_choice, check_count
from ssmbc._runtime.tasks import run_fits
from ssmbc._saving import Contents, write_file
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
    "density": plot_density,
}


class Results(Predicting, Weighed, CrossValidated):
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
    _digest: ClassVar[dict[str, Mapper]] = DIGEST

    @property
    def findings(self) -> list[str]:
        """In plain words: what was found, what came near, what could not have been seen, and how often labels agree."""
        return [*self._describe_search(), *self._describe_accuracy()]

    def summary(self, max_features: int | None = 5) -> Summary:
        """A report of the fit, with up to ``max_features`` relevant features for each class (None for all)."""
        fit_tables.check_feature_limit(max_features)
        return Summary(self._title, self._facts(), self._tables(max_features), self._notes(), self.findings)

    def plot(
        self, what: str = "classification", ax: "Axes | None" = None, *, features: Markers = None
    ) -> "Axes | Figure":
        """Draw the fit with matplotlib. Each class has the same color in every plot.

        Parameters
        ----------
        what : {"classification", "uncertainty", "directions", "relevance", "density", "bic"}
            The rows by class; sized by their uncertainty; or on the ``directions``, with an arrow for each leading
            feature. A heat map of ``relevance``; the fitted density over the data; or, for a mixture, the BIC.
        ax : Axes, optional
            Where to draw. On given Axes, "density" shows one feature.
        features : name or list of names, optional
            The features to show instead of the most telling ones. The first two plots take one or two, and
            "directions" draws their arrows.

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
        fit = Fitted(
            self.model_data, self.classes, self.estimator.labels_, self._posterior(), self._profile, self._sampler()
        )
        return PLOTS[what](fit, ax, features)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the findings, tables and plots to one HTML file that needs no network."""
        write_report(self, path)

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
        refit = self._resampler()
        seeds = np.random.default_rng(random_state).integers(2**32, size=n).tolist()
        draws = run_fits(refit, seeds, n_jobs, getattr(self.estimator, "progress", True), "Bootstrap")
        proportions = pd.Series(np.average(self._posterior(), 0, self.model_data.weights), self._class_index())
        return Bootstrap(draws, proportions, self.params, len(self.known_classes))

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
            self._require_rows()
        design, estimator = (self.model_data.design, self.estimator) if rows else self._without_individuals()
        contents = self._saved.write(replace(self.model_data, design=design), estimator)
        for name, mapper in () if rows else self._digest.items():
            contents.values.update(mapper.write(getattr(self, name)))
        write_file(path, contents, rows)

    @classmethod
    def _restore(cls, contents: Contents, parts: Mapping[str, type]) -> Self:
        results = cls(*cls._saved.read(contents, parts))
        for name, mapper in () if results.has_rows else cls._digest.items():
            if (value := mapper.read(contents.values)) is None:
                raise ValueError("it has neither the rows nor a description of the classes")
            setattr(results, name, value)
        return results

    def _without_individuals(self) -> tuple[Design, Any]:
        """The design and the estimator, less what speaks of one individual. Raises if they cannot do without it."""
        if not self.has_rows:
            return self.model_data.design, self.estimator
        individuals = Individuals.of(self.model_data, self._profile)
        self._refuse_too_few(individuals)
        return without_rare_categories(self.model_data.design, individuals), self.estimator

    def _refuse_too_few(self, individuals: Individuals) -> None:
        counts = individuals.count(self.estimator.labels_, len(self.classes))
        refuse_too_few(counts, [f"the class {name!r}" for name in self.classes])

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {self.formula!r}: {self.nobs} rows, {len(self.known_classes)} known and "
            f"{len(self.new_classes)} new classes; see summary()>"
        )

    def _sampler(self) -> Sampler | None:
        return None

    def _plot_search(self, ax: "Axes | None") -> "Axes":
        raise OptionError(
            f'{type(self.estimator).__name__} has no likelihood, and so no BIC. Only "3smbc" and "gaussian" do.'
        )

    def _facts(self) -> dict[str, object]:
        labels = self.model_data.labels
        facts: dict[str, object] = {"Formula": " ".join(self.formula.split()), "Rows": self.nobs}
        facts["Labeled rows"] = int(self._tally.n_labeled.sum())
        if self.has_rows and labels.probabilities is not None:
            facts["Uncertain labels"] = int(labels.probabilities.any(axis=1).sum())
        if self.has_rows and (groups := self.model_data.groups) is not None:
            facts["Groups"] = int(groups.max()) + 1
        if self.has_rows and (weights := self.model_data.weights) is not None:
            facts["Weights"] = f"{weights.min():.3g} to {weights.max():.3g}"
        return facts | {
            "Features": len(self.model_data.design.features),
            "Known classes": len(self.known_classes),
            "New classes": len(self.new_classes),
            "Converged": self.converged,
        }

    def _tables(self, max_features: int | None) -> list[Table]:
        """The class table first, then what describes the classes."""
        tally, assigned = self._tally, self.estimator.labels_ if self.has_rows else None
        doubt = None if assigned is None else np.bincount(assigned, self.uncertainty, len(self.classes))
        return [
            fit_tables.tabulate_classes(self.relevance, len(self.known_classes), tally.sizes, tally.n_labeled, doubt),
            self._tabulate_candidates(),
            fit_tables.tabulate_relevant_features(self.model_data, assigned, tally.sizes, self.params, max_features),
            *([fit_tables.tabulate_doubtful_labels(self.doubtful_labels())] if self.has_rows else []),
        ]

    def _explain_stop(self) -> str:
        return "The fit stopped at its iteration limit. Raise max_iter."

    def _notes(self) -> list[str]:
        warning = [] if self.converged else [self._explain_stop()]
        return warning + self._describe_rows()

    def _describe_rows(self) -> list[str]:
        if not self.has_rows:
            return ["This model was saved without its rows, so nothing here speaks of a single row."]
        return fit_tables.describe_data(self.model_data)
