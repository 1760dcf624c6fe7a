"""Expand the signs of a formula as R does: ``.``, ``+``, ``-``, ``*``, ``:`` and ``^``, from loosest to tightest.

Wilkinson and Rogers (1973), Symbolic description of factorial models for analysis of variance.
"""

import re
from collections.abc import Hashable, Iterable
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

from ssmbc._data.factors import Names, Term, multiply, read_term, require_column
from ssmbc._data.syntax import Span, split_sides, split_sum
from ssmbc._data.wording import quote_name

# All pairs of 141 columns. Each product is a column of the matrix.
MAX_PRODUCTS = 10_000
# Products that repeat are dropped, so the work is bounded apart from the result.
_MAX_PAIRS = 25 * MAX_PRODUCTS
_INTERCEPTS = ("0", "1")

Sum: TypeAlias = dict[Hashable, tuple[Term, ...]]
"""Products in their written order. A column's key is its name, and any other key ignores the order of the factors."""


class Resolved(NamedTuple):
    """A formula's label column (None without one), its terms, and the columns that only ``.`` brought into them."""

    formula: str
    label: Hashable | None
    terms: list[Term]
    swept_in: set[Hashable]
    dots: list[Span]

    def without(self, columns: Iterable[Hashable]) -> str:
        """The formula, with some of the columns that ``.`` brought in left out."""
        subtracted = "".join(f" - {quote_name(name)}" for name in columns)
        if not any(len(term.factors) > 1 for term in self.terms):
            return self.formula.strip() + subtracted
        formula = self.formula
        for dot in reversed(self.dots):
            formula = f"{formula[: dot.start]}(.{subtracted}){formula[dot.end :]}"
        return formula.strip()


def read_label(formula: str, names: Names) -> Hashable | None:
    """The column left of the ``~``, if there is one."""
    left, _ = split_sides(formula)
    return require_column(left, names) if left.text else None


def resolve_formula(formula: str, columns: Iterable[Hashable], set_aside: Iterable[Hashable] = ()) -> Resolved:
    """Expand the right side, and check every name. ``.`` skips the columns that are ``set_aside``."""
    names = {str(name): name for name in columns}
    label, (_, right) = read_label(formula, names), split_sides(formula)
    expander = Expander(names, label, set_aside)
    products = expander.expand(right)
    if not products:
        raise right.error("The formula leaves no feature.")
    terms = [
        product[0] if len(product) == 1 else multiply(product, expander.spellings.get(key))
        for key, product in products.items()
    ]
    swept_in = (expander.dotted - expander.named).intersection(name for term in terms for name in term.columns)
    return Resolved(formula, label, terms, swept_in, expander.dots)


