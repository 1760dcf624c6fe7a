"""The tables and notes that describe a fit of any method."""

import math

import numpy as np
import pandas as pd

from ssmbc._data import Design, ModelData
from ssmbc._describe.directions import MOST_LEVELS, rank_features
from ssmbc._describe.marginals import Marginals
from ssmbc._describe.profile import RELEVANT_FROM, ClassProfile
from ssmbc._report.table import Table, count_of, format_by_spread, format_value, join_remarks, list_names
from ssmbc._runtime.options import check_count
from ssmbc._typing import Floats, Ints

MAX_DOUBTFUL_ROWS = 5
PROFILES = "Profiles"  # the title of their table
_MOMENT_HEADERS = {"mean": "Mean", "sd": "SD", "background_mean": "Bg. mean", "background_sd": "Bg. SD"}


def check_feature_limit(max_features: int | None) -> None:
    """Refuse a ``max_features`` that is no count."""
    if max_features is not None:
        check_count("max_features", max_features, 0, "None for every relevant feature")


def tabulate_classes(
    relevance: pd.DataFrame, status: list[str], sizes: Ints, n_labeled: Ints, uncertainty: np.ndarray | None
) -> Table:
    """One row for each class. ``uncertainty`` is the total over its rows, if they are at hand."""
    columns = {
        "Class": relevance.index.astype(str),
        "Status": status,
        "Labeled": n_labeled,
        "Assigned": sizes,
        "Share": sizes / sizes.sum(),
        **({} if uncertainty is None else {"Mean uncertainty": uncertainty / np.where(sizes > 0, sizes, np.nan)}),
        "Subspace size": (relevance.to_numpy() >= RELEVANT_FROM).sum(axis=1),
    }
    return Table("Classes", pd.DataFrame(columns), {"Share": ".1%", "Mean uncertainty": ".3f"}, topic="classes")


def tabulate_relevant_features(
    design: Design, marginals: Marginals | None, sizes: Ints, params: pd.DataFrame, limit: int | None
) -> Table:
    """Up to ``limit`` relevant features of each class, strongest first. ``params`` runs class by class.

    Only a categorical feature needs the ``marginals``."""
    features = design.features
    relevance, effect = (params[name].to_numpy().reshape(-1, len(features)) for name in ("relevance", "effect"))
    moments = params[list(_MOMENT_HEADERS)].to_numpy().reshape(-1, len(features), len(_MOMENT_HEADERS))
    rows, n_cut, has_category, lacks_background = [], 0, False, False
    for code, name in enumerate(params.index[:: len(features)].get_level_values("class")):
        relevant = np.flatnonzero((relevance[code] >= RELEVANT_FROM) & (sizes[code] > 0))
        shown = relevant[np.argsort(-np.abs(effect[code, relevant]), kind="stable")][:limit]
        n_cut += len(relevant) - len(shown)
        for j in shown:
            term, levels, _ = features[j]
            if levels is None:
                mean, sd, background_mean, background_sd = moments[code, j]
                rest = _format_moments(background_mean, background_sd)
                if math.isnan(background_mean):
                    others = _pool_moments(moments[:, j, 0], moments[:, j, 1], sizes * (np.arange(len(sizes)) != code))
                    rest, lacks_background = [text and f"({text})" for text in _format_moments(*others)], True
                cells = [str(term.name), *_format_moments(mean, sd), *rest]
            else:
                assert marginals is not None
                cells, has_category = _describe_category(design, marginals, code, j), True
            rows.append([str(name), *cells, effect[code, j], relevance[code, j]])

    remarks = {
        f"Relevance of {RELEVANT_FROM} or more. Bg. is the background that the classes share where they do not stand "
        "apart. Effect is the unit-free distance from the rest.": True,
        "Where there is none, the other classes together stand in parentheses.": lacks_background,
        "A category shows one level's share in the class and in the other rows (see .profiles).": has_category,
        f"Not shown: {n_cut} more (see .params).": n_cut > 0,
    }
    return Table(
        "Relevant features, strongest first",
        pd.DataFrame(rows, columns=["Class", "Feature", *_MOMENT_HEADERS.values(), "Effect", "Relevance"]),
        dict.fromkeys(_MOMENT_HEADERS.values(), "s") | {"Effect": "+.2f", "Relevance": ".2f"},
        join_remarks(remarks),
        grouped=True,
        topic="features",
    )


