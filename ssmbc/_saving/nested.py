"""A further mixture inside a file, with the entries and the checks of the default method's own."""

import sys
from collections.abc import Mapping
from typing import Any

from ssmbc._saving.entry import check_values, fill_defaults, measure
from ssmbc._saving.format import FORMAT_VERSION, METHODS

_ENTRIES = {name: entry for name, entry in METHODS["3smbc"].items() if name.startswith("model.")}


def pack_model(values: Mapping[str, Any]) -> dict[str, Any]:
    """The entries ``model.*``, as one value of a header."""
    kept = {name: _ENTRIES[name].convert(value) for name, value in values.items() if value is not None}
    packed = {"format_version": FORMAT_VERSION, "values": kept}
    unpack_model(packed)
    return packed


def unpack_model(packed: Mapping[str, Any]) -> dict[str, Any]:
    """Those entries, checked."""
    values = dict.fromkeys(_ENTRIES) | packed["values"]
    sizes = measure(_ENTRIES, values) | {"classes": int(values["model.class_of"].max()) + 1, "rows": sys.maxsize - 1}
    fill_defaults(_ENTRIES, values, sizes, packed["format_version"])
    check_values(_ENTRIES, values, sizes)
    return values
