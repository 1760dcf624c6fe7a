"""The switches of benchmarks/ablation.py name parts of the package, so a renaming must not leave them behind."""

import pkgutil
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
STAGES = runpy.run_path(str(BENCHMARKS / "_switches.py"))["STAGES"]


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_is_defined_where_its_switch_says(stage):
    target, _ = STAGES[stage]
    module = "ssmbc." + target.partition(":")[0]
    assert getattr(pkgutil.resolve_name(f"ssmbc.{target}"), "__module__", module) == module


def test_a_switch_changes_the_value_that_the_package_imports():
    program = """
from _switches import Switch
Switch("triple", "_numerics.kmeans:STEPS", "STEPS * 3").install()
from ssmbc._numerics.kmeans import STEPS
print(STEPS)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=BENCHMARKS, text=True)
    assert int(printed) == 3 * pkgutil.resolve_name("ssmbc._numerics.kmeans:STEPS")
