import runpy
from pathlib import Path

import joblib


def test_the_vignette_runs(data_dir, capsys):
    with joblib.parallel_config(backend="sequential"):
        names = runpy.run_path(str(Path(__file__).parents[1] / "vignettes" / "neurons.py"))
    assert names["two_classes"].accuracy > 0.85
    assert names["comparison"].best["accuracy"] > 0.7
    assert "Each type hidden in turn" in capsys.readouterr().out
