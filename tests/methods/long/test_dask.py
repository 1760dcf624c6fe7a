"""Dask DataFrames: the fit is that of the same table in memory, and what has a value for each row is lazy."""

import os

import numpy as np
import pandas as pd
import pytest
from mixture_data import as_table, draw
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import ssmbc
from ssmbc.exceptions import InputError, OptionError

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.usefixtures("few_held")


@pytest.fixture(scope="module", autouse=True)
def in_this_thread():
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "disk"}):
        yield


def cut(table, stops, change=lambda part: part):
    """Partitions that end at these rows, and at the last."""
    parts = [change(table.iloc[start:stop]) for start, stop in zip([0, *stops], [*stops, None], strict=True)]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda at: parts[at], range(len(parts)), meta=parts[0].iloc[:0], enforce_metadata=False)


def fit(table, formula="type ~ .", **options):
    return ssmbc.fit(formula, table, random_state=0, n_jobs=1, **options)


def own_categories(part):
    return part.assign(**{name: part[name].cat.remove_unused_categories() for name in ("type", "site")})


@pytest.fixture(scope="module")
def table():
    """Sorted by class, with a hidden one, a rare one in the last rows, gaps, a category and an outlier."""
    X, y, truth = draw((14_000, 14_000, 6000, 15), shift=12.0, fraction=0.02)
    X[::40, 7], X[20_000, 0], y[3] = np.nan, 1e6, 1
    site = np.where(truth == 1, "b", np.where(np.arange(len(X)) % 3, "c", "a"))
    return as_table(X, y).assign(site=pd.Categorical(site)).set_axis(np.arange(len(X)) * 2)


@pytest.fixture(scope="module")
def both(table, few_held):
    return fit(table), fit(cut(table, [0, 5, 9000, 9000, 20_000, 34_000], own_categories))


def test_the_classes_are_described_as_in_memory(both):
    here, there = both

    assert there.new_classes == here.new_classes == ["new_1", "new_2"]
    assert there.nobs == here.nobs
    for name in ("params", "evidence", "candidates", "features", "bic_path", "components", "held_out_confusion"):
        assert_frame_equal(getattr(there, name), getattr(here, name), obj=name)
    assert_frame_equal(there.doubtful_labels(), here.doubtful_labels(), check_dtype=False)
    assert there.doubtful_labels().index.tolist() == [6]


@pytest.mark.parametrize(
    "name", ["classification", "posterior", "uncertainty", "outliers", "candidate_membership", "component_membership"]
)
def test_a_value_for_each_row_is_lazy_and_as_in_memory(both, name):
    expected, lazy = (getattr(res, name) for res in both)

    assert dask.is_dask_collection(lazy)
    assert_frame_equal(pd.DataFrame(lazy.compute()), pd.DataFrame(expected), check_dtype=False, atol=1e-6)


def test_the_workers_write_the_rows(both, tmp_path):
    here, there = both

    there.to_frame().to_parquet(tmp_path)

    written = pd.concat(map(pd.read_parquet, sorted(tmp_path.iterdir())))
    assert_frame_equal(written, here.to_frame(), check_dtype=False, check_names=False, atol=1e-6)


def test_the_summary_counts_the_whole_table(both):
    here, there = (res.summary() for res in both)

    assert there.facts == here.facts
    assert there.findings == here.findings
    assert there.tables[0].frame["Assigned"].tolist() == here.tables[0].frame["Assigned"].tolist()
    assert [note for note in there.notes if note in here.notes][:2] == here.notes[:2]
    assert "851 missing values" in here.notes[1]


def test_the_report_has_the_plots_and_the_true_sizes(both, tmp_path):
    both[1].report(tmp_path / "fit.html")

    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert page.count("<img") >= 4
    assert "34015" in page.replace(",", "")


def test_suggested_rows_have_their_index_and_position(both, table):
    suggested = both[1].suggest_labels()

    assert suggested.index.equals(table.index[suggested["position"]])
    assert "typical of new_2" in suggested["reason"].tolist()


def test_the_gaps_are_filled_lazily(both, table):
    filled = both[1].impute().compute()

    assert_frame_equal(filled.filter(like="x").where(table.notna()), table.filter(like="x"))
    assert filled["x7"].notna().all()
    assert filled["x7"][table["x7"].isna()].iloc[:300].abs().max() < 0.5


def test_the_model_alone_is_saved(both, table, tmp_path):
    there = both[1]

    there.save(tmp_path / "model", rows=False)

    loaded = ssmbc.load(tmp_path / "model")
    assert loaded.nobs == len(table)
    assert_series_equal(loaded.predict(table[::50]), there.predict(table[::50]))


@pytest.mark.parametrize("call", ["predict", "predict_proba", "predict_outliers", "score_samples"])
def test_new_rows_in_partitions_get_lazy_answers(both, table, call):
    new = table[19_990:20_050]

    for res in both:
        lazy = getattr(res, call)(cut(new, [0, 5, 20]))

        assert len(pytest.importorskip("cloudpickle").dumps(lazy)) < 200_000  # the fitted rows stay here
        expected = pd.DataFrame(getattr(res, call)(new))
        assert_frame_equal(pd.DataFrame(lazy.compute()), expected)


