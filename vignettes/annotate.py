"""Annotate new data from a reference

You own labeled cells, and measure new ones on another rig. This is the path of [study designs](../docs/designs.md), on
the Patch-seq cells of Scala, Kobak et al. (2021). The first run downloads them (1.4 MB).
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import ssmbc
from ssmbc.datasets import fetch_patchseq_neurons

# %% A reference and a query
# Two people recorded these cells. Those of the first are the reference. The genetic families of the others are set
# aside, to check the answers by.
cells = fetch_patchseq_neurons("electrophysiology", annotations=["RNA family", "User"]).dropna(subset="RNA family")
print(cells.attrs["credit"])
is_first = cells.pop("User") == "Fede"
reference, query = cells[is_first], cells[~is_first].copy()
truth = query.pop("RNA family")
res = ssmbc.fit("`RNA family` ~ .", reference, random_state=0)
print(f"Right, as recorded: {(res.predict(query) == truth).mean():.2f}")

# %% Another rig
# Both used the same protocol, so we add what a second lab would: voltages that are corrected for a junction potential
# of 14 mV, and the faster spikes and membranes of a warmer bath. `predict` takes the rows as they come.
moved = query.copy()
moved[["Resting membrane potential (mV)", "AP threshold (mV)"]] -= 14
moved[["AP width (ms)", "Membrane time constant (ms)", "Input resistance (MOhm)"]] *= 0.6
predicted = res.predict(moved)
print(f"Right: {(predicted == truth).mean():.2f}, unknown: {(predicted == 'unknown').mean():.2f}")

# %% Annotate
# `annotate` first estimates the query's shift and scale. The query has far more Pvalb and Sst cells than the reference,
# and that is not taken for a shift.
annotated = res.annotate(moved)
print(f"Right: {(annotated.classification == truth).mean():.2f}, new classes: {annotated.new_classes}")
effects = pd.concat(
    {"shift": annotated.adjustment.loc["query"], "scale": annotated.adjustment_scale.loc["query"]}, axis=1
)
print(effects[(moved != query).any() & query.notna().all()].round(2))
annotated.plot()
plt.show()

# %% A family that the reference lacks
# Without Pvalb cells in the reference, those of the query should come back as a new class. A family that touches a
# known one could be missed: it must lie further off than the batch has moved the known ones.
narrow = ssmbc.fit("`RNA family` ~ .", reference[reference["RNA family"] != "Pvalb"], random_state=0)
found = narrow.annotate(moved)
print(pd.crosstab(truth, found.classification.rename("class")))
print(*found.findings, sep="\n\n")

# %% Share the reference without its cells
# The file holds the model alone. This query also lacks two of its columns.
with tempfile.TemporaryDirectory() as folder:
    res.save(Path(folder, "reference.ssmbc"), rows=False)
    shared = ssmbc.load(Path(folder, "reference.ssmbc")).annotate(moved.drop(columns=["Wildness", "Sag time (s)"]))
print(f"Right: {(shared.classification == truth).mean():.2f}, new classes: {shared.new_classes}")

# %% Or fit both at once
# With `adjust`, the classes are described from all the cells. It is also the way when both tables have some labels.
both = pd.concat([reference.assign(rig="first"), moved.assign(rig="second")])
joint = ssmbc.fit("`RNA family` ~ .", both, adjust="C(rig)", random_state=0)
print(f"Right: {(joint.classification[truth.index] == truth).mean():.2f}, new classes: {joint.new_classes}")
