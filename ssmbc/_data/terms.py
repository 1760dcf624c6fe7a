"""Resolve a formula against a table's column names: the label column, and one term for each feature."""

import ast
import builtins
import keyword
import re
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import pandas as pd
import patsy

from ssmbc._data.expressions import FUNCTION_NAMES
from ssmbc._data.syntax import STRING, Span, split_sides, split_sum
from ssmbc._data.wording import BARE_NAME, did_you_mean, quote_name
from ssmbc.exceptions import FormulaError

_QUOTED_NAME = re.compile(rf"`(?P<backticked>[^`]*)`|\bQ\(\s*(?P<literal>{STRING})\s*\)")
_TOKEN = re.compile(rf"{_QUOTED_NAME.pattern}|{STRING}|\.?\d[\w.]*|(?<![.\w])(?P<bare>{BARE_NAME})|\^")
_CALL_OR_KEYWORD = re.compile(r"\s*(\(|=(?!=))")
_INTERCEPTS = ("0", "1")


class Term(NamedTuple):
    """One feature's recipe: a column as it stands, or the product of some Python expressions.

    ``columns`` are those it reads. ``factors`` is empty for a plain column, and spells each column as ``Q('name')``.
    """

    name: Hashable
    columns: tuple[Hashable, ...]
    factors: tuple[str, ...] = ()


class Resolved(NamedTuple):
    """A formula's label column (None without one), its terms, and the columns that only ``.`` brought in."""

    label: Hashable | None
    terms: list[Term]
    swept_in: set[Hashable]


def resolve_formula(formula: str, columns: pd.Index, set_aside: Iterable[Hashable] = ()) -> Resolved:
    """Expand ``.``, apply ``-``, and check every name against ``columns``. ``.`` skips those ``set_aside``."""
    names = {str(name): name for name in columns.tolist()}
    left, right = split_sides(formula)
    label = _require_column(left, names) if left.text else None

    chosen: dict[Hashable, Term] = {}
    mentioned = {label, *set_aside}
    for is_added, piece in _flatten(right, names):
        if piece.text == ".":
            if not is_added:
                raise piece.error("Subtracting . would leave no feature.")
            chosen |= {name: Term(name, (name,)) for name in columns.tolist() if name not in mentioned}
            continue
        for term in _read_terms(piece, names):
            key = frozenset(term.factors) or term.name
            mentioned.add(key)
            if is_added and label in term.columns:
                raise piece.error(f"The label column {label!r} cannot be a feature too.")
            if is_added:
                chosen.setdefault(key, term)
            elif chosen.pop(key, None) is None and term.factors:
                raise piece.error("This term is not in the formula, so it cannot be subtracted.")
    if not chosen:
        raise right.error("The formula leaves no feature.")
    return Resolved(label, list(chosen.values()), set(chosen) - mentioned)


def _flatten(side: Span, names: dict[str, Hashable]) -> Iterator[tuple[bool, Span]]:
    """The signed pieces of a sum, with groups such as ``- (a + b)`` opened."""
    for is_added, piece in split_sum(side):
        text = piece.text
        if text.startswith("(") and text not in names and not any(piece.outer_characters()):
            for is_inner_added, inner in _flatten(piece.part(1, len(text) - 1), names):
                yield is_added == is_inner_added, inner
        else:
            yield is_added, piece


def _unquote(text: str) -> str:
    quoted = _QUOTED_NAME.fullmatch(text)
    if quoted is None:
        return text
    if quoted["literal"] is None:
        return quoted["backticked"]
    try:
        return ast.literal_eval(quoted["literal"])
    except SyntaxError:
        raise FormulaError(f"{text} does not hold a valid Python string. Put the name in `...` instead.") from None


def _require_column(span: Span, names: dict[str, Hashable]) -> Hashable:
    name = _unquote(span.text)
    if name in names:
        return names[name]
    cut_up = [whole for whole in names if name in whole and whole in span.formula and re.search(r"[^\w.]", whole)]
    hint = f" Write {quote_name(cut_up[0])} in its quotes." if cut_up else did_you_mean(name, names)
    raise span.error(f"The data has no column {name!r}.{_explain_bad_header(name, list(names)) or hint}")


def _explain_bad_header(name: str, names: list[str]) -> str:
    """A sentence on how the file was misread, if the column names show that, with a space before it."""
    for separator in ";\t,|":
        if len(names) == 1 and name in (field.strip('" ') for field in names[0].split(separator)):
            return f" Its only column holds whole lines. Read the file with read_csv(..., sep={separator!r})."
    if len(names) == 1 or sum(text.startswith("Unnamed: ") for text in names) >= max(len(names) / 2, 1):
        return (
            f" Its columns start with {names[:3]}. If the file has lines above the column names, "
            "skip them with read_csv(..., skiprows=...)."
        )
    return ""


def _read_terms(piece: Span, names: dict[str, Hashable]) -> list[Term]:
    """The terms of one piece: a column, an expression, or the several that ``a * b`` stands for."""
    text = piece.text
    if text in _INTERCEPTS and text not in names:
        return []
    if text in names or _QUOTED_NAME.fullmatch(text) or re.fullmatch(r"[\w. ]+", text):
        name = _require_column(piece, names)
        return [Term(name, (name,))]

    code = _TOKEN.sub(lambda token: _translate(token, piece, names), text)
    if re.search(r"/|\^|\*\*", "".join(character for _, character in piece.outer_characters())):
        raise piece.error(f"Arithmetic goes inside I(), as in I({text}).")
    try:
        products = patsy.ModelDesc.from_formula(f"0 + {code}").rhs_termlist
        for product in products:
            for factor in product.factors:
                ast.parse(factor.code, mode="eval")
    except (patsy.PatsyError, SyntaxError):
        raise piece.error("This is neither a column nor an expression. Arithmetic goes inside I().") from None

    terms = []
    for product in products:
        factors = tuple(factor.code for factor in product.factors)
        quoted = (token[0] for token in _TOKEN.finditer(product.name()) if token["literal"])
        columns = tuple(dict.fromkeys(names[_unquote(name)] for name in quoted))
        if not columns:
            raise piece.error("This term reads no column.")
        if _QUOTED_NAME.fullmatch(product.name()):
            terms.append(Term(columns[0], columns))
        else:
            unquoted = _QUOTED_NAME.sub(lambda name: _unquote(name[0]), product.name())
            terms.append(Term(text if len(products) == 1 else unquoted, columns, factors))
    return terms


def _translate(token: re.Match[str], piece: Span, names: dict[str, Hashable]) -> str:
    """One token of an expression as Python: a column becomes ``Q('name')``, and R's ``^`` becomes ``**``."""
    text, span = token[0], piece.part(*token.span())
    if token.lastgroup is None:
        return "**" if text == "^" else text
    if token.lastgroup == "bare":
        follower = _CALL_OR_KEYWORD.match(token.string, token.end())
        if follower and follower[1] == "=":
            return text
        root = text.partition(".")[0]
        owner, _, method = text.rpartition(".")
        if follower and owner in names and root != "np":
            return f"Q({owner!r}).{method}"
        if follower or text not in names:
            is_builtin = hasattr(builtins, root) if follower else text in ("float", "int", "bool", "str")
            if root in FUNCTION_NAMES or is_builtin or keyword.iskeyword(text):
                return text
            if follower:
                hint = did_you_mean(text, [*FUNCTION_NAMES, *(name for name in names if name.startswith(text))])
                raise span.error(f"There is no function {text!r}.{hint} NumPy's are there as np.name(...).")
    return f"Q({str(_require_column(span, names))!r})"
