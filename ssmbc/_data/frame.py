"""Find a DataFrame's columns by name, and read the plain numeric ones in bulk."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd

from ssmbc._data.convert import as_pandas, without_views
from ssmbc._data.matrix import as_indexer, tile
from ssmbc._data.missing import Codes, MissingCodes, blank_column, blank_numbers
from ssmbc._data.wording import did_you_mean
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError, InputError


class Frame:
    """A table whose columns go by the text of their names, since a column 3 saved to a file comes back as "3".

    Its columns are read with the ``missing`` codes blanked out.
    """

    def __init__(self, data: pd.DataFrame, missing: MissingCodes | None = None) -> None:
        data = as_pandas(data)
        if isinstance(data.columns, pd.MultiIndex):
            raise InputError("The data has several levels of column names. Join them: data.columns.map('_'.join).")
        self.data = data
        self.missing = missing or {}
        names = data.columns.tolist()
        self._texts = list(map(str, names))
        self.names: dict[str, Hashable] = dict(zip(self._texts, names, strict=True))
        self._positions = dict(zip(self._texts, range(len(names)), strict=True))

    def __contains__(self, name: Hashable) -> bool:
        return str(name) in self._positions

    def require(self, names: Iterable[Hashable]) -> None:
        """Raise unless each of ``names`` means exactly one column."""
        wanted = {str(name): name for name in names}
        for position, text in enumerate(self._texts):
            if self._positions[text] != position and text in wanted:
                raise FeatureError(f"The data has duplicate columns named {text!r}. Rename or drop all but one.")
        if absent := [name for text, name in wanted.items() if text not in self._positions]:
            others = f", nor {len(absent) - 1} more" if len(absent) > 1 else ""
            hint = did_you_mean(absent[0], [text for text in self._texts if text not in wanted])
            raise FeatureError(f"The data has no column {absent[0]!r}{others}, which the fit uses.{hint}")

    def column(self, name: Hashable) -> pd.Series:
        """One column: a view, unless it holds a code."""
        return blank_column(self.raw_column(name), self.codes(name))

    def raw_column(self, name: Hashable) -> pd.Series:
        """A view of one column, with its codes."""
        return without_views(self.data.iloc[:, self._positions[str(name)]])

    def codes(self, name: Hashable) -> Codes:
        """The values that mean "not measured" in a column."""
        return self.missing.get(str(name), self.missing.get(None, ()))

    def copy_plain(self, names: Mapping[int, Hashable], X: Floats, kinds: str = "fiub") -> set[int]:
        """Copy into ``X`` those columns, given by their place in it, that are NumPy numbers. Returns their places.

        Making a Series of each would take longer than fitting a wide, short table. Those with codes of their own
        are skipped.
        """
        is_plain = [isinstance(dtype, np.dtype) and dtype.kind in kinds for dtype in self.data.dtypes.tolist()]
        for text in self.missing:
            if text is not None and text in self._positions:
                is_plain[self._positions[text]] = False
        source_of = {place: self._positions[str(name)] for place, name in names.items()}
        places = [place for place, source in source_of.items() if is_plain[source]]
        sources = [source_of[place] for place in places]
        for rows, columns in tile(len(X), len(places)):
            # Rows first, or pandas 2 would copy whole columns; but a slice of rows visits every column.
            some = self.data.iloc[rows] if rows.stop - rows.start < len(X) else self.data
            block = some.iloc[:, as_indexer(sources[columns])].to_numpy(dtype=np.float64)
            X[rows, as_indexer(places[columns])] = blank_numbers(block, self.missing.get(None, ()))
        return set(places)
