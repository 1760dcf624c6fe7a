"""A table with reads is fitted on their principal axes, and described on the reads themselves."""

from collections.abc import Callable
from dataclasses import replace

from ssmbc._data.counts.axes import Axes
from ssmbc._data.dataset import Dataset
from ssmbc._describe.profile import describe_classes
from ssmbc._methods.mixture.outcome import Outcome
from ssmbc._methods.mixture.variants import Settings

Recipe = Callable[[Dataset, Settings], Outcome]


def fit_on_axes(recipe: Recipe, table: Dataset, settings: Settings) -> Outcome:
    """The outcome of a ``recipe``, which sees the axes in place of any reads."""
    axes, placed = learn_axes(table, settings)
    if axes is None:
        return recipe(table, settings)
    return describe_table(recipe(axes.place_rows(table, are_fitted=True), placed), axes, table, settings)


def learn_axes(table: Dataset, settings: Settings) -> tuple[Axes | None, Settings]:
    """The axes, and the settings for the columns that they give."""
    axes = Axes.learn(table.X, table.weight, settings.families)
    return axes, settings if axes is None else replace(settings, families=axes.declare(settings.families))


def describe_table(outcome: Outcome, axes: Axes, table: Dataset, settings: Settings) -> Outcome:
    """The outcome of a fit on the ``axes``, with a model and a profile for the table's own columns."""
    model = replace(outcome.model, axes=axes)
    X = model.remove_effects(table.X, table.covariates, table.labeled)
    profile = describe_classes(X, outcome.posterior, table.weight, settings.families, settings.threads)
    return replace(outcome, model=model, profile=profile)
