"""KMF in a file."""

from typing import Any

import numpy as np

from ssmbc._methods.common.mapping import Values
from ssmbc._methods.common.saved import Saved
from ssmbc._methods.kmf.estimator import KMF
from ssmbc._typing import Floats


class _Metrics:
    """Each stage's metric is a vector or a matrix over its own subspace, so a file has their cells end to end."""

    def write(self, value: list[Floats]) -> dict[str, Any]:
        cells = np.concatenate([metric.ravel() for metric in value])
        return {"stage_metrics.ndim": [metric.ndim for metric in value], "stage_metrics.cells": cells}

    def read(self, values: Values) -> list[Floats]:
        widths = values["stage_subspaces"].sum(axis=1)
        ndims = values["stage_metrics.ndim"]
        pieces = np.split(values["stage_metrics.cells"], np.cumsum(widths**ndims)[:-1])
        return [piece.reshape([width] * ndim) for piece, width, ndim in zip(pieces, widths, ndims, strict=True)]


def _is_sound(estimator: KMF) -> bool:
    return bool(estimator.stage_sizes_.sum() == len(estimator.centers_))


SAVED = Saved("kmf", KMF, {"stage_metrics_": _Metrics()}, _is_sound)
