import re
import sys
import tarfile

import joblib
import numpy as np
import pandas as pd
import pytest

from ssmbc.exceptions import FileError
from ssmbc.neurons import assign_parts, morphometrics

neurom = pytest.importorskip("neurom")
morphio = pytest.importorskip("morphio")

# A dendrite that forks at a right angle, and a bent axon. The soma's center is at (100, 200, 0).
CELL = """\
1 1 100 200 0 5 -1
2 3 100 205 0 1 1
3 3 100 265 0 1 2
4 3 130 305 0 1 3
5 3 60 295 0 1 3
6 2 100 195 0 0.5 1
7 2 100 75 0 0.5 6
8 2 100 75 50 0.5 7
"""
LINES = CELL.splitlines()
ASC = """\
; written by a tracing program, in µm
("CellBody" (CellBody) (96 197 0 0.2) (104 197 0 0.2) (104 203 0 0.2) (96 203 0 0.2))
((Dendrite) (100 205 0 2) (100 265 0 2) ((130 305 0 2) | (60 295 0 2)))
((Axon) (100 195 0 1) (100 75 0 1) (100 75 50 1))
"""


@pytest.fixture
def measure(tmp_path):
    def measure(text, name="cell.swc", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return morphometrics(tmp_path / name).loc[name].rename(None)

    return measure


@pytest.fixture(scope="module")
def real_files(data_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layer4")
    with tarfile.open(data_dir / "neurons" / "layer4_swc.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def as_swc(points, parents):
    rows = (f"{n} 2 {x} {y} {z} 1 {up}" for n, ((x, y, z), up) in enumerate(zip(points, parents, strict=True), start=2))
    return "\n".join(["1 1 0 0 0 1 -1", *rows])


def test_a_small_cell_has_the_measures_worked_out_on_paper(measure):
    expected = {
        "dend_length": 160,
        "dend_n_stems": 1,
        "dend_n_branch_points": 1,
        "dend_n_tips": 2,
        "dend_max_branch_order": 1,
        "dend_max_path_length": 110,
        "dend_branch_length": 160 / 3,
        "dend_branch_length_sd": np.std([60, 50, 50]),
        "dend_terminal_length": 50,
        "dend_local_angle": 90,
        "dend_remote_angle": 90,
        "dend_asymmetry": 0,
        "dend_diameter": 2,
        "dend_surface_area": 2 * np.pi * 160,
        "dend_extent_x": 70,
        "dend_extent_y": 100,
        "dend_center_x": (50 * 15 - 50 * 20) / 160,
        "dend_sholl_50": 45,
        "dend_hull_area": (30 * 90 + 40 * 100) / 2,
        "dend_hull_perimeter": np.hypot(30, 100) + np.hypot(70, 10) + np.hypot(40, 90),
        "dend_hull_volume": 0,
        "dend_hull_surface": 30 * 90 + 40 * 100,
        "axon_length": 170,
        "axon_n_tips": 1,
        "axon_tortuosity": 170 / 130,
        "axon_extent_z": 50,
        "axon_center_y": (120 * -65 + 50 * -125) / 170,
        "axon_spread_z": np.sqrt(50**3 / 3 / 170 - (50 * 25 / 170) ** 2),
        "axon_alignment_y": 120 / 170,
        "axon_max_distance": np.hypot(125, 50),
        "axon_sholl_100": 95,
        "axon_sholl_200": 75,
        "axon_sholl_300": 0,
        "axon_local_angle": np.nan,
        "soma_area": np.pi * 25,
        "soma_perimeter": np.pi * 10,
        "soma_compactness": 1,
    }

    assert measure(CELL)[list(expected)].to_dict() == pytest.approx(expected, rel=1e-4, abs=1e-6, nan_ok=True)


def test_a_line_a_sheet_and_a_box_have_their_dimensions_and_hulls(measure):
    line = measure(as_swc([(0, 0, 0), (80, 0, 0)], [1, 2]))
    sheet = measure(as_swc([(x, y, 0) for y in range(129) for x in (0, 128)[:: (-1) ** y]], range(1, 259)))
    box = measure(as_swc([(x, y, z) for x in (0, 2) for y in (0, 3) for z in (0, 4)], range(1, 9)))

    assert line[["axon_fractal_dimension", "axon_mean_distance"]].tolist() == pytest.approx([1, 40])
    assert sheet["axon_fractal_dimension"] == pytest.approx(2)
    assert box[["axon_hull_volume", "axon_hull_surface", "axon_hull_area"]].tolist() == pytest.approx([24, 52, 6])


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(CELL.replace("\n", "\r\n"), id="windows"),
        pytest.param(CELL.replace("\n", "\r"), id="old mac"),
        pytest.param("\ufeff# in µm\n\n  # more\n" + CELL.replace("-1\n", "-1 # soma\n"), id="comments"),
        pytest.param(CELL.replace(" ", "\t").replace("\n", " 0 0\n"), id="tabs and more columns"),
        pytest.param(CELL.replace(" ", ", "), id="commas"),
        pytest.param(CELL.replace(" ", ","), id="commas alone"),
        pytest.param(
            re.sub(r"\S+", lambda found: f"{float(found[0]):.2f}", CELL).replace(".", ","), id="decimal commas"
        ),
        pytest.param(CELL.replace(".", ",").replace(" ", "\t"), id="a few decimal commas"),
        pytest.param(CELL.replace(" 0.", " ,"), id="decimal commas with no zero"),
        pytest.param(re.sub(r"\S+", lambda found: f"{float(found[0]):e}", CELL), id="all floats"),
        pytest.param("\n".join(LINES[::-1]), id="children first"),
        pytest.param(re.sub(r"(?m)^\d|(?<= )\d$", lambda found: str(80 - 10 * int(found[0])), CELL), id="other ids"),
        pytest.param(CELL.replace("-1", "0"), id="root's parent is 0"),
        pytest.param(CELL + "9 1 100 195 0 5 1\n10 1 100 205 0 5 1\n", id="three-point soma"),
        pytest.param(CELL.replace("3 3 100", "3 5 100").replace("4 3", "4 6"), id="codes for forks and ends"),
        pytest.param(CELL.replace("6 2 100", "6 42 100"), id="code for the axon's start"),
        pytest.param(CELL + "9 7 0 0 0 1 1\n10 7 9 0 0 1 9\n", id="glia"),
        pytest.param(CELL + "9 0 0 0 0 1 1\n10 0 9 0 0 1 9\n", id="a tree of no type"),
        pytest.param(CELL.replace("7 2 100", "7 7 100").replace("5 3 60", "5 0 60"), id="other codes on the way"),
        pytest.param(CELL + "9 2 100 75 0 0.5 7\n", id="a twig without length"),
        pytest.param(CELL.replace("4 3 130", "4 4 130"), id="apical"),
        pytest.param(CELL.replace("5 -1", "5 6").replace("0.5 1", "0.5 7").replace("0.5 6", "0.5 -1"), id="rerooted"),
        pytest.param(CELL.replace("0.5 7", "0.5 9") + "9 2 100 75 0 0.5 7\n", id="a repeated point"),
    ],
)
def test_other_ways_to_write_a_cell_give_the_same_measures(measure, text):
    pd.testing.assert_series_equal(measure(text), measure(CELL))


def test_asc_and_h5_files_give_the_measures_of_the_swc_file(measure, tmp_path):
    swc, asc = measure(CELL), measure(ASC, "cell.ASC", "cp1252")
    morphio.Morphology(ASC, "asc").as_mutable().write(str(tmp_path / "cell.h5"))

    pd.testing.assert_series_equal(asc.filter(regex="axon|dend"), swc.filter(regex="axon|dend"))
    assert asc.filter(like="soma").tolist() == pytest.approx([48, 28, np.sqrt(4 * 48 / np.pi) / 10])
    np.testing.assert_allclose(morphometrics(tmp_path / "cell.h5").iloc[0], asc)


def test_an_axon_that_grows_from_a_dendrite_is_an_axon(measure):
    cell = measure("\n".join([*LINES[:5], "6 2 100 265 30 1 3", "7 2 100 265 70 1 6"]))

    assert cell[["axon_length", "axon_max_path_length", "axon_n_tips"]].tolist() == [70, 70, 1]
    assert cell[["dend_length", "dend_n_tips", "dend_n_branch_points"]].tolist() == [160, 2, 1]


def test_a_dendrite_does_not_fork_where_the_axon_leaves_it(measure):
    halved = CELL.replace("295 0 1 3", "295 0 1 9").replace("0.5 1", "0.5 9") + "9 3 80 280 0 1 3\n"

    pd.testing.assert_series_equal(measure(halved).filter(like="dend"), measure(CELL).filter(like="dend"))


def test_a_dendrite_that_turns_into_the_axon_has_no_tip_there(measure):
    cell = measure(CELL.replace("0.5 1", "0.5 5"))

    assert cell[["dend_n_tips", "dend_n_branch_points", "axon_n_tips"]].tolist() == [1, 1, 1]


def test_two_forks_at_one_place_are_a_fork_into_three(measure):
    in_three = measure(CELL + "9 3 100 265 20 1 3\n")
    in_two_steps = measure(CELL.replace("295 0 1 3", "295 0 1 10") + "9 3 100 265 20 1 10\n10 3 100 265 0 1 3\n")

    assert in_three[["dend_n_branch_points", "dend_n_tips", "dend_max_branch_order"]].tolist() == [1, 3, 1]
    pd.testing.assert_series_equal(in_two_steps, in_three)


def test_a_single_child_continues_its_branch_in_asc_and_h5_files(measure, tmp_path):
    whole = ASC.replace("(130 305 0 2)", "(110 290 0 2) (130 305 0 2) (130 305 9 2)")
    nested = ASC.replace("(130 305 0 2)", "(110 290 0 2) ((130 305 0 2) ((130 305 9 2)))")
    cell = morphio.Morphology(nested, "asc").as_mutable()
    cell.section(2).type = morphio.SectionType.apical_dendrite
    cell.section(3).type = morphio.SectionType.custom5
    cell.write(str(tmp_path / "cell.h5"))
    assert [len(section.children) for section in morphio.Morphology(tmp_path / "cell.h5").iter()].count(1) == 2

    expected = measure(whole, "whole.asc")
    pd.testing.assert_series_equal(measure(nested, "nested.asc"), expected)
    np.testing.assert_allclose(morphometrics(tmp_path / "cell.h5").iloc[0], expected)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_tree_of_mixed_types_has_the_branches_found_by_walking_its_points(measure, seed):
    rng = np.random.default_rng(seed)
    xyz = rng.normal(0, 30, (40, 3)).round(2)
    parent = {point: int(rng.integers(max(point - 4, 0), point)) for point in range(1, 40)}
    types = np.r_[3, rng.choice([2, 3, 4], 39, p=[0.2, 0.4, 0.4])]
    rows = (f"{n + 2} {types[n]} {x} {y} {z} 1 {parent.get(n, -1) + 2}" for n, (x, y, z) in enumerate(xyz))
    below = {point: [n for n in parent if parent[n] == point and types[n] != 2] for point in range(40)}

    def walk(point):
        """The lengths of the branch that leads through the point, and of all beyond it."""
        step = np.linalg.norm(xyz[point] - xyz[parent.get(point, point)])
        beyond = [length for child in below[point] for length in walk(child)]
        return [step + beyond[0], *beyond[1:]] if len(below[point]) == 1 else [step, *beyond]

    stems = [0, *(n for n in parent if types[n] != 2 and types[parent[n]] == 2)]
    lengths = [length for stem in stems for length in walk(stem) if length]
    forks = [below[point] for point in range(40) if types[point] != 2 and len(below[point]) > 1]
    sizes = [[len(walk(child)) for child in fork] for fork in forks if len(fork) == 2]
    expected = {
        "dend_branch_length": np.mean(lengths),
        "dend_branch_length_sd": np.std(lengths),
        "dend_n_branch_points": len(forks),
        "dend_n_tips": sum(types[n] != 2 and n not in parent.values() for n in parent),
        "dend_asymmetry": np.mean([abs(left - right) / (left + right) for left, right in sizes]),
    }

    cell = measure("\n".join(["1 1 0 0 0 1 -1", *rows]))

    assert cell[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


def test_a_tapered_segment_has_the_area_of_a_frustum(measure):
    cone = measure("1 1 0 0 0 5 -1\n2 3 0 5 0 3 1\n3 3 0 9 0 0 2\n")

    assert cone[["dend_surface_area", "dend_diameter"]].tolist() == pytest.approx([np.pi * 3 * 5, 3])


def test_a_radius_of_minus_one_leaves_only_the_calibers_missing(measure):
    cell = measure(CELL.replace("0 5 -1", "0 -1 -1").replace("0.5 7", "-1 7"))

    lost = ["axon_diameter", "axon_surface_area", "soma_area", "soma_perimeter", "soma_compactness"]
    pd.testing.assert_series_equal(cell, measure(CELL).mask(cell.index.isin(lost)))


def chain(*points):
    return [(*point, parent or -1) for parent, point in enumerate(points)]


def square(half, z, pen):
    return [(x * half, y * half, z, pen) for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1)]]


