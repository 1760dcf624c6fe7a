"""The command loses no row, cell, label or file, and no error loses its remedy."""

import csv
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ssmbc
from ssmbc._api.command import actions, targets
from ssmbc._api.command.main import main

TRUTH = np.repeat(["oak", "elm", "ash"], 20)


@pytest.fixture
def trees(tmp_path, monkeypatch):
    """Three far-apart kinds with a label in every fourth row, saved as t.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(60, 3)) + 12 * np.repeat(np.eye(3), 20, axis=0)
    table = pd.DataFrame(X.round(3), columns=["x", "y", "z"]).assign(kind=pd.Series(TRUTH)[::4], note="ok")
    table.to_csv("t.csv", index=False)
    return table


@pytest.fixture
def error(capsys):
    """Runs a command that must fail and change no file, and gives its one line."""

    def run(command, *arguments):
        before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
        capsys.readouterr()
        assert command(*arguments) == 1
        assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run


def fit(path="t.csv", *flags):
    quick = ["--seed", "0", "--max-new-classes", "0"]
    return main(["fit", path, "--formula", "kind ~ x + y + z", "--out", "out.csv", *quick, *flags])


def predict(path, *flags):
    return main(["predict", "fit.ssmbc", path, "--out", "out.csv", *flags])


def written(path="out.csv", sep=","):
    return pd.read_csv(path, sep=sep, dtype=str, keep_default_na=False)


def save_unquoted(table, path, sep):
    lines = (sep.join(map(str, row)) for row in [table.columns, *table.fillna("").to_numpy()])
    Path(path).write_text("Trees\n" + "\n\n".join(lines) + "\n")  # row i is on line 2i + 4


def save_parts(parts, names=None):
    for name, part in zip(names or [f"{number}.parquet" for number in range(len(parts))], parts, strict=True):
        (path := Path("parts", name)).parent.mkdir(parents=True, exist_ok=True)
        part.to_parquet(path, index=False)
    return "parts"


@pytest.mark.parametrize(("name", "sep"), [("q.csv", ","), ("q.tsv", "\t")])
@pytest.mark.parametrize(
    "quotes",
    [
        {(10, "note"): '"', (40, "note"): '"'},
        {(10, "note"): '"', (11, "note"): '"'},
        {(10, "site"): '"', (11, "site"): '"'},
        {(10, "site"): '"north', (12, "note"): '5"'},
        {(10, "note"): '"tall', (30, "site"): '5"'},
        {(10, "note"): '"'},
        {(10, "site"): '"', (10, "note"): '"'},
        {(10, "kind"): '"', (10, "note"): '"'},
    ],
    ids=["apart", "neighbors", "first column", "to the right", "to the left", "never closed", "one line", "adjacent"],
)
def test_a_stray_quote_is_named_by_its_line_and_can_be_turned_off(trees, error, name, sep, quotes):
    trees.insert(0, "site", "south")
    for place, cell in quotes.items():
        trees.loc[place] = cell
    save_unquoted(trees, name, sep)

    assert re.search("quote on line 24 .*--no-quotes", error(fit, name, "--skip-rows", "1"))
    assert fit(name, "--skip-rows", "1", "--no-quotes") == 0
    assert written()[["site", "note"]].equals(trees[["site", "note"]])


def test_a_quoted_separator_is_no_pair_of_ditto_marks(trees):
    trees.assign(note=[",", ",a,"] * 30).to_csv("t.csv", index=False)

    assert fit() == 0
    assert written()["note"].tolist() == [",", ",a,"] * 30


@pytest.mark.parametrize("position", [0, 2, 4])
def test_notes_of_several_lines_load_whatever_they_hold(trees, position):
    notes = ["bent,\nsee photo", "a, b, c, d, e\nf, g, h, i, j", "seen\non days 1, 2, 3, 4, 5", "1\n\n2\r\n3", '5"\n6"']
    trees.insert(position, "remark", notes * 12)
    trees.drop(columns="note").to_csv("t.csv", index=False, quoting=csv.QUOTE_NONNUMERIC)

    assert fit() == 0
    assert written()["remark"].tolist() == notes * 12


def test_a_merged_range_gives_its_value_to_each_cell(trees):
    trees.assign(kind=TRUTH).to_excel("t.xlsx", index=False, startrow=1)
    book = openpyxl.load_workbook("t.xlsx")
    book.active["A1"], book.active["D1"] = "Size", "kind"
    for cells in ("A1:C1", "D1:D2", "D3:D22", "D23:D42", "D43:D62", "E3:E4"):
        book.active.merge_cells(cells)
    book.save("t.xlsx")

    assert fit("t.xlsx", "--skip-rows", "1") == 0
    assert written()["kind"].tolist() == TRUTH.tolist()
    assert set(written()["ssmbc_labeled"]) == {"True"}
    assert set(written()["note"]) == {"ok"}


@pytest.mark.parametrize("name", ["e.xlsx", "e.csv"])
@pytest.mark.parametrize(("column", "flag"), [("y", "--missing"), ("kind", "--unlabeled")])
def test_a_spreadsheet_error_is_named_where_it_is_used_and_comes_back(trees, error, name, column, flag):
    trees = trees.astype(object)
    trees.loc[5, column], trees.loc[6, "note"], trees.loc[7, ["x", "kind"]] = "#DIV/0!", "#REF!", "#N/A"
    (trees.to_excel if name == "e.xlsx" else trees.to_csv)(name, index=False)

    assert re.search(f"'{column}'.* row 6.*{flag} '#DIV/0!'", error(fit, name))
    assert fit(name, flag, "#DIV/0!") == 0
    assert [written().loc[5, column], written().loc[6, "note"], written().loc[7, "x"]] == ["#DIV/0!", "#REF!", "#N/A"]
    assert written()["ssmbc_class"].tolist() == TRUTH.tolist()


@pytest.mark.parametrize(
    "change",
    [
        lambda part: part.drop(columns=["z", "note"]),
        lambda part: part.drop(columns="kind"),
        lambda part: part.assign(kind=np.nan),
        lambda part: part.assign(kind=None, z=None),
        lambda part: part.assign(x=part["x"].round().astype(int), kind=part["kind"].astype("category")),
        lambda part: part.iloc[:, ::-1].assign(extra=pd.Categorical(["a"] * len(part)), flag=True),
    ],
    ids=["fewer columns", "no labels", "labels as NaN", "null columns", "other dtypes", "more columns"],
)
@pytest.mark.parametrize("odd", [0, 1])
def test_a_folder_has_the_columns_of_all_its_files(trees, change, odd):
    order = np.random.default_rng(0).permutation(60)
    parts = [trees.iloc[rows] for rows in np.split(order, [10, 20])]
    parts[odd] = change(parts[odd])
    whole = pd.concat([part.astype(object) for part in parts], ignore_index=True)

    assert fit(save_parts(parts), "--save", "fit.ssmbc") == 0
    assert predict("parts", "--out", "new.csv", "--no-reject") == 0

    for out in (pd.read_csv("out.csv"), pd.read_csv("new.csv")):
        assert out["ssmbc_class"].tolist() == TRUTH[order].tolist()
        assert out[whole.columns].astype(object).fillna("").equals(whole.fillna(""))


def test_a_label_is_the_same_as_text_and_as_a_number(trees):
    trees["kind"] = trees["kind"].map({"oak": 1.0, "elm": 2.0, "ash": 3.0})
    as_text = trees[::8].assign(kind=trees["kind"][::8].astype(int).astype(str))

    assert fit(save_parts([as_text, trees.drop(as_text.index)])) == 0
    assert set(written()["ssmbc_class"]) == {"1", "2", "3"}


def test_a_folder_is_read_whatever_its_files_are_called(trees):
    names = ["lab=a/p2.parquet", "lab=a/p10.PARQUET", "lab=b/000000_0", "lab=b/p[1].pq", "lab=c/p.parquet.gzip"]
    save_parts([trees[start : start + 12] for start in range(0, 60, 12)], names)
    save_parts([trees] * 2, ["_temporary/0.parquet", ".0.parquet"])
    Path("parts/_SUCCESS").touch()
    Path("parts/README.txt").write_text("Trees")

    with pytest.warns(UserWarning, match="README.txt is no Parquet file"):
        assert fit("parts") == 0

    assert pd.read_csv("out.csv")["x"].equals(trees["x"])
    assert "".join(written()["lab"][::12]) == "aabbc"


def test_a_damaged_file_in_a_folder_is_named(trees, error):
    save_parts([trees])
    Path("parts/1.parquet").write_bytes(Path("parts/0.parquet").read_bytes()[:-20])

    assert "1.parquet" in error(fit, "parts")


def test_a_folder_that_changes_during_the_fit_gives_no_output(trees, monkeypatch, capsys):
    def fit_and_change(*arguments, **options):
        res = ssmbc.fit(*arguments, **options)
        save_parts([trees[30:], trees[:30]])
        return res

    monkeypatch.setattr(actions, "fit", fit_and_change)

    assert fit(save_parts([trees[:30], trees[30:]])) == 1
    assert "has changed since the fit" in capsys.readouterr().err
    assert sorted(os.listdir()) == ["parts", "t.csv"]


@pytest.mark.parametrize("flag", ["--out", "--report", "--save"])
def test_a_flag_replaces_only_what_it_wrote(trees, error, monkeypatch, flag):
    own = {"--out": "out.csv", "--report": "r.html", "--save": "fit.ssmbc"}
    assert fit("t.csv", *(word for pair in own.items() for word in pair)) == 0
    Path("mine.html").write_text("<!doctype html><title>My thesis</title>")
    Path("mine.csv.gz").write_text("not compressed")
    trees.to_csv("other.csv")
    os.mkdir("folder")
    Path("empty").touch()

    with monkeypatch.context() as patch:
        patch.setattr(actions, "fit", lambda *_, **__: pytest.fail("The refusal must come before the fit."))
        for name in {*own.values(), "mine.html", "mine.csv.gz", "other.csv", "folder"} - {own[flag]}:
            assert name in error(fit, "t.csv", "--out", "new.csv", flag, name)
    assert [fit("t.csv", flag, name) for name in (own[flag], "empty")] == [0, 0]


def test_predict_replaces_neither_the_training_table_nor_its_labels(trees, error):
    fit("t.csv", "--save", "fit.ssmbc")
    trees.drop(columns="kind").to_csv("new.csv", index=False)
    trees.drop(columns="kind")[:7].assign(note="later").to_csv("newer.csv", index=False)

    assert "not an earlier output" in error(predict, "new.csv", "--out", "t.csv")
    assert "labels that the input lacks" in error(predict, "new.csv")
    assert [predict(name, "--out", "p.csv") for name in ("new.csv", "newer.csv")] == [0, 0]


def label(row, name, column="kind"):
    def edit(table):
        table = table.copy()
        table.loc[row, column] = name
        return table

    return edit


@pytest.mark.parametrize(
    ("edit", "flags", "where"),
    [
        (label(41, "ash"), [], "'ash' in row 42."),
        (label(40, "elm"), [], "'elm' in row 41"),
        (lambda table: label(1, "oak")(label(0, None)(table)), [], "'oak' in row 2"),
        (lambda table: label(41, "ash")(table)[::-1], [], "'ash' in row 19"),
        (label(41, "ash", "second opinion"), [], "column 'second opinion'"),
        (label(41, "yew", "ssmbc_class"), [], "'yew' in row 42"),
        (label(40, "elm", "ssmbc_class"), [], "'elm' in row 41"),
        (label(41, "elm", "ssmbc_class"), ["--formula", "~ x + y"], "'elm' in row 42"),
        (label(41, "ash"), ["--formula", "~ x + y"], "'ash' in row 42"),
    ],
    ids=["added", "corrected", "moved", "sorted", "new column", "new class", "overruled", "other class", "no label"],
)
@pytest.mark.parametrize("source", ["t.csv", "parts"])
def test_an_output_with_labels_of_its_own_stays(trees, error, monkeypatch, edit, flags, where, source):
    monkeypatch.setattr(targets, "CHUNK_ROWS", 25)
    save_parts([trees[:35], trees[35:]])
    fit()
    edit(pd.read_csv("out.csv")).to_csv("out.csv", index=False)

    assert where in error(fit, source, *flags)


@pytest.mark.parametrize(
    "edit",
    [
        label(41, "ash"),
        label(40, "elm"),
        lambda table: table.assign(kind=table["kind"].str.upper())[::-1],
        lambda table: table.sort_values("y"),
        lambda table: table.assign(x=2 * table["x"], note="checked"),
        lambda table: table.drop(columns="z", index=[1, 2]).assign(w=1),
        lambda table: pd.concat([table[40:], table]),
    ],
    ids=["more labels", "corrected", "renamed", "sorted", "other values", "fewer rows and columns", "more rows"],
)
def test_an_output_whose_labels_are_all_in_the_input_is_replaced(trees, edit):
    label(41, "?")(trees).to_csv("t.csv", index=False)
    fit()
    (changed := edit(trees)).to_csv("t.csv", index=False)

    assert fit("t.csv", "--formula", "kind ~ x + y") == 0
    assert pd.read_csv("out.csv")["x"].tolist() == changed["x"].tolist()


@pytest.mark.parametrize(
    "edit",
    [label(40, None), lambda table: table.assign(x=table["x"] + 1, kind=table["kind"].str.upper())],
    ids=["removed", "another table"],
)
def test_an_output_stays_if_its_labels_are_gone_from_the_input(trees, error, edit):
    fit()
    edit(trees).to_csv("t.csv", index=False)

    assert "labels that the input lacks" in error(fit)


def test_a_label_on_an_equal_row_does_not_stand_for_a_removed_one(trees, error):
    trees.loc[41] = trees.loc[40]
    trees.to_csv("t.csv", index=False)
    fit()
    label(41, None)(trees).to_csv("t.csv", index=False)

    assert "'ash' in row 42" in error(fit)


@pytest.mark.parametrize("ending", ["tab", "TSV", "tsv.gz", "csv.bz2", "tsv.xz", "csv.zip", "tsv.tar.gz", "tsv.csv"])
def test_an_output_reads_back_under_any_ending(trees, ending):
    name, sep = f"out.{ending}", "," if "csv" in ending else "\t"

    assert [fit(save_parts([trees[:30], trees[30:]]), "--out", name) for _ in range(2)] == [0, 0]
    assert fit(name) == 0

    assert written(name, sep)["ssmbc_class"].tolist() == TRUTH.tolist()
    assert written()[trees.columns].equals(written("t.csv"))


@pytest.mark.parametrize("name", ["more.csv", "more.xlsx", "parts"])
def test_what_was_escaped_reads_back_as_it_was(trees, name):
    names = {"oak": "+/+", "elm": "=1+1", "ash": "'tis"}
    trees = trees.assign(kind=trees["kind"].map(names), note=["-a", "b"] * 30).rename(columns={"z": "+z"})
    trees.to_csv("t.csv", index=False)
    formula = ["--formula", "kind ~ x + y + `+z` + note"]
    fit("t.csv", *formula)
    more = pd.read_csv("out.csv")
    more.loc[1, ["kind", "note"]] = "+/+", "-a"
    more.to_csv("more.csv", index=False)
    more.to_excel("more.xlsx", index=False)
    save_parts([more.rename(columns={"'+z": "+z"})])

    assert fit(name, *formula, "--save", "fit.ssmbc") == 0

    res = ssmbc.load("fit.ssmbc")
    assert (set(res.classes), res.model_data.design.features[-1].levels) == (set(names.values()), ("-a", "b"))
    assert set(written()["kind"]) - {""} == set(written()["ssmbc_class"]) == {"'+/+", "'=1+1", "'tis"}


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "parts/0.parquet", "parts"])
@pytest.mark.parametrize("flags", [[], ["--categorical", "soil"]])
def test_na_is_no_category(trees, name, flags):
    trees["soil"] = ["clay", "sand", "NA", "N/A", "None"] * 12
    trees.to_csv("t.csv", index=False)
    trees.to_excel("t.xlsx", index=False)
    save_parts([trees])

    assert fit(name, "--formula", "kind ~ x + y + soil", "--save", "fit.ssmbc", *flags) == 0

    assert ssmbc.load("fit.ssmbc").features["n_missing"].sum() == 24
    assert written()["soil"].equals(trees["soil"])


def test_predict_keeps_na_as_a_category_if_the_fit_has_it(trees):
    trees["region"] = ["NA"] * 20 + ["EU"] * 20 + ["AS"] * 20
    ssmbc.fit("kind ~ region + x", trees, random_state=0, max_new_classes=0).save("fit.ssmbc")
    trees.assign(x=np.nan).to_csv("t.csv", index=False)

    assert predict("t.csv") == 0
    assert pd.read_csv("out.csv")["ssmbc_p_oak"][:20].min() > 0.6


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        (lambda table: table.assign(**{"tree id": range(60)}), r"--formula '.*'(?=\. To keep)"),
        (lambda table: table.assign(kind=table["kind"].fillna("-?-")), r"--unlabeled\S+"),
        (lambda table: table.assign(x=table["x"].mask(table.index % 9 == 1, -999)), r"--missing -999"),
        (
            lambda table: table.assign(x=table["x"].mask(table.index % 9 == 1, 999), y=990 + table.index**2 % 17),
            r"--missing-in x 999",
        ),
    ],
    ids=["formula", "marker with a dash", "code", "code that is real elsewhere"],
)
def test_the_remedy_in_an_error_works_as_it_is_typed(trees, error, change, remedy):
    change(trees).to_csv("t.csv", index=False)
    formula = ["--formula", "kind ~ . - note"]

    words = shlex.split(re.search(remedy, error(fit, "t.csv", *formula))[0])

    assert fit("t.csv", *formula, *words) == 0


def test_an_error_in_a_formula_says_where_it_is(trees, error):
    assert "At 'log(z)' in 'kind ~ x - log(z)'" in error(fit, "t.csv", "--formula", "kind ~ x - log(z)")


# The signal comes once each of the three files has been begun.
SIGNALED_RUN = """
import os, sys, numpy
from ssmbc._api.command.main import main
from ssmbc._api.command import actions

actions.Results.report = lambda _, path, **__: path.write_text("a report")
numpy.save = lambda *_, **__: (print(len(os.listdir())), os.kill(os.getpid(), int(sys.argv[1])))
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_sigterm_leaves_no_part_behind(trees):
    fit("t.csv", "--formula", "kind ~ x")
    old = Path("out.csv").read_bytes()
    words = ["fit", "t.csv", "--formula", "kind ~ x + y", "--out", "out.csv", "--report", "r.html", "--save", "f"]

    run = subprocess.run([sys.executable, "-c", SIGNALED_RUN, str(signal.SIGTERM.value), *words], capture_output=True)

    assert (run.returncode, run.stdout.strip(), run.stderr) == (143, b"5", b"")
    assert (sorted(os.listdir()), Path("out.csv").read_bytes()) == (["out.csv", "t.csv"], old)
