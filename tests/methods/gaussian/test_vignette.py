"""The worked analysis for users of mclust gives the figures that it quotes from R."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest


def test_the_analysis_agrees_with_r(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))

    names = runpy.run_path(str(Path(__file__).parents[3] / "vignettes" / "from_mclust.py"))

    assert (names["m"].model_name, len(names["m"].classes)) == ("VEV", 2)
    assert [names["m"].bic, names["s"].loglik] == pytest.approx([561.73, -187.57], abs=0.01)
    assert (names["tests"]["p_value"] <= 0.05).tolist() == [True, True, False]
