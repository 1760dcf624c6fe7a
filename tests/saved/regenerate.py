"""Rewrite the files that pin the saved format: python tests/saved/regenerate.py

Run it only while a format version is unreleased. The files of a released version must go on loading as they are.
"""

from pathlib import Path

import pandas as pd

import ssmbc
from ssmbc._saving.archive import FORMAT_VERSION

FOLDER = Path(__file__).parent / f"v{FORMAT_VERSION}"
FORMULA = "class ~ . - x1 + scale(log(x1 + 10))"
OPTIONS = {"3smbc": {}, "kmf": {}, "mpckm": {"n_clusters": 3}, "clwc": {"n_clusters": 3}}


def main() -> None:
    rows = ssmbc.datasets.make_subspace_clusters(100, 4, 3, 2, random_state=0).round(3)
    rows = rows.assign(rig=1, **{"class": ssmbc.hide_labels(rows["class"], 0.4, "c3", random_state=0)})
    fitted, new = rows[:90], rows[90:].drop(columns="class")
    between = (new + new.shift(1)).dropna() / 2
    new = pd.concat([new, between], ignore_index=True).round(3)
    FOLDER.mkdir(exist_ok=True)
    new.to_csv(FOLDER / "new_rows.csv", index=False)
    for method, options in OPTIONS.items():
        res = ssmbc.fit(FORMULA, fitted, method, random_state=0, **options)
        res.save(FOLDER / f"{method}.ssmbc")
        res.predict_proba(new).round(8).to_csv(FOLDER / f"{method}.csv", index=False)


if __name__ == "__main__":
    main()
