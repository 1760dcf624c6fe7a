"""Coming from mclust

Like R's mclust, ssmbc fits a mixture by EM and chooses among models by BIC. Where mclust chooses a shape for the
covariance matrices, ssmbc chooses the features on which each class differs from the rest.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ssmbc

iris = ssmbc.datasets.load_iris()

# %% The calls, side by side
# | Task | mclust | ssmbc |
# |---|---|---|
# | Cluster | `m <- Mclust(X)` | `res = ssmbc.fit("~ .", data)` |
# | Use some labels | `MclustSSC(X, class)` | `ssmbc.fit("type ~ .", data)` |
# | Use a label for every row | `MclustDA(X, class)` | The same call |
# | Fix the number of classes | `G = 3` | `n_classes=3` |
# | Look for unlabeled classes | Fit each larger `G`, and compare | The default; `max_new_classes=` limits it |
# | Independent normal features | `modelNames = "VVI"` | `model="diagonal"` |
# | Summarize | `summary(m)` | `res.summary()` |
# | Classes | `m$classification` | `res.classification` |
# | Probabilities | `m$z`, `m$uncertainty` | `res.posterior`, `res.uncertainty` |
# | Parameters | `m$parameters` | `res.params` |
# | Fit statistics | `m$loglik`, `m$df`, `m$bic` | `res.loglik`, `res.df`, `res.bic` |
# | Models tried | `m$BIC` | `res.bic_path` |
# | Plot | `plot(m, what = "BIC")` | `res.plot("bic")` |
# | Classify new rows | `predict(m, newdata)` | `res.predict(newdata)`, `res.predict_proba(newdata)` |
# | Density | `dens(newdata, m$modelName, m$parameters)` | `np.exp(res.score_samples(newdata))` |
# | Bootstrap | `b <- MclustBootstrap(m)` | `boot = res.bootstrap()` |
# | Intervals | `summary(b, what = "ci")` | `boot.conf_int()` |
# | Simulate | `sim(m$modelName, m$parameters, n)` | `res.simulate(n)` |
# | Compare partitions | `adjustedRandIndex(a, b)` | `ssmbc.metrics.external_indices(a, b)` |
# | Keep a fit | `saveRDS(m, path)`, `readRDS(path)` | `res.save(path)`, `ssmbc.load(path)` |

# %% The same model in both
# When every class has its own distribution on every feature, `model="diagonal"` is mclust's VVI. That is so on iris.
# Here every fifth flower keeps its label. In R, with `NA` in `class` for the others, the fit is
# `MclustSSC(iris[, 1:4], class, G = 3, modelNames = "VVI")`.
data = iris.assign(species=iris["species"].where(iris.index % 5 == 0))
res = ssmbc.fit("species ~ .", data, model="diagonal", n_classes=3)
print(f"loglik {res.loglik:.1f}, df {res.df}")
print(pd.crosstab(iris["species"], res.classification, rownames=["true"], colnames=["found"]))

# %% The variances have a prior
# mclust 6.0.0 has a log-likelihood of −307.4 there, with the same df. Ours is a little lower, because each variance is
# drawn toward the typical one within classes, with the weight of two rows. So no class can collapse onto a few tied
# values. mclust uses no prior unless you pass one. `tests/test_mclust_parity.py` compares the two packages' means,
# posteriors and likelihoods, with all, some and none of the labels.

# %% The BIC has the other sign
# **Lower is better here**, as in statsmodels and scikit-learn. Ours also charges for the choice of features, so it is
# more than mclust's with the sign turned.
as_in_mclust = 2 * res.loglik - res.df * np.log(res.nobs)
print(f"by mclust's formula {as_in_mclust:.1f}, ours {res.bic:.1f}, of which the charge {res.bic + as_in_mclust:.1f}")

# %% The default model has no twin in mclust
# Where the BIC prefers it, [the default](../docs/models.md) adds transforms, dependence among features, heavy tails and
# several components for a class. It takes missing values and categories. Its likelihood also has a factor for whether
# each row is labeled, since a large group without a single label is evidence of a new class. So **do not compare its
# log-likelihood or BIC with mclust's**, or with those of `model="diagonal"`. Compare the steps of one search.
default = ssmbc.fit("species ~ .", data, random_state=0)
print(pd.crosstab(iris["species"], default.classification, rownames=["true"], colnames=["found"]))
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
default.plot("bic", ax=left)
default.plot("uncertainty", ax=right)
plt.show()

# %% A component is not a class
# mclust reports each component as a cluster. The default reports a new class only where the labels or a gap in the data
# call for one. With no labels, versicolor and virginica touch, and so are one class unless you ask for three.
clusters = ssmbc.fit("~ . - species", iris, random_state=0)
three = ssmbc.fit("~ . - species", iris, n_classes=3, random_state=0)
for fitted in (clusters, three):
    print(pd.crosstab(iris["species"], fitted.classification, rownames=["true"], colnames=["found"]))

# %% When to stay with mclust
# ssmbc has no full covariance matrix for each class, such as VVV or VEV, and no likelihood ratio test for the number of
# components. If your classes differ mainly in their correlations, mclust describes them more directly.
# [The benchmarks](../docs/benchmarks.md) compare the two on accuracy and time.
