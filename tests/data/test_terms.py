import io
import pickle

import numpy as np
import pandas as pd
import pytest

from ssmbc._data import read_model_data
from ssmbc.exceptions import FeatureError, FormulaError, InputError

NAMES = ["a", "b", "Sepal.Length", "class", "cell id", "x-y", 'the "Q"', "é", "Q", "log", 7]


@pytest.fixture
def table():
    values = np.random.default_rng(0).uniform(1, 2, (30, len(NAMES)))
    return pd.DataFrame(values, columns=NAMES).assign(type=["u", "v", None] * 10)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("type ~ .", NAMES),
        ("type ~ . - a - `x-y`", [name for name in NAMES if name not in ("a", "x-y")]),
        ("type ~ . - (a + b) - type", NAMES[2:]),
        ("type ~ -a + .", NAMES[1:]),
        ("type ~ . - 7 - 1", NAMES[:-1]),
        ("type~b+a+b+0", ["b", "a"]),
        ("`type` ~ Sepal.Length + class + cell id + é + Q", ["Sepal.Length", "class", "cell id", "é", "Q"]),
        ("""Q("type") ~ Q('the "Q"') + `7`""", ['the "Q"', 7]),
        ("type ~ a +\n  b", ["a", "b"]),
        ("type ~ a * b", ["a", "b", "a:b"]),
        ("type ~ a + log(b) - log( b )", ["a"]),
        ("type ~ (a + b + é)^2", ["a", "b", "é", "a:b", "a:é", "b:é"]),
        ("type ~ (a + b + é)**9 - b:a", ["a", "b", "é", "a:é", "b:é", "a:b:é"]),
        ("type ~ a * b * é - a:b:é", ["a", "b", "a:b", "é", "a:é", "b:é"]),
        ("type ~ (a + b):é + a:a + é:a", ["a:é", "b:é", "a"]),
        ("type ~ a + b - (a - b)", ["b"]),
        ("~ .", [*NAMES, "type"]),
    ],
)
def test_the_right_side_chooses_the_features(table, formula, names):
    assert read_model_data(formula, table).design.names.tolist() == names


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("log(a)", lambda t: np.log(t["a"])),
        ("np.sqrt(Sepal.Length)", lambda t: t["Sepal.Length"] ** 0.5),
        ("log(log) ", lambda t: np.log(t["log"])),
        ("I(class - 1e-3 * Q)", lambda t: t["class"] - 1e-3 * t["Q"]),
        ("I(`x-y` / Q('cell id'))", lambda t: t["x-y"] / t["cell id"]),
        ("log(a, 2)", lambda t: np.log2(t["a"])),
        ("log(a, base=b)", lambda t: np.log(t["a"]) / np.log(t["b"])),
        ("I((b > 1.2) + (b > 1.5))", lambda t: pd.cut(t["b"], [0, 1.2, 1.5, 9], labels=False)),
        ("I(b > 1.2 & !b > 1.8 | Q < 1.1)", lambda t: t["b"].between(1.2, 1.8) | (t["Q"] < 1.1)),
        ("I(a %% 0.3)", lambda t: t["a"] % 0.3),
        ("I(a^2)", lambda t: t["a"] ** 2),
        ("I(a > 1.5)", lambda t: t["a"] > 1.5),
        ("a.clip(upper=1.5)", lambda t: np.minimum(t["a"], 1.5)),
        ("a:b", lambda t: t["a"] * t["b"]),
        ("center(a)", lambda t: t["a"] - np.nanmean(t["a"])),
        ("scale(log(a))", lambda t: (np.log(t["a"]) - np.log(t["a"]).mean()) / np.nanstd(np.log(t["a"]), ddof=1)),
        ("standardize(a)", lambda t: (t["a"] - t["a"].mean()) / np.nanstd(t["a"])),
    ],
)
def test_an_expression_is_computed_and_replayed_on_one_new_row(table, term, expected):
    table.loc[3, "a"] = np.nan
    values = expected(table).astype(float)
    if term == "I(a > 1.5)":
        values[3] = np.nan

    data = read_model_data(f"type ~ {term}", table)
    design = pickle.loads(pickle.dumps(data.design))

    assert design.names.tolist() == [term.strip()]
    np.testing.assert_allclose(data.X[:, 0], values)
    np.testing.assert_allclose(design.transform(table.iloc[[5], ::-1]), [[values[5]]])


def test_the_square_of_the_dot_holds_every_pair_and_no_identifier(table):
    small = table[["a", "b", "type"]].assign(row=range(30))

    for formula in ("type ~ .^2", "type ~ .^2 - row"):
        with pytest.raises(FeatureError, match=r"type ~ \(\. - row\)\^2"):
            read_model_data(formula, small)
    data = read_model_data("type ~ (. - row)^2", small)
    np.testing.assert_array_equal(data.X, small[["a", "b"]].assign(product=small["a"] * small["b"]))


