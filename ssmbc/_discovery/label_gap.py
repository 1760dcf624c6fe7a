"""The test of the label gap: do some regions lack labels more than chance allows, for all the regions that were tried?

The statistic is the weighted mean, over the regions, of the likelihood ratio for "this region's rows get no label"
(Kulldorff 1997; Chan and Walther 2013). Its tail is sampled from the alternatives (Naiman and Priebe 2001), which keeps
a small p-value as precise as a large one."""

from functools import cached_property

import numpy as np

from ssmbc._discovery.labeling import Labeling
from ssmbc._discovery.regions import Regions
from ssmbc._ext.cloud import _cloud
from ssmbc._runtime.threads import use_simd
from ssmbc._typing import Bools, Floats

STRAY = 0.02  # of the usual rate of labels, inside a new class: more forgives wrong labels, and weakens the test
DRAWS = 256  # the p-value is then good to about a fifth of itself


class GapTest:
    """The regions' evidence under one model of who gets a label."""

    def __init__(self, regions: Regions, labeled: Bools, labeling: Labeling) -> None:
        strata = np.eye(labeling.stratum.max() + 1, dtype=np.float32)[labeling.stratum]
        tilt, labeled = labeling.tilt.astype(np.float32), labeled & (labeling.tilt > 0)
        n_labels = strata[labeled].sum(axis=0)

        def chances(tilt: Floats) -> Floats:
            factor = n_labels / np.maximum(tilt @ strata, 1e-9)
            tilt *= factor if len(n_labels) == 1 else factor @ strata.T
            return np.clip(tilt, 1e-9, 1 - STRAY / 4, out=tilt)

        self._null, self._log_weight = chances(tilt[None].copy())[0], regions.log_weight
        inside = np.multiply(regions.membership, tilt * np.float32(STRAY - 1), dtype=np.float32, order="C")
        self._chance = chances(np.add(inside, tilt, out=inside))
        self._slope, self._base = np.empty_like(self._chance), np.empty(len(self._chance))
        _cloud.label_odds(self._chance, self._null, self._slope, self._base, use_simd())
        self._base += regions.log_weight
        self.evidence = self._base + self._slope @ labeled.astype(np.float32)
        """Per region: the log of its likelihood ratio times its weight."""

    def p_value(self, statistic: float) -> float:
        """The chance that the log of the sum of all regions' evidence reaches ``statistic``."""
        bound = float(np.exp(-max(statistic, 0)))  # Markov's, since that sum has a mean of 1
        if bound < 1 / DRAWS**2:
            return bound
        beyond = self._draws[self._draws >= statistic]
        return min(np.exp(-np.logaddexp(beyond, 0)).sum() * 2 / DRAWS + bound / DRAWS, bound)

    @cached_property
    def _draws(self) -> Floats:
        """The statistic of labels drawn from the regions and from the null, half each."""
        rng, half = np.random.default_rng(0), DRAWS // 2
        sources = np.searchsorted(np.exp(self._log_weight).cumsum(), (np.arange(half) + 0.5) / half)
        luck = rng.random((half, len(self._null)), dtype=np.float32)
        labels = np.vstack([luck < self._chance[sources], luck < self._null], dtype=np.float32)
        evidence = self._base.astype(np.float32) + labels @ self._slope.T
        top = evidence.max(axis=1)
        return top + np.log(np.exp(np.maximum(evidence - top[:, None], -30)).sum(axis=1, dtype=float))  # tiny is slow
