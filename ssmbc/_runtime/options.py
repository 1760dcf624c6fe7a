"""Checks of the options that are numbers or one of a few choices, so that every refusal reads alike."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from ssmbc.exceptions import OptionError


def check_count(name: str, value: Any, least: int, otherwise: str = "") -> None:
    """Refuse anything but a whole number of at least ``least``. ``otherwise`` names what else the option takes."""
    if not _is_number(value) or not isinstance(value, Integral) or int(value) < least:
        raise _impossible(name, value, f"a whole number of at least {least}{otherwise and f', or {otherwise}'}")


def check_amount(name: str, value: Any) -> None:
    """Refuse anything but a finite number of at least 0."""
    if not _is_number(value) or not 0 <= value < math.inf:
        raise _impossible(name, value, "a number of at least 0")


def check_share(name: str, value: Any) -> None:
    """Refuse anything but a number from 0 to 1."""
    if not _is_number(value) or not 0 <= value <= 1:
        raise _impossible(name, value, "a number between 0 and 1, such as 0.2 for 20%")


def check_choice(name: str, value: Any, choices: Iterable[object]) -> None:
    """Refuse anything but one of ``choices``."""
    valid = list(choices)
    if value not in valid:
        raise _impossible(name, value, " or ".join(map(repr, valid)))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _impossible(name: str, value: Any, expected: str) -> OptionError:
    return OptionError(f"{name}={value!r} is not possible. Use {expected}.")
