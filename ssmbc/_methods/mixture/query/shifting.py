"""A query's shift and scale from its reference."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssmbc._adjust.adjustment import Adjustment, is_at
from ssmbc._adjust.align import Alignment
from ssmbc._adjust.displacement import SURELY_DISPLACED, measure_displacement
from ssmbc._adjust.effects import estimate_effects, in_other_units, pick_rows, seems_rescaled
from ssmbc._adjust.shift import is_common_shift
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import Survey, encode
from ssmbc._data.numeric.transforms import LOG, ROOT
from ssmbc._data.ranges import quantiles
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats

MOST_ROWS = 1000  # that the shift is estimated from: more are more exact, and slower
# A shift must make this share of the query's rows likelier. More refuses the true shift of a query that is mostly new
# classes, and less takes a query with some of the classes for a shifted one.
LIKELIER_SHARE = 0.25


class QueryShift(NamedTuple):
    """A query's shift and scale, the groups that they were estimated in, and its share of outliers without them."""

    adjustment: Adjustment  # with one covariate, which is 1 in the query
    alignment: Alignment
    outlier_share: float


def find_query_shift(
    stack: Encoded, survey: Survey, earlier: Adjustment, model: Model, threads: Threads
) -> QueryShift | None:
    """Return the shift of the stack's unlabeled rows on the columns of the ``earlier`` adjustment, if they have one."""
    if not len(earlier.columns):
        return None
    zeros = np.zeros((1, len(earlier.columns)))
    blank = replace(earlier, shift=zeros, log_scale=zeros)
    in_query = ~stack.labeled

    # Under the model's own encoding, a far query's values would be wild. The reference is a single one of the groups.
    displacement = measure_displacement(replace(stack, columns=encode(survey), groups=None), stack.labeled)
    is_rescaled = seems_rescaled(stack.X, in_query.astype(np.int64), survey, blank)  # which need displace no class
    if not (displacement.suggests_shift or is_rescaled):
        return None

    sample = stack.take(pick_rows(stack.labels.code, MOST_ROWS))
    is_absent = np.isnan(stack.X[in_query]).all(axis=0)
    shared = replace(sample, X=np.where(is_absent, np.nan, sample.X), covariates=1.0 - sample.labeled[:, None])
    adjustment, alignment = estimate_effects(shared, survey, blank)
    is_rescaled &= bool(in_other_units(adjustment.log_scale).any())
    if not (displacement.z_score > SURELY_DISPLACED or is_rescaled or is_common_shift(alignment)):
        return None

    adjustment = _keep_above_floor(adjustment, stack.X[in_query], model)
    X = sample.X[~sample.labeled]
    ones = np.ones((len(X), 1))
    shifted_density = model.log_density(adjustment.remove(X, ones), threads) + adjustment.jacobian(X, ones)
    if np.mean(shifted_density > model.log_density(X, threads)) < LIKELIER_SHARE:
        return None
    outliers = replace(model, ensemble=None, factors=None).judge(X, threads).outlier  # the mixture alone finds them
    return QueryShift(adjustment, alignment, outliers.sum() / (len(X) + 1))  # never 1, at which all classes would tie


def append_shift(earlier: Adjustment, found: QueryShift | None) -> Adjustment:
    """Return the adjustment that takes out the ``earlier`` effects, and then the query's shift and scale."""
    shift = log_scale = np.zeros(len(earlier.columns))
    if found is not None:
        shift, log_scale = found.adjustment.shift[1], found.adjustment.log_scale[1]
    return replace(
        earlier,
        shift=np.vstack([earlier.shift * np.exp(-log_scale), shift]),
        log_scale=np.vstack([earlier.log_scale, log_scale]),
        usual=np.append(earlier.usual, 1)[None],
        found_batch="query",
    )


def _keep_above_floor(adjustment: Adjustment, X: Floats, model: Model) -> Adjustment:
    """Return the query's adjustment, turned about its median where it would take a skewed column below its floor.

    A root or a logarithm is steep there, and would make a far clump of such values."""
    columns = model.columns
    is_skewed = np.isin(model.transformation.transform, (ROOT, LOG))
    floor = np.full(X.shape[1], -np.inf)
    floor[columns.numeric[is_skewed]] = (columns.low * columns.scale + columns.center)[is_skewed]

    # From the adjustment's center, a value v goes to v * slope - shift.
    floor = floor[adjustment.columns] - adjustment.center
    values = X.take(adjustment.columns, axis=1)
    low, median = quantiles(np.where(is_at(values, adjustment.point), np.nan, values - adjustment.center), [0, 0.5])
    shift, log_scale = adjustment.shift.copy(), adjustment.log_scale.copy()
    slope = np.exp(-log_scale[1])
    new_median = median * slope - shift[1]
    for at in np.flatnonzero((low * slope - shift[1] < floor) & (low < median) & (floor < new_median)):
        new_slope = (new_median[at] - floor[at]) / (median[at] - low[at])
        shift[1, at] = median[at] * new_slope - new_median[at]
        log_scale[1, at] = -np.log(new_slope)
    return replace(adjustment, shift=shift, log_scale=log_scale)
