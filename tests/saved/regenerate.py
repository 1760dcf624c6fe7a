"""Rewrite the files that pin the saved format: python tests/saved/regenerate.py

Run it only while a format version is unreleased. The files of a released version must go on loading as they are.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import ssmbc
from ssmbc._saving.archive import FORMAT_VERSION

FOLDER = Path(__file__).parent / f"v{FORMAT_VERSION}"
FORMULA = "class ~ . - x1 + scale(log(x1 + 10))"
OPTIONS = {"3smbc": {}, "kmf": {}, "mpckm": {"n_clusters": 3}, "clwc": {"n_clusters": 3}}


def make_rows() -> pd.DataFrame:
    """Two known classes that overlap, so that the mixture needs its boundary, and a distant one with no label."""
    rng = np.random.default_rng(0)
    x1, x2, x3, noise = rng.normal(size=(4, 140)).round(3)
    is_hidden = np.arange(140) % 4 == 0
    labels = pd.Series(np.where(x1 + x2 + noise / 2 > 0, "a", "b")).where(~is_hidden & (rng.random(140) < 0.6))
    return pd.DataFrame({"x1": x1, "x2": x2, "x3": x3 + 12 * is_hidden, "rig": 1, "class": labels})


def main() -> None:
    rows = make_rows()
    fitted, new = rows[:120], rows[120:].drop(columns="class")
    FOLDER.mkdir(exist_ok=True)
    new.to_csv(FOLDER / "new_rows.csv", index=False)
    for method, options in OPTIONS.items():
        res = ssmbc.fit(FORMULA, fitted, method, random_state=0, **options)
        res.save(FOLDER / f"{method}.ssmbc")
        res.predict_proba(new).round(8).to_csv(FOLDER / f"{method}.csv", index=False)


if __name__ == "__main__":
    main()
