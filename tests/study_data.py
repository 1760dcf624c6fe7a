"""Three normal classes, and batches of them."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import ssmbc

FEATURES = [f"x{j}" for j in range(6)]
SHIFT = np.array([2.0, -2, 2, 3, 0, 1])


def batch(sizes=(80, 80, 80), seed=0, shift=0, scale=1, apart=6):
    """Classes A, B and C, each ``apart`` on a feature of its own, and then scaled and shifted."""
    truth = np.repeat([0, 1, 2], sizes)
    X = np.random.default_rng(seed).normal(size=(len(truth), 6)) + apart * np.eye(6)[truth]
    return pd.DataFrame(X * scale + shift, columns=FEATURES).assign(type=np.array(list("ABC"))[truth])


def stack(reference, query):
    """Both in one table, with no label on the query."""
    return pd.concat([reference, query.drop(columns="type")], ignore_index=True)


def hide(table, hidden=()):
    return table.assign(type=ssmbc.hide_labels(table["type"], 0.3, hidden, random_state=0))


def fit(table, formula="type ~ .", **options):
    return ssmbc.fit(formula, table, **{"random_state": 0, "n_jobs": 1} | options)


def agreement(table, res):
    """The adjusted Rand index on the rows of ``table``, which are the last of the fit's."""
    return adjusted_rand_score(table["type"], res.classification.astype(str)[-len(table) :])


def accuracy(table, classes):
    return (classes.astype(str).to_numpy()[-len(table) :] == table["type"]).mean()
