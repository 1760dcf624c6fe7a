"""Labeling in a spreadsheet: the rows to label next, a saved fit's decisions, and a table of parents."""

import shlex
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
import pytest

import ssmbc
from ssmbc._api.command.main import main

TRUTH = pd.Series(np.repeat(["oak", "elm", "fir", "yew"], 40))
FIRST = "fit t.csv --formula 'kind ~ . - id' --seed 3 --out a.csv --save f"
TREE = "parent,child\nbroad,oak\nbroad,elm\n"


@pytest.fixture
def trees(tmp_path, monkeypatch):
    """Four far-apart kinds in t.csv. Every fourth row has a label, but no yew."""
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(160, 4)) + 12 * np.repeat(np.eye(4), 40, axis=0)
    table = pd.DataFrame(X.round(3), columns=[*"wxyz"]).assign(kind=TRUTH[:120:4], id=[f"t{n}" for n in range(160)])
    table.to_csv("t.csv", index=False)
    return table


@pytest.fixture
def coarse(trees):
    """The same, in which further oaks and elms have the label broad."""
    trees.loc[1:79:4, "kind"] = "broad"
    trees.to_csv("t.csv", index=False)
    Path("h.csv").write_text(TREE)
    return trees


@pytest.fixture
def error(capsys):
    """Runs a command that must fail and change no file, and gives its one line."""

    def fail(command):
        before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
        capsys.readouterr()
        try:
            assert main(shlex.split(command)) == 1
        except SystemExit as stop:
            assert stop.code == 2  # noqa: PT017
        assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return fail


def run(command):
    assert main(shlex.split(command)) == 0


def written(path="a.csv"):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def classes(path="a.csv"):
    return written(path)["ssmbc_class"].tolist()


def truth(**names):
    return TRUTH.replace(names).tolist()


def edit(path, labels, column="kind"):
    table = written(path)
    table.loc[list(labels), column] = list(labels.values())
    table.to_csv(path, index=False)


def marked(path="a.csv"):
    ranks = pd.read_csv(path)["ssmbc_label_next"].dropna().sort_values()
    assert ranks.tolist() == list(range(1, len(ranks) + 1))
    return ranks.index.tolist()


def test_the_rows_to_label_next_are_numbered_though_ids_repeat(trees):
    trees.assign(id="same").to_csv("t.csv", index=False)
    best = ssmbc.fit("kind ~ . - id", trees, random_state=3).suggest_labels().index.tolist()

    run(f"{FIRST} --id id")
    assert marked() == best
    assert set(written()["ssmbc_label_next"]) == {"", *map(str, range(1, 11))}
    for n in (3, 0):
        run(f"{FIRST} --suggest {n}")
        assert marked() == best[:n]


@pytest.fixture
def folder(trees):
    """The command FIRST, for the table as Parquet files."""
    Path("parts").mkdir()
    for number, part in enumerate([trees[:50], trees[:0], trees[50:130], trees[130:]]):
        part.astype({"kind": "string", "id": "string"}).to_parquet(f"parts/{number}.parquet", index=False)
    return FIRST.replace("t.csv", "parts")


def test_a_folders_classes_are_renamed(folder):
    run(f"{folder} --rename new_1=yew")

    assert classes() == truth()


def test_a_folder_is_marked_and_refuses_what_needs_its_rows(folder, error):
    res = ssmbc.fit("kind ~ . - id", dask.dataframe.read_parquet("parts"), random_state=3)

    run(folder)

    assert marked() == res.suggest_labels()["position"].tolist()
    for flag, value in [("--from", "f"), ("--hierarchy", "t.csv"), ("--split", "oak=2")]:
        assert f"{flag} does not work with a folder" in error(f"fit parts --formula 'kind ~ x' {flag} {value}")
    run("fit t.csv --from f --rename new_1=yew --out b.csv")  # which holds no row
    assert classes("b.csv") == truth()


def test_an_output_without_the_marks_is_still_replaced(trees):
    run(FIRST)
    written().drop(columns="ssmbc_label_next").to_csv("a.csv", index=False)

    run(FIRST)


