"""Find a DataFrame's columns by name, and read the plain numeric ones in bulk."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from ssmbc._data.convert import as_pandas
from ssmbc._data.matrix import BLOCK_CELLS
from ssmbc._data.missing import Codes, MissingCodes, blank_column, blank_numbers
from ssmbc._data.wording import did_you_mean
from ssmbc.exceptions import FeatureError, InputError


class Frame:
    """A table whose columns go by the text of their names, since a column 3 saved to a file comes back as "3".

    Its columns are read with the ``missing`` codes blanked out.
    """

    def __init__(self, data: pd.DataFrame, missing: MissingCodes | None = None) -> None:
        data = as_pandas(data)
        if isinstance(data.columns, pd.MultiIndex):
            raise InputError("The data has several levels of column names. Join them: data.columns.map('_'.join).")
        self.data, self.missing = data, missing or {}
        names = data.columns.tolist()
        self._texts = list(map(str, names))
        self.names: dict[str, Hashable] = dict(zip(self._texts, names, strict=True))
        self._positions = {text: position for position, text in enumerate(self._texts)}
        self._dtypes = data.dtypes.tolist()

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
        return self.data.iloc[:, self._positions[str(name)]]

    def codes(self, name: Hashable) -> Codes:
        """The values that mean "not measured" in a column."""
        return self.missing.get(str(name), self.missing.get(None, ()))

    def is_plain(self, name: Hashable) -> bool:
        """Whether a column is a NumPy array of numbers or booleans, with no codes of its own."""
        dtype = self._dtypes[self._positions[str(name)]]
        return isinstance(dtype, np.dtype) and dtype.kind in "fiub" and str(name) not in self.missing

    def read_plain(self, names: Sequence[Hashable]) -> Iterator[np.ndarray]:
        """The values of plain columns. Making a Series of each would take longer than fitting a wide, short table."""
        positions = [self._positions[str(name)] for name in names]
        width = BLOCK_CELLS // max(len(self.data), 1)
        if width < 2:
            yield from (self.column(name).to_numpy() for name in names)
            return
        for first in range(0, len(positions), width):
            block = self.data.iloc[:, positions[first : first + width]].to_numpy(dtype=np.float64)
            yield from blank_numbers(block, self.missing.get(None, ())).T
