"""How often the default model invents a class, and how often it finds a real one, in data of ten shapes."""

import sys

import numpy as np
from _shapes import SHAPES, draw_shape
from _thesis_data import print_table
from joblib import Parallel, delayed

from ssmbc import SubspaceMixture

HIDDEN_SHARES = (0, 0.02, 0.05, 0.2)


def outcome(shape: str, hidden_share: float, seed: int) -> bool:
    """With nothing hidden, whether there is a new class. Otherwise, whether one new class matches the hidden one."""
    X, labels, truth = draw_shape(shape, hidden_share, seed)
    found = SubspaceMixture(n_jobs=1).fit_predict(X, labels)
    if not hidden_share:
        return found.max() > 2
    return found.max() == 3 and ((found == 3) & (truth == 3)).sum() > 0.5 * ((found == 3) | (truth == 3)).sum()


def run(quick: bool) -> None:
    """Print the table."""
    n_runs = 8 if quick else 40
    jobs = [
        delayed(outcome)(shape, share, seed) for shape in SHAPES for share in HIDDEN_SHARES for seed in range(n_runs)
    ]
    rates = np.reshape(Parallel(n_jobs=-1)(jobs), (len(SHAPES), len(HIDDEN_SHARES), n_runs)).mean(axis=2)
    named = zip([*SHAPES, "all"], [*rates, rates.mean(axis=0)], strict=True)
    header = ["Shape", "False class", *(f"{share:.0%} hidden: found" for share in HIDDEN_SHARES[1:])]
    print_table(f"Share of {n_runs} fits", header, [[name, *(f"{rate:.0%}" for rate in row)] for name, row in named])


if __name__ == "__main__":
    run("--quick" in sys.argv)
