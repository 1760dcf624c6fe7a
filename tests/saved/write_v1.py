"""Write the files in v1/, with what version 0.1.0 says of each. Run it with that version (commit 217b3d5).

Beside NAME.ssmbc lie NAME.new.csv, some rows that were not fitted, and NAME.npz, the expected values. The four files
that are named after a method, with their .csv and new_rows.csv, came with that commit.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest

import ssmbc

FOLDER = Path(__file__).parent / "v1"
N, N_NEW = 180, 24
TRUTH = np.arange(N + N_NEW) % 3
CLWC = {"method": "clwc", "n_clusters": 3}


def blobs(seed, names=("a", "b"), df=np.inf):
    """Three classes, of which the last has no label."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(TRUTH), 3))
    if df < np.inf:
        X /= np.sqrt(rng.chisquare(df, (len(X), 1)) / df)
    table = pd.DataFrame(X + 7 * np.eye(3)[TRUTH], columns=["x1", "x2", "x3"])
    is_shown = (TRUTH < 2) & (rng.random(len(X)) < 0.5)
    labels = [names[code] if shown else None for code, shown in zip(TRUTH, is_shown, strict=True)]
    return table.assign(type=pd.Series(labels, dtype=object))


def with_gaps(table, rng, share=0.1):
    features = table.columns.drop("type")
    return table.mask(
        pd.DataFrame(rng.random((len(table), len(features))) < share, table.index, features).reindex(
            columns=table.columns, fill_value=False
        )
    )


def overlapping(rng):
    """Two known classes that the mixture cannot part, so that it needs its boundary."""
    table = blobs(0).assign(x1=rng.normal(size=len(TRUTH)), x2=rng.normal(size=len(TRUTH)))
    sides = np.where(table.x1 + table.x2 + rng.normal(size=len(TRUTH)) / 2 > 0, "a", "b")
    return table.assign(type=pd.Series(sides).where(table.type.notna()), rig=np.where(table.x1 > 0.5, "p", "q"))


