"""All that a fit of the mixture leaves."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ssmbc._describe.profile import ClassProfile
from ssmbc._discovery.report import Candidates
from ssmbc._methods.mixture.evidence import Evidence
from ssmbc._methods.mixture.model.fitted import Model
from ssmbc._methods.mixture.search.path import Step
from ssmbc._typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Outcome:
    """A model, what it says of each row of its table, and how it came about."""

    model: Model
    posterior: Floats
    questioned: Floats  # the posteriors of the labeled rows, if a label can be wrong
    outliers: Bools
    held_out: Ints | None  # a labeled row's class without its label; -1 for a row that was not tried
    candidates: Candidates
    candidate_of: Ints  # a row's position among the candidates, or -1
    path: list[Step]
    evidence: Evidence
    profile: ClassProfile
    n_iter: int
    converged: bool
    detectable_size: float = np.inf  # the fewest rows that their lack of labels alone would have named
    labels_are_random: bool = False
    enumeration: pd.DataFrame | None = None  # of the latent model


def order_by_size(outcome: Outcome) -> Outcome:
    """The outcome with its new classes from the largest down. Its rows' values are changed in place, to save room."""
    model, candidates, evidence = outcome.model, outcome.candidates, outcome.evidence
    new_order = np.argsort(-evidence.size, kind="stable")
    if (np.diff(new_order) == 1).all():
        return outcome
    n_known = model.n_classes - len(new_order)
    class_order = np.append(np.arange(n_known), n_known + new_order)
    candidate_order = np.append(new_order, np.arange(len(new_order), len(candidates.size)))
    renamed = np.argsort(class_order)

    for values in (outcome.posterior, outcome.questioned):
        values[:, n_known:] = values[:, n_known + new_order]
    for codes, new_code in ((outcome.candidate_of, np.argsort(candidate_order)), (outcome.held_out, renamed)):
        if codes is not None:
            codes[codes >= 0] = new_code[codes[codes >= 0]]

    ensemble = None if model.ensemble is None else model.ensemble.take(class_order)
    candidates = candidates._replace(nearest=renamed[candidates.nearest])
    evidence = evidence._replace(nearest=renamed[evidence.nearest])
    return replace(
        outcome,
        model=replace(model, class_of=renamed[model.class_of], ensemble=ensemble),
        candidates=Candidates._make(column[candidate_order] for column in candidates),
        evidence=Evidence._make(column[new_order] for column in evidence),
        profile=outcome.profile.take(class_order),
    )
