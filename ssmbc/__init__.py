"""Classify a partly labeled table, find the classes nobody labeled, and see which features set each apart."""

from importlib.metadata import version

__version__ = version("ssmbc")
