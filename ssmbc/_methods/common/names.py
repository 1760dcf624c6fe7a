"""The names of a fit's classes: the user's own for the known ones, and ours for the rest."""

from collections.abc import Hashable, Sequence
from itertools import count, islice

import pandas as pd

from ssmbc._typing import Ints


class ClassNames:
    """The ``known`` classes, then the ``new`` ones. A class's code is its position in ``all``."""

    def __init__(self, known: Sequence[Hashable], n_classes: int) -> None:
        self.known = list(known)
        self._taken = {str(name).casefold() for name in known}
        self.new = self.numbered("new", n_classes - len(known))
        self.all = [*self.known, *self.new]
        self.unknown = self.numbered("unknown", 1)[0] if "unknown" in self._taken else "unknown"

    def numbered(self, stem: str, n: int) -> list[str]:
        """The first ``n`` of ``stem_1``, ``stem_2``, ... that no label has."""
        names = (f"{stem}_{number}" for number in count(1))
        return list(islice((name for name in names if name not in self._taken), n))

    @property
    def index(self) -> pd.Index:
        """The classes, as the axis of a table."""
        return pd.Index(self.all, name="class", tupleize_cols=False)

    def decode(self, codes: Ints) -> pd.Categorical:
        """The class that each code stands for, or a missing value for -1."""
        return pd.Categorical.from_codes(codes, self.index.rename(None))
