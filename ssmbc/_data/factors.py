"""Read one name or expression of a formula, and say what a feature's recipe is."""

import ast
import builtins
import keyword
import re
from collections.abc import Hashable
from typing import NamedTuple, TypeAlias

import patsy

from ssmbc._data.expressions import FUNCTION_NAMES
from ssmbc._data.syntax import STRING, Span
from ssmbc._data.wording import BARE_NAME, did_you_mean, quote_name
from ssmbc.exceptions import FormulaError

# Python compiles an expression by recursion, and stops at a depth of 1,000.
MAX_EXPRESSION_DEPTH = 500

# R's spellings. Its & | ! bind more loosely than a comparison, as Python's words do and its signs do not.
_FROM_R = {"^": "**", "%%": "%", "%/%": "//", "&": " and ", "|": " or ", "!": " not ", "TRUE": "True", "FALSE": "False"}
_QUOTED_NAME = re.compile(rf"`(?P<backticked>[^`]*)`|\bQ\(\s*(?P<literal>{STRING})\s*\)")
_TOKEN = re.compile(
    rf"{_QUOTED_NAME.pattern}|{STRING}|\.?\d[\w.]*|(?<![.\w])(?P<bare>{BARE_NAME})|[&|^]|%/?%|!(?!=)",
)
_CALL_OR_KEYWORD = re.compile(r"\s*(\(|=(?!=))")

Names: TypeAlias = dict[str, Hashable]
"""A table's column names, by their text."""


class Term(NamedTuple):
    """One feature's recipe: a column as it stands, or the product of some Python expressions.

    ``columns`` are those it reads. ``factors`` is empty for a plain column, and spells each column as ``Q('name')``.
    """

    name: Hashable
    columns: tuple[Hashable, ...]
    factors: tuple[str, ...] = ()

    @property
    def is_product_of_columns(self) -> bool:
        """Whether it multiplies columns as they stand."""
        return self.factors == tuple(map(_spell, self.columns))


def multiply(terms: tuple[Term, ...], spelling: str | None) -> Term:
    """The product of several terms, as one. It is named by its ``spelling`` in the formula, if it has one."""
    return Term(
        spelling or ":".join(str(term.name) for term in terms),
        tuple(dict.fromkeys(name for term in terms for name in term.columns)),
        tuple(factor for term in terms for factor in term.factors or [_spell(term.name)]),
    )


def read_term(span: Span, names: Names) -> Term:
    """The column or the expression that ``span`` holds."""
    text = span.text
    if text in names or _QUOTED_NAME.fullmatch(text) or re.fullmatch(r"[\w. ]+", text):
        name = require_column(span, names)
        return Term(name, (name,))

    code = _TOKEN.sub(lambda token: _translate(token, span, names), text)
    try:
        code = patsy.EvalFactor(code.strip()).code
        is_too_deep = _measure_depth(ast.parse(code, mode="eval").body) > MAX_EXPRESSION_DEPTH
    except (patsy.PatsyError, SyntaxError):
        raise span.error("This is neither a column nor an expression. Arithmetic goes inside I().") from None
    except (RecursionError, MemoryError):
        is_too_deep = True
    if is_too_deep:
        raise span.error(
            f"This expression is past the limit of {MAX_EXPRESSION_DEPTH} operations in a row. Add it to the data as a "
            "column."
        )
    columns = tuple(dict.fromkeys(names[_unquote(token[0])] for token in _TOKEN.finditer(code) if token["literal"]))
    if not columns:
        raise span.error("This term reads no column.")
    return Term(text, columns, (code,))


def require_column(span: Span, names: Names) -> Hashable:
    """The column that ``span`` names, in quotes or not."""
    name = _unquote(span.text)
    if name in names:
        return names[name]
    cut_up = [whole for whole in names if name in whole and whole in span.formula and re.search(r"[^\w.]", whole)]
    hint = f" Write {quote_name(cut_up[0])} in its quotes." if cut_up else did_you_mean(name, names)
    raise span.error(f"The data has no column {name!r}.{_explain_bad_header(name, list(names)) or hint}")


def _spell(name: Hashable) -> str:
    return f"Q({str(name)!r})"


def _measure_depth(root: ast.expr) -> int:
    depth, level = 0, list[ast.AST]([root])
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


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


def _translate(token: re.Match[str], piece: Span, names: Names) -> str:
    """One token of an expression as Python: a column becomes ``Q('name')``, and R's signs become Python's."""
    text, span = token[0], piece.part(*token.span())
    if token.lastgroup is None or (text in _FROM_R and text not in names):
        return _FROM_R.get(text, text)
    if token.lastgroup == "bare":
        follower = _CALL_OR_KEYWORD.match(token.string, token.end())
        if follower and follower[1] == "=":
            return text
        root = text.partition(".")[0]
        owner, _, method = text.rpartition(".")
        if follower and owner in names and root != "np":
            return f"{_spell(owner)}.{method}"
        if follower or text not in names:
            is_builtin = hasattr(builtins, root) if follower else text in ("float", "int", "bool", "str")
            if root in FUNCTION_NAMES or is_builtin or keyword.iskeyword(text):
                return text
            if follower:
                hint = did_you_mean(text, [*FUNCTION_NAMES, *(name for name in names if name.startswith(text))])
                raise span.error(f"There is no function {text!r}.{hint} NumPy's are there as np.name(...).")
    return _spell(require_column(span, names))
