"""The library's messages, reworded for someone at a shell."""

import ast
import re
import shlex

from ssmbc._api.command.arguments import FIT_FLAGS

_FLAGS = {name: flag for name, (flag, _) in FIT_FLAGS.items()} | {
    "missing": "--missing",
    "na_values": "--missing",
    "sep": "--sep",
    "decimal": "--decimal",
    "thousands": "--thousands",
    "skiprows": "--skip-rows",
}
_TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_OPTION = re.compile(rf"\b({'|'.join(_FLAGS)})=(\[(?:{_TEXT}|[^]])*]|{_TEXT}|-?\d+(?:\.\d+)?|\.\.\.)")
_PHRASES = {
    r"\n    .*": "",  # a formula, and the marks under it
    r", as with read_csv\(\.\.\., converters=.*?}\)": "",
    r", as with data\.\w+\(.*?\)(?=\.)": "",
    rf"read_csv\(\.\.\., ((?:{_TEXT}|[^)])*)\)": r"\1",
    r"\breject=False": "--no-reject",
    r" Its options are [\w, ]*\.": "",
    r"convert (it|the column) with astype\('category'\)": r"name \1 after --categorical",
}


def in_flags(message: str) -> str:
    """``message`` on one line, with ``--decimal ,`` for ``read_csv(..., decimal=",")``, and so on."""
    message = re.sub(r"(?<=has no option )'(\w+)'", lambda name: _FLAGS.get(name[1], name[0]), message)
    for phrase, replacement in _PHRASES.items():
        message = re.sub(phrase, replacement, message)
    return " ".join(_OPTION.sub(_as_flag, message).splitlines()).strip()


def _as_flag(option: re.Match[str]) -> str:
    try:
        value = ast.literal_eval(option[2])
    except (ValueError, SyntaxError):
        return option[0]
    values = value if isinstance(value, list) else [{...: "N", "\t": "tab"}.get(value, value)]
    # A lone comma or stop is quoted too, so that it is not taken for the sentence's.
    words = [f"'{word}'" if word in (",", ".") else shlex.quote(str(word)) for word in values]
    return " ".join([_FLAGS[option[1]], *words]) if words else f"{_FLAGS[option[1]]} with no value"