def test_decisions_hold_while_two_files_take_turns(trees):
    run(FIRST)
    edit("a.csv", {1: "oak", 81: "elm"})
    run("fit a.csv --from f --save f --out b.csv --rename new_1=Taxus oak=broad --rename elm=broad")
    edit("b.csv", {81: "fir", 0: "broad", 121: "Taxus"})
    written("b.csv")[::-1].to_csv("b.csv", index=False)
    run("fit b.csv --from f --save f --out a.csv --rename broad=leafy")
    assert classes()[::-1] == truth(oak="leafy", elm="leafy", yew="Taxus")
    edit("a.csv", {159: "leafy", 155: "leafy", 0: "Taxus"})
    run("fit a.csv --from f --save f --out b.csv")

    assert classes("b.csv") == classes()
    assert ssmbc.load("f").model_data.design.names.tolist() == [*"wxyz"]


@pytest.mark.parametrize(
    ("labels", "column"),
    [({2: "oak"}, "kind"), ({0: "fir"}, "kind"), ({0: "ash"}, "kind"), ({2: "fir"}, "ssmbc_class")],
)
def test_a_label_typed_into_the_wrong_file_is_not_lost(coarse, error, labels, column):
    run(f"{FIRST} --hierarchy h.csv --rename oak=Quercus")
    run("fit a.csv --from f --out b.csv")
    edit("a.csv", labels, column)

    assert "labels that the input lacks" in error("fit b.csv --from f --out a.csv")


def test_labels_are_kept_where_the_formula_has_none(coarse, error):
    run(f"{FIRST} --hierarchy h.csv")
    edit("a.csv", {2: "oak"})

    assert "'oak' in row 3" in error("fit t.csv --formula '~ x + y' --out a.csv")


@pytest.mark.parametrize("again", [f"{FIRST} --hierarchy h.csv --rename fir=Abies", "fit t.csv --from f --out a.csv"])
def test_a_parent_and_a_former_name_can_be_corrected_in_the_input(coarse, again):
    run(f"{FIRST} --hierarchy h.csv --rename fir=Abies")
    edit("t.csv", {1: "oak", 80: "elm"})

    run(again)
    assert written().loc[[1, 80], "kind"].tolist() == ["oak", "elm"]


def test_a_parent_typed_in_one_round_is_refined_in_the_next(coarse):
    run(f"{FIRST} --hierarchy h.csv")
    edit("a.csv", {2: "broad"})
    run("fit a.csv --from f --out b.csv")
    edit("b.csv", {2: "oak"})

    run("fit b.csv --from f --out a.csv")


def test_a_class_that_is_not_the_most_probable_is_not_taken_for_typed(trees, error):
    rng = np.random.default_rng(0)
    kinds = np.repeat(["a", "b", "c"], 100)
    table = pd.DataFrame(rng.normal(size=(300, 2)) + np.repeat([[0, 0], [2, 0], [1, 2]], 100, axis=0), None, [*"xy"])
    table.assign(kind=pd.Series(kinds)[::2], id="n").to_csv("t.csv", index=False)
    commands = {
        "a.csv": f"{FIRST} --max-new-classes 0 --rename a=b",
        "p.csv": "predict f t.csv --out p.csv --no-reject",
    }

    for path, command in commands.items():
        run(command)
        run(command)
        out = pd.read_csv(path)
        own = out["ssmbc_p_b"].where(out["ssmbc_class"] == "b", out["ssmbc_p_c"])
        np.testing.assert_allclose(out["ssmbc_uncertainty"], 1 - own, atol=1e-6)
        row = own[out["kind"].isna()].idxmin()
        assert own[row] < 0.5
        edit(path, {row: "b"}, "ssmbc_class")
        assert f"'b' in row {row + 1}" in error(command)


