"""What the summary says of a latent class model."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._data import Design
from ssmbc._methods.mixture.latent.search import N_STARTS, at_floor
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._report.table import Table, count_of, list_names

BOUNDARY_ROWS = 0.01  # a class that is expected to give an answer in fewer rows gives it with a probability of 0
_COLUMNS = {
    "n_classes": ("Classes", "d"),
    "loglik": ("Log-lik.", ".2f"),
    "df": ("df", "d"),
    **{name: (name.upper(), ".1f") for name in ("aic", "bic", "sabic", "icl")},
    "entropy": ("Entropy", ".3f"),
    "smallest": ("Smallest", ".1%"),
    "n_at_best": ("At best", "d"),
}


def tabulate_enumeration(estimator: Any) -> Table:
    """The enumeration, with the chosen count marked."""
    table = estimator.enumeration_
    frame = table[list(_COLUMNS)].set_axis([header for header, _ in _COLUMNS.values()], axis=1)
    frame[""] = np.where(table["n_classes"] == len(estimator.classes_), "<-", "")
    note = (
        "Lower criteria are better, and the arrow marks the fit. Smallest is the least share of a class. At best is "
        f"how many of {count_of(estimator.n_starts or N_STARTS, 'start')} reached the log-likelihood; those that "
        "trail are stopped early."
    )
    return Table("Number of classes", frame, dict(_COLUMNS.values()), note, topic="classes")


def tabulate_shares(model: Model, classes: pd.Index) -> Table:
    """The mixing proportions."""
    frame = pd.DataFrame({"Class": classes.astype(str), "Share": model.mixture.weight, "Expected rows": model.sizes})
    note = "The model's estimates. Where classes overlap, the assigned rows have other shares."
    return Table("Estimated shares", frame, {"Share": ".1%", "Expected rows": ".1f"}, note, topic="classes")


def describe_choice(estimator: Any) -> str:
    """A paragraph on what set the number of classes."""
    counts, chosen = estimator.enumeration_["n_classes"].tolist(), len(estimator.classes_)
    n_known, name = estimator.n_known_classes_, (estimator.criterion or "bic").upper()
    text = f"The latent class model has {count_of(chosen, 'class')}"
    if n_known:
        text += f": {n_known} known and {chosen - n_known} new"
    if len(counts) == 1:
        return f"{text}. No other number was compared, and no test was made."
    values = estimator.enumeration_.set_index("n_classes")[name.lower()]
    rival = values.drop(chosen).idxmin()
    tried = f"{counts[0]} to {counts[-1]}" if counts[-1] - counts[0] == len(counts) - 1 else list_names(counts)
    return (
        f"{text}. It has the lowest {name} of the models with {tried} classes: {values[rival] - values[chosen]:.1f} "
        f"below the next best, which has {rival}. No test was made (see ssmbc.lrt). The features are taken to be "
        "independent within a class, so correlated features, or one trait that varies by degrees, also make classes."
    )


def list_cautions(estimator: Any, design: Design, classes: pd.Index) -> list[str]:
    """The notes on what makes the estimates or the number of classes less sure than they look."""
    model, table = estimator.model_, estimator.enumeration_.set_index("n_classes")
    chosen, notes = model.n_classes, []
    if estimator.df_ > (most := _count_free_cells(model)):
        notes.append(
            f"The model is not identified: it has {estimator.df_} parameters, and the patterns of answers allow "
            f"{most}. Other estimates fit as well. Use fewer classes."
        )
    if chosen > 1 and table.at[chosen, "n_at_best"] <= 1:
        reached = "Only one start" if table.at[chosen, "n_at_best"] else "No start"
        notes.append(f"{reached} reached the best likelihood, so a better one may exist. Raise n_starts.")
    if len(table) > 1 and chosen == table.index[-1]:
        notes.append(f"The chosen number of classes, {chosen}, is the largest that was tried. See n_classes.")

    columns, mixture = model.columns, model.mixture
    is_never = model.sizes[:, None] * np.exp(mixture.log_level) < BOUNDARY_ROWS
    on_boundary = {
        "a probability of 0 or 1": (columns.discrete, np.logical_or.reduceat(is_never, columns.first_level[:-1], 1)),
        "a variance at its floor": (columns.numeric, at_floor(mixture, model.transformation.floor)),
    }
    for what, (features, is_on) in on_boundary.items():
        if places := [f"{design.names[features[j]]} in {classes[k]}" for k, j in np.argwhere(is_on)]:
            notes.append(f"On the boundary, with {what}, so that usual standard errors fail: {list_names(places)}.")
    return notes


def _count_free_cells(model: Model) -> float:
    """The free probabilities of the table of all answers by all labels, which bound a model's; infinite for numbers."""
    if len(model.columns.numeric):
        return math.inf
    return math.prod(np.diff(model.columns.first_level).tolist()) * (1 + model.n_known) - 1
