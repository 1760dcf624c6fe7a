"""What sets each class apart. Every method's relevance comes from here, so it has one meaning."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np

from ssmbc._data.numeric.columns import Survey, encode, survey_columns
from ssmbc._describe.relevance import ColumnRange, shape_columns, weigh_switches
from ssmbc._describe.sums import Members, effects, in_user_units, sum_classes
from ssmbc._numerics.sampling import stratified_sample
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints

RELEVANT_FROM = 0.8  # the relevance from which a feature is called relevant
# Transforms and clipping are set on about this many rows, with enough of a small class. More only take longer.
SHAPING_ROWS = 5000
SHAPING_CLASS_ROWS = 100
PART_COLUMNS = 256  # worked on at once


@dataclass(frozen=True)
class ClassProfile:
    """Arrays of classes x columns, in the user's units. A categorical column has no mean or sd."""

    mean: Floats
    sd: Floats
    background_mean: Floats  # of the classes that share a distribution; NaN where none do
    background_sd: Floats
    effect: Floats  # the signed distance from all other rows, in their pooled sd
    relevance: Floats  # the probability that the class has a distribution of its own

    def take(self, classes: Ints) -> "ClassProfile":
        """Return the lines of these classes, in their order."""
        return ClassProfile(*(values[classes] for values in astuple(self)))


def describe_classes(
    X: Floats,
    posterior: Floats,
    weight: Floats | Ints | None = None,
    families: Mapping[int, str] | None = None,
    threads: Threads | None = None,
) -> ClassProfile:
    """Return the profile of any partition of the rows. Only the proportions of their weights count."""
    threads = threads or Threads()
    scaled = np.ones(len(X)) if weight is None else weight * (np.count_nonzero(weight) / weight.sum())
    return profile_classes(X, posterior, scaled, survey_columns(X, families or {}, True, threads), threads)


def profile_classes(X: Floats, posterior: Floats, weight: Floats, survey: Survey, threads: Threads) -> ClassProfile:
    """Return the profile of classes with these N x K posteriors."""
    members = Members(posterior.astype(float, copy=False), posterior.argmax(axis=1), weight.astype(float, copy=False))
    sample = stratified_sample(members.assigned, SHAPING_ROWS, SHAPING_CLASS_ROWS)
    sample_members = members.take(sample)
    ranges = [slice(start, start + PART_COLUMNS) for start in range(0, X.shape[1], PART_COLUMNS)]

    def add_up(which: slice) -> ColumnRange:
        own_survey = survey.part(which)
        columns = encode(own_survey)
        shaping = shape_columns(X[sample, which], sample_members, columns)
        sums = sum_classes(X[:, which], members, own_survey, columns, shaping, threads)
        return ColumnRange(columns, shaping.floor, sums)

    parts = threads.map(add_up, ranges)
    relevance, is_own = weigh_switches(parts, float(weight.sum()), threads)

    moments = np.concatenate([part.sums.tame for part in parts], axis=2)
    mean, sd = in_user_units(moments, survey)
    background_mean, background_sd = in_user_units((moments * ~is_own[:, None]).sum(axis=0)[None], survey)
    return ClassProfile(
        mean,
        sd,
        background_mean.repeat(len(mean), axis=0),
        background_sd.repeat(len(mean), axis=0),
        effect=np.hstack([effects(part.sums, part.columns) for part in parts]),
        relevance=relevance,
    )
