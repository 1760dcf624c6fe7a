"""The groups of rows that were weighed as new classes, and what would settle them.

A candidate's position counts the new classes in their order, and then the leads, strongest first. A group is a class
or a lead, and its code counts the known classes and then the candidates.
"""

from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pandas as pd

from ssmbc._data import did_you_mean
from ssmbc._describe.contrast import Contrast, contrast_classes, is_shifted
from ssmbc._describe.suggest import suggest_rows
from ssmbc._discovery.nearest_class import nearest_classes
from ssmbc._discovery.rule import detectable_size
from ssmbc._methods.common import by_feature, by_row
from ssmbc._methods.common.model import FittedModel
from ssmbc._methods.common.rows import RowsInMemory, RowSource
from ssmbc._report import findings
from ssmbc._typing import Ints
from ssmbc.exceptions import OptionError

USUAL_ALPHA = 0.03  # for a method that has none


class WeighedGroups:
    """A fit's candidates. For a method that made no test, they are its new classes.

    Attributes
    ----------
    table : DataFrame
        By position, with the code of each one's ``nearest`` class.
    search : Search
        The terms on which they were sought.
    explained : DataFrame
        ``Results.candidates``, with the ``ground`` of each.
    """

    def __init__(self, model: FittedModel, rows: RowSource, fitted_rows: RowSource) -> None:
        self.model = model
        self.rows = rows
        self.n_known = len(model.names.known)
        self.n_classes = len(model.names.all)
        recorded = model.candidates()
        self.table = (self._list_untested() if recorded is None else recorded).copy()
        if model.names.hierarchy.parents:
            self.table["parent"] = pd.Series([*model.candidate_parents(), *[None] * len(self.table)], dtype=object)
        self.table = self.table.iloc[_order(model)].set_axis(_name_candidates(model))
        if model is not model.fitted and rows.has_rows and self.table["distance"].isna().any():
            self._measure_distances(rows.whole())
        self.search = _recall_search(model.fitted, fitted_rows)._replace(has_decisions=bool(model.names.decisions))
        if rows.has_rows:
            is_given = rows.whole().is_labeled | rows.whole().has_parent_label
            self.search = self.search._replace(n_pseudo_labels=int(np.sum(fitted_rows.whole().is_labeled & ~is_given)))
            if not is_given.any():  # pseudo-labels alone are no sample
                self.search = self.search._replace(label_rate=0, labels_are_random=False, detectable_size=np.inf)
        self.explained = self._explain()

    def contrast(self, a: Hashable, b: Hashable | None, by_level: bool = False) -> pd.DataFrame:
        """How the rows of group ``a`` differ from those of ``b``, or of its nearest class."""
        rows = self.rows.sample()
        names = [*self.model.names.known, *self.table.index]
        first = _find_group(a, names)
        if b is not None:
            second = _find_group(b, names)
        elif first < self.n_known:
            second = rows.neighbors[0][first]
        else:
            second = self.table.at[names[first], "nearest"]
        for code in (first, second):
            if code < self.n_classes and not rows.tally.sizes[code]:
                raise OptionError(f"The class {names[code]!r} has no row here, so there is nothing to compare.")
        if first == second:
            raise OptionError(f"A contrast needs two classes or leads, and has only {names[first]!r}. See .candidates.")

        candidate = self.n_known + _candidate_of_row(rows)
        in_compared_lead = np.isin(candidate, [first, second]) & (candidate >= self.n_classes)
        group = np.where(in_compared_lead, candidate, rows.assigned)
        compare = by_feature.contrast_levels if by_level else by_feature.contrast
        table = compare(rows, group == first, group == second)
        table.attrs["other"] = names[second]
        return table

    def differences(self, name: str) -> pd.DataFrame:
        """The lines of a candidate's contrast with its nearest class that show a difference.

        They come from the profile, which every source has. Only a lead and a category need the rows."""
        design = self.model.design
        code = self.n_known + self.table.index.get_loc(name)
        nearest = self.table.at[name, "nearest"]
        is_lead = code >= self.n_classes
        table = pd.DataFrame(np.nan, design.names, Contrast._fields)
        if not is_lead:
            table[:] = np.column_stack(contrast_classes(self.rows.profile, code, nearest))
        if self.rows.has_sample and (is_lead or design.is_categorical.any()):
            with suppress(OptionError):  # the nearest class has no row here
                table = table.fillna(self.contrast(name, None))

        n_rows = self.table.at[name, "size"]
        is_described_by_reference = nearest < self.n_known and not self.rows.tally.n_labeled[nearest]
        if not is_described_by_reference:
            n_rows = min(n_rows, self.rows.tally.sizes[nearest])
        n_levels = np.array([len(feature.levels or ()) for feature in design.features])
        return by_feature.strongest_first(table[is_shifted(table["effect"].to_numpy(), n_rows, n_levels)])

    def suggest_labels(self, n: int) -> pd.DataFrame:
        """The ``n`` rows to label next, with their positions in the sample."""
        rows = self.rows.sample()
        names = self.model.names
        candidate = _candidate_of_row(rows)
        chosen, is_typical, rivals = suggest_rows(
            rows.data.X,
            rows.data.design.is_categorical,
            rows.model.posterior(),
            rows.profile,
            rows.is_labeled,
            candidate,
            self._turns(),
            n,
        )

        def explain(row: int, is_typical: bool, rival: int) -> str:
            own = names.all[rows.assigned[row]]
            if is_typical:
                return f"typical of {self.table.index[candidate[row]]}"
            return f"between {own} and {names.all[rival]}" if rival >= 0 else f"in a part of {own} with no label"

        columns = {
            "class": names.decode(rows.assigned[chosen]),
            "uncertainty": by_row.uncertainty(rows).to_numpy()[chosen],
            "reason": list(map(explain, chosen, is_typical, rivals)),
            "position": chosen,
        }
        return pd.DataFrame(columns, rows.data.index[chosen])

    def _turns(self) -> list[int]:
        """Whose turn it is to give a row: a new class has two turns, a lead that counts three, and any other one."""
        n_new = len(self.model.names.new)
        new = range(n_new)
        leads = range(n_new, len(self.table))
        strong = [at for at in leads if at == n_new or self.table["p_value"].iloc[at] <= findings.NEAR]
        weak = [at for at in leads if at not in strong]
        return [*new, *strong, *new, *strong, *strong, *weak]

    def _list_untested(self) -> pd.DataFrame:
        """The table for a fit that recorded none. Without the rows, a class is its own nearest, at no distance."""
        new = np.arange(self.n_known, self.n_classes)
        table = pd.DataFrame({"size": self.rows.tally.sizes[new], "n_labeled": 0, "p_value": np.nan})
        table = table.assign(nearest=new, distance=np.nan, ground=findings.UNTESTED)
        if self.rows.has_rows:
            rows = self.rows.whole()
            table["n_labeled"] = np.bincount(rows.assigned[rows.is_labeled], minlength=self.n_classes)[new]
        if (evidence := self.model.evidence()) is not None:
            return table.assign(nearest=evidence["nearest"], distance=evidence["distance"])
        if self.rows.has_rows:
            nearest, distance = self.rows.whole().neighbors
            return table.assign(nearest=nearest[new], distance=distance[new])
        return table

    def _measure_distances(self, rows: RowsInMemory) -> None:
        """Find the nearest class of each candidate whose distance a decision has outdated."""
        found, candidate = rows.discriminants, _candidate_of_row(rows)
        group_of = np.where(candidate >= 0, self.n_known + candidate, rows.assigned)[found.rows]
        asked = self.n_known + np.arange(len(self.table))
        nearest, distance = nearest_classes(found.points.values, group_of, self.n_classes, asked)
        is_outdated = self.table["distance"].isna()
        self.table.loc[is_outdated, "nearest"] = nearest[is_outdated]
        self.table.loc[is_outdated, "distance"] = distance[is_outdated]

    def _explain(self) -> pd.DataFrame:
        codes = self.n_known + np.arange(len(self.table))
        nearest = self.table["nearest"].to_numpy()
        nearest = self.model.names.decode(np.where(nearest == codes, -1, nearest))
        table = self.table.assign(nearest=nearest, accepted=codes < self.n_classes)
        reasons = [findings.explain(candidate, self.search) for candidate in table.itertuples()]
        table = table.assign(reason=pd.array(reasons, dtype="str"))
        if "parent" in table:
            table["parent"] = table.pop("parent")
        return table.sort_values(["accepted", "p_value"], ascending=[False, True], kind="stable")


