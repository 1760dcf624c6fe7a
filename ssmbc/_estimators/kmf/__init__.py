"""KMF, the knowledge mapping framework of chapter 4 of the thesis."""

from ssmbc._estimators.kmf.estimator import KMF

__all__ = ["KMF"]
