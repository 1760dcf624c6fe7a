"""What ``discover`` returns."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from ssmbc._api.blind_fit import find_classes
from ssmbc._data import ModelData
from ssmbc._data.levels import recode
from ssmbc._describe.profile import RELEVANT_FROM
from ssmbc._report import Summary, Table, list_names
from ssmbc._typing import Bools
from ssmbc.exceptions import OptionError
from ssmbc.neurons._parts import relevance_by_part
from ssmbc.results import Results

RUN = ["hidden", "part"]
SUBGROUP = [*RUN, "subgroup"]
OUTCOMES = ["recovered", "absorbed", "returned", "confused", "false_new"]


class Discovery:
    """Where each type's cells went while it was hidden. A subgroup is a new class of one of the fits.

    Attributes
    ----------
    cells : DataFrame on the cells' index, one row per fit and cell whose label it did not see
        The fit's ``hidden`` type and ``part``, the cell's ``label``, the class ``found``, and the ``outcome``. A cell
        of the hidden type is "recovered" in a subgroup or "absorbed" by a known type. A control has "returned" to its
        type, is "confused" with another, or is in a subgroup ("false_new").
    table : DataFrame, one row per fit
        The ``hidden`` type and the ``part``; the type's ``n_cells``, how many were ``recovered`` and ``absorbed``, and
        the type that most were ``absorbed_by``; ``n_subgroups``; and ``n_controls``, how many of them went ``astray``,
        and how many of those into a subgroup (``false_new``).
    subgroups : DataFrame indexed by hidden type, part and subgroup
        Its ``size``, and how many of its cells are of the hidden type (``recovered``), controls (``false_new``), and
        ``unlabeled`` in the data.
    relevance : DataFrame, subgroups × features
        As in ``ssmbc.fit``; NaN for a feature outside the fit's part.
    by_part : DataFrame, subgroups × parts
        The number of relevant features.
    fits : dict from (hidden type, part) to results
        Each fit in full, as ``ssmbc.fit`` gives it.
    """

    def __init__(
        self, truth: ModelData, parts: pd.Series, is_shown: Bools, fits: Mapping[tuple[int, Hashable], Results]
    ) -> None:
        self._truth, self._parts = truth, parts
        self.fits = {(truth.labels.classes[code], part): fit for (code, part), fit in fits.items()}
        cells, rows, subgroups, relevance = [], [], [], []
        for ((code, _), fit), key in zip(fits.items(), self.fits, strict=True):
            run = dict(zip(RUN, key, strict=True))
            traced = trace_cells(truth, is_shown, code, fit)
            cells.append(traced.assign(**run)[[*RUN, *traced]])
            rows.append(run | count_outcomes(traced, fit))
            for name in fit.new_classes:
                size, members = (fit.classification == name).sum(), traced["outcome"][traced["found"] == name]
                counts = (members == "recovered").sum(), (members == "false_new").sum()
                subgroups.append([*key, name, size, *counts, size - len(members)])
                relevance.append(fit.relevance.loc[name].reindex(parts.index).to_numpy())
        self.cells, self.table = pd.concat(cells), pd.DataFrame(rows)
        columns = [*SUBGROUP, "size", "recovered", "false_new", "unlabeled"]
        self.subgroups = pd.DataFrame(subgroups, columns=columns).set_index(SUBGROUP)
        self.relevance = pd.DataFrame(np.reshape(relevance, (-1, len(parts))), self.subgroups.index, parts.index)
        self.by_part = relevance_by_part(self.relevance, parts)

    def assignments(self, hidden: Hashable) -> pd.DataFrame:
        """Cells × parts: the subgroup or known type that each cell of the ``hidden`` type was put in."""
        code = find_classes([hidden], self._truth.labels.classes)[0]
        fits = {part: fit for (name, part), fit in self.fits.items() if name == self._truth.labels.classes[code]}
        if not fits:
            raise OptionError(f"{hidden!r} was not hidden. Use one of {list_names(self.table['hidden'].unique())}.")
        is_member = self._truth.labels.codes == code
        found = {part: fit.classification.array[is_member] for part, fit in fits.items()}
        return pd.DataFrame(found, self._truth.index[is_member]).rename_axis(columns="part")

    def summary(self, max_features: int | None = 3) -> Summary:
        """A report, with up to ``max_features`` of each subgroup's relevant features (None for all)."""
        facts = {
            "Labeled cells": int((self._truth.labels.codes >= 0).sum()),
            "Unlabeled cells": int((self._truth.labels.codes < 0).sum()),
            "Types": len(self._truth.labels.classes),
            "Features": len(self._parts),
        }
        table = self.table.rename(columns=lambda name: name.removeprefix("n_").replace("_", " "))
        controls = table.loc[table["controls"] > 0, [*RUN, "controls", "astray", "false new"]]
        tables = [
            Table(
                "Cells of the hidden type",
                table[[*RUN, "cells", "recovered", "subgroups", "absorbed", "absorbed by"]],
                note="Recovered cells are in a subgroup. The last column is the known type that absorbed most.",
                grouped=True,
            ),
            Table(
                "Controls",
                controls,
                note="Controls are cells of the other types whose label was hidden too. Those astray did not return "
                "to their type; the false new among them joined a subgroup.",
                grouped=True,
            ),
            Table(
                "Subgroups",
                pd.concat([self.subgroups[["size", "recovered"]], self.by_part], axis=1).reset_index(
                    allow_duplicates=True
                ),
                note="Under each part is its number of relevant features.",
                grouped=True,
            ),
            Table(
                "Features that set each subgroup apart",
                self._top_features(max_features),
                {"effect": "+.1f"},
                grouped=True,
            ),
        ]
        notes = [f"Formula: {self._truth.design.formula}"]
        if len(controls) < len(table):
            notes.append(
                "Where there are no controls, the default model can tell the hidden cells by their lack of a label "
                "alone, so recovering them is no evidence for the type. Lower fraction to get controls."
            )
        if stopped := [f"{name} ({part})" for (name, part), fit in self.fits.items() if not fit.converged]:
            notes.append(f"Fits that stopped at their iteration limit: {list_names(stopped)}. Raise max_iter.")
        return Summary("Each type hidden in turn", facts, tables, notes)

    def __repr__(self) -> str:
        return f"<Discovery of {self._truth.design.formula!r}: {len(self.fits)} fits; see summary()>"

    def _top_features(self, max_features: int | None) -> pd.DataFrame:
        rows = []
        for hidden, part, name in self.subgroups.index:
            params = self.fits[hidden, part].params.xs(name, level="class")
            effects = params.loc[params["relevance"] >= RELEVANT_FROM, "effect"].sort_values(key=abs, ascending=False)
            rows += [(f"{hidden}, {part}, {name}", *item) for item in effects.iloc[:max_features].items()]
        return pd.DataFrame(rows, columns=["subgroup", "feature", "effect"])


