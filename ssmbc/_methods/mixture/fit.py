"""From a table and its labels to a fitted mixture: the steps in order."""

import numpy as np

from ssmbc._adjust.adjust import adjust
from ssmbc._data.dataset import Dataset
from ssmbc._data.encoded import Encoded
from ssmbc._data.preparing import prepare
from ssmbc._methods.mixture.classes import FoundClasses
from ssmbc._methods.mixture.conclusion import conclude
from ssmbc._methods.mixture.model.em import Fit, classes_of
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.search.path import Step, record_step
from ssmbc._methods.mixture.search.rounds import merit
from ssmbc._methods.mixture.variants import Diagonal, Settings


def fit_mixture(table: Dataset, settings: Settings) -> Outcome:
    """The fit of a table that is short enough to be searched whole."""
    prepared = prepare(table, settings.families, settings.variant.is_robust, settings.threads)
    prepared, adjustment = adjust(prepared, settings.threads)
    found = find_classes(prepared.data, settings)
    return conclude(prepared, adjustment, found, searched=np.arange(len(prepared.data)))


def find_classes(data: Encoded, settings: Settings) -> FoundClasses:
    """Search for components, and then name the classes among them."""
    variant = settings.variant(data, settings)
    best, path = _search(variant)
    found = variant.name_classes(best)._replace(path=path, alpha=settings.wanted.alpha)

    n_known = data.labels.n_classes
    n_new = classes_of(found.fit.mixture).max() + 1 - n_known
    if n_known and n_new == 1 and not variant.makes_class:  # the evidence compares with what max_new_classes=0 gives
        return found._replace(bic_without=variant.finish(best).bic)
    return found


def _search(variant: Diagonal) -> tuple[Fit, list[Step]]:
    """The best step that has the components that were asked for, and the path with that step selected."""
    steps = variant.steps()
    best, chosen = next(steps), 0
    path = [record_step(best, variant.makes_class)]
    for fit in steps:
        if merit(fit, variant) > merit(best, variant):
            best, chosen = fit, len(path)
        path.append(record_step(fit, variant.makes_class))
    path[chosen] = path[chosen]._replace(selected=True)
    return best, path
