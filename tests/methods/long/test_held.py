"""Tables that are too long to search whole, but are held whole."""

import numpy as np
import pytest
from mixture_data import MODELS, assert_recovers, draw, fit

from ssmbc._discovery.candidate import Candidate
from ssmbc._methods.mixture.long import search, verdict


@pytest.mark.parametrize("model", MODELS)
def test_a_long_table_is_searched_on_a_sample_and_fitted_whole(model):
    X, y, truth = draw((3000, 3000, 2000), fraction=0.02)

    res = fit(X, y, model=model)

    assert_recovers(res, truth)
    assert res.bic_path["nobs"].iloc[0] < 5000
    assert res.bic_path.query("selected")["nobs"].item() == 8000


@pytest.mark.parametrize("model", MODELS[:2])
@pytest.mark.parametrize("seed", range(2))
def test_a_rare_distant_class_that_the_sample_misses_is_found(model, seed):
    X, y, truth = draw((20_000, 20_000, 10), shift=10.0, fraction=0.01, seed=seed)

    assert_recovers(fit(X, y, model=model, random_state=seed), truth)


def test_a_rare_known_class_survives_the_sample():
    X, y, truth = draw((8, 10_000, 10_000), n_known=3, fraction=0.1)

    assert_recovers(fit(X, y), truth)


