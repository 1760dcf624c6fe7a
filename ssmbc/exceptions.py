"""Errors and warnings. Every error that the user's input causes is a ``ValueError``."""

from sklearn.exceptions import ConvergenceWarning

__all__ = ["ConvergenceWarning", "FeatureError", "FileError", "FormulaError", "InputError", "LabelError", "OptionError"]


class InputError(ValueError):
    """Input that ssmbc cannot use. The message names the cause and the remedy."""


class FormulaError(InputError):
    """A formula that does not parse, or that names what the data lacks."""


class LabelError(InputError):
    """Labels that are ambiguous, or are not classes."""


class FeatureError(InputError):
    """A feature column that the method cannot take."""


class OptionError(InputError):
    """An option with an unknown name or an impossible value."""


class FileError(InputError):
    """A fit that a file cannot hold, or a file that holds no fit that this version can read."""
