from itertools import permutations

import numpy as np
import pytest

from ssmbc.exceptions import InputError
from ssmbc.metrics._class_error import class_error


@pytest.mark.parametrize("seed", range(30))
def test_it_is_the_least_error_over_all_matchings(seed):
    rng = np.random.default_rng(seed)
    truth, found = (rng.integers(rng.integers(1, 6), size=12) for _ in range(2))

    assert class_error(truth, found) == min(
        np.mean(np.array(names)[found] != truth) for names in permutations(range(5))
    )


def test_names_do_not_matter_and_a_class_without_a_partner_is_wrong():
    assert class_error(list("aabbcc"), [7, 7, -1, -1, 0, 0]) == 0
    assert class_error(list("aaaabb"), [0, 0, 0, 1, 2, 2]) == 1 / 6


def test_many_classes_need_no_square_table():
    assert class_error(np.arange(30_000), np.arange(30_000) // 2) == 0.5


@pytest.mark.parametrize(("truth", "found"), [([], []), ([1, 2], [1]), (["a", None], [1, 2])])
def test_rows_that_cannot_be_compared_are_refused(truth, found):
    with pytest.raises(InputError):
        class_error(truth, found)
