"""Coming from poLCA or tidyLPA

`model="latent"` is latent class analysis for answers, as in poLCA, and latent profile analysis for numbers, as in
tidyLPA. One table may hold both, with gaps. [Its page](../docs/latent.md) has the equations and the limits.
"""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ssmbc

# %% The calls, side by side
# | Task | poLCA | tidyLPA | ssmbc |
# |---|---|---|---|
# | Fit | `poLCA(cbind(A, B) ~ 1, d, 3)` | `estimate_profiles(d, 3)` | `m = ssmbc.fit("~ A + B", d, model="latent")` |
# | Numbers of classes | A loop | `n_profiles = 1:6` | `n_classes=3`, or `range(1, 7)` |
# | Starts | `nrep = 50` | | `n_starts=50` |
# | Keep rows with gaps | `na.rm = FALSE` | `single_imputation()` | Always |
# | Compare counts | `$llik`, `$aic`, `$bic` | `get_fit()` | `m.enumeration` |
# | Bootstrap test | | `BLRT_p` | `ssmbc.lrt("~ A + B", d, "latent")` |
# | Describe the classes | `$probs` | `get_estimates()` | `m.profiles` |
# | Shares | `$P` | | `m.posterior.mean()` |
# | Classify | `$predclass`, `$posterior` | `get_data()` | `m.classification`, `m.posterior` |
# | New rows | `poLCA.posterior()` | | `m.predict_proba(newdata)` |
# | Standard errors | `$probs.se` | `get_estimates()` | `m.bootstrap().conf_int()` |
# | Plot | `graphs = TRUE` | `plot_profiles()` | `m.plot("profiles")` |
# | Simulate | `poLCA.simdata()` | | `m.simulate(n)` |

# %% Latent classes: four questions
# Stouffer and Toby (1951) asked 216 people four questions on duty to a friend against duty to society. This is the
# table that poLCA calls `values`. Answers may be any numbers or words: they need not count from 1. `weights=` are
# sampling weights, so a table of frequencies has its rows repeated.
patterns = pd.DataFrame(product([1, 2], repeat=4), columns=list("ABCD"))
counts = [20, 2, 9, 2, 6, 1, 4, 1, 38, 7, 24, 6, 25, 6, 23, 42]
values = patterns.loc[patterns.index.repeat(counts)].reset_index(drop=True)

m = ssmbc.fit("~ A + B + C + D", values, model="latent", n_classes=range(1, 4), random_state=0)
print(m.enumeration.round(3))

# %% Test the number of classes
# The BIC chooses two classes, with a log-likelihood of −504.468. The bootstrap test agrees.
tests = ssmbc.lrt("~ A + B + C + D", values, "latent", random_state=0)
print(tests.round(3))

# %% Describe them
# Read `m.summary()` before you report. It says if an estimate is on the boundary, if only one start reached the best
# likelihood, and if the model is not identified.
print(m.posterior.mean().round(3), f"entropy {m.entropy:.3f}", m.profiles.round(3), sep="\n\n")
print(m.bootstrap(100, random_state=0).conf_int().loc["proportion"].round(3))
m.plot("profiles")
plt.show()

# %% Latent profiles: numbers
# Each class has its own mean and variance on each feature, and no covariances. In tidyLPA that is
# `variances = "varying", covariances = "zero"`, which is not its default. For its other models, use
# `method="gaussian"`: equal variances are `models=["EEI"]`, and with covariances they are `"EEE"` and `"VVV"`.
#
# A column with at most 10 values is read as answers. To take such a scale for a number, as tidyLPA does, pass
# `families={"name": "continuous"}`.
iris = ssmbc.datasets.load_iris()
iris_fit = ssmbc.fit("~ . - species", iris, model="latent", n_classes=3, random_state=0)
print(iris_fit.profiles.round(2))

# %% A latent class need not be a kind
# These nine items measure one normal trait, so there are no kinds of people. The model can explain their correlation
# only by classes, and cuts the trait into several. Profiles that run in parallel, from low to high, are the sign.
# [The default model](../docs/models.md) asks instead whether any group stands apart.
rng = np.random.default_rng(0)
survey = pd.DataFrame(np.digitize(rng.normal(size=(800, 1)) + rng.normal(size=(800, 9)), [-1, 1])).add_prefix("item")
sliced = ssmbc.fit("~ .", survey, model="latent", n_classes=range(1, 7), random_state=0)
print(sliced.params["mean"].unstack().round(1))

# %% What they have and ssmbc lacks
# | There | The nearest here |
# |---|---|
# | Covariates that predict the class (`cbind(A, B) ~ age`) | None |
# | Standard errors from the information matrix | The bootstrap |
# | G² and χ² of the table of answers | None |
# | Your own starting values | Labels on a few rows: `"type ~ ."` |
