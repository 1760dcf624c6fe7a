"""Write the files in v2/, in the way of write_v1.py. Run it with version 0.2.0 (commit fb70837).

A file that exists is never written again. NAME.alone.ssmbc is the model without its rows, where that is allowed, and
is all that a fit to a Dask DataFrame can save.
"""

from contextlib import suppress
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import write_v1
from write_v1 import TRUTH, N, blobs, overlapping, with_gaps

import ssmbc
from ssmbc.exceptions import FileError

FOLDER = Path(__file__).parent / "v2"


def fit(table, formula="type ~ .", **options):
    return ssmbc.fit(formula, table[:N], **{"random_state": 0} | options), table


def study_cases():
    """Each file's name, its fit, and the table whose first rows it was fitted to."""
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
    yield "splines", *fit(study, "type ~ x1 + x2 + x3", adjust="bs(age, df=4) + cr(w, df=3) + age:C(lab)")
    yield "annotation_boundary", fit(rough)[0].annotate(rough[:N].eval("x1 = x1 + 3")), rough
    for method in ("gaussian", "kmf", "mpckm", "clwc"):
        count = {"n_clusters": 3} if method == "clwc" else {}
        yield f"{method}_groups", *fit(study, "type ~ x1 + x2 + x3", method=method, groups="mouse", **count)


def option_cases():
    """The same for the options that version 1 had, and then for the others."""
    for name, formula, table, options in write_v1.cases():
        if name != "boundary":
            yield name, *fit(table, formula, **options)
    coded = blobs(25).assign(x2=lambda table: table.x2.mask(table.index % 9 == 0, -999)).fillna({"type": "n.d."})
    curved = blobs(26).assign(size=lambda table: np.exp(table.x1 / 3))
    noise = np.random.default_rng(5).normal(size=(len(TRUTH), 3))
    in_a_row = pd.DataFrame(noise + np.outer(TRUTH, [3, 2, 1.5]), columns=["x1", "x2", "x3"]).assign(type=TRUTH)

    yield "in_a_row", *fit(in_a_row)
    yield "codes", *fit(coded, missing=[-999], unlabeled=["n.d."])
    yield "curves", *fit(curved)
    yield "counts", *fit(blobs(27), n_classes=range(4, 6), alpha=0.1, max_iter=200, tol=1e-4, n_candidates=4)
    yield "capped", *fit(blobs(28), max_new_classes=0)
    yield "gaussian", *fit(blobs(29), method="gaussian")
    yield "gaussian_full", *fit(blobs(30), "~ . - type", method="gaussian", models=["VVV"], n_classes=3, prior=True)
    yield "gaussian_noise", *fit(blobs(31, df=2), method="gaussian", models=["EEI", "VVI"], noise=True)
    yield "kmf_capped", *fit(blobs(32), method="kmf", max_new_classes=0, indices=["silhouette"], alpha=0.1)
    yield "mpckm_thesis", *fit(blobs(33), method="mpckm", n_clusters="thesis", must_link_weight=2, n_init=2)


def large_cases():
    """A table whose columns are screened, and one in partitions. Their rows would take too much room."""
    noise = pd.DataFrame(np.random.default_rng(3).normal(size=(len(TRUTH), 3000)).round(1)).add_prefix("g")
    table = overlapping(np.random.default_rng(4))

    yield "screened", *fit(pd.concat([blobs(34), noise], axis=1))
    yield "dask", ssmbc.fit("type ~ .", dd.from_pandas(table[:N], npartitions=3), random_state=0), table


def write_new_rows(name, res, table):
    """Some rows that were not fitted: complete ones, and the same with gaps if the fit takes those."""
    new = table[N:].reset_index(drop=True)
    if getattr(res.estimator, "model", None) == "auto" and name != "screened":
        new = pd.concat([new, with_gaps(new, np.random.default_rng(0), 0.3)])
    new.drop(columns="type")[: 4 if name == "screened" else None].to_csv(
        FOLDER / f"{name}.new.csv", index=False, float_format="%.4g"
    )
    return pd.read_csv(FOLDER / f"{name}.new.csv")


def expected(res, new):
    """As in version 1, which had no Gaussian mixtures."""
    if not hasattr(res, "bic_table"):
        return write_v1.expected(res, new)
    return {
        "classes": np.array(list(map(repr, res.classes))),
        "index": np.array(list(map(repr, res.classification.index))),
        "posterior": res.posterior,
        "criteria": [res.loglik, res.df, res.bic, res.icl],
        "outliers": res.outliers,
        **{call: getattr(res, call)(new) for call in ("predict_proba", "score_samples", "predict_outliers")},
    }


def main():
    assert ssmbc.__version__ == "0.2.0"
    FOLDER.mkdir(exist_ok=True)
    for cases, has_rows in ((study_cases, True), (option_cases, True), (large_cases, False)):
        for name, res, table in cases():
            if (FOLDER / f"{name}.npz").exists():
                continue
            new = write_new_rows(name, res, table)
            if has_rows:
                res.save(FOLDER / f"{name}.ssmbc")
            with suppress(FileError):
                res.save(FOLDER / f"{name}.alone.ssmbc", rows=False)
            values = expected(res, new) if has_rows else {"predict_proba": res.predict_proba(new)}
            np.savez_compressed(FOLDER / f"{name}.npz", **values, predict=res.predict(new).to_numpy(str))


if __name__ == "__main__":
    main()
