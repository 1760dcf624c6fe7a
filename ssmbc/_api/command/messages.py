"""The library's messages, reworded for someone at a shell."""

import ast
import re
import shlex
from typing import Any

from ssmbc._api.command.arguments import FIT_FLAGS

_FLAGS = {name: flag for name, (flag, _) in FIT_FLAGS.items()} | {
    "missing": "--missing",
    "na_values": "--missing",
    "layer": "--layer",
    "sep": "--sep",
    "decimal": "--decimal",
    "thousands": "--thousands",
    "skiprows": "--skip-rows",
}
_TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_OPTION = re.compile(
    rf"\b({'|'.join(_FLAGS)})=(\[(?:{_TEXT}|[^]])*]|\{{(?:{_TEXT}|[^}}])*}}|{_TEXT}|-?\d+(?:\.\d+)?|\.\.\.)"
)
_PHRASES: dict[str, Any] = {
    r", as with read_csv\(\.\.\., converters=.*?}\)": "",
    r", as with data(\.\w+\(.*?\)|\[.*?])(?=\.)": "",
    rf"read_csv\(\.\.\., ((?:{_TEXT}|[^)])*)\)": r"\1",
    r"\breject=False": "--no-reject",
    r"\bdepth=(True|False)": lambda found: f"--depth {found[1].lower()}",
    r"\bGive layer= one": "Give --layer one",
    r"\bas groups= if": "as --groups if",
    r"\b(Give|Raise) n_clusters": r"\1 --n-clusters",
    r"\bn_classes=range\((\d+), (\d+)\)": lambda found: f"--n-classes {found[1]}-{int(found[2]) - 1}",
    r"a Dask DataFrame(: .*) Call the table's compute\(\) first": r"a folder\1 Join its files into one first",
    r" If no file changed, .* persist\(\) it before the fit\.": "",
    r" Its options are [\w, ]*\.": "",
    r"convert (it|the column) with astype\('category'\)": r"name \1 after --categorical",
}


def in_flags(message: str) -> str:
    """``message`` on one line, with ``--decimal ,`` for ``read_csv(..., decimal=",")``, and so on."""
    message = re.sub(r"(?<=has no option )'(\w+)'", lambda name: _FLAGS.get(name[1], name[0]), message)
    message = re.sub(r"\n    (.*)\n    ( *)(\^+)", _quote_underlined, message)
    message = re.sub(r":\n    (.*~.*)\n", lambda formula: f": --formula {shlex.quote(formula[1])}. ", message)
    for phrase, replacement in _PHRASES.items():
        message = re.sub(phrase, replacement, message)
    return " ".join(_OPTION.sub(_as_flag, hierarchy_as_flag(message)).splitlines()).strip()


def hierarchy_as_flag(text: str) -> str:
    """The text with the flag in place of ``hierarchy={...}``, whose names the sentence has already given."""
    option = rf"\bhierarchy=\{{(?:{_TEXT}|[^}}])*}}"
    return re.sub(option, "--hierarchy FILE, a table with the columns parent and child", text)


def _quote_underlined(shown: re.Match[str]) -> str:
    """The part of a formula that has marks under it, since one line has no room for them."""
    line, start = shown[1], len(shown[2])
    part = line[start : start + len(shown[3])].strip()
    return f" (At {part!r} in {line!r}.)" if part else f" (After {line[:start]!r}.)"


def _as_flag(option: re.Match[str]) -> str:
    try:
        value = ast.literal_eval(option[2])
    except (ValueError, SyntaxError):
        return option[0]
    if isinstance(value, dict):  # of the options that have flags, only missing takes one
        return " ".join(shlex.join(["--missing-in", name, *map(str, codes)]) for name, codes in value.items())
    values = value if isinstance(value, list) else [{...: "N", "\t": "tab"}.get(value, value)]
    # A lone comma or stop is quoted too, so that it is not taken for the sentence's.
    words = [f"'{word}'" if word in (",", ".") else shlex.quote(str(word)) for word in values]
    flag = _FLAGS[option[1]]
    if any(re.match(r"-(?!\d*\.?\d+$).", str(word)) for word in values):  # argparse would take it for a flag
        return " ".join(f"{flag}={word}" for word in words)
    return " ".join([flag, *words]) if words else f"{flag} with no value"
