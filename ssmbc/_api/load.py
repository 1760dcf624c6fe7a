"""``ssmbc.load``: file -> named values -> results."""

import os

from ssmbc._api.fit import METHODS
from ssmbc._methods.common.results import Results
from ssmbc._methods.curation.saved import read_curation
from ssmbc._saving import read_file, reading
from ssmbc.selection import FeatureSelector


def load(path: str | os.PathLike[str]) -> Results:
    """The results that ``res.save(path)`` wrote.

    No code from the file runs, except its formula, which may hold only column names, arithmetic and the documented
    functions.

    Raises
    ------
    ssmbc.exceptions.FileError
        If the file is cut off or damaged, or has a newer format than this version of ssmbc reads.
    """
    contents = read_file(path)
    parts = {kind.__name__: kind for kind in (FeatureSelector, *(each.estimator for each in METHODS.values()))}
    method = METHODS[contents.method]
    with reading(path):
        data, estimator, digest = method.results._saved.read(contents, parts)
        return method.present(data, estimator, digest, read_curation(contents.values))
