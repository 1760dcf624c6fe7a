import pytest

from ssmbc.datasets import load_iris, load_wine


def test_wine_has_its_three_cultivars():
    wine = load_wine()

    assert wine.shape == (178, 14)
    assert wine["cultivar"].value_counts().to_dict() == {"barolo": 59, "grignolino": 71, "barbera": 48}
    assert all(name.isidentifier() for name in wine.columns)


def test_iris_has_the_published_means():
    means = load_iris().groupby("species")["petal_length"].mean()

    assert means.to_dict() == pytest.approx({"setosa": 1.462, "versicolor": 4.26, "virginica": 5.552})
