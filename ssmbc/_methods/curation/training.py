"""The labels that an estimator is given, so that a refit keeps what the user has decided.

Each part of a known class is a class of its own to the estimator, so one that has a single center for each can keep a
merge too. A part that rests on a decision gets pseudo-labels on a sample of its rows, until it has labels enough."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ssmbc._data import Labels, ModelData
from ssmbc._data.hierarchy import Hierarchy
from ssmbc._data.levels import recode
from ssmbc._describe.directions import MOST_FEATURES, as_points, telling_features
from ssmbc._describe.profile import ClassProfile
from ssmbc._methods.common.names import ClassNames
from ssmbc._methods.curation.state import Curation, Part, PartRows, distinct_names
from ssmbc._numerics.neighbors import nearest
from ssmbc._numerics.sampling import evenly
from ssmbc._typing import Bools, Floats, Ints

HELD_SHARE = 0.5  # of a part's rows, with a pseudo-label: with fewer, its edge drifts from one refit to the next
DECISION_LABELS = 2  # that a decision is worth: with more, labels take longer to undo a wrong one
POWER = 1


class Earlier(NamedTuple):
    """The fit that a further one builds on. It lists no part that was split, and ``rows`` are the further fit's."""

    names: ClassNames
    parts: list[Part]
    rows: PartRows
    profile: ClassProfile | None = None  # if there is a part
    n_added: int = 0  # the parts beyond the number of its estimator's classes
    adopted: Sequence[int] = ()  # the parts that have just taken their rows' label, and are held for this fit alone

    @classmethod
    def of(cls, curation: Curation, rows: PartRows, profile: ClassProfile) -> "Earlier":
        """That of a curated fit."""
        kept = np.flatnonzero(curation.class_of_part >= 0)
        n_added = sum(split.model.n_classes - len(split.sources) for split in curation.splits)
        rows = PartRows(np.searchsorted(kept, rows.part), rows.posterior[:, kept])
        return cls(curation.names, [curation.parts[at] for at in kept], rows, profile, n_added)

    @classmethod
    def none(cls, hierarchy: Hierarchy, n_rows: int) -> "Earlier":
        """What a first fit builds on."""
        return cls(ClassNames([], hierarchy=hierarchy), [], PartRows(np.full(n_rows, -1), np.empty((n_rows, 0))))


def training_labels(
    data: ModelData, given: Labels, earlier: Earlier, untyped: Sequence[Part]
) -> tuple[Labels, list[Part]]:
    """The labels for an estimator, and the part that each of their classes is.

    A parent's label is none to the estimator, unless one of the ``untyped`` parts is to hold that parent's rows."""
    tree = earlier.names.hierarchy
    kept = [at for at, part in enumerate(earlier.parts) if part.name in earlier.names.known]
    taken = [*(earlier.parts[at].name for at in kept), *tree.parents]
    fresh = [name for name in given.classes if name not in taken]
    parts = [*(earlier.parts[at] for at in kept), *(Part(name, tree.parent_of.get(name)) for name in fresh), *untyped]
    allowed = allowed_parts(given.classes, parts, tree)
    is_own = np.zeros_like(allowed)
    is_own[[name not in tree.parents for name in given.classes]] = True
    for at, part in enumerate(untyped, len(parts) - len(untyped)):
        is_own[given.classes.index(part.parent), at] = True

    # A label goes to the likeliest part of its class.
    codes = np.full(len(data.X), -1)
    for label in np.flatnonzero((allowed & is_own).any(axis=1)):
        rows, own = np.flatnonzero(given.codes == label), np.flatnonzero(allowed[label] & is_own[label])
        codes[rows] = (
            own[0] if len(own) == 1 else own[earlier.rows.posterior[rows][:, np.take(kept, own)].argmax(axis=1)]
        )

    real, is_free = codes.copy(), ~given.is_labeled | ((codes < 0) & (given.codes >= 0))
    may_be = np.vstack([allowed, np.ones(len(parts), dtype=bool)])[given.codes]
    for code, at in enumerate(kept):
        members = np.flatnonzero(earlier.rows.part == at)
        is_open = (is_free & may_be[:, code])[members]
        if (parts[code].is_decided or at in earlier.adopted) and is_open.any():
            codes[_choose_rows(data, earlier, members, real[members], code, is_open)] = code

    shares = None
    if given.probabilities is not None:
        shares = given.probabilities @ (allowed / np.maximum(allowed.sum(axis=1, keepdims=True), 1))
    is_used = np.isin(np.arange(len(parts)), codes) | (False if shares is None else shares.any(axis=0))
    used = np.flatnonzero(is_used)
    parts = [parts[at] for at in used]
    codes = recode(codes, range(len(is_used)), used.tolist())
    labels = Labels(codes, distinct_names(parts), given.unlabeled_counts, None if shares is None else shares[:, used])
    return labels, parts


def allowed_parts(labels: Sequence[Any], parts: Sequence[Part], tree: Hierarchy) -> Bools:
    """Labels × parts: whether the label names the part's class, or a parent that the part lies under."""
    return tree.covers(labels, [part.name for part in parts]) | tree.covers(labels, [part.parent for part in parts])


def fit_options(estimator: Any, earlier: Earlier, n_known: int) -> dict[str, Any]:
    """Any number of classes that was asked for, now that splits and labels have added theirs."""
    options: dict[str, Any] = {}
    for name in ("n_classes", "n_clusters"):
        asked = estimator.get_params(deep=False).get(name)
        if asked is None or isinstance(asked, str):
            continue
        if isinstance(asked, Iterable):
            options[name] = sorted({max(count + earlier.n_added, n_known) for count in asked})
        else:
            options[name] = max(asked + earlier.n_added, n_known)
    return options


def _choose_rows(data: ModelData, earlier: Earlier, members: Ints, codes: Ints, own: int, is_free: Bools) -> Ints:
    """The ``members`` of a part that get its pseudo-label, given their ``codes``: an even sample of the free ones.

    Labels of other parts dispute the decision. So only the share of the rows that the labels grant it is sampled, and
    those are the ones that lie farthest toward its own labels and from the others."""
    assert earlier.profile is not None
    features, one_class = telling_features(earlier.profile, MOST_FEATURES), np.zeros(len(members), dtype=np.int64)
    points = as_points(data.X[members], one_class, earlier.profile, features, data.design.is_categorical).values
    free, is_own, is_rival = np.flatnonzero(is_free), codes == own, (codes >= 0) & (codes != own)
    if is_rival.any():
        margin = _distance_to(points[is_rival], points[free]) - _distance_to(points[is_own], points[free])
        granted = (DECISION_LABELS + is_own.sum()) / (DECISION_LABELS + is_own.sum() + is_rival.sum())
        free = free[margin >= np.quantile(margin, 1 - granted**POWER)]
    free = free[np.argsort(points[free].sum(axis=1), kind="stable")]  # so that the order of the rows plays no part
    return members[free[evenly(len(free), int(np.ceil(HELD_SHARE * len(free))))]]


def _distance_to(labeled: Floats, points: Floats) -> Floats:
    """From each point to the nearest labeled one, or 0 if there is none."""
    if not len(labeled):
        return np.zeros(len(points))
    return np.linalg.norm(points - labeled[nearest(points, labeled, 1)[:, 0]], axis=1)
