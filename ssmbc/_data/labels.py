"""Read a label column: which rows are unlabeled, and which class each of the others has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssmbc._data.codes import is_nines
from ssmbc._data.levels import factorize, level_key, merge_levels, recode
from ssmbc._typing import Bools, Floats, Ints
from ssmbc.exceptions import LabelError

MAX_CLASSES = 1000
_NUMBER = re.compile(r"[-+]?\d+\.?\d*")
_MINUS_ONE = ("-1", "-1.0")
# What people and programs write for "no label", in lower case and with letters alone.
_NO_LABEL = re.compile(
    r"(un|non|not|notyet)(known|assigned|classified|classifiable|determined|labell?ed|annotated|identified|defined"
    r"|specified|categori[sz]ed|typed|available|applicable|recorded|given|set|sure)"
    r"|no(label|class|type|data|value|call)|tobe(determined|assigned|classified|labell?ed)|do(nt|not)know"
    r"|unk|unkn|unkown|undet|undef|indeterminate|missing|none|null|nil|na|nan|nat|nd|tbd"
)
# Dashes with a slash are a genotype: -/-.
_NO_LABEL_SIGNS = re.compile(r"[-‐-―−_?.\s]+|[/_?.\s]+")  # noqa: RUF001

Markers = Hashable | Iterable[Hashable]


@dataclass(frozen=True, eq=False)
class Labels:
    """What is known of each row's class.

    Attributes
    ----------
    codes : ndarray of shape (n_samples,)
        A position in ``classes``, or -1 for a row with no certain label.
    classes : list
        The known classes, as the user wrote them.
    unlabeled_counts : dict
        How many rows each marker left unlabeled: ``"missing"`` (blank text included), ``"'?'"``, ``"-1"`` and so on.
    probabilities : ndarray of shape (n_samples, n_classes), or None
        Uncertain labels. A row sums to one, or to zero if it has a certain label or none.
    """

    codes: Ints
    classes: list[Hashable]
    unlabeled_counts: dict[str, int]
    probabilities: Floats | None = None

    @property
    def is_labeled(self) -> Bools:
        """Which rows have a label, certain or not."""
        return (self.codes >= 0) | (False if self.probabilities is None else self.probabilities.any(axis=1))

    def renamed(self, names: Sequence[Hashable]) -> "Labels":
        """The labels with these names for their classes. Two that get the same one are merged."""
        classes = list(dict.fromkeys(names))
        merged = np.eye(len(classes))[[classes.index(name) for name in names]]
        probabilities = None if self.probabilities is None else self.probabilities @ merged
        return Labels(recode(self.codes, names, classes), classes, self.unlabeled_counts, probabilities)


def read_labels(column: pd.Series, unlabeled: Markers = None) -> Labels:
    """Code a label column. ``unlabeled`` replaces the default markers, which are ``"?"`` and -1."""
    codes, values = factorize(column)
    if len(values) > MAX_CLASSES:
        raise _not_classes(column, len(values), f" The limit is {MAX_CLASSES} classes.")
    codes, levels = merge_levels(codes, values)
    counts = np.bincount(codes + 1, minlength=len(levels) + 1).tolist()
    count_by_key = dict(zip(map(level_key, levels), counts[1:], strict=True))
    if unlabeled is None:
        markers = _default_markers(column.name, levels, has_missing=counts[0] > 0)
    else:
        markers = [marker for marker in as_list(unlabeled) if not pd.isna(marker) and level_key(marker)]
    marker_keys = set(map(level_key, markers))
    classes = [level for level in levels if level_key(level) not in marker_keys]

    unlabeled_counts = {"missing": counts[0]} if counts[0] else {}
    unlabeled_counts |= {repr(marker): count_by_key.get(level_key(marker), 0) for marker in markers}
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    _refuse_non_classes(column, classes, len(column) - sum(unlabeled_counts.values()), is_declared)
    if not is_declared:
        refuse_spelling_clash(
            [*classes, *markers],
            f"Column {column.name!r}",
            "Spell them alike, or, if they do differ, convert the column with astype('category').",
        )
    return Labels(recode(codes, levels, classes), classes, unlabeled_counts)


def as_list(values: Markers) -> list[Hashable]:
    """One value or several, as a list. Text is one value."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def refuse_spelling_clash(names: Sequence[Hashable], holder: str, remedy: str) -> None:
    """Raise if two names differ only in case, letter width, spacing, unseen characters or a final stop."""
    spellings = defaultdict(set)
    for key in map(level_key, names):
        spellings[_spelling(key)].add(key)
    clashes = [" and ".join(map(repr, sorted(keys))) for keys in spellings.values() if len(keys) > 1]
    if clashes:
        raise LabelError(
            f"{holder} has labels that differ only in case, spacing or the like: {'; '.join(clashes)}. {remedy}"
        )


