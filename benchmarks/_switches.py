"""The changes that ablation.py tries. Each is made to a module's source as it is imported, and never on disk."""

import ast
import importlib.machinery
import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import NamedTuple

import numpy as np

PACKAGE = Path(importlib.util.find_spec("ssmbc").origin).parent
# Where the numbers are that steer a default fit, and those among them that are codes, sizes of buffers or identities.
TUNED_IN = (
    "_numerics",
    "_discovery",
    "_classify",
    "_adjust",
    "_methods/mixture",
    "_data/units.py",
    "_data/numeric",
    "_data/counts",
)
NOT_TUNED = re.compile(r"NEW|GOLDEN|CACHE_LINE|BLOCK_ROWS|.*_CELLS|.*_ERROR|_.*")

# Each stage's function or method, and what stands in its place when it is off.
STAGES = {
    # Preparing
    "copies": ("_data.units:_find_copies", "lambda *_: []"),
    "wild values": ("_data.numeric.columns:WILD_GAP", "1e9"),
    "monotone copies": ("_data.numeric.relations:_find_curves", "lambda *given: (given[-1][:0], given[-1][:0])"),
    "linear combinations": ("_data.numeric.relations:MOST_COLUMNS", "0"),
    "rounding covariance": ("_numerics.embedding:rounding_variances", "lambda z: np.zeros(z.shape[1])"),
    "axes of reads": ("_data.counts.axes:Axes.learn", "lambda *_: None"),
    "spread of a row": (
        "_data.counts.axes:Axes._project",
        "lambda *given, own=Axes._project: (own(*given)[0], *np.ones((2, len(given[1]))))",
    ),
    "depth as a cause of labels": ("_data.counts.axes:_measure_ratios", "lambda X, _: np.ones(len(X))"),
    "gates on genes": ("_data.counts.axes:MARKERS", "1"),
    "turning spare axes": ("_data.counts.axes:Axes.turn_to", "lambda axes, _: axes"),
    # Adjusting
    "undeclared batch": ("_adjust.adjust:_may_hide_batch", "lambda _: False"),
    "registration": ("_adjust.registration:register", "lambda *_: 0"),
    "unlabeled landmarks": ("_adjust.round_groups:add_distant_clusters", "lambda _, means, __: means"),
    "batch in place": ("_adjust.adjust:_is_batch_in_place", "lambda *_: False"),
    "stretched batch": ("_adjust.shift:_keep_their_distance", "lambda *_: True"),
    "a batch's own mix": ("_adjust.mix:ROUNDS", "0"),
    # The mixture
    "second start": ("_methods.mixture.variants:Adaptive.starts", "Thesis.starts"),
    "parents": ("_methods.mixture.model.parents:choose_parents", "lambda data, transformation, *_: transformation"),
    "rival transformation": ("_methods.mixture.model.adapt:CLEAR_GAIN", "0"),
    "heavy tails": ("_methods.mixture.model.adapt:choose_tails", "lambda _: np.inf"),
    "change of owner": ("_methods.mixture.model.adapt:choose_owners", "lambda fit: fit.mixture.owner.copy()"),
    "splits": ("_methods.mixture.search.rounds:_split", "lambda *_: []"),
    "near splits": ("_methods.mixture.search.rounds:NEAR", "0"),
    "merges": ("_methods.mixture.search.rounds:_merge", "lambda *_: None"),
    "start of two components": ("_methods.mixture.variants:Adaptive.starts", "Diagonal.starts"),
    "starts for a forced count": ("_methods.mixture.variants:Adaptive._meet_count", "lambda _, *given: given"),
    "confirming rows": ("_methods.mixture.classes:confirm_rows", "lambda _, classes: classes"),
    "firm edges": ("_methods.mixture.classes:has_firm_edges", "lambda *_: False"),
    # Discovery
    "normal regions": ("_discovery.regions:_normal_regions", "lambda _, classes: _piece_regions(classes)"),
    "walks": ("_discovery.regions:_walk_regions", "lambda walk: _piece_regions(np.zeros(walk.shape[0]))"),
    "marked regions": ("_discovery.regions:_marked_regions", "lambda z: Regions(z.T[:0], z[:0, 0])"),
    "muting thin axes": ("_numerics.discriminant:_kept_share", "np.ones_like"),
    "redrawn edge": ("_discovery.edge:redraw", "lambda *given: given[-1]"),
    "slice test": ("_discovery.weighing:Known._is_slice", "lambda *_: False"),
    "support of the features": ("_discovery.weighing:Known.support", "lambda *_: 0.0"),
    "firmest part": ("_discovery.scan:_firmest_part", "lambda known, regions, rows: rows & False"),
    "claims of few labels": ("_discovery.claims:find_claim", "lambda *_: (0.0, -1)"),
    "trend in the labels": ("_discovery.picking:Picking.trend", "lambda *_: 0.0"),
    "own label rates": ("_discovery.labeling:_has_own_rate", "lambda counts, _: np.zeros(len(counts), bool)"),
    "quota of labels": ("_discovery.labeling:_is_quota", "lambda *_: False"),
    "clumps of labels": ("_discovery.picking:Picking.clumping", "lambda *_: (0.0, 1.0)"),
    "islands": ("_discovery.rule:_weigh_islands", "lambda *_: []"),
    "parting new classes": ("_discovery.rule:_regroup", "lambda known, found, _: found"),
    "touching classes": ("_discovery.touching:chance_of_blob", "lambda *_: 1.0"),
    "dip of items": ("_discovery.population:Population.chance_of_dip", "lambda *_: 1.0"),
    "shoulder": ("_numerics.separation:chance_of_shoulder", "lambda *_: 1.0"),
    "valley in a column": ("_discovery.dividing:_test_column", "lambda *_: 1.0"),
    "drawing unseen values": ("_discovery.measurement:draw_unseen", "lambda z, *_: z"),
    "joining linked classes": ("_discovery.clusters:_join_linked", "lambda _, found, __: found"),
    "sharpening": ("_discovery.touching:sharpen", "lambda embedding: embedding.first(AXES)"),
    "normal scores": ("_discovery.touching:_normal_scores", "lambda z: z"),
    # Classifying
    "naming a found class": ("_methods.mixture.discovering:SELDOM", "0"),
    "gaps that follow labels": ("_methods.mixture.model.em:UNEVEN_GAPS", "1e9"),
    "walks from the labels": ("_classify.unlabeled:WALK_POWER", "0"),
    "lack of labels": ("_classify.unlabeled:SIZE_ERROR", "1e9"),
    "tempering": ("_classify.unlabeled:ERRORS_PER_DISCORD", "0"),
    "ensemble": ("_classify.voting:FEWEST_LABELS", "np.inf"),
    "smooth kernel": ("_classify.kernels:smooth_kernel", "lambda z, anchors, *_: np.zeros((len(z), len(anchors)))"),
    "Manhattan kernel": ("_classify.kernels:manhattan_kernel", "lambda z, at, _: np.zeros((len(z), len(at)))"),
}


