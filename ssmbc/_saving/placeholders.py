"""What stands for the things that a file does not hold: code, and the rows of a model that was saved alone."""

from dataclasses import dataclass
from typing import Any, NoReturn

from ssmbc.exceptions import FileError


@dataclass(frozen=True)
class Omitted:
    """An option that was code, such as a function or another library's estimator."""

    description: str


@dataclass(frozen=True)
class Part:
    """An option that is one of our own estimators: the name of its class, and its parameters."""

    name: str
    options: dict[str, Any]


class NoRows:
    """Takes the place of each array with a value for each row, so that whatever uses one says why it cannot."""

    def refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise FileError(
            "This needs the fitted rows, and the fit was saved with rows=False. Load a file that was saved with its "
            "rows, or use predict() on rows of your own."
        )

    __array__ = __array_ufunc__ = __array_function__ = __len__ = __iter__ = __getitem__ = __invert__ = refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __sub__ = __mul__ = __and__ = __or__ = refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # copy, pickle and notebooks ask for hooks by such names
            raise AttributeError(name)
        self.refuse()

    def __reduce__(self) -> str:
        return "NO_ROWS"

    def __repr__(self) -> str:
        return "<left out by save(rows=False)>"


NO_ROWS = NoRows()
