"""The rule on plain arrays: its two grounds, its bounds, and its error rate."""

import numpy as np
import pytest
from mixture_data import draw
from scipy import stats
from sklearn.cluster import KMeans

from ssmbc._data.dependence import Blocks
from ssmbc._discovery.rule import Wanted, detectable_size, discover
from ssmbc._numerics.moments import complete
from ssmbc._runtime.threads import Threads


def ask(X, y, pieces=None, alpha=0.03, fewest=0, most=100, blocks=None):
    """Without ``pieces``, the rule has only its own proposals."""
    pieces = np.zeros(len(X), dtype=np.int64) if pieces is None else pieces
    shares = (y[:, None] == np.arange(y.max() + 1)).astype(float)
    return discover(complete(X, pieces), shares, pieces, Wanted(alpha, fewest, most), Threads(), blocks).candidates


def accepted(found):
    return [one for one in found if one.accepted]


def overlap(candidate, rows):
    """The F1 score."""
    return 2 * rows[candidate.rows].sum() / (len(candidate.rows) + rows.sum())


@pytest.mark.parametrize("seed", range(3))
def test_a_class_that_touches_the_known_ones_passes_by_its_lack_of_labels(seed):
    X, y, truth = draw((150, 150, 100), shift=2.2, seed=seed)

    (new,) = accepted(ask(X, y))

    assert new.ground == "gap"
    assert overlap(new, truth == 2) > 0.85


def test_with_nothing_hidden_small_p_values_are_rare():
    tables = (draw((60, 60), n_features=4, shift=2, seed=seed)[:2] for seed in range(70))
    smallest = np.array([min(one.p_value for one in ask(X, y)) for X, y in tables])

    for level in (0.03, 0.1):
        assert stats.binomtest((smallest <= level).sum(), len(smallest), level, alternative="greater").pvalue > 0.05


@pytest.mark.parametrize(("shift", "grounds"), [(2, []), (12, ["apart"])])
def test_a_class_with_too_few_rows_to_lack_labels_passes_only_as_an_island(shift, grounds):
    X, y, truth = draw((100, 100, 20), shift=shift, fraction=0.04)

    assert [one.ground for one in accepted(ask(X, y, truth))] == grounds


def test_an_island_is_no_class_if_a_known_class_has_one_as_far_out():
    X, y, truth = draw((100, 100, 20, 60), n_known=4, shift=12, fraction=0.04)

    assert not accepted(ask(X, np.array([0, 1, -1, 0, -1])[y], truth))


@pytest.mark.parametrize("seed", range(3))
def test_the_unlabeled_side_of_a_known_class_is_a_slice(seed):
    X, y, _ = draw((400, 400), n_features=4, fraction=0.5, seed=seed)

    found = ask(X, np.where(X[:, 0] > 7, -1, y))

    assert not accepted(found)
    assert found[0].ground == "slice"
    assert found[0].p_value < 0.03


def test_rows_with_few_replicates_are_no_class_for_having_few_labels():
    """Each replicate gets a label by chance, and a row has one if any of its replicates does."""
    X, _, truth = draw((300, 120), shift=2.2)
    n_replicates = np.where(truth == 0, 32, 1)
    y = np.where(np.random.default_rng(0).random(len(X)) < 1 - 0.99**n_replicates, 0, -1)

    assert accepted(ask(X, y))
    assert not accepted(ask(X, y, blocks=Blocks(np.arange(len(X)), n_replicates=n_replicates)))


@pytest.mark.parametrize("alpha", [0, 0.03, 1])
def test_candidates_share_no_row_and_only_leads_hold_labels(alpha):
    X, y, _ = draw((100, 100, 60, 40), shift=3)

    found = ask(X, y, KMeans(8, random_state=0).fit_predict(X).astype(np.int64), alpha)

    assert np.bincount(np.concatenate([one.rows for one in found])).max() == 1
    assert found == sorted(found, key=lambda one: (not one.accepted, one.p_value))
    assert all(one.p_value <= alpha and (y[one.rows] < 0).all() for one in accepted(found))
    assert bool(accepted(found)) == (alpha > 0)


def test_a_cap_keeps_the_strongest_class_and_shows_the_other():
    X, y, truth = draw((100, 100, 90, 50))

    first, second, *_ = ask(X, y, truth, most=1)

    assert (first.accepted, second.accepted, second.ground) == (True, False, "capped")
    assert overlap(first, truth == 2) == overlap(second, truth == 3) == 1


@pytest.mark.parametrize("n_known", [0, 2, 3])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_forced_count_is_met_with_unlabeled_rows(n_known, count):
    X, y, truth = draw(n_known=n_known)

    found = accepted(ask(X, y, truth, fewest=count, most=count))

    assert len(found) == count
    assert all(len(one.rows) and (y[one.rows] < 0).all() for one in found)


@pytest.mark.parametrize(("label_rate", "alpha"), [(0, 0.03), (0.2, 0)])
def test_no_class_is_detectable_without_labels_or_without_alpha(label_rate, alpha):
    assert detectable_size(label_rate, alpha) == np.inf


@pytest.mark.parametrize(("factor", "found"), [(0.5, range(4)), (1.5, range(7, 9))])
def test_a_near_class_is_mostly_missed_below_the_detectable_size_and_found_above_it(factor, found):
    sizes = 150, 150, int(factor * detectable_size(0.2, 0.03))

    assert sum(bool(accepted(ask(*draw(sizes, shift=3, seed=seed)[:2]))) for seed in range(8)) in found


def test_the_edge_of_a_region_is_redrawn_around_the_whole_class():
    """Each proposal holds only a part of a long class."""
    scores = []
    for seed in range(4):
        rng, hidden = np.random.default_rng(seed), np.arange(450) >= 150
        X = rng.normal(size=(450, 3))
        X[hidden, 0] = rng.uniform(2, 25, 300)
        scores.append(overlap(ask(X, np.where(np.arange(450) < 45, 0, -1))[0], hidden))

    assert np.mean(scores) > 0.91
