"""``ssmbc.lrt``: how many components a Gaussian mixture needs, by the bootstrap."""

import numpy as np
import pandas as pd

from ssmbc._data import Markers, Missing, read_model_data
from ssmbc._methods.gaussian.em import EM, GaussianFit
from ssmbc._methods.gaussian.models import read_models
from ssmbc._methods.gaussian.ratio import MAX_ITER, Replicates, measure_ratio, quick_em
from ssmbc._methods.gaussian.rows import CenteredRows
from ssmbc._methods.gaussian.search import TOL, GridSearch, Options
from ssmbc._runtime.options import check_count
from ssmbc._runtime.seeding import make_rng
from ssmbc._runtime.tasks import run_fits
from ssmbc._runtime.threads import Threads, single_blas_thread
from ssmbc._typing import Seed
from ssmbc.exceptions import FeatureError, LabelError, OptionError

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
) -> pd.DataFrame:
    """Test G normal components against G + 1, for G = 1, 2, ..., as mclust's ``mclustBootstrapLRT`` does.

    Parameters
    ----------
    formula, data, unlabeled, missing
        As in `fit`. With labels, G starts at the number of known classes.
    model : str
        One of mclust's names, such as ``"VVV"``.
    max_classes : int, optional
        The last G to test. By default the tests end with the first that is not significant at 5%.
    n : int
        Tables drawn from each fit with G components. The smallest possible p-value is 1 / (n + 1).
    n_jobs : int, optional
        Worker processes; None is every core. The result depends neither on it nor on joblib's backend.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    DataFrame
        By G: the ``statistic``, twice the gain in log-likelihood, and its ``p_value``. If the fit with G + 1 is
        singular, both are NaN and the tests end there.
    """
    check_count("n", n, 1)
    table = read_model_data(formula, data, unlabeled=unlabeled, missing=missing)
    table.require_complete_numbers("lrt", "Leave out those rows or that feature.")
    if not isinstance(model, str):
        raise OptionError(f'model={model!r} is not possible. Use one name, such as "VVV".')
    read_models(model, table.X.shape[1], "model")
    rows = CenteredRows(table.X, table.labels.codes, np.ones(len(table.X)))
    rng = make_rng(random_state, "lrt")
    if rows.n_unlabeled < 2:
        raise LabelError('A further class needs at least 2 unlabeled rows. To ignore the labels, write "~ . - name".')
    first = max(rows.n_known, 1)
    if max_classes is not None:
        check_count("max_classes", max_classes, first)

    def fit_well(size: int, rival: GaussianFit | None) -> tuple[GaussianFit | None, EM]:
        search = GridSearch(rows, Options([model], [size], False, False, MAX_ITER, TOL), rng, Threads())
        best = min(filter(None, [search.run(), rival]), key=lambda fit: fit.bic, default=None)
        return best, quick_em(rows, search.em.tiles, search.threads)

    tests = {}
    with single_blas_thread():
        null, em = fit_well(first, None)
        if null is None:
            raise FeatureError(f"The fit of {model} with G={first} is singular. Try a simpler model, such as EEI.")
        for size in range(first, min(max_classes or len(rows.X), first + rows.n_unlabeled - 2) + 1):
            quick, split = measure_ratio(em, null)
            larger, em = fit_well(size + 1, split)
            if larger is None:
                tests[size] = np.nan, np.nan
                break
            p_value = _bootstrap(Replicates(rows, null), quick if split else 0.0, n, n_jobs, rng)
            tests[size], null = (max(2 * (larger.loglik - null.loglik), 0.0), p_value), larger
            if max_classes is None and p_value > LEVEL:
                break
    return pd.DataFrame.from_dict(tests, "index", columns=["statistic", "p_value"]).rename_axis("n_classes")


def _bootstrap(draw: Replicates, statistic: float, n: int, n_jobs: int | None, rng: np.random.Generator) -> float:
    """The p-value. Like the table, a replicate counts only if its fits are not singular."""
    step = max(BATCH_CELLS // draw.rows.X.size, 1)
    batches = [(int(rng.integers(2**63)), min(step, n - done)) for done in range(0, n, step)]
    ratios = np.concatenate(run_fits(draw, batches, n_jobs, True, f"Testing {draw.null.n_components} classes"))
    return (1 + np.count_nonzero(ratios >= statistic)) / (1 + np.count_nonzero(~np.isnan(ratios)))