@pytest.mark.parametrize("change", [np.exp, np.round, lambda X: X * (1 + 0.3 * X[:, 7:] ** 2)])
def test_many_rows_do_not_turn_a_shape_into_a_class(change):
    X, y, truth = draw((4000, 4000), shift=0, fraction=0.02)

    assert_recovers(fit(change(X) + 30 * (truth[:, None] == np.arange(8) // 2), y), truth, errors=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", ["heavy tails", "skew", "scatter", "copies"])
def test_the_worst_rows_are_no_class_for_being_the_worst(shape, seed):
    X, y, _ = draw((15_000, 15_000), n_features=4, fraction=0.02, seed=seed)
    rng = np.random.default_rng(seed + 10)
    if shape == "heavy tails":
        X[:, 3] = rng.standard_t(2, len(X))
    elif shape == "skew":
        X[:, 3] = rng.pareto(1.5, len(X))
    else:
        X[-40:] = rng.uniform(-30, 30, (40 if shape == "scatter" else 1, 4))

    assert fit(X, y, random_state=seed).new_classes == []


def test_a_rare_class_is_found_among_as_many_outliers():
    X, y, truth = draw((15_000, 15_000, 30), shift=10.0, fraction=0.05)
    X[5000:5100] = np.random.default_rng(1).uniform(-40, 40, (100, 8))

    res = fit(X, y)

    assert res.new_classes == ["new_1"]
    assert (res.classification[truth == 2] == "new_1").all()


def test_outliers_do_not_widen_a_rare_class():
    X, y, _ = draw((15_000, 15_000, 30), shift=12.0, fraction=0.05)
    X[5000:5060] = np.random.default_rng(1).normal(0, 15, (60, 8))

    res = fit(X, y)

    assert res.new_classes == ["new_1"]
    assert res.outliers[5000:5060].mean() > 0.9


def test_a_rare_class_that_only_binary_features_show_is_found():
    X, y, truth = draw((12_000, 12_000, 24), fraction=0.02)
    X[-24:] = X[:24] + np.random.default_rng(2).normal(0, 0.3, (24, 8))
    markers = np.random.default_rng(1).random((len(X), 12)) < np.where(truth == 2, 0.95, 0.03)[:, None]

    assert_recovers(fit(np.column_stack([X, markers]), y), truth, errors=1e-4)


@pytest.mark.parametrize(("p_value", "n_searches"), [(0.1, 2), (0.9, 1)])
def test_a_lead_that_comes_near_earns_a_larger_search_within_alpha(monkeypatch, p_value, n_searches):
    find_classes, searches = search.find_classes, []

    def find_a_lead(data, settings):
        searches.append((len(data), settings.wanted.alpha))
        return find_classes(data, settings)._replace(candidates=[Candidate(np.arange(30), p_value, "gap")])

    monkeypatch.setattr(search, "find_classes", find_a_lead)
    fit(*draw((8000, 8000))[:2], alpha=0.01)

    assert len({size for size, _ in searches}) == n_searches
    assert searches[-1][0] == max(size for size, _ in searches)
    assert sum(alpha for _, alpha in searches) <= 0.01 * (1 - search.RARE_SHARE)


def test_a_rare_island_that_may_be_a_piece_of_a_class_is_a_lead():
    X, y, _ = draw((20_000, 20_000), fraction=0.002)
    X[-40:, 6] += 7

    res = fit(X, y)

    assert res.new_classes == []
    island = res.candidate_membership[-40:].mode().item()
    assert (res.candidate_membership[-40:] == island).mean() > 0.9
    assert 36 <= res.candidates.loc[island, "size"] <= 44


def test_a_rare_island_with_labels_is_no_new_class():
    X, y, _ = draw((15_000, 15_000), fraction=0.02)
    X[-12:, 6] += 15
    y[-3:] = 1

    assert fit(X, y).new_classes == []


def test_a_rare_island_in_one_group_is_no_class():
    X, y, _ = draw((10_000, 10_000, 12), shift=12.0, fraction=0.05)
    spread = np.arange(len(X)) % 12
    alone = np.where(np.arange(len(X)) < 20_000, spread, 0)

    assert fit(X, y, groups=spread).new_classes == ["new_1"]
    assert fit(X, y, groups=alone).new_classes == []


def test_a_class_that_is_asked_for_is_the_rare_one_and_a_limit_holds():
    X, y, truth = draw((15_000, 15_000, 12), shift=12.0, fraction=0.02)

    assert_recovers(fit(X, y, n_classes=3), truth)
    assert fit(X, y, max_new_classes=0).new_classes == []


@pytest.mark.parametrize("sizes", [(30_000, 12), (15_000, 15_000, 12)])
def test_a_rare_class_is_found_without_labels(sizes):
    X, y, truth = draw(sizes, n_known=0, shift=12.0)

    assert_recovers(fit(X, y), truth)


def test_a_lead_takes_in_the_rows_that_were_not_searched():
    X, y, truth = draw((6000, 6000, 3000), fraction=0.1)

    res = fit(X, y, alpha=1e-300)
    lead = res.candidates["size"].idxmax()

    assert np.mean((res.candidate_membership == lead) == (truth == 2)) > 0.98
    assert res.candidates["size"].to_dict() == res.candidate_membership.value_counts().to_dict()


def test_the_detectable_size_allows_for_the_search_seeing_only_a_sample():
    sizes = [fit(*draw((n, n), fraction=1 / 3)[:2]).detectable_size for n in (1250, 12_500)]

    assert sizes[1] == pytest.approx(10 * sizes[0], rel=0.1)


@pytest.mark.parametrize(("fraction", "size"), [(0.01, 40), (0.01, 180), (0.2, 100)])
def test_an_island_lacks_as_many_labels_before_the_rule_as_in_the_table(monkeypatch, fraction, size):
    """The searched rows have labels on a third of them, whatever the table has."""
    X, y, truth = draw((50_000, 50_000, size), shift=12.0, fraction=fraction)
    discover_classes, lacking = verdict.discover_classes, []

    def count_lacking(data, *args, **options):
        is_island = data.X[:, 4] > 6
        lacking.append(is_island.sum() * data.labeled.sum() / (~data.labeled & ~is_island).sum())
        return discover_classes(data, *args, **options)

    monkeypatch.setattr(verdict, "discover_classes", count_lacking)
    res = fit(X, y)

    assert_recovers(res, truth, errors=1e-4)
    assert lacking[0] == pytest.approx(size * fraction / (1 - fraction), rel=0.25)
