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


def ask(*given, **options):
    return ask_fully(*given, **options).candidates


def ask_fully(X, y, pieces=None, alpha=0.03, fewest=0, most=100, blocks=None, labeling="auto"):
    """Without ``pieces``, the rule has only its own proposals."""
    pieces = np.zeros(len(X), dtype=np.int64) if pieces is None else pieces
    shares = (y[:, None] == np.arange(y.max() + 1)).astype(float)
    return discover(complete(X, pieces), shares, pieces, Wanted(alpha, fewest, most, labeling), Threads(), blocks)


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


@pytest.mark.parametrize("n_labels", [40, 49])
def test_a_class_with_somewhat_fewer_labels_than_the_others_is_not_cut_in_two(n_labels):
    truth = np.repeat([0, 1, 2], [300, 300, 400])
    place = np.concatenate([np.arange(size) for size in np.bincount(truth)])
    y = np.where(place < np.array([60, 60, n_labels])[truth], truth, -1)
    tables = np.random.default_rng(0).normal(size=(30, 1000, 5)) + 6 * np.eye(5)[truth]

    assert sum(bool(accepted(ask(X, y, truth))) for X in tables) <= 2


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
    y = np.where(X[:, 0] > 7, -1, y)

    found = ask(X, y)

    assert not accepted(found)
    assert found[0].ground == "slice"
    assert ask(X, y, labeling="random")[0].p_value < 0.03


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


def picked(seed, way, hidden_shift=None):
    """Three classes that overlap, with labels on two fifths of one half of each; and perhaps a fourth without any."""
    rng, truth = np.random.default_rng(seed), np.arange(600) % (3 if hidden_shift is None else 4)
    noise = rng.normal(size=(600, 6))
    X = noise + np.eye(6)[truth] * np.where(truth == 3, hidden_shift or 0, 2.5)[:, None]
    own = X[np.arange(600), truth]
    clearness = {
        "margin": own - np.where(np.eye(4)[truth, :3], -np.inf, X[:, :3]).max(axis=1),
        "own gate": own,
        "common gate": X[:, 5],
        "typical": -np.linalg.norm(noise, axis=1),
        "random": rng.random(600),
    }[way]
    is_labeled = (clearness > np.median(clearness[truth < 3])) & (rng.random(600) < 0.4) & (truth < 3)
    return X, np.where(is_labeled, truth, -1), truth


@pytest.mark.parametrize("way", ["margin", "own gate", "common gate", "typical"])
def test_skipped_rows_are_no_class_and_the_rule_knows_that_labels_were_picked(way):
    said = [ask_fully(*picked(seed, way)[:2]) for seed in range(10)]

    assert sum(bool(accepted(one.candidates)) for one in said) <= 1
    assert not any(one.labels_are_random for one in said)


@pytest.mark.parametrize("labeling", ["auto", "picked"])
@pytest.mark.parametrize("way", ["margin", "common gate"])
def test_a_class_that_stands_apart_is_found_however_labels_were_picked(way, labeling):
    X, y, truth = picked(0, way, hidden_shift=7)

    (new,) = accepted(ask(X, y, labeling=labeling))

    assert overlap(new, truth == 3) > 0.95
    assert new.ground == "uneven"


def test_a_declaration_decides_what_a_lack_of_labels_is_worth():
    X, y, truth = picked(0, "random", hidden_shift=2.5)

    said = {labeling: ask_fully(X, y, labeling=labeling) for labeling in ("random", "auto", "picked")}

    assert [one.labels_are_random for one in said.values()] == [True, True, False]
    assert [len(accepted(one.candidates)) for one in said.values()] == [1, 1, 0]
    assert overlap(said["picked"].candidates[0], truth == 3) > 0.7
    assert accepted(ask(*picked(0, "margin")[:2], labeling="random"))


def test_labels_are_judged_though_no_class_is_sought():
    said = [ask_fully(*picked(0, way)[:2], most=0).labels_are_random for way in ("random", "margin")]

    assert said == [True, False]


@pytest.mark.parametrize("labeling", ["auto", "random"])
@pytest.mark.parametrize("n_labels", [1, 3, 8])
def test_a_class_that_has_just_been_named_is_not_found_again(n_labels, labeling):
    n_invented = 0
    for seed in range(12):
        X, y, truth = draw((100, 100, 400), shift=4, seed=seed)
        y[np.flatnonzero(truth == 2)[:n_labels]] = 2
        n_invented += bool(accepted(ask(X, y, labeling=labeling)))

    assert n_invented <= 1


@pytest.mark.parametrize(("apart", "size", "count"), [(0, 150, 1), (2, 150, 1), (5, 150, 2), (5, 25, 1), (13, 25, 2)])
def test_hidden_classes_are_parted_at_the_scale_of_the_known_ones(apart, size, count):
    truth = np.repeat([0, 1, 2, 3], [150, 150, 150, size])
    centers = np.array([[0, 0, 0], [6, 0, 0], [0, 12, 0], [0, 12, apart]])
    X = centers[truth] + np.random.default_rng(0).normal(size=(len(truth), 3))

    found = accepted(ask(X, np.where((truth < 2) & (np.arange(len(X)) % 3 == 0), truth, -1)))

    assert len(found) == count
    assert sum(len(one.rows) for one in found) == 150 + size


def test_a_step_that_every_known_class_has_parts_no_new_one():
    truth, is_male = np.arange(600) // 200, np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 4)) + 12 * np.eye(4)[truth] + 7 * np.eye(4)[3] * is_male[:, None]

    (new,) = accepted(ask(X, np.where((truth < 2) & (np.arange(600) % 5 == 0), truth, -1), 2 * truth + is_male))

    assert overlap(new, truth == 2) == 1


def test_far_hidden_classes_come_back_whole_though_labels_are_few():
    """The edge of one must not take a part of the next."""
    truth = np.arange(150) % 5
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(0, 4, (5, 15))[truth] + rng.normal(size=(150, 15))

        found = accepted(ask(X, np.where((truth < 2) & (np.arange(150) < 30), truth, -1)))

        assert sorted(sorted(one.rows) for one in found) == [list(range(k, 150, 5)) for k in (2, 3, 4)]


def test_a_column_that_is_zero_outside_a_rare_class_marks_it():
    X, y, _ = draw((1000, 1000), shift=5)
    is_marked = np.isin(np.arange(2000), np.flatnonzero(y < 0)[::32])

    (new,) = accepted(ask(np.column_stack([X, is_marked * np.random.default_rng(0).normal(50, 3, 2000)]), y))

    assert overlap(new, is_marked) == 1


@pytest.mark.parametrize("times", [3, 6])
def test_loose_replicates_that_were_labeled_together_make_no_class(times):
    unit, n_invented = np.arange(120).repeat(times), 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X = (rng.normal(size=(120, 12)) + 4 * np.eye(12)[np.arange(120) % 2])[unit]
        X += 0.6 * rng.normal(size=X.shape)  # closer ones are found as units, before the rule sees them
        n_invented += bool(accepted(ask(X, np.where(rng.random(120) < 0.25, np.arange(120) % 2, -1)[unit])))

    assert n_invented <= 1
