"""Can ssmbc find a class that nobody labeled?

The wines come from three cultivars. We hide one cultivar wholly and 80% of the other labels, fit, and compare the
result with the truth.
"""

import pandas as pd
from sklearn.metrics import adjusted_rand_score

import ssmbc

HIDDEN = "barbera"

wine = ssmbc.datasets.load_wine()
truth = wine["cultivar"]
data = wine.assign(cultivar=ssmbc.hide_labels(truth, fraction=0.2, hidden=[HIDDEN], random_state=0))

res = ssmbc.fit("cultivar ~ .", data, random_state=0)
print(res.summary())

table = pd.crosstab(truth, res.classification, rownames=["true"], colnames=["found"])
print(f"\n{table}\n")
home = table.loc[HIDDEN].idxmax()
verdict = "was found" if home in res.new_classes else "was missed"
n_found, n_hidden = table.loc[HIDDEN, home], table.loc[HIDDEN].sum()
print(f"The hidden cultivar {verdict}: {n_found} of {n_hidden} {HIDDEN} wines are in {home}.")
print(f"Adjusted Rand index on all {res.nobs} wines: {adjusted_rand_score(truth, res.classification):.2f}")
