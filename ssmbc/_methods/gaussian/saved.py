"""A Gaussian mixture in a file."""

import numpy as np

from ssmbc._data import ModelData
from ssmbc._methods.common.enumeration import Enumerated, relative_entropy, tabulate_lines
from ssmbc._methods.common.mapping import Tabulated
from ssmbc._methods.common.rows import Digest
from ssmbc._methods.common.saved import Saved
from ssmbc._methods.gaussian.estimator import ParsimoniousMixture
from ssmbc._methods.gaussian.mixture import GaussianParameters


def _is_sound(estimator: ParsimoniousMixture) -> bool:
    mixture = estimator.mixture_
    is_finite = all(np.isfinite(values).all() for values in mixture)
    if not is_finite or mixture.means.shape[1] != estimator.varies_.sum() or mixture.proportions[-1] < 0:
        return False
    if estimator.model_name_ not in estimator.models_ or len(estimator.classes_) not in estimator.counts_:
        return False
    mixture.judge(mixture.means)  # raises a ValueError if a covariance is singular
    return True


def _add_enumeration(estimator: ParsimoniousMixture, data: ModelData, digest: Digest | None) -> None:
    """Format 2 holds every fit's criteria, but the shares and the posterior of the chosen one alone."""
    if estimator.enumeration_ is not None:
        return
    aic, bic, sabic, icl = (estimator.criterion_table(name).to_numpy() for name in ("aic", "bic", "sabic", "icl"))
    df = estimator._df_table
    rows = np.flatnonzero(~np.isnan(bic).all(axis=1))
    best = np.nanargmin(bic[rows], axis=1)
    lines = []
    for at in zip(rows, best, strict=True):
        count, loglik = estimator.counts_[at[0]], df[at] - aic[at] / 2
        line = Enumerated(count, loglik, df[at], aic[at], bic[at], sabic[at], icl[at], np.nan, np.nan)
        if count == len(estimator.classes_):
            entropy = np.nan if digest else relative_entropy(estimator.posterior_)
            line = line._replace(entropy=entropy, smallest=estimator.proportions_.min())
        lines.append(line)
    estimator.enumeration_ = tabulate_lines(lines).assign(model=estimator.models_[best])


SAVED = Saved(
    "gaussian",
    ParsimoniousMixture,
    {"mixture_": GaussianParameters, "enumeration_": Tabulated("enumeration")},
    _is_sound,
    _add_enumeration,
)
