"""Quickstart

Can ssmbc find a class that nobody labeled? These 178 wines come from three cultivars. We hide one cultivar wholly, and
80% of the other labels, then compare the result with the truth.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import ssmbc

wine = ssmbc.datasets.load_wine()
truth = wine["cultivar"]
data = wine.assign(cultivar=ssmbc.hide_labels(truth, fraction=0.2, hidden=["barbera"], random_state=0))
print(data["cultivar"].value_counts(dropna=False))

# %% Fit
# The labels go left of the `~`, and `.` stands for all other columns. A missing label means an unlabeled row.
# [Results](../docs/results.md) explains each part of the summary.
res = ssmbc.fit("cultivar ~ .", data, random_state=0)
print(res.summary())

# %% See the classes, and what sets the new one apart
strongest = res.params.loc["new_1", "effect"].abs().idxmax()
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
res.plot("classification", ax=left)
res.plot("density", features=[strongest], ax=right)
plt.show()

# %% Send it to a colleague
# [The report](../docs/report.md) is one HTML file, and `to_frame()` has each row's class and probabilities.
res.report("wine.html")
print(res.to_frame().tail(3).round(3))

# %% Compare with the truth
# The fit never saw the name `barbera`, so it calls that class `new_1`. This is one draw of the labels;
# [Choosing a method](choosing_a_method.py) averages several. With your own data there is no truth to look at, so see
# [Can I trust this new class?](trust.py)
table = pd.crosstab(truth, res.classification, rownames=["true"], colnames=["found"])
print(table)
print(f"Adjusted Rand index: {adjusted_rand_score(truth, res.classification):.2f}")
