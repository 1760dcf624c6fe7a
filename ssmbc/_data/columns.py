"""Decide whether a column holds numbers or categories, and read it as such."""

import datetime
import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from ssmbc._data.levels import factorize, level_key, recode
from ssmbc._data.wording import name_row, quote_name
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError

_SAMPLED_VALUES = 1000
_FEW_VALUES = 12  # among so few, a word such as 5xFAD may start with a digit
_MAX_DIGIT_CODES = 25  # more values such as 2/3 are fractions or ranges
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d\d(\d\d)?)([ T]\d\d?:\d\d.*)?")
# A number with a decimal comma, a bound, a currency or a unit: 1,5 or <0.1 or $4 or 3 mm.
_DRESSED_NUMBER = re.compile(r"[<>~≤≥$€£]?=? ?[-+−]?[.,]?\d[\d.,']*([eE][-+]?\d+)?(\s\D\S*|[a-zµμ%°*€][^\d\s]{0,2})?")
# Anything that starts with a number and is no identifier such as 2018_cell4: 1 000 or 3mmHg or 2.5 ± 0.1.
_LEADING_NUMBER = re.compile(r"\W{0,3}\d(?!.*(_|[^\W\d]\d\d)).*")
# A name made of digits: the cortical layers 2/3 and 5a, the age band 18-25, the 1st class.
_DIGIT_CODE = re.compile(r"\d+([-/]\d+|\+|[a-cA-C]|st|nd|rd|th)")


def holds_numbers(column: pd.Series) -> bool:
    """Whether the dtype is numeric or boolean, nullable or not."""
    return column.dtype.kind in "fiub"


class Distinct:
    """A column as its distinct ``values`` and a code for each row (-1 if missing), so that each value is read once."""

    def __init__(self, column: pd.Series) -> None:
        self.name = column.name
        self.is_categorical_dtype = isinstance(column.dtype, pd.CategoricalDtype)
        self.codes, self.values = factorize(column)
        self._sample = self.values[:_SAMPLED_VALUES]
        self._n_rows = np.bincount(self.codes + 1)[1 : len(self._sample) + 1]

    @cached_property
    def holds_dates(self) -> bool:
        """Whether most rows hold dates, times or durations, as such or as text."""
        times = (datetime.date, datetime.time, datetime.timedelta, pd.Period)
        is_date = [isinstance(value, times) or bool(_DATE.fullmatch(str(value).strip())) for value in self._sample]
        return bool(self._n_rows @ is_date > self._n_rows.sum() / 2)

    @cached_property
    def holds_categories(self) -> bool:
        """Whether the column is a Categorical, or text that is not mostly numbers."""
        if self.is_categorical_dtype:
            return True
        numbers, is_text = parse_numbers(self._sample)
        texts = [level_key(value) for value in compress(self._sample, is_text)]
        if not texts:
            return False
        if len(numbers) <= _MAX_DIGIT_CODES and all(map(_DIGIT_CODE.fullmatch, texts)):
            return True
        number_like = _DRESSED_NUMBER if len(numbers) <= _FEW_VALUES else _LEADING_NUMBER
        n_words = sum(not number_like.fullmatch(text) for text in texts)
        return bool(n_words > len(numbers) / 2 and self._n_rows @ is_text >= self._n_rows @ ~np.isnan(numbers))

    def encode(self, levels: Sequence[Hashable]) -> Floats:
        """Return each row's position in ``levels``, with NaN for a value that is missing or not among them."""
        codes = recode(self.codes, self.values.tolist(), levels)
        return np.where(codes >= 0, codes, np.nan)


def holds_categories(column: pd.Series) -> bool:
    """Whether the column is a Categorical, or text that is not mostly numbers."""
    return not holds_numbers(column) and Distinct(column).holds_categories


def read_numbers(column: pd.Series, for_text: float | None = None) -> Floats:
    """The column's numbers, with NaN for a missing or blank value. Text is an error, unless a number stands for it."""
    if holds_numbers(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    codes, values = factorize(column)
    numbers, is_text = parse_numbers(values)
    if for_text is not None:
        numbers[is_text] = for_text
    elif is_text.any():
        row = int(np.argmax(np.append(is_text, False)[codes]))
        raise _text_among_numbers(column, row)
    return np.append(numbers, np.nan)[codes]


def parse_numbers(values: pd.Index) -> tuple[Floats, np.ndarray]:
    """Each value as a number (NaN if it is none), and whether it is anything but a number or blank."""
    objects = values.to_numpy(dtype=object)
    parsed = pd.to_numeric(objects, errors="coerce")
    numbers = np.where(parsed.imag == 0, parsed.real, np.nan).astype(np.float64)
    is_text = np.isnan(numbers)
    is_text[is_text] = [bool(str(value).strip()) for value in objects[is_text]]
    return numbers, is_text


def _text_among_numbers(column: pd.Series, row: int) -> FeatureError:
    name, value = column.name, column.iloc[row]
    text = str(value).strip()
    if re.fullmatch(r"[-+]?\d{1,3}(,\d{3})+(\.\d*)?", text):
        remedy = 'Read the file with read_csv(..., thousands=","), or with decimal="," if that is a decimal comma.'
    elif re.fullmatch(r"[-+]?[\d.]*,\d+([eE][-+]?\d+)?", text):
        remedy = 'Read the file with read_csv(..., decimal=",").'
    elif _LEADING_NUMBER.fullmatch(text):
        remedy = f"Reduce it to a number, as with read_csv(..., converters={{{name!r}: ...}})."
    else:
        remedy = f"If it means missing, read the file with read_csv(..., na_values=[{text!r}])."
    return FeatureError(
        f"Column {name!r} should hold numbers, but has {value!r} in {name_row(column.index, row)}. {remedy} "
        f"If the column holds categories, convert it with astype('category'). "
        f"To leave it out, write - {quote_name(name)}."
    )
