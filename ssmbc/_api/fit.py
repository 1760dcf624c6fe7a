"""``ssmbc.fit``: formula and table -> arrays -> estimator -> results."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, overload

from ssmbc._data import Markers, Missing, ModelData, did_you_mean, read_model_data
from ssmbc._data.hierarchy import read_hierarchy
from ssmbc._methods.common.results import Results
from ssmbc._methods.common.rows import RowsInMemory
from ssmbc._methods.constrained.clwc_estimator import CLWC
from ssmbc._methods.constrained.inputs import naming_columns
from ssmbc._methods.constrained.mpckm_estimator import MPCKMeans
from ssmbc._methods.constrained.results import CLWCResults, MPCKMResults
from ssmbc._methods.curation.refit import fit_curated
from ssmbc._methods.curation.training import Earlier
from ssmbc._methods.gaussian.estimator import ParsimoniousMixture
from ssmbc._methods.gaussian.results import GaussianResults
from ssmbc._methods.kmf.estimator import KMF
from ssmbc._methods.kmf.results import KMFResults
from ssmbc._methods.mixture.estimator import SubspaceMixture
from ssmbc._methods.mixture.latent.patterns import check_families
from ssmbc._methods.mixture.latent.results import LatentResults
from ssmbc._methods.mixture.long.results import PartitionedResults, fit_in_parts
from ssmbc._methods.mixture.results import MixtureResults
from ssmbc._runtime.seeding import make_rng
from ssmbc._stream.partitions.passes import is_partitioned
from ssmbc._stream.partitions.reading import read_partitions
from ssmbc.exceptions import OptionError


def _fit_to_complete_numbers(estimator: Any, data: ModelData) -> None:
    data.require_complete_numbers(type(estimator).__name__)
    data.require_weighted_classes()
    with naming_columns([feature.term.name for feature in data.design.features]):
        estimator.fit(data.X, data.labels.codes, **data.study)


def _fit_mixture(estimator: Any, data: ModelData) -> None:
    _ready_mixture(estimator, data)
    data.require_weighted_classes()
    estimator.fit(data.X, data.labels.codes, **data.study)


def _ready_mixture(estimator: Any, data: ModelData) -> None:
    if estimator.model in ("diagonal", "thesis"):
        data.require_continuous(f'model="{estimator.model}"')
    if estimator.model == "latent":
        check_families(data.families, data.design.names)
    estimator.set_params(families=data.families or None, depth=data.design.reads is not None)


def _fit_partitions(formula: str, table: Any, estimator: Any, **options: Any) -> PartitionedResults:
    if not isinstance(estimator, SubspaceMixture):
        raise OptionError(
            f'{type(estimator).__name__} does not work with a Dask DataFrame: only method="3smbc" does. Call the '
            "table's compute() first."
        )
    data = read_partitions(
        formula, table, make_rng(estimator.random_state), partial(_ready_mixture, estimator), **options
    )
    return fit_in_parts(estimator, data)


class Method(NamedTuple):
    """A value of ``method=``: its estimator, its results, how to fit it, and the options that name data by column."""

    estimator: type
    results: type[Results]
    fit: Callable[[Any, ModelData], None] = _fit_to_complete_numbers
    data_options: tuple[str, ...] = ("groups", "depth")

    def present(self, data: ModelData, estimator: Any, *rows_and_curation: Any) -> Results:
        """The results of a fitted estimator."""
        is_latent = self.results is MixtureResults and estimator.model == "latent"
        return (LatentResults if is_latent else self.results)(data, estimator, *rows_and_curation)

    def fit_curated(self, estimator: Any, data: ModelData, earlier: Earlier) -> Results:
        """The results of a fit under a hierarchy, or under the decisions on an ``earlier`` fit."""

        def fit_rows(estimator: Any, data: ModelData) -> RowsInMemory:
            self.fit(estimator, data)
            return self.present(data, estimator)._rows.whole()

        rows, curation = fit_curated(fit_rows, estimator, data, earlier)
        return self.present(rows.data, rows.model.estimator, rows, curation)

    @property
    def options(self) -> set[str]:
        """The names that this method takes beside ``unlabeled``, ``missing``, ``hierarchy`` and ``layer``."""
        return {*inspect.signature(self.estimator).parameters, *self.data_options}


METHODS: dict[str, Method] = {
    "3smbc": Method(
        SubspaceMixture,
        MixtureResults,
        _fit_mixture,
        ("groups", "depth", "weights", "adjust", "families", "label_probabilities"),
    ),
    "gaussian": Method(ParsimoniousMixture, GaussianResults, data_options=("groups", "depth", "weights")),
    "kmf": Method(KMF, KMFResults),
    "mpckm": Method(MPCKMeans, MPCKMResults),
    "clwc": Method(CLWC, CLWCResults),
}


@overload
def fit(
    formula: str,
    data: Any,
    method: Literal["3smbc"] = ...,
    *,
    unlabeled: Markers = ...,
    missing: Missing = ...,
    hierarchy: Mapping[Any, Any] | None = ...,
    layer: str | None = ...,
    **options: Any,
) -> MixtureResults: ...
@overload
def fit(
    formula: str,
    data: Any,
    method: str,
    *,
    unlabeled: Markers = ...,
    missing: Missing = ...,
    hierarchy: Mapping[Any, Any] | None = ...,
    layer: str | None = ...,
    **options: Any,
) -> Results: ...
def fit(
    formula: str,
    data: Any,
    method: str = "3smbc",
    *,
    unlabeled: Markers = None,
    missing: Missing = None,
    hierarchy: Mapping[Any, Any] | None = None,
    layer: str | None = None,
    **options: Any,
) -> Results:
    """Classify every row of a partly labeled table, find the classes that nobody labeled, and describe each class.

    Parameters
    ----------
    formula : str
        The label column, ``~``, and the features, as in ``"type ~ . - cell_id"``. ``.`` is every other column, names
        with signs in them go in backticks, and expressions such as ``log(x)`` work. ``"~ ."`` uses no labels. A
        formula is code: never pass one from a source that you do not trust.
    data : DataFrame or AnnData
        From pandas, polars or Dask, or an Arrow table. It is not changed, and no row is dropped or reordered. In an
        AnnData, ``.`` is the variables, and the label and any other columns are those of ``obs``.
    method : {"3smbc", "gaussian", "kmf", "mpckm", "clwc"}
        Only the default takes missing values and categories.
    unlabeled : value or list of values, optional
        Labels that mean "unlabeled", by default ``"?"`` and -1. Missing and blank labels always do.
    missing : list, or dict of lists by column, optional
        Values that mean "not measured" in the features, such as -999; ``predict`` reads them the same way. A value that
        looks like such a code is an error until it is listed, or until an empty list says that there are none.
    hierarchy : dict, optional
        Parents and their children, to any depth, as in ``{"MGE": ["Pvalb", "Sst"]}``. A parent's label means one of its
        descendants, known or new. The classes are the leaves that have a label.
    layer : str, optional
        The key of an AnnData's ``layers`` or ``obsm`` that holds the variables, in place of ``X``.
    **options
        Parameters of the method's estimator, such as ``random_state``, and ``groups``: a column whose values name the
        rows that belong together, as those of one animal do. A group is the unit of each test, fold and resample.

        ``depth`` says whether the table holds reads, which are modeled relative to their row's total. ``"auto"``, the
        default, takes a wide table of counts whose totals vary for that, be they raw, normalized or logarithms.
        ``True`` and ``False`` decide it, and a column's name gives the totals.

        ``labeling`` says how the labeled rows were chosen, for every method but ``"clwc"``, which tests no class.
        ``"auto"``, the default, is safe however that was. ``"random"`` declares a random sample of each class, and
        finds more new classes. ``"picked"`` gives the lack of labels no weight.

        ``"3smbc"`` also takes ``adjust``, covariates that move the features, as in ``"age + C(lab)"``; ``weights``, a
        column of sampling weights; ``families``, a mapping from column names to "continuous", "binary", "categorical",
        "count" or "inflated"; and ``label_probabilities``, a DataFrame of rows × classes with vote shares or candidate
        sets for unlabeled rows. A column that ``adjust``, ``groups`` or ``weights`` names is left out of ``.``.

        ``model="latent"`` is latent class and profile analysis, by plain maximum likelihood from ``n_starts`` starts.
        It and ``method="gaussian"`` take ``weights`` too, and choose the number of classes by ``criterion``: ``"bic"``,
        the default, ``"icl"``, ``"aic"`` or ``"sabic"``.

    Returns
    -------
    Results
        Start with ``summary()`` and ``classification``.

    Raises
    ------
    ssmbc.exceptions.InputError
        A ``ValueError`` that names the column, row, term or option at fault.
    """
    chosen = find_method(method, options)
    data_options = {name: options.pop(name) for name in chosen.data_options if name in options}
    estimator = chosen.estimator(**options)
    data_options |= {"unlabeled": unlabeled, "missing": missing, "layer": layer}
    if is_partitioned(data):
        if hierarchy is not None:
            raise OptionError(
                "A hierarchy does not work with a Dask DataFrame: it needs the rows. Call the table's compute() first."
            )
        return _fit_partitions(formula, data, estimator, **data_options)
    model_data = read_model_data(formula, data, **data_options)
    if hierarchy is not None:
        tree = read_hierarchy(hierarchy, model_data.labels.classes)
        return chosen.fit_curated(estimator, model_data, Earlier.none(tree, len(model_data.X)))
    chosen.fit(estimator, model_data)
    return chosen.present(model_data, estimator)


def find_method(method: str, options: Mapping[str, Any]) -> Method:
    """The method of that name. Raises if there is none, or if it does not take all the ``options``."""
    if not isinstance(method, str) or method not in METHODS:
        raise OptionError(f"method={method!r} is unknown.{did_you_mean(method, METHODS)} Use one of {list(METHODS)}.")
    valid = METHODS[method].options
    for name in options:
        if name not in valid:
            owners = " or ".join(f'method="{other}"' for other in METHODS if name in METHODS[other].options)
            hint = (
                f" It belongs to {owners}."
                if owners
                else did_you_mean(name, [*valid, "unlabeled", "missing", "hierarchy", "layer", "method"])
            )
            raise OptionError(
                f'method="{method}" has no option {name!r}.{hint} Its options are {", ".join(sorted(valid))}.'
            )
    return METHODS[method]
