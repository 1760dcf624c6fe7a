"""``ssmbc.lrt``: how many classes a Gaussian mixture or a latent class model needs, by the bootstrap."""

from collections.abc import Hashable, Iterator, Mapping

import numpy as np
import pandas as pd

from ssmbc._data import Markers, Missing, ModelData, read_model_data
from ssmbc._data.dataset import Dataset, LabelCodes
from ssmbc._methods.common.ratio import Ratio
from ssmbc._methods.gaussian import ratio as gaussian
from ssmbc._methods.gaussian.models import read_models
from ssmbc._methods.gaussian.rows import CenteredRows
from ssmbc._methods.mixture.latent import ratio as latent
from ssmbc._methods.mixture.latent.patterns import check_families
from ssmbc._runtime.options import check_count
from ssmbc._runtime.seeding import make_rng
from ssmbc._runtime.tasks import run_fits
from ssmbc._runtime.threads import single_blas_thread
from ssmbc._typing import Seed
from ssmbc.exceptions import LabelError, OptionError

LEVEL = 0.05  # without max_classes, the tests end at the first p-value above this
BATCH_CELLS = 1 << 15  # replicates are drawn together up to so many values, since one small table costs only calls


def lrt(
    formula: str,
    data: pd.DataFrame,
    model: str,
    max_classes: int | None = None,
    n: int = 199,
    n_jobs: int | None = None,
    random_state: Seed = None,
    *,
    unlabeled: Markers = None,
    missing: Missing = None,
    families: Mapping[Hashable, str] | None = None,
    n_starts: int | None = None,
) -> pd.DataFrame:
    """Test G classes against G + 1, for G = 1, 2, ..., as mclust's ``mclustBootstrapLRT`` does.

    Parameters
    ----------
    formula, data, unlabeled, missing
        As in `fit`. With labels, G starts at the number of known classes.
    model : str
        One of mclust's names, such as ``"VVV"``; or ``"latent"``, which also takes categories and missing values.
    max_classes : int, optional
        The last G to test. By default the tests end with the first that is not significant at 5%.
    n : int
        Tables drawn from each fit with G components. The smallest possible p-value is 1 / (n + 1).
    n_jobs : int, optional
        Worker processes; None is every core. The result depends neither on it nor on joblib's backend.
    random_state : int, Generator or RandomState, optional
    families, n_starts : optional
        As in `fit`, for ``"latent"``. The table and each replicate get the same number of starts, by default 20.

    Returns
    -------
    DataFrame
        By G: the ``statistic``, twice the gain in log-likelihood, and its ``p_value``. If the fit with G + 1 is
        singular, both are NaN and the tests end there.
    """
    check_count("n", n, 1)
    if not isinstance(model, str):
        raise OptionError(f'model={model!r} is not possible. Use one name, such as "VVV" or "latent".')
    if model != "latent" and (families is not None or n_starts is not None):
        raise OptionError(f'families and n_starts belong to the model "latent", and this is {model!r}.')
    table = read_model_data(formula, data, unlabeled=unlabeled, missing=missing, families=families)
    n_unlabeled, first = np.count_nonzero(table.labels.codes < 0), max(len(table.labels.classes), 1)
    if n_unlabeled < 2:
        raise LabelError('A further class needs at least 2 unlabeled rows. To ignore the labels, write "~ . - name".')
    if max_classes is not None:
        check_count("max_classes", max_classes, first)
    last, rng = min(max_classes or len(table.X), first + int(n_unlabeled) - 2), make_rng(random_state, "lrt")
    ratios = (
        _latent_ratios(table, last, n_starts, rng) if model == "latent" else _normal_ratios(table, model, last, rng)
    )

    tests = {}
    with single_blas_thread():
        for ratio in ratios:
            p_value = np.nan if np.isnan(ratio.statistic) else _bootstrap(ratio, n, table.X.size, n_jobs, rng)
            tests[ratio.n_classes] = ratio.statistic, p_value
            if max_classes is None and p_value > LEVEL:
                break
    return pd.DataFrame.from_dict(tests, "index", columns=["statistic", "p_value"]).rename_axis("n_classes")


def _normal_ratios(table: ModelData, model: str, last: int, rng: np.random.Generator) -> Iterator[Ratio]:
    table.require_complete_numbers("lrt", 'Leave out those rows or that feature, or test the model "latent".')
    read_models(model, table.X.shape[1], "model")
    return gaussian.list_ratios(CenteredRows(table.X, table.labels.codes, np.ones(len(table.X))), model, last, rng)


def _latent_ratios(table: ModelData, last: int, n_starts: int | None, rng: np.random.Generator) -> Iterator[Ratio]:
    n_starts = latent.N_STARTS if n_starts is None else n_starts
    check_count("n_starts", n_starts, 1)
    check_families(table.families, table.design.names)
    labels = LabelCodes(table.labels.codes, np.empty((0, len(table.labels.classes))))
    rows = Dataset(table.X, labels, np.ones(len(table.X)))
    return latent.list_ratios(rows, table.families, last, n_starts, int(rng.integers(2**63)))


def _bootstrap(ratio: Ratio, n: int, n_cells: int, n_jobs: int | None, rng: np.random.Generator) -> float:
    """The p-value. Like the table, a replicate counts only if its fits are not singular."""
    step = max(BATCH_CELLS // n_cells, 1)
    batches = [(int(rng.integers(2**63)), min(step, n - done)) for done in range(0, n, step)]
    drawn = np.concatenate(run_fits(ratio.replicates, batches, n_jobs, True, f"Testing {ratio.n_classes} classes"))
    return (1 + np.count_nonzero(drawn >= ratio.comparable)) / (1 + np.count_nonzero(~np.isnan(drawn)))
