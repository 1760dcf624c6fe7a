"""Coming from mclust

`method="gaussian"` fits the 14 models of R's mclust, so you can repeat an analysis that you trust before you try
anything else. **The BIC has the other sign: lower is better here**, as in statsmodels and scikit-learn.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ssmbc

iris = ssmbc.datasets.load_iris()

# %% The calls, side by side
# | Task | mclust | ssmbc |
# |---|---|---|
# | Cluster | `m <- Mclust(X)` | `m = ssmbc.fit("~ .", data, method="gaussian")` |
# | Use some labels | `MclustSSC(X, class)` | `ssmbc.fit("type ~ .", data, method="gaussian")` |
# | Use a label for every row | `MclustDA(X, class, modelType = "EDDA")` | The same call, with another BIC (see below) |
# | Numbers of classes | `G = 2:5` | `n_classes=range(2, 6)` |
# | Models | `modelNames = c("EEE", "VVV")` | `models=["EEE", "VVV"]` |
# | Prior | `prior = priorControl()` | `prior=True` |
# | Noise | `initialization = list(noise = guess)` | `noise=True`; then `m.outliers` |
# | Weights | `me.weighted` | `weights="w"` |
# | Choose by the ICL | `mclustICL(X)` | `criterion="icl"` |
# | Summarize | `summary(m)` | `m.summary()` |
# | All fits | `mclustBIC(X)`, `mclustICL(X)` | `m.bic_table`, `m.icl_table`; the best with each G in `m.enumeration` |
# | The chosen fit | `m$modelName`, `m$G` | `m.model_name`, `len(m.classes)` |
# | Its statistics | `m$loglik`, `m$df`, `m$bic`, `m$icl` | `m.loglik`, `m.df`, `m.bic`, `m.icl` |
# | Its parameters | `m$parameters` | `m.proportions`, `m.means`, `m.covariances` |
# | Classes | `m$classification` | `m.classification` |
# | Probabilities | `m$z`, `m$uncertainty` | `m.posterior`, `m.uncertainty` |
# | Plot | `plot(m, what = "BIC")` | `m.plot("bic")`; also `"classification"`, `"uncertainty"`, `"density"` |
# | Ellipses and contours | `plot(m, what = "classification")`, `"density"` | `m.plot("pairs")`, `m.plot("contours")` |
# | Directions that part the classes | `MclustDR(m)` | `m.directions()`, `m.plot("directions")` |
# | Fill in missing values | `imputeData(X)` | `ssmbc.fit("~ .", data).impute()` |
# | Classify new rows | `predict(m, newdata)` | `m.predict(newdata)`, `m.predict_proba(newdata)` |
# | Density | `predict(densityMclust(X), newdata)` | `np.exp(m.score_samples(newdata))` |
# | Test the number of classes | `mclustBootstrapLRT(X, "VEV")` | `ssmbc.lrt("~ .", data, "VEV")` |
# | Bootstrap | `b <- MclustBootstrap(m)` | `b = m.bootstrap()`, which also repeats the choice of model |
# | Intervals | `summary(b, what = "ci")` | `b.conf_int()` |
# | Simulate | `sim(m$modelName, m$parameters, n)` | `m.simulate(n)` |
# | Error rate | `classError(found, truth)$errorRate` | `ssmbc.metrics.class_error(truth, found)` |
# | Compare partitions | `adjustedRandIndex(a, b)` | `ssmbc.metrics.external_indices(a, b)["adjusted_rand"]` |
# | Keep a fit | `saveRDS(m, path)`, `readRDS(path)` | `m.save(path)`, `ssmbc.load(path)` |

# %% One analysis: choose a model
# ```r
# X <- iris[, 1:4]
# m <- Mclust(X)   # VEV with 2 components, BIC -561.73
# plot(m, what = "BIC")
# ```
m = ssmbc.fit("~ . - species", iris, method="gaussian")
print(f"{m.model_name} with {len(m.classes)} components, BIC {m.bic:.2f}")
print(m.bic_table.loc[:4, ["EII", "VVI", "EEE", "VEV", "VVV"]].round(1))
m.plot("bic")
plt.show()

# %% Test the number of components
# Three components are close behind two, so test them against each other.
# ```r
# mclustBootstrapLRT(X, "VEV")   # 328.38 and 59.30 are significant, and 20.67 is not
# ```
tests = ssmbc.lrt("~ . - species", iris, "VEV", random_state=0)
print(tests.round(3))

# %% Add a few labels
# ```r
# class <- replace(iris$Species, seq_len(150) %% 5 != 1, NA)
# s <- MclustSSC(X, class, modelNames = "VEV")   # log-likelihood -187.57 at convergence
# classError(s$classification, iris$Species)$errorRate
# ```
data = iris.assign(species=iris["species"].where(iris.index % 5 == 0))
s = ssmbc.fit("species ~ .", data, method="gaussian", models=["VEV"])
print(f"log-likelihood {s.loglik:.2f}, error rate {ssmbc.metrics.class_error(iris['species'], s.classification):.3f}")
print(s.means.round(2))

# %% Where the numbers differ
# EM finds a local optimum. We start from a tree like mclust's, and the best few fits again from their neighbors, so
# a BIC here is often better than mclust's, and the winner can be another. A component that has flattened onto a few
# rows is NaN in the table. [Gaussian mixtures](../docs/gaussian.md) has the rules.
#
# With every row labeled, EDDA reports the likelihood without the labels, and leaves the proportions out of `df`. On
# iris it has −187.71 and 36, where we have −194.05 and 38. `MclustSSC` leaves the means and covariances of new classes
# out of `df`, so its BIC favors more of them than ours does.

# %% A component is not a class
# mclust reports each component as a cluster, though one skewed class can take several. Here,
# `m.candidates` says which components pass the test for a class. ssmbc's
# [default method](../docs/models.md) reports a new class only where the labels or a gap in the data call for one. It
# also takes missing values, categories and more features than rows. With no labels, versicolor and virginica touch, and
# so are one class unless you ask for three.
clusters = ssmbc.fit("~ . - species", iris, random_state=0)
print(pd.crosstab(iris["species"], clusters.classification, rownames=["true"], colnames=["found"]))

# %% Do not compare BICs across methods
# The default method's likelihood has a factor for whether each row is labeled. Its `model="diagonal"` has none, and on
# iris is mclust's VVI, whose log-likelihood is −307.4. Ours is a little lower, because each variance is drawn toward
# the typical one with the weight of two rows. Its BIC also charges for the choice of features.
res = ssmbc.fit("species ~ .", data, model="diagonal", n_classes=3)
as_in_mclust = 2 * res.loglik - res.df * np.log(res.nobs)
print(f"log-likelihood {res.loglik:.1f}; BIC by mclust's formula {as_in_mclust:.1f}, ours {res.bic:.1f}")

# %% What mclust has and ssmbc lacks
# | mclust | The nearest here |
# |---|---|
# | `MclustDA` with several components and its own model in each class | The default method, without full covariances |
# | `clustCombi` and `gmmhd`, which merge components into clusters | The default method |
# | `priorControl` with your own hyperparameters; `Vinv`; `equalPro` | Only their defaults |
# | `hc` and your own starts; `me`, `estep` and `mstep` by themselves | None |
# | `cdfMclust`, `quantileMclust`, `hdrlevels`, `densityMclust.diagnostic` | `score_samples` |
# | Standard errors by the jackknife, or by a parametric or weighted bootstrap | The nonparametric bootstrap |
# | `cvMclustDA`, `BrierScore` | `ssmbc.evaluate`, and scikit-learn's tools on `ParsimoniousMixture` |
# | Perspective and image plots of a density | `plot("contours")` |
