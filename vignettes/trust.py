"""Can I trust this new class?

A new class is a hypothesis. This page puts five questions to one that is real, the hidden cultivar of the
[quickstart](quickstart.py), and then shows a false one that the statistics cannot expose.
"""

import matplotlib.pyplot as plt
import pandas as pd

import ssmbc

wine = ssmbc.datasets.load_wine()
truth = wine["cultivar"]
data = wine.assign(cultivar=ssmbc.hide_labels(truth, fraction=0.2, hidden=["barbera"], random_state=0))
res = ssmbc.fit("cultivar ~ .", data, random_state=0)

# %% 1. How strong is the evidence?
# `p_value` is the chance that the search would find so strong a group in a table with no new class, and `distance` is
# in standard deviations. Leads are the groups that were weighed and not accepted.
# [New classes](../docs/new-classes.md) has the test, and what it assumes about how rows came to be labeled.
print(res.candidates.drop(columns="reason"))
print(res.candidates.loc["new_1", "reason"])

# %% 2. Does it come back in other samples?
# Each resample is searched afresh. From a stability of 0.75, call a class stable. Fifty resamples keep this page
# quick; use 200 for a result that you report.
boot = res.bootstrap(50, random_state=0)
print(pd.DataFrame({"stability": boot.stability, "found": boot.found}).round(2))

# %% 3. Do its features make sense?
# Look for a mode of its own, and on several features. A class that is only the tail of another, or that stands apart on
# one feature alone, deserves doubt.
contrast = res.contrast("new_1").head(3)  # against its nearest class
print(contrast.round(2))
res.plot("density", features=list(contrast.index))
plt.show()

# %% 4. Does the method invent classes in data like mine?
# That takes a table whose classes you know, such as the labeled part of yours. With no class hidden, each new class is
# a false one, and `right_count` is the share of fits that report none.
known = wine[truth != "barbera"]
control = ssmbc.evaluate("cultivar ~ .", known, fraction=0.2, n_hidden=0, repeats=5, random_state=0)
print(control.table[["n_new_classes", "right_count", "false_new"]])

# %% 5. What does an expert say?
# A few labels settle it. The first suggestions are typical members of the new class. If they turn out to be of a known
# class, label them so and fit again. Here they give the class its name.
asked = res.suggest_labels(5)
print(asked[["class", "reason"]].assign(answer=truth))
data.loc[asked.index, "cultivar"] = truth[asked.index]
named = ssmbc.fit("cultivar ~ .", data, random_state=0)
print(named.classification.value_counts())

# %% A stable class that is false
# Suppose that half of the grignolino wines went to a second lab, which labeled none and reports two measurements in
# other units. They form a class with strong evidence and a high stability, and they are no new cultivar.
second_lab = (known["cultivar"] == "grignolino") & (known.index % 2 == 0)
mixed = known.assign(cultivar=known["cultivar"].where(~second_lab & (known.index % 3 == 0)))
mixed.loc[second_lab, ["ash", "hue"]] *= 10
artifact = ssmbc.fit("cultivar ~ .", mixed, random_state=0)
print(artifact.candidates.drop(columns="reason"))
print(artifact.bootstrap(10, random_state=0).stability.round(2))

# %% Only your records can show it
# Cross each new class with the lab, day, animal or instrument before you name it. Where you know of such a
# cause, give it to the fit as `adjust=` or `groups=`.
print(pd.crosstab(second_lab.rename("second lab"), artifact.classification.rename("found")))
