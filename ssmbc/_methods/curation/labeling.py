"""Further labels, in the terms of an earlier fit: under its present names, and as names for its new classes."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from ssmbc._data import Labels
from ssmbc._data.levels import read_levels, recode, respell
from ssmbc._methods.common.names import ClassNames, Decision
from ssmbc._methods.curation.state import Part
from ssmbc._methods.curation.training import Earlier, allowed_parts
from ssmbc._typing import Bools, Ints

EDGE = 0.25  # of a new class's rows, the least sure: their labels are often right, and yet not the class's
THINNEST = 0.5  # of the rate at which a class's own rows got the label: with less, a few strays name a new class


def list_names_in_use(names: ClassNames) -> list[Hashable]:
    """Every name that a label may have without being a further class."""
    return list(dict.fromkeys([*names.all, *names.hierarchy.names, *names.aliases]))


def add_labels(given: Labels, further: Labels, names: ClassNames) -> tuple[Labels, Bools]:
    """The labels together, and which rows' are new. A further label replaces the row's earlier one."""
    further = further.renamed(list(map(names.present, further.classes)))
    classes = list(dict.fromkeys([*given.classes, *further.classes]))
    codes = np.where(further.codes >= 0, recode(further.codes, further.classes, classes), given.codes)
    shares = given.probabilities
    if shares is not None:
        shares = np.pad(shares, [(0, 0), (0, len(classes) - len(given.classes))]) * (codes < 0)[:, None]
    return Labels(codes, classes, given.unlabeled_counts, shares), codes != given.codes


def translate_labels(written: Labels, earlier: Earlier) -> Labels:
    """The labels of a table that was read again, which may still have the names from before the decisions.

    If a former name is in use again for another class, each of its rows gets the likelier of the two."""
    names = earlier.names
    written = written.renamed(respell(written.classes, list_names_in_use(names)))
    labels = written.renamed(list(map(names.present, written.classes)))
    for code, name in enumerate(written.classes):
        successor = names.aliases.get(name, name)
        if successor != name and name in names.all:
            chances = earlier.rows.posterior @ allowed_parts([name, successor], earlier.parts, names.hierarchy).T
            moved = np.where((written.codes == code) & (chances[:, 1] >= chances[:, 0]), 0, -1)
            labels, _ = add_labels(labels, Labels(moved, [successor], {}), names)
    return labels


def adopt_labels(earlier: Earlier, labels: Labels, is_new: Bools) -> Earlier:
    """The earlier fit, with each new class under the label that its rows have now been given, if they have.

    A part of a merged class does the same, but only with a label that names a further class."""
    names, parts = earlier.names, list(earlier.parts)
    leaves = [name for name in labels.classes if name not in names.hierarchy.parents]
    codes = np.where(is_new, recode(labels.codes, labels.classes, leaves), -1)
    decisions, aliases = list(names.decisions), dict(names.aliases)
    for at, part in enumerate(earlier.parts):
        present = [each.name for each in parts]
        if part.name in names.new:
            label = part.name if part.name in leaves else _find_label(earlier, at, codes, leaves)
            if label is not None:
                decisions.append(
                    Decision([label, part.name] if label in present and label != part.name else [part.name], [label])
                )
                aliases[part.name] = label
                parts[at] = Part(label, part.parent)
        elif part.is_decided and present.count(part.name) > 1:
            label = _find_label(earlier, at, codes, leaves)
            if label is not None and label not in names.known:
                decisions.append(Decision([part.name], [part.name, label]))
                parts[at] = Part(label, part.parent)

    known = list(dict.fromkeys([*names.known, *leaves]))
    if _in_order(names.known) == names.known:
        known = _in_order(known)
    new = [name for name in names.new if name not in aliases]
    names = replace(names, known=known, new=new, decisions=tuple(decisions), aliases=aliases)
    adopted = [at for at, part in enumerate(parts) if part is not earlier.parts[at]]
    return earlier._replace(names=names, parts=parts, adopted=adopted)


def _in_order(names: list[Hashable]) -> list[Hashable]:
    return read_levels(pd.Series(names, dtype=object))[1]


def _find_label(earlier: Earlier, part: int, codes: Ints, classes: list[Hashable]) -> Hashable | None:
    """The label that most of a part's labeled rows have, or None. Those at its edge count only if there are no others.

    That of a known class needs two rows off the edge, and must not be far rarer than in that class, whose strays
    they would then be."""
    members = np.flatnonzero(earlier.rows.part == part)
    if (codes[members] < 0).all():
        return None
    sure = earlier.rows.posterior[members, part].round(3)
    inner = codes[members[sure >= np.quantile(sure, EDGE)]]
    votes = inner if (inner >= 0).any() else codes[members]
    counts = np.bincount(votes[votes >= 0])
    code = counts.argmax()
    if 2 * counts[code] <= counts.sum():
        return None
    in_class = np.array([each.name == classes[code] for each in earlier.parts])[earlier.rows.part]
    if not in_class.any():
        return classes[code]
    is_thick = np.mean(inner == code) >= THINNEST * np.mean(codes[in_class] == code)
    return classes[code] if np.sum(inner == code) > 1 and is_thick else None
