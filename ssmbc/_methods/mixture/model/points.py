"""Which coordinates of the rows are worth a look."""

import numpy as np

from ssmbc._methods.mixture.model.em import Fit
from ssmbc._methods.mixture.model.sample import Sample
from ssmbc._typing import Ints

MOST_LEVELS = 200  # indicators, besides one for each column; the rarest are left out


def choose_coordinates(sample: Sample, fit: Fit | None = None) -> Ints:
    """Positions for ``Sample.points``: one for each numeric column, and one for each level of the others.

    Given a ``fit``, only its columns with a switch on, a parent or a child count, if it has any: many columns of
    noise would swamp a distance."""
    columns = sample.columns
    width, n_levels, wanted = len(columns.numeric), np.diff(columns.first_level), np.zeros(len(columns.family), bool)
    if fit is not None:
        wanted[np.append(columns.numeric, columns.discrete)[fit.mixture.own.any(axis=0)]] = True
        wanted[columns.numeric[fit.problem.transformation.is_related]] = True
    wanted |= not wanted.any()
    numeric, inflated = wanted[columns.numeric], ~np.isnan(columns.point)
    is_level = wanted[columns.discrete] & (columns.family[columns.discrete] != "inflated")
    counts = np.bincount((sample.levels[:, is_level] + 1).ravel(), minlength=n_levels.sum() + 1)[1:]
    counts[columns.first_level[:-1][n_levels == 2]] = 0  # the other level says it all
    levels = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_LEVELS + len(n_levels))]
    whole = width + n_levels.sum() + np.flatnonzero(numeric & inflated)
    return np.concatenate([np.flatnonzero(numeric & ~inflated), width + np.sort(levels), whole])
