"""The test of one blob, beyond what tests/numerics/test_separation.py asks of it."""

import numpy as np
from scipy import stats

from ssmbc._discovery.touching import chance_of_blob
from ssmbc._numerics.embedding import embed


def test_the_core_and_the_tails_of_a_t_distribution_are_one_blob():
    z = stats.zscore(stats.multivariate_t(np.zeros(5), df=3).rvs(1000, random_state=0)).astype(np.float32)
    radius = np.linalg.norm(z, axis=1)

    assert chance_of_blob(z, embed(z)[0], (radius > np.median(radius)).astype(int)) > 0.05
