"""Where a fit's rows are: in memory, or nowhere. ``mixture/long/results.py`` adds the parts of a Dask DataFrame."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ssmbc._data import ModelData
from ssmbc._data.dataset import is_informed
from ssmbc._data.numeric.columns import Survey
from ssmbc._data.ranges import Ranges, measure_ranges
from ssmbc._data.units import find_units
from ssmbc._describe.directions import Discriminants
from ssmbc._describe.marginals import Marginals, measure_marginals, survey_levels
from ssmbc._describe.profile import ClassProfile
from ssmbc._discovery.nearest_class import nearest_classes
from ssmbc._methods.common.enumeration import relative_entropy
from ssmbc._methods.common.model import FittedModel
from ssmbc._numerics.sampling import evenly
from ssmbc._saving import NO_ROWS
from ssmbc._typing import Floats, Ints

GAUGED_ROWS = 2000  # of the fitted ones, which show what is usual: more make the first prediction slower
# A class's tails are heavier than its model's, so this share of the fitted rows, times a margin for rows that were not
# fitted to, sets the misfit that is still known. Less of either calls more held-out rows unknown.
KNOWN_SHARE, MARGIN = 0.995, 1.25
FEW_ROWS = 120  # a fit to so few or fewer finds other rows up to twice as far as its own


class Tally(NamedTuple):
    """How many rows each class was given, and how many have its label."""

    sizes: Ints
    n_labeled: Ints


class _Source(ABC):
    """Lends a fit's rows, or raises an error that names the remedy. Each source also has the fields of a ``Digest``."""

    has_rows = False  # whether ``whole`` works
    has_sample = False  # whether ``sample`` does

    @abstractmethod
    def whole(self) -> "RowsInMemory":
        """All the rows."""

    def sample(self) -> "RowsInMemory":
        """Rows that stand for all."""
        return self.whole()

    def map(self, function: Callable[["RowsInMemory"], Any]) -> Any:
        """The function's table for all the rows. It may be lazy."""
        return function(self.whole())

    def collect(self, function: Callable[["RowsInMemory"], Any]) -> Any:
        """That table, computed."""
        return self.map(function)


class RowsInMemory(_Source):
    """Rows, with the model whose estimator holds a class for each. What follows from them is computed on first use."""

    has_rows = True
    has_sample = True

    def __init__(self, model: FittedModel, data: ModelData) -> None:
        self.model = model
        self.assigned: Ints = model.assigned()
        self.is_labeled = data.labels.is_labeled  # a parent's label leaves the class open, so it does not count
        self.has_parent_label = model.label_codes(data) >= len(model.names.all)
        self.data = model.adjust(data, self.is_labeled)

    def whole(self) -> "RowsInMemory":
        return self

    @cached_property
    def tally(self) -> Tally:
        codes = self.data.labels.codes
        n_classes = len(self.model.names.all)
        sizes = np.bincount(self.assigned, minlength=n_classes)
        return Tally(sizes, np.bincount(codes[codes >= 0], minlength=n_classes))

    @cached_property
    def profile(self) -> ClassProfile:
        return self.model.profile(self.data)

    @cached_property
    def survey(self) -> Survey:
        """Which features have which levels, and the scale of the others."""
        data = self.data
        features = enumerate(data.design.features)
        codes = {j: np.arange(float(len(feature.levels))) for j, feature in features if feature.levels}
        X = data.X if data.weights is None or data.weights.all() else data.X[data.weights > 0]
        return survey_levels(X, self.model.levels() | codes, data.families, self.model.drops_wild)

    @cached_property
    def marginals(self) -> Marginals:
        return measure_marginals(self.data.X, self.model.posterior(), self.data.weights, self.survey)

    @cached_property
    def entropy(self) -> float:
        weight = 1.0 if self.data.weights is None else self.data.weights
        return relative_entropy(self.model.posterior(), weight * is_informed(self.data.X, self.is_labeled))

    @cached_property
    def ranges(self) -> Ranges:
        rows = evenly(len(self.assigned), GAUGED_ROWS)
        X = self.data.unadjusted[rows]
        groups = None if self.data.groups is None else self.data.groups[rows]
        return measure_ranges(X, find_units(X, groups))

    @cached_property
    def most_misfit(self) -> float:
        rows = evenly(len(self.assigned), GAUGED_ROWS)
        covariates = None if self.data.covariates is None else self.data.covariates[rows]
        _, misfit = self.model.judge(self.data.unadjusted[rows], self.profile, covariates)
        usual = float(np.quantile(misfit, KNOWN_SHARE, method="lower"))
        overfitting = 1 + FEW_ROWS / max(len(rows), FEW_ROWS)
        return max(MARGIN * usual, 1.0) * overfitting

    @cached_property
    def baseline_distance(self) -> float | None:
        return self.model.measure_baseline_distance(self.data)

    @cached_property
    def expected_accuracy(self) -> float | None:
        if self.is_labeled.all() or not self.model.has_probabilities:
            return None
        return float(self.model.posterior().max(axis=1)[~self.is_labeled].mean(dtype=float))

    @cached_property
    def component(self) -> Ints:
        """Each row's most probable component among those of its class."""
        return self.model.component_of_row(self.data, self.assigned)

    @cached_property
    def component_ranks(self) -> Ints:
        """Each component's place, once they are listed class by class and largest first."""
        class_of = self.model.class_of_component
        sizes = np.bincount(self.component, minlength=len(class_of))
        return np.argsort(np.lexsort((-sizes, class_of)))

    @cached_property
    def discriminants(self) -> Discriminants:
        """Fisher's discriminants of the classes."""
        return Discriminants.of(self.data.X, self.assigned, self.profile, self.data.design.is_categorical)

    @cached_property
    def neighbors(self) -> tuple[Ints, Floats]:
        """Each class's nearest class, and the distance to it."""
        found = self.discriminants
        n_classes = len(self.model.names.all)
        return nearest_classes(found.points.values, found.assigned, n_classes, np.arange(n_classes))


@dataclass(frozen=True, eq=False)
class Digest(_Source):
    """The source that has no rows. It holds what describing the classes and predicting need of them."""

    tally: Tally
    profile: ClassProfile
    ranges: Ranges  # of the features, by which a column in other units is noticed
    most_misfit: float  # of a new row that still gets a class
    baseline_distance: float | None  # see FittedModel.measure_baseline_distance
    expected_accuracy: float | None  # the unlabeled rows' mean top probability, if there are both
    _: KW_ONLY
    entropy: float | None = None  # these two are None in a file of format 2, or if the user's classes have their own
    marginals: Marginals | None = None

    @staticmethod
    def of(rows: "RowSource") -> "Digest":
        """The digest of any source, less the entropy and the marginals, which predicting does not need."""
        return Digest(
            rows.tally, rows.profile, rows.ranges, rows.most_misfit, rows.baseline_distance, rows.expected_accuracy
        )

    def through(self, view: Callable[[RowsInMemory], RowsInMemory], **fields: Any) -> "Digest":
        """The source that has these ``fields``, and lends any rows as the ``view`` shows them."""
        return replace(self, **fields)

    def whole(self) -> RowsInMemory:
        NO_ROWS.refuse()


RowSource = RowsInMemory | Digest
