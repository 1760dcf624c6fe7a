"""Imports point one way, and the declared dependencies are the ones in use. CONTRIBUTING.md describes the layers."""

import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import ssmbc

# From the top down. A part of the package may import only from the rows below its own.
LAYERS = [
    ["__init__", "__main__"],
    ["neurons", "_evaluate"],
    ["_api", "results"],
    ["_methods"],
    ["_report", "_saving", "_adjust", "_classify", "_stream"],
    ["_discovery"],
    ["_describe", "selection", "metrics", "datasets"],
    ["_data"],
    ["_numerics"],
    ["_runtime", "_ext"],
    ["exceptions", "_typing"],
]
ON_ARRAYS = {"_discovery", "_classify", "_adjust", "_numerics", "_runtime", "_ext"}
USERS_EXTRAS = ["neurons", "excel", "parquet", "dask", "anndata"]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
ROOT = Path(ssmbc.__file__).parent
SOURCES = {".".join(["ssmbc", *path.relative_to(ROOT).with_suffix("").parts]): path for path in ROOT.rglob("*.py")}


def imported_by(path):
    """The dotted name of everything that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = {module: set(imported_by(path)) for module, path in SOURCES.items()}
OWN_IMPORTS = [(module, name) for module, names in IMPORTS.items() for name in names if name.startswith("ssmbc.")]


def part_of(name):
    return name.split(".")[1]


def defining_files(name):
    """The modules that an imported name may come from, likeliest first. A compiled one is not among them."""
    options = [source for stem in (name, name.rpartition(".")[0]) for source in (stem, f"{stem}.__init__")]
    return [source for source in options if source in SOURCES]


def test_every_part_has_a_layer():
    assert set(map(part_of, SOURCES)) == set(DEPTH)


def test_imports_between_parts_point_down():
    crossing = [(module, name) for module, name in OWN_IMPORTS if part_of(module) != part_of(name)]

    assert crossing
    assert [(module, name) for module, name in crossing if DEPTH[part_of(name)] <= DEPTH[part_of(module)]] == []


def test_no_modules_import_each_other_in_a_circle():
    graph = TopologicalSorter()
    for module, name in OWN_IMPORTS:
        graph.add(module, *defining_files(name)[:1])

    order = list(graph.static_order())  # raises on a cycle

    assert order.index("ssmbc._methods.mixture.estimator") < order.index("ssmbc._api.fit")


@pytest.mark.parametrize(
    ("library", "parts"),
    [("pandas", set(DEPTH) - ON_ARRAYS), ("patsy", {"_data"}), ("statsmodels", {"_report"})],
)
def test_a_library_stays_in_its_layers(library, parts):
    users = {part_of(module) for module, names in IMPORTS.items() if any(name.startswith(library) for name in names)}

    assert users <= parts


def test_the_declared_dependencies_are_the_imported_ones():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [line for name in USERS_EXTRAS for line in project["optional-dependencies"][name]]

    imported = {name.partition(".")[0] for names in IMPORTS.values() for name in names}

    assert imported - sys.stdlib_module_names - {"ssmbc"} - modules_of(extras) == modules_of(project["dependencies"])


def modules_of(requirements):
    names = {re.match(r"[\w-]+", line)[0].replace("scikit-learn", "sklearn").replace("-", "_") for line in requirements}
    return names | ({"distributed"} if "dask" in names else set())


def loaded_by(code):
    """The libraries that a new interpreter holds once it has run `code`."""
    script = f"{code}; import sys; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-Pc", script], capture_output=True, text=True, check=True).stdout
    return {name.partition(".")[0] for name in printed.split()}


def test_importing_the_package_loads_no_numerical_library():
    assert loaded_by("import ssmbc; dir(ssmbc); ssmbc.__version__") & {"numpy", "pandas", "matplotlib"} == set()


def test_every_public_name_loads_without_matplotlib_or_an_extra():
    loaded = loaded_by("from ssmbc import *; fit, neurons.discover, exceptions.FormulaError, results.Results")

    assert "sklearn" in loaded
    assert loaded & {"matplotlib", "neurom", "morphio", "openpyxl", "dask", "anndata"} == set()
