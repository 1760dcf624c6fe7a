"""Naming, merging and splitting classes. None of them refits the estimator."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ssmbc._data import Labels, ModelData, did_you_mean
from ssmbc._data.hierarchy import Hierarchy
from ssmbc._data.labels import refuse_near_misses, refuse_spelling_clash
from ssmbc._data.levels import read_name, respell
from ssmbc._data.units import SEVERAL
from ssmbc._methods.common.individuals import Individuals
from ssmbc._methods.common.names import ClassNames, Decision
from ssmbc._methods.common.rows import RowsInMemory, RowSource, Tally
from ssmbc._methods.curation.model import describe
from ssmbc._methods.curation.state import Curation, Part, Split
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.fitted_model import MixtureModel
from ssmbc._methods.mixture.individuals import without_small_components
from ssmbc._runtime.options import check_count
from ssmbc._typing import Bools, Floats
from ssmbc.exceptions import OptionError


def rename(curation: Curation, fitted: RowSource, given: Any) -> Curation:
    """The curation of the ``fitted`` rows once some classes have the names ``given``, which all apply at once."""
    old = curation.names
    name_of = _read_names(given, old)
    groups: dict[Hashable, list[Hashable]] = {}
    for name in old.all:
        groups.setdefault(name_of.get(name, name), []).append(name)
    decisions = [Decision(before, [name]) for name, before in groups.items() if before != [name]]
    new = [name for name in old.new if groups.get(name) == [name]]
    known = [name for name in groups if name not in new]

    was_split = [decision.before[0] for decision in old.decisions if len(decision.after) > 1]
    hierarchy, moved = _rename_in_tree(old.hierarchy, groups, was_split)
    name_of = moved | name_of
    parts = tuple(
        Part(
            name_of.get(part.name, part.name),
            moved.get(part.parent, part.parent),
            part.is_decided or (part.name in old.new and part.name not in new),
        )
        for part in curation.parts
    )
    labels = curation.labels
    labels = labels and labels.renamed([name_of.get(name, name) for name in labels.classes])
    # A name that no label ever had was only the user's guess, and is free again once it has been corrected.
    has_labels = dict(zip(old.known, curation.description.tally.n_labeled, strict=False))
    guesses = [before[0] for before, _ in decisions if len(before) == 1 and has_labels.get(before[0]) == 0]
    aliases = {former: name_of.get(name, name) for former, name in old.aliases.items()}
    aliases |= {former: name for former, name in name_of.items() if former not in guesses}
    names = ClassNames(known, new, old.last_number, hierarchy, (*old.decisions, *decisions), aliases)
    renamed = replace(curation, names=names, parts=parts, labels=labels)

    members = np.array([[former in groups[name] for former in old.all] for name in names.all])
    description = curation.description
    tally = Tally(*(members @ counts for counts in description.tally))
    marginals = description.marginals and description.marginals.pool(members)
    if len(groups) == len(old.all) and set(moved.values()).isdisjoint(known):
        profile = description.profile.take(members.argmax(axis=1))
        return replace(renamed, description=description._replace(tally=tally, profile=profile, marginals=marginals))
    merged = describe(renamed, fitted.sample())
    if not fitted.has_rows:
        merged = merged._replace(tally=tally, marginals=marginals)
    return replace(renamed, description=merged)


def split(curation: Curation, fitted: RowsInMemory, name: Hashable, n: int) -> Curation:
    """The curation once a class is ``n`` known ones, under its name as their parent."""
    old = curation.names
    name = _find_class(name, old)
    check_count("n", n, 2)
    rows = curation.part_rows(fitted)
    sources = np.flatnonzero(curation.class_of_part == old.all.index(name)).tolist()
    made, shares = _fit_parts(fitted, np.isin(rows.part, sources), sources, name, n)

    children = old.numbered(str(name), n)
    at = old.known.index(name) if name in old.known else len(old.known)
    names = replace(
        old,
        known=[*old.known[:at], *children, *old.known[at + 1 :]],
        new=[other for other in old.new if other != name],
        hierarchy=old.hierarchy.with_children(dict.fromkeys(children, name)),
        decisions=(*old.decisions, Decision([name], list(children))),
    )
    parted = replace(
        curation,
        names=names,
        parts=(*curation.parts, *(Part(child, name, is_decided=True) for child in children)),
        splits=(*curation.splits, made),
        rows=rows.divide(sources, shares),
    )
    return replace(parted, description=describe(parted, fitted))


def _fit_parts(
    fitted: RowsInMemory, is_member: Bools, sources: list[int], name: Hashable, n: int
) -> tuple[Split, Floats]:
    """The default model with ``n`` classes on the members' adjusted rows, and every row's shares of those."""
    whole = fitted.data
    study = {key: getattr(whole, key) for key in ("groups", "weights")}
    study = {key: values[is_member] for key, values in study.items() if values is not None}
    X, no_labels = whole.X[is_member], Labels(np.full(is_member.sum(), -1), [], {})
    data = ModelData(X, no_labels, whole.index[is_member], whole.design, whole.families, whole.n_missing, **study)
    n_jobs = fitted.model.estimator.n_jobs
    estimator = SubspaceMixture(
        n_classes=n, families=data.families, depth=False, n_jobs=n_jobs, random_state=0, progress=False
    )
    try:
        estimator.fit(X, **data.study)
    except ValueError as error:
        raise OptionError(
            f"The {len(X):,} rows of {name!r} cannot be split into {n} classes. Ask for fewer."
        ) from error

    counts = Individuals(RowsInMemory(MixtureModel(estimator, data), data)).per_component
    is_anonymous = all(counts[estimator.model_.class_of == code].max() >= SEVERAL for code in range(n))
    made = Split(
        sources, without_small_components(estimator.model_, counts) if is_anonymous else estimator.model_, is_anonymous
    )
    shares = made.shares(whole.X)
    shares[is_member] = estimator.posterior_
    return made, shares


def _find_class(name: Hashable, names: ClassNames) -> Hashable:
    """The class of that name. One that is a number goes by its text too, as in ``to_frame``."""
    found = {str(each): each for each in names.all}.get(str(name), respell([name], names.all)[0])
    if found in names.all:
        return found
    advice = " To make a class of a lead, label a few of its rows." if str(name).startswith("lead_") else ""
    advice = " It is a parent." if name in names.hierarchy.parents else advice
    raise OptionError(f"{name!r} is no class.{advice or did_you_mean(name, names.all)} The classes are {names.all}.")


def _read_names(given: Any, names: ClassNames) -> dict[Hashable, Hashable]:
    """The new name of each class that gets one, spelled as the fit has it if it is in use."""
    if not hasattr(given, "items"):
        raise OptionError("rename takes a mapping from classes to names, as in rename({'new_1': 'Pvalb'}).")
    pairs = list(given.items())
    before = [_find_class(name, names) for name, _ in pairs]
    in_use = [*names.all, *names.hierarchy.names]
    after = respell([read_name(name, "rename") for _, name in pairs], in_use)
    fresh = [name for name in after if name not in in_use]
    refuse_spelling_clash(fresh, "rename", "Spell them alike.")
    refuse_near_misses(fresh, [name for name in in_use if name not in before], "rename, beside the fit,")
    name_of: dict[Hashable, Hashable] = {}
    for old, new in zip(before, after, strict=True):
        if name_of.setdefault(old, new) != new:
            raise OptionError(f"rename gives {old!r} two names, {name_of[old]!r} and {new!r}. Keep one.")
    return {old: new for old, new in name_of.items() if old != new}


def _rename_in_tree(
    tree: Hierarchy, groups: Mapping[Hashable, list[Hashable]], was_split: list[Hashable]
) -> tuple[Hierarchy, dict[Hashable, Hashable]]:
    """The tree once each group of classes has its name, and what becomes of any other of its names.

    A name that the tree lists keeps its place, and any other goes under its classes' nearest common parent. A class
    may take a parent's name. If no other class is left under that parent, it absorbs all the descendants. Otherwise
    the parent must be a class that was split, and it makes way as ``<name> (whole)``."""
    listed, places = tree.names, {}
    for name, before in groups.items():
        if name not in listed:
            first, *others = (tree.lineage(each)[1:] for each in before)
            places[name] = next((parent for parent in first if all(parent in line for line in others)), None)
    tree = tree.with_children(places)

    moved: dict[Hashable, Hashable] = {}
    for name in [name for name in groups if name in tree.parents]:
        below = [each for each in tree.parent_of if name in tree.lineage(each)[1:]]
        left = [each for each in below if each in groups]
        if not left:
            tree, moved = tree.with_children(dict.fromkeys(below)), moved | dict.fromkeys(below, name)
        elif name in was_split:
            whole = f"{name} (whole)"
            while whole in tree.names or whole in groups:
                whole += "'"
            children = [name, *(each for each in below if tree.parent_of[each] == name)]
            tree = tree.with_children({whole: tree.parent_of.get(name)} | dict.fromkeys(children, whole))
            moved[name] = whole
        else:
            raise OptionError(f"{name!r} is the parent of the class {left[0]!r}, so no class can have that name.")
    return tree, moved
