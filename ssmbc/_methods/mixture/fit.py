"""From a table and its labels to a fitted mixture: the steps in order."""

from collections.abc import Callable

from ssmbc._adjust.adjust import Study
from ssmbc._discovery.blocks import Blocks
from ssmbc._methods.mixture.classes import classes_of
from ssmbc._methods.mixture.evidence import Step, record_step
from ssmbc._methods.mixture.model.em import Fit
from ssmbc._methods.mixture.model.sample import LabelCodes
from ssmbc._methods.mixture.outcome import Found, Outcome, conclude
from ssmbc._methods.mixture.prepare import prepare
from ssmbc._methods.mixture.search.rounds import merit
from ssmbc._methods.mixture.variants import Diagonal, Options
from ssmbc._runtime.threads import Threads
from ssmbc._typing import Floats


def fit_mixture(
    X: Floats,
    labels: LabelCodes,
    weight: Floats,
    study: Study,
    kind: type[Diagonal],
    options: Options,
    threads: Threads,
    tick: Callable[[], object],
) -> Outcome:
    """Fit the model to a table that is searched whole. ``tick`` is called after each step of the search."""
    table = prepare(X, labels, weight, study, kind.is_robust, options.families, threads)
    variant = kind(table.sample.take(table.order), options, threads, tick)
    found = find_classes(variant, table.blocks.take(table.order))
    return conclude(table, found, table.order, variant.sample)


def find_classes(variant: Diagonal, blocks: Blocks) -> Found:
    """Search for components, and then name the classes among them."""
    best, path = _search(variant)
    named, n_known = variant.name_classes(best, blocks), variant.sample.labels.n_classes
    has_one_new = not variant.makes_class and n_known > 0 and classes_of(named.fit.mixture).max() == n_known
    bic_without = -2 * variant.finish(best).score if has_one_new else None  # what max_new_classes=0 would give
    return Found(named, path, bic_without)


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
