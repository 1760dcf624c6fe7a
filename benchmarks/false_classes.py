"""How often the default model invents a class, and how often it finds a real one, in synthetic tables."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from _shapes import BLOBS, LABELINGS, QUESTIONNAIRES, SHAPES, draw_blob, draw_labeling, draw_questionnaire, draw_shape
from _thesis_data import print_table
from joblib import Parallel, delayed

from ssmbc import SubspaceMixture

Outcome = Callable[[str, int], bool]


def count_classes(X: np.ndarray, labels: np.ndarray | None = None) -> int:
    return len(SubspaceMixture(n_jobs=1).fit(X, labels).classes_)


def invents_in_shape(shape: str, seed: int) -> bool:
    return count_classes(*draw_shape(shape, 0, seed)[:2]) > 3


def invents_in_labeling(labeling: str, seed: int) -> bool:
    return count_classes(*draw_labeling(labeling, seed)[:2]) > 3


def splits_blob(shape: str, seed: int) -> bool:
    return count_classes(draw_blob(shape, seed)) > 1


def splits_questionnaire(answers: str, seed: int) -> bool:
    return count_classes(draw_questionnaire(answers, seed)) > 1


def finds(hidden_share: float, shape: str, seed: int) -> bool:
    """Whether there is one new class, and it matches the hidden one with a Jaccard index over 0.5."""
    X, labels, truth = draw_shape(shape, hidden_share, seed)
    found = SubspaceMixture(n_jobs=1).fit_predict(X, labels)
    return found.max() == 3 and ((found == 3) & (truth == 3)).sum() > 0.5 * ((found == 3) | (truth == 3)).sum()


PARTS: dict[str, tuple[tuple[str, ...], dict[str, Outcome]]] = {
    "shapes": (SHAPES, {"Invented": invents_in_shape}),
    "labelings": (LABELINGS, {"Invented": invents_in_labeling}),
    "blobs": (BLOBS, {"Split": splits_blob}),
    "questionnaires": (tuple(QUESTIONNAIRES), {"Split": splits_questionnaire}),
    "hidden": (SHAPES, {f"{share:.0%} hidden: found": partial(finds, share) for share in (0.02, 0.05, 0.2)}),
}


def run(part: str, seeds: range, processes: int) -> None:
    """Print one part's table."""
    cases, columns = PARTS[part]
    jobs = [delayed(outcome)(case, seed) for case in cases for outcome in columns.values() for seed in seeds]
    counts = np.reshape(Parallel(processes)(jobs), (len(cases), len(columns), len(seeds))).sum(axis=2)
    total = ["All", *(f"{count} of {len(cases) * len(seeds)}" for count in counts.sum(axis=0))]
    rows = [[case, *row] for case, row in zip(cases, counts, strict=True)]
    print_table(f"{part.capitalize()}: of {len(seeds)} fits each", ["Case", *columns], [*rows, total])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--draws", type=int, default=24)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    for name in options.parts:
        run(name, range(options.first_seed, options.first_seed + options.draws), options.processes)
