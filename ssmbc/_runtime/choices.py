"""Options that take one choice, a list of them, or a mapping from a name to each."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import BaseEstimator

from ssmbc.exceptions import OptionError


def describe(choice: Any) -> str:
    """The name by which a summary calls a choice: its own text, its options, or its class."""
    if isinstance(choice, Mapping):
        return ", ".join(str(value) if name == "method" else f"{name}={value}" for name, value in choice.items())
    if choice is None:
        return "none"
    return choice if isinstance(choice, str) else type(choice).__name__


def by_name(choices: Any, option: str) -> dict[str, Any]:
    """Each of the ``choices`` under a name of its own. ``option`` is the parameter that held them."""
    if isinstance(choices, Mapping):
        named = [(str(name), choice) for name, choice in choices.items()]
    else:
        is_many = isinstance(choices, Iterable) and not isinstance(choices, str | BaseEstimator)
        named = [(describe(choice), choice) for choice in (choices if is_many else [choices])]
    if not named:
        raise OptionError(f"{option} is empty. Give at least one.")
    if len(dict(named)) < len(named):
        raise OptionError(f"Two of the {option} have the same name. Pass a dict from a name to each.")
    return dict(named)
