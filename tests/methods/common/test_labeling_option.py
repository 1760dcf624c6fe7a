"""``labeling=`` reaches every method that tests a class, and the results say what was assumed."""

import dask.dataframe as dd
import numpy as np
import pytest
from mixture_data import as_table, draw, fit
from saved_files import V1, V2, reloaded

import ssmbc
from ssmbc._api.command.main import main
from ssmbc.exceptions import OptionError

TESTING = {"3smbc": {}, "kmf": {}, "mpckm": {}, "gaussian": {"models": "EII"}}
UNTESTED = [{"method": "clwc", "n_clusters": 2}, {"method": "mpckm", "n_clusters": 2}, {"model": "diagonal"}]
X, Y, TRUTH = draw((100, 100), n_features=4, shift=1.5, fraction=0.3)
PROMISE = "3% chance of inventing a class"


@pytest.mark.parametrize("method", TESTING)
@pytest.mark.parametrize("labeling", ["random", "picked"])
def test_a_declaration_is_obeyed_told_and_saved(method, labeling, tmp_path):
    res = fit(X, Y, method=method, labeling=labeling, **TESTING[method])
    is_bounded = labeling == "random" and method != "gaussian"  # whose BIC decides, and not the test

    for one in res, reloaded(res, tmp_path / "whole"), reloaded(res, tmp_path / "alone", rows=False):
        text = " ".join(one.findings)
        assert one.labels_are_random is (labeling == "random")
        assert one.estimator.labeling == labeling
        assert f'labeling="{labeling}"' in text
        assert (PROMISE in text) == ("a class of fewer than" in text) == is_bounded
        assert np.isfinite(one.detectable_size) == (labeling == "random")
        assert ("the unlabeled rows can expect" in text) == (labeling == "picked")


@pytest.mark.parametrize("options", [{}, {"max_new_classes": 0}, {"method": "kmf"}, {"method": "mpckm"}], ids=str)
@pytest.mark.parametrize("n_rows", [600, 12_000])
def test_labels_on_the_clear_rows_are_noticed_and_make_no_class(n_rows, options):
    X, y, truth = draw((n_rows // 2,) * 2, n_features=4, shift=1.5, fraction=0.4)
    margin = (X[:, :2].sum(axis=1) - X[:, 2:].sum(axis=1)) * (1 - 2 * truth)

    random, picked = fit(X, y, **options), fit(X, np.where(margin > 3, y, -1), **options)

    assert (random.labels_are_random, picked.labels_are_random) == (True, False)
    assert picked.new_classes == []
    assert "no sign of having been picked" in " ".join(random.findings) or "max_new_classes" in options
    assert "look picked" in " ".join(picked.findings)
    assert ('labeling="random" finds more' in " ".join(picked.findings)) == ("max_new_classes" not in options)


@pytest.mark.parametrize("method", TESTING)
def test_another_value_is_refused(method):
    with pytest.raises(OptionError, match=r"labeling='Random' is not possible\. Use 'auto' or 'random' or 'picked'"):
        fit(X, Y, method=method, labeling="Random")


@pytest.mark.parametrize("method", TESTING)
def test_no_labels_are_no_sample_and_all_labels_are_one(method):
    blind = fit(X, np.full(len(X), -1), method=method, labeling="random", **TESTING[method])
    full = fit(X, TRUTH, method=method, **TESTING[method])

    assert (blind.labels_are_random, full.labels_are_random) == (False, True)
    assert (PROMISE in " ".join(blind.findings)) == (method != "gaussian")
    assert "random sample" not in " ".join(blind.findings + full.findings)
    assert np.isnan(full.expected_accuracy)


@pytest.mark.parametrize("options", UNTESTED, ids=str)
def test_a_fit_with_no_test_makes_no_allowance_and_no_promise(options):
    res = fit(X, Y, **options)

    assert res.labels_are_random is True
    assert "random sample" not in " ".join(res.findings)
    assert PROMISE not in " ".join(res.findings)


def test_the_expected_accuracy_is_near_that_of_the_best_classifier(tmp_path):
    """Two normals that lie 3 standard deviations apart leave 6.7% of the rows on the wrong side."""
    X, y, _ = draw((1000, 1000), n_features=4, shift=1.5)
    res = fit(X, y, labeling="picked")

    assert res.expected_accuracy == pytest.approx(0.933, abs=0.02)
    assert f"can expect an accuracy of {res.expected_accuracy:.1%}" in res.findings[-1]
    assert res.findings[-1].startswith("Held-out accuracy is")
    assert reloaded(res, tmp_path / "alone", rows=False).expected_accuracy == res.expected_accuracy
    assert np.isnan(fit(X, y, method="mpckm").expected_accuracy)


def test_a_dask_fit_takes_it_and_expects_the_accuracy_of_all_its_rows():
    X, y, _ = draw((4000, 4000), n_features=4, shift=1.5)
    res = ssmbc.fit("type ~ .", dd.from_pandas(as_table(X, y), 3), labeling="picked", random_state=0)

    assert res.labels_are_random is False
    assert res.expected_accuracy == pytest.approx(res.posterior.compute()[y < 0].max(axis=1).mean())


@pytest.mark.parametrize("path", [V1 / "3smbc.ssmbc", V1 / "kmf.ssmbc", V2 / "in_a_row.alone.ssmbc"], ids=str)
def test_an_old_file_took_its_labels_for_random(path):
    res = ssmbc.load(path)

    assert res.labels_are_random is True
    assert res.estimator.labeling == "random"


def test_an_old_annotation_has_no_labels():
    assert ssmbc.load(V2 / "annotation.ssmbc").labels_are_random is False


@pytest.mark.parametrize("labeling", ["random", "picked"])
def test_the_report_calls_a_p_value_a_chance_only_for_random_labels(labeling, tmp_path):
    fit(X, Y, labeling=labeling).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")

    assert ("A p-value is the chance" in page) == (PROMISE in page) == (labeling == "random")
    assert ("can expect an accuracy of" in page) == (labeling == "picked")


def test_the_command_has_the_flag(tmp_path, capsys):
    as_table(X, Y).to_csv(tmp_path / "t.csv", index=False)
    command = ["fit", str(tmp_path / "t.csv"), "--formula", "type ~ .", "--labeling"]

    assert main([*command, "picked", "--save", str(tmp_path / "fit")]) == 0
    assert ssmbc.load(tmp_path / "fit").estimator.labeling == "picked"
    assert main([*command, "some"]) == 1
    assert "--labeling some is not possible" in capsys.readouterr().err


def test_evaluate_and_the_refits_keep_it(monkeypatch):
    res = fit(X, Y, labeling="picked")
    seen, original = [], ssmbc.SubspaceMixture._search
    monkeypatch.setattr(
        ssmbc.SubspaceMixture, "_search", lambda self, *args: seen.append(self.labeling) or original(self, *args)
    )

    res.bootstrap(1, n_jobs=1, random_state=0)
    ssmbc.evaluate("type ~ .", as_table(X, TRUTH), methods={"ours": {"labeling": "picked"}}, repeats=1, n_jobs=1)

    assert len(seen) >= 2
    assert set(seen) == {"picked"}
