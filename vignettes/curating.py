"""From no labels to named types

Nobody has labeled these neurons, and an expert has time for ten at a sitting. This is the path of
[curating](../docs/curating.md), on the Patch-seq cells of Scala, Kobak et al. (2021). Their genetic families stand in
for the expert's answers. The first run downloads them (1.4 MB).
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import ssmbc
from ssmbc.datasets import fetch_patchseq_neurons

# %% No labels
# The hierarchy is what the field knows before any cell is seen. With no labels, the fit finds only the groups that
# stand apart in the electrophysiology.
cells = fetch_patchseq_neurons("electrophysiology").dropna(subset="RNA family")
print(cells.attrs["credit"])
family = cells.pop("RNA family").astype(str)
tree = {
    "inhibitory": ["MGE", "CGE"],
    "MGE": ["Pvalb", "Sst"],
    "CGE": ["Vip", "Lamp5", "Sncg"],
    "excitatory": ["IT", "ET", "CT", "NP"],
}
blind = ssmbc.fit("~ .", cells, hierarchy=tree, random_state=0)
print(blind.findings[0])

# %% The first ten
# The first rows that are suggested are typical of each group. A group takes the label that those rows are given.
asked = blind.suggest_labels(10)
print(asked.assign(answer=family)[["class", "reason", "answer"]])
res = blind.update(family[asked.index])
print(res.classification.value_counts())

# %% Ten at a time
# Each round asks where a label would tell the most.
accuracy = {10: (res.classification.astype(str) == family).mean()}
for n_labels in range(20, 70, 10):
    res = res.update(family[res.suggest_labels(10).index])
    accuracy[n_labels] = (res.classification.astype(str) == family).mean()
    print(f"{n_labels} labels: {accuracy[n_labels]:.0%} right, in {len(res.classes)} classes")
res.plot()
plt.show()

# %% Labels that say less
# A parent is often easier to tell than a type. Here every tenth cell that has no label gets only that.
parent = family.map({child: name for name, children in tree.items() for child in children})
res = res.update(parent[~res.to_frame()["labeled"]][::10])
sure = res.classification_at(0.9)
print(sure.value_counts())

# %% Your own decisions
# Sncg cells are few, and fire much as Vip cells do, so this study counts them together. It also wants to look at two
# kinds of Sst cell. No test backs either decision, and the summary says so.
decided = res.rename({name: "Vip/Sncg" for name in ("Vip", "Sncg") if name in res.classes}).split("Sst", 2)
print(decided.contrast("Sst_1", "Sst_2").head(3).round(2))
print(*decided.findings, sep="\n\n")

# %% Tomorrow
# The file keeps the labels, the hierarchy and the decisions. An answer of "Sst" now means either of its parts.
with tempfile.TemporaryDirectory() as folder:
    decided.save(Path(folder, "cells.ssmbc"))
    later = ssmbc.load(Path(folder, "cells.ssmbc"))
later = later.update(family[later.suggest_labels(10).index])
print(pd.crosstab(family, later.classification.rename("class")))
