"""Pieces that the formula layer's error messages share."""

import difflib
import re
from collections.abc import Hashable, Iterable

import pandas as pd

BARE_NAME = r"[^\W\d][\w.]*"


def did_you_mean(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the choice closest to ``name``, with a space before it, or nothing if none is close."""
    by_text = {str(choice).casefold(): choice for choice in choices}
    closest = difflib.get_close_matches(str(name).casefold(), by_text, n=1)
    return f" Did you mean {by_text[closest[0]]!r}?" if closest else ""


def quote_name(name: Hashable) -> str:
    """A column's name as a formula must spell it."""
    text = str(name)
    if re.fullmatch(BARE_NAME, text):
        return text
    return f"Q({text!r})" if "`" in text else f"`{text}`"


def name_row(index: pd.Index, position: int) -> str:
    """A row by its index value, and by its position too if that value is not enough."""
    row = f"row {index[[position]].tolist()[0]!r}"
    return row if index.is_unique else f"{row} (position {position})"
