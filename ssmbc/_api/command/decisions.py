"""``--rename`` and ``--split``, and what decisions let a label stand for."""

from argparse import Namespace
from collections.abc import Hashable, Mapping
from itertools import product

from ssmbc._data.levels import level_key
from ssmbc._methods.common.results import Results
from ssmbc.exceptions import OptionError


def decide(res: Results, args: Namespace) -> Results:
    """The results after every ``--rename`` at once, and then after each ``--split``."""
    names: dict[Hashable, Hashable] = {}
    for text in args.rename:
        readings = [(_as_class(old, res), _as_class(new, res)) for old, new in _cut(text)]
        (old, new), *others = [pair for pair in readings if pair[0] in res.classes] or readings[:1]
        if others or names.setdefault(old, new) != new:
            other = f"{others[0][0]!r} too" if others else f"it to {names[old]!r} too"
            raise OptionError(f"--rename {text} is ambiguous: it renames {old!r}, and the flag may rename {other}.")
    res = res.rename(names) if names else res
    for name, n in args.split:
        res = res.split(name, n)
    return res


def list_links(
    args: Namespace, earlier: Results | None = None, children_of: Mapping[Hashable, list[Hashable]] | None = None
) -> list[tuple[Hashable, Hashable]]:
    """Each name with one that its rows may have as their class: a later name, a part of it, or its child."""
    links: list[tuple[Hashable, Hashable]] = [pair for text in args.rename for pair in _cut(text)]
    links += [(name, f"{name}_{number + 1}") for name, n in args.split for number in range(n)]
    links += [(parent, child) for parent, children in (children_of or {}).items() for child in children]
    if earlier is not None:
        names = earlier._model.names
        links += [(parent, child) for child, parent in names.hierarchy.parent_of.items()]
        links += [pair for before, after in names.decisions for pair in product(before, after)]
    return links


def _cut(text: str) -> list[tuple[str, str]]:
    """What stands before and after each ``=`` inside the text, since a name may hold one too."""
    return [(text[:at], text[at + 1 :]) for at in range(1, len(text) - 1) if text[at] == "="]


def _as_class(text: str, res: Results) -> Hashable:
    """The class that is written so, or else the text."""
    key = level_key(text)
    return next((name for name in res.classes if key in (str(name), level_key(name))), key)
