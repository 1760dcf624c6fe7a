"""The test of the label gap: do some regions lack labels more than chance allows, for all the regions that were tried?

The statistic is the weighted mean, over the regions, of the likelihood ratio for "this region's rows get no label"
(Kulldorff 1997; Chan and Walther 2013). Its tail is sampled from the alternatives (Naiman and Priebe 2001), which keeps
a small p-value as precise as a large one."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from ssmbc._discovery.regions import Regions
from ssmbc._typing import Bools, Floats, Ints

STRAY = 0.02  # of the usual rate of labels, inside a new class: more forgives wrong labels, and weakens the test
DRAWS = 256  # the p-value is then good to about a fifth of itself
MOST_CHANCE = 0.995  # of a label: nearer to 1, a single row without one decides the test


class GapTest:
    """The regions' evidence under one model of who gets a label.

    Row i has a label with chance q_i under the null, and p_i if a region is a new class. For labels y of 0 or 1, the
    region's log likelihood ratio is linear in them:

        sum of log((1 - p_i) / (1 - q_i))  +  sum of y_i (logit p_i - logit q_i)
    """

    def __init__(self, regions: Regions, labeled: Bools, counted: Bools, stratum: Ints) -> None:
        tilt = counted.astype(np.float32)
        labeled = labeled & counted
        tilt_if_new = np.multiply(regions.membership, tilt * np.float32(STRAY - 1), dtype=np.float32, order="C")
        tilt_if_new += tilt  # a row that is wholly inside keeps STRAY of its tilt
        self._null = _scale_to_chances(tilt[None].copy(), stratum, labeled)[0]
        self._chance = _scale_to_chances(tilt_if_new, stratum, labeled)
        self._log_weight = regions.log_weight

        # These arrays are regions x rows, and working in place saves a good part of the time.
        if_unlabeled = 1 - self._chance
        if_unlabeled /= 1 - self._null
        np.log(if_unlabeled, out=if_unlabeled)
        self._slope = self._chance / self._null
        np.log(self._slope, out=self._slope)
        self._slope -= if_unlabeled
        self._intercept = regions.log_weight + if_unlabeled.sum(axis=1)
        self.evidence = self._intercept + self._slope @ labeled.astype(np.float32)
        """Per region: the log of its likelihood ratio times its weight."""

    def p_value_among(self, is_open: Bools) -> float:
        """Return the p-value of the evidence in these regions."""
        return self.p_value(np.logaddexp.reduce(self.evidence[is_open]))

    def p_value(self, statistic: float) -> float:
        """Return the chance that log sum exp(evidence) over all regions reaches ``statistic``."""
        bound = float(np.exp(-max(statistic, 0)))  # Markov's, since that sum has a mean of 1
        if bound < 1 / DRAWS**2:
            return bound
        # A draw with the statistic t is (1 + e^t) / 2 times as likely among the draws as under the null.
        beyond = self._draws[self._draws >= statistic]
        importance = 2 * expit(-beyond)
        return min((importance.sum() + bound) / DRAWS, bound)  # the observed labels count as one more draw

    @cached_property
    def _draws(self) -> Floats:
        """The statistic of labels drawn from the regions, by their weights, and from the null, half each."""
        half = DRAWS // 2
        sources = np.searchsorted(np.exp(self._log_weight).cumsum(), (np.arange(half) + 0.5) / half)
        luck = np.random.default_rng(0).random((half, len(self._null)), dtype=np.float32)
        labels = np.vstack([luck < self._chance[sources], luck < self._null], dtype=np.float32)
        evidence = self._intercept.astype(np.float32) + labels @ self._slope.T
        top = evidence.max(axis=1)
        ratios = np.exp(np.maximum(evidence - top[:, None], -30))  # smaller ones add nothing, and are slow
        return top + np.log(ratios.sum(axis=1, dtype=float))


def _scale_to_chances(tilts: Floats, stratum: Ints, labeled: Bools) -> Floats:
    """Turn ``tilts``, models x rows, into chances that add up to each stratum's number of labels, and return them."""
    strata = np.eye(stratum.max() + 1, dtype=np.float32)[stratum]
    factor = strata[labeled].sum(axis=0) / np.maximum(tilts @ strata, 1e-9)
    tilts *= factor @ strata.T if strata.shape[1] > 1 else factor
    return np.clip(tilts, 1e-9, MOST_CHANCE, out=tilts)