@pytest.mark.parametrize("method", ["gaussian", "kmf", "mpckm"])
def test_any_method_predicts_for_partitions(method):
    X, y, _ = draw()
    table = as_table(X, y)
    res = fit(table, method=method)

    assert_array_equal(res.predict(cut(table, [70]), reject=False).compute(), res.predict(table, reject=False))


@pytest.mark.parametrize("formula", ["type ~ .", "~ . - type"])
def test_a_short_table_gets_the_classes_that_it_gets_in_memory(formula):
    table = as_table(*draw()[:2])

    there, here = fit(dd.from_pandas(table, 4), formula), fit(table, formula)

    assert_series_equal(there.classification.compute(), here.classification)
    assert there.bic == pytest.approx(here.bic)


def test_covariates_groups_and_weights_are_read_in_each_partition():
    X, y, truth = draw((8000, 8000, 3000), shift=8.0, fraction=0.05)
    rng = np.random.default_rng(1)
    age, lab = rng.uniform(0, 10, len(X)), rng.integers(3, size=len(X))
    table = as_table(X + 2 * age[:, None] + 6 * lab[:, None], y).assign(
        age=age, lab=np.array(list("pqr"))[lab], mouse=rng.integers(30, size=len(X)), w=rng.uniform(1, 2, len(X))
    )
    options = {"adjust": "age + lab", "groups": "mouse", "weights": "w"}

    there, here = fit(cut(table, [4000, 12_000]), **options), fit(table, **options)

    assert_array_equal(there.classification.compute().cat.codes, truth)
    assert_frame_equal(there.params, here.params)
    assert there.adjustment.loc["age"].to_numpy() == pytest.approx(2, abs=0.05)


def put(column, rows, value):
    def change(table):
        values = table[column].to_numpy(dtype=object if isinstance(value, str) else None, copy=True)
        values[rows] = value
        return table.assign(**{column: values})

    return change


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (put("x2", 30_001, np.inf), {}, r"'x2' is inf in row 1 \(position 30001\)"),
        (put("x2", 30_001, "n.d."), {}, r"'x2' should hold numbers, but has 'n.d.' in row 1 \(position 30001\)"),
        (put("x2", 30_001, -50), {"formula": "type ~ log(x2 + 20)"}, r"undefined in row 1 \(position 30001\)"),
        (put("x2", slice(30_001, 30_009), -999), {}, "'x2' holds -999"),
        (put("x2", 30_001, np.nan), {"formula": "type ~ x1 + x2", "model": "diagonal"}, r"'x2' has missing.*30001"),
        (put("x2", 30_001, np.nan), {"adjust": "x2"}, r"covariate x2 is missing.*30001"),
        (put("x2", 30_001, -1e-3), {"weights": "x2"}, "weights has -"),
        (lambda table: table.assign(w=1.0 * (table["type"] != "B")), {"weights": "w"}, "labeled 'B'.*weight of 0"),
        (put("type", 30_001, "a"), {}, "'A' and 'a'"),
        (put("type", 30_001, "unknown"), {}, "may mean unlabeled"),
        (lambda table: table.assign(cell=np.arange(len(table))), {}, "- cell"),
        (lambda table: table.assign(cell=table.index.astype(str)), {"formula": "cell ~ ."}, "not a class column"),
        (lambda table: table, {"formula": "type ~ . - sight"}, "Did you mean 'site'"),
        (lambda table: table[:0], {}, "at least 2 rows"),
    ],
)
def test_bad_input_in_any_partition_gets_the_usual_error(table, change, options, message):
    parts = cut(change(table), [10_000, 30_000], lambda part: part.reset_index(drop=True).infer_objects())

    with pytest.raises(InputError, match=message):
        fit(parts, **options)


def test_a_value_that_the_sample_misses_is_refused_in_a_later_pass(table):
    bad = put("x2", 30_001, 0.5)(table)

    with pytest.raises(InputError, match=r"is inf in row 60002 \(position 30001\)"):
        fit(cut(bad, [10_000]), "type ~ x0 + x4 + I(1 / (x2 - 0.5))")


def test_a_column_and_a_category_that_show_in_one_partition_are_kept(table):
    rare = table.assign(flag=table.index == 60_002, site=table["site"].astype(object).mask(table.index == 60_004, "z"))

    design = fit(cut(rare, [30_000]), max_new_classes=0).model_data.design

    assert design.features[-2].levels == ("a", "b", "c", "z")
    assert design.names[-1] == "flag"


def test_what_does_not_work_is_refused_by_name(both, table, tmp_path):
    parts = cut(table, [100])
    calls = {
        "KMF": lambda: fit(parts, method="kmf"),
        "label_probabilities": lambda: fit(parts, label_probabilities=pd.DataFrame()),
        "weights": lambda: fit(parts, weights=np.ones(len(table))),
        "bootstrap": both[1].bootstrap,
        "rows=False": lambda: both[1].save(tmp_path / "fit"),
    }

    for name, call in calls.items():
        with pytest.raises(OptionError, match=name):
            call()


