"""Split a formula into its left side and the signed pieces of its right side. No data is involved yet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ssmbc.exceptions import FormulaError

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_QUOTED_OR_CHARACTER = re.compile(rf"{STRING}|`[^`]*`|.", re.DOTALL)
_OPENERS = {")": "(", "]": "[", "}": "{"}
_CONTEXT_WIDTH = 50


@dataclass(frozen=True)
class Span:
    """A stretch of a formula, which an error can underline."""

    formula: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.formula[self.start : self.end]

    def part(self, start: int, end: int) -> "Span":
        """The stretch from ``start`` to ``end`` of this one's text, without the white space around it."""
        text = self.text[start:end]
        first = self.start + start + len(text) - len(text.lstrip())
        return Span(self.formula, first, first + len(text.strip()))

    def error(self, message: str) -> FormulaError:
        """An error that shows the formula under ``message``, with this stretch underlined."""
        first = max(self.start - _CONTEXT_WIDTH, 0)
        shown = re.sub(r"\s", " ", self.formula[first : self.end + _CONTEXT_WIDTH])
        underline = " " * (self.start - first) + "^" * max(self.end - self.start, 1)
        return FormulaError(f"{message}\n    {shown}\n    {underline}")

    def outer_characters(self) -> Iterator[tuple[int, str]]:
        """The offset and value of each character that is outside all quotes and brackets."""
        open_brackets: list[re.Match[str]] = []
        for token in _QUOTED_OR_CHARACTER.finditer(self.text):
            character = token[0]
            if character in ("'", '"', "`"):
                raise self.part(*token.span()).error("This quote is never closed. Put a name that holds one in `...`.")
            if character in _OPENERS.values():
                open_brackets.append(token)
            elif character in _OPENERS:
                if not open_brackets or open_brackets.pop()[0] != _OPENERS[character]:
                    raise self.part(*token.span()).error("This bracket closes nothing.")
            elif len(character) == 1 and not open_brackets:
                yield token.start(), character
        if open_brackets:
            raise self.part(*open_brackets[0].span()).error("This bracket is never closed.")


def split_sides(formula: str) -> tuple[Span, Span]:
    """What stands before and after the ``~``. The left side may be empty."""
    whole = Span(formula, 0, len(formula))
    tildes = [offset for offset, character in whole.outer_characters() if character == "~"]
    if len(tildes) != 1:
        raise whole.error("A formula has one ~, as in 'label ~ .', or '~ .' if there are no labels.")
    return whole.part(0, tildes[0]), whole.part(tildes[0] + 1, len(formula))


def split_sum(side: Span) -> Iterator[tuple[bool, Span]]:
    """Each piece between the outermost ``+`` and ``-`` signs, and whether it is added."""
    signs = [(offset, sign) for offset, sign in side.outer_characters() if sign in "+-"]
    if not signs or signs[0][0] > 0:
        signs.insert(0, (-1, "+"))
    ends = [offset for offset, _ in signs[1:]] + [side.end - side.start]
    for (offset, sign), end in zip(signs, ends, strict=True):
        piece = side.part(offset + 1, end)
        if not piece.text:
            raise piece.error("A term is missing here. Name a column, or write . for all of them.")
        yield sign == "+", piece