class Expander:
    """Reads one right side, and notes which columns it ``named`` and which its ``dots`` brought in (``dotted``)."""

    def __init__(self, names: Names, label: Hashable | None, set_aside: Iterable[Hashable] = ()) -> None:
        self._names, self._label, self._skipped = names, label, {label, *set_aside}
        self.named: set[Hashable] = set()
        self.dotted: set[Hashable] = set()
        self.dots: list[Span] = []
        self.spellings: dict[Hashable, str] = {}

    def expand(self, side: Span, is_outermost: bool = True, is_wanted: bool = True) -> Sum:
        """The products that a sum stands for. It is not ``is_wanted`` if it is itself subtracted."""
        total: Sum = {}
        n_products = 0
        for is_added, piece in split_sum(side):
            if piece.text in _INTERCEPTS and piece.text not in self._names:
                continue
            if piece.text == "." and not is_added:
                raise piece.error("Subtracting . would leave no feature.")
            part = self._expand_piece(piece, is_wanted and is_added)
            if is_added:
                n_products += sum(len(product) > 1 and key not in total for key, product in part.items())
                _limit(n_products > MAX_PRODUCTS, side)
                if len(part) == 1 and not total.keys() & part.keys() and not piece.text.startswith("("):
                    self.spellings.setdefault(next(iter(part)), piece.text)
                total |= {key: product for key, product in part.items() if key not in total} if total else part
                continue
            for key, product in part.items():
                is_column = len(product) == 1 and not product[0].factors
                if total.pop(key, None) is None and not is_column and len(part) == 1:
                    raise piece.error("This term is not in the formula, so it cannot be subtracted.")
                if is_column and is_outermost:
                    self._skipped.add(key)
        return total

    def _expand_piece(self, piece: Span, is_wanted: bool) -> Sum:
        text = piece.text
        if not text:
            raise piece.error("A term is missing here. Name a column, or write . for all of them.")
        if text == ".":
            return self._expand_dot(piece)
        if text not in self._names:
            outline = piece.outline()
            _refuse_other_signs(piece, outline)
            for sign, combine in ((r"(?<!\*)\*(?!\*)", _cross), (":", _interact)):
                if re.search(sign, outline):
                    parts = piece.split(sign)
                    if any(re.fullmatch(r"\d[\d.e]*", part.text) and part.text not in self._names for part in parts):
                        raise piece.error(f"A formula multiplies terms, not numbers. For arithmetic, write I({text}).")
                    return reduce(partial(combine, piece), (self._expand_piece(part, is_wanted) for part in parts))
            if re.search(r"\^|\*\*", outline):
                return self._expand_power(piece, is_wanted)
            if text.startswith("(") and not outline.strip("_"):
                return self.expand(piece.part(1, len(text) - 1), False, is_wanted)
        term = read_term(piece, self._names)
        if is_wanted and self._label in term.columns:
            raise piece.error(f"The label column {self._label!r} cannot be a feature too.")
        if is_wanted and not term.factors:
            self.named.add(term.name)
        return {_key((term,)): (term,)}

    def _expand_dot(self, dot: Span) -> Sum:
        columns: Sum = {name: (Term(name, (name,)),) for name in self._names.values() if name not in self._skipped}
        self.dots.append(dot)
        self.dotted.update(columns)
        return columns

    def _expand_power(self, piece: Span, is_wanted: bool) -> Sum:
        base, exponent, *others = piece.split(r"\^|\*\*")
        terms = self._expand_piece(base, is_wanted)
        if others or not re.fullmatch(r"[1-9]\d{0,8}", exponent.text):
            raise piece.error(
                "In a formula, ^ takes one whole number, and gives the products of up to that many terms. For "
                f"arithmetic, write I({piece.text})."
            )
        if len(terms) == 1 and base.text != "." and exponent.text != "1":
            raise piece.error(
                f"In a formula, ^ gives products of different terms, so this is just {base.text}. For its power, "
                f"write I({piece.text})."
            )
        total = terms
        for _ in range(int(exponent.text) - 1):
            before, total = total, _cross(piece, total, terms)
            if len(total) == len(before):
                break
        return total


def _key(product: tuple[Term, ...]) -> Hashable:
    if len(product) == 1 and not product[0].factors:
        return product[0].name
    return frozenset(term.factors or term.name for term in product)


def _interact(piece: Span, left: Sum, right: Sum) -> Sum:
    """``left:right``. A term times itself is that term."""
    _limit(len(left) * len(right) > _MAX_PAIRS, piece)
    products: Sum = {}
    for first in left.values():
        for second in right.values():
            product = tuple({term.factors or term.name: term for term in first + second}.values())
            products.setdefault(_key(product), product)
    _limit(sum(len(product) > 1 for product in products.values()) > MAX_PRODUCTS, piece)
    return products


def _cross(piece: Span, left: Sum, right: Sum) -> Sum:
    """``left * right``: both, and their products."""
    return left | right | {key: product for key, product in _interact(piece, left, right).items() if key not in left}


def _limit(is_past: bool, piece: Span) -> None:
    if is_past:
        raise piece.error(f"This expands past the limit of {MAX_PRODUCTS:,} products. Name the ones that you need.")


def _refuse_other_signs(piece: Span, outline: str) -> None:
    """Raise for R's nesting and conditioning, and for arithmetic outside ``I()``."""
    text = piece.text
    if "%in%" in outline:
        raise piece.error("Write R's a %in% b as a:b.")
    if "/" in outline:
        raise piece.error(f"Write R's nesting, a / b, as a + a:b. For a quotient, write I({text}).")
    if "|" in outline:
        raise piece.error(f"A formula has no random effects or strata. For a logical or, write I({text}).")
    if re.search(r"[<>=!&%@]", outline):
        raise piece.error(f"Comparisons and arithmetic go inside I(), as in I({text}).")
