"""Every vignette runs, and its results bear out its text."""

import runpy
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import pytest
from sklearn.metrics import adjusted_rand_score

VIGNETTES = Path(__file__).parents[1] / "vignettes"


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs a vignette with no window, and returns its variables."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    with joblib.parallel_config(backend="sequential"):
        yield lambda name: runpy.run_path(str(VIGNETTES / f"{name}.py"))


def test_every_vignette_has_a_test():
    assert [path.name for path in VIGNETTES.glob("*.py") if f"test_{path.stem}" not in globals()] == []


def test_counts(run):
    names = run("counts")

    assert names["res"].classes == ["c1", "c2", "c3", "c4"]
    for cells in names["adata"], names["later"]:
        assert (cells.obs["ssmbc_class"].astype(str) == names["truth"][cells.obs_names].astype(str)).mean() > 0.97


def test_quickstart(run):
    names = run("quickstart")

    assert names["res"].new_classes == ["new_1"]
    assert "Found 1 new class" in Path("wine.html").read_text(encoding="utf-8")
    assert adjusted_rand_score(names["truth"], names["res"].classification) > 0.9


def test_from_mclust(run):
    names = run("from_mclust")

    assert names["res"].df == 26
    assert -309.4 < names["res"].loglik < -307.4
    assert names["res"].bic > -names["as_in_mclust"]
    assert names["clusters"].classification.value_counts().tolist() == [100, 50]


def test_from_polca(run):
    names = run("from_polca")

    assert len(names["m"].classes) == 2
    assert names["m"].loglik == pytest.approx(-504.4677, abs=1e-3)
    assert (names["tests"]["p_value"] < 0.05).tolist() == [True, False]
    assert len(names["sliced"].classes) > 2
    assert names["iris_fit"].df == 26


def test_messy_csv(run, capsys):
    res = run("messy_csv")["res"]

    printed = " ".join(capsys.readouterr().out.split())
    remedies = ["'Basket' and 'basket'", 'decimal=","', "na_values=['n.d.']", "Leave them out: type ~ . - recorded"]
    places = [printed.index(remedy) for remedy in remedies]
    assert places == sorted(places)
    assert res.classification.value_counts().to_dict() == {"basket": 49, "Martinotti": 41, "new_1": 30}
    assert res.outliers[res.outliers].index.tolist() == ["c038"]
    assert res.doubtful_labels()["suggested"].to_dict() == {"c080": "Martinotti"}


def test_trust(run):
    names = run("trust")

    assert names["boot"].stability["new_1"] >= 0.75
    assert names["control"].table["right_count"].item() >= 0.8
    assert sorted(names["named"].classes) == ["barbera", "barolo", "grignolino"]
    assert (names["artifact"].classification == "new_1").tolist() == names["second_lab"].tolist()


def test_choosing_a_method(run):
    names = run("choosing_a_method")

    default = names["study"].table.query("method == 'default'").set_index("n_hidden")
    assert default["n_new_classes"].round().to_dict() == {0: 0, 1: 1}
    recovered = names["wide"].table.set_index("method")["recovered"]
    assert recovered["thesis"] < 0.5 < recovered["default"]


def test_neurons(run, data_dir):
    names = run("neurons")

    assert names["two_classes"].accuracy > 0.85
    assert names["comparison"].best["accuracy"] > 0.7
    assert len(names["study"].table) == 4


def test_annotate(run, data_dir):
    names = run("annotate")

    truth = names["truth"]
    for name in ("annotated", "shared", "joint"):
        assert names[name].new_classes == []
        assert (names[name].classification[truth.index] == truth).mean() > (names["predicted"] == truth).mean()
    assert adjusted_rand_score(truth == "Pvalb", names["found"].classification == "new_1") > 0.8


def test_curating(run, data_dir):
    names = run("curating")

    family, sure = names["family"], names["sure"].astype(str)
    assert names["blind"].known_classes == []
    assert names["accuracy"][60] > max(names["accuracy"][10], 0.75)
    assert (sure == family)[sure.isin(family)].mean() > names["accuracy"][60]
    assert {"Sst_1", "Sst_2", "Vip/Sncg"} <= set(names["later"].classes)
    assert not {"Sst", "Vip", "Sncg"} & set(names["later"].classes)
