"""The tables of the methods that give each row one class: feature weights, and the steps of KMF."""

import numpy as np
import pandas as pd

from ssmbc._report.table import Table


def tabulate_weights(weights: pd.DataFrame, limit: int | None) -> Table:
    """Up to ``limit`` of the heaviest features of each class, or of all classes at once if they share their weights."""
    values, names = weights.to_numpy(), list(map(str, weights.index))
    if len(values) > 1 and (values == values[0]).all():
        values, names = values[:1], ["all classes"]
    rows = [
        [name, str(weights.columns[j]), row[j]]
        for name, row in zip(names, values, strict=True)
        for j in np.argsort(-row, kind="stable")[:limit]
    ]
    frame = pd.DataFrame(rows, columns=["Class", "Feature", "Weight"])
    note = "The weights apply to standardized features (see .weights)."
    return Table("Feature weights, heaviest first", frame, {"Weight": ".3g"}, note, grouped=True)


def tabulate_subspaces(subspaces: pd.DataFrame, relevance: pd.DataFrame, limit: int | None) -> Table:
    """Up to ``limit`` of the features that KMF selected for each class, the most relevant first."""
    rows = []
    for name, is_selected, sureness in zip(subspaces.index, subspaces.to_numpy(), relevance.to_numpy(), strict=True):
        selected = np.flatnonzero(is_selected)
        shown = [str(subspaces.columns[j]) for j in selected[np.argsort(-sureness[selected], kind="stable")][:limit]]
        if len(shown) < len(selected):
            shown.append(f"({len(selected) - len(shown)} more)")
        rows += [[str(name), feature] for feature in shown]
    note = "What each class was clustered on (see .subspaces). The subspace size above counts relevant features."
    return Table("Selected subspaces", pd.DataFrame(rows, columns=["Class", "Feature"]), note=note, grouped=True)


def tabulate_genuine_clusters(genuine: pd.DataFrame) -> Table:
    """What each known class claimed, from ``KMFResults.genuine_clusters``."""
    frame = _by_class(genuine[["n_clusters", "claimed", "own_labels", "other_labels", "adopted"]])
    note = (
        "Of the clusters in its subspace, a class claims the one with most of its labels. It adopts the nearest of the "
        "rows that no known or new class takes."
    )
    return Table("Genuine clusters", frame.rename(columns={"N clusters": "Clusters"}), note=note)


def tabulate_repeated_rows(genuine: pd.DataFrame) -> Table:
    """How the rows in several genuine clusters were settled."""
    frame = _by_class(genuine.loc[genuine["repeated"] > 0, ["repeated", "kept_by_label", "kept_by_distance", "ceded"]])
    return Table("Rows in several genuine clusters", frame)


def tabulate_votes(votes: pd.DataFrame, rounds: pd.DataFrame) -> Table:
    """A column for each round of phase 2, from ``KMFResults.votes`` and ``rounds``."""
    parts = [
        rounds["rows"].rename("Unclaimed rows"),
        votes.add_prefix("Vote of "),
        rounds["n_clusters"].rename("Clusters made"),
        rounds["n_new_classes"].rename("Kept as new classes"),
    ]
    frame = pd.concat(parts, axis=1).astype("Int64").T.add_prefix("Round ").reset_index(names="")
    note = "No index can vote for one cluster, so a separate test can overrule them. A blank is no vote."
    return Table("The number of new clusters", frame if len(rounds) else frame[:0], note=note)


def _by_class(counts: pd.DataFrame) -> pd.DataFrame:
    frame = counts.rename(columns=lambda name: name.replace("_", " ").capitalize())
    return frame.rename(index=str).reset_index(names="Class")