def test_formulas_work_up_to_the_limits_and_no_further():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 2000))).add_prefix("x")

    assert read_model_data("~ " + "(" * 50 + "x0" + ")" * 50, wide).X.shape == (5, 1)
    total = read_model_data(f"~ I({' + '.join(wide.columns[:450])})", wide).X[:, 0]
    np.testing.assert_allclose(total, wide.iloc[:, :450].sum(axis=1))
    for formula in ("~ .^2", "~ " + " * ".join(wide.columns[:40])):
        with pytest.raises(FormulaError, match="limit of 10,000"):
            read_model_data(formula, wide)


def test_c_makes_one_coded_feature(table):
    table["a"] = [10, 30, 20, None, 10] * 6

    data = read_model_data("type ~ C(a)", table)

    assert data.families == {0: "categorical"}
    np.testing.assert_array_equal(data.X[:5, 0], [0, 2, 1, np.nan, 0])


def test_an_error_underlines_a_misspelled_name(table):
    with pytest.raises(FormulaError) as error:
        read_model_data("type ~ . - Sepal.Lenght", table)

    assert str(error.value).splitlines() == [
        "The data has no column 'Sepal.Lenght'. Did you mean 'Sepal.Length'?",
        "    type ~ . - Sepal.Lenght",
        "               ^^^^^^^^^^^^",
    ]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("type", "one ~"),
        ("type ~ a ~ b", "one ~"),
        ("Type ~ .", "Did you mean 'type'"),
        ("type ~", "missing"),
        ("type ~ a +", "missing"),
        ("type ~ a - a", "no feature"),
        ("type ~ a - .", "no feature"),
        ("type ~ a + type", "label column"),
        ("type ~ I(type == 'u')", "label column"),
        ("type ~ log(a", "never closed"),
        ("type ~ a)", "closes nothing"),
        ("type ~ `a", "never closed"),
        ("type ~ . - x-y", "Write `x-y`"),
        ("type ~ . - log(a)", "cannot be subtracted"),
        ("type ~ a / b", r"I\(a / b\)"),
        ("type ~ a^2", r"I\(a\^2\)"),
        ("type ~ 2 * a", r"I\(2 \* a\)"),
        ("type ~ (a + b)^0.5", "one whole number"),
        ("type ~ a %in% b", "a:b"),
        ("type ~ a + (1 | b)", "random effects"),
        ("type ~ sqrt(a, b)", "cannot be computed"),
        ("type ~ poly(a, 2)", "several columns"),
        pytest.param("type ~ " + "(" * 5000 + "a" + ")" * 5000, "limit of 50", id="brackets"),
        pytest.param("type ~ I(" + " + ".join(["a"] * 600) + ")", "limit of 500", id="long"),
        pytest.param("type ~ I(" + "-" * 5000 + "a)", "limit of 500", id="deep"),
        ("type ~ I(a b)", "neither"),
        ("type ~ sqr(a)", "no function 'sqr'. Did you mean 'sqrt'"),
        ("type ~ log(NAMES)", "no column 'NAMES'"),
        ("type ~ log(id)", "no column 'id'"),
        ("type ~ log(2)", "reads no column"),
        ("type ~ np.nope(a)", "cannot be computed"),
        ("type ~ a:C(b > 1.5)", "multiplies categories"),
        (r"type ~ Q('\N')", "valid Python string"),
        ("type ~ np.mean(a)", "one value for each row"),
        ("type ~ I(a - a.mean())", "depends on the other rows"),
        ("type ~ I(a > a.max() - 0.01)", "depends on the other rows"),
        ("type ~ log(a - 5)", r"log\(a - 5\) is undefined in row 0"),
    ],
)
def test_a_faulty_formula_is_explained(table, formula, message):
    with pytest.raises(FormulaError, match=message):
        read_model_data(formula, table)


@pytest.mark.parametrize("twin", ["a", "7", "type"])
def test_duplicate_names_are_refused_where_they_are_used(table, twin):
    table.insert(0, twin, 1.5, allow_duplicates=True)

    with pytest.raises(FeatureError, match=f"duplicate columns named '{twin}'"):
        read_model_data("type ~ .", table)
    assert read_model_data("~ b", table).X.shape == (30, 1)


def test_arguments_of_the_wrong_kind_are_explained(table):
    with pytest.raises(FormulaError, match="comes first"):
        read_model_data(table, "type ~ .")
    with pytest.raises(InputError, match="DataFrame, not ndarray"):
        read_model_data("~ .", table.to_numpy())
    with pytest.raises(InputError, match="at least 2 rows"):
        read_model_data("~ .", table[:0])
    with pytest.raises(InputError, match="several levels"):
        read_model_data("~ .", pd.concat({"top": table}, axis=1))


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("type;a;b\nu;1;2\n", "sep=';'"),
        ("type\ta\tb\nu\t1\t2\n", r"sep='\\t'"),
        ("Cells of March,,\ntype,a,b\nu,1,2\n", "skiprows="),
        ("Cells of March\ntype,a,b\nu,1,2\n", "skiprows="),
    ],
)
def test_a_misread_header_is_named_as_the_cause(text, remedy):
    with pytest.raises(FormulaError, match=remedy):
        read_model_data("type ~ .", pd.read_csv(io.StringIO(text)))
