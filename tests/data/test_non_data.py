"""Codes for missing values, rows of totals and the label under another name; and ordinary tables that resemble them."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

from ssmbc._data import read_model_data
from ssmbc.exceptions import FeatureError, InputError, OptionError


def make(n_rows=120, seed=0, labeled=0.3):
    rng = np.random.default_rng(seed)
    kind = np.arange(n_rows) * 3 // n_rows
    table = pd.DataFrame(np.exp(rng.normal(size=(n_rows, 6)) / 4 + kind[:, None] / 3) * [1, 5, 20, 3, 70, 9])
    return table.round(2).add_prefix("x").assign(y=pd.Series([*"abc"])[kind].where(rng.random(n_rows) < labeled).array)


def insert(table, row, at, name="here"):
    return pd.concat([table[:at], row.to_frame(name).T, table[at:]])


def advice(table, formula="y ~ .", **options):
    with pytest.raises(FeatureError, match="not measured") as error:
        read_model_data(formula, table, **options)
    return [eval(text) for text in re.findall(r"missing=(.*?) if it is", str(error.value))]


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64", object])
@pytest.mark.parametrize("code", [-999, 9999, -9, 99, -99.9, 999.99, -9.999, 999.999, -9999999])
def test_a_code_is_refused_and_both_remedies_work(code, dtype):
    clean = make()
    table = clean.assign(x1=clean.x1.mask(clean.index % 9 == 0, code).astype(dtype))

    if_code, if_real = advice(table)
    data = read_model_data("y ~ .", table, missing=if_code)

    np.testing.assert_allclose(data.X[:, 1], clean.x1.mask(clean.index % 9 == 0), rtol=1e-6)
    np.testing.assert_array_equal(data.design.transform(table), data.X)
    assert read_model_data("y ~ .", table, missing=if_real).X[0, 1] == pytest.approx(code)


def test_codes_are_found_at_both_ends_across_columns_and_under_expressions():
    table = make()
    table.loc[[1, 2], "x0"], table.loc[[3, 4], "x0"], table.loc[[5, 6], "x0"] = -999, -998, 9999
    table.loc[7, "x2"] = -999

    assert sorted(advice(table)[0]) == [-999, -998, 9999]
    assert sorted(advice(table, "y ~ scale(x0) + x1")[0]) == [-999, -998, 9999]
    assert sorted(advice(table, missing=[-999])[0]) == [-999, -998, 9999]
    assert read_model_data("y ~ .", table, missing=advice(table, missing=[-999])[1]).n_missing.sum() == 3


def test_a_far_row_of_a_wide_table_holds_no_codes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.vstack([rng.normal(size=(30, 800)), rng.integers(70, 100, 800)]))

    assert read_model_data("~ .", table).X.shape == (31, 800)


def test_the_remedy_spares_a_column_in_which_the_code_is_real():
    rng = np.random.default_rng(0)
    table = make().assign(score=rng.choice([1, 2, 3, 4, 5, 9], 120), count=rng.poisson(9, 120))

    assert advice(table)[0] == {"score": [9]}


def test_missing_takes_text_and_columns_and_spares_the_labels():
    table = pd.DataFrame({"y": [0, 1, 0, 1], "a": ["1.5", "n.d.", "0", "2"], "b": [0, 1, 3, 2], "c": [*"uv-v"]})

    assert read_model_data("y ~ .", table, missing={"a": "n.d.", "b": [0]}).n_missing.tolist() == [1, 1, 0]
    data = read_model_data("y ~ .", table, missing=["n.d.", "-", 0])
    assert (data.n_missing.tolist(), data.labels.classes) == ([2, 1, 1], [0, 1])
    for missing, message in [({"A": [1]}, "Did you mean 'a'"), ({"y": [1]}, "unlabeled="), ([[1, 2]], "numbers and")]:
        with pytest.raises(OptionError, match=message):
            read_model_data("y ~ .", table, missing=missing)


@pytest.mark.parametrize(
    "column",
    [
        lambda t: (t.x4 + 500).mask(t.index % 3 == 0, 0),
        lambda t: t.x0.mask(t.index == 5, 1e6),
        lambda t: t.x0.mask(t.index < 40, 100),
        lambda t: t.x4.clip(upper=99),
        lambda t: np.log10(t.x4).mask(t.index % 4 == 0, -2),
        lambda t: t.x4.round().mask(t.index % 4 == 0, 32767),
        lambda t: t.x0.mask(t.index % 9 == 0, 888),
        lambda t: t.x0.mask(t.index % 9 == 0, 998),
        lambda t: t.x0.mask(t.index % 9 == 0, -1000),
        lambda t: np.resize([0, 0, 0.5, 1, 2, 4, 8, 16, 5000], len(t)),
        lambda t: np.resize([1, 3, 9], len(t)),
        lambda t: np.resize([0, 1, 10, 100, 1000], len(t)),
        lambda t: np.resize([-1, 0, 1, 2, 2], len(t)),
    ],
)
def test_zeros_outliers_floors_ceilings_and_doses_are_no_codes(column):
    assert not read_model_data("y ~ .", make().assign(v=column)).n_missing.any()


@pytest.mark.parametrize(("n_rows", "at"), [(15, 15), (120, 0), (120, 57), (120, 120), (20_000, 9000)])
@pytest.mark.parametrize("how", ["sum", "mean"])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_rounded_row_of_totals_or_means_is_named_anywhere(n_rows, at, how, has_gaps):
    table = make(n_rows)
    if has_gaps:
        table = table.mask(np.random.default_rng(1).random(table.shape) < 0.1)
    row = table.drop(columns="y").agg(how).round(2)

    with pytest.raises(InputError, match=f"row 'here' are the {'totals' if how == 'sum' else 'means'}"):
        read_model_data("y ~ .", insert(table, row.drop("x1") if has_gaps else row, at))


def test_totals_of_hidden_digits_and_whole_footers_are_named():
    exact = make().drop(columns="y") * np.pi
    footer = pd.concat([exact, exact.agg(["std", "mean", "sum"])])

    with pytest.raises(InputError, match="row 'here'"):
        read_model_data("~ .", insert(exact, exact.sum(), 120).round(1))
    with pytest.raises(InputError, match=r"row '(mean|sum)'"):
        read_model_data("~ .", footer.round(2))


@pytest.mark.parametrize("how", ["sum", "mean"])
@pytest.mark.parametrize("at", [0, 40])
def test_subtotals_are_named(how, at):
    parts = [insert(rows, rows.drop(columns="y").agg(how), at) for _, rows in make(labeled=1).groupby("y")]

    with pytest.raises(InputError, match="row 'here'"):
        read_model_data("y ~ .", pd.concat(parts))


def test_totals_under_two_columns_of_a_wide_table_are_named():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(60, 40)).round(2))

    with pytest.raises(InputError, match="row 'here' are the totals"):
        read_model_data("~ .", insert(table, table[[17, 31]].sum(), 60))


def test_a_grand_total_is_named_where_its_subtotals_could_be_chance():
    table = make()[["x2"]].round(1)
    parts = [insert(rows, rows.sum(), 60, "part") for rows in (table[:60], table[60:])]

    with pytest.raises(InputError, match=r"row 'here' .* are the totals"):
        read_model_data("~ .", insert(pd.concat(parts), table.sum(), 122))


def test_a_name_settles_a_match_that_could_be_chance():
    table = make()[["x4"]].round()

    assert len(read_model_data("~ .", insert(table, table.mean().round(), 120)).X) == 121
    with pytest.raises(InputError, match="row 'Average'"):
        read_model_data("~ .", insert(table, table.mean().round(), 120, "Average"))


FACTORIAL = [*itertools.product([-1, 1], repeat=4)]
DESIGNS = {
    "three levels": [*itertools.product([-1, 0, 1], repeat=4)],
    "fine grid": [*itertools.product(np.linspace(-1, 1, 21), repeat=3)],
    "two levels and a center": [*FACTORIAL, [0] * 4],
    "central composite": [*FACTORIAL, *(1.682 * np.eye(4)), *(-1.682 * np.eye(4)), [0] * 4],
    "simplex centroid": [np.array(row) / sum(row) for row in itertools.product([0, 1], repeat=4) if any(row)],
}


@pytest.mark.parametrize("design", DESIGNS)
def test_the_center_of_a_design_is_no_row_of_means(design):
    points = np.array(DESIGNS[design])
    units = [1, 1, 1, 1] if design == "simplex centroid" else [2.5, 11, 0.3, 40]
    table = pd.DataFrame(points * units[: points.shape[1]] + 17.25 * (design != "simplex centroid"))

    assert len(read_model_data("~ .", table.assign(out=np.random.default_rng(0).normal(size=len(table)))).X) == len(
        table
    )


def test_ordinary_tables_of_coarse_values_pass():
    rng = np.random.default_rng(0)
    for n_rows, n_columns in itertools.product([8, 30, 200], [2, 5, 60]):
        shared, own = rng.normal(size=(n_rows, 1)), rng.normal(size=(n_rows, n_columns))
        scores, counts = np.clip(3 + shared + own / 2, 1, 5), rng.poisson(np.exp(own))
        for values in (scores.round(), counts, (20 + 5 * shared + own / 20).round(1), rng.standard_t(2, own.shape)):
            assert len(read_model_data("~ .", pd.DataFrame(values)).X) == n_rows


@pytest.mark.parametrize("values", [[3, 1, 2], [0.5, 7.25, -2], ["red", "green", "blue"]])
def test_the_label_recoded_is_refused_unless_it_may_be_a_feature(values):
    partly, fully = (make(labeled=share).assign(code=np.repeat(values, 40)) for share in (0.3, 1))

    for table, strict in [
        (fully, False),
        (partly, True),
        (partly.assign(code=partly.code.where(partly.y.notna())), False),
    ]:
        with pytest.raises(FeatureError, match=r"y ~ \. - code\n"):
            read_model_data("y ~ .", table, strict=strict)
    assert read_model_data("y ~ .", partly).design.label_matches == ("code",)
    assert read_model_data("y ~ . + code", fully, strict=True).design.label_matches == ()


def test_a_flag_that_matches_a_few_labels_by_chance_or_only_some_classes_passes():
    flags = pd.DataFrame(np.random.default_rng(0).integers(2, size=(8, 500))).assign(y=[*"aaaabbbb"])

    assert (flags.drop(columns="y").eq(flags.y == "a", axis=0)).all().any()
    assert read_model_data("y ~ .", flags, strict=True).design.label_matches == ()
    assert read_model_data("y ~ .", make(labeled=1).assign(milk=np.arange(120) < 40), strict=True).X.shape == (120, 7)


@pytest.mark.parametrize("name", ["digits", "glass", "ecoli", "soybean", "penguins", "scala2021_morph", "thyroid"])
def test_real_tables_with_ties_and_zeros_pass(data_dir, name):
    table = pd.read_csv(data_dir / "suite" / f"{name}.csv.gz").drop(columns=["id", "group"], errors="ignore")

    assert len(read_model_data("class ~ .", table, strict=True).X) == len(table)