CIRCLE = (16 * np.pi, 8 * np.pi)
# Rows of x, y, z, radius and parent; and the outline's area and perimeter.
SOMAS = {
    "one point twice": (chain((0, 0, 0, 4), (0, 0, 0, 4)), CIRCLE),
    "three points, rounded": ([(0, 0, 0, 4, -1), (0, 4.01, 0, 4, 1), (0, -3.99, 0, 4, 1)], CIRCLE),
    "three points along x": ([(0, 0, 0, 4, -1), (4, 0, 0, 4, 1), (-4, 0, 0, 4, 1)], CIRCLE),
    "three points beyond the radius": ([(0, 0, 0, 4, -1), (0, 9, 0, 4, 1), (0, -9, 0, 4, 1)], (144, 52)),
    "three points in a row": (chain((0, -4, 0, 4), (0, 0, 0, 4), (0, 4, 0, 4)), (64, 32)),
    "triangle": ([(0, 0, 0, 0.3, -1), (12, 0, 0, 0.3, 1), (0, 9, 0, 0.3, 1)], (54, 36)),
    "oblique cylinder": (chain((0, 0, 0, 4), (9, 12, 0, 4)), (120, 46)),
    "upright cylinder": (chain((0, 0, 0, 4), (0, 0, 9, 4)), CIRCLE),
    "leaning cylinder": (chain((0, 0, 0, 4), (6, 0, 8, 4)), (48 + 0.8 * 16 * np.pi, 12 + 22.69)),
    "two cones": (chain((0, 0, 0, 0), (4, 0, 0, 3), (4, 0, 0, 3), (8, 0, 0, 0)), (24, 20)),
    "bent cylinders": (
        chain((0, 0, 0, 4), (10, 0, 0, 4), (10, 10, 0, 4)),
        (14**2 - 4 * 4 / 2 - 6 * 6 / 2, 36 + np.hypot(4, 4) + np.hypot(6, 6)),
    ),
    "contour with a thick pen": (chain(*square(5, 0, 1)), (100, 40)),
    "contour with no radii": (chain(*square(5, 0, -1)), (100, 40)),
    "stacked contours": (chain(*square(2, -9, 0.2), *square(5, 0, 0.2), *square(3, 9, 0.2)), (100, 40)),
    "cylinder with no radii": (chain((0, 0, 0, -1), (0, 9, 0, -1)), (np.nan, np.nan)),
}


