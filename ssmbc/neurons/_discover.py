"""Hide each type in turn, and see whether the mixture finds it again."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ssmbc._api.blind_fit import BlindFit, draw_shown, find_classes
from ssmbc._data import Markers, Missing, as_pandas
from ssmbc._data.labels import as_list
from ssmbc._data.units import find_units
from ssmbc._runtime.tasks import run_fits
from ssmbc._typing import Bools, Seed
from ssmbc.exceptions import OptionError
from ssmbc.neurons._discovery import Discovery
from ssmbc.neurons._parts import OTHER, Parts, design_parts, keep_part
from ssmbc.results import Results


def discover(
    formula: str,
    data: pd.DataFrame,
    hidden: Markers = None,
    fraction: float = 0.7,
    random_state: Seed = None,
    *,
    part: str | list[str] | None = None,
    parts: Parts = None,
    groups: Any = None,
    unlabeled: Markers = None,
    missing: Missing = None,
    n_jobs: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Discovery:
    """Hide one type's labels at a time, fit 3SMBC, and report where its cells went, for each part of the neuron.

    Parameters
    ----------
    formula, data, unlabeled, missing
        As for ``ssmbc.fit``. Cells without a label take part in the fits, and may join the subgroups.
    hidden : a type or a list of types, optional
        The types to hide, one at a time. By default, all.
    fraction : float
        The share of each other type that keeps its labels. The rest are controls, which should return to their type;
        they are the same cells in every fit. With 1, as in the thesis, the default model can tell the hidden cells by
        their lack of a label alone.
    random_state : int, Generator, RandomState or None
        Seeds the choice of controls, and the fits.
    part : "all", the name of a part, or a list of these, optional
        Each gets fits of its own. By default, "all" and every named part.
    parts : mapping, optional
        Which features are in which part; see ``assign_parts``.
    groups : column name, or one value per row, optional
        The cells of one group, such as an animal, are controls together, as copies and near copies of a row always are.
    n_jobs : int or None
        Workers for the fits, through joblib. None is every core. The result does not depend on it.
    progress : bool
        Whether a long run shows a progress bar.
    **options
        For ``ssmbc.fit``, such as ``model="thesis"``.
    """
    data, reading = as_pandas(data), {"unlabeled": unlabeled, "missing": missing, "groups": groups}
    whole = BlindFit.read(formula, data, "3smbc", reading, options)
    labels, feature_parts = whole.data.labels, design_parts(whole.data.design, data.columns, parts)
    codes = range(len(labels.classes)) if hidden is None else find_classes(hidden, labels.classes)
    if part is None:
        present = feature_parts.unique().tolist()
        part = ["all", *(name for name in present if name != OTHER and len(present) > 1)]
    fits = {name: replace(whole, data=keep_part(whole.data, feature_parts, name)) for name in as_list(part)}
    if not codes or not fits:
        raise OptionError(f"{'part' if codes else 'hidden'} is empty. Give at least one, or None for all.")
    label_seed, fit_seed = np.random.default_rng(random_state).integers(2**31, size=2).tolist()
    is_shown = draw_shown(labels.codes, find_units(whole.data.X, whole.data.groups, labels.codes), fraction, label_seed)
    tasks = list(product(codes, fits))
    results = run_fits(partial(_hide_type, fits, is_shown, fit_seed), tasks, n_jobs, progress, "Discovering")
    return Discovery(whole.data, feature_parts, is_shown, dict(zip(tasks, results, strict=True)))


def _hide_type(fits: Mapping[Hashable, BlindFit], is_shown: Bools, seed: int, task: tuple[int, Hashable]) -> Results:
    code, part = task
    return fits[part].run(is_shown & (fits[part].data.labels.codes != code), seed)
