"""From raw counts to annotated cells

You hold an AnnData of sparse raw counts, and know the types of some cells. This is the path of
[counts and AnnData](../docs/counts.md). It needs the extra `anndata`. The cells here are simulated, so that the answers
can be checked.
"""

import tempfile
from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import ssmbc

# %% Three samples
# The second and the third were sequenced to a third of the first one's depth. Only cells of the first have a label, and
# nobody has named the rarest type. The third sample is set aside for later.
sample = np.repeat(["first", "second", "third"], 800)
cells = ssmbc.datasets.make_cells(2400, depth=np.where(sample == "first", 1, 0.3), random_state=0)
truth = cells.obs.pop("class")
cells.obs["sample"] = sample
cells.obs["type"] = ssmbc.hide_labels(truth, 0.3, hidden=["c4"], random_state=0).where(sample == "first")
adata, later = cells[sample != "third"].copy(), cells[sample == "third"].copy()
print(adata)

# %% Fit the counts as they are
# There is no need to normalize or to choose genes. The `.` is the genes, and the label comes from `obs`. Logarithms
# give the same fit. Scaled genes give nearly that, but if you kept the counts, name them with `layer="counts"`.
res = ssmbc.fit("type ~ .", adata, random_state=0)
print(*res.findings, sep="\n\n")

# %% Depth has made no class
# The shallow sample has the same types as the deep one.
print(pd.crosstab(res.classification, [adata.obs["sample"], truth[adata.obs_names]]))

# %% Markers
# They are sought among all the genes, and not only among the 1,000 that the model reads.
print(res.markers(3).round(2))
res.plot("markers")
plt.show()

# %% Your own embedding
# Any two coordinates will do, such as scanpy's `obsm["X_umap"]`. The classes do not depend on them.
counts = adata[:, res.markers(40).index.get_level_values("feature")].X.toarray()
adata.obsm["X_pca"] = PCA(2, random_state=0).fit_transform(np.sqrt(counts / counts.sum(axis=1, keepdims=True)))
res.plot("classification", embedding=adata.obsm["X_pca"])
plt.show()

# %% Name the new type, and keep the result
# Nothing has been written to the AnnData until `write_to`.
res = res.rename({"new_1": "c4"})
res.write_to(adata)
print(adata.obs.iloc[:3, :5])
with tempfile.TemporaryDirectory() as folder:
    res.report(Path(folder, "cells.html"), embedding=adata.obsm["X_pca"])
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(Path(folder, "cells.h5ad"))

# %% Annotate the next sample
# Genes are matched by name, so this one may lack some. Here it has lost a tenth of them.
annotated = res.annotate(later[:, 500:])
annotated.write_to(later)
print(pd.crosstab(truth[later.obs_names], later.obs["ssmbc_class"]))
