"""Split a formula at the signs that are outside its quotes and brackets. No data is involved yet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ssmbc.exceptions import FormulaError

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_QUOTED_OR_CHARACTER = re.compile(rf"{STRING}|`[^`]*`|.", re.DOTALL)
_OPENERS = {")": "(", "]": "[", "}": "{"}
_CONTEXT_WIDTH = 50
# Each level of brackets takes six of Python's 1,000 frames.
MAX_NESTING = 50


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
        first, end = max(self.start - _CONTEXT_WIDTH, 0), min(self.end, self.start + 2 * _CONTEXT_WIDTH)
        shown = re.sub(r"\s", " ", self.formula[first : end + _CONTEXT_WIDTH])
        underline = " " * (self.start - first) + "^" * max(end - self.start, 1)
        return FormulaError(f"{message}\n    {shown}\n    {underline}")

    def split(self, sign: str) -> list["Span"]:
        """The stretches between the matches of the pattern ``sign`` that are outside all quotes and brackets."""
        cuts = [0, *(at for match in re.finditer(sign, self.outline()) for at in match.span()), len(self.text)]
        return [self.part(start, end) for start, end in zip(cuts[::2], cuts[1::2], strict=True)]

    def outline(self) -> str:
        """The text with ``_`` for every quote and bracket, and for all that they hold."""
        characters = ["_"] * len(self.text)
        open_brackets: list[re.Match[str]] = []
        for token in _QUOTED_OR_CHARACTER.finditer(self.text):
            character = token[0]
            if character in ("'", '"', "`"):
                raise self.part(*token.span()).error("This quote is never closed. Put a name that holds one in `...`.")
            if character in _OPENERS.values():
                open_brackets.append(token)
                if len(open_brackets) > MAX_NESTING:
                    raise self.part(*token.span()).error(f"Brackets are nested past the limit of {MAX_NESTING}.")
            elif character in _OPENERS:
                if not open_brackets or open_brackets.pop()[0] != _OPENERS[character]:
                    raise self.part(*token.span()).error("This bracket closes nothing.")
            elif len(character) == 1 and not open_brackets:
                characters[token.start()] = character
        if open_brackets:
            raise self.part(*open_brackets[0].span()).error("This bracket is never closed.")
        return "".join(characters)


def split_sides(formula: str) -> tuple[Span, Span]:
    """What stands before and after the ``~``. The left side may be empty."""
    whole = Span(formula, 0, len(formula))
    sides = whole.split("~")
    if len(sides) != 2:
        raise whole.error("A formula has one ~, as in 'label ~ .', or '~ .' if there are no labels.")
    return sides[0], sides[1]


def split_sum(side: Span) -> Iterator[tuple[bool, Span]]:
    """Each piece between the outermost ``+`` and ``-`` signs, and whether it is added."""
    for piece in re.finditer(r"([-+]|^)([^-+]*)", side.outline()):
        yield piece[1] != "-", side.part(*piece.span(2))