class Switch(NamedTuple):
    """A new value for a name of a module: a Python expression, in which the name still has its old value."""

    title: str
    target: str  # "module:name" or "module:Class.name", without "ssmbc."
    value: str

    def install(self) -> None:
        """Call this before the package is imported. Then every module that imports the name gets the new value."""
        module, name = self.target.split(":")
        read_code = importlib.machinery.SourceFileLoader.get_code

        def get_code(loader: importlib.machinery.SourceFileLoader, fullname: str) -> CodeType | None:
            if fullname != f"ssmbc.{module}":
                return read_code(loader, fullname)
            tree = ast.parse(loader.get_source(fullname))
            place = next(at for at, node in enumerate(tree.body) if _defined_by(node) == name.partition(".")[0])
            tree.body[place + 1 : place + 1] = ast.parse(f"import numpy as np; {name}; {name} = {self.value}").body
            return compile(tree, loader.path, "exec")

        importlib.machinery.SourceFileLoader.get_code = get_code


def list_switches() -> Iterator[Switch]:
    """Each stage off, and then each tuned number at its half and its double."""
    for title, (target, value) in STAGES.items():
        yield Switch(f"without {title}", target, value)
    for target, value in list_constants():
        name = target.partition(":")[2]
        for word, factor in (("half", 0.5), ("double", 2)):
            scaled = f"np.multiply({name}, {factor})" if np.ndim(value) else f"{name} * {factor}"
            yield Switch(f"{word} {target}", target, f"int({scaled})" if isinstance(value, int) else scaled)


def list_constants() -> Iterator[tuple[str, object]]:
    """The modules' names in capitals that are given a number, or an array of numbers."""
    paths = (path for part in TUNED_IN for path in PACKAGE.glob(part if part.endswith(".py") else f"{part}/**/*.py"))
    for path in sorted(paths):
        module = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            name = _defined_by(node)
            if isinstance(node, ast.Assign) and name.isupper() and not NOT_TUNED.fullmatch(name):
                try:
                    value = eval(ast.unparse(node.value), {"np": np})
                except NameError:  # it follows from another constant
                    continue
                if np.issubdtype(np.asarray(value).dtype, np.number):
                    yield f"{module}:{name}", value


def _defined_by(node: ast.stmt) -> str:
    return getattr(node.targets[0], "id", "") if isinstance(node, ast.Assign) else getattr(node, "name", "")
