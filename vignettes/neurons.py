"""From morphometrics to neuron types

The path of [`ssmbc.neurons`](../docs/neurons.md), on the Patch-seq cells of Scala, Kobak et al. (2021). The thesis's
own cells are not public, so these stand in. The first run downloads them (1.4 MB).
"""

import matplotlib.pyplot as plt

import ssmbc
from ssmbc import neurons
from ssmbc.datasets import fetch_patchseq_neurons

# %% Pyramidal cell or interneuron?
# Only the features measured in both classes are loaded. Cells of one mouse share a fold.
cells = fetch_patchseq_neurons("morphology", annotations=["cell class", "Mouse"])
print(cells.attrs["credit"])
two_classes = neurons.classify("`cell class` ~ .", cells, selection="wrapper", groups="Mouse", random_state=0)
print(two_classes.summary(max_rows=5))

# %% From votes to labels
# No experts voted on these cells. In their place stands the support, in percent, for each cell's three likeliest
# genetic types, written as "Sst Calb2 (88.3%), ...". The first word of a type is its family.
interneurons = fetch_patchseq_neurons("morphology", "inhibitory", ["RNA type top-3", "Mouse"])
support = interneurons.pop("RNA type top-3").str.extractall(r"(?P<type>\w[^,(]*) \((?P<percent>[\d.]+)%\)")
votes = support.astype({"percent": float}).pivot_table("percent", "cell id", "type").round()
families = {name: name.split()[0] for name in votes}
table = neurons.threshold_table(votes, [50, 80, 95], merge=families)
print(table[["Lamp5", "Pvalb", "Sncg", "Sst", "Vip", "unlabeled", "labeled"]])
interneurons["family"] = neurons.consensus(votes, 80, merge=families)

# %% Which part of an interneuron tells its family?
for part in ["all", "axon", "dendrite", "soma"]:
    result = neurons.classify("family ~ .", interneurons, part=part, groups="Mouse", random_state=0)
    print(f"{part:8}  accuracy {result.accuracy:.2f}, balanced {result.balanced_accuracy:.2f}")

# %% Which classifier?
comparison = neurons.compare(
    "family ~ .",
    interneurons,
    classifiers=["naive_bayes", "knn", "logistic"],
    selections=[None, "filter"],
    searches=["forward"],
    groups="Mouse",
    random_state=0,
)
print(comparison.summary())
comparison.plot()
plt.show()

# %% Classify the cells that the votes left open
# The figure shows how this classifier does on the labeled cells when they are held out.
best = neurons.classify("family ~ .", interneurons, "logistic", groups="Mouse", random_state=0)
print(best.classification[interneurons["family"].isna()].value_counts())
best.plot()
plt.show()

# %% Would a family be found if nobody had labeled it?
# These families overlap in shape, so a hidden one is often absorbed by a neighbor. Weigh the next step by this one:
# finding no new class there does not show that there is none.
study = neurons.discover(
    "family ~ . - Mouse", interneurons, hidden=["Pvalb", "Vip"], part=["axon", "dendrite"], random_state=0
)
print(study.summary())

# %% Is there a type that nobody labeled?
fit = ssmbc.fit("family ~ . - Mouse", interneurons, random_state=0)
print("New classes:", fit.new_classes)
print(neurons.relevance_by_part(fit.relevance))
