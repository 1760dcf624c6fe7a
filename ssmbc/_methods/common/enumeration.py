"""The table by which a paper chooses its number of classes: one line for the best fit with each."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from ssmbc._typing import Floats

CRITERIA = ("bic", "icl", "aic", "sabic")  # the columns that can choose: the lowest wins


class Enumerated(NamedTuple):
    """A fit's line. The SABIC is the BIC with (n + 2) / 24 in the place of n (Sclove 1987)."""

    n_classes: int
    loglik: float
    df: int
    aic: float
    bic: float
    sabic: float
    icl: float
    entropy: float
    smallest: float

    @classmethod
    def of(cls, loglik: float, df: int, posterior: Floats, weight: Floats) -> "Enumerated":
        """Return the line of a fit with this posterior, as rows x classes. The rows' weights sum to its n."""
        n, deviance = weight.sum(), -2 * loglik
        bic = deviance + df * np.log(n)
        return cls(
            n_classes=posterior.shape[1],
            loglik=loglik,
            df=df,
            aic=deviance + 2 * df,
            bic=bic,
            sabic=deviance + df * np.log((n + 2) / 24),
            icl=bic - 2 * weight @ np.log(posterior.max(axis=1)),
            entropy=relative_entropy(posterior, weight),
            smallest=(weight @ posterior).min() / n,
        )


def relative_entropy(posterior: Floats, weight: Floats | None = None) -> float:
    """Return 1 less the posterior's mean entropy over log K (Ramaswamy and others 1993), or NaN for one class."""
    if posterior.shape[1] < 2:
        return np.nan
    return float(1 - np.average(entr(posterior).sum(axis=1), weights=weight) / np.log(posterior.shape[1]))


def tabulate_lines(lines: Iterable[Enumerated]) -> pd.DataFrame:
    """Return the lines as an estimator's ``enumeration_``, on their row numbers."""
    return pd.DataFrame(lines, columns=list(Enumerated._fields))
