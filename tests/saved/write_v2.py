"""Write the files in v2/, in the way of write_v1.py. Once that format is released, they are never written again."""

from pathlib import Path

import numpy as np
import pandas as pd
from write_v1 import TRUTH, N, blobs, expected, overlapping, with_gaps

import ssmbc

FOLDER = Path(__file__).parent / "v2"


def cases():
    """Each file's name, its fit, and the table whose first rows it was fitted to."""

    def fit(table, **options):
        return ssmbc.fit("type ~ .", table[:N], random_state=0, **options), table

    rng, row = np.random.default_rng(2), np.arange(len(TRUTH))
    study = blobs(20).assign(
        age=rng.uniform(0, 9, len(row)), lab=np.where(row % 2, "p", "q"), mouse=row // 12, w=1 + row % 5
    )
    study = study.eval("x1 = (x1 + age) * (1 + (lab == 'q'))")
    shifted = blobs(21).assign(type=pd.Series(np.array(["a", "b", "c"])[TRUTH]).where(row < N / 2))
    shifted.loc[N // 2 :, ["x1", "x3"]] += 5
    rough = overlapping(rng).drop(columns="rig")
    query = blobs(22).eval("x2 = 1.5 * x2 + 3")

    yield "boundary", *fit(with_gaps(rough, rng))
    yield "study", *fit(study, adjust="poly(age, 2) + C(lab)", groups="mouse", weights="w")
    yield "shifted", *fit(shifted)
    yield "annotation", fit(blobs(23)[TRUTH < 2])[0].annotate(query[:N]), query
    yield "kmf", *fit(blobs(24), method="kmf")


def main():
    FOLDER.mkdir(exist_ok=True)
    for name, res, table in cases():
        res.save(FOLDER / f"{name}.ssmbc")
        res.save(FOLDER / f"{name}.alone.ssmbc", rows=False)
        table[N:].drop(columns="type").to_csv(FOLDER / f"{name}.new.csv", index=False, float_format="%.4g")
        np.savez_compressed(FOLDER / f"{name}.npz", **expected(res, pd.read_csv(FOLDER / f"{name}.new.csv")))


if __name__ == "__main__":
    main()