def with_soma(rows):
    soma = "".join(f"{n} 1 {x} {y} {z} {radius} {up}\n" for n, (x, y, z, radius, up) in enumerate(rows, start=1))
    return soma + "98 3 0 20 0 1 1\n99 3 0 60 0 1 98\n"


@pytest.mark.parametrize("form", SOMAS)
def test_each_form_of_soma_has_its_outline(measure, form):
    rows, expected = SOMAS[form]

    found = measure(with_soma(rows))[["soma_area", "soma_perimeter"]]

    np.testing.assert_allclose(found, expected, rtol=0.002)


def test_closing_a_contour_does_not_move_its_center(measure):
    corners = square(5, 0, 0.1)

    assert measure(with_soma(chain(*corners, corners[0])))["dend_max_distance"] == pytest.approx(60)


def test_an_asc_soma_is_a_contour_however_thick_the_pen_unless_it_is_a_line(measure):
    cylinder = re.sub(r"\(96 197.*", "(100 195 0 8) (100 205 0 8))", ASC)

    assert measure(ASC.replace("0.2", "9"), "pen.asc")["soma_area"] == pytest.approx(48)
    assert measure(cylinder, "cylinder.asc")["soma_area"] == pytest.approx(80)


@pytest.mark.parametrize(
    ("part", "lines"),
    [("axon", LINES[:5]), ("dendrite", LINES[:1] + LINES[5:]), ("soma", ["1 3 100 200 0 5 -1", *LINES[1:]])],
)
def test_a_part_that_a_cell_lacks_is_missing(measure, part, lines):
    cell = measure("\n".join(lines))

    parts = assign_parts(cell.index)
    assert cell.index.equals(measure(CELL).index)
    assert cell.groupby(parts).count().eq(0).to_dict() == {name: name == part for name in ("axon", "dendrite", "soma")}


