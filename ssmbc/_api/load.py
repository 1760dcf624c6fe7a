"""``ssmbc.load``: file -> data and estimator -> results."""

import os

from ssmbc._api.fit import METHODS
from ssmbc._methods.common.results import Results
from ssmbc._saving import read_fit
from ssmbc.exceptions import FileError


def load(path: str | os.PathLike[str]) -> Results:
    """The results that ``res.save(path)`` wrote.

    No code from the file runs, except its formula, which may hold only column names, arithmetic and the documented
    functions.

    Raises
    ------
    ssmbc.exceptions.FileError
        If the file is cut off or damaged, or has a newer format than this version of ssmbc reads.
    """
    model_data, estimator = read_fit(path)
    for method in METHODS.values():
        if type(estimator) is method.estimator:
            return method.results(model_data, estimator)
    raise FileError(f"{path} holds a {type(estimator).__name__}, not a fit written by res.save().")
