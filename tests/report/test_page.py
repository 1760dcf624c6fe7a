"""The HTML report says what the results say, for any fit, and a browser lays it out."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from saved_files import DATA, V1, quick_fit, reloaded

import ssmbc
from ssmbc._report import page
from ssmbc.exceptions import FileError

MARKUP = ["<script>alert(1)</script>", '"><img src=x>', "{{ 7 * 7 }} & $x^2$", "錐体細胞"]
# Loads the report in a frame of a given width, and leaves what it measures there as the text of this page.
PROBE = """<iframe src="report.html" style="width: WIDTHpx; height: 800px" onload="
  const report = this.contentDocument, root = report.documentElement;
  document.body.textContent = JSON.stringify({
    overflow: root.scrollWidth - root.clientWidth,
    image_widths: [...report.images].map(image => image.naturalWidth),
    tags: [...report.querySelectorAll('*')].map(element => element.localName),
    dead_links: [...report.links].filter(link => !report.getElementById(link.hash.slice(1))).length,
    text: report.body.textContent,
  })"></iframe>"""


def read(res, folder):
    """The report's text, by section."""
    res.report(folder / "report.html")
    body = (folder / "report.html").read_text(encoding="utf-8").partition("<body>")[2]
    parts = re.split(r'<section id="(\w+)">', body)
    texts = [" ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split()) for part in parts[::2]]
    return dict(zip(["top", *parts[1::2]], texts, strict=True))


def blobs(names, n_features, n_each=20):
    """Classes far apart, of which the first has no label."""
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(len(names)), n_each)
    X = rng.normal(size=(len(truth), n_features)) + rng.normal(0, 6, (len(names), n_features))[truth]
    table = pd.DataFrame(X).add_prefix("total_length_of_the_dendrites_in_layer_")
    return table.assign(type=pd.Series(np.array(names)[truth]).where((truth > 0) & (table.index % 2 == 0)))


@pytest.fixture(scope="module")
def res():
    table = blobs(["a", "b", "c"], 4, 60).rename(index="cell {}".format)
    table.loc["cell 60", "type"] = "c"
    return ssmbc.fit("type ~ .", table, random_state=5, alpha=0.02)


def test_the_report_tells_the_findings_and_their_evidence(res, tmp_path):
    text = read(res, tmp_path)

    assert list(text) == ["top", "classes", "features", "candidates", "accuracy", "labels", "method", "run"]
    assert "Found 1 new class The table has 180 rows and 4 features. The labels of 60 rows name 2" in text["top"]
    assert "new_1 new 0 60 33.3%" in text["classes"]
    assert "new_1: kept as a class Rows: 60 Labeled: 0" in text["candidates"]
    assert all(reason in text["candidates"] for reason in res.candidates["reason"])
    assert "b 29 29 100% c 31 30 97% b (1)" in text["accuracy"]
    assert "cell 60 c b" in text["labels"]
    assert all(f"{row} " in text["labels"] for row in res.suggest_labels().index)
    for fact in ("Formula type ~ .", "Seed (random_state) 5", "alpha 0.02", f"ssmbc {ssmbc.__version__}"):
        assert fact in text["run"]


def test_a_contrast_has_the_means_of_the_rows(res, tmp_path):
    pattern = r"Beside (\w), it has (higher|lower) (\w+) \((\S+) against (\S+)\)"
    other, direction, feature, *shown = re.search(pattern, read(res, tmp_path)["candidates"]).groups()

    means = blobs(["a", "b", "c"], 4, 60)[feature].groupby(res.classification.to_numpy()).mean()[["new_1", other]]
    np.testing.assert_allclose(list(map(float, shown)), means, atol=0.06)
    assert (direction == "higher") == (means.iloc[0] > means.iloc[1])


def test_a_loaded_fit_has_the_same_report(res, tmp_path):
    assert page.render_page(reloaded(res, tmp_path / "fit")) == page.render_page(res)


def test_a_model_alone_reports_no_row(res, tmp_path):
    text = read(reloaded(res, tmp_path / "fit", rows=False), tmp_path)

    assert list(text) == ["top", "classes", "features", "candidates", "method", "run"]
    assert "cell " not in " ".join(text.values())
    assert "saved without its rows" in text["run"]


@pytest.mark.parametrize(
    ("method", "options"),
    [("gaussian", {"models": ["VVI"]}), ("kmf", {}), ("mpckm", {"n_clusters": 3}), ("clwc", {"n_clusters": 3})],
)
def test_every_method_reports_its_accuracy(method, options, tmp_path):
    res = ssmbc.fit("class ~ .", DATA, method, random_state=0, n_jobs=1, **options)

    text = read(res, tmp_path)

    assert f"{res.held_out_accuracy:.1%}" in text["top"]
    assert {"classes", "features", "accuracy", "labels"} <= set(text)
    assert re.findall(r"\s\.[a-z_]{3,}", " ".join(text.values())) == []  # no attribute of the results


def test_a_large_table_is_not_refitted(monkeypatch, tmp_path):
    monkeypatch.setattr(page, "LARGE_TABLE", 100)

    assert "accuracy" not in read(quick_fit(), tmp_path)


@pytest.mark.parametrize("name", ["families", "unlabeled", "kmf_parts", "index_multi"])
def test_a_file_of_version_1_has_a_report(name, tmp_path):
    res = ssmbc.load(V1 / f"{name}.ssmbc")
    res.estimator.set_params(n_jobs=1)

    assert all(str(each) in read(res, tmp_path)["classes"] for each in res.classes[-1:])


def test_a_fit_that_did_not_converge_says_so_first(tmp_path):
    res = quick_fit(n_jobs=1)
    res.estimator.converged_ = False

    assert "stopped before it had settled" in read(res, tmp_path)["top"]


@pytest.mark.parametrize(("name", "text"), [("cells.csv", "a,b"), ("index.html", "<!doctype html><title>Our lab")])
def test_a_report_replaces_no_file_of_another_kind(res, tmp_path, name, text):
    (path := tmp_path / name).write_text(text)

    with pytest.raises(FileError, match="not a report"):
        res.report(path)
    assert path.read_text() == text


def run_chromium(folder, *arguments):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [chromium, *flags, f"--user-data-dir={folder / 'profile'}", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=120).stdout.decode()


@pytest.mark.parametrize(
    ("names", "n_features"),
    [(["hidden", *MARKUP, "W" * 120], 4), ([f"type {n}" for n in range(40)], 20), (["a", "b"], 2000)],
    ids=["odd names", "40 classes", "2,000 features"],
)
def test_chromium_fits_the_report_on_a_phone(names, n_features, tmp_path):
    table = blobs(names, n_features).rename(columns={"total_length_of_the_dendrites_in_layer_0": MARKUP[1]})
    ssmbc.fit("type ~ .", table, random_state=0).report(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE.replace("WIDTH", "360"))

    dump = run_chromium(tmp_path, "--dump-dom", (tmp_path / "probe.html").as_uri())

    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dump, re.DOTALL)[1]))
    assert (seen["overflow"], seen["dead_links"]) == (0, 0)
    assert [width > 0 for width in seen["image_widths"]] == [True] * 4
    assert not {"script", "link", "iframe"} & set(seen["tags"])
    assert [name for name in names[1:] if name not in seen["text"]] == []


def test_chromium_prints_a_small_report_on_a_few_pages(res, tmp_path):
    res.report(tmp_path / "report.html")

    run_chromium(tmp_path, "--print-to-pdf=report.pdf", (tmp_path / "report.html").as_uri())

    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 7