def test_one_error_names_each_file_and_its_fault(tmp_path):
    files = {
        "empty.swc": ("# nothing\n", "no points"),
        "cut.swc": (CELL[:-9], "not 7 numbers"),
        "nan.swc": (CELL.replace("295", "nan"), "point 5 .* not a finite number"),
        "twice.swc": (CELL + LINES[3], "the id 4"),
        "orphan.swc": (CELL.replace("0.5 7", "0.5 77"), "point 8 has the parent 77"),
        "loop.swc": (CELL.replace("0.5 1", "0.5 8"), "own ancestors"),
        "pair.swc": (CELL + "9 1 0 0 0 5 -1", "2 somas"),
        "untyped.swc": (re.sub(r"(?m)^(\d) [23]", r"\1 0", CELL), "type 2, 3 or 4"),
        "unspecified.swc": (CELL + "9 6 0 0 0 1 1\n10 6 9 0 0 1 9\n", "type 6, an unspecified neurite"),
        "glia.swc": (CELL + "9 7 0 0 0 1 3\n10 7 9 0 0 1 9\n", "type 7, a glial process"),
        "stack.asc": (ASC + ASC.splitlines()[1], "soma is already defined"),
        "commas.asc": (ASC.replace("0.2", "0,2"), "but got ,"),
        "cut.asc": (ASC[:-20], "line 5 Error converting"),
        "text.h5": (CELL, "Could not open"),
        "notes.txt": (CELL, "ends in none of"),
    }
    for name, (text, _) in {**files, "good.swc": (CELL, "")}.items():
        (tmp_path / name).write_text(text, encoding="utf-8")

    with pytest.raises(FileError, match="16 of 17 files") as caught:
        morphometrics([tmp_path, tmp_path / "notes.txt", tmp_path / "gone.asc"])

    faults = dict(line.strip().split(": ", 1) for line in str(caught.value).splitlines()[1:])
    assert "No such file" in faults.pop("gone.asc")
    assert faults.keys() == files.keys()
    assert [fault for name, fault in faults.items() if not re.search(files[name][1], fault)] == []