def tabulate_profiles(profiles: pd.DataFrame, profile: ClassProfile, limit: int | None) -> Table:
    """The ``profiles`` of up to ``limit`` most telling features, in the table's order, with their commonest levels."""
    rows, n_shown = [], 0
    for j in np.sort(rank_features(profile)[:limit]):
        lines = profiles[profiles.index.codes[0] == j]
        lines = lines.iloc[np.sort(np.argsort(-lines.sum(axis=1).to_numpy(), kind="stable")[:MOST_LEVELS])]
        n_shown += len(lines)
        if lines.index.get_level_values("level").tolist() == ["mean", "sd"]:
            cells = [
                f"{format_by_spread(mean, sd)} ({format_by_spread(sd, sd)})" if sd >= 0 else ""
                for mean, sd in lines.to_numpy().T
            ]
            rows.append([str(lines.index[0][0]), "mean (SD)", *cells])
        else:
            for (feature, level), chances in lines.iterrows():
                rows.append([str(feature), str(level), *(format_value(chance, ".2f") for chance in chances)])
    classes = list(map(str, profiles.columns))
    remarks = {
        "Each row counts for a class by its probability of that class.": True,
        f"Not shown: {len(profiles) - n_shown} more lines (see .profiles).": n_shown < len(profiles),
    }
    frame = pd.DataFrame(rows, columns=["Feature", "Level", *classes])
    return Table(PROFILES, frame, dict.fromkeys(classes, "s"), join_remarks(remarks), grouped=True, topic="features")


def tabulate_doubtful_labels(doubtful: pd.DataFrame, limit: int = MAX_DOUBTFUL_ROWS) -> Table:
    """The worst few rows of ``doubtful_labels()``."""
    worst = doubtful.head(limit)
    frame = worst.reset_index(drop=True).astype({"label": str, "suggested": str}).rename(columns=str.capitalize)
    frame.insert(0, "Row", list(map(str, worst.index)))
    n_cut = len(doubtful) - len(worst)
    note = f"Not shown: {n_cut} more (see .doubtful_labels())." if n_cut else ""
    return Table("Labels that the fit contradicts", frame, {"Probability": ".2f"}, note, topic="labels")


def describe_data(data: ModelData, n_rows: int) -> list[str]:
    """Notes on how the table was read: unlabeled rows, features left out, and missing values."""
    notes = []
    if counts := data.labels.unlabeled_counts:
        markers = ", ".join(f"{marker} in {count_of(count, 'row')}" for marker, count in counts.items())
        notes.append(f"Read as unlabeled: {markers}.")
    for reason in sorted(set(data.design.left_out.values())):
        names = (name for name, why in data.design.left_out.items() if why == reason)
        notes.append(f"Left out as {reason}: {list_names(names)}.")
    if (reads := data.design.reads) is not None:
        total = "total" if reads.total is None else f"{reads.total!r}"
        held = "counts" if reads.depth.normalization is None else "normalized values were turned back into counts, and"
        held = held if reads.depth.scaling is None else "scaled or corrected values gave estimates of counts, which"
        notes.append(
            f"Depth: {count_of(len(reads.names), 'column')} of {held} are modeled relative to each row's {total}, "
            f"which is about {reads.depth.usual:,g} in the median. Their means and SDs are on a scale like log(1 + x), "
            f"at a common depth of {reads.depth.common:,.3g}. depth=False takes the values as they are."
        )
    if n_unchosen := data.design.n_unchosen:
        notes.append(
            f"The table is very wide, so {n_unchosen:,} columns that vary no more than others of their mean are no "
            "features. Each can still be a marker (see .markers())."
        )
    if matches := data.design.label_matches:
        notes.append(
            f"Matches the labels in every labeled row: {list_names(matches)}. If that is the label under another "
            "name, leave it out of the formula."
        )
    if n_missing := int(data.n_missing.sum()):
        percent = 100 * n_missing / (n_rows * len(data.n_missing))
        notes.append(
            f"Integrated out: {count_of(n_missing, 'missing value')} ({percent:.3g}% of all) in "
            f"{count_of(int(np.count_nonzero(data.n_missing)), 'feature')}. No row is dropped."
        )
    return notes


def _format_moments(mean: float, sd: float) -> list[str]:
    return [format_by_spread(mean, sd), format_by_spread(sd, sd)]


def _pool_moments(means: Floats, sds: Floats, sizes: Ints) -> tuple[float, float]:
    """The mean and sd of the rows of several classes."""
    is_usable = ~np.isnan(means) & (sizes > 0)
    means, sds, sizes = means[is_usable], np.nan_to_num(sds[is_usable]), sizes[is_usable]
    if sizes.sum() < 2:
        return math.nan, math.nan
    mean = float(np.average(means, weights=sizes))
    return mean, math.sqrt(((sizes - 1) @ sds**2 + sizes @ (means - mean) ** 2) / (sizes.sum() - 1))


def _describe_category(design: Design, marginals: Marginals, code: int, j: int) -> list[str]:
    """The cells of the level that a class has most in excess, with its share inside the class and outside it."""
    levels = marginals.levels_of(j)
    counts = marginals.counts[:, levels]
    if not counts[code].any():
        return [str(design.features[j].term.name), "", "", "", ""]
    rest = np.delete(counts, code, axis=0).sum(axis=0)
    inside, outside = counts[code] / counts[code].sum(), rest / (rest.sum() or 1)
    at = np.argmax(inside - outside, keepdims=True)
    (name,) = design.name_levels(marginals.feature[levels[at]], marginals.value[levels[at]])
    return [name, f"{inside[at].item():.0%}", "", f"{outside[at].item():.0%}", ""]
