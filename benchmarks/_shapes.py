"""Three known classes in the shapes that lead mixtures to invent a fourth, with or without a real fourth."""

import numpy as np

SHAPES = (
    "normal",
    "correlated",
    "log-normal",
    "t, 3 df",
    "rounded",
    "counts and flags",
    "mostly zero",
    "20% missing",
    "each row five times",
    "typical rows labeled",
)


def draw_shape(shape, hidden_share, seed, n_rows=600, n_features=12, shift=4.0, fraction=0.2):
    """Features, labels (-1 for none) and the truth. Class c lies ``shift`` sd out on features 3c to 3c + 2.

    Class 3 holds ``hidden_share`` of the rows and no label."""
    rng = np.random.default_rng(seed)
    n_hidden = round(hidden_share * n_rows)
    truth = rng.permutation(np.append(np.arange(n_rows - n_hidden) % 3, np.full(n_hidden, 3)))
    noise = rng.normal(size=(n_rows, n_features))
    if shape == "correlated":
        noise = np.sqrt(0.3) * noise + np.sqrt(0.7) * rng.normal(size=(n_rows, 1))
    elif shape == "t, 3 df":
        noise = rng.standard_t(3, size=noise.shape)
        shift *= np.sqrt(3)
    X = noise + shift * (np.arange(n_features) // 3 == truth[:, None])
    if shape == "log-normal":
        X = np.exp(X)
    elif shape == "rounded":
        X = np.round(X / 1.5)
    elif shape == "counts and flags":
        flags = np.arange(n_features) % 3 == 2
        X = np.where(flags, X > 1, rng.poisson((1.2 + (X - noise) / 2) ** 2))
    elif shape == "mostly zero":
        X = np.maximum(X - 0.5, 0)
    elif shape == "20% missing":
        X[rng.random(X.shape) < 0.2] = np.nan
    elif shape == "each row five times":
        X, truth, noise = (np.repeat(values, 5, axis=0) for values in (X, truth, noise))
    priority = (noise**2).sum(axis=1) if shape == "typical rows labeled" else rng.random(len(X))
    labels = np.full(len(X), -1)
    for known in range(3):
        rows = np.flatnonzero(truth == known)
        labels[rows[np.argsort(priority[rows])[: round(fraction * len(rows))]]] = known
    return X.astype(float), labels, truth
