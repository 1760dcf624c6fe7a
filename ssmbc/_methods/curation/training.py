"""The labels that an estimator is given, so that a refit keeps what the user has decided.

Each part of a known class is a class of its own to the estimator, so one that has a single center for each can keep a
merge too. A part that rests on a decision gets pseudo-labels, at the other parts' rate of labels: at any other, the
test of a new class would see a gap on one side. For the same reason, a parent's label reaches the default model as a
label set, which that test does not see."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ssmbc._data import Design, Labels, ModelData
from ssmbc._data.hierarchy import Hierarchy
from ssmbc._data.levels import recode
from ssmbc._describe.directions import MOST_FEATURES, as_points, telling_features
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.names import ClassNames
from ssmbc._methods.curation.state import Curation, Part, PartRows, distinct_names
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints

FEWEST_LABELS = 10  # of a part, its pseudo-labels included: with fewer, it can lose most of its rows in a refit
DECISION_VOTES = 2  # the labels that a decision is worth: with more, later labels take longer to undo a wrong one


class Earlier(NamedTuple):
    """The fit that a further one builds on. It lists no part that was split, and ``rows`` are the further fit's."""

    names: ClassNames
    parts: list[Part]
    rows: PartRows
    profile: ClassProfile | None = None  # if there is a part
    # The parts that have just taken their rows' label. Only this fit holds them, or their errors would stay for good.
    adopted: Sequence[int] = ()

    @classmethod
    def of(cls, curation: Curation, rows: PartRows, profile: ClassProfile) -> "Earlier":
        """That of a curated fit."""
        kept = np.flatnonzero(curation.class_of_part >= 0)
        rows = PartRows(np.searchsorted(kept, rows.part), rows.posterior[:, kept])
        return cls(curation.names, [curation.parts[at] for at in kept], rows, profile)

    @classmethod
    def none(cls, hierarchy: Hierarchy, n_rows: int) -> "Earlier":
        """What a first fit builds on."""
        return cls(ClassNames([], hierarchy=hierarchy), [], PartRows(np.full(n_rows, -1), np.empty((n_rows, 0))))


def training_data(
    data: ModelData, earlier: Earlier, untyped: Sequence[Part], estimator: Any
) -> tuple[ModelData, list[Part]]:
    """``data`` with labels for the ``estimator`` in place of the user's, and the part that each of their classes is.

    A parent's label is none to the estimator, unless one of the ``untyped`` parts is to hold that parent's rows."""
    given, tree = data.labels, earlier.names.hierarchy
    kept = [at for at, part in enumerate(earlier.parts) if part.name in earlier.names.known]
    taken = [*(earlier.parts[at].name for at in kept), *tree.parents]
    fresh = [Part(name, tree.parent_of.get(name)) for name in given.classes if name not in taken]
    parts = [*(earlier.parts[at] for at in kept), *fresh, *untyped]
    allowed = allowed_parts(given.classes, parts, tree)

    # A class's label goes to the likeliest of its parts, and so does that of an untyped part's parent.
    names = [*(part.name for part in parts[: len(parts) - len(untyped)]), *(part.parent for part in untyped)]
    chances = np.pad(earlier.rows.posterior[:, kept], [(0, 0), (0, len(parts) - len(kept))])
    real = np.full(len(data.X), -1)
    for label, name in enumerate(given.classes):
        rows, own = np.flatnonzero(given.codes == label), np.flatnonzero([each == name for each in names])
        if len(own):
            real[rows] = own[chances[np.ix_(rows, own)].argmax(axis=1)]

    codes, label_sets = real.copy(), np.vstack([allowed, np.zeros(len(parts), dtype=bool)])[given.codes]
    to_hold = [at for at in kept if earlier.parts[at].is_decided or at in earlier.adopted]
    is_sampled = np.isin(earlier.rows.part, [at for at in kept if at not in to_hold] or kept)
    label_rate = np.sum(is_sampled & (real >= 0)) / max(is_sampled.sum(), 1)
    for code, at in enumerate(kept):
        members = np.flatnonzero(earlier.rows.part == at)
        is_free = ((real < 0) & (~given.is_labeled | label_sets[:, code]))[members]
        if at in to_hold and is_free.any():
            held = members[_find_undisputed(data.X[members], real[members], code, is_free, earlier, data.design)]
            n_lacking = max(round(label_rate * len(held)), FEWEST_LABELS) - int(np.sum(real == code))
            for rows in (held[given.is_labeled[held]], held[~given.is_labeled[held]]):  # a parent's label is half right
                codes[rows[evenly(len(rows), max(n_lacking, 0))]] = code
                n_lacking -= len(rows)

    shares = spread_shares(given, allowed)
    used = np.flatnonzero(np.isin(np.arange(len(parts)), codes) | (False if shares is None else shares.any(axis=0)))
    codes, parts = recode(codes, range(len(parts)), used.tolist()), [parts[at] for at in used]
    labels = Labels(codes, distinct_names(parts), given.unlabeled_counts, None if shares is None else shares[:, used])
    label_sets = label_sets[:, used] & (codes < 0)[:, None]
    has_sets = label_sets.any() and has_fit_parameter(estimator, "label_sets")
    return replace(data, labels=labels, label_sets=label_sets if has_sets else None), parts