@pytest.mark.parametrize(
    ("before", "flags", "after"),
    [
        (["a=b", "L2 IT", "c"], "a=b=x=y 'L2 IT = deep IT'", ["x=y", "deep IT", "c", "new_1"]),
        (["a", "b", "c"], "a=b b=a", ["b", "a", "c", "new_1"]),
        (["1", "2", "3"], "1=2 new_1=04", ["2", "2", "3", "04"]),
        (["1.0", "2.0", "2.5"], "1.0=2.0 new_1=4", ["2.0", "2.0", "2.5", "4"]),
        (["01", "1", "-/-"], "01=x --rename=-/-=KO", ["x", "1", "KO", "new_1"]),
    ],
)
def test_names_may_be_numbers_or_hold_signs(trees, before, flags, after):
    trees["kind"] = trees["kind"].map(dict(zip(["oak", "elm", "fir"], before, strict=True)))
    trees.to_csv("t.csv", index=False)

    run(f"{FIRST} --rename {flags}")
    run("fit a.csv --from f --out b.csv")

    assert classes() == classes("b.csv") == np.repeat(after, 40).tolist()


def test_a_split_follows_the_renaming_and_holds(trees):
    run(f"{FIRST} --split broad=2 --rename oak=broad elm=broad")
    run("fit a.csv --from f --out b.csv")

    assert classes() == classes("b.csv")
    assert {*classes()[:40]} ^ {*classes()[40:80]} == {"broad_1", "broad_2"}
    assert classes()[80:] == truth(yew="new_1")[80:]


def test_the_saved_options_hold_until_a_flag_overrides_them(trees):
    trees = trees.assign(lab=[1, 2, 3, 4, 5] * 32, soil=["01", "02"] * 79 + ["x"] * 2, plot=[7, 8, 9, 9] * 40)
    trees.assign(kind=trees["kind"].fillna("todo"), x=trees["x"].mask(trees.index % 9 == 1, -999)).to_csv(
        "t.csv", index=False
    )
    run(f"{FIRST} --alpha 0.01 --adjust lab --categorical lab soil plot --missing -999 --unlabeled todo")
    written()[:-2].to_csv("b.csv", index=False)

    run("fit b.csv --from f --save g")
    run("fit b.csv --from g --save h --alpha 0.02 --seed 0")

    kept, changed = ssmbc.load("g"), ssmbc.load("h")
    assert [(res.estimator.alpha, res.estimator.random_state) for res in (kept, changed)] == [(0.01, 3), (0.02, 0)]
    for res in (kept, changed):
        design = res.model_data.design
        assert [feature.levels for feature in design.features] == [None] * 4 + [("01", "02"), (7, 8, 9)]
        assert (len(design.covariates.names), res.model_data.n_missing.sum()) == (4, 18)
        assert res.known_classes == ["elm", "fir", "oak"]


def test_the_codes_and_the_family_of_one_column_hold(trees):
    trees = trees.assign(x=trees["x"].mask(trees.index % 9 == 1, -999), n=np.random.default_rng(0).poisson(30, 160))
    trees.to_csv("t.csv", index=False)
    ssmbc.fit("kind ~ . - id", trees, missing={"x": [-999]}, families={"n": "count"}).save("f")

    run("fit t.csv --from f --save f --missing-in y 77")

    data = ssmbc.load("f").model_data
    assert (data.design.missing, data.families) == ({"x": (-999,), "y": (77,)}, {4: "count"})


@pytest.mark.parametrize("method", ["gaussian --n-classes 4", "kmf", "mpckm", "clwc --n-clusters 4"])
def test_the_method_holds_and_its_options_go_with_it(trees, method):
    run(f"{FIRST} --method {method}")

    run("fit a.csv --from f --rename new_1=yew --out b.csv --save g")
    run("fit a.csv --from g --method 3smbc --out c.csv")

    assert type(ssmbc.load("g")) is type(ssmbc.load("f"))
    assert classes("b.csv") == classes("c.csv") == truth()