def test_a_table_that_changes_between_passes_is_refused(table):
    lengths = iter(range(9000, 10_000))

    with pytest.raises(InputError, match="read again"):
        fit(cut(table, []).map_partitions(lambda part: part[: next(lengths)], meta=table[:0]))


@pytest.fixture
def files(tmp_path):
    """A short table with an identifier, and the six files of 20 rows each that hold it."""
    X, y, _ = draw()
    table = as_table(X, y).sample(120, random_state=0, ignore_index=True).assign(cell=np.arange(120))
    parts = {tmp_path / f"{number}.parquet": table[20 * number : 20 * number + 20] for number in range(6)}
    for path, part in parts.items():
        part.to_parquet(path, index=False)
    return parts


@pytest.mark.parametrize(
    "change",
    [
        lambda part, _: part[:-1],
        lambda part, _: part[:0],
        lambda part, _: part[::-1],
        lambda part, _: part.assign(x1=part["x1"].mask(part["cell"] == 65, 0.5)),
        lambda part, _: part.assign(type=part["type"].fillna("A")),
        lambda _, first: first,
    ],
    ids=["shorter", "empty", "reversed", "one value", "more labels", "a copy of another"],
)
def test_a_lazy_result_notices_that_a_file_has_changed(files, tmp_path, change):
    res = fit(dd.read_parquet(tmp_path), "type ~ . - cell", max_new_classes=0)
    lazy, paths = res.to_frame(), list(files)
    assert len(lazy.compute()) == 120

    change(files[paths[3]], files[paths[0]]).to_parquet(paths[3], index=False)

    for call in (lazy.compute, res.classification.compute, res.impute().compute, res.doubtful_labels):
        with pytest.raises(InputError, match="has changed since the fit"):
            call()


@pytest.mark.parametrize(
    "derive",
    [
        lambda table: table,
        lambda table: table[table["cell"] % 60 > 25],
        lambda table: table.repartition(npartitions=4),
        lambda table: table.set_index("cell", drop=False),
        lambda table: table.merge(table[["cell"]], on="cell"),
    ],
    ids=["as read", "filtered", "repartitioned", "indexed", "merged"],
)
def test_an_unchanged_table_passes_however_dask_cuts_it(files, tmp_path, derive):
    table = derive(dd.read_parquet(tmp_path))
    res = fit(table, "type ~ x0 + x1", max_new_classes=0)

    beside = table.assign(found=res.classification)

    assert len(res.classification.compute()) == len(beside.compute()) == res.nobs
    assert len(beside[["x2", "found"]].compute()) == res.nobs
    assert len(res.classification.partitions[2].compute()) == len(table.partitions[2].compute())
    assert len(res.classification.partitions[[3, 0]].compute()) == len(table.partitions[[3, 0]].compute())
    assert len(res.classification.partitions[::2].compute()) == len(table.partitions[::2].compute())


@pytest.mark.parametrize(
    "derive", [lambda table: table[table["cell"] % 60 > 25], lambda table: table.repartition(npartitions=4)]
)
def test_a_lazy_result_filters_its_table(files, tmp_path, derive):
    table = derive(dd.read_parquet(tmp_path))
    res = fit(table, "type ~ x0 + x1", max_new_classes=0)

    found = table[res.classification == "A"].compute()

    assert found["cell"].tolist() == table["cell"].compute()[res.classification.compute().to_numpy() == "A"].tolist()


def test_a_worker_that_ends_in_the_last_pass_changes_no_result(table, tmp_path):
    def read(part, partition_info):
        """The third reading of one partition ends its worker."""
        if partition_info["number"] == 2:
            (tmp_path / str(n_read := len(os.listdir(tmp_path)))).touch()
            if n_read == 2:
                os._exit(1)
        return part

    parts = dd.from_pandas(table, 4)
    calm = fit(parts)
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster), dask.config.set(scheduler="distributed"):
        shaken = fit(parts.map_partitions(read, meta=parts._meta))

    assert len(os.listdir(tmp_path)) > 3
    assert_frame_equal(shaken.params, calm.params, check_exact=True)
    assert_frame_equal(shaken.bic_path, calm.bic_path, check_exact=True)


def test_real_cells_get_the_classes_that_they_get_in_memory(data_dir):
    cells = pd.read_csv(data_dir / "suite" / "flow_hipc_tcells.csv.gz").select_dtypes("float")
    truth = pd.read_csv(data_dir / "suite" / "flow_hipc_tcells.csv.gz", usecols=["class"])["class"]
    cells["class"] = ssmbc.hide_labels(truth, 0.05, ["CD8 Effector"], random_state=0)

    here, there = fit(cells, "class ~ ."), fit(dd.from_pandas(cells, 7), "class ~ .")

    assert here.new_classes == ["new_1"]
    assert np.mean(there.classification.compute() == here.classification) > 0.999