def cases():
    """Each file's name, formula, rows and options."""
    rng, n = np.random.default_rng(1), len(TRUTH)
    noise = rng.normal(size=(8, n))
    parents = blobs(1).assign(u=noise[0], v=noise[0] + 0.3 * noise[1], w=noise[0] + 0.3 * noise[1] + 0.2 * noise[2])
    skewed = blobs(2).assign(
        root=(noise[3] + 3.2) ** 2, log=np.exp(noise[4]), asinh=np.sinh(1.3 * noise[5]), square=-np.exp(noise[6] / 2)
    )
    mixed = blobs(3).assign(
        count=rng.poisson(6 + 6 * TRUTH),
        flag=rng.random(n) < 0.15 + 0.35 * TRUTH,
        site=np.where(rng.random(n) < 0.7, np.array(["north", "süd", "北"])[TRUTH], "other"),
        inflated=np.where(rng.random(n) < 0.5, 0, 5 + noise[7]),
        dose=rng.choice([0.1, 0.3, 1, 3, 10], n),
        rounded=noise[0].round(1),
        rig=1,
        empty=np.nan,
    )
    copied = blobs(4).eval("inch = 2.54 * x1").eval("total = x1 + x2 - x3")
    copied.iloc[: N // 2] = copied.iloc[N // 2 : N].to_numpy()
    lumpy = blobs(5)
    lumpy["x3"] -= 12 * ((TRUTH == 0) & (np.arange(n) % 2 == 0))
    lumpy.loc[4, "x1"] = 1e6
    votes = pd.DataFrame({"a": 3, "b": 1}, np.flatnonzero((blobs(6).type.isna() & (TRUTH == 0))[:N])[:6])
    terms = "type ~ scale(log(x1 + 10)) + center(x2) + standardize(x3) + I(x1^2 / 9) + x1:x2 + C(count > 11) + site"

    yield "boundary", "type ~ . - rig", overlapping(rng), {}
    yield "boundary_gaps", "type ~ .", with_gaps(overlapping(rng), rng), {}
    yield "parents", "type ~ .", with_gaps(parents, rng, 0.05), {}
    yield "tails", "type ~ .", blobs(7, df=3), {}
    yield "transforms", "type ~ .", skewed, {}
    yield "families", "type ~ .", with_gaps(mixed, rng, 0.03), {"families": {"count": "count"}}
    yield "categories_only", "type ~ site + flag", mixed, {}
    yield "copies", "type ~ .", copied, {}
    yield "components", "type ~ .", lumpy, {}
    yield "expressions", terms, mixed, {}
    yield "uncertain", "type ~ .", blobs(6), {"label_probabilities": votes}
    yield "unlabeled", "~ . - type", blobs(8), {"random_state": np.random.default_rng(0)}
    yield "diagonal", "type ~ .", blobs(9, (3, 7)), {"model": "diagonal"}
    yield "thesis", "type ~ .", blobs(10), {"model": "thesis", "search": "thesis"}
    parts = {"selector": ssmbc.selection.FeatureSelector(), "clusterer": ssmbc.MPCKMeans(3), "overlap": True}
    yield "kmf_parts", "type ~ .", parents, {"method": "kmf", **parts}
    yield "kmf_thesis", "type ~ .", parents, {"method": "kmf", "rules": "thesis", "selector": SelectKBest(k=2)}
    yield "kmf_unlabeled", "~ . - type", blobs(11), {"method": "kmf", "own_subspaces": True}
    yield "mpckm_full", "type ~ .", parents, {"method": "mpckm", "n_clusters": 3, "metric": "full", "per_cluster": True}
    yield "mpckm_auto", "type ~ .", blobs(12), {"method": "mpckm", "max_clusters": 4}
    indexes = {
        "multi": pd.MultiIndex.from_product([["r1", "r2", None], range(n // 3)], names=["rig", None]),
        "categorical": pd.CategoricalIndex([f"cell {row}" for row in range(n)], ordered=True, name="cell"),
        "dates": pd.date_range("2020-03-01", periods=n, tz="Europe/Madrid"),
        "objects": pd.Index([None, 1.5, (1, "a"), b"\xff", pd.Period("2020-01"), 10**30] * (n // 6), dtype=object),
    }
    for name, index in indexes.items():
        yield f"index_{name}", "type ~ .", blobs(13, (False, True)).rename(columns={"x3": 3}).set_axis(index), CLWC


def expected(res, new):
    """What the fit stores, and what it says of new rows."""
    values = {
        "classes": np.array(list(map(repr, res.classes))),
        "index": np.array(list(map(repr, res.classification.index))),
        "posterior": res.posterior,
        "predict_proba": res.predict_proba(new),
        "doubtful": res.doubtful_labels()["probability"],
    }
    if not hasattr(res, "bic"):
        return values | {"params": res.params.iloc[:, -1]}
    return values | {
        "params": res.params,
        "evidence": res.evidence.assign(nearest=res.evidence["nearest"].cat.codes),
        "bic_path": res.bic_path.astype(float),
        "criteria": [res.loglik, res.df, res.bic, res.icl],
        "outliers": res.outliers,
        "score_samples": res.score_samples(new),
        "predict_outliers": res.predict_outliers(new),
    }


def main():
    assert ssmbc.__version__ == "0.1.0"
    for name, formula, table, options in cases():
        res = ssmbc.fit(formula, table[:N], **{"random_state": 0} | options)
        res.save(FOLDER / f"{name}.ssmbc")
        new = table[N:].reset_index(drop=True)
        new.loc[0, "x1"], new.loc[1, "x2"] = 40, -15
        if hasattr(res, "bic") and res.estimator.model == "auto":
            new = pd.concat([new, with_gaps(new, np.random.default_rng(0), 0.3)])
        new.drop(columns="type").to_csv(FOLDER / f"{name}.new.csv", index=False, float_format="%.4g")
        np.savez_compressed(FOLDER / f"{name}.npz", **expected(res, pd.read_csv(FOLDER / f"{name}.new.csv")))


if __name__ == "__main__":
    main()
