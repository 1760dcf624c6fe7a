"""The groups of rows that were weighed as new classes, and what would settle them."""

from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from ssmbc._data import did_you_mean
from ssmbc._describe.contrast import Contrast, contrast_classes, contrast_rows, is_shifted
from ssmbc._describe.suggest import suggest_rows
from ssmbc._discovery.nearest_class import nearest_classes
from ssmbc._discovery.rule import detectable_size
from ssmbc._methods.common.classified import Classified
from ssmbc._report import Table, findings
from ssmbc._runtime.options import check_count
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats, Ints
from ssmbc.exceptions import FileError, OptionError

USUAL_ALPHA = 0.03  # for a method that has none


class Weighed(Classified):
    """The part of ``Results`` that shows the evidence for new classes.

    It reads the estimator's ``candidates_``, ``candidate_of_`` and ``detectable_size_``. Without the first two, each
    new class is an untested one.
    """

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """Every group that was weighed as a new class: the accepted ones, then the leads, each strongest first.

        The columns are its ``size``, ``n_labeled``, the ``p_value`` that allows for the search (NaN if no test was
        made), the ``nearest`` class, the ``distance`` to it in standard deviations, whether it was ``accepted``, and
        the ``reason``. No two share a row.
        """
        return self._explained.drop(columns="ground")

    @cached_property
    def candidate_membership(self) -> pd.Series:
        """Each row's candidate, or missing, as a categorical Series on the data's index."""
        values = pd.Categorical.from_codes(self._candidate_of, self._candidate_index().rename(None))
        return pd.Series(values, self.model_data.index, name="candidate")

    @property
    def detectable_size(self) -> float:
        """The fewest rows that a class needs for its lack of labels to name it; infinite with no labels.

        It follows from ``alpha`` and from the share of the known classes' rows that have a label, and allows for a
        sample that the test was run on, for copies of rows, and for labels that come by group. A smaller class is found
        only if it stands well apart.
        """
        return self._search.detectable_size

    @cached_property
    def components(self) -> pd.DataFrame:
        """The parts that the classes are made of, numbered from 1: each one's ``class``, ``size`` and ``n_labeled``."""
        class_of, member_of = self._numbered_components
        size, n_labeled = (
            np.bincount(rows, minlength=len(class_of)) for rows in (member_of, member_of[self._is_labeled()])
        )
        columns = {"class": self._class_values(class_of), "size": size, "n_labeled": n_labeled}
        return pd.DataFrame(columns, pd.RangeIndex(1, len(class_of) + 1, name="component"))

    @cached_property
    def component_membership(self) -> pd.Series:
        """Each row's most probable component among those of its class, on the data's index."""
        return pd.Series(self._numbered_components[1] + 1, self.model_data.index, name="component")

    def contrast(self, a: Hashable, b: Hashable | None = None) -> pd.DataFrame:
        """How the rows of one class or lead differ from another's, feature by feature, strongest first.

        Parameters
        ----------
        a, b : name of a class or a lead
            ``b`` is by default the class nearest to ``a``. A class is compared with a lead without the lead's rows.

        Returns
        -------
        DataFrame
            The ``mean`` of ``a``, the ``other_mean`` of ``b``, and the ``effect``: their difference in pooled standard
            deviations. A categorical feature has no means, and its effect no sign. ``attrs["other"]`` names ``b``.
        """
        self._require_rows()
        names, n_classes = [*self.known_classes, *self._candidate_index()], len(self.classes)
        first = _find_group(a, names)
        second = self._nearest_class(first) if b is None else _find_group(b, names)
        if empty := [names[code] for code in (first, second) if code < n_classes and not self._tally.sizes[code]]:
            raise OptionError(f"The class {empty[0]!r} has no row here, so there is nothing to compare.")
        if first == second:
            raise OptionError(f"A contrast needs two classes or leads, and has only {names[first]!r}. See .candidates.")
        group, code = self.estimator.labels_, self._candidate_of + len(self.known_classes)
        group = np.where(np.isin(code, [first, second]) & (code >= n_classes), code, group)
        data = self.model_data
        weight = np.ones(self.nobs) if data.weights is None else data.weights / data.weights.mean()
        sides = weight * (group == first), weight * (group == second)
        found = contrast_rows(data.X, *sides, data.design.is_categorical, Threads())
        table = _strongest_first(pd.DataFrame(found._asdict(), data.design.names))
        table.attrs["other"] = names[second]
        return table

    def suggest_labels(self, n: int = 10) -> pd.DataFrame:
        """The ``n`` unlabeled rows most worth an expert's time, best first, on those rows' index.

        First come typical rows of the new classes and of the leads, whose labels would settle them. The columns are
        the row's present ``class``, its ``uncertainty``, the ``reason``, and its ``position`` in the data. The rows
        complement each other, and any first few of them are the best few. A row with an uncertain label counts as
        labeled.
        """
        check_count("n", n, 0)
        posterior, data, group = self._posterior(), self.model_data, self._candidate_of
        rows, is_typical, rivals = suggest_rows(
            data.X, data.design.is_categorical, posterior, self._profile, self._is_labeled(), group, self._turns(), n
        )
        assigned = self.estimator.labels_[rows]
        columns = {
            "class": self._class_values(assigned),
            "uncertainty": self.uncertainty.to_numpy()[rows],
            "reason": list(map(self._explain_suggestion, assigned, np.where(is_typical, group[rows], -1), rivals)),
            "position": rows,
        }
        return pd.DataFrame(columns, data.index[rows])

    def _differences(self, name: str) -> pd.DataFrame:
        """The rows of a candidate's contrast with its nearest class that show a difference.

        They come from the profile, which every form of a fit has. Only a lead and a category need the rows."""
        at, design, tally = self._candidate_index().get_loc(name), self.model_data.design, self._tally
        code, other = len(self.known_classes) + at, self._candidates["nearest"][at]
        table = pd.DataFrame(np.nan, design.names, Contrast._fields)
        if code < len(self.classes):
            table[:] = np.column_stack(contrast_classes(self._profile, code, other))
        if code >= len(self.classes) or design.is_categorical.any():
            with suppress(FileError, OptionError):  # the rows are not at hand
                table = table.fillna(self.contrast(name))
        is_reference = other < len(self.known_classes) and not tally.n_labeled[other]  # it was described elsewhere
        n_rows = min(self._candidates["size"][at], np.inf if is_reference else tally.sizes[other])
        n_levels = np.array([len(feature.levels or ()) for feature in design.features])
        return _strongest_first(table[is_shifted(table["effect"].to_numpy(), n_rows, n_levels)])

    def _turns(self) -> list[int]:
        """Whose turn it is to give a row: a new class has two turns, a lead that counts three, and any other one."""
        new, leads = list(range(len(self.new_classes))), range(len(self.new_classes), len(self._candidates))
        close = [at for at in leads if at == leads[0] or self._candidates["p_value"][at] <= findings.NEAR]
        return [*new, *close, *new, *close, *close, *(at for at in leads if at not in close)]

    def _explain_suggestion(self, code: int, candidate: int, rival: int) -> str:
        if candidate >= 0:
            return f"typical of {self._candidate_index()[candidate]}"
        if rival >= 0:
            return f"between {self.classes[code]} and {self.classes[rival]}"
        return f"in a part of {self.classes[code]} with no label"

    @property
    def _is_recorded(self) -> bool:
        return getattr(self.estimator, "candidates_", None) is not None

    @cached_property
    def _candidates(self) -> pd.DataFrame:
        """The new classes in their order, then the leads, strongest first. ``nearest`` is a class's position."""
        if self._is_recorded:
            return self.estimator.candidates_.iloc[self._order].reset_index(drop=True)
        n_known, (nearest, distance) = len(self.known_classes), self._new_neighbors()
        labeled = self.estimator.labels_[self._is_labeled()] if self.has_rows else np.empty(0, dtype=np.int64)
        columns = {
            "size": self._tally.sizes[n_known:],
            "n_labeled": np.bincount(labeled, minlength=len(self.classes))[n_known:],
            "p_value": np.nan,
            "nearest": nearest,
            "distance": distance,
            "ground": findings.UNTESTED,
        }
        return pd.DataFrame(columns)

    @cached_property
    def _explained(self) -> pd.DataFrame:
        """``candidates``, with the ground of each."""
        found, n_known = self._candidates, len(self.known_classes)
        nearest = found["nearest"].to_numpy()
        table = found.assign(
            nearest=self._class_values(np.where(nearest == n_known + np.arange(len(found)), -1, nearest)),
            accepted=np.arange(len(found)) < len(self.new_classes),
        ).set_axis(self._candidate_index())
        reasons = [findings.explain(candidate, self._search) for candidate in table.itertuples()]
        table = table.assign(reason=pd.array(reasons, dtype="str"))
        return table.sort_values(["accepted", "p_value"], ascending=[False, True], kind="stable")

    @cached_property
    def _order(self) -> Ints:
        n_new, p_value = len(self.new_classes), self.estimator.candidates_["p_value"].to_numpy()
        return np.append(np.arange(n_new), n_new + np.argsort(p_value[n_new:], kind="stable"))

    @cached_property
    def _candidate_of(self) -> Ints:
        self._require_rows()
        if self._is_recorded:
            return np.append(np.argsort(self._order), -1)[self.estimator.candidate_of_]
        return np.maximum(self.estimator.labels_ - len(self.known_classes), -1)

    def _candidate_index(self) -> pd.Index:
        leads = self._free_names("lead", len(self._candidates) - len(self.new_classes))
        return pd.Index([*self.new_classes, *leads], dtype="str", name="candidate")

    def _nearest_class(self, group: int) -> int:
        at = group - len(self.known_classes)
        return int(self._candidates["nearest"][at] if at >= 0 else self._neighbors[0][group])

    @cached_property
    def _neighbors(self) -> tuple[Ints, Floats]:
        """Each class's nearest, and the distance to it."""
        n_classes = len(self.classes)
        if not self.has_rows:
            return np.arange(n_classes), np.full(n_classes, np.nan)
        found = self._discriminants
        return nearest_classes(found.points.values, found.assigned, n_classes, np.arange(n_classes))

    def _new_neighbors(self) -> tuple[Ints, Floats]:
        nearest, distance = self._neighbors
        return nearest[len(self.known_classes) :], distance[len(self.known_classes) :]

    def _components(self) -> tuple[Ints, Ints]:
        """Each component's class, and each row's component."""
        return np.arange(len(self.classes)), self.estimator.labels_

    @cached_property
    def _numbered_components(self) -> tuple[Ints, Ints]:
        """The same, class by class, largest first."""
        self._require_rows()
        class_of, member_of = self._components()
        order = np.lexsort((-np.bincount(member_of, minlength=len(class_of)), class_of))
        return class_of[order], np.argsort(order)[member_of]

    @cached_property
    def _search(self) -> findings.Search:
        n_known, options = len(self.known_classes), self.estimator.get_params(deep=False)
        n_labeled = int(self._is_labeled().sum() if self.has_rows else self._tally.n_labeled.sum())
        rate, alpha = min(n_labeled / max(self._tally.sizes[:n_known].sum(), 1), 1), options.get("alpha", USUAL_ALPHA)
        limit = findings.find_limit(options, n_known, len(self.new_classes))
        size = float(getattr(self.estimator, "detectable_size_", None) or detectable_size(rate, alpha))
        return findings.Search(n_known, self.nobs - n_labeled, rate, alpha, size, limit, self._is_tested())

    def _is_tested(self) -> bool:
        """Whether the test of a new class decided which there are."""
        return self._is_recorded

    def _tabulate_candidates(self) -> Table:
        return findings.tabulate_candidates(self._explained)

    def _describe_search(self) -> list[str]:
        return findings.describe_search(self._explained, self._search, self._differences)


def _find_group(name: Hashable, names: list[Hashable]) -> int:
    """Its position. A class that is a number goes by its text too, as in ``to_frame``."""
    if isinstance(name, Hashable) and name in names:
        return names.index(name)
    if isinstance(name, str) and name in (texts := list(map(str, names))):
        return texts.index(name)
    raise OptionError(f"{name!r} is no class or lead.{did_you_mean(name, names)} See .classes and .candidates.")


def _strongest_first(contrast: pd.DataFrame) -> pd.DataFrame:
    return contrast.sort_values("effect", key=abs, ascending=False, kind="stable")
