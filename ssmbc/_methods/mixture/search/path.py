"""The record of a search: its criteria at each step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssmbc._data.numeric.columns import row_blocks
from ssmbc._methods.mixture.model.em import Fit, classes_of, number_new_components


class Step(NamedTuple):
    """A row of the BIC path."""

    n_classes: int
    n_components: int
    loglik: float
    df: int
    bic: float
    icl: float
    nobs: int
    selected: bool = False


def record_step(fit: Fit, makes_class: bool = False) -> Step:
    """The step of a fit, in which each component without a known class is a class of its own if it ``makes_class``.

    The ICL (Biernacki, Celeux and Govaert 2000) is the BIC less twice the log of each row's largest class posterior."""
    class_of = classes_of((number_new_components(fit) if makes_class else fit).mixture)
    n_classes, resp, weight = class_of.max() + 1, fit.out.resp, fit.problem.weight
    membership, log_loss = np.eye(n_classes)[class_of], 0.0
    for rows in row_blocks(*resp.shape):
        log_loss -= weight[rows] @ np.log((membership.T @ resp[rows].T).max(axis=0))
    return Step(n_classes, fit.size, fit.loglik, fit.df, fit.bic, fit.bic + 2 * max(log_loss, 0), len(weight))


def end_path(path: Sequence[Step], fit: Fit) -> list[Step]:
    """The path with the final ``fit`` selected: in the place of the step that it refines, or else at the end."""
    final = record_step(fit)._replace(selected=True)
    shape = (final.n_classes, final.n_components, final.nobs)
    if any(step.selected and (step.n_classes, step.n_components, step.nobs) == shape for step in path):
        return [final if step.selected else step for step in path]
    return [*(step._replace(selected=False) for step in path), final]