def spread_shares(given: Labels, allowed: Bools) -> Floats | None:
    """Any uncertain labels, with the share of each name spread evenly over the columns that it allows."""
    if given.probabilities is None:
        return None
    return given.probabilities @ (allowed / np.maximum(allowed.sum(axis=1, keepdims=True), 1))


def allowed_parts(
    labels: Sequence[Hashable], parts: Sequence[Part], tree: Hierarchy, new: Sequence[Hashable] = ()
) -> Bools:
    """Labels × parts: whether the label names the part's class, or a parent that the part lies under.

    A part whose name is among the ``new`` may also lie further down than is known of it."""
    names, parents = [part.name for part in parts], [part.parent for part in parts]
    allowed = tree.covers(labels, names) | tree.covers(labels, parents)
    for code, label in enumerate(labels):
        if label in tree.parents:
            allowed[code] |= np.array(
                [part.name in new and part.parent in [None, *tree.lineage(label)] for part in parts], bool
            )
    return allowed


def with_more_classes(estimator: Any, n_added: int = 0, fewest: int = 1) -> Any:
    """A copy of the estimator, in which any number of classes has grown by ``n_added``, and to ``fewest``."""
    options: dict[str, Any] = {}
    for name in ("n_classes", "n_clusters"):
        asked = estimator.get_params(deep=False).get(name)
        if isinstance(asked, Integral):
            options[name] = max(int(asked) + n_added, fewest)
        elif isinstance(asked, Iterable) and not isinstance(asked, str):
            options[name] = sorted({max(count + n_added, fewest) for count in asked})
    return clone(estimator).set_params(**options)


def _find_undisputed(X: Floats, codes: Ints, own: int, is_free: Bools, earlier: Earlier, design: Design) -> Ints:
    """Those of a part's free rows that its decision still holds for, in an order that owes nothing to the table's.

    Labels of other parts dispute the decision. It keeps the share of the rows that it has of the votes, and those are
    the ones that lie farthest toward its own labels and from the others."""
    assert earlier.profile is not None
    features = telling_features(earlier.profile, MOST_FEATURES)
    points = as_points(X, np.zeros_like(codes), earlier.profile, features, design.is_categorical).values
    free, is_own, is_rival = np.flatnonzero(is_free), codes == own, (codes >= 0) & (codes != own)
    if is_rival.any():
        margin = _distance_to(points[is_rival], points[free]) - _distance_to(points[is_own], points[free])
        lost = is_rival.sum() / (DECISION_VOTES + is_own.sum() + is_rival.sum())
        free = free[margin >= np.quantile(margin, lost)]
    return free[np.argsort(points[free].sum(axis=1), kind="stable")]


def _distance_to(labeled: Floats, points: Floats) -> Floats:
    """From each point to the nearest labeled one, or 0 if there is none."""
    if not len(labeled):
        return np.zeros(len(points))
    return np.linalg.norm(points - labeled[nearest(points, labeled, 1)[:, 0]], axis=1)
