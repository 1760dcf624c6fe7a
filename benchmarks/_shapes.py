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


LABELINGS = ("the most typical fifth", "70%, 20% and 2%", "high on one feature", "clear cases only", "loose replicates")
BLOBS = ("normal", "correlated", "log-normal", "t, 3 df", "uniform")
QUESTIONNAIRES = {  # the thresholds between the answers
    "yes or no": [0],
    "five answers": [-1.3, -0.5, 0.5, 1.3],
    "a floor": [0.2, 0.9, 1.5],
    "a ceiling, and gaps": [-1.8, -1.1, -0.4, 0.1],
}


def draw_labeling(labeling, seed, n_rows=600, shift=4.0):
    """Features, labels and the truth of three normal classes in two or three dimensions, labeled unevenly."""
    rng = np.random.default_rng(seed)
    truth, width = np.arange(n_rows) % 3, 2 + seed % 2
    centers, noise = shift * np.eye(3, width), rng.normal(size=(n_rows, width))
    X, chance = centers[truth] + noise, np.full(n_rows, 0.2)
    if labeling == "the most typical fifth":
        chance = (depth := np.square(noise).sum(axis=1)) < np.quantile(depth, 0.2)
    elif labeling == "70%, 20% and 2%":
        chance = np.array([0.7, 0.2, 0.02])[truth]
    elif labeling == "high on one feature":
        chance = 0.4 / (1 + np.exp(-1.5 * noise[:, 0]))
    elif labeling == "clear cases only":
        squares = np.square(X[:, None] - centers).sum(axis=2)
        margin = np.sort(squares, axis=1)[:, 1] - squares[np.arange(n_rows), truth]
        chance = margin > np.quantile(margin, 0.75)
    labels = np.where((rng.random(n_rows) < chance) | (np.arange(n_rows) < 3), truth, -1)
    if labeling == "loose replicates":
        X = np.column_stack([X, rng.normal(size=(n_rows, 9))])
        X, labels, truth = (np.repeat(values[: n_rows // 4], 5, axis=0) for values in (X, labels, truth))
        X += 0.3 * rng.normal(size=X.shape)
    return X, labels, truth


def draw_questionnaire(answers, seed):
    """100 to 1,000 people's answers to 5 to 20 items, with one normal trait behind them all."""
    rng = np.random.default_rng(seed)
    size = (100, 300, 1000)[seed % 3], (5, 8, 12, 20)[seed % 4]
    loadings = rng.uniform(0.5, 0.85, size[1])
    leaning = loadings * rng.normal(size=(size[0], 1)) + np.sqrt(1 - loadings**2) * rng.normal(size=size)
    X = np.digitize(leaning + rng.normal(0, 0.3, size[1]), QUESTIONNAIRES[answers]).astype(float)
    return np.where(rng.random(size) < 0.1 * answers.endswith("gaps"), np.nan, X)


def draw_blob(shape, seed):
    """One cloud of 100 to 1,000 rows in 2 to 20 dimensions."""
    rng = np.random.default_rng(seed)
    size = (100, 300, 1000)[seed % 3], (2, 5, 10, 20)[seed % 4]
    if shape == "uniform":
        return rng.random(size)
    X = rng.standard_t(3, size) if shape == "t, 3 df" else rng.normal(size=size)
    if shape == "correlated":
        X = np.sqrt(0.3) * X + np.sqrt(0.7) * rng.normal(size=(len(X), 1))
    return np.exp(X) if shape == "log-normal" else X