@pytest.mark.parametrize("rows", [True, False])
@pytest.mark.parametrize("name", ["groups", "weights"])
def test_groups_and_weights_never_become_a_feature(trees, error, name, rows):
    trees = trees.assign(n=np.random.default_rng(0).integers(1, 40, 160))
    trees.to_csv("t.csv", index=False)
    ssmbc.fit("kind ~ . - id", trees, random_state=0, **{name: "n"}).save("f", rows=rows)

    assert f"Add --{name} COLUMN" in error("fit t.csv --from f")
    run(f"fit t.csv --from f --{name} n --save f")
    assert "n" not in ssmbc.load("f").model_data.design.names


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--formula is required"),
        ("--from f --out f", "would overwrite the input"),
        ("--from f --report f", "not a report"),
        ("--from f --hierarchy a.csv --out a.csv", "would overwrite the input"),
        ("--from nothing", "nothing"),
        ("--from a.csv", "a.csv"),
        ("--from f --hierarchy nothing", "no file nothing"),
        ("--from f --save f --rename oka=x", "Did you mean 'oak'?"),
        ("--from f --rename oak", "not OLD=NEW"),
        ("--from f --rename oak=", "not OLD=NEW"),
        ("--from f --rename oak=a oak=b", "ambiguous"),
        ("--from f --split oak=1", "not NAME=N"),
        ("--from f --suggest -1", "--suggest"),
    ],
)
def test_a_mistake_is_one_line(trees, error, flags, message):
    run(FIRST)

    assert message in error(f"fit t.csv {flags}")


@pytest.mark.parametrize(
    "text",
    [TREE, "\ufeffnote, Child ,PARENT\r\na,oak ,broad\r\n,,\r\n,elm,broad\r\n", "kind,parent\noak,broad\nelm,broad\n"],
)
def test_a_parents_label_means_one_of_its_children(coarse, text):
    Path("h.csv").write_bytes(text.encode())

    run(f"{FIRST} --hierarchy h.csv")
    run("fit a.csv --from f --out b.csv")

    assert classes() == classes("b.csv") == truth(yew="new_1")
    assert written().loc[1, ["kind", "ssmbc_labeled"]].tolist() == ["broad", "True"]


def test_the_summary_names_the_flag_which_a_later_fit_can_take(coarse, capsys):
    Path("h.csv").write_text(TREE.replace("parent,child", "group,species"))
    run(FIRST)
    assert "say so with --hierarchy FILE" in " ".join(capsys.readouterr().out.split())

    with pytest.warns(UserWarning, match="'group', 'species'"):
        run("fit a.csv --from f --hierarchy h.csv --out b.csv")
    assert classes("b.csv") == truth(yew="new_1")


@pytest.mark.parametrize("name", ["h.csv", "h.xlsx", "h.parquet"])
@pytest.mark.parametrize("names", [["01", "1", "NA"], ["1.0", "2.0", "9.0"], ["1.0", "2.0", "é"]])
def test_the_hierarchy_is_read_as_written_and_without_the_tables_title(coarse, name, names):
    coarse["kind"] = coarse["kind"].replace(dict(zip(["oak", "elm", "broad", "fir"], [*names, "3.0"], strict=True)))
    Path("t.csv").write_bytes(("Trees\n" + coarse.to_csv(sep=";", index=False)).encode("cp1252"))
    tree = pd.DataFrame({"parent": names[2], "child": names[:2]})
    tree.to_csv("h.csv", sep=";", encoding="cp1252", index=False)
    tree.to_excel("h.xlsx", index=False)
    tree.to_parquet("h.parquet")

    run(f"{FIRST} --hierarchy {name} --sep ';' --encoding cp1252 --skip-rows 1 --id id --unlabeled")

    assert classes() == truth(oak=names[0], elm=names[1], fir="3.0", yew="new_1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("broad,oak\nbroad,elm\n", "starts with the pair"),
        ("conifer,fir\nbroad,elm\n", "starts with the pair"),
        ("tree,leafy\nleafy,elm\n", "starts with the pair"),
        ("a,b,c\ntree,broad,oak\n", "columns parent and child"),
        (TREE.replace(",", ";"), "--sep"),
        (TREE.replace("broad,elm", ",elm"), "Row 2 of h.csv"),
        (TREE + "conifer,oak\n", "two parents"),
        ("Trees,\n" + TREE, "lines above its header"),
        ("parent,child\n", "no pair"),
        ("", "Cannot read h.csv"),
    ],
)
def test_a_faulty_hierarchy_is_refused(coarse, error, text, message):
    Path("h.csv").write_text(text)

    assert message in error(f"{FIRST} --hierarchy h.csv")
