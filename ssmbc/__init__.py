"""Classify a partly labeled table, find the classes nobody labeled, and see which features set each apart."""

from importlib import metadata

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so that `ssmbc --help` answers at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = metadata.version("ssmbc")
