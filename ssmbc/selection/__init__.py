"""Feature subset selection: a filter or a wrapper, by forward, backward or genetic search."""

from ssmbc.selection._selector import FeatureSelector

__all__ = ["FeatureSelector"]
