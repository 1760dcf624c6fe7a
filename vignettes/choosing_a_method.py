"""Choosing a method

Start with the default. Only it and the latent model take missing values and categories, and only the mixtures give
probabilities. The others suit particular needs, and `ssmbc.evaluate` shows how each does on your data.
"""

import matplotlib.pyplot as plt

import ssmbc

# %% What each is for
# | You want | Use | The number of classes |
# |---|---|---|
# | To classify, and to find new classes | [The default](../docs/models.md) | Found, with evidence for each |
# | A plain model of independent normals | `model="diagonal"` | Found; skew or correlation adds false ones |
# | The thesis's mixture as published | `model="thesis", search="thesis"` | Found; may miss a class in few features |
# | To repeat an analysis from mclust | [`method="gaussian"`](from_mclust.py) | By the BIC, with a verdict on each |
# | Latent class or profile analysis | [`model="latent"`](from_polca.py) | By the BIC, or a bootstrap test |
# | To plug in your own selector or clusterer | [`method="kmf"`](../docs/kmf.md) | Found, with evidence for each |
# | To give pairs of rows as soft hints | [`MPCKMeans`](../docs/mpckm.md) | Found, with evidence for each; or give it |
# | To give pairs that must hold | [`CLWC`](../docs/clwc.md) | Give it |
# | Only to classify, with labels for every class | `max_new_classes=0`, or a classifier | The known ones |
#
# The default's name, 3SMBC, stands for semi-supervised subspace model-based clustering. KMF is the knowledge mapping
# framework, MPCKM is metric pairwise constrained K-means, and CLWC is constrained locally weighted clustering.

# %% Try them on a table whose classes you know
# Each method gets the same draws of 20% of the labels, with no class hidden and with one. Three repeats keep this page
# quick. Use ten or more to tell close methods apart.
wine = ssmbc.datasets.load_wine()
methods = {
    "default": "3smbc",
    "diagonal": {"model": "diagonal"},
    "kmf": "kmf",
    "mpckm, told K": {"method": "mpckm", "n_clusters": 3},
    "clwc, told K": "clwc",
}
study = ssmbc.evaluate("cultivar ~ .", wine, methods=methods, fraction=0.2, n_hidden=[0, 1], repeats=3, random_state=0)
print(study.table.set_index(["n_hidden", "method"])[["adjusted_rand_unlabeled", "n_new_classes", "recovered"]].round(2))
study.plot()
plt.show()

# %% Read the rows with nothing hidden first
# There, `n_new_classes` should be 0: a method that reports a class where there is none tells you little when it reports
# one. Then compare `recovered`, the share of the hidden class that is in a new class, and the adjusted Rand index.
# MPCKM and CLWC were told the number of classes, which the others had to find.
# [The page on `evaluate`](../docs/evaluate.md) has the other scores and the paired tests.

# %% When most features are noise
# The ranking depends on the data. Here each of three classes stands apart on only 2 of 200 features.
sparse = ssmbc.datasets.make_subspace_clusters(90, 200, 3, n_relevant=2, random_state=0)
methods = {"default": "3smbc", "thesis": {"model": "thesis", "search": "thesis"}, "clwc, told K": "clwc"}
wide = ssmbc.evaluate("class ~ .", sparse, methods=methods, fraction=0.4, n_hidden=1, repeats=3, random_state=0)
print(wide.table.set_index("method")[["adjusted_rand_unlabeled", "n_new_classes", "recovered"]].round(2))
