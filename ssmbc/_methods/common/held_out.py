"""How well a fit tells the known classes apart, on labeled rows that it did not see."""

from functools import cached_property, partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from ssmbc._data.units import deal_folds
from ssmbc._methods.common.classified import Classified
from ssmbc._methods.common.resample import Resampler, jaccard_indices
from ssmbc._report import findings
from ssmbc._runtime.convergence import inner_fits
from ssmbc._runtime.tasks import run_fits
from ssmbc._typing import Ints

FOLDS = 4
# A fit's own folds share its choice of features, which flatters it when labels are few (benchmarks/inference.py,
# held_out). It is then refitted, unless it has so many values that a summary would take more than a few seconds.
FEW_LABELS, MOST_REFITTED_VALUES = 100, 300_000


class CrossValidated(Classified):
    """The part of ``Results`` that scores held-out labels. An estimator that has done so has ``held_out_``."""

    @property
    def held_out_accuracy(self) -> float:
        """The share of the labeled rows that get their class with their label hidden; NaN if none can be tried.

        It takes four refits on first use. With many labels or values, the default model knows it from its fit.
        """
        counts = self.held_out_confusion.to_numpy()
        return float(counts.trace() / counts.sum()) if counts.any() else np.nan

    @cached_property
    def held_out_confusion(self) -> pd.DataFrame:
        """Labels × classes: how many labeled rows get each class with their label hidden.

        A group, and the copies of a row, are hidden together. A new class that only a refit has gets a further column.
        """
        self._require_rows()
        found = getattr(self.estimator, "held_out_", None)
        if found is None or (
            self._tally.n_labeled.sum() < FEW_LABELS and self.model_data.X.size <= MOST_REFITTED_VALUES
        ):
            found = self._cross_validate()
        codes, n_known = self.model_data.labels.codes, len(self.known_classes)
        tried = np.flatnonzero((found >= 0) & (codes >= 0))
        counts = np.zeros((n_known, max(len(self.classes), found.max() + 1)), dtype=np.int64)
        np.add.at(counts, (codes[tried], found[tried]), 1)
        names = [*self.known_classes, *self._free_names("new", counts.shape[1] - n_known)]
        columns = pd.Index(names, name="class", tupleize_cols=False)
        return pd.DataFrame(counts, pd.Index(self.known_classes, name="label", tupleize_cols=False), columns)

    def _resampler(self) -> Resampler:
        self._require_rows()
        return Resampler.of(self.estimator, self.model_data)

    def _cross_validate(self) -> Ints:
        """Each labeled row's class without its label, or -1. A class keeps its labels in a fold that has them all."""
        codes, found = self.model_data.labels.codes, np.full(self.nobs, -1)
        if not len(labeled := np.flatnonzero(codes >= 0)):
            return found
        resampler = self._resampler()
        fold = deal_folds(resampler.units[labeled], codes[labeled], FOLDS, np.random.default_rng(0))
        hidden = []
        for number in range(FOLDS):
            rows, others = labeled[fold == number], labeled[fold != number]
            kept = rows[~np.isin(codes[rows], codes[others])]
            if len(rows := rows[~np.isin(resampler.units[rows], resampler.units[kept])]):
                hidden.append(rows)
        n_jobs = 1 if self.model_data.X.size <= MOST_REFITTED_VALUES else self.estimator.n_jobs  # workers start slowly
        progress = getattr(self.estimator, "progress", True)
        refits = run_fits(partial(_refit, resampler), hidden, n_jobs, progress, "Cross-validating")
        for rows, classes in zip(hidden, refits, strict=True):
            found[rows] = classes
        return found

    @property
    def _is_cross_validated(self) -> bool:
        """Whether the held-out classes are at hand, or quickly had."""
        return "held_out_confusion" in vars(self) or getattr(self.estimator, "held_out_", None) is not None

    def _describe_accuracy(self) -> list[str]:
        if not self.has_rows or len(self.classes) < 2 or not self._tally.n_labeled.any():
            return []
        if not self._is_cross_validated:
            return [f"Held-out accuracy takes {FOLDS} more fits (see .held_out_accuracy)."]
        return findings.describe_accuracy(self.held_out_confusion)


def _refit(fit: Resampler, hidden: Ints) -> Ints:
    """The classes of the ``hidden`` rows. A refit's new class is the one of the fit's that it overlaps most, if any."""
    codes, n_known = fit.labels.codes.copy(), len(fit.labels.classes)
    codes[hidden] = -1
    with inner_fits():
        refit = clone(fit.estimator).set_params(random_state=0).fit(fit.X, codes, **fit.study)
    overlap = jaccard_indices(refit.labels_, fit.assigned, len(refit.classes_), fit.n_classes)[n_known:, n_known:]
    match = n_known + np.column_stack([overlap, np.full(len(overlap), 1e-12)]).argmax(axis=1)
    return np.append(np.arange(n_known), match)[refit.labels_[hidden]]
