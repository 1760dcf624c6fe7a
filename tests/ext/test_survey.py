"""The survey of a column, against its rules written in plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ssmbc._data.numeric.columns import survey_columns
from ssmbc._ext.columns import _survey
from ssmbc._runtime.threads import Threads


def far_ends(values):
    far = np.zeros(len(values), dtype=bool)
    if len(values) > 4:
        far[[0, -1]] = np.diff(values)[[0, -1]] > 5 * (values[-2] - values[1])
    return far


def spikes(counts):
    rival = np.sort(counts)[-3 if len(counts) > 12 else -2]
    return (counts >= 3 * (rival + 1)) & (counts >= 0.05 * counts.sum())


def without_wild(x):
    if len(x) < 6 or x[-3] == x[2]:
        return x, np.inf
    reach = (x[-3] - x[2]) * 5 ** max(12 / (len(x) - 5), 1)
    cuts = np.flatnonzero(np.diff(x) > reach) + 1
    return x[cuts[cuts <= 2].max(initial=0) : cuts[cuts >= len(x) - 2].min(initial=len(x))], reach


def rounding_step(x):
    values, counts = np.unique(x, return_counts=True)
    if len(values) < 2 or len(x) - len(values) <= 0.05 * len(x):
        return 0
    widths = [np.sort(np.diff(values))[(len(values) - 2) // 4]]
    for at in np.flatnonzero(spikes(counts) & (len(values) > 12)):
        widths.append(np.ptp(np.sort(np.abs(x[x != values[at]] - values[at]))[: counts[at]]))
    return max(widths)


def twin(column):
    """The family, the facts and the levels of a column that varies."""
    x, family, point = np.sort(column[~np.isnan(column)]), None, np.nan
    values, counts = np.unique(x, return_counts=True)
    if len(values) > 2:
        marks = far_ends(values) & (counts > 2) & ((values == 0) | (counts >= 0.05 * len(x)))
        if (deserving := marks | spikes(counts)).any():
            family, point = "inflated", values[(counts * deserving).argmax()]
            values, counts = values[values != point], counts[values != point]
        x, reach = without_wild(values.repeat(np.where(far_ends(values), 1, counts)))
    values, step = np.unique(x), rounding_step(x)
    gaps = np.sort(np.diff(values))
    uneven = len(gaps) and gaps[-1 - len(gaps) // 4] > 3.000001 * gaps[len(gaps) // 4]
    if family is None and (len(values) == 2 or (len(values) <= min(12, np.sqrt(len(x))) and uneven)):
        family, reach = "binary" if len(values) == 2 else "ordinal", 5 * np.ptp(x)
    family = family or ("count" if step and x[0] >= 0 and (x % 1 == 0).all() else "continuous")
    lower, center, upper = x[(np.array([0.25, 0.5, 0.75]) * (len(x) - 1) + 0.5).astype(int)]
    origin = (
        center - x[0] + max(x[(1 if step else np.sum(x == x[0])) + len(x) // 50] - x[0], 2 * step)
        if len(values) > 12
        else np.nan
    )
    scale = max((upper - lower) / 1.349, step) or 1
    reach = min(reach, 0.5e50 * scale)
    facts = center, scale, x[0], origin, step, x[0] - reach, x[-1] + reach, point
    return family, facts, {"inflated": [point, np.nan], "binary": values, "ordinal": values}.get(family, [])


def many_kinds(n, rng):
    size = (n, 6)
    normal, skewed = rng.normal(size=size), rng.lognormal(size=size)
    plain = [
        normal,
        skewed,
        normal.round(1),
        normal.clip(-1, 1),
        skewed * (normal > 0),
        np.where(normal > 1, 0, 90 + normal),
    ]
    few = [normal > 0, rng.integers(1, 6, size), rng.poisson(9, size), 10.0 ** rng.integers(0, 4, size)]
    X = np.hstack(plain + few)
    X[0, 1::6], X[1:3, 2::6] = 1e6, [[-1e5], [-1e7]]
    X[:, 3::6][rng.random((n, 10)) < 0.03] = -999
    X[:, 4::6][rng.random((n, 10)) < 0.2] = np.nan
    return X[:, np.nanmin(X, axis=0) < np.nanmax(X, axis=0)]


@pytest.mark.parametrize("n", [7, 15, 60, 500])
@pytest.mark.parametrize("seed", range(3))
def test_the_survey_matches_its_twin(n, seed):
    X = many_kinds(n, np.random.default_rng(seed))
    families, facts, levels = zip(*map(twin, X.T), strict=True)

    survey = survey_columns(X, {}, True, Threads())

    assert survey.family.tolist() == list(families)
    assert n < 60 or set(families) == {"continuous", "count", "inflated", "binary", "ordinal"}
    assert_allclose(survey.facts, np.transpose(facts), rtol=1e-7, atol=1e-12)
    assert_array_equal(survey.level_value, np.concatenate(levels))
    assert survey.n_levels.tolist() == [len(own) for own in levels]


def test_neither_the_order_of_rows_nor_threads_change_a_bit():
    rng = np.random.default_rng(0)
    X = many_kinds(9000, rng)

    with Threads(2) as threads:
        plain, shuffled = survey_columns(X, {}, True, Threads()), survey_columns(rng.permutation(X), {}, True, threads)

    assert_array_equal(shuffled.family, plain.family)
    assert shuffled.facts.tobytes() == plain.facts.tobytes()


@pytest.mark.parametrize("values", [[1.0], [np.nan], [np.nan] * 4, [2.0, np.nan, 2.0], [0.3, 0.1 + 0.2, 0.3]])
def test_a_column_of_one_value_or_none_is_constant(values):
    survey = survey_columns(np.array(values)[:, None], {0: "inflated"}, True, Threads())

    assert survey.family.tolist() == ["constant"]
    assert survey.n_levels.tolist() == [0]


def test_the_kernel_checks_its_shapes():
    names = (
        "few_values most_wild wild_gap common_share rare_share lopsided anchor_steps arithmetic_error farthest mixed"
    )
    codes = np.zeros(2, dtype=np.int64)

    with pytest.raises(ValueError, match="eight facts"):
        _survey.survey(np.zeros((2, 5)), codes, dict.fromkeys(names.split(), 1), np.zeros((2, 7)), codes)