def test_paths_that_name_no_cell_or_one_twice_are_refused(tmp_path):
    (tmp_path / "._hidden.swc").touch()

    with pytest.raises(FileError, match="holds no SWC"):
        morphometrics(tmp_path)
    with pytest.raises(FileError, match=r"more than one file is called a\.swc"):
        morphometrics([tmp_path / "x" / "a.swc", tmp_path / "y" / "a.swc"])


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "ssmbc.neurons._tracing.cell", raising=False)
    monkeypatch.setitem(sys.modules, "morphio", None)

    with pytest.raises(ImportError, match="pip install neurom"):
        morphometrics("cells")


def test_workers_keep_the_order_of_the_files(tmp_path):
    files = [tmp_path / f"{length}.swc" for length in (30, 10, 50, 20, 40)]
    for file in files:
        file.write_text(as_swc([(0, 0, 0), (file.stem, 0, 0)], [1, 2]))

    with joblib.parallel_config(backend="threading"):
        table = morphometrics(files, n_jobs=2)

    assert list(table["axon_length"].items()) == [(file.name, int(file.stem)) for file in files]


def test_real_cells_have_their_authors_tips_and_lengths(real_files, data_dir):
    theirs = pd.read_csv(data_dir / "neurons" / "layer4_swc.csv", index_col="name")

    ours = morphometrics(real_files).loc[theirs.index]

    np.testing.assert_array_equal(ours["axon_n_tips"] + ours["dend_n_tips"], theirs["tips"])
    np.testing.assert_allclose(ours["axon_length"] + ours["dend_length"], theirs["total_length"], rtol=0.005)


def test_a_real_cell_has_neuroms_own_features(real_files):
    file = min(real_files.glob("MC*"))
    cell = neurom.load_morphology(file, process_subtrees=True)
    features = {
        "length": ("total_length", np.sum),
        "surface_area": ("total_area", np.sum),
        "local_angle": ("local_bifurcation_angles", lambda angles: np.degrees(np.mean(angles))),
        "asymmetry": ("partition_asymmetry", np.mean),
        "n_branch_points": ("number_of_forking_points", np.sum),
        "terminal_length": ("section_term_lengths", np.mean),
        "extent_y": ("total_height", np.sum),
        "max_distance": ("max_radial_distance", np.max),
    }

    ours = morphometrics(file).iloc[0]

    theirs = [summary(neurom.get(name, cell, neurite_type=neurom.AXON)) for name, summary in features.values()]
    np.testing.assert_allclose(ours[[f"axon_{name}" for name in features]], theirs, rtol=1e-4)
