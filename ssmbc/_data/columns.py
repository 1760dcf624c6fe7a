"""Decide whether a column holds numbers or categories, and read it as such."""

import datetime
import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ssmbc._data.levels import factorize, level_key, recode
from ssmbc._data.wording import name_row, quote_name
from ssmbc._typing import Floats
from ssmbc.exceptions import FeatureError

_SAMPLED_VALUES = 1000
_FEW_VALUES = 12
_MAX_DIGIT_CODES = 25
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


def holds_dates(column: pd.Series) -> bool:
    """Whether the column holds dates, times or durations, as such or as text."""
    if holds_numbers(column):
        return False
    times = (datetime.date, datetime.time, datetime.timedelta, pd.Period)
    sample = column.dropna().iloc[:_SAMPLED_VALUES].tolist()
    n_dates = sum(isinstance(value, times) or bool(_DATE.fullmatch(str(value).strip())) for value in sample)
    return n_dates > len(sample) / 2


def holds_categories(column: pd.Series) -> bool:
    """Whether the column is a Categorical, or text that is not mostly numbers."""
    if holds_numbers(column):
        return False
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    codes, values = factorize(column)
    values = values[:_SAMPLED_VALUES]
    numbers, is_text = parse_numbers(values)
    texts = [level_key(value) for value in values[is_text]]
    if not texts:
        return False
    has_few_values = len(values) <= _FEW_VALUES
    if len(values) <= _MAX_DIGIT_CODES and all(map(_DIGIT_CODE.fullmatch, texts)):
        return True
    n_rows = np.bincount(codes + 1)[1 : len(values) + 1]
    is_number_like = (_DRESSED_NUMBER if has_few_values else _LEADING_NUMBER).fullmatch
    n_words = sum(not is_number_like(text) for text in texts)
    return bool(n_words > len(values) / 2 and n_rows[is_text].sum() >= n_rows[~np.isnan(numbers)].sum())


def read_numbers(column: pd.Series) -> Floats:
    """The column's numbers, with NaN for a missing or blank value."""
    if holds_numbers(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    codes, values = factorize(column)
    numbers, is_text = parse_numbers(values)
    if is_text.any():
        row = int(np.argmax(np.append(is_text, False)[codes]))
        raise _text_among_numbers(column, row)
    return np.append(numbers, np.nan)[codes]


def read_codes(column: pd.Series, levels: Sequence[Hashable]) -> Floats:
    """Each row's position in ``levels``, with NaN for a value that is missing or not among them."""
    codes, values = factorize(column)
    codes = recode(codes, values.tolist(), levels)
    return np.where(codes >= 0, codes, np.nan)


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
