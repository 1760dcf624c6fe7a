"""Two small, fully labeled tables that ship with scikit-learn."""

import pandas as pd

CULTIVARS = ("barolo", "grignolino", "barbera")


def load_wine() -> pd.DataFrame:
    """Forina's 178 Piedmont wines: 13 chemical measurements, and the ``cultivar`` (59, 71 and 48 wines)."""
    from sklearn import datasets

    wine = datasets.load_wine(as_frame=True)
    features = wine.data.rename(columns={"od280/od315_of_diluted_wines": "od280_od315"})
    return features.assign(cultivar=[CULTIVARS[code] for code in wine.target])


def load_iris() -> pd.DataFrame:
    """Anderson's 150 irises: sepal and petal length and width in centimeters, and the ``species`` (50 of each)."""
    from sklearn import datasets

    iris = datasets.load_iris(as_frame=True)
    features = iris.data.rename(columns=lambda name: name.removesuffix(" (cm)").replace(" ", "_"))
    return features.assign(species=iris.target_names[iris.target].tolist())