def trace_cells(truth: ModelData, is_shown: Bools, hidden: int, fit: Results) -> pd.DataFrame:
    """The ``label``, the class ``found`` and the ``outcome`` of each cell whose label the fit did not see."""
    codes, classes = truth.labels.codes, truth.labels.classes
    rows = np.flatnonzero((codes == hidden) | ((codes >= 0) & ~is_shown))
    found = fit.classification.cat.codes.to_numpy(dtype=np.int64)[rows]
    is_hidden, is_new = codes[rows] == hidden, found >= len(fit.known_classes)
    is_home = recode(codes[rows], classes, fit.known_classes) == found
    outcomes = np.select([is_hidden & is_new, is_hidden, is_home, ~is_new, is_new], range(len(OUTCOMES)))
    columns = {
        "label": [classes[code] for code in codes[rows]],
        "found": np.array(fit.classes, dtype=object)[found],
        "outcome": pd.Categorical.from_codes(outcomes, OUTCOMES),
    }
    return pd.DataFrame(columns, truth.index[rows])


def count_outcomes(traced: pd.DataFrame, fit: Results) -> dict[str, object]:
    """One fit's row of ``table``."""
    recovered, absorbed, returned, confused, false_new = traced["outcome"].value_counts()[OUTCOMES]
    absorbers = traced["found"][traced["outcome"] == "absorbed"].value_counts()
    return {
        "n_cells": recovered + absorbed,
        "recovered": recovered,
        "absorbed": absorbed,
        "absorbed_by": absorbers.index[0] if absorbed else pd.NA,
        "n_subgroups": len(fit.new_classes),
        "n_controls": returned + confused + false_new,
        "astray": confused + false_new,
        "false_new": false_new,
    }