def refuse_near_misses(names: Sequence[Hashable], in_use: Sequence[Hashable], holder: str) -> None:
    """Raise if one of the ``names`` is not in use, but clashes with one that is. Those may clash with each other."""
    by_spelling = {_spelling(level_key(name)): name for name in in_use}
    for name in names:
        if name not in in_use:
            refuse_spelling_clash(
                [name, by_spelling.get(_spelling(level_key(name)), name)], holder, "Spell them alike."
            )


def _spelling(key: str) -> str:
    letters = filter(str.isprintable, unicodedata.normalize("NFKC", key).casefold().replace(" ", ""))
    return "".join(letters).rstrip(".,;") or key


def _default_markers(name: Hashable, levels: list[Hashable], has_missing: bool) -> list[Hashable]:
    """Which of ``"?"`` and -1 the column uses. Raises where a value could be either a marker or a class."""
    questions: list[Hashable] = [level for level in levels if level == "?"]
    minus_ones = [level for level in levels if level_key(level) in _MINUS_ONE]
    others = [level for level in levels if level not in questions + minus_ones]

    numbers = np.array([float(key) if _NUMBER.fullmatch(key) else np.nan for key in map(level_key, others)])
    ambiguous = _find_ambiguous_markers(others, numbers)

    def ambiguity(values: list[Hashable], context: str, markers: list[Hashable]) -> LabelError:
        return LabelError(
            f"Column {name!r} holds {' and '.join(map(repr, values))}{context}, which may be a class or may mean "
            f"unlabeled. Pass unlabeled={markers + values!r} if it means unlabeled, or unlabeled={markers!r} if it is "
            "a class."
        )

    if minus_ones:
        value = [minus_ones[0] if isinstance(minus_ones[0], str) else -1, *ambiguous]
        if has_missing or questions:
            raise ambiguity(value, " beside missing labels", questions)
        if (numbers < 0).any():
            raise ambiguity(value, " beside other negative numbers", questions)
        if numbers.tolist() == [1]:
            raise ambiguity(value, " with 1 as its only other value", questions)
    if ambiguous:
        raise ambiguity(ambiguous, "", questions + minus_ones)
    return questions + minus_ones


def _find_ambiguous_markers(levels: list[Hashable], numbers: Floats) -> list[Hashable]:
    """The words and signs for "no label", and any code such as -999 that is far from the other ``numbers``."""
    is_code = is_nines(numbers) & (numbers != 9)
    if is_code.any():
        rest = np.nan_to_num(numbers[~is_code])
        is_code &= (np.abs(numbers) > 5 * np.abs(rest).max(initial=0)) | ((numbers < 0) & (rest >= 0).all())
    texts = [unicodedata.normalize("NFKC", level_key(level)).casefold() for level in levels]
    # A sign beside a plus is a minus, and Na+ is an ion.
    has_plus = any(set(text) == {"+"} for text in texts)
    return [
        level
        for level, text, is_far in zip(levels, texts, is_code, strict=True)
        if is_far
        or _NO_LABEL.fullmatch(re.sub(r"[^\w+]|_", "", text))
        or (_NO_LABEL_SIGNS.fullmatch(text) and not has_plus)
    ]


def _refuse_non_classes(column: pd.Series, classes: list[Hashable], n_labeled: int, is_declared: bool) -> None:
    """Raise for measurements and identifiers. A few labeled rows may well have a class each."""
    n_classes = len(classes)
    if n_classes > max(len(column) / 2, 5):
        raise _not_classes(column, n_classes, "")
    # The more the values look like measurements, the fewer may be distinct: a share of the rows, or else a few.
    most_words = max(0.9 * n_labeled, 50)
    most_whole_numbers = min(most_words, max(len(column) / 5, 20))
    most_fractions = min(max(n_labeled / 2, 4), 10)
    if not all(isinstance(name, int | float) for name in classes):
        most = most_words
    elif any(isinstance(name, float) and not name.is_integer() for name in classes):
        most = most_fractions
    else:
        most = most_whole_numbers
    if n_classes > most and not is_declared:
        raise _not_classes(column, n_classes, " If these are classes, convert the column with astype('category').")


def _not_classes(column: pd.Series, n_distinct: int, remark: str) -> LabelError:
    return LabelError(
        f"Column {column.name!r} is not a class column: it has {n_distinct} distinct values in {column.count()} rows. "
        f"Put the classes left of the ~, or nothing to cluster without labels.{remark}"
    )
