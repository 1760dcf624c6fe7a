import csv
import os
import subprocess
import sys

import dask
import numpy as np
import pandas as pd
import pytest

import ssmbc
from ssmbc._api.command.main import main

FORMULA = "type ~ . - id"
QUICK = ["--method", "clwc", "--n-clusters", "3", "--seed", "0"]


@pytest.fixture
def table(cells, tmp_path, monkeypatch):
    """The cells with ids and a few labels, saved as t.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    table = cells.round(3).reset_index(drop=True).assign(id=[f"{row:04}" for row in range(len(cells))])
    table["type"] = table["type"].replace("B", "Bé").where(table.index < 30)
    table.to_csv("t.csv", index=False)
    return table


def fit(path="t.csv", *flags):
    return main(["fit", path, "--formula", FORMULA, "--out", "out.csv", *QUICK, *flags])


def written(path="out.csv"):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def complaint(capsys):
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_fit_and_predict_write_what_the_library_gives(table, capsys):
    res = ssmbc.fit(FORMULA, table, random_state=1, max_new_classes=0)
    flags = ["--out", "out.csv", "--save", "fit.ssmbc", "--seed", "1", "--max-new-classes", "0"]

    assert main(["fit", "t.csv", "--formula", FORMULA, *flags]) == 0
    assert capsys.readouterr().out == f"{res.summary()}\n"
    assert main(["predict", "fit.ssmbc", "t.csv", "--out", "new.csv"]) == 0

    out, new = pd.read_csv("out.csv"), pd.read_csv("new.csv")
    assert out.columns[len(table.columns) + 4] == "ssmbc_label_next"
    del out["ssmbc_label_next"]
    assert out.columns.tolist() == new.columns.tolist() == [*table, *res.to_frame().add_prefix("ssmbc_")]
    pd.testing.assert_frame_equal(out.filter(like="ssmbc_"), res.to_frame().add_prefix("ssmbc_"), check_dtype=False)
    pd.testing.assert_frame_equal(written()[table.columns], written("t.csv"))
    assert new["ssmbc_class"].tolist() == res.predict(table).tolist()
    np.testing.assert_allclose(new.filter(like="ssmbc_p_"), res.predict_proba(table))


def test_the_report_names_rows_by_their_ids_which_may_repeat(table):
    table.assign(id=[f"cell {row // 2:03}" for row in table.index]).to_csv("t.csv", index=False)

    assert fit("t.csv", "--report", "r.html", "--id", "id", "--save", "f") == 0
    assert main(["predict", "f", "t.csv", "--id", "id", "--out", "new.csv"]) == 0

    with open("r.html", encoding="utf-8") as page:
        assert f">{ssmbc.load('f').suggest_labels().index[0]}<" in page.read()
    assert ssmbc.load("f").classification.index[:3].tolist() == ["cell 000", "cell 000", "cell 001"]
    for name in ("out.csv", "new.csv"):
        pd.testing.assert_frame_equal(written(name)[table.columns], written("t.csv"))


def test_a_study_design_reaches_the_fit_and_its_predictions(table):
    table = table.assign(mouse=["1.1", "1.10", "2", "3"] * 30, w=[1, 2, 3, 4, 5] * 24, lab=["01"] * 60 + ["x"] * 60)
    table.loc[:59, "axon_length"] += 12
    table.loc[60:89, "type"] = table["type"][:30].to_numpy()
    table.to_csv("t.csv", index=False)
    table[:60].to_csv("first.csv", index=False)
    design = ["--alpha", "0.01", "--groups", "mouse", "--weights", "w", "--adjust", "lab", "--categorical", "lab"]

    assert main(["fit", "t.csv", "--formula", FORMULA, "--save", "f", "--seed", "0", *design]) == 0
    assert main(["predict", "f", "first.csv", "--out", "out.csv"]) == 0

    res = ssmbc.load("f")
    assert (res.estimator.alpha, len(set(res.model_data.groups))) == (0.01, 4)
    assert res.model_data.weights.tolist() == table["w"].tolist()
    assert res.adjustment["axon_length"].item() == pytest.approx(-12, abs=1)
    assert written()["ssmbc_class"].tolist() == ["Bé", "HT", "MT"] * 20


def test_predict_rejects_unless_it_is_told_not_to(table, capsys):
    fit("t.csv", "--save", "f")
    table.assign(soma_area=table["soma_area"].mask(table.index == 0, 500)).to_csv("far.csv", index=False)
    table.assign(axon_length=1000 * table["axon_length"]).to_csv("units.csv", index=False)

    main(["predict", "f", "far.csv", "--out", "out.csv"])
    assert written().loc[0, ["ssmbc_class", "ssmbc_outlier"]].tolist() == ["unknown", "True"]
    assert main(["predict", "f", "units.csv", "--out", "out.csv"]) == 1
    assert "--no-reject" in complaint(capsys)
    assert main(["predict", "f", "units.csv", "--out", "out.csv", "--no-reject"]) == 0
    assert "unknown" not in set(written()["ssmbc_class"])


@pytest.fixture
def folder(table):
    """The table as three Parquet files, of which one has no rows."""
    os.mkdir("parts")
    for number, part in enumerate([table[:50], table[:0], table[50:]]):
        part.assign(id="=" + part["id"]).astype({"type": "string", "id": "string"}).to_parquet(
            f"parts/{number}.parquet", index=False
        )
    return "parts"


def test_a_folder_of_parquet_files_is_one_table(table, folder):
    flags = ["--out", "out.csv", "--report", "r.html", "--save", "f", "--id", "id"]

    assert main(["fit", folder, "--formula", FORMULA, "--seed", "0", *flags]) == 0
    assert main(["predict", "f", folder, "--out", "new.csv"]) == 0

    assert written().columns.drop("ssmbc_label_next").tolist() == written("new.csv").columns.tolist()
    for out in (written(), written("new.csv")):
        assert out["ssmbc_class"].tolist() == ["Bé", "HT", "MT"] * 40
        assert out["id"].tolist() == ("'=" + table["id"]).tolist()
    with open("r.html", encoding="utf-8") as page:
        assert ">=0" in page.read()


def test_a_folder_is_fitted_on_the_cluster_that_is_named(folder, dask_client):
    from distributed import get_task_stream

    with get_task_stream(dask_client) as stream, dask.config.set(scheduler="synchronous"):
        status = main(["fit", folder, "--formula", FORMULA, "--scheduler", dask_client.scheduler.address])

    assert (status, bool(stream.data)) == (0, True)


def test_nothing_is_written_into_the_folder_and_an_empty_one_is_named(folder, capsys):
    os.mkdir("empty")

    assert fit(folder, "--out", "parts/out.csv") == 1
    assert "inside the input" in complaint(capsys)
    assert fit("empty") == 1
    assert "Parquet" in complaint(capsys)


def save_with_title(table, path):
    with open(path, "w", encoding="utf-8") as file:
        file.write("Cells of March\n\n" + table.to_csv(index=False, lineterminator="\n"))


def save_on_second_sheet(table, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["cells"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="March", index=False)


@pytest.mark.parametrize(
    ("name", "options", "flags"),
    [
        ("bom.csv", {"encoding": "utf-8-sig", "lineterminator": "\r\n", "quoting": csv.QUOTE_ALL}, []),
        ("tabs.tsv.gz", {"sep": "\t"}, []),
        ("tabs.txt", {"sep": "\t"}, ["--sep", "tab"]),
        ("semicolons.csv", {"sep": ";"}, ["--sep", ";"]),
        ("commas.csv", {"decimal": ","}, ["--decimal", ","]),
        ("windows.csv", {"encoding": "cp1252"}, ["--encoding", "cp1252"]),
        ("unicode.csv", {"encoding": "utf-16"}, ["--encoding", "utf-16"]),
        ("words.csv", {"na_rep": "unlabeled"}, ["--unlabeled", "unlabeled"]),
        ("title.csv", save_with_title, ["--skip-rows", "2"]),
        ("book.xlsx", lambda table, path: table.to_excel(path, index=False), []),
        ("sheets.xlsx", save_on_second_sheet, ["--sheet", "March"]),
        ("arrow.parquet", lambda table, path: table.set_index("id").to_parquet(path), []),
    ],
)
def test_another_format_gives_the_same_result_once_the_named_flag_is_given(table, capsys, name, options, flags):
    options(table, name) if callable(options) else table.to_csv(name, index=False, **options)
    fit()
    clean = written().filter(regex="^(id|ssmbc_)")

    if flags:
        assert fit(name) == 1
        assert flags[0] in complaint(capsys)
    assert fit(name, *flags) == 0
    pd.testing.assert_frame_equal(written()[clean.columns], clean)


def test_cells_come_back_as_written_unless_a_spreadsheet_would_run_them(table):
    kept = ["0007", "1.50", "1e3", "NA", " a ", "TRUE", 'a,"b"', "a\r=1", "-", "+", "=", "-5", "+.5", "-1e-3", ""]
    live = ["=1+1", "+a", "-2+3", "@SUM(A1)", "=5", "--", "-1\n=2"]
    notes = pd.Series(kept + live).reindex(table.index, fill_value="x")
    table.assign(**{"=note": notes, "type": "@" + table["type"]}).to_csv("t.csv", index=False, lineterminator="\r\n")

    assert fit("t.csv", "--formula", "type ~ . - id - `=note`") == 0

    assert written()["'=note"].tolist()[: len(kept + live)] == kept + [f"'{cell}" for cell in live]
    assert set(written()["ssmbc_class"]) == {"'@Bé", "'@HT", "'@MT"}


@pytest.mark.parametrize("names", [["01", "02", "10"], ["1", "2", "10"], ["1.0", "2.0", "10.0"], ["1.1", "1.10", "2"]])
def test_classes_keep_their_spelling_and_numbers_their_order(table, names):
    table.assign(type=table["type"].map(dict(zip(["Bé", "HT", "MT"], names, strict=True)))).to_csv("t.csv", index=False)

    fit()

    assert written()["ssmbc_class"].tolist() == names * 40
    assert written().columns[-3:].tolist() == [f"ssmbc_p_{name}" for name in names]


def test_predict_reads_a_category_as_the_fit_did(table):
    table.assign(dish=["01", "02", "x"] * 40).to_csv("t.csv", index=False)
    main(["fit", "t.csv", "--formula", "type ~ dish + soma_area", "--save", "f", "--categorical", "dish"])
    pd.DataFrame({"dish": ["02", "01"], "soma_area": 0}).to_csv("new.csv", index=False)

    main(["predict", "f", "new.csv", "--out", "out.csv"])

    assert written()["ssmbc_class"].tolist() == ["HT", "Bé"]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_typed_files_keep_their_dates_and_whole_numbers(table, name):
    table = table.assign(day=pd.Timestamp("2024-03-01"), n=pd.array([7, None] * 60, "Int64"))
    (table.to_excel if name == "t.xlsx" else table.to_parquet)(name, index=False)

    assert fit(name, "--formula", "type ~ . - id - day - n") == 0

    assert written().loc[:1, ["day", "n"]].to_numpy().tolist() == [["2024-03-01", "7"], ["2024-03-01", ""]]


def test_an_earlier_result_and_blank_rows_are_no_part_of_the_table(table):
    fit()
    first = written()
    os.rename("out.csv", "again.csv")
    with open("again.csv", "a") as file:
        file.write("\n" + "," * (first.shape[1] - 1) + "\n")

    assert fit("again.csv") == 0
    pd.testing.assert_frame_equal(written(), first)


def test_a_point_beside_decimal_commas_is_not_guessed_at(table, capsys):
    table.assign(soma_area=["1.250", "980"] * 60).to_csv("t.csv", index=False, decimal=",")

    assert fit("t.csv", "--decimal", ",") == 1
    assert "--thousands '.'" in complaint(capsys)
    assert fit("t.csv", "--decimal", ",", "--thousands", ".", "--save", "f") == 0
    assert ssmbc.load("f").model_data.X[:2, -1].tolist() == [1250, 980]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "./t.csv"], "would overwrite the input"),
        (["--out", "link.csv"], "would overwrite the input"),
        (["--save", "t.csv"], "would overwrite the input"),
        (["--report", "t.csv"], "would overwrite the input"),
        (["--id", "idd"], "Did you mean 'id'?"),
        (["--save", "out.csv"], "would overwrite the file of --out"),
        (["--out", "nowhere/out.csv"], "folder that does not exist"),
        (["--out", "out.xlsx"], "writes CSV"),
        (["--formula", "type ~ . - idd"], "no column 'idd'. Did you mean 'id'?"),
        (["--method", "magic"], "--method magic is unknown"),
        (["--models", "VVV"], "has no option --models. It belongs to --method gaussian."),
        (["--scheduler", "nowhere"], "needs a folder"),
        (["--categorical", "typ"], "Did you mean 'type'?"),
        (["--encoding", "klingon"], "unknown encoding"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(table, tmp_path, capsys, flags, message):
    os.link("t.csv", "link.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    assert fit("t.csv", *flags) == 1

    assert message in complaint(capsys)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_row_of_totals_is_named_in_words(table, capsys):
    pd.concat([table, table.sum(numeric_only=True).to_frame().T]).to_csv("t.csv", index=False)

    assert fit() == 1
    assert "row 121" in (line := complaint(capsys))
    assert "data.drop" not in line


def test_a_late_failure_leaves_the_old_result(table, tmp_path, monkeypatch, capsys):
    def fail(*_, **__):
        raise OSError("No space left on device")

    fit("t.csv", "--n-clusters", "4")
    old = (tmp_path / "out.csv").read_bytes()
    monkeypatch.setattr(ssmbc.results.Results, "save", fail)

    assert fit("t.csv", "--save", "f") == 1

    assert complaint(capsys) == "ssmbc: error: No space left on device"
    assert (sorted(os.listdir()), (tmp_path / "out.csv").read_bytes()) == (["out.csv", "t.csv"], old)


def test_a_missing_reader_names_its_extra(table, monkeypatch, capsys):
    table.to_excel("t.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)

    assert fit("t.xlsx") == 1
    assert "pip install openpyxl" in complaint(capsys)


def test_help_loads_no_numerical_library():
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "ssmbc", "--help"], capture_output=True, text=True)

    assert run.returncode == 0
    assert "predict" in run.stdout
    assert "argparse" in run.stderr
    assert "numpy" not in run.stderr