def candidate_membership(rows: RowsInMemory) -> pd.Series:
    """The name of each row's candidate, or a missing value."""
    values = pd.Categorical.from_codes(_candidate_of_row(rows), _name_candidates(rows.model).rename(None))
    return pd.Series(values, rows.data.index, name="candidate")


def _recall_search(model: FittedModel, rows: RowSource) -> findings.Search:
    """The terms of the estimator's own search, whatever has become of its classes since."""
    n_known = len(model.names.known)
    tally = rows.tally
    options = model.estimator.get_params(deep=False)
    alpha = options.get("alpha", USUAL_ALPHA)
    n_labeled = int(rows.whole().is_labeled.sum() if rows.has_rows else tally.n_labeled.sum())
    label_rate = min(n_labeled / max(tally.sizes[:n_known].sum(), 1), 1)
    is_random = bool(model.estimator.labels_are_random_)
    size = model.estimator.detectable_size_ or detectable_size(label_rate, alpha)
    return findings.Search(
        n_known=n_known,
        n_unlabeled=int(tally.sizes.sum()) - n_labeled,
        label_rate=label_rate,
        alpha=alpha,
        detectable_size=float(size) if is_random else np.inf,
        limit=findings.find_limit(options, n_known, len(model.names.new)),
        is_tested=model.follows_test and model.estimator.candidates_ is not None,
        labeling=options.get("labeling", "auto"),
        labels_are_random=is_random,
    )


def _order(model: FittedModel) -> Ints:
    """For each position, the candidate's line in the model's ``candidates``."""
    n_new = len(model.names.new)
    recorded = model.candidates()
    p_values = np.empty(0) if recorded is None else recorded["p_value"].to_numpy()
    return np.append(np.arange(n_new), n_new + np.argsort(p_values[n_new:], kind="stable"))


def _name_candidates(model: FittedModel) -> pd.Index:
    n_leads = len(_order(model)) - len(model.names.new)
    return pd.Index([*model.names.new, *model.names.numbered("lead", n_leads)], dtype="str", name="candidate")


def _candidate_of_row(rows: RowsInMemory) -> Ints:
    """The position of each row's candidate, or -1."""
    positions = np.append(np.argsort(_order(rows.model)), -1)
    return positions[rows.model.candidate_of_row()]


def _find_group(name: Hashable, names: list[Hashable]) -> int:
    """The group's code. A class that is a number goes by its text too, as in ``to_frame``."""
    if isinstance(name, Hashable) and name in names:
        return names.index(name)
    texts = list(map(str, names))
    if isinstance(name, str) and name in texts:
        return texts.index(name)
    raise OptionError(f"{name!r} is no class or lead.{did_you_mean(name, names)} See .classes and .candidates.")
