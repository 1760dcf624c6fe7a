"""Which labels each run sees."""

from collections.abc import Iterator
from itertools import product
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ssmbc._api.blind_fit import find_classes
from ssmbc._data import Labels, Markers
from ssmbc._data.labels import as_list
from ssmbc._runtime.options import check_count
from ssmbc._typing import Seed
from ssmbc.exceptions import OptionError


class LabelDraw(NamedTuple):
    """One draw of labels, which every method gets. ``hidden`` holds the codes of the classes that keep none."""

    fraction: float
    repeat: int
    hidden: list[int]
    label_seed: int
    fit_seed: int


def draw_splits(
    labels: Labels, fraction: Any, n_hidden: Any, hidden: Markers, repeats: int, random_state: Seed
) -> list[LabelDraw]:
    """The arguments are those of ``evaluate``. A setting's splits do not depend on which other settings there are."""
    n_classes = len(labels.classes)
    check_count("repeats", repeats, 1)
    if hidden is not None and n_hidden is not None:
        raise OptionError("Give hidden= to name the classes, or n_hidden= to draw them, but not both.")
    named = None if hidden is None else sorted(find_classes(hidden, labels.classes))
    if n_hidden is None:
        n_hidden = 1 if named is None else len(named)
    fractions = _read_settings("fraction", fraction, Real, 1, "a share from 0 to 1, such as 0.2")
    counts = _read_settings("n_hidden", n_hidden, Integral, n_classes, f"a count from 0 to the {n_classes} classes")
    seed = int(np.random.default_rng(random_state).integers(2**31))
    seeds = np.random.default_rng(seed).integers(2**31, size=(repeats, 2)).tolist()
    splits = []
    for share, count in product(fractions, counts):
        turns = _take_turns(n_classes, count, np.random.default_rng([seed, count + 1]))
        splits += [LabelDraw(float(share), repeat, named or next(turns), *seeds[repeat]) for repeat in range(repeats)]
    return splits


def _read_settings(option: str, given: Any, kind: type, most: int, expected: str) -> list[Any]:
    values: list[Any] = as_list(given)
    if not values or not all(isinstance(value, kind) for value in values) or not all(0 <= v <= most for v in values):
        raise OptionError(f"{option}={given!r} must be {expected}, or a list of them.")
    return list(dict.fromkeys(values))


def _take_turns(n_classes: int, n_hidden: int, rng: np.random.Generator) -> Iterator[list[int]]:
    """Random sets of classes, always among those hidden least often so far."""
    n_turns = np.zeros(n_classes)
    while True:
        chosen = np.argsort(n_turns + rng.random(n_classes))[:n_hidden]
        n_turns[chosen] += 1
        yield sorted(chosen.tolist())
